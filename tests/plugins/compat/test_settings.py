"""Settings, scopes, and the members of variables and shapes."""

import copy
import json

import numpy as np
import pytest

import oprack as tf
from oprack.pack import provided_names


def test_a_script_that_sets_up_gpus_finds_none():
    [cpu] = tf.config.experimental.list_physical_devices("CPU")
    tf.config.set_visible_devices([], "GPU")
    assert tf.config.get_visible_devices("CPU") == [cpu] and not tf.test.is_gpu_available()
    tf.config.set_visible_devices([], "CPU")
    assert tf.config.get_visible_devices("CPU") == [] and tf.add(1, 1) == 2
    tf.config.set_visible_devices(cpu, "CPU")
    with pytest.raises(ValueError, match="CPU"):
        tf.config.experimental.set_memory_growth(cpu, True)


def test_device_specs():
    spec = tf.DeviceSpec.from_string("/job:a/task:2/gpu:1").make_merged_spec(tf.DeviceSpec(device_type="cpu"))
    assert spec.to_string() == "/job:a/task:2/device:CPU:1"
    with tf.device(spec.replace(device_index=None)):
        assert tf.add(1, 1).device.endswith("CPU:0")
    with pytest.raises(ValueError, match="no place"):
        tf.DeviceSpec.from_string("/cpu:0/gpu:1")


def test_scopes_reach_the_variables_made_inside_them():
    def doubling(create, initial_value, **rest):
        return create(initial_value=initial_value * 2, **rest)

    with tf.name_scope("a"), tf.name_scope("b") as prefix, tf.variable_creator_scope(doubling):
        v = tf.Variable(1.0, name="v", synchronization=tf.VariableSynchronization.ON_READ)
    assert (prefix, v.name, v.numpy(), v.trainable) == ("a/b/", "a/b/v:0", 2, False)
    assert copy.deepcopy(v).synchronization is tf.VariableSynchronization.ON_READ
    assert (tf.Variable(1.0).name, tf.get_current_name_scope()) == ("Variable:0", "")


def test_a_variable_is_updated_by_batch_and_learns_its_shape():
    v = tf.Variable(tf.zeros([2, 3]), shape=[None, 3])
    v.batch_scatter_update(tf.IndexedSlices([[1.0], [2.0]], [[2], [0]]))
    np.testing.assert_array_equal(v, [[0, 0, 1], [2, 0, 0]])
    with pytest.raises(ValueError, match="incompatible"):
        v.set_shape([5, 3])
    v.set_shape([2, None])
    assert v.shape == (2, 3)


def test_shapes_merge():
    a, b = tf.TensorShape([None, 2]), tf.TensorShape([3, None])
    assert a.merge_with(b) == (3, 2) and a.most_specific_compatible_shape([1, 2]) == a
    assert a.is_subtype_of(tf.TensorShape(None)) and not a.is_subtype_of(b)
    assert (a + tf.TensorShape(None)).rank is None


def test_a_tensor_takes_attributes_of_its_own():
    x = tf.constant(1.0)
    x.mask = 3
    assert x.mask == 3 and not hasattr(tf.identity(x), "mask") and not hasattr(tf.constant(1.0), "mask")


def test_a_profile_is_written_into_a_folder(tmp_path):
    with tf.profiler.experimental.Profile(tmp_path / "logs"), tf.profiler.experimental.Trace("step") as trace:
        trace.set_metadata(number=7)
        tf.sin(1.0)
    [path] = (tmp_path / "logs").iterdir()
    events = {event["name"]: event for event in json.loads(path.read_text())["traceEvents"]}
    assert "Sin" in events and int(events["step"]["args"]["number"]) == 7
    with pytest.raises(tf.errors.UnavailableError):
        tf.profiler.experimental.stop()


def test_a_name_that_is_out_of_scope_says_so_and_points_to_its_op():
    with pytest.raises(AttributeError, match=r"out of scope.*raw_ops\.MatchingFiles"):
        tf.io.match_filenames_once  # noqa: B018
    with pytest.raises(AttributeError, match="out of scope"):
        tf.config.experimental.get_memory_info  # noqa: B018
    assert not set(provided_names("fallback")) & set(provided_names("name"))
