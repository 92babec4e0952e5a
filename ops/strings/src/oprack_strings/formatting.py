"""Ops that write numbers and tensors as text."""

import math
import re
from typing import Any

import numpy as np

from oprack import DType, string, uint8, variant
from oprack import bool as bool_
from oprack.pack import NUMBERS, VALUES, Array, Checked, Ints, Spec, define, require, require_allocatable
from oprack_strings._text import each, strings

as_string = define(
    "AsString(input: T; precision: int = -1, scientific: bool = False, shortest: bool = False, width: int = -1,"
    " fill: string = '') -> output: string",
    "Writes each element as printf would, with `fill` as its flag.",
    T=NUMBERS | [bool_, string, variant],
)


@as_string.check
def check_as_string(input: Spec, precision: int, scientific: bool, shortest: bool, width: int, fill: str) -> Checked:
    dtype = input.dtype
    is_real = dtype.is_floating or dtype.is_complex
    if not is_real and dtype is not string:
        require(
            precision < 0 and not scientific and not shortest, f"precision, scientific and shortest are not for {dtype}"
        )
    require(not (scientific and shortest), "scientific and shortest cannot both be set")
    require(fill in ("", " ", "+", "-", "0", "#"), f"fill must be empty or one of ' +-0#', not {fill!r}")
    require(max(width, precision) < 2**30, f"width ({width}) and precision ({precision}) must be under 2**30")
    require_allocatable((input.size, max(width, precision, 0)), uint8)
    flag = "" if dtype.is_unsigned and fill in ("+", " ") else fill
    layout = f"%{flag}{width if width > 0 else ''}"
    digits = f".{precision}" if is_real and precision >= 0 else ""
    letter = ("g" if shortest else "e" if scientific else "f") if is_real else "s" if dtype is string else "d"
    return Checked(input.shape, spec=f"{layout}{digits}{letter}".encode(), text_spec=f"{layout}s".encode())


def _write_numbers(spec: bytes, values: Array) -> list[bytes]:
    """Format them all in one call, which costs far less than a call for each."""
    return ((spec + b"\n") * values.size % tuple(values.ravel().tolist())).splitlines()


@as_string.kernel
def as_string_kernel(input: Array, T: DType, spec: bytes, text_spec: bytes, fill: str) -> Array:
    def write_reals(values: Array) -> list[bytes]:
        texts = _write_numbers(spec, values)
        # Unlike Python, printf pads infinities and NaNs with spaces alone, and shows a NaN's sign.
        for at in np.flatnonzero(~np.isfinite(values)).tolist():
            value = float(values.flat[at])
            sign = "-" if math.copysign(1, value) < 0 else fill if fill in ("+", " ") else ""
            texts[at] = text_spec % f"{sign}{abs(value)}".encode()
        return texts

    if T.is_floating:
        return strings(write_reals(input), input.shape)
    if T.is_complex:
        return strings(map(b"(%s,%s)".__mod__, zip(write_reals(input.real), write_reals(input.imag))), input.shape)
    if T is variant:
        return each(lambda value: repr(value).encode(), input)
    if T.is_integer:
        return strings(_write_numbers(spec, input), input.shape)
    if T is bool_:
        return np.array([b"false", b"true"], object).take(input.ravel()).reshape(input.shape)
    return each(spec.__mod__, input)


string_format = define(
    "StringFormat(inputs: *T; template: bytes = '%s', placeholder: bytes = '%s', summarize: int = 3) -> output: string",
    "Fills a template with tensors, showing `summarize` items at each end of each axis, or all if it is negative.",
    T=VALUES,
)


@string_format.check
def check_string_format(inputs: list[Spec], template: bytes, placeholder: bytes) -> Checked:
    require(placeholder, "placeholder cannot be empty")
    pieces = template.split(placeholder)
    require(len(pieces) - 1 == len(inputs), f"template has {len(pieces) - 1} placeholders for {len(inputs)} inputs")
    return Checked((), pieces=pieces)


@string_format.kernel
def string_format_kernel(inputs: list[Array], pieces: list[bytes], summarize: int) -> bytes:
    summaries = [_summary(x, x.size if summarize < 0 else min(summarize, x.size)) for x in inputs]
    return b"".join(piece + summary for piece, summary in zip(pieces, [*summaries, b""]))


def _summary(tensor: Array, ends: int, depth: int = 1) -> bytes:
    if tensor.dtype.kind == "c":  # TensorFlow shows no complex values.
        return b"[%s%s]" % (b" ".join([b"?"] * ends), b"..." * (ends < tensor.size))
    if not tensor.ndim:
        return _element(tensor.item(), tensor.dtype) if ends else b"..."
    size = len(tensor)
    shown: Ints = range(size) if size <= 2 * ends else [*range(ends), -1, *range(size - ends, size)]
    items = [b"..." if at < 0 else _summary(tensor[at, ...], ends, depth + 1) for at in shown]
    gap = b" " if tensor.ndim == 1 else b"\n" * (tensor.ndim - 1) + b" " * depth
    return b"[%s%s]" % (gap if size and not ends else b"", gap.join(items))


_ESCAPES = {b"\n": rb"\n", b"\r": rb"\r", b"\t": rb"\t", b'"': rb"\"", b"'": rb"\'", b"\\": rb"\\"}
_NEEDS_ESCAPE = re.compile(rb"""[\x00-\x1f\x7f"'\\]""")


def _element(value: Any, dtype: np.dtype[Any]) -> bytes:
    if isinstance(value, bytes):
        return b'"%s"' % _NEEDS_ESCAPE.sub(lambda found: _ESCAPES.get(found[0], b"\\%03o" % ord(found[0])), value)
    if isinstance(value, float):
        brief, exact = (b"%.6g", b"%.9g") if dtype == np.float32 else (b"%.15g", b"%.17g")
        return (brief if dtype.type(float(brief % value)) == value else exact) % value
    return b"%d" % value
