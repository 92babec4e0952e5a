"""The small functions that emitted programs call."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np

from oprack import DType, Tensor, errors, string
from oprack.pack import Array, Spec, runtime
from oprack.pack.process import raise_if_signal
from oprack.pack.runtime import DeclinedError, Plan, Slot, adopt, array_of, reraise, spec_of, view_of
from oprack_graph.backends.python.source import FIRST_LINE
from oprack_graph.failures import blame
from oprack_graph.lowering.memory import lay_out
from oprack_graph.symbolic.structures import substituted

Held = Array | Tensor  # What a program holds a value as. Only strings are ever tensors, which keeps them packed.


def as_array(held: Held) -> Array:
    return array_of(held) if type(held) is Tensor else held  # type: ignore[return-value]


def reshape_strings(held: Held, shape: tuple[int, ...]) -> Held:
    return view_of(held, spec_of(string, shape)) if isinstance(held, Tensor) else held.reshape(shape)


def as_tensor(held: Held, dtype: DType) -> Tensor:
    return held if isinstance(held, Tensor) else adopt(held, dtype)


def as_tuple(*sizes: int) -> tuple[int, ...]:
    return sizes


@dataclass(frozen=True)
class Describer:
    dtype: DType

    def __call__(self, *shape: int) -> Spec:
        return spec_of(self.dtype, shape)


@dataclass(frozen=True)
class Allocator:
    dtype: DType

    def __call__(self, *shape: int) -> Callable[[], Array]:
        return runtime.NativeSteps.allocator(spec_of(self.dtype, shape))


@dataclass(frozen=True)
class Substitution:
    """Gives a structure with integers in place of its sizes, in their order."""

    key: Hashable
    structure: Any = field(compare=False)

    def __call__(self, *sizes: int) -> Any:
        remaining = iter(sizes)
        return substituted(self.structure, lambda _: next(remaining))


@dataclass(eq=False)
class Layout:
    """Gives the offsets of the buffers, and last the size of the arena, from their distinct sizes."""

    below: Sequence[Sequence[int]]
    which: Sequence[int]

    def __call__(self, *sizes: int) -> list[int]:
        return lay_out(self.below, self.which, sizes)


@dataclass(eq=False)
class Resizer:
    """Prepares a run of C kernels for other sizes, in one call."""

    steps: runtime.NativeSteps
    numbers: Array
    positions: Array  # Of the numbers that differ.
    which: Array  # Where each of those is among the offsets and the sizes.

    def __call__(self, offsets: list[int], *sizes: int) -> Callable[[int, list[Any]], int]:
        numbers = self.numbers.copy()
        numbers[self.positions] = np.array([*offsets, *sizes], np.int64)[self.which]
        return self.steps.resized(numbers)


@dataclass(frozen=True)
class KernelArguments:
    """Gives a Python kernel's function and arguments, if they are laid out as the program expects."""

    slots: tuple[tuple[int, str], ...]
    count: int

    @classmethod
    def like(cls, template: Sequence[Any]) -> KernelArguments:
        return cls(tuple([(at, repr(item)) for at, item in enumerate(template) if type(item) is Slot]), len(template))

    def __call__(self, plan: Plan) -> tuple[Any, ...]:
        if (bound := plan.bound) is None or self.like(bound[1]) != self:
            raise DeclinedError("another kernel takes these sizes")
        return bound[0], *bound[1]


def take_arena(idle: list[Any], size: int) -> Any:
    try:
        if len(arena := idle.pop()) >= size:
            return arena
        size = max(size, len(arena) * 5 // 4)  # Shapes that grow would otherwise take fresh pages at each call.
        del arena
    except IndexError as error:
        raise_if_signal(error)
    try:
        return runtime.NativeSteps.arena(size)
    except (MemoryError, ValueError) as error:
        raise_if_signal(error)
        raise errors.ResourceExhaustedError(f"the graph needs {size:,} bytes for its intermediate results") from None


def refuse_none() -> NoReturn:
    raise errors.InternalError("the kernel returned None")


def refuse_shape(is_read: bool, array: Held, shape: tuple[int, ...]) -> NoReturn:
    if is_read:
        raise errors.AbortedError("another thread gave the variable a new shape while the function was running")
    raise errors.InternalError(f"the kernel's result has shape {array.shape}, but the check said {shape}")


def check_run(steps: runtime.NativeSteps, names: Sequence[str], progress: int) -> None:
    """Raise the error of a run that failed. One that only paused, so that signals are seen, goes on."""
    if progress < 0:
        position, error = steps.failure_in(progress)
        raise blame(error, names[position])


def fail(culprits: Mapping[int, tuple[str, str]], error: Exception) -> NoReturn:
    """Raise an error again, with the names of the op and the node whose line it came from."""
    raise_if_signal(error)
    assert error.__traceback__ is not None
    name, op = culprits.get(error.__traceback__.tb_lineno - FIRST_LINE, ("", ""))
    try:
        if op:
            reraise(op, error)
        raise error
    except Exception as named:
        if name:
            blame(named, name)
        raise
