"""Decompression."""

import sys
import zlib
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from oprack import errors
from oprack.pack import Array, Checked, Spec, define, require

MAX_BYTES = 2**30  # For all the strings of one call together.
_BLOCK = 2**16

decompress = define(
    "DecodeCompressed(bytes: string; compression_type: string = '') -> output: string",
    "Decompresses each string from ZLIB, GZIP or ZSTD, up to 1 GiB in all.",
)


@decompress.check
def check_decompress(bytes: Spec, compression_type: str) -> Checked:
    require(
        compression_type in ("", "ZLIB", "GZIP", "ZSTD"),
        f"compression_type must be '', 'ZLIB', 'GZIP' or 'ZSTD', not {compression_type!r}",
    )
    return Checked(bytes.shape)


@decompress.kernel
def decompress_kernel(input: Array, /, compression_type: str) -> Array:
    if not compression_type:
        return input
    start_stream, failure = _library(compression_type)
    results: list[bytes] = []
    room = MAX_BYTES
    for data in input.ravel().tolist():
        try:
            results.append(_expand(data, start_stream, room))
        except (failure, EOFError) as error:
            raise errors.DataLossError(f"string {len(results)} is not valid {compression_type}: {error}") from None
        room -= len(results[-1])
    return np.fromiter(results, object, input.size).reshape(input.shape)


def _library(compression_type: str) -> tuple[Callable[[], Any], type[Exception]]:
    if compression_type != "ZSTD":
        return partial(zlib.decompressobj, zlib.MAX_WBITS + 16 * (compression_type == "GZIP")), zlib.error
    try:
        zstd = import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
    except ImportError:
        raise errors.UnimplementedError("ZSTD needs a library: pip install backports.zstd") from None
    return zstd.ZstdDecompressor, zstd.ZstdError


def _expand(data: bytes, start_stream: Callable[[], Any], room: int) -> bytes:
    """Decompress one stream after another, as `cat a.gz b.gz` leaves them."""
    if len(data) <= _BLOCK:  # Most are one short stream.
        whole: bytes = (stream := start_stream()).decompress(data, room + 1)
        if stream.eof and not stream.unused_data and len(whole) <= room:
            return whole
    pieces = []
    stream = None
    for offset in range(0, len(data), _BLOCK):  # In blocks, since each stream's end copies the input that is left.
        block = data[offset : offset + _BLOCK]
        while block:
            stream = stream or start_stream()
            pieces.append(stream.decompress(block, room + 1))
            room -= len(pieces[-1])
            if room < 0:
                raise errors.ResourceExhaustedError(f"bytes expands to more than the limit of {MAX_BYTES:,} bytes")
            block, stream = (stream.unused_data, None) if stream.eof else (b"", stream)
    if stream:
        raise EOFError("it is cut short")
    return b"".join(pieces)
