"""Calls an op with a chosen kernel, and keeps all that the checks want to know of the call."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

import oprack
from oprack import Tensor, errors, raw_ops
from oprack.pack import HALVES, Array
from oprack.pack.runtime import Call, DeclinedError, Interceptor, Kernel, Placement, Plan, kernels_of, objection
from oprack_kit.testing._compare import is_identical
from oprack_kit.testing._isolation import MismatchError, explain
from oprack_kit.testing._samples import resolve

HANDLES = (oprack.resource, oprack.variant)


class Trial(Interceptor):
    """One call of an op by one kernel. It ends with `outputs`, or with an `error`."""

    plan: Plan
    inputs: Sequence[Tensor]
    runner: Any = None
    outputs: Sequence[Tensor] = ()
    error: Exception | None = None
    is_planned = is_declined = False

    def __init__(self, op: str, arguments: Mapping[str, Any], kernel: Kernel | None) -> None:
        self.op, self.arguments, self.kernel = op, arguments, kernel
        keywords = resolve(op, arguments)
        try:
            with self:
                getattr(raw_ops, op)(**keywords)
        except MismatchError:
            raise
        except DeclinedError:
            self.is_declined = True
        except Exception as error:
            self.error = error

    def intercept(self, call: Call, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        plan = call.specialise(inputs) if call.op.name == self.op else None
        if plan is None:
            return self.proceed(call, inputs)
        self.plan, self.inputs, self.is_planned = plan, inputs, True
        self.runner = self._prepare(plan)
        before = [np.array(tensor) for tensor in inputs]
        result = self.runner(*inputs)
        self.outputs = [result] if plan.op.signature.has_one_output else result
        for name, tensor, old in zip(self.input_names, inputs, before):
            if not is_identical(np.asarray(tensor), old):
                raise MismatchError(f"{self.kernel} changed its input {name}")
        for name, tensor, shape in zip(self.output_names, self.outputs, plan.output_shapes):
            if shape is not None and not tensor.shape.is_compatible_with(shape):
                raise MismatchError(f"{name} has the shape {list(tensor.shape)}, but the check said {list(shape)}")
            if tensor.dtype is oprack.string and not all(isinstance(item, bytes) for item in np.asarray(tensor).flat):
                raise MismatchError(f"{name} is a string tensor, but holds something other than bytes")
        return self.outputs

    def _prepare(self, plan: Plan) -> Any:
        if self.kernel is None:
            self.kernel = plan.kernel
            return plan.run
        if objection(self.kernel, plan.attrs, Placement(self.kernel.device)):
            raise DeclinedError
        try:
            return self.kernel.prepare(plan)
        except errors.OpError as error:
            raise type(error)(f"{self.op}: {error}") from None

    @property
    def input_names(self) -> list[str]:
        return _flat_names(self.plan.op.signature.inputs, self.plan.input_places)

    @property
    def output_names(self) -> list[str]:
        return _flat_names(self.plan.op.signature.outputs, self.plan.output_places)

    @property
    def has_handles(self) -> bool:
        return any(tensor.dtype in HANDLES for tensor in self.inputs)

    def with_inputs(self, flat: Sequence[Any], **attrs: Any) -> dict[str, Any]:
        """Return the arguments with other flat inputs. A handle stays as the sample gave it, so it is made afresh."""
        arguments = {**self.arguments, **attrs}
        for argument, place in zip(self.plan.op.signature.inputs, self.plan.input_places):
            tensors = self.inputs[place] if isinstance(place, slice) else [self.inputs[place]]
            if not any(tensor.dtype in HANDLES for tensor in tensors):
                arguments[argument.name] = flat[place]
        return arguments

    def apply(self, function: Callable[..., Any]) -> Any:
        """Call a reference. A parameter that names no argument of the op, and has no default, takes the next input."""
        arrays = [_for_reference(tensor) for tensor in self.inputs]
        inputs = {a.name: arrays[place] for a, place in zip(self.plan.op.signature.inputs, self.plan.input_places)}
        values = {attr.name: self.plan.attrs[attr.name] for attr in self.plan.op.signature.attrs} | inputs
        try:
            parameters = None if isinstance(function, np.ufunc) else inspect.signature(function).parameters.values()
        except ValueError:
            parameters = None
        if parameters is None or any(p.kind is p.VAR_POSITIONAL for p in parameters):
            return function(*inputs.values())
        unnamed = iter([value for name, value in inputs.items() if name not in {p.name for p in parameters}])
        positional = []
        keywords: dict[str, Any] = {}
        for p in parameters:
            if p.kind is p.VAR_KEYWORD:
                keywords |= {name: values[name] for name in values.keys() - {q.name for q in parameters}}
            elif p.name in values or p.default is p.empty:
                value = values[p.name] if p.name in values else next(unnamed, p.empty)
                if value is p.empty:
                    raise MismatchError(f"the reference asks for `{p.name}`, but the op has {', '.join(values)}")
                if p.kind is p.POSITIONAL_ONLY:
                    positional.append(value)
                else:
                    keywords[p.name] = value
        return function(*positional, **keywords)


def _for_reference(tensor: Tensor) -> Array:
    return np.array(tensor, np.float32 if tensor.dtype in HALVES else None)


def _flat_names(arguments: Sequence[Any], places: Sequence[int | slice]) -> list[str]:
    names = []
    for argument, at in zip(arguments, places):
        is_list = isinstance(at, slice)
        names += [f"{argument.name}[{i}]" for i in range(at.stop - at.start)] if is_list else [argument.name]  # type: ignore[union-attr]
    return names


def trials(op: str, arguments: Mapping[str, Any]) -> Iterator[Trial]:
    """Make the call with each kernel that takes it, from the lowest priority, which is the reference, upwards."""
    last = None
    for kernel in reversed(kernels_of(op)):
        if last is not None and objection(kernel, last.plan.attrs, Placement(kernel.device)):
            continue
        trial = Trial(op, arguments, kernel)
        if not trial.is_declined:
            yield (last := trial)
            if not trial.is_planned:  # The check refused it, before any kernel was asked.
                return
    if last is None:
        yield Trial(op, arguments, None)


def require_clean(op: str, error: Exception) -> None:
    """Accept an error only if the op raised it on purpose."""
    if not isinstance(error, errors.OpError) or isinstance(error, errors.InternalError):
        raise MismatchError(f"expected a value or a refusal from oprack.errors, not {explain(error)}")
    if error.__cause__ is not None and str(error) == f"{op}: {error.__cause__}":
        raise MismatchError(f"the op lets a bare {type(error.__cause__).__name__} escape: {explain(error)}")
    if op not in str(error):
        raise MismatchError(f"the error does not name the op: {explain(error)}")
