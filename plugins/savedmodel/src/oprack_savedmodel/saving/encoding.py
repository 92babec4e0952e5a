"""Writes shapes, attrs and nested structures into messages."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from oprack import DType, Tensor, TensorShape, TensorSpec, TypeSpec, convert_to_tensor, errors
from oprack.pack.runtime import array_of
from oprack_savedmodel.formats.schema import MESSAGES, Message, TensorProto
from oprack_savedmodel.formats.structures import REGISTERED_SPEC, SPEC_NUMBERS

_FIELDS = {"int": "i", "float": "f", "bool": "b", "string": "s", "bytes": "s"}
_SCALARS = {bool: "bool_value", int: "int64_value", float: "float64_value", str: "string_value"}


def shape_fields(shape: Any) -> dict[str, Any]:
    shape = TensorShape(shape)
    if shape.rank is None:
        return {"unknown_rank": True}
    return {"dim": [{"size": -1 if size is None else size} for size in shape]}


def attr_fields(kind: str, value: Any, is_list: bool = False) -> dict[str, Any]:
    """Return the fields of an AttrValue. `kind` is spelt as in signatures, and a function is given by its name."""
    field = _FIELDS.get(kind, kind)
    return {"list": {field: [_item(kind, item) for item in value]}} if is_list else {field: _item(kind, value)}


def _item(kind: str, value: Any) -> Any:
    match kind:
        case "string":
            return value.encode(errors="surrogateescape")
        case "type":
            return value.as_datatype_enum
        case "shape":
            return shape_fields(value)
        case "tensor":
            return tensor_message(value)
        case "func":
            return {"name": value}
    return value


def tensor_message(tensor: Tensor) -> Message:
    return MESSAGES["TensorProto"].FromString(TensorProto.encode(array_of(tensor), tensor.dtype))


def structure_fields(value: Any) -> dict[str, Any]:
    """Return the fields of a StructuredValue."""
    if value is None:
        return {"none_value": {}}
    if type(value) in _SCALARS:
        return {_SCALARS[type(value)]: value}
    if isinstance(value, TensorSpec):
        fields = {"name": value.name or "", "shape": shape_fields(value.shape), "dtype": value.dtype.as_datatype_enum}
        return {"tensor_spec_value": fields}
    if isinstance(value, TypeSpec):
        return {"type_spec_value": type_spec_fields(value)}
    if isinstance(value, np.ndarray | np.generic):
        return {"numpy_value": tensor_message(convert_to_tensor(value))}
    if isinstance(value, TensorShape):
        return {"tensor_shape_value": shape_fields(value)}
    if isinstance(value, DType):
        return {"tensor_dtype_value": value.as_datatype_enum}
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return {"dict_value": {"fields": {key: _structure(item) for key, item in value.items()}}}
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        pairs = [{"key": key, "value": structure_fields(item)} for key, item in zip(value._fields, value)]
        return {"named_tuple_value": {"name": type(value).__name__, "values": pairs}}
    if isinstance(value, list | tuple):
        return {"list_value" if isinstance(value, list) else "tuple_value": {"values": [*map(structure_fields, value)]}}
    raise errors.UnimplementedError(f"{value!r:.60} cannot be saved as a function's argument or result")


def type_spec_fields(spec: TypeSpec) -> dict[str, Any]:
    name = type(spec).__name__
    return {
        "type_spec_class": SPEC_NUMBERS.get(name, REGISTERED_SPEC),
        "type_spec_class_name": name if name in SPEC_NUMBERS else f"tf.{name}",
        "type_state": structure_fields(spec.serialize()),
        "num_flat_components": len(spec.component_specs),
    }


def _structure(value: Any) -> Message:
    return MESSAGES["StructuredValue"](**structure_fields(value))
