"""A kernel: one way to compute an op, and the conditions under which it applies."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from oprack._registry.lazy_module import required_libraries
from oprack._registry.registry import registry
from oprack._values.dtypes import DType, as_dtype

if TYPE_CHECKING:
    from oprack._dispatch.plan import Plan

CPU = "CPU"


class DeclinedError(Exception):
    """A kernel leaves this call to the next one. The message says why."""


class Kernel:
    """One way to compute an op. A subclass supplies `language` and `prepare`, and `register` adds an instance."""

    language = ""
    provider = ""  # The pack that registered it.
    _serial = 0

    def __init__(self, op: str, types: str, features: str, device: str, priority: int) -> None:
        self.op = op
        self.types = parse_types(types)
        self.features = parse_features(features)
        self.device = device.upper()
        self.priority = priority
        self._conditions = {"types": types, "features": features, "device": self.device, "priority": priority}

    def register(self) -> None:
        register_all([self])

    @property
    def name(self) -> str:
        """Tells it from its provider's other kernels with the same conditions."""
        return self.language

    @property
    def _is_built(self) -> bool:
        return True

    @property
    def _absent_library(self) -> str | None:
        """The first library that it requires and that is not installed."""
        if not (names := required_libraries(self._conditions)):
            return None
        from importlib.util import find_spec

        return next((name for name in names if not (sys.modules.get(name) or find_spec(name))), None)

    def prepare(self, plan: Plan) -> Callable[..., Any]:
        """Return the function that runs this plan on tensors, or raise `DeclinedError`."""
        raise NotImplementedError

    def __str__(self) -> str:
        details = [self.language, self._conditions["types"], self._conditions["features"]]
        if self.device != CPU:
            details.append(f"on {self.device}")
        return f"{self.provider} ({'; '.join(str(detail) for detail in details if detail)})"


def register_all(kernels: Sequence[Kernel]) -> None:
    items = []
    for kernel in kernels:
        conditions = tuple(kernel._conditions.items())
        stated = _stated(conditions)
        items.append(
            (kernel.op, kernel, {"op": kernel.op, **stated} if stated else kernel.op, (kernel.name, conditions))
        )
    for kernel, entry in zip(kernels, registry.add_all("kernel", items)):
        kernel.provider, kernel._serial = entry.provider, entry.serial


@cache  # A library has hundreds of kernels, with a few sets of conditions.
def _stated(conditions: tuple[tuple[str, object], ...]) -> dict[str, object]:
    defaults = {"types": "", "features": "", "device": CPU, "priority": 0, "requires": ""}
    return {key: value for key, value in conditions if value != defaults[key]}


def kernels_of(op: str) -> list[Kernel]:
    """Return an op's kernels, best first. Install order never counts; in a script, the latest wins a tie."""
    kernels: list[Kernel] = [entry.value for entry in registry.entries("kernel", op)]
    return sorted(kernels, key=lambda k: (-k.priority, k.provider != "user", k.provider, -k._serial))


@cache
def parse_types(text: str) -> dict[str, tuple[DType, ...]]:
    """Read "T=float32|float64, Tidx=int32"."""
    try:
        pairs = [item.split("=") for item in text.split(",") if item.strip()]
        return {name.strip(): tuple(as_dtype(each.strip()) for each in types.split("|")) for name, types in pairs}
    except (TypeError, ValueError):
        raise ValueError(f"a kernel's types should read like 'T=float32|float64, Tidx=int32', not {text!r}") from None


@cache
def parse_features(text: str) -> frozenset[str]:
    return frozenset(text.lower().replace(",", " ").split())
