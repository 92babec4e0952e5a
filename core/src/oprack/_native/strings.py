"""The two forms of a string tensor: an array of `bytes` for Python, and `oprack_string`s, the packed form, for C."""

from __future__ import annotations

from typing import Any

import numpy as np

from oprack import errors
from oprack._native.host import ffi, lib
from oprack._values.tensor import Array

_STRINGS = ffi.typeof("oprack_string[]")


def pack(array: Array) -> Any:
    """Return the packed form. No bytes are copied, so the array must outlive it."""
    strings = ffi.new(_STRINGS, array.size)
    wrong = lib.host_pack_strings(ffi.from_buffer(array), array.size, strings)
    if wrong >= 0:
        kind = type(array.flat[wrong]).__name__
        raise errors.InternalError(f"element {wrong} of a string tensor is a {kind}; kernels must return bytes")
    return strings


def unpack(strings: Any, shape: tuple[int, ...]) -> Array:
    array = np.empty(shape, object)
    if not lib.host_unpack_strings(strings, array.size, ffi.from_buffer(array)):
        raise errors.ResourceExhaustedError(f"out of memory for the {array.size:,} strings of a tensor")
    return array
