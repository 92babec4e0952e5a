"""The nested arguments and results of saved functions, with a spec for each tensor or composite tensor."""

from collections import namedtuple
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import oprack
from oprack import DType, Tensor, TensorShape, TensorSpec, TypeSpec, errors
from oprack.pack import provided, provided_names, require, structure
from oprack.pack.process import raise_if_signal
from oprack_savedmodel.formats.schema import Message
from oprack_savedmodel.formats.values import decode_dtype, decode_shape, decode_tensor

# The specs that files know by number. Any other is "registered", and known by its name.
SPEC_NUMBERS = {
    "SparseTensorSpec": 1,
    "IndexedSlicesSpec": 2,
    "RaggedTensorSpec": 3,
    "TensorArraySpec": 4,
    "DatasetSpec": 5,
    "IteratorSpec": 6,
    "OptionalSpec": 7,
    "VariableSpec": 9,
}
REGISTERED_SPEC = 12
_SPEC_NAMES = {number: name for name, number in SPEC_NUMBERS.items()}
_MAX_RAGGED_RANK = 64


class Sparse(NamedTuple):
    """The parts of a sparse tensor, which stand for it where the `sparse` pack is not installed."""

    indices: Any
    values: Any
    dense_shape: Any


class Ragged(NamedTuple):
    """The same for a ragged tensor. The outermost splits come first."""

    flat_values: Any
    nested_row_splits: Any


@dataclass(frozen=True)
class Foreign:
    """A value that oprack has no type for. A model that has one loads, and its other functions run."""

    kind: str


def decode_structure(value: Message) -> Any:
    kind = value.WhichOneof("kind")
    item = getattr(value, kind or "none_value")
    try:
        match kind:
            case None | "none_value":
                return None
            case "tensor_spec_value" | "bounded_tensor_spec_value":
                return TensorSpec(decode_shape(item.shape), decode_dtype(item.dtype), item.name or None)
            case "type_spec_value":
                return decode_composite(item)
            case "list_value":
                return [*map(decode_structure, item.values)]
            case "tuple_value":
                return (*map(decode_structure, item.values),)
            case "dict_value":
                return {key: decode_structure(item.fields[key]) for key in sorted(item.fields)}
            case "named_tuple_value":
                fields = tuple(pair.key for pair in item.values)
                return named_tuple(item.name, fields)(*[decode_structure(pair.value) for pair in item.values])
            case "tensor_shape_value":
                return TensorShape(decode_shape(item))
            case "tensor_dtype_value":
                return decode_dtype(item)
            case "tensor_value" | "numpy_value":
                return decode_tensor(item).numpy()
    except errors.UnimplementedError:
        return Foreign("tensor of an unknown type")
    return item


def decode_composite(spec: Message) -> Any:
    """Return a composite tensor's spec. A variable is passed as its handle."""
    name = _SPEC_NAMES.get(spec.type_spec_class) or spec.type_spec_class_name.removeprefix("tf.")
    state = decode_structure(spec.type_state)
    if name == "VariableSpec":
        return TensorSpec(None, oprack.resource)
    if name == "IteratorSpec" or any(isinstance(leaf, Foreign) for leaf in structure.leaves(state)):
        return Foreign(name)
    return composite_spec(name, state)


def composite_spec(name: str, state: Any) -> Any:
    parts = _parts(name, state)
    try:
        return structure.spec_class_named(name).deserialize(state)
    except (errors.OpError, TypeError, ValueError) as error:  # Its pack is absent, or cannot hold this state.
        raise_if_signal(error)
        return parts or Foreign(name or "composite tensor")


def _parts(name: str, state: Any) -> Sparse | Ragged | None:
    index = oprack.int64
    match name, state:
        case "SparseTensorSpec", (TensorShape() as shape, DType() as dtype):
            rank = shape.rank
            return Sparse(TensorSpec([None, rank], index), TensorSpec([None], dtype), TensorSpec([rank], index))
        case "RaggedTensorSpec", (TensorShape() as shape, DType() as dtype, int(depth), DType() as index):
            require(depth <= _MAX_RAGGED_RANK, f"a ragged tensor has more than {_MAX_RAGGED_RANK} ragged axes")
            inner = None if shape.rank is None else [None, *shape[depth + 1 :]]
            return Ragged(TensorSpec(inner, dtype), (TensorSpec([None], index),) * depth)
    return None


def parts_of(spec: TypeSpec) -> Sparse | Ragged | None:
    """Return the specs of a sparse or a ragged tensor's parts, as which a caller may also give it."""
    return _parts(type(spec).__name__, spec.serialize())


def specs_of(nest: Any) -> list[TensorSpec]:
    """Return the spec of each tensor in a nest, with those of a composite tensor's components in its place."""
    return [part for leaf in structure.leaves(nest) if isinstance(leaf, TypeSpec) for part in leaf.component_specs]


def filled(leaf: Any, tensors: Iterator[Tensor]) -> Any:
    """Return the value that a leaf of a function's results stands for, taking the tensors that it needs."""
    if isinstance(leaf, TensorSpec):
        return next(tensors)
    if not isinstance(leaf, TypeSpec):
        return leaf
    value, name = leaf.from_components([next(tensors) for _ in leaf.component_specs]), type(leaf).__name__
    has_form = name in provided_names("loaded_result") and structure.is_composite(value)
    return provided("loaded_result", name)(value) if has_form else value


def keyword_of(name: str) -> str:
    """Return the Python name by which TensorFlow knows, and orders, a keyword argument such as `hours-per-week`."""
    plain = "".join(character if character.isalnum() else "_" for character in name)
    return plain if plain[:1].isalpha() else f"arg_{plain}"


@lru_cache(256)
def named_tuple(name: str, fields: tuple[str, ...]) -> Any:
    # `rename` replaces all that is not an identifier, so none of the file's text can become code.
    result = namedtuple("Structure", fields, rename=True)  # type: ignore[misc]
    result.__name__ = result.__qualname__ = name if name.isidentifier() else "Structure"
    return result
