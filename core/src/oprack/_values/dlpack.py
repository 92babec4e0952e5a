"""DLPack in both directions. NumPy owns the capsules and runs their deleters."""

from __future__ import annotations

import ctypes
from typing import TYPE_CHECKING, Any

import numpy as np

from oprack._process.signals import raise_if_signal
from oprack._values.dtypes import NUMBERS, DType, bfloat16, bool_

if TYPE_CHECKING:
    from oprack._values.tensor import Array

# NumPy does not know DLPack's bfloat type, so such data crosses as 16-bit integers with the code rewritten.
_UNSIGNED, _BFLOAT = 1, 4
# Where the type code lies: after the tensor's address, device and rank, and after a versioned capsule's header.
_CODE_OFFSETS = {b"dltensor": 20, b"dltensor_versioned": 32 + 20}

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def to_capsule(array: Array, dtype: DType, **options: Any) -> Any:
    if dtype not in NUMBERS | bool_:
        raise BufferError(f"DLPack cannot carry a {dtype} tensor")
    array = array.view(np.uint16 if dtype is bfloat16 else array.dtype)
    if (options.get("max_version") or (0, 0))[0] >= 1:
        array.flags.writeable = False
    elif not array.flags.writeable:  # Before version 1 a capsule cannot say "read-only".
        array = array.copy()
    capsule = array.__dlpack__(**options)
    if dtype is bfloat16:
        _type_code(capsule).value = _BFLOAT
    return capsule


def shared_array(source: Any) -> Array:
    """Return a view of an object that has `__dlpack__`, or of a capsule."""
    if hasattr(source, "__dlpack__"):
        try:
            source = source.__dlpack__(max_version=(1, 0))
        except TypeError as error:
            raise_if_signal(error)
            source = source.__dlpack__()
    code = _type_code(source)
    if code.value != _BFLOAT:
        return np.from_dlpack(_Producer(source))
    storage = bfloat16.numpy
    code.value = _UNSIGNED
    return np.from_dlpack(_Producer(source)).view(storage)


def _type_code(capsule: Any) -> ctypes.c_uint8:
    if type(capsule).__name__ != "PyCapsule":
        raise TypeError(f"from_dlpack needs a capsule or an object with __dlpack__, not {type(capsule).__name__}")
    name = _capsule_name(capsule)
    if name not in _CODE_OFFSETS:
        raise ValueError(f"the capsule is named {name!r}: it is not from DLPack, or has been consumed already")
    return ctypes.c_uint8.from_address(_capsule_pointer(capsule, name) + _CODE_OFFSETS[name])


class _Producer:
    """Hands NumPy a capsule that is already made."""

    def __init__(self, capsule: Any) -> None:
        self._capsule = capsule

    def __dlpack__(self, **options: Any) -> Any:
        return self._capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return 1, 0
