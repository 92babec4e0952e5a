"""Values that are constant once the sizes are known, such as a shape, or a range that is as long as an axis."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oprack import DType
from oprack.pack import Array
from oprack.pack.process import cached_property
from oprack.pack.runtime import Call, adopt, array_of, unobserved
from oprack_graph.ir import Value, constant
from oprack_graph.symbolic.calls import as_integers, can_hold_sizes
from oprack_graph.symbolic.polynomials import Atom
from oprack_graph.symbolic.sizes import Size, derived, derived_atom
from oprack_graph.symbolic.structures import object_array


class Formula(Value):
    """Its array is computed when a program is bound to sizes, and not at each call. To a rule it is an input."""

    def __init__(self, dtype: DType, shape: tuple[Any, ...], content: Array | None, atom: Atom | None = None) -> None:
        super().__init__(dtype, shape)
        self._content, self._atom = content, atom

    @cached_property
    def atom(self) -> Atom:
        """What evaluates to the array."""
        if self._atom is not None:
            return self._atom
        assert self._content is not None
        return derived_atom(_Assemble(self.dtype, self._content.shape), tuple(self._content.flat))

    @cached_property
    def content(self) -> Array | None:
        """Its elements, if it is small enough to follow them."""
        if self._content is not None or not can_hold_sizes(self.dtype, self.shape):
            return self._content
        array = self.atom.hint
        items: list[Any] = [derived(_element, (self.atom, at)) for at in range(array.size)]
        return object_array([*map(bool, items)] if self.dtype.is_bool else items, array.shape)


def of_content(content: Array, dtype: DType) -> Value:
    """Return the value that has these integers and sizes as its elements."""
    if (array := as_integers(content, dtype)) is not None:
        return constant(adopt(array, dtype))
    return Formula(dtype, content.shape, content)


def content_of(value: Value) -> Array | None:
    if isinstance(value, Formula):
        return value.content
    if value.constant is None or not can_hold_sizes(value.dtype, value.shape):
        return None
    return array_of(value.constant).astype(object)


def is_fixed(value: Value) -> bool:
    """Say whether a value is the same in every call with the same sizes."""
    return value.constant is not None or isinstance(value, Formula)


def computed(call: Call, inputs: Sequence[Value], shapes: Sequence[tuple[Any, ...] | None]) -> list[Value]:
    """Return the outputs of a call on fixed values. One whose shape the check left open keeps that of this call."""
    constants = tuple([None if value.constant is None else array_of(value.constant) for value in inputs])
    arrays = derived_atom(_Execute(call, constants), tuple([x.atom for x in inputs if isinstance(x, Formula)]))
    outputs: list[Value] = []
    for at, (dtype, shape) in enumerate(zip(call.output_dtypes, shapes)):
        atom = derived_atom(operator.getitem, (arrays, at))
        if shape is None or any(size is None for size in shape):
            rank = operator.index(derived(np.ndim, (atom,)))
            shape = tuple([operator.index(derived(np.size, (atom, axis))) for axis in range(rank)])
        outputs.append(Formula(dtype, shape, None, atom))
    return outputs


def is_symbolic(shape: Sequence[Any]) -> bool:
    return Size in map(type, shape)


@dataclass(frozen=True)
class _Assemble:
    dtype: DType
    shape: tuple[int, ...]

    def __call__(self, *items: int) -> Array:
        return np.array(items, np.int64).astype(self.dtype.numpy).reshape(self.shape)


@dataclass(eq=False)
class _Execute:
    call: Call
    constants: tuple[Array | None, ...]

    def __call__(self, *arrays: Array) -> list[Array]:
        take = iter(arrays).__next__
        inputs = [take() if array is None else array for array in self.constants]
        with unobserved():
            return [*map(array_of, self.call.execute([*map(adopt, inputs, self.call.input_dtypes)]))]


def _element(array: Array, position: int) -> int:
    return int(array.item(position))
