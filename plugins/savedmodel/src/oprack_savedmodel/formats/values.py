"""Types, shapes, tensors and attrs, as messages hold them."""

import keyword
from typing import Any

from oprack import DType, Tensor, as_dtype, errors
from oprack.pack.runtime import adopt
from oprack_savedmodel.formats.schema import Message, TensorProto

Shape = tuple[int | None, ...] | None

_REFERENCE = 100  # What TensorFlow 1 adds to the number of a type to mean a mutable tensor of it.
_KINDS = ("i", "s", "type", "shape", "f", "b", "tensor", "func")


def decode_dtype(number: int) -> DType:
    try:
        return as_dtype(number - _REFERENCE if number > _REFERENCE else number)
    except TypeError:
        raise errors.UnimplementedError(f"oprack has no type with TensorFlow's number {number}") from None


def decode_shape(shape: Message) -> Shape:
    return None if shape.unknown_rank else tuple(None if dim.size < 0 else dim.size for dim in shape.dim)


def decode_tensor(tensor: Message) -> Tensor:
    return adopt(*TensorProto.decode(tensor))


def decode_attr(attr: Message) -> Any:
    """Return an attr's value. That of a function is its name."""
    kind = attr.WhichOneof("value")
    if kind == "list":
        return [_decode_item(kind, item) for kind in _KINDS for item in getattr(attr.list, kind)]
    return [] if kind is None else _decode_item(kind, getattr(attr, kind))


def _decode_item(kind: str, item: Any) -> Any:
    if kind == "type":
        return decode_dtype(item)
    if kind == "shape":
        return decode_shape(item)
    if kind == "tensor":
        return decode_tensor(item)
    return item.name if kind == "func" else item


def stored_name(attr: str) -> str:
    """An attr whose name is a keyword of Python's, such as `lambda`, has an underscore after it only in Python."""
    return attr[:-1] if attr.endswith("_") and keyword.iskeyword(attr[:-1]) else attr
