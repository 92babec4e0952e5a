"""An installed pack."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

from oprack._process.signals import raise_if_signal
from oprack._registry.index_file import INDEX_FILE, exists, read_index

USER = "user"  # The provider of whatever a script or notebook registers.


class PackWarning(UserWarning):
    """A pack is broken, and oprack goes on without the affected part."""


class Problem(NamedTuple):
    cause: str
    remedy: str


class Pack:
    """One entry point of the group `oprack`."""

    def __init__(self, name: str, package: str, folder: str | None, distribution: str = "", version: str = "") -> None:
        self.name = name
        self.package = package
        self.folder = folder
        self.distribution = distribution
        self.version = version
        self.disabled = False
        self.is_usable = folder is not None
        self.index: dict[str, Any] | None = None
        self.problems: list[Problem] = []

    def report(self, cause: str, remedy: str) -> None:
        problem = Problem(cause, remedy)
        if problem not in self.problems:
            self.problems.append(problem)
            message = f"oprack: pack '{self.name}': {cause}; {remedy}"
            warnings.warn_explicit(message, PackWarning, self.package, 0, "oprack")  # No line of ours is to blame.

    @property
    def reinstall(self) -> str:
        return f"reinstall {self.distribution or self.package}, or set OPRACK_DISABLE={self.name}"

    @property
    def reindex(self) -> str:
        return f"run `oprack index {self.folder}`"

    def digest(self) -> str:
        """Return a checksum of the pack's Python files, by which an index tells that they have been edited."""
        import zlib

        total, folders = 0, [""]
        for folder in folders:
            for entry in sorted(os.scandir(f"{self.folder}/{folder}"), key=lambda entry: entry.name):
                if entry.name.endswith(".py") and entry.name[:-3].isidentifier():
                    with open(entry.path, "rb", buffering=0) as file:
                        text = file.read().replace(b"\r\n", b"\n")
                    total = zlib.crc32(text, zlib.crc32(os.fsencode(folder + entry.name), total))
                elif entry.name.isidentifier() and entry.name != "__pycache__" and entry.is_dir(follow_symlinks=False):
                    folders.append(f"{folder}{entry.name}/")
        return f"{total:08x}"

    def modules(self) -> Iterator[str]:
        """Name the modules that may register things: all but those whose names start with an underscore."""
        yield self.package
        for folder, subfolders, files in os.walk(self.folder or os.devnull):
            subfolders[:] = sorted(name for name in subfolders if name.isidentifier() and not name.startswith("_"))
            prefix = self.package + folder.removeprefix(self.folder or "").replace(os.sep, ".")
            if prefix != self.package and "__init__.py" in files:
                yield prefix
            yield from (f"{prefix}.{file[:-3]}" for file in sorted(files) if file.endswith(".py") and file[0] != "_")

    @property
    def has_index(self) -> bool:
        return self.folder is not None and exists(os.path.join(self.folder, INDEX_FILE))

    def read_index(self) -> dict[str, Any] | None:
        """Return the index, or None if it is absent or stale. One that is broken makes the pack unusable."""
        if self.folder is None:
            self.report(f"its package {self.package} cannot be found", self.reinstall)
            return None
        try:
            index = read_index(os.path.join(self.folder, INDEX_FILE))
            if index and any(not f"{module}.".startswith(f"{self.package}.") for module in index["modules"]):
                raise ValueError(f"it lists modules that are not in {self.package}")
            is_stale = index is not None and "digest" in index and index["digest"] != self.digest()
        except (OSError, ValueError) as error:
            raise_if_signal(error)
            self.is_usable = False
            self.report(f"its index is unusable: {error}", f"{self.reindex}, or {self.reinstall}")
            return None
        if is_stale:
            self.report("its index is stale, since its code was edited, so all of it is loaded now", self.reindex)
        return None if is_stale else index
