"""The nested arguments and results of saved functions, with a `TensorSpec` for each tensor."""

from collections import namedtuple
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import oprack
from oprack import DType, TensorShape
from oprack.pack import require
from oprack_graph.frontend.spec import TensorSpec
from oprack_savedmodel.formats.schema import Message
from oprack_savedmodel.formats.values import decode_dtype, decode_shape, decode_tensor

_SPARSE, _RAGGED, _VARIABLE = 1, 3, 9
_MAX_RAGGED_RANK = 64


class Sparse(NamedTuple):
    """The parts of a sparse tensor."""

    indices: Any
    values: Any
    dense_shape: Any


class Ragged(NamedTuple):
    """The parts of a ragged tensor. The outermost splits come first."""

    flat_values: Any
    nested_row_splits: Any


@dataclass(frozen=True)
class Foreign:
    """Any other of TensorFlow's composite values. A model that has one loads, and its other functions run."""

    kind: str


def decode_structure(value: Message) -> Any:
    kind = value.WhichOneof("kind")
    item = getattr(value, kind or "none_value")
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
            return _named_tuple(item.name, fields)(*[decode_structure(pair.value) for pair in item.values])
        case "tensor_shape_value":
            return TensorShape(decode_shape(item))
        case "tensor_dtype_value":
            return decode_dtype(item)
        case "tensor_value" | "numpy_value":
            return decode_tensor(item).numpy()
    return item


def decode_composite(spec: Message) -> Any:
    """Return the specs of the tensors that a sparse tensor, a ragged one or a variable is passed as."""
    index = oprack.int64
    match spec.type_spec_class, decode_structure(spec.type_state):
        case kind, (TensorShape() as shape, DType() as dtype) if kind == _SPARSE:
            rank = shape.rank
            return Sparse(TensorSpec([None, rank], index), TensorSpec([None], dtype), TensorSpec([rank], index))
        case kind, (TensorShape() as shape, DType() as dtype, int(depth), DType() as index) if kind == _RAGGED:
            require(depth <= _MAX_RAGGED_RANK, f"a ragged tensor has more than {_MAX_RAGGED_RANK} ragged axes")
            inner = None if shape.rank is None else [None, *shape[depth + 1 :]]
            return Ragged(TensorSpec(inner, dtype), (TensorSpec([None], index),) * depth)
        case kind, _ if kind == _VARIABLE:
            return TensorSpec(None, oprack.resource)
    return Foreign(spec.type_spec_class_name or "composite tensor")


@lru_cache(256)
def _named_tuple(name: str, fields: tuple[str, ...]) -> Any:
    # `rename` replaces all that is not an identifier, so none of the file's text can become code.
    result = namedtuple("Structure", fields, rename=True)  # type: ignore[misc]
    result.__name__ = result.__qualname__ = name if name.isidentifier() else "Structure"
    return result
