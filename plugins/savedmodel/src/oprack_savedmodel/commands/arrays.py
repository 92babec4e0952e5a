"""Reads and writes the named arrays of `oprack run`: .npy, .npz and JSON."""

from __future__ import annotations

import base64
import io
import json
import math
import os
import sys
import zipfile
import zlib
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

import oprack
from oprack import DType, errors, raw_ops
from oprack.pack import NUMBERS, decode_text
from oprack.pack.process import raise_if_signal
from oprack_savedmodel.models.arguments import as_input

OUTPUT_SUFFIXES = (".npz", ".json")


def read_values(path: str) -> Any:
    """Return a file's array, or its arrays by name. `-` is JSON on standard input."""
    if path == "-":
        data = sys.stdin.buffer.read()
    else:
        with oprack.io.gfile.GFile(path, "rb") as file:
            data = file.read()
    try:
        if not data.startswith((b"\x93NUMPY", b"PK")):
            return json.loads(decode_text(data), object_pairs_hook=_bytes_or_object, parse_float=_finite)
        loaded = np.load(io.BytesIO(data), allow_pickle=False)
        return loaded if isinstance(loaded, np.ndarray) else dict(loaded)
    except (ValueError, EOFError, OSError, MemoryError, RecursionError, zipfile.BadZipFile, zlib.error) as error:
        raise_if_signal(error)
        raise errors.InvalidArgumentError(f"{path} cannot be read as .npy, .npz or JSON: {error}") from None


def _bytes_or_object(pairs: list[tuple[str, Any]]) -> Any:
    """TensorFlow Serving's requests write bytes as `{"b64": text}`."""
    item = dict(pairs)
    if len(item) < len(pairs):
        raise ValueError(f"the key {Counter(key for key, _ in pairs).most_common(1)[0][0]!r} is given twice")
    is_bytes = item.keys() == {"b64"} and isinstance(item["b64"], str)
    return base64.b64decode(item["b64"], validate=True) if is_bytes else item


def _finite(text: str) -> float:
    """Python reads a number that is too large as an infinity, which a file spells `Infinity` if it means one."""
    if math.isinf(number := float(text)):
        raise ValueError(f"{text:.40} is out of range for every type")
    return number


def checked_input(value: Any, dtype: DType | None, name: str) -> Any:
    """Convert a numeric input. Unlike a call from Python, take no `true` for 1, and let no number overflow."""
    if dtype is None or dtype not in NUMBERS:
        return value
    tensor = as_input(value, dtype, name)
    given = value if isinstance(value, np.ndarray) else np.array(value, object)
    if given.dtype == object and bool in map(type, given.flat):
        raise errors.InvalidArgumentError(f"the input {name!r} must be {dtype}, but holds true or false")
    infinite = given[np.isinf(np.asarray(tensor))]
    if (overflowed := infinite[~np.isinf(infinite.astype(complex))]).size:
        raise errors.InvalidArgumentError(f"the input {name!r} must be {dtype}, which cannot hold {overflowed[0]}")
    return tensor


def write_values(path: str | None, values: Mapping[str, Any]) -> None:
    """Write a .npz or a JSON file in one step, or print JSON."""
    arrays = {name: np.asarray(value) for name, value in values.items()}
    if path and path.endswith(".npz"):
        data = _archive(arrays)
    else:
        data = json.dumps({name: array.tolist() for name, array in arrays.items()}, default=_plain).encode() + b"\n"
    if path:
        raw_ops.WriteFile(filename=os.fsencode(path), contents=data)
    else:
        print(data.decode(), end="")


def _archive(arrays: Mapping[str, Any]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, array in arrays.items():
            # NumPy reads objects only by unpickling them, and has no bfloat16.
            stored = array.astype({"O": bytes, "V": np.float32}.get(array.dtype.kind, array.dtype), copy=False)
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, stored, allow_pickle=False)
    return buffer.getvalue()


def _plain(value: Any) -> Any:
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    if isinstance(value, complex):
        return [value.real, value.imag]
    raise errors.InvalidArgumentError(f"an output holds a {type(value).__name__}, which JSON cannot")
