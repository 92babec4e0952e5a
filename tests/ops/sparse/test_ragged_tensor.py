"""Ragged and sparse tensors through the public API, against nested Python lists."""

import inspect
import itertools
import pickle
import subprocess
import sys

import numpy as np
import pytest

import oprack as tf
from oprack.pack import provided_names

ROWS = [[1.0, 2.0], [], [3.0, 4.0, 5.0]]
SPEC = tf.RaggedTensorSpec([None, None], tf.float32)


def random_rows(seed, depth):
    rng = np.random.default_rng(seed)

    def make(level):
        return [make(level - 1) for _ in range(rng.integers(4))] if level else int(rng.integers(9))

    lists = [make(depth) for _ in range(4)]
    return lists, tf.ragged.constant(lists, tf.int32, ragged_rank=depth)


def listed(x):
    return x.to_list() if isinstance(x, tf.RaggedTensor) else x.numpy().tolist()


def overlaid(items):
    if items and isinstance(items[0], list):
        return [overlaid([row[at] for row in items if at < len(row)]) for at in range(max(map(len, items)))]
    return sum(items)


def test_slices_are_pythons():
    lists, ragged = random_rows(0, 2)
    for bounds in itertools.product([None, -9, -1, 1, 9], [None, -2, 0, 2], [None, 2, -1]):
        key = slice(*bounds)
        assert listed(ragged[key]) == lists[key]
        assert listed(ragged[:, key, key]) == [[item[key] for item in row[key]] for row in lists]


@pytest.mark.parametrize("seed", range(5))
def test_functions_agree_with_lists(seed):
    lists, ragged = random_rows(seed, 2)
    assert listed(tf.reduce_sum(ragged, 2)) == [[sum(item) for item in row] for row in lists]
    assert listed(tf.reduce_sum(ragged, 0)) == overlaid(lists)
    assert listed(tf.concat([ragged, ragged[::-1]], 1)) == [a + b for a, b in zip(lists, lists[::-1])]
    assert listed(tf.stack([ragged, ragged], 2)) == [[[item, item] for item in row] for row in lists]
    assert listed(tf.tile(ragged, [2, 1, 2])) == [[item * 2 for item in row] for row in lists] * 2
    assert listed(tf.ragged.boolean_mask(ragged, ragged > 3)) == [[[x for x in i if x > 3] for i in r] for r in lists]
    shifted = [[[x + at for x in item] for item in row] for at, row in enumerate(lists)]
    assert listed(tf.range(4)[:, None, None] + ragged) == listed(np.arange(4)[:, None, None] + ragged) == shifted


@pytest.mark.parametrize(
    "call",
    [
        lambda r: r + r[::-1],
        lambda r: r + tf.ones([3, 2]),
        lambda r: tf.concat([r, r[1:]], 1),
        lambda r: tf.gather(r, [[0], [0], [0]], batch_dims=1),
        lambda r: tf.gather_nd(r, [[0, 2]]),
        lambda r: tf.RaggedTensor.from_row_splits(r.values, r.row_splits + 1),
    ],
)
@pytest.mark.parametrize("is_traced", [False, True])
def test_rows_that_do_not_fit_are_refused(call, is_traced):
    with pytest.raises(tf.errors.InvalidArgumentError):
        (tf.function(call, input_signature=[SPEC]) if is_traced else call)(tf.ragged.constant(ROWS))


def test_a_function_with_no_overload_says_what_to_do():
    with pytest.raises(ValueError, match="to_tensor"):
        tf.transpose(tf.ragged.constant(ROWS))


def test_stop_gradient_takes_ragged_tensors():
    assert listed(tf.stop_gradient(tf.ragged.constant(ROWS))) == ROWS


def test_a_variance_does_not_cancel():
    ragged = tf.ragged.constant([[10000.0, 10001.0], [3.0]])
    assert listed(tf.math.reduce_variance(ragged, 1)) == [0.25, 0]


def test_empty_strings_keep_their_separators():
    words = tf.strings.split([",a", ",", "b"], ",")
    assert listed(tf.strings.reduce_join(words, 1, separator="-")) == [b"-a", b"-", b"b"]


def test_ragged_tensors_pass_through_loops_tapes_and_maps():
    @tf.function(input_signature=[SPEC])
    def doubled_thrice(ragged):
        return tf.while_loop(lambda i, _: i < 3, lambda i, r: (i + 1, r * 2), (0, ragged))[1]

    ragged = tf.ragged.constant(ROWS)
    with tf.GradientTape() as tape:
        tape.watch(ragged)
        total = tf.reduce_sum(doubled_thrice(ragged) * ragged)
    assert listed(tape.gradient(total, ragged)) == listed(ragged * 16)
    assert listed(tf.map_fn(lambda row: row[::-1], ragged)) == [row[::-1] for row in ROWS]


def test_a_loaded_models_results_have_rows_and_still_unpack(tmp_path):
    module = tf.Module()
    module.run = tf.function(lambda r: (r + 1, r.to_sparse()), input_signature=[SPEC])
    tf.saved_model.save(module, str(tmp_path))
    ragged, sparse = tf.saved_model.load(str(tmp_path)).run(tf.ragged.constant(ROWS))
    assert [listed(row) for row in ragged] == [[2, 3], [], [4, 5, 6]]
    flat_values, (splits,) = ragged
    _, values, dense_shape = sparse
    assert list(map(listed, (flat_values, splits, values, dense_shape))) == [
        [2, 3, 4, 5, 6],
        [0, 2, 2, 5],
        [1, 2, 3, 4, 5],
        [3, 3],
    ]


def test_datasets_batch_and_unbatch_both_kinds():
    ragged = tf.ragged.constant(ROWS)
    [(rows, sparse)] = tf.data.Dataset.from_tensors((ragged, ragged.to_sparse())).unbatch().batch(3)
    assert listed(rows) == ROWS
    assert listed(tf.sparse.to_dense(sparse)) == listed(ragged.to_tensor())


def test_safe_embeddings_skip_bad_ids_and_fill_empty_rows():
    ids = tf.ragged.constant([[0, -1, 1], [], [-1]], tf.int64)
    assert listed(tf.nn.safe_embedding_lookup_sparse(tf.eye(2), ids)) == [[0.5, 0.5], [0, 0], [0, 0]]
    assert listed(tf.nn.safe_embedding_lookup_sparse(tf.eye(2), ids.to_sparse(), default_id=1))[1:] == [[0, 1]] * 2


def test_values_and_overloaded_functions_can_be_pickled():
    assert listed(pickle.loads(pickle.dumps(tf.ragged.constant(ROWS)))) == ROWS
    assert pickle.loads(pickle.dumps(tf.nn.relu)) is tf.nn.relu


@pytest.mark.parametrize("kind", ["RaggedTensor", "SparseTensor"])
def test_every_name_of_an_overloaded_function_has_the_overload(kind):
    def function(name):
        value = tf
        for part in name.split("."):
            value = getattr(value, part)
        return inspect.unwrap(value)

    overloaded = provided_names(f"overload of {kind}")
    functions = set(map(function, overloaded))
    ends = {name.rpartition(".")[2] for name in overloaded}
    namesakes = [name for name in provided_names("name") if name.rpartition(".")[2] in ends and "v1" not in name]
    assert [name for name in namesakes if name not in overloaded and function(name) in functions] == []


def test_dense_programs_load_nothing_ragged():
    program = "import oprack, sys; oprack.reduce_sum(oprack.exp([1.0])); assert 'oprack_sparse' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True, timeout=60)


@pytest.mark.parametrize("wrap", [lambda f: f, lambda f: tf.function(f)])
def test_map_fn_lets_rows_change_their_shape_without_a_signature(wrap):
    uniform = tf.RaggedTensor.from_tensor(tf.constant([[1, 2, 3], [4, 5, 6]]))
    assert wrap(lambda: tf.map_fn(lambda row: row[:1], uniform))().to_list() == [[1], [4]]
    pairs = wrap(lambda: tf.map_fn(lambda row: tf.stack([row, -row], 1), tf.ragged.constant([[1], []])))()
    assert (pairs.to_list(), pairs.shape) == ([[[1, -1]], []], [2, None, 2])
    sparse = tf.sparse.from_dense([[0, 1, 2], [3, 0, 0]])
    cut = wrap(lambda: tf.map_fn(lambda row: tf.sparse.slice(row, [0], [2]), sparse))()
    assert tf.sparse.to_dense(cut).numpy().tolist() == [[0, 1], [3, 0]]


def test_formulas_over_reductions_take_ragged_tensors():
    x = tf.ragged.constant([[1000.0, 1000.0], [1.0, 2.0, 6.0]])
    assert tf.reduce_logsumexp(x, 1).numpy() == pytest.approx([1000 + np.log(2), np.log(np.exp([1, 2, 6]).sum())])
    assert tf.reduce_logsumexp(x[:, 2:], 1).numpy().tolist() == [-np.inf, 6]
    mean, variance = tf.nn.moments(x, [1], keepdims=True)
    assert np.ravel(variance.numpy()) == pytest.approx([0, 14 / 3])
    normal = tf.nn.batch_normalization(x, mean, 3.0, None, 4.0, 1.0)
    assert normal.flat_values.numpy() == pytest.approx([0, 0, -4, -2, 6])


@pytest.mark.parametrize(
    ("function", "part"),
    [
        (lambda r, dense: tf.cumsum(r, 1), "flat_values"),
        (lambda r, dense: tf.matmul(r[..., None], tf.ones([3, 1, 2])), "flat_values"),
        (lambda r, dense: tf.concat([dense, r], 1), "row_splits"),
        (lambda r, dense: tf.ragged.cross([tf.as_string(dense), tf.as_string(r)]), "row_splits"),
    ],
)
def test_a_trace_knows_the_sizes_that_an_operand_gives_the_result(function, part):
    @tf.function(input_signature=[tf.TensorSpec([5]), tf.TensorSpec([4], tf.int64), tf.TensorSpec([None, 2])])
    def traced(values, splits, dense):
        result = getattr(function(tf.RaggedTensor.from_row_splits(values, splits), dense), part)
        return result, result.shape[0]

    result, size = traced(tf.range(5.0), [0, 2, 2, 5], tf.ones([3, 2]))
    assert size == len(result)
