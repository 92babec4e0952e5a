"""Saves that are killed or run out of room, and files that rot."""

import gc
import itertools
import logging
import os
import signal
import sys
import textwrap
import threading
from pathlib import Path

import numpy as np
import pytest
from failing import on_a_small_disk, survives
from fresh import run

import oprack as tf
from oprack import errors, train


def state(value):
    return train.Checkpoint(a=tf.Variable(np.full(3, value)), b=tf.Variable(value))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("number", [1, 2], ids=["same prefix", "next prefix"])
def test_a_kill_at_any_point_leaves_a_whole_latest_checkpoint(tmp_path, number):
    found = []
    for calls in itertools.count():
        folder = tmp_path / str(calls)
        train.CheckpointManager(state(1), folder, 1).save(1)
        manager = train.CheckpointManager(state(2), folder, 1)
        is_done = survives(lambda manager=manager: manager.save(number), calls)
        restored = state(0)
        restored.restore(train.latest_checkpoint(folder)).assert_consumed()
        assert (restored.a.numpy() == restored.b.numpy()).all()
        found.append(int(restored.b))
        by_hand = state(3).write(folder / "ckpt-5")
        train.CheckpointManager(restored, folder, 1).save(9)  # It removes what was left behind, and nothing else.
        stems = sorted(path.name.partition(".")[0] for path in folder.iterdir())
        assert stems == ["checkpoint", "ckpt-5", "ckpt-5", "ckpt-9", "ckpt-9"]
        state(0).read(by_hand).assert_consumed()
        if is_done:
            break
    assert found == sorted(found) and found.count(1) > 5 and found.count(2) > 1


FILL_THE_DISK = """
    import os, resource, signal, sys
    import numpy as np, pytest, oprack as tf

    folder, how = sys.argv[1:]
    v = tf.Variable(np.ones(10), shape=[None])
    manager = tf.train.CheckpointManager(tf.train.Checkpoint(v=v), folder, 1)
    first, files = manager.save(), sorted(os.listdir(folder))
    if how == "limit":
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 16, resource.RLIM_INFINITY))
    for number, is_async in [(1, False), (2, False), (2, True)]:
        v.assign(np.zeros(1 << 14))
        with pytest.raises(tf.errors.ResourceExhaustedError):
            manager.save(number, options=tf.train.CheckpointOptions(enable_async=is_async))
            manager.sync()
        assert sorted(os.listdir(folder)) == files
        assert manager.restore_or_initialize() == tf.train.latest_checkpoint(folder) == first
        assert v.numpy().tolist() == [1] * 10

    # Now leave room for no page, one and two: the data, the index and the listing each fail in turn.
    for pages in range(3) if how == "tmpfs" else ():
        with open(f"{folder}/filler", "wb") as filler:
            disk = os.statvfs(folder)
            filler.write(bytes((disk.f_bavail - pages) * disk.f_bsize))
        with pytest.raises(tf.errors.ResourceExhaustedError):
            manager.save(10 + pages)
        assert manager.restore_or_initialize() == tf.train.latest_checkpoint(folder) == first
        assert sorted(os.listdir(folder)) == [*files, "filler"]
    assert how == "tmpfs" or manager.save(20)
"""


@pytest.mark.parametrize("how", ["tmpfs", "limit"])
def test_a_full_disk_leaves_the_previous_checkpoint(tmp_path, how):
    run(
        *(on_a_small_disk(tmp_path) if how == "tmpfs" else []),
        sys.executable,
        "-c",
        textwrap.dedent(FILL_THE_DISK),
        tmp_path,
        how,
    )


@pytest.mark.parametrize("suffix", [".index", ".data-00000-of-00001"])
def test_any_flipped_byte_is_data_loss_and_changes_nothing(tmp_path, suffix):
    saved = state(1)
    saved.unused = tf.Variable(5)
    prefix, target = saved.save(tmp_path / "c"), state(0)
    file = Path(prefix + suffix)
    data = file.read_bytes()
    for at in range(len(data)):
        file.write_bytes(data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1 :])
        with pytest.raises(errors.DataLossError, match="c-1"):
            target.restore(prefix)
    assert not target.a.numpy().any() and target.b == 0 and target.save_counter == 0


def test_a_signal_does_not_leave_half_of_the_variables_restored(tmp_path, monkeypatch):
    path, live, assign = state(1).write(tmp_path / "c"), state(0), tf.Variable.assign

    def struck(self, value):
        monkeypatch.undo()
        assign(self, value)
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(tf.Variable, "assign", struck)
    with pytest.raises(KeyboardInterrupt):
        live.read(path)
    assert (live.a.numpy().tolist(), int(live.b)) == ([1, 1, 1], 1)


def test_a_signal_during_the_warning_of_unused_values_reaches_the_caller(tmp_path, monkeypatch):
    statuses, signals = [train.Checkpoint().read(state(1).write(tmp_path / "c"))], [signal.SIGINT]
    gc.collect()
    monkeypatch.setattr(
        logging.getLogger("oprack"), "warning", lambda *_: signals and signal.raise_signal(signals.pop())
    )
    with pytest.raises(KeyboardInterrupt):
        statuses.clear()
        gc.collect()
        os.getpid()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_does_not_wait_for_its_parents_write(tmp_path):
    checkpoint, forked = state(1), threading.Event()
    options = train.CheckpointOptions(enable_async=True, experimental_write_callbacks=[lambda: forked.wait()])
    checkpoint.write(tmp_path / "parent", options)
    if not (child := os.fork()):
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(20)
            checkpoint.write(tmp_path / "child")
        finally:
            os._exit(0)
    forked.set()
    os.waitpid(child, 0)
    checkpoint.sync()
    assert (tmp_path / "child.index").exists()


def test_a_manager_leaves_copies_of_its_shards(tmp_path):
    manager = train.CheckpointManager(state(1), tmp_path, 1)
    backup = Path(manager.save() + ".data-00000-of-00001.bak")
    backup.touch()
    manager.save()
    assert [path.name for path in tmp_path.glob("ckpt-1*")] == [backup.name]


def test_a_checkpoint_that_is_listed_under_another_spelling_is_not_removed_when_saved_again(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    prefix = train.CheckpointManager(state(1), tmp_path / "run", 1).save()
    listing = tmp_path / "run/checkpoint"
    listing.write_text(listing.read_text().replace("ckpt-1", prefix))
    restored = state(0)
    restored.restore(train.CheckpointManager(state(2), "run", 1).save())
    assert restored.b == 2


def test_a_save_that_is_interrupted_just_after_it_is_listed_expires_in_its_turn(tmp_path, monkeypatch):
    manager, replace = train.CheckpointManager(state(1), tmp_path, 1), os.replace

    def struck(source, target):
        replace(source, target)
        if target.endswith("checkpoint"):
            monkeypatch.undo()
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(os, "replace", struck)
    with pytest.raises(KeyboardInterrupt):
        manager.save()
    manager.save()
    assert [path.name for path in tmp_path.glob("*.index")] == ["ckpt-2.index"]


@pytest.mark.slow
def test_a_timeout_at_any_look_at_a_file_reaches_the_caller_and_leaves_a_model(tmp_path, monkeypatch):
    def handler(number, frame):
        raise TimeoutError

    def struck(*args, look=os.stat, **kwargs):
        if next(countdown) == 0:
            signal.raise_signal(signal.SIGUSR1)
        return look(*args, **kwargs)

    tf.saved_model.save(state(1), tmp_path)
    usual, model = signal.signal(signal.SIGUSR1, handler), state(2)
    try:
        for looks in itertools.count():
            countdown = itertools.count(looks, -1)
            with monkeypatch.context() as patch:
                patch.setattr(os, "stat", struck)
                try:
                    tf.saved_model.save(model, tmp_path)
                except TimeoutError:
                    pass
                else:
                    assert next(countdown) >= 0, "the timeout was swallowed"
                    break
            assert tf.saved_model.load(tmp_path).b in (1, 2)
    finally:
        signal.signal(signal.SIGUSR1, usual)
    assert looks > 5
