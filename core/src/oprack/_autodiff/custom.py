"""Gradients that users supply: for a Python function, or for an op."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from oprack._autodiff.sources import values_in
from oprack._autodiff.values import dense, zeros_like
from oprack._contracts.callables import signature_of
from oprack._contracts.staging import converted, is_tracing
from oprack._contracts.stand_ins import is_variable
from oprack._dispatch.call import Backward, Call
from oprack._dispatch.interceptors import Interceptor, invoke, variable_accessed
from oprack._dispatch.operands import unwrapped
from oprack._registry.gradient import Rule
from oprack._registry.lookup import find_op
from oprack._structure import tree
from oprack._values.convert import convert
from oprack._values.operand import Operand
from oprack._values.tensor import BaseVariable, Tensor

Function = TypeVar("Function", bound=Callable[..., Any])


class Operation:
    """A finished call, as a `RegisterGradient` function sees it."""

    def __init__(self, call: Call, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
        self.type = call.op.name
        self.inputs = inputs
        self.outputs = outputs
        self._attrs = call.attrs

    def get_attr(self, name: str) -> Any:
        key = name if name in self._attrs else name + "_"  # Python cannot spell `lambda`.
        if key not in self._attrs:
            raise ValueError(f"{self.type} has no attr {name!r}")
        value = self._attrs[key]
        return list(value) if isinstance(value, tuple) else value.encode() if isinstance(value, str) else value


class RegisterGradient:
    """Decorates `function(op, *grads)`, which returns a gradient for each input, as the gradient of an op."""

    def __init__(self, op_type: str) -> None:
        if not isinstance(op_type, str):
            raise TypeError(f"RegisterGradient takes the name of an op, not {op_type!r}")
        self._op_type = op_type

    def __call__(self, function: Function) -> Function:
        def rule(grads: Any, call: Call, all_inputs: list[Tensor], all_outputs: list[Tensor]) -> Any:
            results = function(Operation(call, all_inputs, all_outputs), *tree.leaves(grads))
            return [
                _as_gradient(r, x) for r, x in zip(_one_for_each(results, len(all_inputs), call.op.name), all_inputs)
            ]

        Rule(rule, ())._register(self._op_type)
        return function


def custom_gradient(f: Callable[..., Any] | None = None) -> Any:
    """Decorate a function that returns `(result, grad_fn)`, so that `grad_fn` is its gradient.

    `grad_fn(*upstream)` returns a gradient for each tensor among the positional arguments. If the function reads
    trainable variables, `grad_fn` takes them as `variables=` and returns `(input_gradients, variable_gradients)`.
    """
    if f is None:
        return custom_gradient

    @functools.wraps(f)
    def decorated(*args: Any, **kwargs: Any) -> Any:
        return with_gradient(converted(f) if is_tracing() else f, args, kwargs)

    return decorated


def with_gradient(f: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """Call a function that returns `(result, grad_fn)`, and return the result with that gradient."""
    with _VariableWatcher() as watcher:
        result, grad_fn = f(*args, **kwargs)
        arguments = [_as_input(leaf) for leaf in tree.leaves(args)]
    passed = {id(unwrapped(leaf)) for leaf in tree.leaves([args, kwargs]) if is_variable(leaf)}
    variables = [variable for key, variable in watcher.variables.items() if key not in passed]
    if variables and not _takes_variables(grad_fn):
        name = getattr(f, "__name__", "the function")
        raise TypeError(f"{name} reads trainable variables, so its grad_fn must take `variables=`")
    for variable in variables:
        variable_accessed(variable)  # Tapes may have been paused while it was read.
    leaves, treedef = tree.flatten(result, expand_composites=True)
    results = [convert(leaf) for leaf in leaves if leaf is not None]
    inputs = [*results, *(x for x in arguments if x is not None), *(variable.handle for variable in variables)]
    call = _CustomCall(inputs, len(results), [x is not None for x in arguments], variables, grad_fn)
    outputs = iter(invoke(call, inputs))
    return treedef.unflatten(None if leaf is None else next(outputs) for leaf in leaves)


def no_gradient(op_type: str) -> None:
    """Declare that an op is not differentiable: no gradient flows through it, and that is no error."""
    if not isinstance(op_type, str):
        raise TypeError(f"no_gradient takes the name of an op, not {op_type!r}")
    Rule(None, ())._register(op_type)


class _VariableWatcher(Interceptor):
    def __init__(self) -> None:
        self.variables: dict[int, BaseVariable] = {}

    def on_variable(self, variable: BaseVariable) -> None:
        if variable.trainable:
            self.variables[id(variable)] = variable


class _CustomCall(Call):
    """IdentityN of a function's results, arguments and variables. Gradients enter by the results."""

    def __init__(
        self,
        inputs: Sequence[Tensor],
        result_count: int,
        is_tensor: list[bool],
        variables: list[BaseVariable],
        grad_fn: Callable[..., Any],
    ) -> None:
        super().__init__(find_op("IdentityN"), {"T": tuple(tensor.dtype for tensor in inputs)})
        self._result_count = result_count
        self._is_tensor = is_tensor
        self._variables = variables
        self._grad_fn = grad_fn

    def execute(self, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        return Call(self.op, self.attrs).execute(inputs)  # The plan cache must not keep `grad_fn` and its tensors.

    def backward(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], wanted: tuple[bool, ...]) -> Backward:
        count = self._result_count
        models = [tensor._spec or tensor for tensor in inputs]

        def backward(grads: Sequence[Any], needed: tuple[bool, ...]) -> Sequence[Any]:
            upstream = [
                zeros_like(model) if grad is None else dense(grad) for grad, model in zip(grads[:count], models)
            ]
            if self._variables:
                of_arguments, of_variables = self._grad_fn(*upstream, variables=self._variables)
                of_variables = _one_for_each(of_variables, len(self._variables), "the variables of a custom_gradient")
            else:
                of_arguments, of_variables = self._grad_fn(*upstream), []
            flat = [*map(values_in, tree.leaves(of_arguments))]
            if len(flat) == len(self._is_tensor):
                flat = [grad for grad, is_tensor in zip(flat, self._is_tensor) if is_tensor]
            flat = _one_for_each(flat, sum(self._is_tensor), "a custom_gradient") + of_variables
            return [None] * count + list(map(_as_gradient, flat, models[count:]))

        return backward


def _as_input(leaf: Any) -> Tensor | None:
    value = convert(leaf) if is_variable(leaf) else values_in(leaf)
    return value if isinstance(value, Tensor) else None


def _takes_variables(grad_fn: Callable[..., Any]) -> bool:
    parameters = signature_of(grad_fn).parameters.values()
    return any(p.name == "variables" or p.kind is inspect.Parameter.VAR_KEYWORD for p in parameters)


def _one_for_each(results: Any, count: int, what: str) -> list[Any]:
    results = list(results) if isinstance(results, list | tuple) else [results]
    if len(results) != count:
        raise ValueError(f"the gradient of {what} returned {len(results)} results for {count} inputs")
    return results


def _as_gradient(value: Any, model: Any) -> Any:
    if value is None or (isinstance(value, Operand) and not isinstance(value, BaseVariable)):
        return value
    return convert(value, None if model.dtype.numpy.hasobject else model.dtype)
