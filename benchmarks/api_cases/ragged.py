"""Ragged tensors: their members, the namespace `ragged`, and the ordinary functions on them."""

import numpy as np

from api_cases import Case, bools, floats, ints, positive

LENGTHS, OUTER = np.array([3, 0, 2, 1]), np.array([2, 0, 1, 1])

# Ways to lay out six items of a vector `v`, or of a matrix `m`.
LAYOUTS = {
    "rows": lambda R, v, m, lengths, outer: R.from_row_lengths(v, lengths),
    "vectors": lambda R, v, m, lengths, outer: R.from_row_lengths(m, lengths),
    "nested": lambda R, v, m, lengths, outer: R.from_nested_row_lengths(v, [outer, lengths]),
    "uniform": lambda R, v, m, lengths, outer: R.from_uniform_row_length(R.from_row_lengths(v, lengths), 2),
}
OF_RANK_3 = ("vectors", "nested", "uniform")


def on(*functions, layouts=tuple(LAYOUTS), **options):
    """Return a case for each function of a ragged tensor and each layout. Ragged tensors need their ranks."""

    def case(function, layout):
        def run(tf, v=positive(6), m=positive(6, 2), lengths=LENGTHS, outer=OUTER):
            return function(tf, LAYOUTS[layout](tf.RaggedTensor, v, m, lengths, outer))

        run.__wrapped__ = function
        return Case(run, **{**options, "skip": ("rank", *options.get("skip", ()))})

    return [case(function, layout) for function in functions for layout in layouts]


def plain(*functions, **options):
    return [Case(function, skip=("rank",), **options) for function in functions]


def rows(tf, v):
    return tf.RaggedTensor.from_row_lengths(v, LENGTHS)


CASES = [
    *on(
        lambda tf, r: (r.values, r.nrows(), r.row_starts(), r.row_limits(), r.row_lengths(), r.value_rowids()),
        lambda tf, r: (r.nested_row_lengths(), r.nested_value_rowids(), r.bounding_shape(), r.bounding_shape(1)),
        lambda tf, r: (r.to_tensor(), r.to_tensor(-1.0), r.to_sparse(), r.with_row_splits_dtype(tf.int32)),
        lambda tf, r: (r.merge_dims(0, 1), r.merge_dims(0, -1), r.merge_dims(1, -1)),
        lambda tf, r: (r[0], r[-1], r[1:], r[::-1], r[:, 1:], r[:, ::-1], r[:, -2:], r[1:3, :-1], r[..., :1]),
        lambda tf, r: (r[None], r[:, None], r[..., None], r[0, 1], r[:, 5:0:-2], r[3:1]),
        lambda tf, r: (r + 1, 2 / r, r * r, -r, r**2, r > 1, r == r, abs(r - 1), r // 0.5, r % 0.5),
        lambda tf, r: (tf.exp(r), tf.cast(r, tf.int32), tf.maximum(r, 1.0), tf.nn.relu(r), tf.zeros_like(r)),
        lambda tf, r: (tf.clip_by_value(r, 1.0, 2.0), tf.add_n([r, r]), tf.math.multiply(x=r, y=2.0)),
        lambda tf, r: [tf.reduce_sum(r, axis) for axis in (None, 0, 1, -1, [0, 1], [0, -1])],
        lambda tf, r: [tf.reduce_sum(r, axis, keepdims=True) for axis in (0, 1, -1, [0, 1])],
        lambda tf, r: [f(r, axis) for axis in (0, 1) for f in (tf.reduce_prod, tf.reduce_max, tf.reduce_min)],
        lambda tf, r: [tf.reduce_mean(r, axis) for axis in (None, 0, 1, -1)],
        lambda tf, r: [f(r > 1, axis) for axis in (None, 0, -1) for f in (tf.reduce_any, tf.reduce_all)],
        lambda tf, r: [tf.concat([r, r * 2], axis) for axis in (0, 1, -1)],
        lambda tf, r: [tf.stack([r, r * 2], axis) for axis in (0, 1, 2)],
        lambda tf, r: [tf.expand_dims(r, axis) for axis in (0, 1, 2, -1)],
        lambda tf, r: [tf.squeeze(tf.expand_dims(r, axis), [axis]) for axis in (0, 1, -1)],
        lambda tf, r: (tf.gather(r, [1, 0, 1]), tf.gather(r, [[1], [0]]), tf.gather(r, 0)),
        lambda tf, r: (tf.gather(r, tf.ragged.constant([[1, 0], []])), tf.gather_nd(r, [[0, 1], [0, 0]])),
        lambda tf, r: (tf.gather_nd(r, [[0], [1]]), tf.gather_nd(r, [[[0, 1]], [[0, 0]]])),
        lambda tf, r: (tf.reverse(r, [0]), tf.reverse(r, [0, -1]), tf.size(r), tf.rank(r), tf.shape(r)[0]),
        lambda tf, r: tf.tile(r, [2, 3, 2][: r.shape.rank]),
        lambda tf, r: (tf.where(r > 1), tf.where(r > 1, r, -r)),
        lambda tf, r: (tf.ragged.boolean_mask(r, r > 1), tf.one_hot(tf.cast(r, tf.int32), 3)),
        lambda tf, r: (tf.split(r, 2), tf.split(r, [1, r.nrows(tf.int32) - 1])),
        lambda tf, r: (tf.nn.softmax(r), tf.cumsum(r, 1), tf.cumsum(r, -1, exclusive=True, reverse=True)),
        lambda tf, r: (tf.cumsum(r), tf.ones(tf.shape(r)), tf.reshape(r.flat_values, tf.shape(r))),
        lambda tf, r: tf.ragged.map_flat_values(lambda x, y: x * y, r, y=r),
        lambda tf, r: tf.strings.reduce_join(tf.as_string(r, 1), -1, separator="-"),
        lambda tf, r: tf.strings.format("<{}>", [tf.cast(r, tf.int32)], summarize=1),
    ),
    # The oracle's variance cancels, and its gradient is not a number wherever a row is empty.
    *on(
        lambda tf, r: [tf.math.reduce_variance(r, axis) for axis in (None, 0, 1, -1, [0, 1])],
        skip=("gradient", "traced_gradient"),
    ),
    *on(
        lambda tf, r: (r.row_lengths(2), r.to_tensor(shape=[3, 2, None]), r.merge_dims(1, 2), r[:, :, :1]),
        lambda tf, r: (r * [[[2.0]]], r + tf.ones([r.nrows(), 1, 1]), tf.reduce_sum(r, [1, 2])),
        lambda tf, r: tf.ragged.boolean_mask(r, tf.reduce_sum(r, 2) > 3),
        layouts=OF_RANK_3,
    ),
    *on(
        lambda tf, r: r + tf.constant([[1.0], [2], [3], [4]]),
        lambda tf, r: tf.ones([2, 1, 1]) * r,
        lambda tf, r: tf.where(r > 1, r, 0.0),
        lambda tf, r: r[:, :, None] * tf.constant([1.0, 2.0]),
        lambda tf, r: r[:, None] + r[:, :, None],
        lambda tf, r: r - tf.reduce_sum(r, 1, keepdims=True),
        lambda tf, r: (tf.concat([r, tf.ones([4, 2])], 1), tf.concat([tf.ones([1, 2]), r], 0)),
        lambda tf, r: tf.gather(r, tf.ragged.constant([[2, 0], [], [1], []]), batch_dims=1),
        lambda tf, r: tf.gather(r[::2], [1, 0], axis=1),
        lambda tf, r: tf.gather(tf.ones([4, 3, 2]) * [1.0, 2.0], tf.cast(r, tf.int32), batch_dims=1),
        lambda tf, r: tf.gather(tf.eye(3), tf.cast(r, tf.int32), axis=1),
        lambda tf, r: tf.nn.embedding_lookup(tf.eye(3), tf.cast(r, tf.int32)),
        lambda tf, r: [f(r, [1, 0, 1, 1], 3) for f in (tf.math.unsorted_segment_sum, tf.math.unsorted_segment_max)],
        lambda tf, r: tf.math.unsorted_segment_mean(r, tf.cast(r, tf.int32) * 0, 1),
        lambda tf, r: tf.math.unsorted_segment_sqrt_n(r, [1, 0, 1, 1], 2),
        lambda tf, r: (
            tf.ragged.stack_dynamic_partitions(r, [1, 0, 1, 1], 3),
            tf.dynamic_partition(r, [1, 0, 1, 1], 2),
        ),
        lambda tf, r: tf.RaggedTensor.from_sparse(r.to_sparse()),
        lambda tf, r: tf.math.bincount(tf.cast(r, tf.int32), axis=-1),
        lambda tf, r: tf.sparse.bincount(tf.cast(r, tf.int32), axis=-1),
        lambda tf, r: tf.broadcast_to(tf.reduce_sum(r, 1, keepdims=True), tf.shape(r)),
        lambda tf, r: tf.ragged.cross_hashed([tf.as_string(r), tf.cast(r, tf.int64), [["a"]] * 4], 100),
        lambda tf, r: tf.ragged.cross([[["a"]] * 4, tf.cast(r, tf.int64).to_sparse(), tf.as_string(r)]),
        lambda tf, r: tf.nn.safe_embedding_lookup_sparse(tf.eye(3), tf.cast(r, tf.int64) - 1, r),
        layouts=["rows"],
    ),
    *on(
        lambda tf, r: tf.matmul(r, r, transpose_b=True),
        lambda tf, r: tf.matmul(r, tf.ones([4, 2, 3])),
        lambda tf, r: (r[:, :, 0], tf.split(r, 2, axis=2), tf.gather(r, [1, 1, 0], axis=2), r * [1.0, 2.0]),
        layouts=["vectors"],
    ),
    *on(lambda tf, r: (r[:, 1], r[:, -1, :1], tf.split(r, 2, axis=1)), layouts=["uniform"]),
    *on(
        lambda tf, r: r + r[::-1],
        lambda tf, r: r[:, 0],
        lambda tf, r: r + tf.ones([4, 3]),
        lambda tf, r: tf.squeeze(r, [1]),
        lambda tf, r: r[4],
        layouts=["rows"],
        raises=True,
    ),
    *plain(
        lambda tf, v=floats(6), s=np.array([0, 2, 2, 6]): tf.RaggedTensor.from_row_splits(v, s),
        lambda tf, v=floats(6), s=np.array([0, 2, 2], np.int32): tf.RaggedTensor.from_row_starts(v, s),
        lambda tf, v=floats(6), s=np.array([2, 2, 6]): tf.RaggedTensor.from_row_limits(v, s),
        lambda tf, v=floats(3), s=np.array([0, 2, 2]): tf.RaggedTensor.from_value_rowids(v, s),
        lambda tf, v=floats(3), s=np.array([0, 2, 2]): tf.RaggedTensor.from_value_rowids(v, s, 5),
        lambda tf, v=floats(6, 2): tf.RaggedTensor.from_uniform_row_length(v, 3),
        lambda tf, x=floats(3, 4, 2): [tf.RaggedTensor.from_tensor(x, ragged_rank=rank) for rank in (1, 2)],
        lambda tf, x=floats(3, 4, 2), n=np.array([1, 0, 9]): tf.RaggedTensor.from_tensor(x, n),
        lambda tf, x=floats(2, 2, 3): tf.RaggedTensor.from_tensor(x, ([2, 1], [1, 3, 0])),
        lambda tf, x=ints(5, 4, high=2): tf.RaggedTensor.from_tensor(x, padding=0),
        lambda tf, x=ints(5, 4, 2, high=2): tf.RaggedTensor.from_tensor(x, padding=[0, 0]),
        lambda tf, x=floats(3, 4), m=bools(3, 4): tf.ragged.boolean_mask(x, m),
        lambda tf, x=floats(3), y=floats(2): tf.ragged.stack([x, y]),
        lambda tf, x=floats(3, 2), y=floats(1, 4): tf.ragged.stack([x, y]),
        lambda tf, n=ints(4): (tf.ragged.range(n), tf.ragged.range(n, 7, 2), tf.ragged.range(n, 4.0, 0.5)),
        lambda tf, s=np.array([0, 2, 2, 3]): tf.ragged.row_splits_to_segment_ids(s),
        lambda tf, s=np.array([0, 2, 2, 3]): tf.ragged.segment_ids_to_row_splits(s, 6),
        lambda tf, v=ints(6): (tf.reduce_mean(rows(tf, v), 0), tf.reduce_max(rows(tf, v), 1), rows(tf, v) / 2),
        lambda tf: [tf.ragged.constant(x) for x in ([], [[]], [[], [[]]], [1, 2], 3, [[1], [2.5]], [["a"], []])],
        lambda tf: tf.ragged.constant([[[1, 2]], [], [[3, 4], [5, 6]]], ragged_rank=1),
        lambda tf: tf.ragged.constant([np.ones((2, 3)), np.zeros((1, 3))], inner_shape=(3,)),
        lambda tf: tf.ragged.constant([[], []], tf.int32, ragged_rank=1, inner_shape=(2,)),
    ),
    *plain(
        lambda tf, v=floats(6), s=np.array([0, 3, 2, 6]): tf.RaggedTensor.from_row_splits(v, s),
        lambda tf, v=floats(6), s=np.array([1, 2]): tf.RaggedTensor.from_row_lengths(v, s),
        lambda tf, v=floats(2), s=np.array([1, 0]): tf.RaggedTensor.from_value_rowids(v, s),
        lambda tf: tf.ragged.constant([[1], 2]),
        raises=True,
    ),
]
