import numpy as np
import pytest

import oprack as tf


def test_nests():
    assert tf.nest.flatten({10: "c", 2: ["a", ("b",)]}) == ["a", "b", "c"]
    assert tf.nest.map_structure(max, {"a": [1, 5]}, {"a": [2, 3]}) == {"a": [2, 5]}
    assert tf.nest.pack_sequence_as({"b": 0, "a": [0]}, [1, 2]) == {"a": [1], "b": 2}
    with pytest.raises(ValueError, match="should be like"):
        tf.nest.map_structure(max, [1, [2]], [[1], 2])


def test_a_module_finds_each_variable_once():
    class TinyMLPModel(tf.Module):
        def __init__(self, inner=None):
            self.w, self.inner = tf.Variable(1.0), {"layers": [inner, inner]}
            self.steps, self.me = tf.Variable(0, trainable=False), self

    inner = TinyMLPModel()
    outer = TinyMLPModel(inner)
    assert outer.name == "tiny_mlp_model"
    assert outer.submodules == (inner,)
    assert list(map(id, outer.variables)) == list(map(id, [outer.steps, outer.w, inner.steps, inner.w]))
    assert list(map(id, outer.trainable_variables)) == [id(outer.w), id(inner.w)]


def test_tensors_are_told_from_arrays_and_cross_dlpack():
    assert [*map(tf.is_tensor, [tf.ones(1), tf.Variable(1), np.ones(1)])] == [True, True, False]
    dlpack = tf.experimental.dlpack
    assert np.array_equal(dlpack.from_dlpack(dlpack.to_dlpack(tf.range(3))), [0, 1, 2])
