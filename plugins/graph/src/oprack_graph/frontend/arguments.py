"""A function's arguments: which are tensors, what decides the trace, and whether they fit one."""

from __future__ import annotations

import inspect
import reprlib
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from oprack import Tensor, convert_to_tensor, errors
from oprack.pack import structure
from oprack.pack.runtime import array_of
from oprack.pack.staging import is_variable, signature_of
from oprack.pack.structure import TensorSpec, TreeDef, TypeSpec

_EXACT = frozenset([type(None), bool, int, str, bytes])


class Parameters:
    """Gives each call's arguments one form: a value for each parameter, in order."""

    def __init__(self, python_function: Callable[..., Any]) -> None:
        try:
            self.signature = signature_of(python_function)
        except ValueError:
            self.signature = signature_of(lambda *args, **kwargs: None)
        self.names = list(self.signature.parameters)
        is_plain = all(p.kind <= p.POSITIONAL_OR_KEYWORD for p in self.signature.parameters.values())
        self.positional = len(self.names) if is_plain else -1

    def values(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Sequence[Any]:
        if len(args) == self.positional and not kwargs:
            return args
        bound = self.signature.bind(*args, **kwargs)
        bound.apply_defaults()
        return tuple(bound.arguments.values())

    def bound(self, values: Sequence[Any]) -> inspect.BoundArguments:
        return inspect.BoundArguments(self.signature, OrderedDict(zip(self.names, values)))


class Pattern(NamedTuple):
    """One argument of a trace. A leaf is a `TypeSpec` where the graph has inputs, and otherwise a Python value."""

    treedef: TreeDef
    leaves: list[Any]

    @classmethod
    def of(cls, value: Any, name: str) -> Pattern:
        leaves, treedef = _flatten(value)
        return cls(treedef, [_named(_as_spec(leaf), name) for leaf in leaves])

    @property
    def specs(self) -> list[TypeSpec]:
        return [leaf for leaf in self.leaves if isinstance(leaf, TypeSpec)]

    def family(self) -> Hashable:
        """Return what two patterns share if they differ only in their specs."""
        return self.treedef, *[TypeSpec if isinstance(leaf, TypeSpec) else _static_key(leaf) for leaf in self.leaves]

    def widened(self, other: Pattern) -> Pattern | None:
        """Return the pattern that covers this and another of its family, or None if their types differ."""
        leaves = list(self.leaves)
        for at, (own, theirs) in enumerate(zip(self.leaves, other.leaves)):
            if isinstance(own, TypeSpec):
                leaves[at] = common = own.most_specific_common_supertype([theirs])
                if common is None or not (own.is_subtype_of(common) and theirs.is_subtype_of(common)):
                    return None
        return Pattern(self.treedef, leaves)

    def covers(self, other: Pattern) -> bool:
        return all(theirs.is_subtype_of(own) for own, theirs in zip(self.specs, other.specs))

    def conform(self, value: Any, name: str, tensors: list[Tensor]) -> None:
        """Collect the tensors of an argument, which must fit."""
        try:
            parts = [value] if self.treedef.is_leaf else self.treedef.flatten_up_to(value, name=name)
        except ValueError as error:
            raise TypeError(str(error)) from None
        for at, (expected, part) in enumerate(zip(self.leaves, parts)):
            if fault := _collect(expected, part, tensors):
                raise TypeError(f"{name}{structure.format_path(self.treedef.paths()[at])} {fault}")


class _Identity:
    """Keys an object that has no hash, such as a variable, and keeps it alive so that its id stays its own."""

    def __init__(self, target: object) -> None:
        self._target = target

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other._target is self._target

    def __hash__(self) -> int:
        return id(self._target)


def key_of(item: Any, tensors: list[Any]) -> Hashable:
    """Return all that a trace may depend on, and collect the graph's inputs. A spec among the arguments gives None."""
    kind: Any = type(item)
    if kind is Tensor:
        tensors.append(item)
        return item.dtype, array_of(item).shape
    if kind in _EXACT:
        return kind, item
    # The usual containers are keyed without a `TreeDef`, which takes three times as long to make and to compare.
    if kind is tuple or kind is list:
        return kind, *[key_of(each, tensors) for each in item]
    if kind is dict:
        return kind, *[(key, key_of(item[key], tensors)) for key in structure.sorted_keys(item)]
    if kind is np.ndarray:
        return key_of(convert_to_tensor(item), tensors)
    if kind is not range and structure.is_nested(item):
        leaves, treedef = _flatten(item)
        return treedef, *[key_of(leaf, tensors) for leaf in leaves]
    if isinstance(item, TypeSpec):
        spec = item
        tensors.append(None)
    elif structure.is_composite(item):
        spec = structure.type_spec_from_value(item)
        tensors += spec.to_components(item)
    elif _is_data(item):
        tensors.append(tensor := convert_to_tensor(item))
        spec = TensorSpec.from_tensor(tensor)
    else:
        return _static_key(item)
    if isinstance(spec, TensorSpec):
        return spec.dtype, None if spec.shape.rank is None else tuple(spec.shape)
    return spec


def _flatten(nest: Any) -> tuple[list[Any], TreeDef]:
    return structure.flatten(nest, is_leaf=range.__instancecheck__)


def _is_data(item: Any) -> bool:
    """Say whether it converts to a tensor by itself. Such an object may change, so it cannot be part of a trace."""
    kind = type(item)
    return (hasattr(kind, "__array__") or hasattr(kind, "__tf_tensor__")) and not is_variable(item)


def _static_key(item: Any) -> Hashable:
    kind: Any = type(item)
    if isinstance(item, float | complex):
        return kind, repr(item)  # It tells 0.0 from -0.0, and NaN equals itself.
    if isinstance(item, set):
        return kind, frozenset(item)
    if is_variable(item):
        return _Identity(item)
    try:
        hash(item)
    except TypeError:
        return _Identity(item)
    return kind, item


def _as_spec(leaf: Any) -> Any:
    return structure.type_spec_from_value(leaf) if structure.is_composite(leaf) or _is_data(leaf) else leaf


def _named(leaf: Any, name: str) -> Any:
    return TensorSpec.from_spec(leaf, leaf.name or name) if isinstance(leaf, TensorSpec) else leaf


def _collect(expected: Any, item: Any, tensors: list[Tensor]) -> str | None:
    """Add the tensors of a leaf, or say why it does not fit."""
    if isinstance(expected, TensorSpec):
        return _collect_tensor(expected, item, tensors)
    if not isinstance(expected, TypeSpec):
        is_same = key_of(item, []) == key_of(expected, [])
        return None if is_same else f"was {reprlib.repr(expected)} in the trace, so it cannot be {reprlib.repr(item)}"
    if not expected.is_compatible_with(item) or isinstance(item, TypeSpec):
        found = structure.type_spec_from_value(item) if structure.is_composite(item) else reprlib.repr(item)
        return f"must fit {expected}, but is {found}"
    tensors += expected.to_components(item)
    return None


def _collect_tensor(spec: TensorSpec, item: Any, tensors: list[Tensor]) -> str | None:
    if type(item) is Tensor and item.dtype is spec.dtype and spec.shape.rank == len(shape := array_of(item).shape):
        for wanted, size in zip(spec.shape, shape):  # The usual case, done quickly.
            if wanted != size and wanted is not None:
                break
        else:
            tensors.append(item)
            return None
    try:
        tensor = item if type(item) is Tensor else convert_to_tensor(item, spec.dtype)
    except (errors.InvalidArgumentError, TypeError, ValueError) as error:
        return f"must fit {spec}: {error}"
    if tensor.dtype is not spec.dtype or not spec.shape.is_compatible_with(tensor.shape):
        return f"must fit {spec}, but has shape {tensor.shape} and dtype {tensor.dtype}"
    tensors.append(tensor)
    return None
