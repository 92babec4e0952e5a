"""Variables, shapes, types, scopes and assertions."""

import numpy as np

from api_cases import eager, floats, raises

X = floats(3, 4)


def updates(tf, x=X):
    v, rows = tf.Variable(x), tf.IndexedSlices(x[:2], [2, 0])
    results = [
        tf.identity(getattr(v, f"scatter_{how}")(rows)) for how in ["add", "mul", "sub", "div", "max", "min", "update"]
    ]
    results += [
        tf.identity(getattr(v, f"scatter_nd_{how}")([[1, 1]], [2.0])) for how in ["add", "sub", "max", "min", "update"]
    ]
    results += [tf.identity(v.batch_scatter_update(tf.IndexedSlices(x[:, :2], tf.constant([[0, 3], [1, 2], [3, 0]]))))]
    return results, tf.identity(v[1:, 0].assign([7.0, 8.0])), v.sparse_read([1]), v.gather_nd([[0, 1]])


def names(tf):
    with tf.name_scope("a") as outer, tf.name_scope("b") as inner:
        found = [outer, inner, tf.get_current_name_scope(), tf.Variable(1, name="v").name, tf.Variable(1).name]
        with tf.name_scope("c/") as absolute, tf.name_scope("") as none:
            return found, absolute, none


def creators(tf):
    def creator(factor):
        return lambda create, initial_value, **rest: create(initial_value=initial_value * factor + 1, **rest)

    with tf.variable_creator_scope(creator(2)), tf.variable_creator_scope(creator(3)):
        return tf.Variable(1.0), tf.Variable(1.0, synchronization=tf.VariableSynchronization.ON_READ).trainable


def shapes(tf):
    a, b, unknown = tf.TensorShape([None, 2]), tf.TensorShape([3, None]), tf.TensorShape(None)
    return (
        [a.merge_with(b), unknown.merge_with(a), a + b, [1] + a, a + unknown, a.with_rank_at_least(1), a[::-1]],  # noqa: RUF005
        [a.most_specific_compatible_shape([1, 2]), a.most_specific_common_supertype([b]), a.dims[1].value],
        [a.is_subtype_of(unknown), a.is_subtype_of(b), unknown.is_subtype_of(a), a == [None, 2], a != b, unknown.rank],
        [tf.TensorShape(tf.constant([1, 2])), tf.TensorShape(3), tf.TensorShape(np.int64([4])), str(a), repr(a)],
    )


def device_specs(tf):
    texts = ["/job:a/replica:1/task:2/device:GPU:3", "/cpu:0", "GPU:*", "/device:X_Y:1", "", "/job:b"]
    specs = [tf.DeviceSpec.from_string(text) for text in texts]
    specs += [specs[0].make_merged_spec(specs[1]), specs[0].replace(task=None), tf.DeviceSpec(device_type="cpu")]
    return [spec.to_string() for spec in specs], specs[1] == tf.DeviceSpec(device_type="CPU", device_index=0)


def passing_assertions(tf, x=X):
    d = tf.debugging
    d.assert_equal(x, x), d.assert_none_equal(x, 9.0), d.assert_less(x, 9.0), d.assert_greater_equal(x, x)
    d.assert_near(x, x + 1e-7), d.assert_positive(x + 9), d.assert_non_positive(x * 0), d.assert_type(x, tf.float32)
    d.assert_rank(x, 2), d.assert_rank_at_least(x, 1), d.assert_rank_in(x, [0, 2]), d.assert_scalar(1)
    d.assert_shapes([(x, ("N", 4)), (x[:, 0], ("N",)), (x, (..., 4)), (x[0, 0], (1,)), (x, "N."), (x[0, 0], ())])
    return d.check_numerics(x, "x"), d.assert_all_finite(x, "x"), d.assert_same_float_dtype([x]), d.is_numeric_tensor(x)


CASES = [
    eager(updates),
    eager(names),
    eager(creators),
    eager(shapes),
    eager(device_specs),
    passing_assertions,
    eager(lambda tf: [(t.limits, t.min, t.max, t.is_numeric, t.size) for t in (tf.uint8, tf.int16)]),
    eager(
        lambda tf: (tf.float32.limits, tf.bool.limits, tf.string.is_numeric, tf.qint8.is_numeric, tf.bool.is_numeric)
    ),
    eager(
        lambda tf, x=X: [
            tf.is_tensor(y)
            for y in (
                x,
                tf.Variable(x),
                tf.ragged.constant([[1]]),
                tf.sparse.from_dense(x),
                X,
                tf.TensorArray(tf.int32, 1),
            )
        ]
    ),
    eager(
        lambda tf: (
            tf.is_tensor(type("A", (), {"__tf_tensor__": print})()),
            tf.config.get_visible_devices("GPU"),
            tf.test.gpu_device_name(),
        )
    ),
    raises(lambda tf, x=X: tf.debugging.assert_equal(x, x + 1)),
    raises(lambda tf, x=X: tf.debugging.assert_near(x, x + 1e-3)),
    raises(lambda tf, x=X: tf.debugging.assert_non_negative(x)),
    raises(lambda tf, x=X: tf.debugging.assert_rank_in(x, [1, 3])),
    raises(lambda tf, x=X: tf.debugging.assert_shapes([(x, ("N", "N"))])),
    raises(lambda tf, x=X: tf.debugging.assert_integer(x)),
    raises(lambda tf, x=X: tf.debugging.check_numerics(x / 0, "x")),
    raises(lambda tf: tf.config.experimental.set_memory_growth(tf.config.list_physical_devices()[0], True)),
    raises(lambda tf: tf.DeviceSpec.from_string("/cpu:0/gpu:1")),
]
