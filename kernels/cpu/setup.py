"""Builds the kernel library. The root bundle calls `extensions` too."""

import json
import sysconfig
from pathlib import Path

from setuptools import Extension, setup

# Beside those of the recipe, which `oprack slim` reads too. Python's own flags ask for -fwrapv, which slows down loops.
FLAGS = ["-g0", "-Wall", "-Wextra", "-fno-wrapv"]
# The free-threaded build has no stable ABI.
WHEEL = {} if sysconfig.get_config_var("Py_GIL_DISABLED") else {"py_limited_api": "cp311"}


def extensions(root: str) -> list[Extension]:
    """The kernel library, given the path of this folder relative to the working directory."""
    folder = Path(root, "src", "oprack_cpu", "csrc")
    recipe = json.loads(folder.with_name("kernels.recipe.json").read_text())
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    library = Extension(
        "oprack_cpu.kernels",
        sources=[path.as_posix() for path in files if path.suffix == ".c"],
        depends=[path.as_posix() for path in files if path.suffix != ".c"],
        libraries=recipe["libraries"],
        extra_compile_args=[*recipe["flags"], *FLAGS],
        optional=True,
        py_limited_api=True,
    )
    return [library]


if __name__ == "__main__":
    setup(ext_modules=extensions("."), options={"bdist_wheel": WHEEL})
