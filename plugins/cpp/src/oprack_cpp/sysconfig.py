"""`oprack.sysconfig`: what a build of a custom op asks for."""

from __future__ import annotations

import sys

from oprack.pack import export
from oprack_cpp._layout import root

CXX_VERSION = export("sysconfig.CXX_VERSION")(201703)
CXX11_ABI_FLAG = export("sysconfig.CXX11_ABI_FLAG")(1)  # Either would do, since no C++ type leaves the library.


@export("sysconfig.get_include")
def get_include() -> str:
    """Return the folder that has the headers of the op API, and Eigen's."""
    return str(root() / "include")


@export("sysconfig.get_lib")
def get_lib() -> str:
    """Return a folder with an empty `tensorflow_framework` library, for builds that name one. Ops link nothing."""
    return str(root() / "lib")


@export("sysconfig.get_compile_flags")
def get_compile_flags() -> list[str]:
    """Return the compiler's flags for a custom op. The first names the folder of headers."""
    return [f"-I{get_include()}", "-DEIGEN_USE_THREADS=", "-fvisibility=hidden", "-std=c++17"]


@export("sysconfig.get_link_flags")
def get_link_flags() -> list[str]:
    """Return the linker's flags for a custom op. The first names the folder of libraries."""
    # The library's own classes must win over TensorFlow's, should that be in the process too.
    return [f"-L{get_lib()}", "-pthread", *(["-Wl,-Bsymbolic"] if sys.platform == "linux" else [])]
