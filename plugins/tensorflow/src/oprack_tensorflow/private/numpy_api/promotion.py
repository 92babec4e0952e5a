"""Types, and conversion by NumPy's rules: Python's numbers are 64-bit, and mixed types are promoted."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

import oprack
from oprack import DType, Tensor
from oprack.pack import structure
from oprack.pack.api import Like
from oprack_tensorflow.modules import private

_Function = TypeVar("_Function", bound=Callable[..., Any])
_NUMBERS = bool, int, float, complex

_OF_NUMPY = (
    "bool_ int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 complex64 complex128 "
    "inexact iinfo issubdtype promote_types pi e inf nan newaxis"
)

for _name in _OF_NUMPY.split():
    private(f"experimental.numpy.{_name}")(getattr(np, _name))
private("experimental.numpy.ndarray")(Tensor)


def offer(name: str, value: Any) -> None:
    private(f"experimental.numpy.{name}")(value)


def offered(function: _Function) -> _Function:
    offer(function.__name__.removesuffix("_"), function)
    return function


def type_of(dtype: Any) -> DType:
    return dtype if isinstance(dtype, DType) else oprack.as_dtype(np.dtype(dtype))


@offered
def asarray(a: Like, dtype: Any = None) -> Tensor:
    if oprack.is_tensor(a):
        x: Tensor = oprack.convert_to_tensor(a)
    elif isinstance(a, list | tuple) and any(map(oprack.is_tensor, structure.leaves(a))):
        x = oprack.stack(promoted(*a))
    else:
        x = oprack.convert_to_tensor(np.asarray(a))
    return x if dtype is None or x.dtype is type_of(dtype) else oprack.cast(x, type_of(dtype))


@offered
def array(val: Like, dtype: Any = None, copy: bool = True, ndmin: int = 0) -> Tensor:
    x = asarray(val, dtype)
    return x[(None,) * (ndmin - ndim(x))] if ndmin and ndmin > ndim(x) else x


@offered
def ndim(a: Like) -> int:
    if (rank := asarray(a).shape.rank) is None:
        raise ValueError("NumPy's functions need the rank of a traced tensor, and this one's is unknown")
    return rank


@offered
def result_type(*values: Any) -> np.dtype[Any]:
    def described(value: Any) -> Any:
        if isinstance(value, DType):
            return value.numpy
        is_plain = isinstance(value, (*_NUMBERS, type, str, np.dtype))
        return value if is_plain else asarray(value).dtype.numpy

    return np.result_type(*map(described, values))


def promoted(*values: Like) -> list[Tensor]:
    """Convert to one type. A Python number decides only the kind, so `x * 2.0` stays float32."""
    values = tuple(value if type(value) in _NUMBERS else asarray(value) for value in values)
    if all(isinstance(x, Tensor) and x.dtype is values[0].dtype for x in values):
        return list(values)
    dtype = result_type(*values)
    return [asarray(np.asarray(x, dtype) if type(x) in _NUMBERS else x, dtype) for x in values]


def inexact(x: Like) -> Tensor:
    x = asarray(x)
    return x if x.dtype.is_floating or x.dtype.is_complex else asarray(x, np.float64)
