"""Python's operators, for everything that can stand in for a tensor."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from oprack import _ops, _upcalls
from oprack._process.signals import raise_if_signal
from oprack._values.dtypes import DType, float32, float64, string
from oprack._values.overloader import OVERLOADERS
from oprack._values.shape import TensorShape

if TYPE_CHECKING:
    from oprack._values.tensor import Tensor

Operator = Callable[["Operand", Any], "Tensor"]


def _both_ways(function: Callable[[Tensor, Tensor], Tensor]) -> tuple[Operator, Operator]:
    def forward(self: Operand, other: Any) -> Any:
        if type(other) in OVERLOADERS:
            return NotImplemented
        x = self.as_tensor()
        return function(x, x._operand(other))

    def reflected(self: Operand, other: Any) -> Tensor:
        y = self.as_tensor()
        return function(y._operand(other), y)

    return forward, reflected


def _op(name: str) -> tuple[Operator, Operator]:
    """Like `_both_ways` for one op, with no call to spare: gradients are mostly these."""

    def forward(self: Operand, other: Any) -> Any:
        if type(other) is not type(self):
            if type(other) in OVERLOADERS:
                return NotImplemented
            other = (self := self.as_tensor())._operand(other)
        return _ops.named("Add" if name == "AddV2" and self.dtype is string else name)(x=self, y=other)

    def reflected(self: Operand, other: Any) -> Tensor:
        return forward(self.as_tensor()._operand(other), self)

    return forward, reflected


def _divide(x: Tensor, y: Tensor) -> Tensor:
    if x.dtype.is_integer and x.dtype is y.dtype:
        exact = float32 if x.dtype.size <= 2 else float64
        x, y = _ops.cast(x, exact), _ops.cast(y, exact)
    return _ops.named("RealDiv")(x=x, y=y)


def _logical_or_bitwise(logical: str, bitwise: str) -> tuple[Operator, Operator]:
    return _both_ways(lambda x, y: _ops.named(logical if x.dtype.is_bool else bitwise)(x=x, y=y))


class Operand:
    """The base of tensors and variables. A subclass supplies `dtype`, `shape` and `as_tensor`."""

    __slots__ = ()
    __array_priority__ = 100  # So that `array + tensor` comes here.
    __hash__ = None  # type: ignore[assignment]  # `==` is elementwise; `ref()` is the dictionary key.

    @property
    def dtype(self) -> DType:
        raise NotImplementedError

    @property
    def shape(self) -> TensorShape:
        raise NotImplementedError

    def as_tensor(self) -> Tensor:
        """Return the current value."""
        raise NotImplementedError

    @property
    def ndim(self) -> int | None:
        """The number of axes, or None if a trace does not know it."""
        return self.shape.rank

    def get_shape(self) -> TensorShape:
        """Return `shape`."""
        return self.shape

    def numpy(self) -> Any:
        """Return a writable copy: an array, or for rank 0 a NumPy scalar or `bytes`."""
        return self.as_tensor()._array.copy()[()]

    def ref(self) -> Reference:
        """Return a hashable stand-in, for sets and dictionaries."""
        return Reference(self)

    experimental_ref = ref

    def eval(self, feed_dict: Any = None, session: Any = None) -> Any:
        """Refuse, since there is no session to run it in."""
        raise NotImplementedError("there is no session to evaluate this in; call `numpy()`")

    __add__, __radd__ = _op("AddV2")
    __sub__, __rsub__ = _op("Sub")
    __mul__, __rmul__ = _op("Mul")
    __truediv__, __rtruediv__ = _both_ways(_divide)
    __floordiv__, __rfloordiv__ = _op("FloorDiv")
    __mod__, __rmod__ = _op("FloorMod")
    __pow__, __rpow__ = _op("Pow")
    __matmul__, __rmatmul__ = _both_ways(_ops.matmul)
    __and__, __rand__ = _logical_or_bitwise("LogicalAnd", "BitwiseAnd")
    __or__, __ror__ = _logical_or_bitwise("LogicalOr", "BitwiseOr")
    __xor__, __rxor__ = _logical_or_bitwise("NotEqual", "BitwiseXor")
    __lt__, __gt__ = _op("Less")
    __le__, __ge__ = _op("LessEqual")

    def __eq__(self, other: object) -> Any:
        return self._compare("Equal", other)

    def __ne__(self, other: object) -> Any:
        return self._compare("NotEqual", other)

    def _compare(self, op: str, other: object) -> Any:
        if type(other) in OVERLOADERS:
            return NotImplemented
        x = self.as_tensor()
        try:
            y = x._operand(other)
        except (TypeError, ValueError) as error:
            raise_if_signal(error)
            if isinstance(other, int | float | complex | list | tuple) or hasattr(other, "__array__"):
                raise
            return NotImplemented  # None, or some unrelated object.
        return _ops.named(op)(x=x, y=y, incompatible_shape_error=False)

    def __neg__(self) -> Tensor:
        return _ops.named("Neg")(x=self)

    def __pos__(self) -> Tensor:
        return self.as_tensor()

    def __abs__(self) -> Tensor:
        if self.dtype.is_complex:
            return _ops.named("ComplexAbs")(x=self, Tout=self.dtype.real_dtype)
        return _ops.named("Abs")(x=self)

    def __invert__(self) -> Tensor:
        return _ops.named("LogicalNot" if self.dtype.is_bool else "Invert")(x=self)

    def __getitem__(self, index: Any) -> Tensor:
        return _upcalls.get_item(self.as_tensor(), index)

    def __len__(self) -> int:
        if not self.shape.rank or self.shape[0] is None:
            raise TypeError(f"a tensor of shape {self.shape} has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        tensor = self.as_tensor()
        return (tensor[i] for i in range(len(tensor)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        view = self.as_tensor()._array.view()
        view.flags.writeable = False
        return np.array(view, dtype, copy=copy)  # On NumPy 2.1 and 2.2, `view.__array__(None)` is float64.

    def _item(self) -> Any:
        array = self.as_tensor()._array
        if array.size != 1:
            raise ValueError(f"a tensor of shape {self.shape} is not one value")
        return array.item()

    def __bool__(self) -> bool:
        return bool(self._item())

    def __int__(self) -> int:
        return int(self._item())

    def __float__(self) -> float:
        return float(self._item())

    def __complex__(self) -> complex:
        return complex(self._item())

    def __round__(self, ndigits: int | None = None) -> Any:
        return round(self._item(), ndigits)

    def __index__(self) -> int:
        return operator.index(self.as_tensor()._array)

    def __format__(self, format_spec: str) -> str:
        return format(self._item(), format_spec) if format_spec else str(self)


class Reference:
    """Compares tensors or variables by identity."""

    def __init__(self, target: Operand) -> None:
        self._target = target

    def deref(self) -> Operand:
        return self._target

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Reference) and other._target is self._target

    def __hash__(self) -> int:
        return id(self._target)
