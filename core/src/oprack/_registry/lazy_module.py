"""A module of a pack, which is imported when something that it provides is first needed."""

from __future__ import annotations

import importlib
import sys
from typing import Any

from oprack._process.signals import raise_if_signal
from oprack._registry.catalogue import home_of
from oprack._registry.packs import Pack, Problem


class LazyModule:
    """`promised` is what the pack's index lists for it."""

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
            module = importlib.import_module(self.module)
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
