"""`nest`: lists, tuples, named tuples, dicts and attrs classes, nested to any depth."""

import reprlib
from collections.abc import Callable, Sequence
from typing import Any

from oprack.pack import export
from oprack.pack import structure as nests


@export("nest.is_nested")
def is_nested(seq: Any) -> bool:
    """Say whether a value is a container that `flatten` opens. Strings, sets, arrays and tensors are not."""
    return nests.is_nested(seq)


@export("nest.flatten")
def flatten(structure: Any, expand_composites: bool = False) -> list[Any]:
    """Return the leaves, with dicts in order of key. `expand_composites` gives the tensors inside composite ones."""
    return nests.leaves(structure, expand_composites)


@export("nest.pack_sequence_as")
def pack_sequence_as(structure: Any, flat_sequence: Sequence[Any], expand_composites: bool = False) -> Any:
    """Return a nest like `structure` whose leaves are the items of `flat_sequence`."""
    if isinstance(flat_sequence, str | bytes) or not hasattr(flat_sequence, "__len__"):
        raise TypeError(f"flat_sequence must be a sequence, not {reprlib.repr(flat_sequence)}")
    return nests.flatten(structure, expand_composites)[1].unflatten(flat_sequence)


@export("nest.assert_same_structure")
def assert_same_structure(nest1: Any, nest2: Any, check_types: bool = True, expand_composites: bool = False) -> None:
    """Raise `ValueError` unless two nests differ only in their leaves, or `TypeError` if only in containers' types."""
    _leaves_alike(nests.flatten(nest1, expand_composites)[1], nest2, check_types, expand_composites)


@export("nest.map_structure")
def map_structure(
    func: Callable[..., Any], *structure: Any, check_types: bool = True, expand_composites: bool = False
) -> Any:
    """Call `func` with one leaf from each of several like nests, and return the results in the first one's form."""
    if not callable(func):
        raise TypeError(f"func must be callable, not {reprlib.repr(func)}")
    if not structure:
        raise ValueError("map_structure needs at least one structure")
    leaves, treedef = nests.flatten(structure[0], expand_composites)
    others = [_leaves_alike(treedef, other, check_types, expand_composites) for other in structure[1:]]
    return treedef.unflatten([func(*row) for row in zip(leaves, *others)])


def _leaves_alike(treedef: nests.TreeDef, other: Any, check_types: bool, expand_composites: bool) -> list[Any]:
    leaves = treedef.flatten_up_to(other, check_types, "the second structure")
    for leaf in leaves:
        if not nests.flatten(leaf, expand_composites)[1].is_leaf:
            raise ValueError(f"the second structure should be like {treedef}, but has {reprlib.repr(leaf)} for a leaf")
    return leaves
