"""Other libraries' objects that stand for a variable."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, Protocol, runtime_checkable

from oprack._values.tensor import BaseVariable, Tensor


@runtime_checkable
class VariableStandIn(Protocol):
    """Wraps a variable, as Keras's variables do: it has that one's handle, and converts to its value."""

    @property
    def handle(self) -> Tensor: ...

    def __tf_tensor__(self, dtype: Any = None, name: str | None = None) -> Tensor: ...


def is_variable(value: Any) -> bool:
    """Say whether a value is a variable or stands for one."""
    return _is_variable_class(type(value))  # type: ignore[arg-type]


@lru_cache(maxsize=1024)
def _is_variable_class(kind: type) -> bool:
    # The class is asked for the members, since an instance's `handle` fails until it has a value.
    return issubclass(kind, BaseVariable) or isinstance(kind, VariableStandIn)
