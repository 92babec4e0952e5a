"""The arrays in which TensorFlow 1's graphs add up the gradients of a TensorArray's elements."""

from oprack import errors
from oprack.pack import Array, Checked, Ints, Spec, Trait, box, define, require, require_rank, shape_from, together
from oprack_control.elements import Partial
from oprack_control.tensor_array import TensorArray, open_array


class GradientArray(TensorArray):
    """Writes to one element add up, and one that got none is zeros in the shape of the original's."""

    def write(self, indices: Ints, items: list[Array]) -> None:
        for index, item in zip(indices, items):
            if (earlier := self.items.get(index)) is not None:
                require(earlier.shape == item.shape, f"index {index} has shape {earlier.shape}, not {item.shape}")
                del self.items[index]
                item = earlier + item
            super().write([index], [item])

    def read(self, index: int, shape: Partial = None) -> Array:
        return super().read(index, self.shapes.get(index, shape))


_OUTPUTS = "source: string) -> grad_handle: resource, flow_out: float32"
plain = define(
    f"TensorArrayGradV3(handle: resource, flow_in: float32; {_OUTPUTS}",
    "Gives the array for a TensorArray's gradients. Each `source` has one, which is made at the first call.",
    stateful=True,
)
with_shape = define(
    f"TensorArrayGradWithShape(handle: resource, flow_in: float32, shape_to_prepend: int32; {_OUTPUTS}",
    "Gives the array for a TensorArray's gradients, whose elements have more axes in front.",
    stateful=True,
)
both = together(plain, with_shape)
both.declare(Trait.MAKES_HANDLES)
plain.not_differentiable()
with_shape.not_differentiable()


@both.check
def check_gradient_array(flow_in: Spec, shape_to_prepend: Spec | None = None) -> Checked:
    if shape_to_prepend:
        require_rank("shape_to_prepend", shape_to_prepend, 1)
    return Checked((), flow_in.shape)


@both.kernel
def gradient_array_kernel(
    handle: Array, flow_in: Array, source: str, shape_to_prepend: Array | None = None
) -> tuple[Array, Array]:
    array = open_array(handle)
    if not (array.dtype.is_floating or array.dtype.is_complex or array.dtype.is_integer):
        raise errors.InvalidArgumentError(f"a TensorArray of {array.dtype} has no gradient")
    array.can_grow = False
    if source not in array.gradients:
        front = () if shape_to_prepend is None else tuple(shape_from("shape_to_prepend", shape_to_prepend))
        shape = None if array.element_shape is None else (*front, *array.element_shape)
        shapes = {index: (*front, *item) for index, item in array.shapes.items()}
        array.gradients[source] = GradientArray(
            array.size, array.dtype, shape, False, True, array.has_one_shape, shapes=shapes
        )
    return box(array.gradients[source]), flow_in
