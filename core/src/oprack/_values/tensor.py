"""`Tensor`: an array that never changes."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np

from oprack import _upcalls, errors
from oprack._values import dtypes
from oprack._values.active import scoped_device
from oprack._values.dtypes import DType
from oprack._values.operand import Operand
from oprack._values.shape import TensorShape
from oprack._values.spec import DEFAULT_DEVICE, Spec, spec_of

if TYPE_CHECKING:
    from oprack._dispatch.call import Backward, Call

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]

DEVICE_PREFIX = "/job:localhost/replica:0/task:0/device:"


class Tensor(Operand):
    """An immutable array with a dtype. Make one with `oprack.constant`, or by calling an op.

    Users may set attributes of their own on it.
    """

    # There is no __init__, because calling one would be a tenth of a small op's time. See `wrap`.
    __slots__ = ("__dict__", "__weakref__", "_data", "_id", "_pointer", "_spec")
    _data: Array | None  # None until `_array` is needed, in the small or string results of C kernels.
    _spec: Spec
    _pointer: Any  # The array's address for C, once a native kernel has needed it.
    _id: int  # What tapes know it by, or 0 until one records it.
    assign: Any  # Only a slice of a variable has it: `v[1:3].assign(value)`.

    @property
    def _array(self) -> Array:
        """The elements: C-contiguous and aligned."""
        array = self._data
        if array is None:
            if self._spec.dtype is dtypes.string:
                array = self._data = sys.modules["oprack._native.strings"].unpack(self._pointer, self._spec.shape)
                return array
            memory = sys.modules["_cffi_backend"].buffer(self._pointer)  # An import statement would double the cost.
            array = self._data = np.ndarray(self._spec.shape, self._spec.dtype.numpy, memory)
        return array

    @property
    def dtype(self) -> DType:
        return self._spec.dtype

    @property
    def shape(self) -> TensorShape:
        return tuple.__new__(TensorShape, self._spec.shape)

    @property
    def device(self) -> str:
        """The full name of the device that it is on."""
        return DEVICE_PREFIX + self._spec.device

    @property
    def backing_device(self) -> str:
        """Another name for `device`."""
        return self.device

    def cpu(self) -> Tensor:
        """Return this tensor, whose memory is the host's already."""
        return self

    def as_tensor(self) -> Tensor:
        return self

    def set_shape(self, shape: Any) -> None:
        """Raise `ValueError` unless it has this shape. A traced tensor also learns the sizes that it lacks."""
        if not self.shape.is_compatible_with(shape):
            raise ValueError(f"a tensor of shape {self.shape} cannot have the shape {TensorShape(shape)}")

    def _operand(self, other: Any) -> Tensor:
        """Convert the other side of an operator."""
        return other if type(other) is Tensor else _upcalls.operand(other, self.dtype)

    def __dlpack__(self, **options: Any) -> Any:
        from oprack._values.dlpack import to_capsule

        return to_capsule(self._array, self.dtype, **options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return 1, 0  # Host memory.

    def __copy__(self) -> Tensor:
        return self

    def __deepcopy__(self, memo: Any) -> Tensor:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        if self.dtype in (dtypes.resource, dtypes.variant):
            raise TypeError(f"a {self.dtype} tensor cannot be pickled")
        return _unpickle, (self._array, self.dtype)

    def __format__(self, format_spec: str) -> str:
        if format_spec or type(self) is not Tensor:
            return super().__format__(format_spec)
        return format(self._array[()])  # As in TensorFlow, `f"{loss}"` shows the value alone.

    def __repr__(self) -> str:
        value = repr(self._array.item()) if self.dtype is dtypes.string and not self.shape else str(self._array)
        separator = "\n" if "\n" in value else ""
        return f"<oprack.Tensor: shape={self.shape}, dtype={self.dtype}, numpy={separator}{value}>"


def wrap(array: Array, spec: Spec) -> Tensor:
    """Make a tensor of a contiguous array that nothing will change."""
    tensor = Tensor()
    tensor._data = array
    tensor._spec = spec
    tensor._pointer = None
    tensor._id = 0
    return tensor


def view_of(tensor: Tensor, spec: Spec) -> Tensor:
    """Return the same elements in another shape of the same size. Packed strings stay packed."""
    view = Tensor()
    view._data = None if tensor._data is None else tensor._data.reshape(spec.shape)
    view._spec = spec
    view._pointer = tensor._pointer
    view._id = 0
    return view


def adopt(array: Any, dtype: DType | None = None) -> Tensor:
    """Make a tensor of an array without copying it, if its layout allows. Nothing may change the array later."""
    dtype = dtype or dtypes.of_array(array.dtype)
    array = np.asarray(array, dtype.numpy, order="C")
    return wrap(array if array.flags.aligned else array.copy(), spec_of(dtype, array.shape))


def _unpickle(array: Array, dtype: DType) -> Tensor:
    return adopt(array.copy(), dtype)  # The array may lie in a buffer of the caller's.


class SymbolicTensor(Tensor):
    """A tensor with no data here, such as one in a graph being traced. Interceptors run ops on it, or it does.

    A subclass supplies `dtype` and `shape`, and raises a helpful error from `_array`.
    """

    __slots__ = ()

    def __init__(self) -> None:
        self._spec = None  # type: ignore[assignment]  # No plan has this key, so calls take the general path.
        self._id = 0

    @property
    def device(self) -> str:
        return ""

    def execute(self, call: Call, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        """Run a call on this tensor that no interceptor has taken."""
        raise errors.InvalidArgumentError(
            f"{call.op.name}: an input has no value here; was it left over from a traced function?"
        )

    def known_value(self) -> Array | None:
        """Return the value if it is a constant."""
        return None

    def expect_shape(self, shape: tuple[Any, ...] | None) -> None:
        """Learn that this gradient has the shape of the tensor that it is for."""

    def defer_backward(self, call: Call, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Backward:
        """Return the backward function of a call that produced this tensor from inputs of unknown shape."""
        raise NotImplementedError


class BaseVariable(Operand):
    """What tapes need of a variable: gradients flow to its `handle`, and are found there."""

    handle: Tensor
    trainable: bool
    device: str  # That of the scope in which it was made.

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        variable = super().__new__(cls)
        variable.device = DEVICE_PREFIX + (scoped_device() or DEFAULT_DEVICE)
        return variable
