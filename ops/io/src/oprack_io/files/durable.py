"""Replaces files so that a crash or a full disk leaves the old content or the new, never a part."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Iterable, Iterator

from oprack import errors
from oprack.pack.process import defer_signals

from .schemes import filesystem, local_path, parent, split_root
from .status import Reporting, if_supported
from .stream import GFile

Chunks = Iterable[bytes | memoryview]

TEMPORARY_MARK = ".tempstate"
_COPY_CHUNK = 1 << 24


def replace(path: str, chunks: Chunks) -> None:
    """Give `path` this content in one step. A local file keeps its permissions, and a link stays a link."""
    mode = None
    with Reporting(path):
        if (local := local_path(path)) is not None:
            mode = os.stat(local).st_mode if defer_signals(os.path.exists, local) else None
            if mode is not None and not stat.S_ISREG(mode):  # Such as /dev/stdout.
                with open(local, "wb") as device:
                    return device.writelines(chunks)
            if mode is not None and not os.access(local, os.W_OK):  # A rename would not ask.
                raise errors.PermissionDeniedError(f"{path}: is read-only")
            if defer_signals(os.path.islink, local):
                path = defer_signals(os.path.realpath, local)
    with staged(path, chunks) as temporary:
        if mode is not None:
            with if_supported():  # Not every mount has permissions.
                os.chmod(local_path(temporary) or temporary, stat.S_IMODE(mode))
        move(temporary, path)


@contextlib.contextmanager
def staged(path: str, chunks: Chunks) -> Iterator[str]:
    """Write and sync a temporary file beside `path`, for the block to move. If anything fails, it is removed."""
    with _temporary(path) as temporary:
        with Reporting(path), contextlib.closing(filesystem(path).open_write(temporary, False)) as file:
            for chunk in chunks:
                file.write(chunk)
            if hasattr(file, "fileno"):
                file.flush()
                os.fsync(file.fileno())
        yield temporary


def move(source: str, target: str) -> None:
    """Rename a file, and wait until its new name is on disk."""
    with Reporting(target):
        filesystem(target).rename(source, target)
    if (folder := local_path(parent(target))) is not None:
        sync_folder(folder)


def sync_folder(folder: str) -> None:
    with if_supported():  # Not every mount can sync a directory.
        descriptor = os.open(folder or ".", os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def copy(source: str, target: str) -> None:
    owner = filesystem(target)
    if owner is filesystem(source) and hasattr(owner, "copy"):
        with Reporting(f"{source} -> {target}"):
            owner.copy(source, target)
    else:
        with GFile(source, "rb") as file:
            file.tell()  # A missing source should fail before the target is touched.
            replace(target, iter(lambda: file.read(_COPY_CHUNK), b""))


def duplicate(source: str, target: str) -> None:
    """Copy a file that will never be changed in place: as a hard link where that is possible."""
    local_source, local_target = local_path(source), local_path(target)
    if local_source is not None and local_target is not None:
        with if_supported(), _temporary(local_target) as temporary:
            os.link(local_source, temporary)
            return move(temporary, local_target)
    copy(source, target)


def discard(path: str) -> None:
    """Remove a file that is no longer needed; failing to is no reason to fail the caller."""
    with if_supported(errors.OpError):
        filesystem(path).remove(path)


@contextlib.contextmanager
def _temporary(path: str) -> Iterator[str]:
    name = os.path.basename(split_root(path)[1])
    if not name:
        raise errors.FailedPreconditionError(f"{path!r} does not name a file")
    # The longest name that fits must still have room for the suffix.
    temporary = path.removesuffix(name) + os.fsencode(name)[:220].decode(errors="ignore")
    temporary += TEMPORARY_MARK + os.urandom(8).hex()
    try:
        yield temporary
    except BaseException:
        discard(temporary)
        raise
