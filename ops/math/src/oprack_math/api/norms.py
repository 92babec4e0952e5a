"""Norms, and scaling by them."""

import math
from collections.abc import Iterable
from typing import Any

from oprack import IndexedSlices, Tensor, convert_to_tensor, raw_ops
from oprack.pack import wide
from oprack.pack.api import Like, Name, cast, constant_axis, public, rank_of
from oprack_math.api.reduction import reduce_euclidean_norm, reduce_max, reduce_sum


@public("", "linalg")
def norm(
    tensor: Like, ord: Any = "euclidean", axis: Any = None, keepdims: bool | None = None, name: Name = None
) -> Tensor:
    """Return the norm of the whole tensor, of its vectors along one axis, or of its matrices along a pair of axes.

    `ord` is "euclidean" or any positive number for vectors, and "euclidean", "fro", 1, 2 or `inf` for matrices.
    """
    x, of_matrices = convert_to_tensor(tensor), isinstance(axis, list | tuple) and len(axis) == 2
    if ord == "euclidean" or ord == ("fro" if of_matrices else 2):
        return reduce_euclidean_norm(x, axis, keepdims)
    if isinstance(ord, str) or (ord not in (1, 2, math.inf) if of_matrices else ord <= 0):
        raise ValueError(f"norm: {ord!r} is not an order for {'matrices' if of_matrices else 'vectors'}")
    magnitudes = abs(wide(x))
    if of_matrices and ord == 2:
        rank = rank_of(x, "norm")
        pair = [constant_axis(one, rank) for one in axis]
        matrices = raw_ops.Transpose(x=wide(x), perm=[*(i for i in range(rank) if i not in pair), *pair])
        result = reduce_max(abs(raw_ops.Svd(input=matrices, compute_uv=False).s), -1)
        for one in sorted(pair) if keepdims else ():
            result = raw_ops.ExpandDims(input=result, axis=one)
    elif of_matrices:
        result = reduce_max(reduce_sum(magnitudes, axis[ord != 1], True), axis, keepdims)
    elif ord in (1, math.inf):
        result = (reduce_sum if ord == 1 else reduce_max)(magnitudes, axis, keepdims)
    else:
        result = reduce_sum(magnitudes**ord, axis, keepdims) ** (1 / ord)
    return cast(result, x.dtype.real_dtype)


@public("math", "nn", "linalg")
def l2_normalize(x: Like, axis: Like = None, epsilon: float = 1e-12, name: Name = None, dim: Like = None) -> Tensor:
    """Divide by the Euclidean norm along `axis` (once called `dim`), or by `sqrt(epsilon)` if that is more."""
    if dim is not None and axis is not None:
        raise ValueError("l2_normalize takes axis or dim, but not both")
    given, axis = convert_to_tensor(x), axis if dim is None else dim
    x = wide(given)
    length = raw_ops.Maximum(x=abs(reduce_euclidean_norm(x, axis, True)), y=epsilon**0.5)
    return cast(x / cast(length, x.dtype), given.dtype)


def _values(t: Like) -> Tensor:
    return convert_to_tensor(t.values if isinstance(t, IndexedSlices) else t)


def _scaled(t: Like, factor: Tensor) -> Any:
    values = _values(t)
    x = wide(values)
    scaled = cast(x * cast(factor, x.dtype), values.dtype)
    return IndexedSlices(scaled, t.indices, t.dense_shape) if isinstance(t, IndexedSlices) else scaled


@public()
def clip_by_norm(t: Like, clip_norm: Like, axes: Like = None, name: Name = None) -> Any:
    """Scale `t` down until its Euclidean norm along `axes`, by default all, is at most `clip_norm`."""
    values = _values(t)
    length = reduce_euclidean_norm(wide(values), axes, True)
    limit = wide(convert_to_tensor(clip_norm, values.dtype))
    return _scaled(t, raw_ops.DivNoNan(x=limit, y=raw_ops.Maximum(x=length, y=limit)))


@public("linalg")
def global_norm(t_list: Iterable[Like], name: Name = None) -> Tensor:
    """Return the Euclidean norm of all the elements of several tensors. None is skipped."""
    return reduce_euclidean_norm([reduce_euclidean_norm(_values(t)) for t in t_list if t is not None] or [0.0])


@public()
def clip_by_global_norm(
    t_list: Iterable[Like], clip_norm: Like, use_norm: Like = None, name: Name = None
) -> tuple[list[Any], Tensor]:
    """Scale tensors down by one factor, until their `global_norm` is at most `clip_norm`.

    Return them, and the norm that they had. `use_norm` gives that norm, if it is at hand.
    """
    t_list = list(t_list)
    length = global_norm(t_list) if use_norm is None else convert_to_tensor(use_norm)
    # An infinite norm makes every entry NaN, so that the fault shows.
    factor = raw_ops.DivNoNan(x=clip_norm, y=raw_ops.Maximum(x=length, y=clip_norm)) + (length - length)
    return [None if t is None else _scaled(t, factor) for t in t_list], length
