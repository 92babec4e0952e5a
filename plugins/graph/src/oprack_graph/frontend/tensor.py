"""The tensors that a function sees while it is being traced."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, NoReturn, Protocol, Self

from oprack import DType, Tensor, TensorShape, errors, raw_ops
from oprack.pack import Array
from oprack.pack.runtime import Backward, Call, SymbolicTensor, Undecided, VariableState, array_of
from oprack_graph.ir import Graph, GraphFunction, Shape, Value
from oprack_graph.shapes import state_in
from oprack_graph.symbolic.proofs import Sizes
from oprack_graph.symbolic.sizes import NONNEGATIVE, Size, free, materialiser


class NoValueError(errors.OperatorNotAllowedInGraphError):
    """Python asked for the value of a tensor that has none until its function runs."""


class NoNumpyError(NoValueError, AttributeError):
    """Programs tell a traced tensor from an eager one with `hasattr(tensor, "numpy")`."""


class Trace(Protocol):
    """What tensors and their gradients need of the `Tracer` that made them."""

    graph: Graph
    captures: list[Tensor]
    is_open: bool

    def nested(self, name: str, captures_all: bool = False) -> Self: ...
    def tracing(self) -> AbstractContextManager[Self]: ...
    def parameter(self, dtype: DType, shape: Shape, name: str = "") -> TracedTensor: ...
    def parameter_like(self, tensor: Tensor) -> TracedTensor: ...
    def value_of(self, tensor: Tensor) -> Value: ...
    def backward_of(self, call: Call, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Backward | None: ...
    def function(
        self, parameters: Sequence[Tensor], outputs: Sequence[Value], captures: Sequence[Tensor] | None = None
    ) -> GraphFunction: ...


class Origin(NamedTuple):
    """Where a running graph finds an unknown: in a tensor's shape, or among its elements."""

    tensor: TracedTensor
    position: int
    is_element: bool = False


class TracedTensor(SymbolicTensor):
    def __init__(self, tracer: Trace, value: Value) -> None:
        super().__init__()
        self.tracer = tracer
        self.value = value
        self.content: Array | None = None  # The elements of small integers, if some are symbolic sizes.
        self.known: Tensor | None = None  # Its value, if that is a constant and has been computed.
        self.recipe: tuple[Call, Sequence[Tensor]] | None = None  # How to compute it, if it is a constant.
        self.variable: VariableState | None = None  # What it is the handle of.
        self._symbols: dict[int, Size] = {}  # By axis.

    @property
    def dtype(self) -> DType:
        return self.value.dtype

    @property
    def shape(self) -> TensorShape:
        if materialiser.get() is None:
            return TensorShape(self.value.shape)
        # A gradient rule is written for whole shapes, and would take None for a size like any other.
        sizes = self.sizes
        return UnrankedShape(self) if sizes is None else tuple.__new__(_SymbolicShape, sizes)  # type: ignore[return-value]

    @property
    def sizes(self) -> Sizes:
        """The shape, with a symbol for each size that is unknown."""
        shape = self.value.shape
        if shape is None or None not in shape:
            return shape
        for axis, size in enumerate(shape):
            if size is None and axis not in self._symbols:
                self._symbols[axis] = free(NONNEGATIVE, origin=Origin(self, axis))
        return tuple([self._symbols[axis] if size is None else size for axis, size in enumerate(shape)])

    def set_shape(self, shape: Any) -> None:
        """Say what tracing could not work out about the shape."""
        shape, old = TensorShape(shape), self.value.shape
        if not shape.is_compatible_with(old):
            raise ValueError(f"a tensor of shape {self.shape} cannot have the shape {shape}")
        self.expect_shape(None if shape.rank is None else tuple(shape))

    def expect_shape(self, shape: Sizes) -> None:
        old = self.value.shape
        if shape is None or isinstance(shape, UnrankedShape) or (old is not None and len(old) != len(shape)):
            return
        self._symbols.update({axis: size for axis, size in enumerate(shape) if type(size) is Size})
        numbers = tuple([None if type(size) is Size else size for size in shape])
        self.value.shape = tuple([new if size is None else size for size, new in zip(old or numbers, numbers)])

    def known_value(self) -> Array | None:
        pending = [self] if self.recipe else []
        while pending:
            tensor = pending[-1]
            call, inputs = tensor.recipe or (None, ())
            missing = [item for item in inputs if isinstance(item, TracedTensor) and item.known is None]
            if missing:
                pending += missing
                continue
            if call is not None:
                tensor.known = call.execute([_computed(item) for item in inputs])[tensor.value.index]
            tensor.recipe = None
            pending.pop()
        return None if self.known is None else array_of(self.known)

    def defer_backward(self, call: Call, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Backward:
        return self.tracer.backward_of(call.general(), inputs, outputs)  # type: ignore[return-value]

    @property
    def _array(self) -> NoReturn:
        raise NoValueError(self._why_no_value())

    @property
    def numpy(self) -> NoReturn:
        raise NoNumpyError(self._why_no_value())

    def _why_no_value(self) -> str:
        return (
            f"{self!r} has no value while {self.tracer.graph.name} is being traced, or afterwards; "
            "return it from the function, or use oprack.py_function"
        )

    def _item(self) -> Any:
        """What `get_static_value` knows, `int` and `float` know too."""
        known = self.known_value()
        return super()._item() if known is None or known.size != 1 else known.item()

    def __bool__(self) -> NoReturn:
        raise NoValueError(
            f"{self!r} cannot be a Python bool while {self.tracer.graph.name} is being traced. "
            "AutoGraph has not converted this code: it is off or not installed, or the code is a library's or has no "
            "source. Use oprack.cond for `if`, oprack.while_loop for `while`, and &, | and ~ for `and`, `or` and `not`"
        )

    def __repr__(self) -> str:
        name = f"{self.value.node.name}:{self.value.index}" if self.value.node else self.value.name
        return f"<oprack.Tensor {name!r}: shape={TensorShape(self.value.shape)}, dtype={self.dtype}>"


class _SymbolicShape(TensorShape):
    __slots__ = ()

    def is_fully_defined(self) -> bool:
        return Size not in map(type, self)

    def num_elements(self) -> int | None:
        return math.prod(self)

    def __getitem__(self, index: Any) -> Any:
        item = tuple(self)[index]
        return tuple.__new__(_SymbolicShape, item) if isinstance(index, slice) else item

    def __add__(self, other: Any) -> TensorShape:
        return tuple.__new__(_SymbolicShape, (*self, *other))

    def __radd__(self, other: Any) -> TensorShape:
        return tuple.__new__(_SymbolicShape, (*other, *self))


class UnrankedShape:
    """What a gradient rule gets for a shape of unknown rank. It can pass that to an op, but not look into it."""

    def __init__(self, tensor: Tensor) -> None:
        self._tensor = tensor

    def is_fully_defined(self) -> bool:
        return False

    def __tf_tensor__(self, dtype: DType | None = None, name: str | None = None) -> Tensor:
        return raw_ops.Shape(input=self._tensor, out_type=dtype)

    def _refuse(self, *arguments: object) -> NoReturn:
        raise Undecided

    __len__ = __iter__ = __getitem__ = __eq__ = __add__ = __radd__ = as_list = _refuse
    rank = ndims = property(_refuse)
    __hash__ = object.__hash__


def _computed(tensor: Tensor) -> Tensor:
    return tensor.known if isinstance(tensor, TracedTensor) and tensor.known is not None else tensor


def shape_of(tensor: Tensor) -> Shape:
    if isinstance(tensor, TracedTensor):
        return tensor.value.shape
    shape = tensor.shape
    return None if shape.rank is None else tuple(shape)


def sizes_of(tensor: Tensor) -> Sizes:
    return tensor.sizes if isinstance(tensor, TracedTensor) else shape_of(tensor)


def is_constant(tensor: Tensor) -> bool:
    if isinstance(tensor, TracedTensor):
        return tensor.known is not None or tensor.recipe is not None
    return type(tensor) is Tensor


def variable_of(tensor: Tensor) -> VariableState | None:
    if isinstance(tensor, TracedTensor):
        return tensor.variable
    return state_in(tensor) if type(tensor) is Tensor else None


def is_differentiable(dtype: DType) -> bool:
    return dtype.is_floating or dtype.is_complex or dtype.name in ("resource", "variant")
