"""Replaces several files of a folder in one step, such as a model's graph and its weights.

The new files are first written to a hidden stage inside the folder. Each name then becomes a symbolic link through
`stage/current`, which still leads to the old files, and turning that one link switches them all. At last the files take
the places of their links. A reader that knows nothing of this sees the old set or the new at every moment.
"""

from __future__ import annotations

import contextlib
import errno
import fcntl
import os
import re
from collections.abc import Iterator, Sequence

from oprack import errors
from oprack.pack import provide
from oprack.pack.process import defer_signals

from .. import gfile
from . import durable
from .schemes import local_path, parent
from .status import Reporting, if_supported

_STAGE = f"{durable.TEMPORARY_MARK}-"
_NO_LINKS = {errno.EPERM, errno.EACCES, errno.EOPNOTSUPP, errno.ENOSYS, errno.EXDEV, errno.EMLINK, errno.EINVAL}


@provide("format", "folder")
@contextlib.contextmanager
def replacing(folder: str, main: str, obsolete: Sequence[str] = ()) -> Iterator[str]:
    """Yield a folder to write to, whose files then replace those of `folder`, as do none those that match `obsolete`.

    Where there are no links, as in an object store, the file `main` is removed first and comes back last. Readers
    start from it, so they find the old set, the new one, or none.
    """
    gfile.makedirs(folder)
    with _locked(folder):
        for name in gfile.listdir(folder):
            if re.fullmatch(rf"{re.escape(_STAGE)}[0-9a-f]{{16}}", name):  # A killed writer left it.
                _settle(folder, gfile.join(folder, name))
        stage = gfile.join(folder, _STAGE + os.urandom(8).hex())
        try:
            gfile.makedirs(new := gfile.join(stage, "new"))
            yield new
            names = sorted(_files_under(new), key=lambda name: name == main)
            gone = [name for pattern in obsolete for name in _matching(folder, pattern) if name not in names]
            for name in names:
                gfile.makedirs(parent(gfile.join(folder, name)))
            if not (gfile.exists(gfile.join(folder, main)) and defer_signals(_switch, folder, stage, names + gone)):
                for name in (main, *gone):
                    with contextlib.suppress(errors.NotFoundError):
                        gfile.remove(gfile.join(folder, name))
                for name in names:
                    durable.move(gfile.join(new, name), gfile.join(folder, name))
        finally:
            _settle(folder, stage)


def _switch(folder: str, stage: str, names: Sequence[str]) -> bool:
    """Returns False, having changed nothing outside the stage, if the filesystem has no links."""
    if (local := local_path(folder)) is None:
        return False
    stage = os.path.realpath(local_path(stage) or stage)
    current, link = os.path.join(stage, "current"), os.path.join(stage, "link")
    with Reporting(folder):
        try:
            os.symlink("old", current)
            for name in names:
                os.makedirs(os.path.dirname(kept := os.path.join(stage, "old", name)), exist_ok=True)
                if os.path.exists(path := os.path.join(local, name)):
                    os.link(os.path.realpath(path), kept)
        except OSError as error:
            if error.errno in _NO_LINKS:
                return False
            raise
        for inner, _, _ in os.walk(stage):
            durable.sync_folder(inner)
        for name in names:
            path = os.path.join(local, name)
            os.symlink(os.path.relpath(os.path.join(current, name), os.path.realpath(os.path.dirname(path))), link)
            durable.move(link, path)
        os.symlink("new", link)
        durable.move(link, current)
    return True


def _settle(folder: str, stage: str) -> None:
    """Put the files that links lead to in the places of those links, and remove the stage. It takes no room."""
    local, local_stage = local_path(folder), local_path(stage)
    if local is not None and local_stage is not None:
        with Reporting(folder):
            for name in {*_files_under(gfile.join(stage, "old")), *_files_under(gfile.join(stage, "new"))}:
                defer_signals(_settle_link, os.path.join(local, name), os.path.basename(local_stage))
    with contextlib.suppress(errors.NotFoundError):
        gfile.rmtree(stage)


def _settle_link(path: str, stage_name: str) -> None:
    """Signals must wait, since `os.path` would take a handler's `TimeoutError` to mean that a file is missing."""
    if os.path.islink(path) and stage_name in os.readlink(path).split(os.sep):
        if os.path.exists(path):
            durable.move(os.path.realpath(path), path)
        else:
            os.remove(path)


def _files_under(top: str) -> list[str]:
    return [gfile.join(inner, name)[len(top) + 1 :] for inner, _, names in gfile.walk(top) for name in names]


def _matching(folder: str, pattern: str) -> list[str]:
    """The pattern is a path from the folder, whose last part is a regular expression."""
    inner, _, last = pattern.rpartition("/")
    names = gfile.listdir(gfile.join(folder, inner)) if gfile.isdir(gfile.join(folder, inner)) else []
    return [os.path.join(inner, name) for name in names if re.fullmatch(last, name)]


@contextlib.contextmanager
def _locked(folder: str) -> Iterator[None]:
    """Let the writers of a local folder take turns, so that none takes another's stage for a leftover."""
    if (local := local_path(folder)) is None:
        yield
        return
    with Reporting(folder):
        descriptor = os.open(local or ".", os.O_RDONLY)
    try:
        with if_supported():
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        with if_supported():
            fcntl.flock(descriptor, fcntl.LOCK_UN)  # Closing would not do it if a forked child has the descriptor too.
        os.close(descriptor)
