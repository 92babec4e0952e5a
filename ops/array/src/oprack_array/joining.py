"""Ops that join tensors along an axis, and take them apart again."""

from itertools import accumulate, pairwise

import numpy as np

from oprack import Tensor, errors, int8, raw_ops
from oprack.pack import (
    INDICES,
    Array,
    Checked,
    Ints,
    Spec,
    define,
    normalize_axis,
    require,
    require_rank,
    scalar,
    shape_from,
    together,
)
from oprack_array._common import replaced, single


def require_alike(name: str, shapes: list[Ints], apart_from: int | None = None) -> None:
    """Refuse shapes that differ, other than along one axis."""
    first = shapes[0]
    for at, shape in enumerate(shapes):
        if shape != first and (
            apart_from is None or len(shape) != len(first) or replaced(shape, apart_from) != replaced(first, apart_from)
        ):
            where = "" if apart_from is None else f" except along axis {apart_from}"
            raise errors.InvalidArgumentError(
                f"{name}[0] and {name}[{at}] must have the same shape{where}, not {list(first)} and {list(shape)}"
            )


pack = define("Pack(values: N * T; axis: int = 0) -> output: T", "Stacks tensors of one shape along a new axis.")


@pack.check
def check_pack(values: list[Spec], axis: int) -> Checked:
    require_alike("values", [value.shape for value in values])
    shape = values[0].shape
    axis = normalize_axis(axis, len(shape) + 1)
    return Checked((*shape[:axis], len(values), *shape[axis:]), axis=axis, new_axis=(slice(None),) * axis + (None,))


@pack.kernel(widen=False)
def pack_kernel(values: list[Array], axis: int, new_axis: tuple[slice | None, ...]) -> Array:
    return np.concatenate([value[new_axis] for value in values], axis)


pack.on_sizes(pack_kernel)


@pack.gradient("values")
def pack_gradient(grad: Tensor, axis: int, N: int) -> list[Tensor]:
    return raw_ops.Unpack(value=grad, num=N, axis=axis)


unpack = define(
    "Unpack(value: T; num: int >= 0, axis: int = 0) -> output: num * T", "Returns each slice along an axis, without it."
)


@unpack.check
def check_unpack(value: Spec, num: int, axis: int) -> Checked:
    axis = normalize_axis(axis, value.rank)
    require(value.shape[axis] == num, f"num is {num}, but axis {axis} of value has size {value.shape[axis]}")
    return Checked([replaced(value.shape, axis)] * num, axis=axis)


@unpack.kernel(widen=False)
def unpack_kernel(value: Array, num: int, axis: int) -> list[Array]:
    slices = np.moveaxis(value, axis, 0) if axis else value
    return [slices[at, ...] for at in range(num)]


unpack.on_sizes(unpack_kernel)


@unpack.gradient("value")
def unpack_gradient(grads: list[Tensor], axis: int) -> Tensor:
    return raw_ops.Pack(values=grads, axis=axis)


concat = define("Concat(concat_dim: static int32, values: N * T) -> output: T", "Joins tensors along an axis.")
concat_v2 = define(
    "ConcatV2(values: N * T, axis: static Tidx) -> output: T", "Joins tensors along an axis.", Tidx=INDICES
)


@concat_v2.check
def check_concat_v2(values: list[Spec], axis: Array) -> Checked:
    require(values[0].rank, "values are scalars, which have no axis to join along; Pack stacks them")
    at = normalize_axis(single("axis", axis), values[0].rank)
    require_alike("values", [value.shape for value in values], at)
    sizes = tuple([value.shape[at] for value in values])
    return Checked(replaced(values[0].shape, at, sum(sizes)), axis=at, sizes=sizes)


@concat.check
def check_concat(concat_dim: Array, values: list[Spec]) -> Checked:
    return check_concat_v2(values, concat_dim)


@together(concat, concat_v2).kernel(widen=False)
def concat_kernel(values: list[Array], axis: int) -> Array:
    return np.concatenate(values, axis)


together(concat, concat_v2).on_sizes(concat_kernel)


@together(concat, concat_v2).gradient("values")
def concat_gradient(grad: Tensor, axis: int, sizes: Ints) -> list[Tensor]:
    return raw_ops.SplitV(value=grad, size_splits=sizes, axis=axis, num_split=len(sizes))


concat_offset = define(
    "ConcatOffset(concat_dim: static int32, shape: static N * shape_type) -> offset: N * shape_type",
    "Returns where each of several shapes starts in their concatenation.",
    shape_type=INDICES,
)
concat_offset.not_differentiable()


@concat_offset.check
def check_concat_offset(concat_dim: Array, shape: list[Array]) -> Checked:
    shapes: list[Ints] = [shape_from(f"shape[{at}]", item) for at, item in enumerate(shape)]
    axis = normalize_axis(scalar("concat_dim", concat_dim), len(shapes[0]), "concat_dim")
    require_alike("shape", shapes, axis)
    starts = tuple(accumulate((item[axis] for item in shapes[:-1]), initial=0))
    require(starts[-1] <= np.iinfo(shape[0].dtype).max, f"the offset {starts[-1]} does not fit in {shape[0].dtype}")
    return Checked([item.shape for item in shape], axis=axis, starts=starts)


@concat_offset.kernel
def concat_offset_kernel(shape: list[Array], axis: int, starts: Ints) -> list[Ints]:
    return [replaced([0] * shape[0].size, axis, start) for start in starts]


split = define(
    "Split(axis: static int32, value: T; num_split: int >= 1) -> output: num_split * T",
    "Cuts a tensor into equal parts along an axis.",
)
split_v = define(
    "SplitV(value: T, size_splits: static Tlen, axis: static int32; num_split: int >= 1) -> output: num_split * T",
    "Cuts a tensor into parts of the given sizes, one of which may be -1.",
    Tlen=INDICES | int8,
)


def parts(value: Spec, axis: int, sizes: Ints) -> Checked:
    shapes = [replaced(value.shape, axis, size) for size in sizes]
    return Checked(shapes, axis=axis, edges=tuple(accumulate(sizes, initial=0)))


@split.check
def check_split(axis: Array, value: Spec, num_split: int) -> Checked:
    at = normalize_axis(scalar("axis", axis), value.rank)
    size, rest = divmod(value.shape[at], num_split)
    require(not rest, f"num_split is {num_split}, which does not divide the size {value.shape[at]} of axis {at}")
    return parts(value, at, [size] * num_split)


@split_v.check
def check_split_v(value: Spec, size_splits: Array, axis: Array, num_split: int) -> Checked:
    at = normalize_axis(single("axis", axis), value.rank)
    require_rank("size_splits", size_splits, 1)
    sizes, total = size_splits.tolist(), value.shape[at]
    require(len(sizes) == num_split, f"size_splits has {len(sizes)} items, but num_split is {num_split}")
    if -1 in sizes:
        sizes[sizes.index(-1)] = total - sum(sizes) - 1
    fits = all(size >= 0 for size in sizes) and sum(sizes) == total
    require(fits, f"size_splits is {size_splits.tolist()}, which does not make up the size {total} of axis {at}")
    return parts(value, at, sizes)


@together(split, split_v).kernel(widen=False)
def split_kernel(value: Array, axis: int, edges: Ints) -> list[Array]:
    before = (slice(None),) * axis
    return [value[*before, start:stop] for start, stop in pairwise(edges)]


together(split, split_v).on_sizes(split_kernel)


@together(split, split_v).gradient("value")
def split_gradient(grads: list[Tensor], axis: int) -> Tensor:
    return raw_ops.ConcatV2(values=grads, axis=axis) if len(grads) > 1 else grads[0]


parallel_concat = define(
    "ParallelConcat(values: N * T; shape: shape) -> output: T", "Joins tensors that each have one row, to give `shape`."
)


@parallel_concat.check
def check_parallel_concat(values: list[Spec], shape: tuple[int | None, ...] | None) -> Checked:
    require_alike("values", [value.shape for value in values])
    row = values[0].shape
    require(len(row) > 0 and row[0] == 1, f"values must each have one row, not the shape {list(row)}")
    joined = (len(values), *row[1:])
    require(shape is not None and tuple(shape) == joined, f"shape must be that of the result, {list(joined)}")
    return Checked(joined)


@parallel_concat.kernel(widen=False)
def parallel_concat_kernel(values: list[Array]) -> Array:
    return np.concatenate(values)


@parallel_concat.gradient("values")
def parallel_concat_gradient(grad: Tensor, N: int) -> list[Tensor]:
    return raw_ops.Split(axis=0, value=grad, num_split=N)
