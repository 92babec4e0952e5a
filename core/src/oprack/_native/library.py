"""Loads kernel libraries, and registers the kernels and ops in their tables."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from types import ModuleType
from typing import TYPE_CHECKING, Any

from oprack import errors, raw_ops
from oprack._native.binaries import flaw_of
from oprack._process.signals import raise_if_signal
from oprack._registry.kernel import Kernel, register_all
from oprack._registry.lookup import find_op

if TYPE_CHECKING:
    from oprack._native.kernel import NativeKernel

_UNUSABLE = 16
_SUFFIXES = (".so", ".dylib", ".dll", ".pyd")
_SOURCES = (".c", ".cc", ".cpp", ".cxx")

# While a pack is indexed, this makes a library of C files that have not been built yet, and returns its path.
stand_in_builder: ContextVar[Callable[[list[str]], str] | None] = ContextVar("oprack_builder", default=None)

_opened: dict[str, tuple[int, int]] = {}  # What each path held when it was first loaded.


def load_op_library(library_filename: str | os.PathLike[str]) -> ModuleType:
    """Register the ops and kernels of a compiled library, and return a module with functions for its ops.

    An op `ZeroOut` has the function of `raw_ops`, and `zero_out`, which takes arguments by position too.
    """
    path = os.path.abspath(library_filename)
    module = ModuleType(os.path.basename(path).partition(".")[0])
    for op in dict.fromkeys(kernel.op for kernel in _register(path)):
        setattr(module, op, getattr(raw_ops, op))
        setattr(module, op.replace(">", ""), getattr(raw_ops, op))
        setattr(module, re.sub(r">|(?<=[a-z])(?=[A-Z])|(?<=\w)(?=[A-Z][a-z])", "_", op).lower(), _positional(op))
    return module


def _positional(op: str) -> Callable[..., Any]:
    signature, function = find_op(op).signature, getattr(raw_ops, op)
    names = [argument.name for argument in signature.inputs] + [attr.name for attr in signature.attrs]

    def call(*arguments: Any, **keywords: Any) -> Any:
        if len(arguments) > len(names) + 1:
            raise TypeError(f"{op}() takes {len(names)} arguments, not {len(arguments)}")
        return function(**dict(zip([*names, "name"], arguments)), **keywords)

    call.__doc__ = function.__doc__
    return call


def load_library(beside: str, name: str, sources: str | None = None) -> Sequence[Kernel]:
    """Register a pack's compiled library: `load_library(__file__, "kernels")` finds kernels.so or kernels.*.so.

    `sources` is a pattern such as "*.[ch]". Where those files exist, as in an editable install, a library that is
    older than one of them is refused. Returns the library's kernels.
    """
    folder = os.path.dirname(os.path.abspath(beside))
    files = [file for file in sorted(os.listdir(folder)) if file.startswith(name + ".") and file.endswith(_SUFFIXES)]
    path = max((os.path.join(folder, file) for file in files), key=os.path.getmtime, default=None)
    found = _matches(folder, sources) if sources else []
    edited = [source for source in found if path is None or os.path.getmtime(source) > os.path.getmtime(path)]
    if (
        edited
        and (build := stand_in_builder.get())
        and (c_files := [file for file in found if file.endswith(_SOURCES)])
    ):
        path = build(c_files)
    elif path is None:
        raise errors.NotFoundError(
            f"the kernel library '{name}' is missing from {folder}; building it needs a compiler"
        )
    elif edited:
        raise errors.FailedPreconditionError(f"{edited[0]} has changed since {os.path.basename(path)} was built")
    return [row for row in _register(path) if not row._is_definition]


def _matches(folder: str, pattern: str) -> list[str]:
    import glob

    return [os.path.join(folder, file) for file in sorted(glob.glob(pattern, root_dir=folder, recursive=True))]


def _open(path: str) -> Any:
    from oprack._native.host import lib, text

    try:
        with open(path, "rb") as file:
            status = os.fstat(file.fileno())
    except OSError as error:
        raise_if_signal(error)
        raise errors.NotFoundError(f"cannot load the kernel library {path}: {error.strerror}") from None
    if flaw := flaw_of(path):
        raise errors.NotFoundError(f"cannot load the kernel library {path}: {flaw}")
    version = status.st_ino, status.st_mtime_ns
    if _opened.setdefault(path, version) == version:
        library = lib.host_open_library(os.fsencode(path))
    else:  # It was rebuilt, and under this name the system's loader would hand back the old code.
        import shutil
        import tempfile

        with tempfile.TemporaryDirectory() as folder:
            library = lib.host_open_library(os.fsencode(shutil.copy(path, folder)))
    if not library:
        raise errors.NotFoundError(f"cannot load the kernel library {path}: {text(lib.host_message())}")
    return library


def _register(path: str) -> list[NativeKernel]:
    """Register all that a library has, and return its rows."""
    from oprack._native.definitions import define_op
    from oprack._native.host import ffi, lib, text
    from oprack._native.kernel import NativeKernel
    from oprack._native.resources import register_type

    library = _open(path)
    rows = []
    for index in range(library.row_count):
        row = ffi.new("oprack_kernel *")
        lib.host_read_row(library, index, row)
        try:
            if row.flags & _UNUSABLE:
                raise ValueError(text(row.doc))
            if not row.op:
                raise ValueError("it names no op")
            if row.resource and not (row.resource.name and row.resource.destroy):
                raise ValueError("its resource type needs a `name` and a `destroy`")
            rows.append(NativeKernel(row, library.abi_version))
        except ValueError as error:
            raise_if_signal(error)
            raise errors.InvalidArgumentError(f"row {index} of the kernel library {path}: {error}") from None
    for row in rows:
        if row._row.signature:
            define_op(row, [other for other in rows if other.op == row.op], library)
        if row._row.resource:
            register_type(row._row.resource)
    register_all([row for row in rows if not row._is_definition])
    return rows
