"""The kernels that input pipelines spend their time in: resizing, JPEG colour, and parsing Examples."""

import struct

import numpy as np
import pytest

import oprack
from oprack import errors, raw_ops
from oprack.pack import using


def test_bilinear_resizing_of_bytes_is_exact(native, rng, pick):
    for _ in range(25):
        images = rng.integers(0, 256, (pick(1, 2), *rng.integers(1, 40, 2), pick(1, 3, 4)), np.uint8)
        flags = pick({}, {"align_corners": True}, {"half_pixel_centers": True})
        native.check("ResizeBilinear", images=images, size=rng.integers(1, 50, 2).tolist(), **flags)


def test_jpeg_colour_is_exact(native, rng, pick):
    for _ in range(25):
        planes, down = rng.integers(0, 256, (*rng.integers(1, 70, 2), 3), np.uint8), pick(1, 2)
        native.check("_JpegToRgb", planes=planes, down=[1, down, down], across=[1, 2, 2])


def varint(value):
    value %= 2**64
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number, data):
    return varint(number << 3 | 2) + varint(len(data)) + data


def random_list(rng, kind, count):
    """A list in any of the spellings that protobuf allows: packed or not, whole or in two parts."""
    if count > 1 and rng.random() < 0.2:
        return random_list(rng, kind, 1) + random_list(rng, kind, count - 1)
    if kind == 1:
        return field(1, b"".join(field(1, rng.bytes(rng.integers(4))) for _ in range(count)))
    numbers = rng.integers(-(2**40), 2**40, count).tolist()
    values = [struct.pack("<f", n) if kind == 2 else varint(n) for n in numbers]
    tag = b"\x0d" if kind == 2 else b"\x08"
    return field(kind, field(1, b"".join(values)) if rng.random() < 0.7 else b"".join(tag + v for v in values))


def random_example(rng):
    entries = []
    for key in rng.choice(list("abcdex"), 7):
        kind = {"a": 1, "b": 2, "c": 3, "d": 1, "e": 3, "x": 2}[key]
        replaced = random_list(rng, kind % 3 + 1, 1) if rng.random() < 0.1 else b""
        count = 2 if key == "b" else 2 * rng.integers(3)
        entries.append(field(1, field(1, key.encode()) + field(2, replaced + random_list(rng, kind, count))))
    return field(1, b"".join(entries[:4])) + b"\x10\x05\x1b\x08\x01\x1c" + field(1, b"".join(entries[4:]))


def parsed(provider, serialized):
    with using(provider):
        outputs = raw_ops.ParseExampleV2(
            serialized=oprack.constant(serialized, oprack.string),
            names=oprack.constant([], oprack.string),
            sparse_keys=["a", "c"],
            dense_keys=["b", "d"],
            ragged_keys=["e"],
            dense_defaults=[oprack.constant([7.0, 8.0]), oprack.constant(b"pad")],
            num_sparse=2,
            sparse_types=[oprack.string, oprack.int64],
            ragged_value_types=[oprack.int64],
            ragged_split_types=[oprack.int32],
            dense_shapes=[[2], [None, 2]],
        )
    return [tensor.numpy() for group in outputs for tensor in group]


def test_examples_parse_as_protobuf_reads_them(rng, pick):
    for _ in range(60):
        serialized = pick([], random_example(rng), [random_example(rng) for _ in range(5)])
        for got, wanted in zip(parsed("cpu", serialized), parsed("numpy", serialized), strict=True):
            np.testing.assert_array_equal(got, wanted, strict=True)


def test_an_example_that_is_cut_inside_a_field_is_refused(rng):
    whole = field(1, field(1, field(1, b"c") + field(2, random_list(rng, 3, 4))))
    for end in range(1, len(whole)):
        with pytest.raises(errors.InvalidArgumentError, match=r"serialized\[1\].* is not a serialized Example"):
            parsed("cpu", [whole, whole[:end]])
