"""Elementwise functions, reductions and products."""

from __future__ import annotations

from collections.abc import Callable
from operator import attrgetter
from typing import Any

import numpy as np

import oprack
from oprack import Tensor
from oprack.pack.api import Like
from oprack_tensorflow.private.numpy_api.promotion import asarray, inexact, ndim, offer, offered, promoted


def _truth(x: Like) -> Tensor:
    x = asarray(x)
    return x if x.dtype.is_bool else x != oprack.zeros((), x.dtype)


def _summable(x: Like) -> Tensor:
    x = asarray(x)
    return asarray(x, np.uint64 if x.dtype.is_unsigned else np.int64) if x.dtype.is_integer or x.dtype.is_bool else x


def _elementwise(ours: str, prepare: Callable[[Like], Tensor]) -> Callable[..., Any]:
    return lambda *operands: attrgetter(ours)(oprack.math)(*map(prepare, promoted(*operands)))


def _reduction(ours: str, prepare: Callable[[Like], Tensor]) -> Callable[..., Any]:
    return lambda a, axis=None, keepdims=False: attrgetter(ours)(oprack.math)(prepare(a), axis, bool(keepdims))


def _typed_reduction(ours: str, prepare: Callable[[Like], Tensor]) -> Callable[..., Any]:
    def reduce(a: Like, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
        return _reduction(ours, prepare if dtype is None else asarray)(asarray(a, dtype), axis, keepdims)

    return reduce


for _wrap, _prepare, _names in (
    (_elementwise, inexact, "exp expm1 log log1p sqrt sin cos tan sinh cosh tanh ceil floor divide true_divide=divide"),
    (_elementwise, inexact, "arcsin=asin arccos=acos arctan=atan arcsinh=asinh arccosh=acosh arctanh=atanh angle"),
    (_elementwise, inexact, "arctan2=atan2 isnan=is_nan isinf=is_inf isfinite=is_finite"),
    (_elementwise, asarray, "abs absolute=abs sign square negative conj conjugate=conj real imag maximum minimum"),
    (_elementwise, asarray, "add subtract multiply power=pow mod=floormod floor_divide=floordiv equal not_equal"),
    (_elementwise, asarray, "less less_equal greater greater_equal"),
    (_elementwise, _truth, "logical_and logical_or logical_xor logical_not"),
    (_reduction, asarray, "max=reduce_max amax=reduce_max min=reduce_min amin=reduce_min"),
    (_reduction, _truth, "all=reduce_all any=reduce_any"),
    (_reduction, _truth, "count_nonzero"),
    (_typed_reduction, _summable, "sum=reduce_sum prod=reduce_prod"),
    (_typed_reduction, inexact, "mean=reduce_mean std=reduce_std var=reduce_variance"),
):
    for _pair in _names.split():
        offer(_pair.partition("=")[0], _wrap(_pair.rpartition("=")[2], _prepare))


@offered
def log2(x: Like) -> Any:
    return oprack.math.log(inexact(x)) / float(np.log(2))


@offered
def log10(x: Like) -> Any:
    return oprack.math.log(inexact(x)) / float(np.log(10))


@offered
def sinc(x: Like) -> Any:
    angle = inexact(x) * np.pi
    safe = where(angle == 0, 1, angle)
    return where(angle == 0, 1, oprack.sin(safe) / safe)


@offered
def where(condition: Like, x: Like = None, y: Like = None) -> Any:
    if x is None and y is None:
        return oprack.unstack(oprack.where(_truth(condition)), ndim(condition), 1)
    x, y = promoted(x, y)
    return oprack.where(_truth(condition), x, y)


@offered
def clip(a: Like, a_min: Like, a_max: Like) -> Any:
    for limit, bound in (a_min, oprack.maximum), (a_max, oprack.minimum):
        if limit is not None:
            a, limit = promoted(a, limit)
            a = bound(a, limit)
    return asarray(a)


@offered
def isclose(a: Like, b: Like, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> Any:
    a, b = map(inexact, promoted(a, b))
    close = (a == b) | ((abs(a - b) <= atol + rtol * abs(b)) & oprack.math.is_finite(abs(b)))
    return close | ((a != a) & (b != b)) if equal_nan else close


@offered
def allclose(a: Like, b: Like, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> Any:
    return oprack.reduce_all(isclose(a, b, rtol, atol, equal_nan))


def _along(ours: str, prepare: Callable[[Like], Tensor]) -> Callable[..., Any]:
    def along(a: Like, axis: int | None = None) -> Any:
        x = prepare(a) if axis is not None else oprack.reshape(prepare(a), [-1])
        return getattr(oprack.math, ours)(x, axis=axis or 0)

    return along


for _name, _prepare in ("argmax", asarray), ("argmin", asarray), ("cumsum", _summable), ("cumprod", _summable):
    offer(_name, _along(_name, _prepare))


@offered
def tensordot(a: Like, b: Like, axes: Any = 2) -> Any:
    a, b = promoted(a, b)
    return oprack.tensordot(a, b, axes)


@offered
def dot(a: Like, b: Like) -> Any:
    a, b = promoted(a, b)
    return tensordot(a, b, [[ndim(a) - 1], [max(ndim(b) - 2, 0)]]) if ndim(a) and ndim(b) else a * b


@offered
def matmul(x1: Like, x2: Like) -> Any:
    a, b = promoted(x1, x2)
    return dot(a, b) if 1 in (a.shape.rank, b.shape.rank) else oprack.matmul(a, b)


@offered
def outer(a: Like, b: Like) -> Any:
    a, b = promoted(a, b)
    return oprack.reshape(a, [-1, 1]) * oprack.reshape(b, [-1])


@offered
def einsum(subscripts: str, *operands: Like, optimize: Any = False) -> Any:
    return oprack.einsum(subscripts, *promoted(*operands))
