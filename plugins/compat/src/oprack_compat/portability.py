"""The namespace `compat`: helpers with which programs span versions of Python and of their libraries."""

import numbers
import os
from datetime import date
from typing import Any

import numpy as np

from oprack import TensorShape
from oprack.pack import export
from oprack.pack.api import public


@public("compat")
def as_bytes(bytes_or_text: bytes | bytearray | str, encoding: str = "utf-8") -> bytes:
    """Encode text, and return bytes as they are."""
    return bytes_or_text.encode(encoding) if isinstance(bytes_or_text, str) else bytes(memoryview(bytes_or_text))


@export("compat.as_text")
@public("compat")
def as_str(bytes_or_text: bytes | str, encoding: str = "utf-8") -> str:
    """Decode bytes, and return text as it is."""
    return bytes_or_text if isinstance(bytes_or_text, str) else str(bytes_or_text, encoding)


@public("compat")
def as_str_any(value: Any, encoding: str = "utf-8") -> str:
    """Decode bytes, and give any other value to `str`."""
    return as_str(value, encoding) if isinstance(value, bytes) else str(value)


@public("compat")
def path_to_str(path: Any) -> Any:
    """Return a path object as text, and anything else as it is."""
    return as_str_any(os.fspath(path)) if isinstance(path, os.PathLike) else path


@public("compat")
def dimension_value(dimension: int | None) -> int | None:
    """Return the size of an axis as it is: shapes hold plain numbers here."""
    return dimension


@public("compat")
def dimension_at_index(shape: TensorShape, index: int) -> int | None:
    """Return the size of one axis of a shape, or None if it is unknown."""
    size: int | None = shape[index]
    return size


@public("compat")
def forward_compatible(year: int, month: int, day: int) -> bool:
    """Say whether a date is past, so that what a program held back until then may be used."""
    return date(year, month, day) < date.today()


export("compat.bytes_or_text_types")((bytes, str))
export("compat.integral_types")((numbers.Integral, np.integer))
export("compat.real_types")((numbers.Real, np.integer, np.floating))
export("compat.complex_types")((numbers.Complex, np.number))
