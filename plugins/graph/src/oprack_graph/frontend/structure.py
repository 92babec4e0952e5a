"""Between a nest of results and the flat tensors that a graph returns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oprack import IndexedSlices, Tensor, convert_to_tensor
from oprack.pack.runtime import map_leaves

# A form is the nest with None, or the number of its tensors, for each leaf: two or three for `IndexedSlices`.
DENSE = 1


def split(nest: Any) -> tuple[Any, list[Tensor]]:
    """Return a nest's form and its tensors. Variables are read, and numbers become tensors."""
    tensors: list[Tensor] = []

    def take(leaf: Any) -> int | None:
        if leaf is None:
            return None
        parts = [leaf.values, leaf.indices, leaf.dense_shape] if isinstance(leaf, IndexedSlices) else [leaf]
        present = [convert_to_tensor(part) for part in parts if part is not None]
        tensors.extend(present)
        return len(present)

    return map_leaves(take, nest), tensors


def join(form: Any, tensors: Sequence[Tensor]) -> Any:
    if form is DENSE:
        return tensors[0]
    take = iter(tensors).__next__
    return map_leaves(lambda n: n and (take() if n == DENSE else IndexedSlices(*[take() for _ in range(n)])), form)
