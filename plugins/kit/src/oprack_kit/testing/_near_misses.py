"""A recorded sequence of calls, and the sequences that differ from it in one thing."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

import oprack
from oprack import Tensor, errors, raw_ops
from oprack.pack import Array
from oprack.pack.runtime import Call, Interceptor, adopt, find_op, flatten, invoke, make_call
from oprack_kit.testing._calls import HANDLES

# Ops that a careless rule might take for one another.
_FAMILIES = (
    ("AddV2", "Sub", "Mul", "RealDiv", "Maximum"),
    ("Neg", "Abs", "Square", "Relu", "Relu6", "Tanh"),
    ("Sum", "Mean", "Max"),
    ("MaxPool", "AvgPool"),
)


class Step(NamedTuple):
    op: str
    attrs: Mapping[str, Any]
    places: Sequence[int | slice]  # Of the op's arguments, among its flat inputs.
    inputs: Sequence[int]
    outputs: Sequence[int]


@dataclass(frozen=True)
class Recording:
    """Steps over numbered values. `sources` has those that no step makes: the arguments, and constants."""

    steps: Sequence[Step]
    sources: Mapping[int, Tensor]
    arguments: Sequence[int]
    results: Sequence[int]

    def values(self, *arguments: Tensor) -> dict[int, Tensor]:
        values = {**self.sources, **dict(zip(self.arguments, arguments))}
        for step in self.steps:
            inputs = [values[number] for number in step.inputs]
            call = make_call(step.op, [inputs[place] for place in step.places], step.attrs)
            values.update(zip(step.outputs, invoke(call, inputs)))
        return values

    def run(self, *arguments: Tensor) -> list[Tensor]:
        return [*map(self.values(*arguments).__getitem__, self.results)]

    @property
    def given(self) -> list[Tensor]:
        return [self.sources[number] for number in self.arguments]

    def in_double(self) -> Recording:
        def wide(value: Any) -> Any:
            return oprack.float64 if value is oprack.float32 else value

        sources = {n: adopt(np.asarray(x), wide(x.dtype)) for n, x in self.sources.items()}
        steps = [step._replace(attrs={key: wide(value) for key, value in step.attrs.items()}) for step in self.steps]
        return replace(self, sources=sources, steps=steps)

    def with_step(self, position: int, **changes: Any) -> Recording:
        changed = self.steps[position]._replace(**changes)
        return replace(self, steps=[*self.steps[:position], changed, *self.steps[position + 1 :]])

    def with_source(self, number: int, array: Any) -> Recording:
        return replace(self, sources={**self.sources, number: adopt(np.array(array), self.sources[number].dtype)})


class _Recorder(Interceptor):
    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.sources: dict[int, Tensor] = {}
        self._seen: dict[int, tuple[int, Tensor]] = {}  # By id. Holding each tensor keeps its id its own.

    def number(self, tensor: Tensor, is_made: bool = False) -> int:
        if id(tensor) not in self._seen:
            self._seen[id(tensor)] = len(self._seen), tensor
            if not is_made:
                self.sources[len(self._seen) - 1] = tensor
        return self._seen[id(tensor)][0]

    def intercept(self, call: Call, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        numbers = [*map(self.number, inputs)]
        outputs = self.proceed(call, inputs)
        made = [self.number(tensor, is_made=True) for tensor in outputs]
        self.steps.append(Step(call.op.name, call.attrs, call.input_places, numbers, made))
        return outputs


def record(function: Callable[..., Any], arguments: Sequence[Tensor]) -> Recording:
    with _Recorder() as recorder:
        numbers = [*map(recorder.number, arguments)]
        results = [*map(recorder.number, flatten(function(*arguments)))]
    return Recording(recorder.steps, recorder.sources, numbers, results)


def near_misses(whole: Recording, rng: np.random.Generator) -> Iterator[tuple[str, Recording]]:
    """Yield recordings with one change each. Many are not valid, which running them shows."""
    values = whole.values(*whole.given)
    names = {n: f"argument {whole.arguments.index(n)}" for n in whole.arguments}
    rank = max(len(tensor.shape) for tensor in values.values())
    yield "in float64", whole.in_double()
    for position, step in enumerate(whole.steps):
        where = f"step {position} ({step.op})"
        for index, number in enumerate(step.inputs):
            names.setdefault(number, f"the constant input {index} of {where}")
        for label, changed in _step_changes(whole, position, values, names):
            yield f"{where} {label}", changed
        names.update(dict.fromkeys(step.outputs, f"the result of {where}"))
    for number, tensor in whole.sources.items():
        if tensor.dtype in HANDLES or number not in names:
            continue
        if number not in whole.arguments:
            yield f"{names[number]} made an argument", replace(whole, arguments=[*whole.arguments, number])
        elif len(whole.arguments) > 1:
            yield (
                f"{names[number]} made constant",
                replace(whole, arguments=[n for n in whole.arguments if n != number]),
            )
        for label, array in _array_changes(np.asarray(tensor), tensor.dtype, number in whole.arguments, rank, rng):
            yield f"{names[number]} {label}", whole.with_source(number, array)


def _step_changes(
    whole: Recording, position: int, values: Mapping[int, Tensor], names: Mapping[int, str]
) -> Iterator[tuple[str, Recording]]:
    step = whole.steps[position]

    def is_like(one: int, other: int) -> bool:
        return one != other and (values[one].dtype, values[one].shape) == (values[other].dtype, values[other].shape)

    if unused := [number for number in step.outputs if number not in whole.results]:
        yield "with its result used elsewhere too", replace(whole, results=[*whole.results, unused[0]])
    for first, second in combinations(range(len(step.inputs)), 2):
        inputs = list(step.inputs)
        inputs[first], inputs[second] = inputs[second], inputs[first]
        if inputs != list(step.inputs) and values[inputs[first]].dtype is values[inputs[second]].dtype:
            yield f"with inputs {first} and {second} swapped", whole.with_step(position, inputs=inputs)
    for index, number in enumerate(step.inputs):
        options = {names[other]: (other, whole) for other in names if is_like(number, other)}
        if values[number].dtype.is_floating:
            fresh = max(values) + 1
            unrelated = adopt(np.asarray(np.flip(np.asarray(values[number])) * 0.75 + 0.125), values[number].dtype)
            wider = replace(whole, sources={**whole.sources, fresh: unrelated}, arguments=[*whole.arguments, fresh])
            options["an unrelated value"] = fresh, wider
        for name, (other, base) in options.items():
            inputs = [*step.inputs[:index], other, *step.inputs[index + 1 :]]
            yield f"with {name} as input {index}", base.with_step(position, inputs=inputs)
    is_simple = len(step.outputs) == 1 and all(isinstance(place, int) for place in step.places)
    for op in _look_alikes(step.op) if is_simple else ():
        yield f"made {op}", whole.with_step(position, op=op)
    for attr in find_op(step.op).signature.attrs:
        for value in _attr_changes(step.attrs[attr.name], attr.choices):
            yield f"with {attr.name}={value!r}", whole.with_step(position, attrs={**step.attrs, attr.name: value})


def _look_alikes(op: str) -> list[str]:
    def arity(name: str) -> tuple[int, int]:
        try:
            signature = find_op(name).signature
        except errors.NotFoundError:
            return -1, -1
        return len(signature.inputs), len(signature.outputs)

    own = [family for family in _FAMILIES if op in family]
    families = own or [family for family in _FAMILIES[:2] if arity(family[0]) == arity(op)]
    return [name for family in families for name in family if name != op and hasattr(raw_ops, name)]


def _attr_changes(value: Any, choices: Sequence[str]) -> list[Any]:
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, int | float):
        return [value + 1, value - 1]
    if isinstance(value, tuple) and value and all(isinstance(item, int) for item in value):
        return [(*value[:at], value[at] + 1, *value[at + 1 :]) for at in range(len(value))]
    return [choice for choice in choices if choice != value]


def _array_changes(
    array: Array, dtype: oprack.DType, is_argument: bool, rank: int, rng: np.random.Generator
) -> Iterator[tuple[str, Any]]:
    def with_element(at: int, value: Any) -> Array:
        changed = array.copy()
        changed.flat[at] = value
        return changed

    if dtype.is_integer and array.size <= 8:  # Most likely axes, sizes or paddings.
        for at in range(array.size):
            for step in (1, -1) if array.flat[at] or array.size == 1 else (1,):
                yield f"with element {at} {step:+}", with_element(at, int(array.flat[at]) + step)
        if array.ndim == 1:
            for first, second in combinations(range(array.size), 2):
                order = np.arange(array.size)
                order[[first, second]] = second, first
                yield f"with elements {first} and {second} swapped", array[order]
    elif dtype.is_floating and array.size:
        at = int(rng.integers(array.size))
        yield "negated", -array
        yield "made larger", array * 4
        for value in (np.nan, np.inf) if is_argument else (0.0, array.flat[at] * 1.01):
            yield f"with element {at} as {value}", with_element(at, value)
        yield "with axes in front", array.reshape((1,) * max(rank + 1 - array.ndim, 1) + array.shape)
        yield "with an axis behind", array[..., None]
        for axis in np.flatnonzero(np.array(array.shape) > 1):
            yield f"with one element along axis {axis}", array.take([0], axis)
