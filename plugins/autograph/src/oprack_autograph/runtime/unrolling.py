"""Whether a `for` over a tensor of known length is unrolled, which its first iteration shows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from types import FunctionType
from typing import Any

from oprack import Tensor
from oprack.pack import structure
from oprack.pack.runtime import Call, Interceptor, SymbolicTensor
from oprack_autograph.runtime.state import State, Unset

MAX_UNROLLED_OPS = 1000


class FirstIteration(Interceptor):
    def __init__(self, body: FunctionType, state: State) -> None:
        self._ops = 0
        self._lengths = [(container, len(container)) for container in _containers(body)]
        self._forms = {
            slot: _paths(value)
            for slot in state.carried
            if (value := slot.get()) is not None and not isinstance(value, Unset) and structure.is_nested(value)
        }

    def intercept(self, call: Call, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        self._ops += 1
        return self.proceed(call, inputs)

    def is_cheap_to_repeat(self, times: int) -> bool:
        return self._ops * times <= MAX_UNROLLED_OPS

    def needs_python(self) -> bool:
        """Say whether the body collects tensors in a Python container, which a graph's loop could not."""
        grown = [container for container, length in self._lengths if len(container) > length]
        has_tensors = any(isinstance(leaf, SymbolicTensor) for leaf in structure.leaves(grown, expand_composites=True))
        return has_tensors or any(_paths(slot.get()) != paths for slot, paths in self._forms.items())


def _paths(nest: Any) -> list[tuple[object, ...]]:
    return structure.flatten(nest)[1].paths()


def _containers(body: FunctionType) -> Iterator[list[Any] | dict[Any, Any]]:
    """Yield the lists and dicts that a body names, and those directly inside what it names."""
    named = [body.__globals__[name] for name in body.__code__.co_names if name in body.__globals__]
    for cell in body.__closure__ or ():
        try:
            named.append(cell.cell_contents)
        except ValueError:
            continue
    for value in named:
        inner = value if isinstance(value, list | tuple) else value.values() if isinstance(value, dict) else None
        attributes = getattr(value, "__dict__", {}).values() if inner is None else ()
        yield from (each for each in (value, *(inner or ()), *attributes) if isinstance(each, list | dict))
