"""Ops that make a list, and read or change one element of it."""

from typing import Any

import numpy as np

from oprack import DType, Tensor, convert_to_tensor, errors, int32, raw_ops, variant
from oprack.pack import ANY, INDICES, Array, Checked, Ints, Spec, box, define, provide, require, require_rank, scalar
from oprack_control.elements import Partial, merge
from oprack_control.lists.slots import Slots
from oprack_control.lists.value import TensorList, open_list, partial_shape


def check_new_list(element_shape: Array) -> Checked:
    return Checked((), shape=partial_shape(element_shape))


def check_change(input_handle: Spec) -> Ints:
    require_rank("input_handle", input_handle, 0)
    return ()


def index_in(items: TensorList, index: Array, can_grow: bool = False) -> int:
    at = scalar("index", index)
    if at < 0 or (at >= items.size and not can_grow):
        raise errors.InvalidArgumentError(f"index {at} is outside a list of {items.size} elements")
    return at


def shape_tensor(shape: Ints) -> Tensor:
    return convert_to_tensor(shape, int32)


empty = define(
    "EmptyTensorList(element_shape: static shape_type, max_num_elements: int32; element_dtype: type)"
    " -> handle: variant",
    "Makes an empty list, which may be limited in length.",
    shape_type=INDICES,
)
empty.check(check_new_list)
empty.not_differentiable()


@empty.kernel
def empty_kernel(shape: Partial, max_num_elements: Array, element_dtype: DType) -> Array:
    return box(TensorList(element_dtype, shape, Slots(), scalar("max_num_elements", max_num_elements)))


reserve = define(
    "TensorListReserve(element_shape: static shape_type, num_elements: int32; element_dtype: type) -> handle: variant",
    "Makes a list of elements that read as zeros until they are set.",
    shape_type=INDICES,
)
reserve.check(check_new_list)
reserve.not_differentiable()


@reserve.kernel
def reserve_kernel(shape: Partial, num_elements: Array, element_dtype: DType) -> Array:
    require(num_elements.size == 1, f"num_elements must be one number, but has shape {list(num_elements.shape)}")
    require(num_elements.item() >= 0, f"num_elements cannot be {num_elements.item()}")
    return box(TensorList(element_dtype, shape, Slots().resized(num_elements.item())))


length = define("TensorListLength(input_handle: variant) -> length: int32", "Counts a list's elements.")
length.check(check_change)
length.kernel(lambda input_handle: open_list(input_handle).size)

element_shape_op = define(
    "TensorListElementShape(input_handle: variant; shape_type: type) -> element_shape: shape_type",
    "The shape of a list's elements, with -1 for what is not known.",
    shape_type=INDICES,
)


@element_shape_op.kernel
def element_shape_kernel(input_handle: Array) -> Array:
    shape = open_list(input_handle).element_shape
    return np.array(-1 if shape is None else [-1 if size is None else size for size in shape], np.int64)


resize = define(
    "TensorListResize(input_handle: variant, size: int32) -> output_handle: variant",
    "Cuts a list short, or lengthens it with elements that are not set.",
)
resize.check(check_change)


@resize.kernel
def resize_kernel(input_handle: Array, size: Array) -> Array:
    items, count = open_list(input_handle), scalar("size", size)
    require(count >= 0, f"size cannot be {count}")
    return box(items.with_slots(items.slots.resized(count)))


@resize.gradient("input_handle")
def resized_like(grad: Tensor, input_handle: Tensor, element_dtype: DType = variant) -> Tensor:
    """Give a gradient the list's length. An empty slot where the list has an inner list gets that one's zeros."""
    resized = raw_ops.TensorListResize(input_handle=grad, size=raw_ops.TensorListLength(input_handle=input_handle))
    return raw_ops.AddN(inputs=[resized, raw_ops.ZerosLike(x=input_handle)]) if element_dtype is variant else resized


push_back = define(
    "TensorListPushBack(input_handle: variant, tensor: element_dtype) -> output_handle: variant",
    "Appends an element.",
    element_dtype=ANY,
)
push_back.check(check_change)


@push_back.kernel(widen=False)
def push_back_kernel(input_handle: Array, tensor: Array, element_dtype: DType) -> Array:
    return box(open_list(input_handle, element_dtype).pushed(tensor))


@push_back.gradient("input_handle", "tensor")
def push_back_gradient(grad: Tensor, tensor_shape: Ints, element_dtype: DType) -> Any:
    return raw_ops.TensorListPopBack(
        input_handle=grad, element_shape=shape_tensor(tensor_shape), element_dtype=element_dtype
    )


pop_back = define(
    "TensorListPopBack(input_handle: variant, element_shape: static int32; element_dtype: type)"
    " -> output_handle: variant, tensor: element_dtype",
    "Takes off the last element.",
)
pop_back.check(lambda element_shape: Checked((), shape := partial_shape(element_shape), shape=shape))


@pop_back.kernel
def pop_back_kernel(input_handle: Array, shape: Partial, element_dtype: DType) -> tuple[Array, Array]:
    rest, last = open_list(input_handle, element_dtype).popped(shape)
    return box(rest), last


@pop_back.gradient("input_handle", fill=False)
def pop_back_gradient(
    grads: tuple[Any, Any], input_handle: Tensor, output_handle: Tensor, element_dtype: DType
) -> Tensor:
    of_list, of_tensor = grads
    if of_tensor is None:
        return resized_like(of_list, input_handle, element_dtype)
    of_list = raw_ops.ZerosLike(x=output_handle) if of_list is None else of_list
    return raw_ops.TensorListPushBack(input_handle=of_list, tensor=of_tensor)


get_item = define(
    "TensorListGetItem(input_handle: variant, index: int32, element_shape: static Tshape; element_dtype: type)"
    " -> item: element_dtype",
    "Reads an element.",
    Tshape=INDICES,
)
get_item.check(lambda element_shape: Checked(shape := partial_shape(element_shape), shape=shape))


@get_item.kernel
def get_item_kernel(input_handle: Array, index: Array, shape: Partial, element_dtype: DType) -> Array:
    items = open_list(input_handle, element_dtype)
    return items.read(index_in(items, index), shape)


@get_item.gradient("input_handle")
def get_item_gradient(grad: Tensor, input_handle: Tensor, index: Tensor) -> Tensor:
    return raw_ops.TensorListSetItem(input_handle=raw_ops.ZerosLike(x=input_handle), index=index, item=grad)


set_item = define(
    "TensorListSetItem(input_handle: variant, index: int32, item: element_dtype;"
    " resize_if_index_out_of_bounds: bool = False) -> output_handle: variant",
    "Replaces an element.",
    element_dtype=ANY,
)
set_item.check(check_change)


@set_item.kernel(widen=False)
def set_item_kernel(
    input_handle: Array, index: Array, item: Array, element_dtype: DType, resize_if_index_out_of_bounds: bool
) -> Array:
    items = open_list(input_handle, element_dtype)
    merge(items.element_shape, item.shape)
    return box(items.with_slots(items.slots.with_item(index_in(items, index, resize_if_index_out_of_bounds), item)))


@set_item.gradient("item")
def set_item_gradient(grad: Tensor, index: Tensor, item_shape: Ints, element_dtype: DType) -> Tensor:
    return raw_ops.TensorListGetItem(
        input_handle=grad, index=index, element_shape=shape_tensor(item_shape), element_dtype=element_dtype
    )


@set_item.gradient("input_handle")
def overwritten_gradient(
    grad: Tensor,
    input_handle: Tensor,
    index: Tensor,
    item_shape: Ints,
    element_dtype: DType,
    resize_if_index_out_of_bounds: bool,
) -> Tensor:
    rest = erased(grad, index, shape_tensor(item_shape), element_dtype)
    if resize_if_index_out_of_bounds or element_dtype is variant:
        return resized_like(rest, input_handle, element_dtype)
    return rest  # A loop's gradient then need not keep each turn's list.


erase = define(
    "_TensorListErase(input_handle: variant, indices: int32, element_shape: int32; element_dtype: type)"
    " -> output_handle: variant",
    "Empties slots that hold elements of this shape and type, which makes them zero whatever their shape.",
)
erase.check(check_change)


@erase.gradient("input_handle")
def erased(grad: Tensor, indices: Tensor, element_shape: Tensor, element_dtype: DType) -> Tensor:
    return raw_ops._TensorListErase(
        input_handle=grad, indices=indices, element_shape=element_shape, element_dtype=element_dtype
    )


@provide("saved_as", "_TensorListErase")
def overwrite_with_zeros(input_handle: Tensor, indices: Tensor, element_shape: Tensor, element_dtype: DType) -> Tensor:
    """No op of TensorFlow's empties a slot."""
    element: Any = {"input_handle": input_handle, "element_shape": element_shape, "element_dtype": element_dtype}
    if indices.shape.rank == 1:
        rows = raw_ops.ZerosLike(x=raw_ops.TensorListGather(indices=indices, **element))
        return raw_ops.TensorListScatterIntoExistingList(input_handle=input_handle, tensor=rows, indices=indices)
    item = raw_ops.ZerosLike(x=raw_ops.TensorListGetItem(index=indices, **element))
    return raw_ops.TensorListSetItem(input_handle=input_handle, index=indices, item=item)


@erase.kernel
def erase_kernel(input_handle: Array, indices: Array) -> Array:
    items = open_list(input_handle)
    slots = items.slots
    for index in indices.ravel().tolist():
        if 0 <= index < slots.size:
            slots = slots.with_item(index, None)
    return box(items.with_slots(slots))
