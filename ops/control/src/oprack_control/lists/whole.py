"""Ops between a list and one tensor that holds many of its elements."""

from typing import Any

import numpy as np

from oprack import DType, Tensor, raw_ops
from oprack.pack import (
    ANY,
    INDICES,
    Array,
    Checked,
    Ints,
    Spec,
    box,
    define,
    require,
    require_indices,
    require_rank,
    scalar,
    together,
)
from oprack.pack.runtime import SymbolicSize
from oprack_control import elements
from oprack_control.elements import MAX_ELEMENTS, Partial, merge
from oprack_control.lists.items import erased, resized_like, shape_tensor
from oprack_control.lists.slots import Slots, slots_of
from oprack_control.lists.value import Rows, TensorList, open_list, partial_shape


def check_rows(tensor: Spec, indices: Spec | None = None, element_shape: Array | None = None) -> Checked:
    """Check an op that makes an element of each row of a tensor."""
    require_rank("tensor", tensor, at_least=1)
    if indices is not None:
        require(
            indices.shape == tensor.shape[:1],
            f"indices must have shape {list(tensor.shape[:1])}, not {list(indices.shape)}",
        )
    require(tensor.size or tensor.shape[0] <= MAX_ELEMENTS, f"tensor has {tensor.shape[0]} rows, which is too many")
    shape = None if element_shape is None else partial_shape(element_shape)
    merge(shape, tensor.shape[1:])
    return Checked((), shape=shape)


from_tensor = define(
    "TensorListFromTensor(tensor: element_dtype, element_shape: static shape_type) -> output_handle: variant",
    "Makes a list of a tensor's rows.",
    element_dtype=ANY,
    shape_type=INDICES,
)
from_tensor.check(check_rows)


@from_tensor.kernel(widen=False)
def from_tensor_kernel(tensor: Array, shape: Partial, element_dtype: DType) -> Array:
    return box(TensorList(element_dtype, shape, Rows(tensor)))


@from_tensor.gradient("tensor")
def from_tensor_gradient(grad: Tensor, tensor_shape: Ints, element_dtype: DType) -> Tensor:
    return raw_ops.TensorListStack(
        input_handle=grad,
        element_shape=shape_tensor(tensor_shape[1:]),
        element_dtype=element_dtype,
        num_elements=-1 if isinstance(tensor_shape[0], SymbolicSize) else tensor_shape[0],
    )


stack = define(
    "TensorListStack(input_handle: variant, element_shape: static int32;"
    " element_dtype: type, num_elements: int >= -1 = -1) -> tensor: element_dtype",
    "Stacks a list's elements.",
)
stack.gradient("input_handle")(lambda grad: raw_ops.TensorListFromTensor(tensor=grad, element_shape=-1))


@stack.check
def check_stack(element_shape: Array, num_elements: int) -> Checked:
    shape = partial_shape(element_shape)
    return Checked(None if shape is None else (None if num_elements < 0 else num_elements, *shape), shape=shape)


@stack.kernel
def stack_kernel(input_handle: Array, shape: Partial, element_dtype: DType, num_elements: int) -> Array:
    items = open_list(input_handle, element_dtype)
    size = items.size
    require(num_elements in (-1, size), f"num_elements is {num_elements}, but the list has {size}")
    if size and items.rows and items.rows.is_set is None:
        merge(merge(shape, items.element_shape), items.rows.values.shape[1:])
        return items.rows.values
    return elements.stack(dict(items.slots.items()), size, merge(shape, items.element_shape), element_dtype)


gather = define(
    "TensorListGather(input_handle: variant, indices: int32, element_shape: static int32; element_dtype: type)"
    " -> values: element_dtype",
    "Stacks the elements at some indices.",
)


@gather.check
def check_gather(indices: Spec, element_shape: Array) -> Checked:
    return check_stack(element_shape, indices.size)


@gather.kernel
def gather_kernel(input_handle: Array, indices: Array, shape: Partial, element_dtype: DType) -> Array:
    items = open_list(input_handle, element_dtype)
    require_indices("indices", indices, items.size)
    if indices.size and items.rows and items.rows.is_set is None:
        merge(merge(shape, items.element_shape), items.rows.values.shape[1:])
        return items.rows.values.take(indices.ravel(), 0)
    found = {at: item for at, item in enumerate(map(items.slots.get, indices.ravel().tolist())) if item is not None}
    return elements.stack(found, indices.size, merge(shape, items.element_shape), element_dtype)


@gather.gradient("input_handle")
def gather_gradient(grad: Tensor, input_handle: Tensor, indices: Tensor) -> Tensor:
    return added_at(raw_ops.ZerosLike(x=input_handle), indices, grad)


def added_at(empty_list: Tensor, indices: Tensor, rows: Tensor) -> Tensor:
    """Return the list with the sum of the rows for each index, which may repeat."""
    distinct, ids = raw_ops.Unique(x=raw_ops.Reshape(tensor=indices, shape=[-1]))
    sums = raw_ops.UnsortedSegmentSum(data=rows, segment_ids=ids, num_segments=raw_ops.Size(input=distinct))
    return raw_ops.TensorListScatterIntoExistingList(input_handle=empty_list, tensor=sums, indices=distinct)


scatter = define(
    "TensorListScatter(tensor: element_dtype, indices: int32, element_shape: static shape_type)"
    " -> output_handle: variant",
    "Makes a list with a tensor's rows at some indices.",
    element_dtype=ANY,
    shape_type=INDICES,
)
scatter_v2 = define(
    "TensorListScatterV2(tensor: element_dtype, indices: int32, element_shape: static shape_type, num_elements: int32)"
    " -> output_handle: variant",
    "Like TensorListScatter, with at least `num_elements` elements.",
    element_dtype=ANY,
    shape_type=INDICES,
)
scatter_into = define(
    "TensorListScatterIntoExistingList(input_handle: variant, tensor: element_dtype, indices: int32)"
    " -> output_handle: variant",
    "Puts a tensor's rows at some indices of a list, which grows if need be.",
    element_dtype=ANY,
)
scatters = together(scatter, scatter_v2, scatter_into)
scatters.check(check_rows)


@scatters.kernel(widen=False)
def scatter_kernel(
    tensor: Array,
    indices: Array,
    shape: Partial,
    element_dtype: DType,
    num_elements: Array | None = None,
    input_handle: Array | None = None,
) -> Array:
    if input_handle is None:
        size = -1 if num_elements is None else scalar("num_elements", num_elements)
        require(size >= -1, f"num_elements cannot be {size}")
        items = TensorList(element_dtype, shape, Slots().resized(max(size, 0)))
    else:
        items = open_list(input_handle, element_dtype)
        merge(items.element_shape, tensor.shape[1:])
    require_indices("indices", indices, 2**31 - 1)
    if not items.may_have_elements and (rows := _scattered(tensor, indices, items.size)) is not None:
        return box(items.with_slots(rows))
    slots = items.slots
    for index, row in zip(indices.tolist(), elements.unstack(tensor)):
        slots = slots.with_item(index, row)
    return box(items.with_slots(slots))


def _scattered(tensor: Array, indices: Array, size: int) -> Rows | None:
    """Return the elements as rows, unless an index repeats or most would be unset."""
    count, size = len(indices), max(size, int(indices.max(initial=-1)) + 1)
    if not 0 < size <= 4 * count:
        return None
    is_set = np.zeros(size, bool)
    is_set[indices] = True
    if np.count_nonzero(is_set) < count:
        return None
    if size == count and (indices[1:] > indices[:-1]).all():
        return Rows(tensor)
    values = np.empty((size, *tensor.shape[1:]), tensor.dtype)
    values[indices] = tensor
    return Rows(values, None if size == count else is_set)


@scatters.gradient("tensor")
def scatter_gradient(grad: Tensor, indices: Tensor, tensor_shape: Ints, element_dtype: DType) -> Tensor:
    count, *row = tensor_shape
    rows = raw_ops.TensorListGather(
        input_handle=grad, indices=indices, element_shape=shape_tensor(row), element_dtype=element_dtype
    )
    # Of rows with one index, only the last was kept.
    ids, positions = raw_ops.Unique(x=indices).idx, raw_ops.Range(start=0, limit=shape_tensor([count])[0], delta=1)
    last = raw_ops.UnsortedSegmentMax(data=positions, segment_ids=ids, num_segments=count)
    is_kept = raw_ops.GatherV2(params=last, indices=ids, axis=0) == positions
    return raw_ops.Select(condition=is_kept, x=rows, y=raw_ops.ZerosLike(x=rows))


@scatter_into.gradient("input_handle")
def overwritten_gradient(
    grad: Tensor, input_handle: Tensor, indices: Tensor, tensor_shape: Ints, element_dtype: DType
) -> Tensor:
    rest = erased(grad, raw_ops.Reshape(tensor=indices, shape=[-1]), shape_tensor(tensor_shape[1:]), element_dtype)
    return resized_like(rest, input_handle, element_dtype)


concat = define(
    "TensorListConcat(input_handle: variant; element_dtype: type, element_shape: shape = None)"
    " -> tensor: element_dtype, lengths: int64",
    "Joins a list's elements along their first axis, and gives the length of each.",
)
concat_v2 = define(
    "TensorListConcatV2(input_handle: variant, element_shape: static shape_type, leading_dims: int64;"
    " element_dtype: type) -> tensor: element_dtype, lengths: int64",
    "Like TensorListConcat, with the lengths of elements that are not set.",
    shape_type=INDICES,
)
concats = together(concat, concat_v2)


@concats.check
def check_concat(element_shape: Any) -> Checked:
    shape = partial_shape(element_shape) if isinstance(element_shape, np.ndarray) else element_shape
    require(shape != (), "element_shape is a scalar's, and scalars cannot be concatenated")
    return Checked(shape and (None, *shape[1:]), [None], shape=shape)


@concats.kernel
def concat_kernel(
    input_handle: Array, shape: Partial, element_dtype: DType, leading_dims: Array | None = None
) -> tuple[Array, Array]:
    items = open_list(input_handle, element_dtype)
    own, found = items.element_shape, dict(items.slots.items())
    require(own != (), "the list's elements are scalars, which cannot be concatenated")
    rest = elements.rest_of(found.values(), merge(own and own[1:], shape and shape[1:]))
    require(items.size - len(found) <= MAX_ELEMENTS, f"{items.size - len(found)} elements are not set")
    # An element that is not set has the declared length, or else its own among leading_dims, or else the others'.
    declared = next((each[0] for each in (own, shape) if each and each[0] is not None), None)
    given, seen = [] if leading_dims is None else leading_dims.ravel().tolist(), {len(item) for item in found.values()}

    def missing(index: int) -> Array:
        rows = declared if declared is not None else given[index] if index < len(given) else None
        require(rows is not None or len(seen) == 1, f"element {index} is not set, and leading_dims lacks its length")
        return elements.zeros((min(seen) if rows is None else rows, *rest), element_dtype)

    return elements.concatenate(
        [found[i] if i in found else missing(i) for i in range(items.size)], rest, element_dtype
    )


@concats.gradient("input_handle", fill=False)
def concat_gradient(grads: tuple[Tensor, None], lengths: Tensor) -> Tensor:
    return raw_ops.TensorListSplit(tensor=grads[0], element_shape=-1, lengths=lengths)


split = define(
    "TensorListSplit(tensor: element_dtype, element_shape: static shape_type, lengths: int64)"
    " -> output_handle: variant",
    "Makes a list by cutting a tensor along its first axis.",
    element_dtype=ANY,
    shape_type=INDICES,
)


@split.check
def check_split(tensor: Spec, element_shape: Array, lengths: Spec) -> Checked:
    require_rank("tensor", tensor, at_least=1)
    require_rank("lengths", lengths, 1)
    shape = partial_shape(element_shape)
    merge(shape, (None, *tensor.shape[1:]))
    return Checked((), shape=shape)


@split.kernel(widen=False)
def split_kernel(tensor: Array, lengths: Array, shape: Partial, element_dtype: DType) -> Array:
    return box(TensorList(element_dtype, shape, slots_of(elements.split(tensor, lengths))))


@split.gradient("tensor")
def split_gradient(grad: Tensor, lengths: Tensor, tensor_shape: Ints, element_dtype: DType) -> Tensor:
    return raw_ops.TensorListConcatV2(
        input_handle=grad,
        element_shape=shape_tensor([-1, *tensor_shape[1:]]),
        leading_dims=lengths,
        element_dtype=element_dtype,
    ).tensor
