"""The one walk over trackable objects, by which modules, checkpoints and saved models find and name things."""

from __future__ import annotations

from collections import UserDict, deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType, SimpleNamespace
from typing import Any

from oprack._structure.containers import sorted_keys
from oprack._structure.state import VARIABLE_VALUE, handle_of
from oprack._structure.trackable import CHECKPOINT, Trackable, attributes_of, is_standard, slot_names
from oprack._structure.watching import unwatched
from oprack._values.tensor import BaseVariable, Tensor

DICTS = (dict, MappingProxyType, UserDict)  # Other mappings may load their items, as an .npz file does.
CONTAINERS = (list, tuple, deque, set, frozenset, *DICTS)
_SCALARS = frozenset({int, float, bool, str, bytes, type(None)})

Edge = tuple[str | None, Any]  # No name, if its container gives it none that another process would find it by.


@dataclass
class Node:
    """An object of a graph, which is a list of nodes with the root first. Numbers are places in that list."""

    value: Any = None  # The live object, in a graph that was walked and not read.
    path: str = ""  # The names along a shortest way from the root, escaped as in a checkpoint's keys.
    children: dict[str, int] = field(default_factory=dict)
    attributes: dict[str, str] = field(default_factory=dict)  # From the name of a tensor of its state to its key.
    slots: dict[tuple[int, str], int] = field(default_factory=dict)  # TensorFlow's, by variable and the slot's name.

    def key(self, name: str) -> str:
        """Return the key under which a checkpoint holds a tensor of this object's state."""
        return f"{self.path}/.ATTRIBUTES/{_escaped(name)}"


def walk(
    root: Any,
    is_wanted: Callable[[Any], object],
    save_type: str = CHECKPOINT,
    extra: Callable[[Any], Mapping[str, Any]] = lambda item: {},
) -> list[Node]:
    """Return, breadth first, the root and the objects on the ways from it to those that are wanted.

    `extra(item)` gives an object more children, or replaces some. A variable that no name leads to is a `ValueError`.
    """
    nodes, unnamed = [Node(_itself(root))], []
    places = {id(nodes[0].value): 0}
    for node in nodes:
        more = extra(node.value)  # It comes first, since tracing a function may give the object more attributes.
        edges = [edge for edge in edges_of(node.value, save_type) if edge[0] not in more]
        for name, child in [*edges, *_trackable(more.items())]:
            if name is None:
                unnamed.append((node.path, child))
                continue
            node.children[name] = places.setdefault(id(child), len(nodes))
            if node.children[name] == len(nodes):
                nodes.append(Node(child, f"{node.path}/{_escaped(name)}" if node is not nodes[0] else _escaped(name)))
    _refuse_hidden_state(unnamed, set(places), save_type)
    return _with_ancestors(nodes, [at for at, node in enumerate(nodes) if is_wanted(node.value)])


def edges_of(item: Any, save_type: str = CHECKPOINT) -> list[Edge]:
    """Return an object's children: what a `Trackable` names, a container's items, or any other's attributes."""
    if isinstance(item, BaseVariable):
        return []
    if isinstance(item, Trackable):
        return _trackable(item._trackable_children(save_type).items())
    if handle_of(item) is not None:
        return []
    edges = items_of(item)
    return [*edges, *_trackable(attributes_of(item).items())] if _is_open(item) else edges


def items_of(item: Any) -> list[Edge]:
    """Return the children that a container has as items, with a dict's in order of key."""
    edges: Iterable[Edge] = ()
    if isinstance(item, DICTS):
        edges = [(str(key) if isinstance(key, str | int) else None, item[key]) for key in sorted_keys(item)]
    elif isinstance(item, list | tuple | deque):
        numbered = [(str(at), child) for at, child in enumerate(item) if type(child) not in _SCALARS]
        edges = [*zip(getattr(item, "_fields", ()), item), *numbered]
    elif isinstance(item, set | frozenset):
        edges = [(None, child) for child in item]
    return _trackable(edges)


def is_trackable(item: Any) -> bool:
    """Say whether an object is state, or could lead to some."""
    if type(item) in _SCALARS:
        return False
    return isinstance(item, (Trackable, BaseVariable, *CONTAINERS)) or _is_open(item) or handle_of(item) is not None


def _trackable(edges: Iterable[Edge]) -> list[Edge]:
    return [(name, _itself(child)) for name, child in edges if is_trackable(child)]


def _itself(item: Any) -> Any:
    """Look through the wrappers of containers and of variables, so that each has one node."""
    if isinstance(item, Trackable) and item._should_act_as_resource_variable:
        return item._serialize_to_tensors()[VARIABLE_VALUE]
    return unwatched(item)


def _is_open(item: Any) -> bool:
    """Whether to look at its attributes. Those of loggers, threads, classes and functions lead everywhere."""
    kind = type(item)
    if isinstance(item, type | Tensor) or is_standard(kind):
        return kind is SimpleNamespace
    return hasattr(item, "__dict__") or bool(slot_names(kind))


def _escaped(name: str) -> str:
    return name.replace(".", "..").replace("/", ".S")


def _refuse_hidden_state(unnamed: list[tuple[str, Any]], seen: set[int], save_type: str) -> None:
    for path, item in unnamed:
        if id(item) not in seen:
            if isinstance(item, BaseVariable) or handle_of(item) is not None:
                raise ValueError(
                    f"{path or 'the root'} holds a variable or a table in a set, or under a key that is no string "
                    "or integer, so a checkpoint has no name for it"
                )
            seen.add(id(item))
            unnamed += [(path, child) for _, child in edges_of(item, save_type)]


def _with_ancestors(nodes: list[Node], wanted: list[int]) -> list[Node]:
    parents: list[list[int]] = [[] for _ in nodes]
    for at, node in enumerate(nodes):
        for child in node.children.values():
            parents[child].append(at)
    kept = {0}
    while wanted:
        if (at := wanted.pop()) not in kept:
            kept.add(at)
            wanted += parents[at]
    places = {old: new for new, old in enumerate(sorted(kept))}
    for at in places:
        nodes[at].children = {name: places[child] for name, child in nodes[at].children.items() if child in places}
    return [nodes[at] for at in places]
