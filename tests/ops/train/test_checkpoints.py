import copy
import gc
import logging
import runpy
import shutil
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import oprack as tf
from oprack import errors, raw_ops, train

SAMPLES = Path(__file__).parent / "samples"
VALUE = "/.ATTRIBUTES/VARIABLE_VALUE"
ASYNC = train.CheckpointOptions(enable_async=True)


class Layer:
    def __init__(self, value):
        self.w = tf.Variable(value)


def keys(prefix):
    return sorted(key.removesuffix(VALUE) for key in train.load_checkpoint(prefix).get_variable_to_shape_map())[1:]


@pytest.mark.parametrize("writer", ["oprack", "tensorflow"])
def test_training_resumes_from_a_sample(writer):
    runpy.run_path(str(SAMPLES / "write.py"))["resume"](tf, SimpleNamespace, writer)


def test_a_reader_shows_tensorflows_values():
    reader = train.load_checkpoint(SAMPLES / "tensorflow")
    assert reader.get_tensor(f"Adam/_iterations{VALUE}") == 2
    assert reader.get_tensor(f"words{VALUE}").tolist() == ["café".encode(), b"\0"]
    assert reader.get_variable_to_dtype_map()[f"save_counter{VALUE}"] is tf.int64
    assert reader.has_tensor(f"model/kernel{VALUE}") and not reader.has_tensor("model")


def test_objects_are_followed_once_and_only_towards_state(tmp_path):
    def build(value):
        model = Layer(value)
        model.same, model.me, model.by_number = model.w, model, {3: (Layer(value),), "a/b.c": Layer(value)}
        model.others = [logging.getLogger(), np, Layer, np.zeros(3), tf.function(lambda: model.w + 1), {(1, 2): 3}]
        model.others[4]()
        return model

    prefix = train.Checkpoint(model=build(1.0)).write(tmp_path / "c")
    assert keys(prefix) == ["model/by_number/3/0/w", "model/by_number/a.Sb..c/w", "model/w"]
    model = build(0.0)
    train.Checkpoint(model=model).read(prefix).assert_consumed()
    assert model.w == 1 and model.by_number[3][0].w == 1 and model.others[4]() == 2


def test_a_saved_model_is_a_checkpoint_too(tmp_path):
    layer = Layer(3.0)
    layer.f = tf.function(lambda: layer.w * 2, input_signature=[])
    tf.saved_model.save(layer, tmp_path / "model")
    loaded, fresh = tf.saved_model.load(tmp_path / "model"), Layer(0.0)
    train.Checkpoint(fresh).restore(tmp_path / "model").assert_consumed()
    assert fresh.w == 3
    train.Checkpoint(loaded).read(train.Checkpoint(Layer(4.0)).write(tmp_path / "c")).assert_consumed()
    assert loaded.f() == 8


def test_a_root_lends_its_attributes(tmp_path):
    prefix = train.Checkpoint(Layer(1.0), step=tf.Variable(5)).save(tmp_path / "c")
    assert keys(prefix) == ["save_counter", "step", "w"]
    layer, step = Layer(0.0), tf.Variable(0)
    train.Checkpoint(layer, step=step).restore(prefix).assert_consumed()
    assert layer.w == 1 and step == 5


def test_what_cannot_be_saved_is_refused(tmp_path):
    with pytest.raises(ValueError, match="step is a int"):
        train.Checkpoint(step=3)
    with pytest.raises(ValueError, match="another w"):
        train.Checkpoint(Layer(1.0), w=tf.Variable(1))
    for nameless in ({Layer(1.0)}, {(1, 2): Layer(1.0)}):
        with pytest.raises(ValueError, match="layers holds a variable"):
            train.Checkpoint(layers=nameless).write(tmp_path / "c")


OPTIMIZERS = {
    "SGD": {"momentum": 0.9},
    "Adam": {"amsgrad": True},
    "AdamW": {"use_ema": True, "ema_overwrite_frequency": 4},
    "RMSprop": {},
    "Adagrad": {},
    "Ftrl": {"l1_regularization_strength": 0.01},
}


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_resumed_training_is_bit_identical(tmp_path, name):
    def start():
        optimizer = getattr(tf.optimizers, name)(0.1, **OPTIMIZERS[name])
        return train.Checkpoint(optimizer=optimizer, dense=tf.Variable([1.0, 2.0]), table=tf.Variable(np.ones((9, 2))))

    def run(state, steps):
        for step in steps:
            rows = tf.IndexedSlices(state.table.sparse_read([step]) + step, tf.constant([step]))
            state.optimizer.apply_gradients([(state.dense * 0.3, state.dense), (rows, state.table)])
        return [variable.numpy().tobytes() for variable in (state.dense, state.table, *state.optimizer.variables)]

    whole, between, resumed = start(), start(), start()
    run(whole, [0, 1, 2])
    between.restore(whole.save(tmp_path / "a")).assert_consumed()  # It has no slots yet, and takes no step.
    resumed.restore(between.save(tmp_path / "b")).assert_consumed()
    assert run(resumed, [1, 2, 3]) == run(whole, [1, 2, 3])


@pytest.mark.parametrize("named", [True, False])
def test_slots_wait_for_their_variables(tmp_path, named):
    def step(optimizer, v):
        optimizer.apply_gradients([(tf.constant(1.0), v)])
        return v.numpy()

    old = train.Checkpoint(optimizer=tf.optimizers.SGD(1.0, 0.5), v=tf.Variable(0.0))
    step(old.optimizer, old.v)
    new, v = train.Checkpoint(optimizer=tf.optimizers.SGD(momentum=0.5)), tf.Variable(0.0)
    status = new.read(old.write(tmp_path / "c"))
    with pytest.raises(AssertionError, match="momentums/0"):
        status.assert_consumed()
    if named:
        new.v = v
    assert step(new.optimizer, v) == step(old.optimizer, old.v) == -2.5
    status.assert_consumed()


def test_slots_follow_their_variables_in_any_order(tmp_path):
    old, new = (train.Checkpoint(o=tf.optimizers.SGD(1.0, 0.5), a=Layer(0.0), b=Layer(0.0)) for _ in range(2))
    old.o.apply_gradients([(1.0, old.a.w), (2.0, old.b.w)])
    new.o.build([new.b.w, new.a.w])
    new.read(old.write(tmp_path / "c")).assert_consumed()
    new.o.apply([0.0, 0.0])
    assert (new.a.w, new.b.w) == (-1.5, -3)


def test_a_late_attribute_is_restored_once(tmp_path):
    prefix = train.Checkpoint(a=Layer(1.0), b=Layer(2.0)).write(tmp_path / "c")
    checkpoint = train.Checkpoint()
    checkpoint.read(prefix).expect_partial()
    checkpoint.a = Layer(0.0)
    assert checkpoint.a.w == copy.deepcopy(checkpoint).a.w == 1
    checkpoint.a = Layer(7.0)
    assert checkpoint.a.w == 7


def test_a_status_tells_what_did_not_match(tmp_path, caplog):
    prefix = train.Checkpoint(a=Layer(1.0), b=Layer(2.0)).save(tmp_path / "c")
    fewer = train.Checkpoint(a=Layer(0.0)).restore(prefix).assert_existing_objects_matched().expect_partial()
    more = train.Checkpoint(a=Layer(0.0), b=Layer(0.0), c=Layer(0.0)).restore(prefix).assert_nontrivial_match()
    other = train.Checkpoint(c=Layer(0.0)).restore(prefix)
    nothing = train.Checkpoint().restore(None)
    failing = {"b/w": fewer.assert_consumed, "c/w": more.assert_consumed, "None": nothing.assert_consumed}
    for text, assertion in (failing | {"nothing in": other.assert_nontrivial_match}).items():
        with pytest.raises(AssertionError, match=text):
            assertion()
    del fewer, more, other, failing, assertion
    gc.collect()
    assert [message.rpartition(": ")[2] for message in caplog.messages if prefix in message] == ["a/w, b/w"]


@pytest.mark.parametrize(("value", "error"), [([0.0, 0.0], ValueError), (0, errors.InvalidArgumentError)])
def test_a_misfit_changes_no_variable(tmp_path, value, error):
    prefix = train.Checkpoint(a=Layer(1.0), b=Layer(2.0)).save(tmp_path / "c")
    checkpoint = train.Checkpoint(a=Layer(0.0), b=Layer(value))
    with pytest.raises(error, match="b/w"):
        checkpoint.restore(prefix)
    assert checkpoint.a.w == 0 and checkpoint.save_counter == 0


def test_other_files_get_clear_errors(tmp_path):
    prefix = str(tmp_path / "c")
    with pytest.raises(errors.NotFoundError, match="c.index"):
        train.Checkpoint().restore(prefix)
    with pytest.raises(ValueError, match="no checkpoint"):
        train.load_checkpoint(tmp_path)
    raw_ops.SaveV2(prefix=prefix, tensor_names=["w"], shape_and_slices=[""], tensors=[1.0])
    with pytest.raises(errors.NotFoundError, match="load_checkpoint"):
        train.Checkpoint().restore(prefix)
    for graph in (b"", b"\n\x7f", b"\n\x04\n\x02\x08\x09", b"\xff" * 20, 1.0, [b"", b""]):
        raw_ops.SaveV2(
            prefix=prefix, tensor_names=["_CHECKPOINTABLE_OBJECT_GRAPH"], shape_and_slices=[""], tensors=[graph]
        )
        with pytest.raises(errors.DataLossError, match="object graph"):
            train.Checkpoint().restore(prefix)
    for text in ("", 'model_checkpoint_path: "c', "last_preserved_timestamp: x"):
        (tmp_path / "checkpoint").write_text(text)
        with pytest.raises(errors.DataLossError, match="checkpoint is corrupt"):
            train.latest_checkpoint(tmp_path)


def test_only_write_works_inside_a_function(tmp_path):
    checkpoint = train.Checkpoint(v=tf.Variable(0))
    write = tf.function(lambda: [checkpoint.v.assign_add(1), checkpoint.write(tmp_path / "c")][:0])
    write(), write()
    assert train.load_checkpoint(tmp_path / "c").get_tensor(f"v{VALUE}") == 2
    for method in (checkpoint.save, checkpoint.restore, checkpoint.read):
        with pytest.raises(NotImplementedError, match="tracing"):
            tf.function(lambda method=method: method(tmp_path / "c"))()


def test_an_asynchronous_save_has_the_values_of_its_moment(tmp_path):
    checkpoint, go, seen = train.Checkpoint(v=tf.Variable(np.ones(1 << 18))), threading.Event(), []
    callbacks = [lambda: go.wait(10), seen.append]
    prefix = checkpoint.save(tmp_path / "c", train.CheckpointOptions("/job:localhost", True, callbacks))
    checkpoint.v.assign_add(np.ones(1 << 18))
    assert not seen
    go.set()
    checkpoint.restore(prefix)
    assert seen == [prefix] == [train.latest_checkpoint(tmp_path)] and (checkpoint.v.numpy() == 1).all()


@pytest.mark.parametrize("then", ["sync", "save"])
def test_an_asynchronous_error_surfaces_once(tmp_path, then):
    (tmp_path / "file").touch()
    checkpoint = train.Checkpoint(v=tf.Variable(1))
    checkpoint.save(tmp_path / "file/c", ASYNC)
    with pytest.raises(errors.OpError, match="file"):
        checkpoint.sync() if then == "sync" else checkpoint.save(tmp_path / "c")
    assert checkpoint.save(tmp_path / "c").endswith("c-2")


def test_the_io_device_must_exist(tmp_path):
    checkpoint = train.Checkpoint(v=tf.Variable(1))
    options = train.CheckpointOptions("/job:localhost/replica:0/task:0/device:CPU:0")
    checkpoint.read(checkpoint.write(tmp_path / "c", options), options).assert_consumed()
    for device, error in (("NPU:0", errors.NotFoundError), ("/job:worker", ValueError)):
        with pytest.raises(error, match=device):
            checkpoint.write(tmp_path / "c", train.CheckpointOptions(device))


@pytest.mark.parametrize("options", [None, ASYNC])
def test_a_manager_keeps_the_last_few_across_restarts(tmp_path, options):
    folder, name = tmp_path / "run [1]", 'é"\\*'
    for _ in range(2):
        manager = train.CheckpointManager(train.Checkpoint(v=tf.Variable(0)), folder, 2, checkpoint_name=name)
        manager.restore_or_initialize()
        for _ in range(3):
            manager.checkpoint.v.assign_add(10)
            manager.save(options=options)
        manager.sync()
    assert manager.checkpoints == [f"{folder}/{name}-5", f"{folder}/{name}-6"]
    assert len(list(folder.iterdir())) == 5
    moved = folder.rename(tmp_path / "moved")
    assert train.latest_checkpoint(moved) == f"{moved}/{name}-6"
    assert train.load_checkpoint(moved).get_tensor(f"v{VALUE}") == 60


def test_a_manager_heeds_intervals_and_hours(tmp_path, monkeypatch):
    step, started = tf.Variable(0), []
    monkeypatch.setattr(time, "time", lambda: 1e9 + 600 * int(step))
    manager = train.CheckpointManager(
        train.Checkpoint(step=step), tmp_path, 1, 1, "c", step, 2, lambda: started.append(1)
    )
    assert manager.restore_or_initialize() is None and started
    saved = [manager.save(step.assign(at)) is not None for at in range(16)]
    assert saved == [True, False] * 8 and manager.save(step, check_interval=False)
    assert {path.stem for path in tmp_path.glob("*.index")} == {"c-6", "c-12", "c-15"}


def test_a_manager_removes_nothing_outside_its_directory(tmp_path):
    checkpoint = train.Checkpoint(v=tf.Variable(0))
    first = train.CheckpointManager(checkpoint, tmp_path / "a", 1).save()
    listing = shutil.copytree(tmp_path / "a", tmp_path / "b") / "checkpoint"
    listing.write_text(listing.read_text().replace("ckpt-1", first))
    train.CheckpointManager(checkpoint, tmp_path / "b", 1).save()
    checkpoint.restore(first).assert_consumed()


def test_a_module_that_builds_itself_later_is_restored(tmp_path):
    module = tf.Module()
    status = train.Checkpoint(m=module).read(train.Checkpoint(m=Layer(3.0)).write(tmp_path / "c"))
    module.w = tf.Variable(0.0)
    assert module.w == 3 and len(module.variables) == 1 and status.assert_consumed()


def test_a_directory_can_be_followed_and_looked_into(tmp_path):
    manager, idle = train.CheckpointManager(train.Checkpoint(v=tf.Variable([1, 2])), tmp_path, 2), []
    assert train.get_checkpoint_state(tmp_path) is None

    def is_done():
        idle.append(len(idle) < 2 and manager.save())
        return not idle[-1]

    assert list(train.checkpoints_iterator(tmp_path, timeout=0, timeout_fn=is_done)) == manager.checkpoints
    assert train.get_checkpoint_state(tmp_path).all_model_checkpoint_paths == manager.checkpoints
    assert (f"v{VALUE}", [2]) in train.list_variables(tmp_path)
    assert train.load_variable(tmp_path, f"v{VALUE}").tolist() == [1, 2]


def test_a_moving_average():
    v, average = tf.Variable(1.0), train.ExponentialMovingAverage(0.9, num_updates=tf.Variable(8))
    step = tf.function(lambda: average.apply([v]))
    step(), v.assign(3.0), step()
    assert average.average(v) == 2 and average.variables_to_restore().keys() == {average.average_name(v)}


def test_a_remote_checkpoint_is_fetched_about_once(monkeypatch):
    memory = pytest.importorskip("fsspec.implementations.memory").MemoryFileSystem
    checkpoint = train.Checkpoint(vs=[tf.Variable(np.zeros(1000)) for _ in range(100)])
    prefix, sizes, fetch = checkpoint.write("memory://fetched/c"), [], memory.cat_file
    monkeypatch.setattr(memory, "cat_file", lambda *a, **k: sizes.append(len(data := fetch(*a, **k))) or data)
    checkpoint.read(prefix)
    assert sum(sizes) < 900_000 and len(sizes) < 10
    reader = train.load_checkpoint(prefix)
    [*map(reader.get_tensor, reader.get_variable_to_shape_map())]
    assert sum(sizes) < 2_700_000
