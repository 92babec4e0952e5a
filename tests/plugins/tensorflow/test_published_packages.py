"""What published packages were found to need of the stand-in."""

import sys
from pathlib import Path

from fresh import run

import oprack

EXEC = sys.executable, "-m", "oprack", "exec"


def test_experimental_numpy_agrees_with_numpy():
    assert run(*EXEC, Path(__file__).with_name("jobs") / "numpy_behavior.py").stdout == "same\n"


def test_gather_along_the_first_axis_has_no_batch():
    assert oprack.gather([5, 6, 7], [2, 0], axis=0, batch_dims=1).numpy().tolist() == [7, 5]


def test_private_functions():
    code = """
import tensorflow as tf
from tensorflow.python.client import device_lib
from tensorflow.python.framework import smart_cond
from tensorflow.python.ops import gen_sparse_ops
from tensorflow.python.ops.linalg.sparse import sparse
dense = tf.constant([[0.0, 2], [3, 1]])
matrix = sparse.CSRSparseMatrix(tf.sparse.from_dense(dense))
assert sparse.matmul(matrix, dense).numpy().tolist() == [[6, 2], [3, 7]]
assert sparse.matmul(matrix, matrix).to_dense().numpy().tolist() == [[6, 2], [3, 7]]
assert gen_sparse_ops.sparse_reorder([[1], [0]], [5, 6], [2])[1].numpy().tolist() == [6, 5]
assert [(d.name, d.device_type) for d in device_lib.list_local_devices()] == [("/device:CPU:0", "CPU")]
assert smart_cond.smart_cond(tf.constant(False), lambda: 1, lambda: 2) == 2
"""
    run(*EXEC, "-c", code)


def test_a_dimension_is_like_those_of_a_shape():
    code = """
import tensorflow as tf
[size] = tf.TensorShape([3]).dims
print(size.merge_with(tf.compat.v1.Dimension(3)).value, tf.compat.v1.Dimension(1).value, flush=True)
size.merge_with(4)
"""
    done = run(*EXEC, "-c", code, check=False)
    assert done.stdout == "3 1\n" and "the sizes 3 and 4 differ" in done.stderr
