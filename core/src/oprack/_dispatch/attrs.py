"""Validates attr values, and gives each kind one form."""

from __future__ import annotations

import numbers
import operator
import reprlib
from collections.abc import Callable
from typing import Any

import numpy as np

from oprack import errors
from oprack._process.signals import raise_if_signal
from oprack._registry.signature import REQUIRED, Attr, Signature
from oprack._values.convert import ArgumentTypeError, ArgumentValueError, convert
from oprack._values.dtypes import as_dtype
from oprack._values.shape import TensorShape


def _int(value: Any) -> int:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    number = operator.index(value)
    if not -(2**63) <= number < 2**63:
        raise TypeError
    return int(number)


def _float(value: Any) -> float:
    if isinstance(value, str | bytes) or not (isinstance(value, numbers.Real) or np.ndim(value) == 0):
        raise TypeError
    with np.errstate(over="ignore"):
        return float(np.float32(float(value)))  # As in TensorFlow, whose graphs store no more.


def _bool(value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError
    return bool(value)


def _bytes(value: Any) -> bytes:
    if not isinstance(value, str | bytes):
        raise TypeError
    return value.encode(errors="surrogateescape") if isinstance(value, str) else bytes(value)


def _shape(value: Any) -> tuple[int | None, ...] | None:
    shape = TensorShape(value)
    if shape.rank is None:
        return None
    if any(size is not None and size < -1 for size in shape):
        raise TypeError
    return tuple(None if size in (None, -1) else _int(size) for size in shape)


_KINDS: dict[str, tuple[Callable[[Any], Any], str]] = {
    "int": (_int, "a 64-bit int"),
    "float": (_float, "a float"),
    "bool": (_bool, "a bool"),
    "string": (lambda value: _bytes(value).decode(errors="surrogateescape"), "a string"),
    "bytes": (_bytes, "a string"),
    "type": (as_dtype, "a dtype"),
    "shape": (_shape, "a shape"),
    "tensor": (convert, "a tensor"),
    "func": (lambda value: value, "a function"),
}


def normalize_attr(signature: Signature, attr: Attr, value: Any) -> Any:
    """Return the value that checks and kernels see. Lists become tuples, and None stands for the default."""
    if value is None and attr.default is not REQUIRED:
        value = attr.default
    if not attr.is_list:
        return _normalize_item(signature, attr, value)
    if not isinstance(value, list | tuple | range) and not getattr(value, "ndim", 0):
        raise ArgumentTypeError(f"{attr.name} must be a list, not {reprlib.repr(value)}")
    return tuple([_normalize_item(signature, attr, item) for item in value])


def _normalize_item(signature: Signature, attr: Attr, value: Any) -> Any:
    normalize, noun = _KINDS[attr.kind]
    try:
        item = normalize(value)
    except (TypeError, ValueError, OverflowError) as error:
        raise_if_signal(error)
        subject = f"each item of {attr.name}" if attr.is_list else attr.name
        raise ArgumentTypeError(f"{subject} must be {noun}, not {reprlib.repr(value)}") from None
    if attr.choices and item not in attr.choices:
        raise ArgumentValueError(f"{attr.name} must be {' or '.join(map(repr, attr.choices))}, not {item!r}")
    if attr.minimum is not None and item < attr.minimum:
        raise errors.InvalidArgumentError(f"{attr.name} must be at least {attr.minimum}, not {item}")
    if attr.kind == "type" and item not in signature.allowed(attr.name):
        raise ArgumentTypeError(f"{attr.name} cannot be {item}; it may be {signature.allowed(attr.name)}")
    return item
