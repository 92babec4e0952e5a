"""Custom gradients. A node names its own in an attr, and TensorFlow 2 may have saved a function under that name."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import oprack
from oprack import Tensor, raw_ops
from oprack.pack import VALUES
from oprack.pack.runtime import Backward, unobserved
from oprack_graph.api import GradientMarker
from oprack_graph.ir import Value
from oprack_savedmodel.translation.body import SavedGradient
from oprack_savedmodel.translation.context import Context
from oprack_savedmodel.translation.step import Step


class _Marked(GradientMarker):
    """An IdentityN whose gradient is `rule(inputs, grads)`."""

    def __init__(self, inputs: Sequence[Value], rule: Callable[..., Sequence[Any]]) -> None:
        super().__init__(inputs)
        self._rule = rule

    def backward(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], wanted: tuple[bool, ...]) -> Backward:
        return lambda grads, needed: self._rule(inputs, grads)


def with_gradient(step: Step, saved: SavedGradient | None) -> Sequence[Value]:
    """Give a node's outputs, which are the step's inputs, its custom gradient, or else a warning in its place."""
    outputs = step.values(len(step.inputs))
    if saved is None:
        inputs, rule = outputs, partial(_warn, step.translator.path)
    else:
        # An IdentityN passes on the tensors that were captured too, so they are its last outputs.
        count = len(outputs) - sum(isinstance(item, tuple) for item in saved.captures)
        inner = iter(outputs[count:])
        captures = [next(inner) if isinstance(c, tuple) else step.graph.constant(c()) for c in saved.captures]
        inputs, rule = [*outputs[:count], *captures], partial(_apply, step.translator, saved, count)
    return step.graph.add_call(_Marked(inputs, rule), inputs, step.source.name).outputs[: len(outputs)]


def _apply(
    translator: Context, saved: SavedGradient, count: int, inputs: Sequence[Tensor], grads: Sequence[Any]
) -> Any:
    with translator.working(), unobserved():
        translator.admit([selection := translator.library.select_function(saved.function)])
        function = translator.function(selection)
    upstream = [_upstream(*each) for each in zip(grads, inputs[:count], function.inputs)]
    results = iter(function(*upstream, *inputs[count:]))
    found = [None if spec is None else next(results) for spec in saved.results]
    return found + [None] * (len(inputs) - len(found))


def _upstream(grad: Any, x: Tensor, parameter: Value) -> Any:
    if x.dtype is not parameter.dtype:  # A handle or an integer, whose place in the function is filled by a float.
        return oprack.constant(0, parameter.dtype)
    return grad.as_tensor() if grad is not None else raw_ops.ZerosLike(x=x) if x.dtype in VALUES else x


def _warn(path: str, inputs: Sequence[Tensor], grads: Sequence[Any]) -> Any:
    message = f"{path} has a custom gradient that was not saved, or not in a usable form: using its ops' gradients"
    warnings.warn(message, RuntimeWarning, stacklevel=1)
    return grads
