"""A library built against version 1 of the header loads in this core, and one that cannot load says why."""

import gc
import hashlib
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from fresh import ROOT
from installs import INCLUDE, compile_c

import oprack
from oprack import errors, raw_ops

FROZEN = Path(__file__).with_name("frozen_abi")
SOURCE = (FROZEN / "kernels.c").read_text()
CONSTANT = """#include "oprack.h"
static oprack_status run(oprack_call *call) {
  const oprack_tensor *y = oprack_allocate_output(call, 0, 0, NULL);
  if (y) *(int32_t *)y->data = VALUE;
  return OPRACK_OK;
}
#define ROW {.op = "_AbiConstant", .run = run, .signature = "_AbiConstant() -> y: int32"}
"""
TABLE = "OPRACK_LIBRARY(ROW)"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="about ELF files")


@pytest.fixture(scope="module")
def frozen(tmp_path_factory):
    return compile_c(SOURCE, tmp_path_factory.mktemp("abi") / "frozen.so", include=FROZEN)


@pytest.mark.parametrize(
    ("folder", "header", "source"),
    [("frozen_abi", "9fd5d8a37fe8865e", "afeb9b3abdc6f5c1"), ("frozen_abi_2", "afd1e500f928fb3e", "21c983cae6d03a72")],
)
def test_the_frozen_files_are_unchanged(folder, header, source):
    paths = FROZEN.with_name(folder).iterdir()
    digests = {path.name: hashlib.sha256(path.read_bytes()).hexdigest()[:16] for path in paths}
    assert digests == {"oprack.h": header, "kernels.c": source}


def test_old_source_builds_against_the_present_header(tmp_path):
    oprack.load_op_library(compile_c(SOURCE, tmp_path / "rebuilt.so"))
    assert raw_ops._FrozenAffine(x=3.0).numpy() == 7


def test_vendored_headers_are_the_present_one():
    copies = [*ROOT.glob("examples/packs/*/src/*/oprack.h"), *ROOT.glob("kernels/*/src/*/csrc/oprack.h")]
    assert {path.read_bytes() for path in copies} == {(INCLUDE / "oprack.h").read_bytes()}


def test_vendored_cpp_headers_are_the_present_one():
    copies = [*ROOT.glob("examples/packs/*/src/*/oprack.hpp"), *ROOT.glob("plugins/kit/src/*/include/oprack.hpp")]
    assert len(copies) > 1 and len({path.read_bytes() for path in copies}) == 1


def test_life_cycle_threads_and_choice_of_kernel(frozen):
    affine = oprack.load_op_library(frozen)._FrozenAffine
    x = np.arange(5000, dtype=np.float32).reshape(50, 100)
    assert np.array_equal(affine(x=x, scale=0.5, shift=3), x / 2 + 3)
    assert np.array_equal(affine(x=x, shift=13), x)  # Declined, so the next row runs.
    assert affine(x=np.int64([2**40])).numpy() == [2**40]
    assert "Scales and shifts." in affine.__doc__
    with pytest.raises(errors.OutOfRangeError, match=r"_FrozenAffine: x\[1\] is negative"):
        affine(x=[1.0, -1.0])
    with pytest.raises(errors.InvalidArgumentError, match="x has rank 3"):
        affine(x=[[[1.0]]])
    with pytest.raises(errors.InvalidArgumentError, match="x cannot be float64"):
        affine(x=np.float64(1))
    before = raw_ops._FrozenDestroyed().numpy()
    oprack.load_op_library(frozen)  # Registering again drops the plans.
    del affine
    gc.collect()
    assert raw_ops._FrozenDestroyed().numpy() > before


def test_attrs_strings_and_type_codes(frozen):
    codes = {"bool": "101", "int8": "201", "int64": "208", "uint16": "302", "float16": "402", "float64": "408"}
    codes |= {"bfloat16": "502", "complex64": "608", "qint32": "804", "quint8": "901"}
    lines = oprack.load_op_library(frozen)._FrozenDescribe(
        number=21,
        word="hello",
        others=[oprack.constant(np.zeros(1), name) for name in codes],
        ints=[5, -6, 7],
        floats=[0.25],
        flag=True,
        mode="fast",
        kind=oprack.uint8,
        shape=[None, 4],
        value=1.5,
    )
    first = "42 hello/5 1:1:3:-6 0.25 1 fast 301 2:-1:4 1.5 1 1"
    assert [line.decode() for line in lines.numpy()] == [first, *codes.values()]


def test_rows_may_be_longer_than_this_core_knows(tmp_path):
    table = """const oprack_library *oprack_get_library(void) {
      static const struct { oprack_kernel row; char more[24]; } rows[] = {{ROW, "one"}, {ROW, "two"}};
      static const oprack_library library = {1, sizeof rows[0], 2, &rows[0].row};
      return &library;
    }"""
    assert oprack.load_op_library(compile_c(CONSTANT + table, tmp_path / "k.so", "-DVALUE=4"))._AbiConstant() == 4


def test_a_rebuilt_library_replaces_the_loaded_one(tmp_path):
    for value in (1, 2, 3):
        library = compile_c(CONSTANT + TABLE, tmp_path / "again.so", f"-DVALUE={value}")
        assert oprack.load_op_library(library)._AbiConstant() == value


def refusal(path, error=errors.NotFoundError):
    with pytest.raises(error) as caught:
        oprack.load_op_library(path)
    assert str(path) in str(caught.value)
    return str(caught.value)


def test_a_newer_abi(tmp_path):
    newer = "#undef OPRACK_ABI_VERSION\n#define OPRACK_ABI_VERSION 999\n"
    message = refusal(compile_c(CONSTANT + newer + TABLE, tmp_path / "k.so", "-DVALUE=0"))
    assert "newer ABI, version 999" in message and "upgrade oprack" in message


def test_no_entry_symbol(tmp_path):
    assert "no entry symbol oprack_get_library" in refusal(compile_c("int x;", tmp_path / "k.so"))


def test_a_bad_row(tmp_path):
    source = '#include "oprack.h"\nOPRACK_LIBRARY({.op = "Neg", .types = "T=real"})'
    assert "'T=real'" in refusal(compile_c(source, tmp_path / "k.so"), errors.InvalidArgumentError)


@on_linux
def test_files_that_are_not_libraries_for_this_machine(frozen, tmp_path):
    data, path = frozen.read_bytes(), tmp_path / "k.so"
    assert "No such file" in refusal(path)
    assert "Is a directory" in refusal(tmp_path)
    for contents, message in [
        (b"", "not a shared library"),
        (b"int main;" * 20, "not a shared library"),
        (b"MZ" + data, "built for Windows"),
        (data[: len(data) // 3], "cut short"),
        (data[:18] + b"\x16\x00" + data[20:], "wrong architecture, S/390"),
    ]:
        path.write_bytes(contents)
        assert message in refusal(path)


@on_linux
@pytest.mark.skipif(os.uname().machine != "x86_64" or not shutil.which("aarch64-linux-gnu-gcc"), reason="no compiler")
def test_a_library_from_a_cross_compiler(tmp_path):
    library = compile_c(SOURCE, tmp_path / "arm.so", include=FROZEN, compiler="aarch64-linux-gnu-gcc")
    assert "wrong architecture, AArch64, and this is x86-64" in refusal(library)
