"""Sparse tensors, sets, and embeddings of sparse ids."""

import numpy as np

from api_cases import Case, floats, ints, no_gradient, positive, ranked

INDICES, SHAPE = np.array([[0, 0], [0, 2], [2, 1], [2, 2], [2, 3]]), np.array([4, 4])
OTHER = np.array([[0, 1], [0, 2], [3, 3]])


def on(*functions, **options):
    def case(function):
        def run(tf, i=INDICES, v=positive(5), shape=SHAPE, w=floats(3), d=positive(4, 4)):
            return function(tf, tf.SparseTensor(i, v, shape), tf.SparseTensor(OTHER, w, shape), d)

        run.__wrapped__ = function
        return Case(run, **{"skip": ("rank",), **options})

    return list(map(case, functions))


def ids(tf, s):
    return tf.cast(s, tf.int64)


CASES = [
    *on(
        lambda tf, s, t, d: (tf.sparse.to_dense(s), tf.sparse.to_dense(s, -1.0), s * d, s / d, s * 2.0),
        lambda tf, s, t, d: (tf.sparse.add(s, t), tf.sparse.add(s, d), tf.sparse.add(d, t)),
        lambda tf, s, t, d: (tf.sparse.transpose(s), tf.sparse.reorder(s), tf.sparse.reshape(s, [2, -1, 2])),
        lambda tf, s, t, d: [tf.sparse.expand_dims(s, axis) for axis in (None, 0, 1)],
        lambda tf, s, t, d: [tf.sparse.reduce_sum(s, axis, keep) for axis in (None, 0, [-1]) for keep in (None, True)],
        lambda tf, s, t, d: (tf.sparse.softmax(s), tf.sparse.slice(s, [1, 1], [9, 2])),
        lambda tf, s, t, d: (
            tf.sparse.sparse_dense_matmul(s, d, True),
            tf.sparse.sparse_dense_matmul(d, s, False, True),
        ),
        lambda tf, s, t, d: (tf.sparse.retain(s, s.values > 1), tf.sparse.fill_empty_rows(s, 9.0)),
        lambda tf, s, t, d: (tf.sparse.reset_shape(s), tf.sparse.reset_shape(s, [5, 6])),
        lambda tf, s, t, d: (tf.sparse.map_values(tf.multiply, s, s), tf.sqrt(s), tf.abs(t), tf.cast(s, tf.float64)),
        lambda tf, s, t, d: (tf.shape(s), tf.size(s), tf.rank(s), tf.sparse.to_indicator(ids(tf, s), 4)),
        lambda tf, s, t, d: tf.sparse.from_dense(tf.nn.relu(d - 1)),
        lambda tf, s, t, d: [tf.nn.embedding_lookup_sparse(d, ids(tf, s), None, how) for how in ("sum", None, "sqrtn")],
        lambda tf, s, t, d: [
            tf.nn.embedding_lookup_sparse(d, ids(tf, s), s, how, 2.0) for how in ("sum", "mean", "sqrtn")
        ],
        lambda tf, s, t, d: tf.nn.safe_embedding_lookup_sparse(d, ids(tf, s), s.with_values(s.values - 0.5)),
        lambda tf, s, t, d: tf.nn.safe_embedding_lookup_sparse(d, ids(tf, tf.sparse.expand_dims(s, 0)), default_id=3),
    ),
    # The oracle has no gradient for these.
    *on(
        lambda tf, s, t, d: (tf.sparse.maximum(s, t), tf.sparse.minimum(s, t), tf.sparse.reduce_max(s, 1)),
        lambda tf, s, t, d: (tf.sparse.concat(1, [s, t]), tf.sparse.split(s, 3, 1)),
        lambda tf, s, t, d: tf.sparse.concat(0, [s, tf.sparse.reset_shape(t, [5, 6])], True),
        lambda tf, s, t, d: tf.sparse.reduce_sum(s, 1, output_is_sparse=True),
        lambda tf, s, t, d: [tf.sparse.bincount(ids(tf, s), s, axis, minlength=5) for axis in (0, -1)],
        lambda tf, s, t, d: [tf.math.bincount(ids(tf, s), axis=axis, maxlength=2) for axis in (0, -1)],
        lambda tf, s, t, d: tf.sparse.cross([ids(tf, d), tf.sparse.map_values(tf.as_string, s)], separator="+"),
        lambda tf, s, t, d: tf.sparse.cross_hashed([ids(tf, s), tf.as_string(d)], 50),
        lambda tf, s, t, d: (
            tf.io.serialize_sparse(s),
            tf.io.deserialize_many_sparse(tf.io.serialize_many_sparse(s), s.dtype),
        ),
        lambda tf, s, t, d: (tf.sets.size(ids(tf, s)), tf.sets.union(ids(tf, s), ids(tf, t))),
        lambda tf, s, t, d: (
            tf.sets.intersection(ids(tf, d), ids(tf, s)),
            tf.sets.difference(ids(tf, d), ids(tf, d[::-1]), False),
        ),
        lambda tf, s, t, d: tf.edit_distance(ids(tf, s), ids(tf, t), False),
        skip=("rank", "gradient", "traced_gradient"),
    ),
    lambda tf, n=np.int32(3): (tf.sparse.eye(n), tf.sparse.eye(2, n, tf.int32)),
    no_gradient(
        lambda tf, x=ints(3, 4): [
            tf.sparse.bincount(x, axis=-1, binary_output=True),
            tf.sparse.bincount(x, maxlength=3),
        ]
    ),
    lambda tf, x=floats(4, 2): (
        tf.sparse.segment_sum(x, [0, 3, 3], [0, 0, 2]),
        tf.sparse.segment_mean(x, [0, 3], [1, 1], 4),
    ),
    lambda tf, x=floats(4, 2): tf.sparse.segment_sqrt_n(x, [0, 3, 3], [0, 0, 2]),
    ranked(
        lambda tf, v=floats(3), a=floats(4, 2), b=floats(2, 4): tf.sparse.sampled_addmm(
            OTHER.astype(np.int32), v, [4, 4], a, b, 0.5, 2.0
        )
    ),
]
