"""Lays out one folder in which a compiler finds our headers and Eigen's, all at TensorFlow's paths."""

from __future__ import annotations

import hashlib
import os
import tempfile
from importlib.metadata import distributions
from pathlib import Path

import oprack
from oprack import errors

_HERE = Path(__file__).parent
_FORMAT = "tensorflow-headers-1"
_SYSTEM_EIGENS = ("/usr/local/include/eigen3", "/usr/include/eigen3", "/opt/homebrew/include/eigen3")
_EMPTY_ARCHIVE = "!<arch>\n"


def root() -> Path:
    """Return the folder that has `include` and `lib`. It is made once, in the cache, from links."""
    eigen = _find_eigen()
    links = {
        "include/oprack": _HERE / "include/oprack",
        "include/oprack.h": Path(oprack.__file__).parent / "include/oprack.h",
        "include/Eigen": eigen / "Eigen",
        "include/unsupported": eigen / "unsupported",
        "include/third_party/eigen3": eigen,
    }
    files = {f"include/{path}": '#include "oprack/tensorflow.h"\n' for path in _include_paths()}
    files["lib/libtensorflow_framework.a"] = _EMPTY_ARCHIVE  # Many build scripts name it outright.
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "oprack")
    key = hashlib.sha256(ascii([links, files]).encode()).hexdigest()[:16]
    folder = Path(os.environ.get("OPRACK_CACHE_DIR") or cache, _FORMAT, key).absolute()
    try:
        for name, contents in (links | files).items():
            if not (folder / name).exists():
                _put(folder / name, contents)
    except OSError as error:
        raise errors.PermissionDeniedError(f"cannot write to {folder}: {error}; set OPRACK_CACHE_DIR") from None
    return folder


def _put(path: Path, contents: Path | str) -> None:
    """Write a link or a file, so that a build in another process never sees half of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as work:
        draft = Path(work, path.name)
        if isinstance(contents, Path):
            draft.symlink_to(contents.absolute())
        else:
            draft.write_text(contents)
        os.replace(draft, path)


def _include_paths() -> list[str]:
    lines = [line.split() for line in (_HERE / "include_paths.txt").read_text().splitlines() if line[0] != "#"]
    return [f"{folder}/{name}.h" for folder, *names in lines for name in names]


def _find_eigen() -> Path:
    if chosen := os.environ.get("OPRACK_EIGEN_DIR"):
        places = [chosen]
    else:
        installed = [str(each.locate_file("cmeel.prefix/include/eigen3")) for each in distributions(name="cmeel-eigen")]
        places = [*installed, *_SYSTEM_EIGENS]
    for place in places:
        if Path(place, "unsupported/Eigen/CXX11/Tensor").is_file():
            return Path(place).absolute()
    raise errors.NotFoundError(
        f"C++ ops need the headers of Eigen 3.4, which are not in {', '.join(places)}: `pip install cmeel-eigen`, "
        "install your system's package (libeigen3-dev), or set OPRACK_EIGEN_DIR to the folder that holds `unsupported`"
    )
