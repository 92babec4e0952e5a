"""An installed pack, and the modules that its index lists."""

from __future__ import annotations

import importlib
import os
import sys
import warnings
import zlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import pluggy

from oprack._process.signals import defer_signals, raise_if_signal

INDEX_FORMAT = 1
INDEX_FILE = "index.json"
USER = "user"  # The provider of whatever a script or notebook registers.

hookimpl = pluggy.HookimplMarker("oprack")


class PackWarning(UserWarning):
    """A pack is broken, and oprack goes on without the affected part."""


class Problem(NamedTuple):
    cause: str
    remedy: str


class Pack:
    """One entry point of the group `oprack`. It is also the pluggy plugin that speaks for that pack."""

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

    def __dir__(self) -> list[str]:
        """pluggy inspects every name that this lists, which would be most of a pack's cost at import."""
        return ["oprack_index", "oprack_modules"]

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

    @hookimpl
    def oprack_index(self, register: Callable[[Pack, dict[str, Any] | None], None]) -> None:
        from oprack._registry.index_file import read_index

        if self.folder is None:
            self.report(f"its package {self.package} cannot be found", self.reinstall)
            return
        try:
            index = read_index(os.path.join(self.folder, INDEX_FILE))
            if index and any(not f"{module}.".startswith(f"{self.package}.") for module in index["modules"]):
                raise ValueError(f"it lists modules that are not in {self.package}")
            is_stale = index is not None and "digest" in index and index["digest"] != self.digest()
        except (OSError, ValueError) as error:
            self.is_usable = False
            self.report(f"its index is unusable: {error}", f"{self.reindex}, or {self.reinstall}")
            return
        if is_stale:
            self.report("its index is stale, since its code was edited, so all of it is loaded now", self.reindex)
        register(self, None if is_stale else index)

    @hookimpl
    def oprack_modules(self, register: Callable[[Pack, str], object]) -> None:
        if self.is_usable:
            for module in self.modules():
                register(self, module)


class Source:
    """A module of a pack, imported when something that it provides is first needed."""

    def __init__(self, pack: Pack, module: str, promised: dict[str, Any]) -> None:
        self.pack = pack
        self.module = module
        self.promised = promised
        self.loaded = False
        self.failure: Problem | None = None
        self.error: BaseException | None = None

    def load(self) -> bool:
        """Import the module, and say whether this call finished that. A failure is kept, not raised."""
        try:
            module = defer_signals(importlib.import_module, self.module)
        except (Exception, SystemExit) as error:
            raise_if_signal(error)
            self.error, self.failure = error, self._explain(error)
        else:
            if getattr(module.__spec__, "_initializing", False):
                return False  # The module itself is asking, half way through its import.
        first, self.loaded = not self.loaded, True
        return first

    @property
    def requires(self) -> list[str]:
        """The optional libraries that its kernels name."""
        rows = [row for row in self.promised.get("kernel", ()) if isinstance(row, dict)]
        return sorted({name for row in rows for name in required_libraries(row)})

    @property
    def lacks_library(self) -> bool:
        """Whether the module is only missing an optional library, which is no fault of the pack's."""
        from oprack._registry.lookup import home_of

        missing = (self.error.name or "") if isinstance(self.error, ModuleNotFoundError) else "oprack"
        if missing in self.requires:
            return True
        return not missing.startswith("oprack") and home_of("pack", self.pack.name) is not None

    def _explain(self, error: BaseException) -> Problem:
        self.error = error
        if isinstance(error, ModuleNotFoundError) and self.lacks_library:
            remedy = "install it" if error.name in self.requires else f"pip install 'oprack[{self.pack.name}]'"
            return Problem(f"{self.module} needs the library {error.name}", remedy)
        cause = f"{self.module} failed to load: {type(error).__name__}: {error}"
        if isinstance(error, ModuleNotFoundError) and not (error.name or "oprack").startswith(self.pack.package):
            return Problem(cause, f"install what provides {error.name}, or {self.pack.reinstall}")
        return Problem(cause, self.pack.reinstall)


def required_libraries(conditions: dict[str, Any]) -> list[str]:
    """Read a kernel's `requires`, such as "numba, scipy.sparse", as the names of top-level modules."""
    return [name.partition(".")[0] for name in str(conditions.get("requires", "")).replace(",", " ").split()]


def importing_module() -> str:
    """Name the module whose top level is running, whichever helper functions stand between it and here."""
    frame: Any = sys._getframe()
    while frame is not None and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    return frame.f_globals.get("__name__", "") if frame else ""
