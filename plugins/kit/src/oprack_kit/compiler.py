"""Compiles C or C++ to a kernel library, once for each source, compiler and set of flags."""

from __future__ import annotations

import hashlib
import json
import os
import platform
import re
import shlex
import shutil
import subprocess
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import oprack
from oprack import errors
from oprack.pack import export
from oprack.pack.process import raise_if_signal
from oprack_kit import _simd

HEADER = Path(oprack.__file__).parent / "include" / "oprack.h"
CPP_HEADER = Path(__file__).parent / "include" / "oprack.hpp"

_FLAGS = ("-O3", "-Wall", "-Wextra", "-fPIC", "-fvisibility=hidden", f"-I{HEADER.parent}", f"-I{CPP_HEADER.parent}")
_CACHE_FORMAT = "kernels-1"
_SEARCH_PATHS = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH")
_INCLUDES_TENSORFLOW = re.compile(r'^\s*#\s*include\s*["<]tensorflow/', re.M)
_INCLUDES_HPP = re.compile(r'^\s*#\s*include\s*["<]oprack\.hpp', re.M)


class _Language(NamedTuple):
    name: str
    suffix: str
    variable: str  # The environment variable that names its compiler.
    compiler: str
    standard: str


_LANGUAGES = {
    "c": _Language("C", ".c", "CC", "cc", "-std=gnu11"),
    "c++": _Language("C++", ".cc", "CXX", "c++", "-std=gnu++17"),
}


@export("compile_op_library")
def compile_op_library(
    source: str, flags: str | Sequence[str] = (), *, language: str | None = None, simd: bool = False
) -> ModuleType:
    """Compile the source of a kernel library, and load it as `load_op_library` does.

    `language` is "c" or "c++". By default it is C++ if the source includes "oprack.hpp" or one of TensorFlow's
    headers. With `simd`, C source is compiled over the SIMD layer, once for each instruction set.

    The compiler is $CC or $CXX. Libraries are kept in $OPRACK_CACHE_DIR, or in oprack's folder of the user's cache.
    """
    if not isinstance(source, str):
        raise TypeError(f"source must be the text of a C file, not a {type(source).__name__}")
    flags = shlex.split(flags) if isinstance(flags, str) else [os.fspath(flag) for flag in flags]
    if language is None:
        language = "c++" if _INCLUDES_HPP.search(source) or _INCLUDES_TENSORFLOW.search(source) else "c"
    if language not in _LANGUAGES or (simd and language != "c"):
        raise ValueError(f"language must be 'c'{'' if simd else ' or ' + repr('c++')} here, not {language!r}")
    command = [*_compiler(_LANGUAGES[language]), "-shared", *_tensorflow_flags(source)]
    compiler = os.stat(command[0])
    setting = [compiler.st_size, compiler.st_mtime_ns, platform.machine(), *map(os.environ.get, _SEARCH_PATHS)]
    # Flags may hold relative paths, and may name objects or archives.
    parts = [_read(flag) for flag in flags if os.path.isfile(flag)] + (list(_simd.layer().values()) if simd else [])
    key = _digest(json.dumps([source, command, flags, setting, flags and os.getcwd()]).encode(), *parts)
    folder = cache_folder(_CACHE_FORMAT) / key
    try:
        return oprack.load_op_library(_library_in(folder, json.loads((folder / "headers.json").read_bytes())))
    except (OSError, ValueError, errors.NotFoundError) as error:  # It was never built, or is damaged.
        raise_if_signal(error)
    name = "kernels.h" if simd else "kernel" + _LANGUAGES[language].suffix
    return oprack.load_op_library(_build(folder, name, source, command, flags))


def compile_files(sources: Sequence[str], library: str) -> str:
    """Compile a pack's C and C++ files, only to read their table."""
    languages = [_LANGUAGES["c" if source.endswith(".c") else "c++"] for source in sources]
    beside = [path for source in sources for path in (Path(source), *Path(source).parent.glob("*.h"))]
    flags = ["-O0", "-w", *_tensorflow_flags("\n".join(path.read_text("utf-8", "replace") for path in beside))]
    objects = [f"{library}.{number}.o" for number in range(len(sources))]
    for source, language, built in zip(sources, languages, objects):
        _run([*_compiler(language), *flags, language.standard, "-c", source, "-o", built])
    linker = _LANGUAGES["c++" if _LANGUAGES["c++"] in languages else "c"]
    _run([*_compiler(linker), *flags, "-shared", *objects, "-o", library, "-lm"])
    return library


def _tensorflow_flags(source: str) -> list[str]:
    if not _INCLUDES_TENSORFLOW.search(source):
        return []
    return [*oprack.sysconfig.get_compile_flags(), *oprack.sysconfig.get_link_flags()]


def _build(folder: Path, name: str, source: str, command: list[str], flags: list[str]) -> Path:
    """Each process builds apart and then renames, so none can see half a file."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        workshop = tempfile.TemporaryDirectory(dir=folder)
    except OSError as error:
        raise errors.PermissionDeniedError(f"cannot write to {folder}: {error}; set OPRACK_CACHE_DIR") from None
    with workshop as work:
        code, built, rule, listing = (Path(work, file) for file in (name, "built", "rule", "listing"))
        code.write_text(source, "utf-8")
        # The rule lists the headers of the last file, so that must be one that every machine compiles.
        files = sorted(_simd.write_layer(Path(work)), key=lambda p: p.stem == "portable") if name[-1] == "h" else [code]
        _run([*command, "-MMD", "-MF", str(rule), "-MT", "x", *map(str, files), "-o", str(built), *flags, "-lm"], work)
        words = re.findall(r"(?:\\[ #]|[^\s\\])+", rule.read_text(errors="surrogateescape"))[1:]
        paths = [os.path.abspath(re.sub(r"\\(.)|\$(\$)", r"\1\2", word)) for word in words]
        headers = [path for path in paths if not path.startswith(work)]
        library = _library_in(folder, headers)
        listing.write_text(json.dumps(headers))
        os.replace(built, library)
        os.replace(listing, folder / "headers.json")
    return library


def _library_in(folder: Path, headers: list[str]) -> Path:
    """The name changes with any header that the source includes."""
    return folder / f"kernels.{_digest(*map(_read, headers))}.so"


def _run(command: list[str], workshop: str | None = None) -> None:
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    output = (done.stdout + done.stderr).rstrip()
    output = output.replace(workshop + os.sep, "") if workshop else output
    if done.returncode:
        raise errors.InvalidArgumentError(f"{os.path.basename(command[0])} could not compile the kernel:\n{output}")
    if output:
        warnings.warn(f"the compiler says:\n{output}", stacklevel=4)


def _compiler(language: _Language) -> list[str]:
    name, *options = shlex.split(os.environ.get(language.variable, "")) or [language.compiler]
    path = shutil.which(name)
    if path is None:
        raise errors.NotFoundError(
            f"there is no {language.name} compiler called {name!r}; install one, or name it in {language.variable}"
        )
    return [os.path.abspath(path), *options, language.standard, *_FLAGS]


def cache_folder(name: str) -> Path:
    base = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "oprack")
    return Path(os.environ.get("OPRACK_CACHE_DIR") or base, name).absolute()


def _read(path: str) -> bytes:
    return Path(path).read_bytes()


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()[:32]
