"""Making, reshaping and picking from tensors."""

import numpy as np

from api_cases import bools, complexes, floats, ints, raises, ranked

X, T = floats(3, 4), floats(2, 3, 4)
K, N = np.int32([2, 0, 1, 2]), np.int32(3)
PLACES = np.int32([[2], [0]])

CASES = [
    lambda tf, x=X: (tf.zeros(tf.shape(x)), tf.ones([tf.shape(x)[0], 2], tf.int64), tf.zeros(3, tf.string)),
    lambda tf, n=N: (tf.zeros(n), tf.ones([n, 2], tf.bool), tf.fill([2, n], 1.5), tf.zeros([])),
    lambda tf, x=X: (tf.zeros_like(x), tf.ones_like(x, tf.int32), tf.zeros_like(x, tf.bool), tf.ones_like(2)),
    lambda tf: (tf.zeros([2], tf.qint8).dtype, tf.ones([2], tf.complex64), tf.zeros(tf.TensorShape([1, 2]))),
    lambda tf: (tf.eye(2), tf.eye(2, 3, [2], tf.int32), tf.eye(3, dtype=tf.bool), tf.eye(0)),
    lambda tf, n=N: (tf.eye(n), tf.eye(2, n), tf.eye(n, batch_shape=[2])),
    lambda tf, k=K: (
        tf.one_hot(k, 3),
        tf.one_hot(k, 2, 5, -1, 0),
        tf.one_hot(k, 3, "a", "b"),
        tf.one_hot(k, 3, dtype="bool", on_value=True, off_value=False),
    ),
    lambda tf, n=N: (
        tf.range(n),
        tf.range(1, n, 0.5),
        tf.range(n, 0, -1, tf.float64),
        tf.range(5),
        tf.range(2**40, 2**40 + 2),
    ),
    lambda tf: (
        tf.range(np.int64(3)),
        tf.range(3, dtype=tf.float32),
        tf.range(0.0, 1, 0.25),
        tf.range(tf.constant(2, tf.int64), 5),
    ),
    lambda tf, a=floats(2), b=floats(3, 1): (
        tf.linspace(a, b, 4),
        tf.linspace(a, b, 1, axis=-1),
        tf.linspace(a, b, 3, axis=1),
    ),
    lambda tf, n=N: (tf.linspace(0.0, 1.0, n), tf.linspace(0, 10, 3), tf.linspace(-1.0, 1, 5)),
    lambda tf, a=floats(2), b=floats(3), c=floats(4): (
        tf.meshgrid(a, b, c),
        tf.meshgrid(a, b, indexing="ij"),
        tf.meshgrid(a),
    ),
    lambda tf, k=K: (tf.sequence_mask(k), tf.sequence_mask(k, 4, tf.float32), tf.sequence_mask([[1], [2]])),
    lambda tf, x=T: (tf.shape(x), tf.size(x, tf.int64), tf.rank(x), tf.shape_n([x, x[0]])),
    lambda tf, x=T: (tf.reshape(x, [-1, 4]), tf.reshape(x, [tf.shape(x)[0], 3, -1]), tf.ensure_shape(x, [2, None, 4])),
    lambda tf, x=floats(1, 3, 1): (tf.squeeze(x), tf.squeeze(x, 0), tf.squeeze(x, [0, -1]), tf.expand_dims(x, -2)),
    lambda tf, x=T, z=complexes(2, 3): (tf.transpose(x), tf.transpose(x, [1, 0, 2]), tf.transpose(z, conjugate=True)),
    lambda tf, x=X: (tf.broadcast_to(x, [2, 3, 4]), tf.broadcast_dynamic_shape(tf.shape(x), [2, 1, 1])),
    lambda tf: [
        tf.broadcast_static_shape(tf.TensorShape([None, 1, 3, None]), tf.TensorShape(s)) for s in ([1], [5, 1, 2], None)
    ],
    lambda tf, x=X: (
        tf.identity(x),
        tf.identity_n([x, 1]),
        tf.guarantee_const(x),
        tf.bitcast(x, tf.uint8),
        tf.stop_gradient(x),
    ),
    lambda tf, x=X: (
        tf.concat([x, x], -1),
        tf.concat([x], 0),
        tf.concat([tf.shape(x), [1]], 0),
        tf.concat([x, np.ones((1, 4))], 0),
    ),
    lambda tf, x=X: (
        tf.stack([x, x], 1),
        tf.stack([x, x]),
        tf.stack([tf.size(x), 2]),
        tf.stack([]),
        tf.unstack(x, 4, 1),
    ),
    lambda tf, x=X: (tf.split(x, 2, axis=1), tf.split(x, [1, -1]), tf.split(x, tf.constant([1, 3]), -1)),
    lambda tf, x=X: [tf.pad(x, [[1, 0], [2, 1]], mode, 2) for mode in ("constant", "REFLECT", "SYMMETRIC")],
    lambda tf, x=X: (tf.tile(x, [2, 1]), tf.reverse(x, [0, -1]), tf.roll(x, 1, 1), tf.roll(x, [1, -2], [0, 1])),
    ranked(
        lambda tf, x=X: (
            tf.repeat(x, 2),
            tf.repeat(x, 2, 1),
            tf.repeat(x, [1, 0, 3], 0),
            tf.repeat(3, 2),
            tf.repeat(x, [2], -1),
        )
    ),
    lambda tf, x=X, k=K: (tf.repeat(x, k, 1), tf.repeat(k, k)),
    lambda tf, x=X, k=np.int32([1, 4, 2]): tf.reverse_sequence(x, k, 1, 0),
    lambda tf, x=X: (
        tf.slice(x, [1, 0], [-1, 2]),
        tf.strided_slice(x, [0, 1], [3, 4]),
        tf.strided_slice(x, [1, 0], [2, 0], [1, -1], 2, 2, shrink_axis_mask=1),
    ),
    lambda tf, x=T, n=N: (x[0], x[..., ::-1], x[:, None, 1:], x[-1, :n], x[..., n], x[:, 1:, tf.newaxis, ::2]),
    lambda tf, x=X, k=K: (
        tf.gather(x, k),
        tf.gather(x, [[1], [3]], axis=-1),
        tf.gather(x, 1),
        tf.gather(x, k[:3], batch_dims=1),
    ),
    lambda tf, x=T, k=ints(2, 3, 2, high=4): (tf.gather(x, k, batch_dims=2), tf.gather(x, k, axis=2, batch_dims=1)),
    ranked(lambda tf, x=T, k=ints(2, 3, 2, high=4): tf.gather(x, k, batch_dims=-1)),
    lambda tf, x=X: (
        tf.gather_nd(x, [[0, 1], [2, 3]]),
        tf.gather_nd(x, [[1]]),
        tf.gather_nd(x, [[9]], bad_indices_policy="IGNORE"),
    ),
    ranked(lambda tf, x=T, k=ints(2, 5, 1, high=3): tf.gather_nd(x, k, 1)),
    lambda tf, x=X, m=bools(3, 4): (tf.where(m), tf.where(m, x, 0), tf.where(m, 1, 2), tf.where(m[0], 0.5, x)),
    lambda tf, x=T, m=bools(3, 4): (
        tf.boolean_mask(x, [True, False]),
        tf.boolean_mask(x, m, 1),
        tf.boolean_mask(x, np.ones((2, 3), bool)),
    ),
    lambda tf, u=floats(2, 4), i=PLACES: tf.scatter_nd(i, u, [3, 4]),
    lambda tf, x=X, u=floats(2, 4), i=PLACES: [
        getattr(tf, f"tensor_scatter_nd_{how}")(x, i, u) for how in ("add", "sub", "max", "min", "update")
    ],
    lambda tf, x=X: (tf.dynamic_partition(x, [1, 0, 1], 2), tf.dynamic_stitch([[2, 0], [1]], [x[:2], x[2:]])),
    lambda tf, k=K: (
        tf.unique(k),
        tf.unique_with_counts(k, tf.int64),
        tf.unravel_index(k, [2, 2]),
        tf.math.invert_permutation(k[:3]),
    ),
    lambda tf, x=floats(2, 4, 3, 1): tf.batch_to_space(
        tf.space_to_batch(x, [2, 2], [[0, 0], [1, 0]]), 2, [[0, 1], [0, 0]]
    ),
    lambda tf: (
        tf.required_space_to_batch_paddings([5, 6], [2, 4]),
        tf.required_space_to_batch_paddings([5], [4], [[1, 1]]),
    ),
    lambda tf, x=floats(1, 3, 3, 3, 2): tf.extract_volume_patches(x, [1, 2, 2, 2, 1], [1] * 5, "VALID"),
    lambda tf, x=T: (tf.sort(x), tf.sort(x, 0, "DESCENDING"), tf.argsort(x, 1), tf.math.top_k(x, 2)),
    lambda tf, x=X: tf.math.in_top_k([0, 1, 2], x, 2),
    lambda tf, x=X, v=floats(3, 2): (
        tf.searchsorted(tf.sort(x), v),
        tf.searchsorted([0.0, 1.0], v[0], "right", tf.int64),
    ),
    lambda tf, x=X: (tf.fingerprint(x), tf.math.sobol_sample(2, 5, 1), tf.random_index_shuffle(3, [1, 2, 3], 10)),
    lambda tf, x=X: [tf.cast(x, dtype) for dtype in (tf.int32, "float64", np.bool_, tf.complex64, tf.bfloat16)],
    lambda tf, x=np.float32([-np.inf, -3e9, -200.5, 7, 300, 3e9, np.inf]): [
        tf.saturate_cast(x, t) for t in (tf.uint8, tf.int8, tf.int32, tf.float16, tf.float64)
    ],
    lambda tf, x=np.int64([-(2**40), -1, 70000]): [tf.saturate_cast(x, t) for t in (tf.uint8, tf.int32, tf.float16)],
    lambda tf, z=np.complex128([1e300 - 1e300j, 1j]): tf.saturate_cast(z, tf.complex64),
    lambda tf: tf.edit_distance(tf.sparse.from_dense([[1, 2], [3, 0]]), tf.sparse.from_dense([[1, 3], [3, 4]])),
    lambda tf: (
        tf.constant_initializer([1, 2, 3, 4])([2, 2]),
        tf.zeros_initializer()([2], tf.int32),
        tf.ones_initializer()([1]),
    ),
    lambda tf: (tf.random_normal_initializer(1, 2, seed=3)([3]), tf.random_uniform_initializer(seed=3)([3])),
    raises(lambda tf, x=X: tf.reshape(x, [5])),
    raises(lambda tf, x=X: tf.repeat(x, [1, 2], 0)),
    raises(lambda tf, x=X: tf.gather(x, [3])),
    raises(lambda tf, x=X: tf.split(x, 2)),
    raises(lambda tf, x=X: tf.ensure_shape(x, [3])),
    raises(lambda tf, x=X: tf.boolean_mask(x, [True])),
    raises(lambda tf: tf.broadcast_static_shape(tf.TensorShape([2]), tf.TensorShape([3]))),
    raises(lambda tf: tf.constant_initializer([1, 2, 3])([2, 2])),
]
