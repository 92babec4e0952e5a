"""The functions of `io.gfile`. Each takes plain paths and URLs, as `str`, `bytes` or `os.PathLike`."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from oprack import errors, pack
from oprack.pack import export
from oprack.pack.process import defer_signals

from .files import durable
from .files.matching import matching_paths
from .files.schemes import ANY_SCHEME, AnyPath, as_path, filesystem, local_path, parent
from .files.status import Reporting, if_supported

Listing = tuple[str, list[str], list[str]]


class FileStatistics(NamedTuple):
    length: int
    mtime_nsec: int
    is_directory: bool


@export("io.gfile.stat")
def stat(path: AnyPath) -> FileStatistics:
    """Return a path's `length`, `mtime_nsec` and `is_directory`."""
    path = as_path(path)
    with Reporting(path):
        return FileStatistics(*filesystem(path).stat(path))


@export("io.gfile.exists")
def exists(path: AnyPath) -> bool:
    """Say whether there is a file or a directory at `path`."""
    return _stat_if_any(path) is not None


@export("io.gfile.isdir")
def isdir(path: AnyPath) -> bool:
    """Say whether there is a directory at `path`."""
    found = _stat_if_any(path)
    return found is not None and found.is_directory


@export("io.gfile.listdir")
def listdir(path: AnyPath) -> list[str]:
    """Return the names in a directory, sorted."""
    path = as_path(path)
    try:
        with Reporting(path):
            return sorted(filesystem(path).listdir(path))
    except errors.FailedPreconditionError:
        raise errors.NotFoundError(f"{path}: not a directory") from None


@export("io.gfile.glob")
def glob(pattern: AnyPath | Iterable[AnyPath]) -> list[str]:
    """Return the paths that match a pattern, or each of several. `*`, `?` and `[a-z]` never match a slash."""
    patterns = [pattern] if isinstance(pattern, str | bytes | os.PathLike) else pattern
    return [path for each in patterns for path in matching_paths(as_path(each))]


@export("io.gfile.walk")
def walk(top: AnyPath, topdown: bool = True, onerror: Callable[[Exception], object] | None = None) -> Iterator[Listing]:
    """Yield `(directory, subdirectories, files)` for `top` and all below it. Links are followed, but not in circles."""

    def visit(folder: str, ancestors: frozenset[str]) -> Iterator[Listing]:
        local = local_path(folder)
        identity = folder if local is None else defer_signals(os.path.realpath, local)
        if identity in ancestors:
            return
        try:
            names = listdir(folder)
        except errors.NotFoundError as error:
            if onerror:
                onerror(error)
            return
        folders: list[str] = []
        files: list[str] = []
        for name in names:
            (folders if isdir(join(folder, name)) else files).append(name)
        if topdown:
            yield folder, folders, files
        for name in folders:
            yield from visit(join(folder, name), ancestors | {identity})
        if not topdown:
            yield folder, folders, files

    return visit(as_path(top), frozenset())


@export("io.gfile.join")
def join(path: AnyPath, *paths: AnyPath) -> str:
    """Join the parts of a path or a URL."""
    return os.path.join(as_path(path), *map(as_path, paths))


@export("io.gfile.mkdir")
def mkdir(path: AnyPath) -> None:
    """Make a directory inside one that exists. It may be there already."""
    path = as_path(path)
    if path and not exists(path):
        with contextlib.suppress(errors.AlreadyExistsError), Reporting(path):
            filesystem(path).mkdir(path)


@export("io.gfile.makedirs")
def makedirs(path: AnyPath) -> None:
    """Make a directory and any missing parents. It may be there already."""
    path = as_path(path)
    missing: list[str] = []
    while path and path not in missing[-1:] and not exists(path):
        missing.append(path)
        path = parent(path)
    if path and path not in missing and not isdir(path):
        raise errors.FailedPreconditionError(f"{path}: not a directory")
    for folder in reversed(missing):
        mkdir(folder)


@export("io.gfile.remove")
def remove(path: AnyPath) -> None:
    """Remove a file."""
    path = as_path(path)
    with Reporting(path):
        filesystem(path).remove(path)


@export("io.gfile.rmtree")
def rmtree(path: AnyPath) -> None:
    """Remove a file, or a directory with all that is in it. A link is removed, never followed."""
    path = as_path(path)
    if local_path(path) is not None and path.strip("/"):
        path = path.rstrip("/")  # The slash would lead through a link.
    try:
        remove(path)
    except errors.FailedPreconditionError:
        for name in listdir(path):
            rmtree(join(path, name))
        # In an object store, a directory may vanish with its last file.
        with contextlib.suppress(errors.NotFoundError), Reporting(path):
            filesystem(path).rmdir(path)


@export("io.gfile.copy")
def copy(src: AnyPath, dst: AnyPath, overwrite: bool = False) -> None:
    """Copy a file, also from one filesystem to another. `dst` appears whole or not at all."""
    src, dst = as_path(src), as_path(dst)
    _check_target(dst, overwrite)
    if stat(src).is_directory:
        raise errors.InvalidArgumentError(f"{src}: is a directory, and copy takes a file")
    durable.copy(src, dst)
    if (source := local_path(src)) and (target := local_path(dst)) and defer_signals(os.path.isfile, target):
        with if_supported():  # Not every mount has permissions.
            os.chmod(target, os.stat(source).st_mode & 0o777)


@export("io.gfile.rename")
def rename(src: AnyPath, dst: AnyPath, overwrite: bool = False) -> None:
    """Move a file or a directory within one filesystem."""
    src, dst = as_path(src), as_path(dst)
    _check_target(dst, overwrite)
    if filesystem(src) is not filesystem(dst):
        raise errors.UnimplementedError(f"{src} -> {dst}: cannot rename across filesystems; copy, then remove")
    with Reporting(f"{src} -> {dst}"):
        filesystem(src).rename(src, dst)


@export("io.gfile.get_registered_schemes")
def get_registered_schemes() -> list[str]:
    """Return the URL schemes that a filesystem has claimed by name."""
    return sorted({"", "file", *pack.provided_names("filesystem")} - {ANY_SCHEME})


def _stat_if_any(path: AnyPath) -> FileStatistics | None:
    try:
        return stat(path)
    except (errors.NotFoundError, errors.FailedPreconditionError):
        return None


def _check_target(path: str, overwrite: bool) -> None:
    if not overwrite and exists(path):
        raise errors.AlreadyExistsError(f"{path}: exists already; pass overwrite=True to replace it")
