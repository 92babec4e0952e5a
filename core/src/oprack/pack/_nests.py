"""The short forms of the walker of nests, which `runtime` offers."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

from oprack._structure import tree


def flatten(nest: Any) -> list[Any]:
    """Return a nest's leaves. `oprack.pack.structure` has more."""
    return tree.leaves(nest)


def unflatten(nest: Any, leaves: Iterable[Any]) -> Any:
    """Return the first of `leaves` in the structure of `nest`."""
    treedef = tree.flatten(nest)[1]
    return treedef.unflatten(islice(leaves, treedef.num_leaves))


def map_leaves(function: Callable[[Any], Any], nest: Any) -> Any:
    """Return the same structure with `function` applied to each leaf. Dicts are visited in order of key."""
    return tree.map_structure(function, nest)
