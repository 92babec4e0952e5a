"""The namespaces `math` and `bitwise`."""

import numpy as np

from api_cases import bools, complexes, floats, ints, positive, raises, ranked

X, Y, T = floats(3, 4), floats(4), floats(2, 3, 4)
UNIT, Z = floats(5, low=0.1, high=0.9), complexes(2, 3)
I, J = ints(5, low=-9, high=9), ints(5, low=1)
IDS = np.int32([0, 0, 2])


def each(namespace, names, *arguments):
    return [getattr(namespace, name)(*arguments) for name in names.split()]


CASES = [
    lambda tf, x=X, y=Y: each(
        tf.math, "add subtract multiply divide truediv floordiv floormod mod maximum minimum", x, y
    ),
    lambda tf, x=X, y=Y: each(tf.math, "divide_no_nan multiply_no_nan xdivy squared_difference atan2", x, y),
    lambda tf, x=I, y=J: (
        each(tf.math, "divide truediv floordiv mod pow", x, y),
        each(tf, "truncatediv truncatemod", x, y),
    ),
    lambda tf, x=X: (
        tf.add(1, 2),
        tf.add("a", "b"),
        tf.add(x, 1),
        tf.multiply(2.0, x),
        tf.divide(5, 2),
        tf.realdiv(x, 2),
        tf.pow(x, 2),
    ),
    lambda tf, x=X, y=positive(4): (
        each(tf.math, "xlogy xlog1py", x, y),
        tf.pow(y, x),
        tf.math.nextafter(x, y[None] + 0 * x),
    ),
    lambda tf, x=X: each(tf.math, "abs negative sign floor ceil round rint square reciprocal reciprocal_no_nan", x),
    lambda tf, x=I: each(tf.math, "abs negative sign round square real imag conj", x),
    lambda tf, x=UNIT: each(tf.math, "sqrt rsqrt exp expm1 log log1p sigmoid log_sigmoid softplus softsign", x),
    lambda tf, x=UNIT: (each(tf.math, "sin cos tan asin acos atan sinh cosh tanh asinh atanh", x), tf.acosh(x + 1)),
    lambda tf, x=UNIT: each(tf.math, "erf erfc erfinv erfcinv ndtri lgamma digamma lbeta", x),
    lambda tf, x=UNIT: each(tf.math.special, "dawsn expint fresnel_cos fresnel_sin spence", x),
    lambda tf, x=UNIT: [
        getattr(tf.math.special, f"bessel_{n}")(x)
        for n in ["i0", "i0e", "i1", "i1e", "j0", "j1", "k0", "k0e", "k1", "k1e", "y0", "y1"]
    ],
    lambda tf, a=positive(5), x=UNIT: (
        each(tf.math, "igamma igammac", a, x),
        tf.math.polygamma(2.0, x),
        tf.math.zeta(2.5, a),
        tf.math.betainc(2.0, 3.0, x),
    ),
    lambda tf, z=Z: each(tf.math, "abs real imag conj angle exp reduce_variance reduce_std l2_normalize", z),
    lambda tf, x=X: (tf.complex(x, 1.0), tf.math.angle(x)),
    lambda tf, x=I, y=J: each(tf.math, "equal not_equal less less_equal greater greater_equal", x, y),
    lambda tf, x=np.float32([1, np.inf, np.nan]): each(tf.math, "is_finite is_inf is_nan", x),
    lambda tf, x=np.int32([1, 1, 2]): [
        each(tf.math, "is_non_decreasing is_strictly_increasing", y) for y in (x, x[1:], x[:0], x[::-1])
    ],
    lambda tf, x=bools(6), y=bools(6): (each(tf.math, "logical_and logical_or logical_xor", x, y), tf.logical_not(x)),
    lambda tf, x=I, y=J: (
        each(tf.bitwise, "bitwise_and bitwise_or bitwise_xor left_shift right_shift", x, y),
        tf.bitwise.invert(x),
    ),
    lambda tf, x=X: (
        tf.add_n([x, x]),
        tf.math.accumulate_n([x, x], [3, 4]),
        tf.scalar_mul(2.0, x),
        tf.clip_by_value(x, -1, 0.5),
    ),
    lambda tf, x=X, y=Y: (tf.math.polyval([1.0, y, -2.0], x), tf.math.polyval([], x), tf.math.polyval([2.0], x)),
    lambda tf, x=T: each(tf.math, "reduce_sum reduce_mean reduce_prod reduce_max reduce_min reduce_euclidean_norm", x),
    lambda tf, x=T: each(
        tf.math, "reduce_sum reduce_mean reduce_prod reduce_max reduce_logsumexp reduce_std", x, [0, -1], True
    ),
    lambda tf, x=T: each(tf.math, "reduce_logsumexp reduce_variance count_nonzero argmax argmin", x, 1),
    lambda tf, x=T: each(tf.math, "reduce_logsumexp reduce_variance count_nonzero argmax zero_fraction", x),
    lambda tf, x=bools(3, 2): (
        tf.reduce_all(x, 0),
        tf.reduce_any(x),
        tf.math.count_nonzero(x),
        tf.math.count_nonzero(["", "a"]),
    ),
    lambda tf, x=T: each(tf.math, "cumsum cumprod cumulative_logsumexp", x, 1, False, True),
    lambda tf, x=X: (
        tf.norm(x),
        tf.norm(x, 1),
        tf.norm(x, 3, 1),
        tf.norm(x, np.inf, 0, True),
        tf.norm(x, "fro", (0, 1)),
        tf.norm(x, 1, (0, 1)),
    ),
    ranked(lambda tf, x=T: (tf.norm(x, 2, (0, 2)), tf.norm(x, np.inf, (-2, -1), True))),
    lambda tf, z=Z: (tf.norm(z), tf.norm(z, 1, 0)),
    lambda tf, x=X, y=Y: (
        tf.math.l2_normalize(x, 1),
        tf.clip_by_norm(x, 1.0),
        tf.clip_by_norm(x, 2, [1]),
        tf.clip_by_global_norm([x, y], 1.0),
    ),
    lambda tf, x=X, t=T: (
        tf.matmul(x, x, True),
        tf.matmul(t, x, transpose_b=True),
        tf.matmul([[1.0, 2.0, 3.0]], x),
        t @ tf.transpose(x),
    ),
    lambda tf, z=Z: (tf.matmul(z, z, adjoint_a=True), tf.matmul(z[None], z, transpose_b=True)),
    lambda tf, x=ints(2, 2, dtype=np.int8): tf.matmul(x, x, output_type=tf.int32),
    ranked(
        lambda tf, x=X, t=T: (
            tf.tensordot(t, x, 2),
            tf.tensordot(t, x, [[2], [1]]),
            tf.tensordot(x, x, 0),
            tf.tensordot(x, t, [0, -2]),
        )
    ),
    lambda tf, x=X, t=T: (tf.einsum("ij,kj", x, x), tf.einsum("...ij,kj,kl->...il", t, x, x), tf.einsum("bij->jb", t)),
    lambda tf, x=X, k=IDS: each(tf.math, "segment_sum segment_mean segment_max segment_min segment_prod", x, k),
    lambda tf, x=X, k=IDS: [
        getattr(tf.math, f"unsorted_segment_{n}")(x, k, 4) for n in ["sum", "mean", "sqrt_n", "prod", "max", "min"]
    ],
    lambda tf, x=J: tf.math.unsorted_segment_mean(x, [0, -1, 0, 1, 1], 3),
    lambda tf, k=J, w=UNIT: (
        tf.math.bincount(k),
        tf.math.bincount(k, w, 7),
        tf.math.bincount(k, maxlength=2, dtype=tf.int64),
        tf.math.bincount(k[:0]),
    ),
    lambda tf, k=ints(2, 5), w=floats(2, 5): (
        tf.math.bincount(k),
        tf.math.bincount(k, w, axis=-1),
        tf.math.bincount(k, axis=-1, binary_output=True),
    ),
    lambda tf, a=J, b=ints(5), w=UNIT: (
        tf.math.confusion_matrix(a, b),
        tf.math.confusion_matrix(a, b, 6, w, tf.float32),
    ),
    lambda tf, x=X: (tf.histogram_fixed_width(x, [-1.0, 1.0], 4), tf.histogram_fixed_width_bins(x, [-1.0, 1.0], 4)),
    raises(lambda tf: tf.math.bincount([-1, 2])),
    raises(lambda tf: tf.math.confusion_matrix([0, 3], [0, 1], 2)),
    raises(lambda tf: tf.math.confusion_matrix([0, -1], [0, 1])),
    raises(lambda tf: tf.math.logical_xor(1, 2)),
    raises(lambda tf, x=X, k=J: tf.add(x[0, 0], k)),
    raises(lambda tf, x=X: tf.scalar_mul(x, x)),
    raises(lambda tf: tf.add_n([])),
]
