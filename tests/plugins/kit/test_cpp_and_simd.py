"""`compile_op_library` with C++, and with the SIMD layer."""

import numpy as np
import pytest

import oprack
from oprack import errors
from oprack.pack import define
from oprack.pack.runtime import kernels_of
from oprack_kit.testing import check_op, sample, uniform

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.xdist_group("cpp_and_simd")]

CPP = """
#include "oprack.hpp"

static void shape(oprack::Call& call) { call.set_output_shape(0, call.input_shape(0)); }

static std::vector<int32_t> table(oprack::Call& call) {
  if (call.attr<std::string>("mode") == "decline") throw oprack::Error(OPRACK_DECLINED, "not today");
  return {call.attr<int32_t>("first"), 20};
}

static void run(oprack::Call& call) {
  auto x = call.input<int32_t>(0);
  auto y = call.output<int32_t>(0);
  call.parallel_for(x.size, 2, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; i++) {
      oprack::require(x[i] != -1, "x has -1");
      if (x[i] == -2) throw 5;
      if (x[i] == -3) throw std::bad_alloc();
      if (x[i] == -4) call.input<float>(0);
      if (x[i] == -5) call.attr<float>("first");
      y[i] = call.state<std::vector<int32_t>>().at(x[i]);
    }
  });
}

OPRACK_LIBRARY(oprack::Kernel("_CppTable").shape<shape>().prepare<table>().run<run>()
                   .defines("_CppTable(x: int32; first: int = 10, mode: string = '') -> y: int32"))
"""

SIMD = """
static oprack_status run(oprack_call *call) {
  const float *in = input_floats(call, 0);
  float *out = output_floats(call, 0);
  int64_t size = oprack_size(oprack_input(call, 0));
  EACH_VECTOR(i, lanes, size, store_part(out + i, vec_exp(load_part(in + i, lanes)), lanes));
  return OPRACK_OK;
}
OPRACK_LIBRARY({.op = "_SimdExp", .priority = 200, .run = run})
"""


@pytest.fixture(scope="module")
def table():
    return oprack.compile_op_library(CPP, "-O0")._CppTable


def test_state_attrs_and_tasks(table):
    assert table(x=[1, 0, 0, 1, 1], first=7).numpy().tolist() == [20, 7, 7, 20, 20]
    with pytest.raises(errors.NotFoundError, match="declined: not today"):
        table(x=[0], mode="decline")
    with pytest.raises(errors.InvalidArgumentError, match="first is out of range: 4294967303"):
        table(x=[0], first=2**32 + 7)


@pytest.mark.parametrize(
    ("value", "error", "message"),
    [
        (-1, errors.InvalidArgumentError, "_CppTable: x has -1"),
        (-2, errors.InternalError, "threw an exception"),
        (-3, errors.ResourceExhaustedError, "out of memory"),
        (-4, errors.InternalError, "as another type"),
        (-5, errors.InternalError, "no attr first of the kind"),
        (2, errors.InternalError, "threw an exception: vector"),
    ],
)
def test_an_exception_in_a_task_is_the_calls_error(table, value, error, message):
    with pytest.raises(error, match=message):
        table(x=[0, 1, 0, 1, 0, value, 1])


def test_the_language_can_be_named():
    with pytest.raises(ValueError, match="'fortran'"):
        oprack.compile_op_library("", language="fortran")
    with pytest.raises(errors.NotFoundError, match="no entry symbol"):
        oprack.compile_op_library("namespace only_in_cpp {}", language="c++")


@pytest.mark.slow
def test_one_source_serves_every_instruction_set():
    op = define("_SimdExp(x: float32) -> y: float32")
    op.check(lambda x: x.shape)
    op.kernel(np.exp)
    oprack.compile_op_library(SIMD, simd=True)
    assert [kernel.priority for kernel in kernels_of("_SimdExp")] == [230, 220, 220, 200, 0]
    check_op("_SimdExp", sample(x=uniform(37, dtype="float32")), reference=np.exp)()
