"""Writes nests of arrays as bytes, for saved positions, cache files and saved datasets. Reading runs no code.

The bytes are a header (a mark, the version, and the length of the JSON), JSON, and then the blobs that it points to.
In the JSON, an object has one key, which names its kind.
"""

from __future__ import annotations

import dataclasses
import json
import struct
from typing import Any

import numpy as np

import oprack
from oprack import DType, errors
from oprack.pack import Array, provided, provided_names
from oprack.pack.process import raise_if_signal
from oprack_data.runtime.pipeline import Failure, Pipeline

VERSION = 1
_MARK = b"oprack-data"
_HEADER = struct.Struct(f"<{len(_MARK)}sBQ")


def encode(value: Any) -> bytes:
    blobs = bytearray()

    def blob(data: bytes) -> list[int]:
        blobs.extend(data)
        return [len(blobs) - len(data), len(blobs)]

    def write(value: Any) -> Any:
        match value:
            case None | int() | float() | str():
                return value
            case bytes():
                return {"bytes": blob(value)}
            case np.ndarray() if value.dtype.hasobject:
                return {"objects": [value.shape, write(value.ravel().tolist())]}
            case np.ndarray():
                return {"array": [oprack.as_dtype(value.dtype).name, value.shape, blob(value.tobytes())]}
            case Failure(error):
                return {
                    "error": [error.error_code if isinstance(error, errors.OpError) else errors.UNKNOWN, str(error)]
                }
            case Pipeline(held=held, dtypes=dtypes) if held is not None:
                return {"dataset": [[dtype.name for dtype in dtypes], write(held)]}
            case Pipeline():
                raise errors.UnimplementedError(
                    "an element that is a dataset cannot be stored, unless it is a window; "
                    "make it inside the function of flat_map or interleave"
                )
            case _ if type(value) is list or type(value) is tuple:
                return [*map(write, value)]
            case dict():
                return {"dict": [[key, write(item)] for key, item in value.items()]}
            case DType():
                return {"dtype": value.name}
        if fields := fields_of(value):
            return {"variant": write(fields)}
        raise errors.UnimplementedError(f"an element that holds {type(value).__name__} objects cannot be stored")

    text = json.dumps(write(value), separators=(",", ":")).encode()
    return b"".join([_HEADER.pack(_MARK, VERSION, len(text)), text, blobs])


def decode(data: bytes, what: str) -> Any:
    if len(data) < _HEADER.size or not data.startswith(_MARK):
        raise errors.DataLossError(f"{what} was not written by oprack, or is damaged")
    _, version, length = _HEADER.unpack_from(data)
    if version > VERSION:
        raise errors.UnimplementedError(f"{what} has version {version}, and needs a newer oprack")
    blobs = memoryview(data)[_HEADER.size + length :]

    def read(value: Any) -> Any:
        match value:
            case list():
                return [*map(read, value)]
            case {"bytes": [start, stop]}:
                return bytes(blobs[start:stop])
            case {"objects": [shape, items]}:
                return _objects(read(items)).reshape(shape)
            case {"array": [dtype, shape, [start, stop]]}:
                return np.frombuffer(blobs[start:stop], oprack.as_dtype(dtype).numpy).reshape(shape).copy()
            case {"error": [code, message]}:
                return Failure(errors.exception_type_from_error_code(code)(message))
            case {"dataset": [dtypes, elements]}:
                return Pipeline.of([*map(oprack.as_dtype, dtypes)], read(elements))
            case {"dict": pairs}:
                return {key: read(item) for key, item in pairs}
            case {"dtype": name}:
                return oprack.as_dtype(name)
            case {"variant": [name, *fields]}:
                return provided("variant", name)(*read(fields))
            case dict():
                raise ValueError(f"unknown kind {list(value)}")
        return value

    try:
        return read(json.loads(data[_HEADER.size : _HEADER.size + length]))
    except (ValueError, TypeError, RecursionError) as error:
        raise_if_signal(error)
        raise errors.DataLossError(f"{what} is damaged: {error}") from None


def fields_of(value: Any) -> list[Any] | None:
    """Return the name and the fields of what a variant holds, if its pack provides that dataclass as a "variant"."""
    for name in provided_names("variant"):
        if type(value) is provided("variant", name):
            return [name, *[getattr(value, field.name) for field in dataclasses.fields(value)]]
    return None


def _objects(items: list[Any]) -> Array:
    return np.fromiter(items, object, len(items))
