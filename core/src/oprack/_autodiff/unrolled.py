"""A recipe's loops written out, for ops with one output and no lists. It halves the time of a tape over small ops.

For Mul it reads:

    def backward(t0, t1, grads, needed):
        grad = grads[0]
        if type(grad) is not Tensor:
            return general([t0, t1, None], grads, needed)
        r0 = r1 = None
        if needed[0]:
            r0 = f0(grad, t1)
            if r0 is not None and (type(r0) is not Tensor or r0._spec is not specs[0]):
                r0 = unbroadcast(r0, specs[0].shape)
        ...
        return r0, r1

    def capture(inputs, outputs):
        return bind(bind(backward, inputs[0]), inputs[1])

Each kept tensor is bound as a method's `self` is. A tape can take that apart, and keep no object for the call.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import compress
from types import MethodType
from typing import TYPE_CHECKING, Any

from oprack._ops import unbroadcast
from oprack._values.spec import Spec
from oprack._values.tensor import Tensor

if TYPE_CHECKING:
    from oprack._autodiff.recipe import Step


def is_simple(step: Step) -> bool:
    wheres = [*step.places, *(where for _, where in step.slots)]
    return bool(step.rule.inputs) and all(type(where) is int for where in wheres)


def unrolled(
    steps: Sequence[Step], specs: Sequence[Spec] | None, keeps: Sequence[bool], general: Callable[..., Any]
) -> Callable[..., Any]:
    """Return the recipe's `capture`. `specs` are the inputs', if the op broadcasts; `general` does the rest."""
    forms: Any = tuple((len(s.template), tuple(s.slots), s.needed_at, tuple(s.places), tuple(s.serves)) for s in steps)
    make = _compile(forms, specs is not None, tuple(keeps))
    return make(specs, general, *(value for step in steps for value in (step.function, *step.template[1:])))


@lru_cache(maxsize=1024)
def _compile(forms: tuple[Any, ...], broadcasts: bool, keeps: tuple[bool, ...]) -> Callable[..., Any]:
    count = len(keeps) - 1
    constants, body = [], []
    for number, (length, slots, needed_at, places, serves) in enumerate(forms):
        arguments = ["grad", *(f"c{number}_{position}" for position in range(1, length))]
        constants += [f"f{number}", *arguments[1:]]
        for position, index in slots:
            arguments[position] = f"t{index}"
        if needed_at:
            arguments[needed_at] = f"({''.join(f'needed[{index}], ' for index in places)})"
        targets = ", ".join(f"r{index}" if index in serves else "_" for index in places)
        body += [f"if {' or '.join(f'needed[{index}]' for index in serves)}:"]
        body += [f"    {targets} = f{number}({', '.join(arguments)})"]
        for i in serves if broadcasts else ():
            body += [f"    if r{i} is not None and (type(r{i}) is not Tensor or r{i}._spec is not specs[{i}]):"]
            body += [f"        r{i} = unbroadcast(r{i}, specs[{i}].shape) if needed[{i}] else None"]
    parameters, bound = "", "backward"
    for i in compress(range(len(keeps)), keeps):
        parameters, bound = f"{parameters}t{i}, ", f"bind({bound}, {'outputs[0]' if i == count else f'inputs[{i}]'})"
    saved = ", ".join(f"t{i}" if keep else "None" for i, keep in enumerate(keeps))
    results, lines = [f"r{index}" for index in range(count)], ("\n" + " " * 8).join(body)
    source = f"""
def make(specs, general, {", ".join(constants)}):
    def backward({parameters}grads, needed):
        grad = grads[0]
        if type(grad) is not Tensor:
            return general([{saved}], grads, needed)
        {" = ".join(results)} = None
        {lines}
        return {", ".join(results)},
    def capture(inputs, outputs):
        return {bound}
    return capture
"""
    scope: dict[str, Any] = {"Tensor": Tensor, "bind": MethodType, "unbroadcast": unbroadcast}
    exec(compile(source, "<gradient>", "exec"), scope)
    return scope["make"]
