"""Short forms for batches of matrices whose sizes may be unknown."""

from typing import Any

import numpy as np

import oprack
from oprack import Tensor, convert_to_tensor, raw_ops
from oprack.pack.api import Like, cast, known, rank_of, size_along, sizes


def as_matrices(value: Like, caller: str, like: Tensor | None = None) -> Tensor:
    x = convert_to_tensor(value, None if like is None else like.dtype)
    if x.shape.rank is not None and x.shape.rank < 2:
        raise ValueError(f"{caller} needs matrices, which have at least 2 axes, but got shape {x.shape}")
    return x


def real(x: Tensor) -> Tensor:
    return raw_ops.Real(input=x, Tout=x.dtype.real_dtype) if x.dtype.is_complex else x


def epsilon(x: Tensor) -> float:
    return float(np.finfo(x.dtype.real_dtype.numpy).eps)


def identity_for(matrices: Tensor) -> Tensor:
    return oprack.linalg.eye(size_along(matrices, -1), dtype=matrices.dtype)


def longer_side(matrices: Tensor) -> Tensor:
    longer = raw_ops.Maximum(x=size_along(matrices, -2), y=size_along(matrices, -1))
    return cast(longer, matrices.dtype.real_dtype)


def broadcast_batches(*pairs: tuple[Tensor, int]) -> list[Tensor]:
    """Give tensors one batch shape. Each comes with the number of its last axes that are not part of the batch."""
    shapes = [sizes(x, "broadcasting a batch") for x, _ in pairs]
    batch = broadcast_sizes(*(shape[: len(shape) - inner] for shape, (_, inner) in zip(shapes, pairs)))
    return [expanded(x, [*batch, *shape[len(shape) - inner :]]) for shape, (x, inner) in zip(shapes, pairs)]


def broadcast_sizes(*shapes: list[Any]) -> list[Any]:
    """Broadcast lists of sizes, which stay ints wherever one of them decides the result."""
    rank = max(map(len, shapes))
    result = []
    for column in zip(*([1] * (rank - len(shape)) + shape for shape in shapes)):
        fixed = {size for size in column if isinstance(size, int) and size != 1}
        if len(fixed) > 1:
            raise ValueError(f"the batch shapes {' and '.join(map(str, shapes))} do not broadcast")
        size: Any = next(iter(fixed), 1)
        for other in () if fixed else (other for other in column if not isinstance(other, int)):
            size = raw_ops.SelectV2(condition=other == 1, t=size, e=other)
        result.append(size)
    return result


def expanded(x: Tensor, shape: list[Any]) -> Tensor:
    is_done = all(isinstance(size, int) for size in shape) and x.shape.is_fully_defined() and list(x.shape) == shape
    return x if is_done else raw_ops.BroadcastTo(input=x, shape=shape)


def take_rows(matrices: Tensor, rows: Tensor) -> Tensor:
    """Pick rows from each matrix by a vector of its own."""
    matrices, rows = broadcast_batches((matrices, 2), (rows, 1))
    depth = rank_of(rows, "permuting rows") - 1
    return raw_ops.GatherV2(params=matrices, indices=rows, axis=depth, batch_dims=depth)


def inverse_order(order: Tensor) -> Tensor:
    return raw_ops.TopKV2(input=-order, k=size_along(order, -1)).indices


def require_all(condition: Like, message: str) -> None:
    """Raise `InvalidArgumentError`, now or when the graph runs, unless every element is true."""
    value = known(condition)
    if value is None:
        raw_ops.Assert(condition=oprack.reduce_all(condition), data=[message])
    elif not np.all(value):
        raise oprack.errors.InvalidArgumentError(message)
