"""The checkpoint format, against files that TensorFlow wrote and files that are damaged."""

import mmap
import runpy
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from fastcrc import crc32

import oprack
from oprack import errors, pack, raw_ops

RECIPE = runpy.run_path(str(Path(__file__).with_name("make_samples.py")))
SAMPLES, TYPES, TABLE = RECIPE["SAMPLES"], RECIPE["TYPES"], RECIPE["TABLE"]
Reader = pack.provided("format", "checkpoint")


def save(prefix, tensors, specs=None):
    RECIPE["save"](raw_ops, prefix, tensors, specs)


def read_all(prefix, **options):
    reader = Reader(prefix, **options)
    return {key: reader.read(key) for key in reader.keys()}  # noqa: SIM118


def assert_same(actual, expected):
    assert actual.keys() == expected.keys()
    for key, array in expected.items():
        assert (actual[key].dtype, actual[key].shape) == (array.dtype, array.shape), key
        assert actual[key].tolist() == array.tolist(), key


@pytest.fixture
def samples(tmp_path):
    return Path(shutil.copytree(SAMPLES, tmp_path / "samples"))


@pytest.mark.parametrize("mapped", [True, False])
def test_tensorflows_files_are_read(mapped):
    assert_same(read_all(SAMPLES / "types", mapped=mapped), TYPES)
    assert_same(read_all(SAMPLES / "sliced", mapped=mapped), {"table": TABLE})


def test_the_reader_describes_tensors_without_their_shards(samples):
    for shard in samples.glob("*.data-*"):
        shard.unlink()
    reader = Reader(samples / "sliced")
    assert (reader.keys(), reader.dtype("table"), reader.shape("table")) == (["table"], oprack.int16, (70, 2))
    assert "table" in reader
    assert [Path(path).name for path in reader.files()][:2] == ["sliced.index", "sliced.data-00000-of-00003"]
    with pytest.raises(errors.NotFoundError, match="sliced.data-00000-of-00003"):
        reader.read("table")


def test_we_write_the_bytes_that_tensorflow_writes(tmp_path):
    RECIPE["save_samples"](raw_ops, tmp_path)
    for shard in SAMPLES.glob("sliced.data-*"):
        assert (tmp_path / shard.name).read_bytes() == shard.read_bytes()
    # The rows come first. After them TensorFlow shortens a key, which is optional.
    assert (tmp_path / "sliced.index").read_bytes()[:160] == (SAMPLES / "sliced.index").read_bytes()[:160]
    assert_same(read_all(tmp_path / "types"), TYPES)


def test_our_numbers_are_all_mapped_without_a_copy(tmp_path):
    numbers = {key: array for key, array in TYPES.items() if array.dtype != object and array.size}
    save(tmp_path / "c", {"a": np.array(b"odd", object), "b": np.zeros(3, np.uint8), **numbers})
    for key in numbers:
        array = owner = Reader(tmp_path / "c", mapped=True).read(key)
        while isinstance(owner, np.ndarray):
            owner = owner.base
        assert isinstance(owner.obj, mmap.mmap), key
        assert array.flags.aligned
        assert not array.flags.writeable


def test_misaligned_numbers_are_aligned():
    assert all(array.flags.aligned for array in read_all(SAMPLES / "types").values())


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_large_tensor_is_verified_without_staying_in_memory(tmp_path):
    table = np.arange(1_500_000, dtype=np.float32)
    save(tmp_path / "c", {"table": table})
    array, shard = Reader(tmp_path / "c", mapped=True).read("table"), tmp_path / "c.data-00000-of-00001"
    mapping = Path("/proc/self/smaps").read_text().partition(str(shard))[2]
    assert int(mapping.partition("Rss:")[2].split()[0]) < 100
    assert np.array_equal(array, table)
    shard.write_bytes(shard.read_bytes()[:-1] + b"?")
    with pytest.raises(errors.DataLossError, match="checksum"):
        Reader(tmp_path / "c").read("table")


def test_a_mapped_array_survives_the_next_save(tmp_path):
    save(tmp_path / "c", {"w": np.ones(5000)})
    old = Reader(tmp_path / "c").read("w")
    save(tmp_path / "c", {"w": np.zeros(1)})
    assert old.sum() == 5000


def test_an_index_of_several_blocks(tmp_path):
    tensors = {f"{number}/{'x' * 3000}": np.array(number) for number in range(200)}
    save(tmp_path / "c", tensors)
    assert_same(read_all(tmp_path / "c"), tensors)


@pytest.mark.parametrize("seed", range(10))
def test_any_slice_of_any_partition(tmp_path, seed):
    rng = np.random.default_rng(seed)
    full = rng.integers(100, size=(6, 7))
    full = full.astype(bytes).astype(object) if seed % 2 else full
    row, column = rng.integers(1, 6, 2)
    boxes = [(*rows, *columns) for rows in [(0, row), (row, 6)] for columns in [(0, column), (column, 7)]]
    raw_ops.SaveV2(
        prefix=str(tmp_path / "c"),
        tensor_names=[b"t\xff\0"] * 4,
        shape_and_slices=[f"6 7 {a},{b - a}:{c},{d - c}" for a, b, c, d in boxes],
        tensors=[full[a:b, c:d] for a, b, c, d in boxes],
    )
    a, b = sorted(rng.choice(7, 2, replace=False))
    assert Reader(tmp_path / "c").read(b"t\xff\0", f"6 7 {a},{b - a}:-").tolist() == full[a:b].tolist()


@pytest.mark.parametrize("name", ["sliced.index", "sliced.data-00002-of-00003", "types.data-00000-of-00001"])
def test_every_flipped_byte_and_every_cut_is_data_loss(samples, name):
    whole = (samples / name).read_bytes()
    for at in range(len(whole)):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :]):
            (samples / name).unlink()
            (samples / name).write_bytes(damaged)
            with pytest.raises(errors.DataLossError, match=name):
                read_all(samples / name.split(".")[0])


@pytest.mark.parametrize("name", ["types.index", "types.data-00000-of-00001"])
def test_a_git_lfs_pointer_is_recognised(samples, name):
    (samples / name).write_text(f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 642\n")
    with pytest.raises(errors.DataLossError, match=f"{name} is a Git LFS pointer.*git lfs pull"):
        read_all(samples / "types")


@pytest.mark.parametrize(("name", "hint"), [("types.index", "without .index"), ("", "directory")])
def test_a_path_given_for_a_prefix_gets_a_hint(name, hint):
    with pytest.raises(errors.NotFoundError, match=hint):
        Reader(SAMPLES / name)


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def rows(table):
    encoded = (b"\0" + varint(len(key)) + varint(len(value)) + key + value for key, value in table.items())
    return b"".join(encoded) + struct.pack("<II", 0, 1)


def write_index(prefix, block, compression=0):
    """Write an index with valid checksums around any first block."""
    out = bytearray()

    def add(block, compression=0):
        position, stored = varint(len(out)) + varint(len(block)), block + bytes([compression])
        crc = crc32.iscsi(stored)
        out.extend(stored + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32))
        return position

    directory = rows({b"z": add(block, compression)})
    positions = add(rows({})) + add(directory)
    Path(f"{prefix}.index").write_bytes(out + positions.ljust(40, b"\0") + struct.pack("<Q", 0xDB4775248B80FB57))
    Path(f"{prefix}.data-00000-of-00001").write_bytes(bytes(8))


def entry(*shape, dtype=1, rest=b""):
    axes = b"".join(b"\x12" + varint(len(varint(size)) + 1) + b"\x08" + varint(size) for size in shape)
    return b"\x08" + varint(dtype) + b"\x12" + varint(len(axes)) + axes + rest


HEADER = {b"": b"\x08\x01"}


def test_a_compressed_block(tmp_path):
    key = b"ab" * 20 + b"0123456789" * 7
    plain = rows(HEADER | {key: entry(3)})
    start = plain.index(key)
    tail = plain[start + 40 :]
    short_literal = bytes([(start + 1) << 2]) + plain[: start + 2]
    copies = bytes([4 << 2 | 1, 2, 19 << 2 | 2, 4, 0, 9 << 2 | 3, 2, 0, 0, 0])  # 8, 20 and 10 bytes, overlapping.
    long_literal = bytes([60 << 2, len(tail) - 1]) + tail
    write_index(tmp_path / "c", varint(len(plain)) + short_literal + copies + long_literal, compression=1)
    assert Reader(tmp_path / "c").shape(key) == (3,)


@pytest.mark.parametrize(
    ("block", "compression", "error", "message"),
    [
        (varint(2**40), 1, errors.DataLossError, "limit"),
        (b"\x08\x01\x09", 1, errors.DataLossError, "before its start"),
        (rows({b"t": entry()}), 0, errors.DataLossError, "no header"),
        (rows({b"": b"\x08" + varint(2**30)}), 0, errors.DataLossError, "limit"),
        (rows({b"": b"\x08\x01\x10\x01"}), 0, errors.UnimplementedError, "big-endian"),
        (rows({b"": b"\x08\x01\x1a\x02\x10\x09"}), 0, errors.UnimplementedError, "format 9"),
        (rows(HEADER | {b"t": entry(2**40, 2**40, 0)}), 0, errors.DataLossError, "limit"),
        (rows(HEADER | {b"t": entry(*[1] * 65)}), 0, errors.DataLossError, "limit"),
        (rows(HEADER | {b"t": entry(2**64 - 1)}), 0, errors.DataLossError, "negative"),
        (rows(HEADER | {b"t": entry(2**40, rest=b"\x28\x08")}), 0, errors.DataLossError, "has 8 bytes"),
        (rows(HEADER | {b"t": entry(2**40, dtype=7, rest=b"\x28\x08")}), 0, errors.DataLossError, "lengths"),
        (rows(HEADER | {b"t": entry(2**40, rest=b"\x28" + varint(2**42))}), 0, errors.DataLossError, "cut short"),
        (rows(HEADER | {b"t": entry(2, rest=b"\x18\x05")}), 0, errors.DataLossError, "shard 5"),
        (rows(HEADER | {b"t": entry(2**40, rest=b"\x3a\x02\x0a\x00")}), 0, errors.DataLossError, "lacks a slice"),
        (rows(HEADER | {b"t": entry(dtype=21)}), 0, errors.UnimplementedError, "variant"),
        (rows(HEADER | {b"t": entry(dtype=99)}), 0, errors.UnimplementedError, "unknown type"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("mapped", [True, False])
def test_impossible_declarations_are_refused(tmp_path, block, compression, error, message, mapped):
    write_index(tmp_path / "c", block, compression)
    with pytest.raises(error, match=message):
        read_all(tmp_path / "c", mapped=mapped)


def test_an_offset_past_four_gigabytes(tmp_path):
    crc = crc32.iscsi(b"\x2a")
    checksum = struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)
    write_index(
        tmp_path / "c",
        rows(HEADER | {b"t": entry(dtype=4, rest=b"\x20" + varint(2**32 + 9) + b"\x28\x01\x35" + checksum)}),
    )
    with open(tmp_path / "c.data-00000-of-00001", "r+b") as sparse:
        sparse.seek(2**32 + 9)
        sparse.write(b"\x2a")
    assert read_all(tmp_path / "c") == read_all(tmp_path / "c", mapped=False) == {"t": 42}


def test_reading_imports_nothing_heavy():
    program = f"""
import sys, oprack.pack
oprack.pack.provided("format", "checkpoint")({str(SAMPLES / "types")!r}).read("float32")
assert not {{"google.protobuf", "ml_dtypes", "fsspec"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", program], check=True)
