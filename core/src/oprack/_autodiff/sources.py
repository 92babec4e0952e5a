"""The arguments that tapes and accumulators share: what is differentiated, and what an absent derivative becomes."""

from __future__ import annotations

from enum import Enum
from typing import Any

from oprack._dispatch.operands import unwrapped
from oprack._structure import tree
from oprack._structure.type_spec import composite_spec
from oprack._values.operand import Operand
from oprack._values.tensor import BaseVariable, Tensor

Source = Tensor | BaseVariable


class UnconnectedGradients(Enum):
    """What stands for the gradient of a source that the target does not depend on: None, or zeros."""

    NONE = "none"
    ZERO = "zero"


class _NotATensorError(TypeError, ValueError):
    """TensorFlow raises one class for a target, and the other for `watch`."""


def wants_zeros(unconnected_gradients: Any) -> bool:
    choice = getattr(unconnected_gradients, "value", unconnected_gradients)
    if choice not in ("none", "zero"):
        raise ValueError(f"unconnected_gradients must be 'none' or 'zero', not {unconnected_gradients!r}")
    return choice == "zero"


def tensor_of(source: Source) -> Tensor:
    """Return the tensor by which a source is tracked."""
    return source.handle if isinstance(source, BaseVariable) else source


def sources_in(nest: Any, verb: str) -> list[Any]:
    """Return a tensor or a variable for each leaf. That of a composite tensor is its values."""
    return [leaf if isinstance(leaf, Source) else _as_source(leaf, verb) for leaf in tree.leaves(nest)]


def values_in(leaf: Any) -> Any:
    """Return the one component of a ragged or a sparse tensor that has gradients, and any other leaf as it is."""
    parts = _parts(leaf)
    return leaf if parts is None else parts[0][parts[1]]


def like_source(leaf: Any, grad: Any) -> Any:
    """Give the gradient of a composite tensor's values the form of that tensor."""
    if grad is None or (parts := _parts(leaf)) is None:
        return grad
    components, at = parts
    return composite_spec(leaf).from_components([*components[:at], grad.as_tensor(), *components[at + 1 :]])  # type: ignore[union-attr]


def _parts(leaf: Any) -> tuple[list[Tensor], int] | None:
    if isinstance(leaf, Operand) or (spec := composite_spec(leaf)) is None:
        return None
    components = spec.to_components(leaf)
    return components, next((at for at, part in enumerate(components) if part.dtype._is_differentiable), 0)


def _as_source(leaf: Any, verb: str) -> Source:
    source = values_in(leaf) if composite_spec(leaf) else unwrapped(leaf)
    if not isinstance(source, Source):
        raise _NotATensorError(f"cannot {verb} a {type(leaf).__name__}; expected tensors or variables")
    return source
