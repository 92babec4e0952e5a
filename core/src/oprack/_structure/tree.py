"""The one walker of nests. `flatten` parts a nest into its leaves and a `TreeDef`, which is all the rest of it."""

from __future__ import annotations

import reprlib
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from oprack._structure.containers import Build, Keys, Opened, opener_of
from oprack._structure.core_specs import TensorSpec
from oprack._structure.type_spec import TypeSpec, composite_spec
from oprack._values.tensor import Tensor

Path: TypeAlias = tuple[Hashable, ...]  # The keys, field names and positions that lead from a nest's root to a leaf.
IsLeaf: TypeAlias = Callable[[Any], bool] | None


class TreeDef:
    """A nest without its leaves. Two are equal when their containers' types and keys, and composites' specs, are.

    `kind` is the container's type, the `TypeSpec` of an expanded composite, or None for a leaf. `keys` has a mapping's
    keys in sorted order or a record's fields, and is otherwise None. `children` has a `TreeDef` for each item.
    """

    __slots__ = ("_build", "children", "keys", "kind", "num_leaves")

    def __init__(self, kind: type | TypeSpec | None, keys: Keys, children: tuple[TreeDef, ...], build: Build) -> None:
        self.kind = kind
        self.keys = keys
        self.children = children
        self.num_leaves: int = 1 if kind is None else sum([child.num_leaves for child in children])
        self._build = build

    @property
    def is_leaf(self) -> bool:
        return self.kind is None

    def unflatten(self, leaves: Iterable[Any]) -> Any:
        """Return the nest with these leaves."""
        leaves = list(leaves)
        if len(leaves) != self.num_leaves:
            raise ValueError(f"the structure {self} has {self.num_leaves} leaves, but {len(leaves)} were given")
        return self._fill(iter(leaves))

    def _fill(self, leaves: Iterator[Any]) -> Any:
        if self.kind is None:
            return next(leaves)
        return self._build([next(leaves) if child is LEAF else child._fill(leaves) for child in self.children])

    def paths(self) -> list[Path]:
        """Return the path of each leaf."""
        if self.kind is None:
            return [()]
        return [(key, *rest) for key, child in self._items() for rest in child.paths()]

    def flatten_up_to(self, nest: Any, check_types: bool = False, name: str = "the structure") -> list[Any]:
        """Return what stands in `nest` where this has leaves, which may be nests themselves.

        Raises `ValueError` where lengths or keys differ. Without `check_types` a list may stand for a tuple, and any
        mapping for another. With it they raise `TypeError`. Messages call the nest `name`.
        """
        found: list[Any] = []
        self._match(nest, check_types, name, (), found)
        return found

    def _match(self, nest: Any, check_types: bool, name: str, path: Path, found: list[Any]) -> None:
        if self.kind is None:
            found.append(nest)
            return
        opened = _open(nest, isinstance(self.kind, TypeSpec))
        error = None if opened is None else self._mismatch(opened[0], opened[1], opened[2], check_types)
        if opened is None or error:
            message = f"{name}{format_path(path)} should be like {self}, but is {reprlib.repr(nest)}"
            raise (error or ValueError)(message)
        _, keys, items, _ = opened
        if keys is not None and self.keys is not None and keys != self.keys:  # Records with fields in another order.
            items = [items[keys.index(key)] for key in self.keys]
        for (key, child), item in zip(self._items(), items):
            child._match(item, check_types, name, (*path, key), found)

    def _mismatch(self, kind: Any, keys: Keys, items: Sequence[Any], check_types: bool) -> type[Exception] | None:
        """Return the class of the error for a container that cannot stand here."""
        own: Any = self.kind
        if isinstance(own, TypeSpec):
            return None if isinstance(kind, TypeSpec) and _related(own, kind) else ValueError
        is_mapping = issubclass(own, Mapping)
        if check_types and kind is not own:
            # Named tuples are often declared twice, and mappings are all read alike.
            twins = keys is not None and keys == self.keys and kind.__name__ == own.__name__
            if not (twins or (is_mapping and issubclass(kind, Mapping))):
                return TypeError
        if keys is not None and self.keys is not None:
            return None if {*keys} == {*self.keys} else ValueError
        return ValueError if is_mapping or issubclass(kind, Mapping) or len(items) != len(self.children) else None

    def _items(self) -> Iterator[tuple[Hashable, TreeDef]]:
        return zip(self.keys or range(len(self.children)), self.children)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TreeDef) and (
            self.kind == other.kind and self.keys == other.keys and self.children == other.children
        )

    def __hash__(self) -> int:
        return hash((self.kind, self.keys, self.children))

    def __copy__(self) -> TreeDef:
        return self

    def __deepcopy__(self, memo: object) -> TreeDef:
        return self

    def __repr__(self) -> str:
        kind = self.kind
        if not isinstance(kind, type):
            return "*" if kind is None else repr(kind)
        if issubclass(kind, Mapping):
            return "{" + ", ".join(f"{key!r}: {child}" for key, child in self._items()) + "}"
        if self.keys is not None:
            return f"{kind.__name__}({', '.join(f'{key}={child}' for key, child in self._items())})"
        items = ", ".join(map(repr, self.children))
        return f"({items}{',' * (len(self.children) == 1)})" if issubclass(kind, tuple) else f"[{items}]"


LEAF = TreeDef(None, None, (), list)


def _related(first: TypeSpec, second: TypeSpec) -> bool:
    return first.most_specific_common_supertype([second]) is not None


def _open(value: Any, expand_composites: bool) -> Opened | tuple[TypeSpec, None, Sequence[Any], Build] | None:
    if expand_composites:
        if isinstance(value, TypeSpec):
            return (
                None if isinstance(value, TensorSpec) else (value, None, value.component_specs, value.from_components)
            )
        if (spec := composite_spec(value)) is not None:
            return spec, None, spec.to_components(value), spec.from_components
    opener = opener_of(type(value))  # type: ignore[arg-type]
    return None if opener is None else opener(value)


def flatten(nest: Any, expand_composites: bool = False, is_leaf: IsLeaf = None) -> tuple[list[Any], TreeDef]:
    """Return a nest's leaves, with mappings in order of key, and its `TreeDef`. None is a leaf.

    With `expand_composites`, a composite tensor gives its component tensors and a composite's spec gives their specs.
    Either is rebuilt as a composite tensor. Whatever `is_leaf` accepts is not opened.
    """
    found: list[Any] = []
    return found, _walk(nest, expand_composites, is_leaf, found)


def _walk(nest: Any, expand_composites: bool, is_leaf: IsLeaf, found: list[Any]) -> TreeDef:
    opened = None if type(nest) is Tensor or (is_leaf and is_leaf(nest)) else _open(nest, expand_composites)
    if opened is None:
        found.append(nest)
        return LEAF
    kind, keys, items, build = opened
    return TreeDef(kind, keys, tuple([_walk(item, expand_composites, is_leaf, found) for item in items]), build)


def leaves(nest: Any, expand_composites: bool = False, is_leaf: IsLeaf = None) -> list[Any]:
    """Return the leaves that `flatten` does."""
    return flatten(nest, expand_composites, is_leaf)[0]


def is_nested(value: Any) -> bool:
    """Say whether a value is a container that `flatten` opens."""
    return opener_of(type(value)) is not None  # type: ignore[arg-type]


def map_structure(
    function: Callable[..., Any],
    nest: Any,
    /,
    *others: Any,
    expand_composites: bool = False,
    is_leaf: IsLeaf = None,
    check_types: bool = False,
) -> Any:
    """Return `nest` with `function(leaf, *parts)` for each leaf. The parts are what `others` have in its place."""
    found, treedef = flatten(nest, expand_composites, is_leaf)
    return treedef.unflatten(
        [function(*row) for row in zip(found, *[treedef.flatten_up_to(x, check_types) for x in others])]
    )


def format_path(path: Path) -> str:
    """Write a path as subscripts, such as `['a'][0]`."""
    return "".join(f"[{key!r}]" for key in path)
