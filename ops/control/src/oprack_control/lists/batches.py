"""Ops on tensors that hold many lists."""

import numpy as np

from oprack import DType
from oprack.pack import ANY, Array, Ints, Spec, define, require, require_rank, require_same_shape
from oprack_control.elements import describe, unstack
from oprack_control.lists.value import TensorList, open_list


def lists_in(name: str, handles: Array, dtype: DType) -> list[TensorList]:
    return [open_list(handle, dtype, name) for handle in unstack(handles.ravel())]


push_back_batch = define(
    "TensorListPushBackBatch(input_handles: variant, tensor: element_dtype) -> output_handles: variant",
    "Appends a row of the tensor to each list.",
    element_dtype=ANY,
)
push_back_batch.not_differentiable()


@push_back_batch.check
def check_push_back_batch(input_handles: Spec, tensor: Spec) -> Ints:
    require_rank("input_handles", input_handles, 1)
    require(
        tensor.shape[:1] == input_handles.shape,
        f"tensor must have {input_handles.size} rows, but has shape {list(tensor.shape)}",
    )
    return input_handles.shape


@push_back_batch.kernel(widen=False)
def push_back_batch_kernel(input_handles: Array, tensor: Array, element_dtype: DType) -> Array:
    lists = lists_in("input_handles", input_handles, element_dtype)
    return np.fromiter(map(TensorList.pushed, lists, unstack(tensor)), object)


concat_lists = define(
    "TensorListConcatLists(input_a: variant, input_b: variant; element_dtype: type) -> output: variant",
    "Appends each list of input_b to its partner in input_a.",
)
concat_lists.check(lambda input_a, input_b: require_same_shape(input_a=input_a, input_b=input_b))
concat_lists.not_differentiable()


@concat_lists.kernel
def concat_lists_kernel(input_a: Array, input_b: Array, element_dtype: DType) -> Array:
    def join(a: TensorList, b: TensorList) -> TensorList:
        shapes = f"{describe(a.element_shape)} and {describe(b.element_shape)}"
        require(a.element_shape == b.element_shape, f"input_a and input_b have the element shapes {shapes}")
        require(a.size + b.size < 2**31, "input_a and input_b have too many elements for one list")
        slots = a.slots.resized(a.size + b.size)
        for index, item in b.slots.items():
            slots = slots.with_item(a.size + index, item)
        return a.with_slots(slots)

    joined = map(join, lists_in("input_a", input_a, element_dtype), lists_in("input_b", input_b, element_dtype))
    return np.fromiter(joined, object).reshape(input_a.shape)
