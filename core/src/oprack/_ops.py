"""The core's only way to ops: operators, conversion and the tape ask for them here, by name."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from oprack._sizes import SymbolicSize, Undecided

if TYPE_CHECKING:
    from oprack._values.dtypes import DType
    from oprack._values.tensor import Tensor

named: Callable[[str], Callable[..., Any]] = NotImplemented  # Gets a `raw_ops` function. `_wiring.py` binds it.


def cast(x: Tensor, dtype: DType) -> Tensor:
    """Return a tensor in another type, which for its own type costs nothing."""
    return x if x.dtype is dtype else named("Cast")(x=x, DstT=dtype)


def matmul(a: Tensor, b: Tensor) -> Tensor:
    if a.shape.rank == b.shape.rank == 2:
        return named("MatMul")(a=a, b=b)
    return named("BatchMatMulV2")(x=a, y=b)


def stack(values: Sequence[Tensor], axis: int = 0) -> Tensor:
    return named("Pack")(values=values, axis=axis)


def concatenate(values: Sequence[Tensor]) -> Tensor:
    return named("ConcatV2")(values=values, axis=0)


def reshape(tensor: Tensor, shape: Sequence[int]) -> Tensor:
    return named("Reshape")(tensor=tensor, shape=shape)


def add_all(values: Sequence[Tensor]) -> Tensor:
    return named("AddN")(inputs=values)


def sum_rows(values: Tensor, indices: Tensor, rows: Tensor) -> Tensor:
    return named("UnsortedSegmentSum")(data=values, segment_ids=indices, num_segments=rows)


def boolean_mask(tensor: Tensor, mask: Tensor) -> Tensor:
    if mask.shape.rank == 0 or not tensor.shape[: mask.shape.rank].is_compatible_with(mask.shape):
        raise ValueError(f"a mask of shape {mask.shape} does not fit a tensor of shape {tensor.shape}")
    return named("GatherNd")(params=tensor, indices=named("Where")(condition=mask))


def unbroadcast(grad: Tensor, shape: Sequence[int]) -> Tensor:
    """Sum a gradient over the axes along which an input of this shape was broadcast."""
    try:
        broadcast, sizes = tuple(grad.shape), tuple(shape)
        added = len(broadcast) - len(sizes)
        if added < 0:
            return named("BroadcastTo")(input=grad, shape=sizes)
        stretched = [axis for axis, size in enumerate(sizes, added) if _is_stretched(size, broadcast[axis])]
    except Undecided:  # While tracing, only the run can tell which sizes are 1.
        axes = named("BroadcastGradientArgs")(s0=shape, s1=named("Shape")(input=grad))[0]
        return reshape(named("Sum")(input=grad, axis=axes), shape)
    if not added and not stretched:
        return grad
    total = named("Sum")(input=grad, axis=[*range(added), *stretched])
    return reshape(total, sizes) if stretched else total


def _is_stretched(size: int, broadcast: int) -> bool:
    if isinstance(size, SymbolicSize):
        return size != broadcast
    return size == 1 and (isinstance(broadcast, SymbolicSize) or broadcast != 1)


def stop_gradient(input: Any, name: str | None = None) -> Tensor:
    """Return `input` as a value that gradients do not flow through."""
    return named("StopGradient")(input=input)
