"""TensorArrays: resources whose elements are written once. One is freed when the last handle to it goes.

A `flow` scalar orders the ops on an array. Its gradient is a list, with the gradient of each element.
"""

from dataclasses import dataclass, field

from oprack import DType, Tensor, errors, raw_ops, variant
from oprack.pack import Array, Checked, Ints, Spec, Trait, box, define, require, require_rank, scalar, together
from oprack_control import elements
from oprack_control.elements import MAX_ELEMENTS, Partial, merge, open_handle
from oprack_control.lists.items import set_item_gradient
from oprack_control.lists.whole import added_at, scatter_gradient, split_gradient


@dataclass(eq=False, repr=False)
class TensorArray:
    size: int
    dtype: DType
    element_shape: Partial
    can_grow: bool
    clears_on_read: bool
    has_one_shape: bool
    items: dict[int, Array | None] = field(default_factory=dict)  # None: read and cleared.
    is_closed: bool = False
    shapes: dict[int, tuple[int, ...]] = field(default_factory=dict)  # Of the elements written, which gradients need.
    gradients: dict[str, "TensorArray"] = field(default_factory=dict)  # TensorFlow 1's, by source.

    def write(self, indices: Ints, items: list[Array]) -> None:
        shape = self.element_shape
        require(len(set(indices)) == len(indices), "indices name an element twice")
        for index, item in zip(indices, items):
            if index < 0 or (index >= self.size and not self.can_grow) or index in self.items:
                problem = "has been written already" if index in self.items else f"is outside the size, {self.size}"
                raise errors.InvalidArgumentError(f"index {index} {problem}")
            merged = merge(shape, item.shape)
            shape = merged if self.has_one_shape else shape
        self.items.update(zip(indices, items))
        self.shapes.update(zip(indices, [item.shape for item in items]))
        self.element_shape, self.size = shape, max(self.size, max(indices, default=-1) + 1)

    def read(self, index: int, shape: Partial = None) -> Array:
        if not 0 <= index < self.size:
            raise errors.InvalidArgumentError(f"index {index} is outside the size, {self.size}")
        item = (
            self.items[index]
            if index in self.items
            else elements.zeros(elements.known(merge(shape, self.element_shape)), self.dtype)
        )
        if item is None:
            raise errors.InvalidArgumentError(f"index {index} was cleared by an earlier read; see clear_after_read")
        if self.clears_on_read:
            self.items[index] = None
        return item


def open_array(handle: Array, dtype: DType | None = None) -> TensorArray:
    array = open_handle("handle", handle, TensorArray)
    if array.is_closed:
        raise errors.NotFoundError("handle is a TensorArray that has been closed")
    if dtype is not array.dtype and dtype is not None:
        raise errors.InvalidArgumentError(f"handle holds {array.dtype} tensors, not {dtype}")
    return array


def check_write(flow_in: Spec, value: Spec, indices: Spec | None = None, lengths: Spec | None = None) -> Ints:
    if indices or lengths:
        require_rank("value", value, at_least=1)
    if lengths:
        require_rank("lengths", lengths, 1)
    if indices:
        require(
            indices.shape == value.shape[:1],
            f"indices must have shape {list(value.shape[:1])}, not {list(indices.shape)}",
        )
    return flow_in.shape


# An array may have grown since any one op ran, so all of its gradient lists get the greatest length.
def no_gradients(dtype: DType) -> Tensor:
    return raw_ops.TensorListReserve(element_shape=-1, num_elements=2**31 - 1, element_dtype=dtype)


def as_list(grad: Tensor, dtype: DType) -> Tensor:
    """A flow that is used as a number has a number as its gradient, which says nothing of the elements."""
    return raw_ops.AddN(inputs=[no_gradients(dtype), grad]) if grad.dtype is variant else no_gradients(dtype)


create = define(
    "TensorArrayV3(size: int32; dtype: type, element_shape: shape = None, dynamic_size: bool = False,"
    " clear_after_read: bool = True, identical_element_shapes: bool = False, tensor_array_name: string = '')"
    " -> handle: resource, flow: float32",
    "Makes a TensorArray.",
    stateful=True,
)
create.check(lambda: Checked((), ()))
create.not_differentiable()


@create.kernel
def create_kernel(
    size: Array,
    dtype: DType,
    element_shape: Partial,
    dynamic_size: bool,
    clear_after_read: bool,
    identical_element_shapes: bool,
) -> tuple[Array, float]:
    count = scalar("size", size)
    require(count >= 0, f"size cannot be {count}")
    return box(TensorArray(count, dtype, element_shape, dynamic_size, clear_after_read, identical_element_shapes)), 0


size_op = define(
    "TensorArraySizeV3(handle: resource, flow_in: float32) -> size: int32",
    "Counts a TensorArray's elements.",
    stateful=True,
)
size_op.check(lambda: ())
size_op.kernel(lambda handle: open_array(handle).size)

close = define("TensorArrayCloseV3(handle: resource)", "Frees a TensorArray's elements.", stateful=True)


@close.kernel
def close_kernel(handle: Array) -> None:
    array = open_array(handle)
    array.items, array.is_closed = {}, True


write = define(
    "TensorArrayWriteV3(handle: resource, index: int32, value: T, flow_in: float32) -> flow_out: float32",
    "Writes an element.",
    stateful=True,
)
scatter = define(
    "TensorArrayScatterV3(handle: resource, indices: int32, value: T, flow_in: float32) -> flow_out: float32",
    "Writes each row of a tensor at an index.",
    stateful=True,
)
split = define(
    "TensorArraySplitV3(handle: resource, value: T, lengths: int64, flow_in: float32) -> flow_out: float32",
    "Writes all elements, by cutting a tensor along its first axis.",
    stateful=True,
)
create.declare(Trait.MAKES_HANDLES)
writes = together(write, scatter, split)
writes.check(check_write)
writes.gradient("flow_in")(lambda grad, T: as_list(grad, T))


@write.kernel(widen=False)
def write_kernel(handle: Array, index: Array, value: Array, flow_in: Array, T: DType) -> Array:
    open_array(handle, T).write([scalar("index", index)], [value])
    return flow_in


@write.gradient("value")
def write_gradient(grad: Tensor, index: Tensor, value_shape: Ints, T: DType) -> Tensor:
    return set_item_gradient(as_list(grad, T), index, value_shape, T)


@scatter.kernel(widen=False)
def scatter_kernel(handle: Array, indices: Array, value: Array, flow_in: Array, T: DType) -> Array:
    open_array(handle, T).write(indices.tolist(), elements.unstack(value))
    return flow_in


@scatter.gradient("value")
def scatter_value_gradient(grad: Tensor, indices: Tensor, value_shape: Ints, T: DType) -> Tensor:
    return scatter_gradient(as_list(grad, T), indices, value_shape, T)


@split.kernel(widen=False)
def split_kernel(handle: Array, value: Array, lengths: Array, flow_in: Array, T: DType) -> Array:
    array = open_array(handle, T)
    fits = lengths.size == array.size or (array.can_grow and lengths.size > array.size)
    require(fits, f"lengths has {lengths.size} items, but the TensorArray has {array.size} elements")
    array.write(range(lengths.size), elements.split(value, lengths))
    return flow_in


@split.gradient("value")
def split_value_gradient(grad: Tensor, lengths: Tensor, value_shape: Ints, T: DType) -> Tensor:
    written = raw_ops.TensorListResize(input_handle=as_list(grad, T), size=raw_ops.Size(input=lengths))
    return split_gradient(written, lengths, value_shape, T)


read = define(
    "TensorArrayReadV3(handle: resource, index: int32, flow_in: float32; dtype: type) -> value: dtype",
    "Reads an element.",
    stateful=True,
)
read.kernel(lambda handle, index, dtype: open_array(handle, dtype).read(scalar("index", index)))


@read.gradient("flow_in")
def read_gradient(grad: Tensor, index: Tensor, dtype: DType) -> Tensor:
    return raw_ops.TensorListSetItem(input_handle=no_gradients(dtype), index=index, item=grad)


gather = define(
    "TensorArrayGatherV3(handle: resource, indices: int32, flow_in: float32; dtype: type, element_shape: shape = None)"
    " -> value: dtype",
    "Stacks the elements at some indices.",
    stateful=True,
)
gather.gradient("flow_in")(lambda grad, indices, dtype: added_at(no_gradients(dtype), indices, grad))


@gather.kernel
def gather_kernel(handle: Array, indices: Array, dtype: DType, element_shape: Partial) -> Array:
    array = open_array(handle, dtype)
    require_rank("indices", indices, 1)
    items = {at: array.read(index, element_shape) for at, index in enumerate(indices.tolist())}
    return elements.stack(items, len(items), merge(element_shape, array.element_shape), dtype)


concat = define(
    "TensorArrayConcatV3(handle: resource, flow_in: float32; dtype: type, element_shape_except0: shape = None)"
    " -> value: dtype, lengths: int64",
    "Joins all elements along their first axis, and gives the length of each.",
    stateful=True,
)


@concat.kernel
def concat_kernel(handle: Array, dtype: DType, element_shape_except0: Partial) -> tuple[Array, Array]:
    array = open_array(handle, dtype)
    require(array.size - len(array.items) <= MAX_ELEMENTS, f"{array.size - len(array.items)} elements are not set")
    items = [array.read(index) for index in range(array.size)]
    return elements.concatenate(items, elements.rest_of(items, element_shape_except0), dtype)


together(write, scatter, split, read, gather, concat).declare(Trait.LIST_GRADIENT)


@concat.gradient("flow_in", fill=False)
def concat_gradient(grads: tuple[Tensor, None], lengths: Tensor) -> Tensor:
    pieces = raw_ops.TensorListSplit(tensor=grads[0], element_shape=-1, lengths=lengths)
    return raw_ops.TensorListResize(input_handle=pieces, size=2**31 - 1)
