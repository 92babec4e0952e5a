import gc
import re
import subprocess
import sys
import weakref
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import oprack
import oprack_cpu
from oprack.pack.runtime import adopt, find_op, kernels_of

SOURCES = Path(oprack_cpu.__file__).parent / "csrc"
SAME = {"strides": [1] * 4, "padding": "SAME"}


def test_the_header_is_the_cores():
    assert (SOURCES / "oprack.h").read_bytes() == (Path(oprack.__file__).parent / "include/oprack.h").read_bytes()


def test_every_listed_kernel_is_registered_for_each_instruction_set():
    quads, vector, scalar = re.split("#elif|#else", (SOURCES / "kernels.def").read_text())
    expected = defaultdict(list)
    for rows, priorities in (quads, [135, 125, 125]), (vector, [130, 120, 120, 100]), (scalar, [100]):
        for op in re.findall(r"^KERNEL\((\w+),", rows, re.M):
            expected[op] += priorities
    for op, priorities in expected.items():
        assert find_op(op)
        assert [kernel.priority for kernel in kernels_of(op) if kernel.language == "C"] == sorted(priorities)[::-1]


@pytest.mark.parametrize(
    "op, shapes, attrs",
    [
        ("MatMul", {"a": (100, 700), "b": (700, 150)}, {}),
        ("MatMul", {"a": (1, 5000), "b": (5000, 300)}, {}),
        ("MatMul", {"a": (20_000, 9), "b": (20_000, 20)}, {"transpose_a": True}),
        ("Conv2D", {"input": (1, 20, 20, 40), "filter": (3, 3, 40, 150)}, SAME),
        (
            "Conv2DBackpropInput",
            {"filter": (3, 3, 2, 16), "out_backprop": (1, 70, 70, 16)},
            SAME | {"input_sizes": (1, 70, 70, 2)},
        ),
        (
            "DepthwiseConv2dNativeBackpropFilter",
            {"input": (2, 40, 40, 20), "out_backprop": (2, 40, 40, 20)},
            SAME | {"filter_sizes": (3, 3, 20, 1)},
        ),
        (
            "AvgPoolGrad",
            {"grad": (1, 30, 30, 100)},
            SAME | {"orig_input_shape": (1, 30, 30, 100), "ksize": (1, 3, 3, 1)},
        ),
        ("Sum", {"input": (3000, 100)}, {"axis": 0}),
        ("Sum", {"input": (3000, 100)}, {"axis": [0, 1]}),
        ("Softmax", {"logits": (300, 100)}, {}),
    ],
)
def test_results_do_not_depend_on_the_threads(native, rng, set_threads, op, shapes, attrs):
    inputs = {name: rng.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    results = []
    for threads in (1, 2, 5):
        set_threads(threads)
        results.append(native.run(op, **inputs, **attrs))
    assert all(np.array_equal(result, results[0]) for result in results)


def test_a_missing_library_costs_a_graph_one_warning():
    program = """
import oprack.pack
oprack.pack.load_library = lambda *_: open("no such library")
print(oprack.function(lambda x: x @ x + 1)(oprack.constant([[2.0]])).numpy())
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert (result.stdout, result.stderr.count("Warning")) == ("[[5.]]\n", 1)


def test_a_refused_call_frees_its_tensors_without_the_cycle_collector():
    values = np.ones(9, np.float32)
    tensor, alive = adopt(values), weakref.ref(values)
    gc.disable()
    try:
        with suppress(oprack.errors.InvalidArgumentError):
            oprack.raw_ops.RaggedTensorToSparse(rt_nested_splits=[np.int64([0, 5, 2, 9])], rt_dense_values=tensor)
            pytest.fail("splits that decrease were accepted")
        del values, tensor
        assert alive() is None
    finally:
        gc.enable()
