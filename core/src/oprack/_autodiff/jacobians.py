"""Jacobians, from one backward pass for each element of the target."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oprack import _ops
from oprack._autodiff.values import filled_like
from oprack._contracts.staging import is_tracing
from oprack._registry.exports import provided
from oprack._values.convert import convert
from oprack._values.dtypes import int32
from oprack._values.tensor import Tensor, adopt

MAX_UNROLLED = 64  # In a trace, more passes than this are a loop.

PullBack = Callable[[Tensor], Sequence[Tensor | None]]  # From the target's gradient to those of the sources.


def jacobians(pull_back: PullBack, target: Any, sources: Sequence[Any], batch_dims: int, fills: bool) -> list[Any]:
    """Return each source's Jacobian. One that is not connected gets None, or with `fills` zeros."""
    shape = target.shape[batch_dims:]
    if not shape.is_fully_defined() or (is_tracing() and math.prod(shape) > MAX_UNROLLED):
        stacks = _in_a_loop(pull_back, convert(target), sources, batch_dims)
    else:
        rows = [pull_back(_seed(target, shape, index)) for index in np.ndindex(shape)]
        columns = list(zip(*rows)) or [(None,)] * len(sources)
        stacks = [None if column[0] is None else _ops.stack(column, batch_dims) for column in columns]
    results: list[Tensor | None] = []
    for stack, source in zip(stacks, sources):
        static = target.shape.concatenate(source.shape[batch_dims:])
        if stack is None and not fills and static.num_elements() != 0:
            results.append(None)
            continue
        sizes = static if static.is_fully_defined() else _ops.concatenate([_sizes(target), _sizes(source)[batch_dims:]])
        zero = adopt(np.zeros((), source.dtype.numpy))
        result = (
            _ops.named("Fill")(dims=_ints(sizes), value=zero) if stack is None else _ops.reshape(stack, _ints(sizes))
        )
        result.set_shape(static)
        results.append(result)
    return results


def _sizes(value: Any) -> Tensor:
    return _ops.named("Shape")(input=value)


def _ints(sizes: Any) -> Any:
    return sizes if isinstance(sizes, Tensor) else convert(list(sizes), int32)


def _seed(target: Any, shape: Sequence[int], index: tuple[Any, ...]) -> Tensor:
    is_known = target.shape.is_fully_defined()
    seed = np.zeros(target.shape if is_known else shape, target.dtype.numpy)
    seed[(..., *index)] = 1
    return adopt(seed) if is_known else filled_like(target, 1) * adopt(seed)


def _in_a_loop(pull_back: PullBack, target: Tensor, sources: Sequence[Any], batch_dims: int) -> list[Any]:
    sizes = _sizes(target)
    numbers = _ops.named("Range")(start=0, limit=_ops.named("Prod")(input=sizes[batch_dims:], axis=0), delta=1)
    grid = _ops.named("BroadcastTo")(input=_ops.reshape(numbers, _ints(sizes[batch_dims:])), shape=sizes)
    grid.set_shape(target.shape)
    stacks = provided("name", "vectorized_map")(
        lambda at: list(pull_back(_ops.cast(grid == at, target.dtype))), numbers
    )
    return [stack if stack is None or not batch_dims else _swap_first_axes(stack) for stack in stacks]


def _swap_first_axes(x: Tensor) -> Tensor:
    others = _ops.named("Range")(start=2, limit=_ops.named("Rank")(input=x), delta=1)
    return _ops.named("Transpose")(x=x, perm=_ops.concatenate([convert([1, 0]), others]))
