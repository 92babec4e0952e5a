"""Whether ops run or are traced, and in what order. A graph keeps the order of the program, so little is needed."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import oprack
from oprack import raw_ops
from oprack.pack import staging, structure
from oprack.pack.api import Like, Name, public
from oprack.pack.runtime import SymbolicTensor, unobserved


@public()
def executing_eagerly() -> bool:
    """Say whether ops run at once, as they do except while a function is traced."""
    return not staging.is_tracing()


@public()
def inside_function() -> bool:
    """Say whether a function is being traced."""
    return staging.is_tracing()


@public()
def is_symbolic_tensor(tensor: Any) -> bool:
    """Say whether a value is a tensor of a graph, which has no elements until that runs."""
    return isinstance(tensor, SymbolicTensor) and not tensor.device


@public()
@contextmanager
def init_scope() -> Iterator[None]:
    """Run the ops inside a `with` block at once, even while a function is traced. Tapes outside do not see them."""
    with unobserved():
        yield


@public()
@contextmanager
def control_dependencies(control_inputs: Iterable[Any] | None) -> Iterator[None]:
    """Run the ops inside a `with` block after `control_inputs`. They always do, since effects keep their order."""
    for item in control_inputs or ():
        if callable(item) and not staging.is_tracing():
            item()
    yield


@public()
def group(*inputs: Any, name: Name = None) -> None:
    """Do nothing: the ops that made `inputs` have run, or will before any later effect."""


@public()
def no_op(name: Name = None) -> None:
    """Do nothing."""


@public()
def tuple_(tensors: Sequence[Any], control_inputs: Any = None, name: Name = None) -> list[Any]:
    """Return a list of the tensors. None and composite tensors stay as they are."""
    return [x if x is None or structure.is_composite(x) else oprack.convert_to_tensor(x) for x in tensors]


@public("", "debugging")
def Assert(condition: Like, data: Sequence[Any], summarize: int | None = None, name: Name = None) -> None:
    """Raise `InvalidArgumentError` if the condition is false, showing the first `summarize` elements of each datum."""
    raw_ops.Assert(condition=condition, data=list(data), summarize=3 if summarize is None else summarize)
