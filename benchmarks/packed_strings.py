"""What it costs for 30,000 strings to enter and leave a C kernel, in CPU time."""

from __future__ import annotations

import time
from collections.abc import Callable

import numpy as np

import oprack
from oprack.pack.runtime import adopt

SOURCE = """
#include "oprack.h"

static oprack_status shape(oprack_call *call) {
  return oprack_set_output_shape(call, 0, oprack_input(call, 0)->rank, oprack_input(call, 0)->shape);
}

static oprack_status copy(oprack_call *call) {
  const oprack_string *in = oprack_input(call, 0)->data;
  int64_t n = oprack_input(call, 0)->size;
  for (int64_t i = 0; i < n; i++) oprack_set_string(call, 0, i, in[i].data, in[i].size);
  return OPRACK_OK;
}

static oprack_status nothing(oprack_call *call) { return (void)call, OPRACK_OK; }

OPRACK_LIBRARY({.op = "CopyAll", .run = copy, .shape = shape, .signature = "CopyAll(x: string) -> y: string"},
               {.op = "Nothing", .run = nothing, .shape = shape, .signature = "Nothing(x: string) -> y: string"})
"""


def milliseconds(work: Callable[[], object]) -> float:
    def once() -> float:
        start = time.process_time()
        for _ in range(10):
            work()
        return (time.process_time() - start) * 100

    return min(once() for _ in range(10))


def main() -> None:
    ops = oprack.compile_op_library(SOURCE)
    words = np.array([b"word %d" % number for number in range(30_000)], object)
    packed = ops.copy_all(words)

    def fresh() -> oprack.Tensor:
        return adopt(words, oprack.string)

    for name, work in {
        "an empty kernel, from bytes to bytes": lambda: np.asarray(ops.nothing(fresh())),
        "a copy, from bytes to bytes": lambda: np.asarray(ops.copy_all(fresh())),
        "a copy, from packed to packed": lambda: ops.copy_all(packed),
    }.items():
        print(f"{name}: {milliseconds(work):.2f} ms")


if __name__ == "__main__":
    main()
