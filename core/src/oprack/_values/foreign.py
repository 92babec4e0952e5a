"""Other libraries' objects that count as tensors: those with a `__tf_tensor__` method, or a registered conversion."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from oprack._process.signals import raise_if_signal
from oprack._values.dtypes import DType
from oprack._values.operand import Operand
from oprack._values.tensor import Tensor

Conversion = Callable[..., Any]

_OUR_OWN = (int, float, np.generic, np.ndarray, Operand)
_registered: list[tuple[float, type | tuple[type, ...], Conversion]] = []


def register_tensor_conversion_function(
    base_type: type | tuple[type, ...], conversion_func: Conversion, priority: float = 100
) -> None:
    """Make the instances of a type count as tensors, by `conversion_func(value, dtype=, name=, as_ref=)`.

    Functions are tried in rising order of priority, until one returns something other than `NotImplemented`.
    """
    for kind in base_type if isinstance(base_type, tuple) else (base_type,):
        if not isinstance(kind, type):
            raise TypeError(f"base_type must be a type or a tuple of types, not {base_type!r}")
        if kind in (list, tuple, str, bytes) or issubclass(kind, _OUR_OWN) or issubclass(int, kind):
            raise TypeError(f"the conversion of {kind.__name__} cannot be replaced")
    if not callable(conversion_func):
        raise TypeError(f"conversion_func must be a function, not {conversion_func!r}")
    _registered.append((priority, base_type, conversion_func))
    _registered.sort(key=lambda entry: entry[0])
    _conversions_of.cache_clear()


@lru_cache(256)
def _conversions_of(kind: type) -> tuple[Conversion, ...]:
    """Return the functions that may convert this type. For most types there are none."""
    own = [_by_method] if hasattr(kind, "__tf_tensor__") else []
    return (*own, *(function for _, base, function in _registered if issubclass(kind, base)))


conversions_of: Callable[[type], tuple[Conversion, ...]] = _conversions_of  # To mypy, `type(x)` is not hashable.


def _by_method(value: Any, dtype: DType | None, name: None, as_ref: bool) -> Any:
    return value.__tf_tensor__(dtype, name)


def convert_foreign(value: Any, dtype: DType | None = None) -> Tensor:
    """Convert to `dtype` if the value can, and otherwise to its own type."""
    for function in conversions_of(type(value)):
        try:
            result = function(value, dtype=dtype, name=None, as_ref=False)
        except (TypeError, ValueError) as error:
            raise_if_signal(error)
            if dtype is None:
                raise
            return convert_foreign(value)
        if isinstance(result, Operand):
            return result.as_tensor()
        if result is not NotImplemented:
            raise TypeError(f"the conversion of a {type(value).__name__} gave a {type(result).__name__}, not a tensor")
    raise TypeError(f"no registered conversion accepts this {type(value).__name__}")
