"""The tensors that a function sees while it is being traced."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from oprack import DType, Tensor, TensorShape
from oprack.pack import Array
from oprack.pack.runtime import Backward, Call, SymbolicTensor, VariableState, array_of
from oprack_graph.ir import Shape, Value
from oprack_graph.shapes import state_in

if TYPE_CHECKING:
    from oprack_graph.frontend.tracer import Tracer


class NoValueError(TypeError):
    """Python asked for the value of a tensor that has none until its function runs."""


class TracedTensor(SymbolicTensor):
    def __init__(self, tracer: Tracer, value: Value) -> None:
        super().__init__()
        self.tracer = tracer
        self.value = value
        self.samples: Sequence[Tensor | None] | None = None  # See samples.py.
        self.known: Tensor | None = None  # Its value, if that is a constant and has been computed.
        self.recipe: tuple[Call, Sequence[Tensor]] | None = None  # How to compute it, if it is a constant.
        self.variable: VariableState | None = None  # What it is the handle of.

    @property
    def dtype(self) -> DType:
        return self.value.dtype

    @property
    def shape(self) -> TensorShape:
        return TensorShape(self.value.shape)

    def set_shape(self, shape: Any) -> None:
        """Say what tracing could not work out about the shape."""
        shape, old = TensorShape(shape), self.value.shape
        if not shape.is_compatible_with(old):
            raise ValueError(f"a tensor of shape {self.shape} cannot have the shape {shape}")
        self.expect_shape(None if shape.rank is None else tuple(shape))

    def expect_shape(self, shape: Shape) -> None:
        old = self.value.shape
        if shape is not None and shape != old and (old is None or len(old) == len(shape)):
            self.value.shape = tuple([new if size is None else size for size, new in zip(old or shape, shape)])
            self.samples = self.samples if self.value.shape == old else None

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
                tensor.known = call.execute([getattr(item, "known", item) for item in inputs])[tensor.value.index]
            tensor.recipe = None
            pending.pop()
        return None if self.known is None else array_of(self.known)

    def defer_backward(self, call: Call, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Backward:
        from oprack_graph.frontend.gradients.unknown_shapes import backward_of

        return backward_of(call.general(), inputs, outputs)  # type: ignore[return-value]

    @property
    def _array(self) -> NoReturn:
        raise NoValueError(
            f"{self!r} has no value while {self.tracer.graph.name} is being traced, or afterwards; "
            "return it from the function, or use oprack.py_function"
        )

    def __bool__(self) -> NoReturn:
        raise NoValueError(
            f"{self!r} cannot be a Python bool while {self.tracer.graph.name} is being traced; "
            "use oprack.cond for `if`, oprack.while_loop for `while`, and &, | and ~ for `and`, `or` and `not`"
        )

    def __repr__(self) -> str:
        name = f"{self.value.node.name}:{self.value.index}" if self.value.node else self.value.name
        return f"<oprack.Tensor {name!r}: shape={self.shape}, dtype={self.dtype}>"


def shape_of(tensor: Tensor) -> Shape:
    shape = tensor.shape
    return None if shape.rank is None else tuple(shape)


def is_constant(tensor: Tensor) -> bool:
    if isinstance(tensor, TracedTensor):
        return tensor.known is not None or tensor.recipe is not None
    return type(tensor) is Tensor


def variable_of(tensor: Tensor) -> VariableState | None:
    return state_in(tensor) if type(tensor) is Tensor else getattr(tensor, "variable", None)
