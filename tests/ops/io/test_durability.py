"""A kill or a full disk, at any point of a write, leaves the old content or the new."""

import contextlib
import itertools
import os
import resource
import shutil
import signal
import sys

import numpy as np
import pytest

import oprack
from oprack import errors, raw_ops

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def save(prefix, names, value, size=100):
    tensors = [np.full(size, value, np.int32)] * len(names)
    raw_ops.SaveV2(prefix=str(prefix), tensor_names=names, shape_and_slices=[""] * len(names), tensors=tensors)


def save_whole(prefix, value):
    save(prefix, ["a", "b"], value)


def save_in_shards(prefix, value):
    parts = [f"{prefix}_temp/{name}" for name in "ab"]
    for part in parts:
        save(part, [part[-1]], value)
    raw_ops.MergeV2Checkpoints(checkpoint_prefixes=parts, destination_prefix=str(prefix))


def stored_values(prefix):
    names = {"tensor_names": ["a", "b"], "shape_and_slices": ["", ""]}
    return {*np.ravel(raw_ops.RestoreV2(prefix=str(prefix), dtypes=[oprack.int32] * 2, **names)).tolist()}


def was_killed(action, step):
    """Run `action` in a child process that gets SIGKILL just before its `step`th file operation."""
    if (child := os.fork()) == 0:
        steps = itertools.count()

        def kill_at_step(event, arguments):
            if event in ("open", "os.rename", "os.link", "os.remove") and next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)

        try:
            sys.addaudithook(kill_at_step)
            action()
            os._exit(0)
        finally:
            os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, -signal.SIGKILL)
    return code != 0


@pytest.mark.slow
@pytest.mark.parametrize("first", [save_whole, save_in_shards])
@pytest.mark.parametrize("second", [save_whole, save_in_shards])
def test_a_kill_while_saving_over_a_checkpoint(tmp_path, first, second):
    prefix, seen = tmp_path / "run" / "c", []
    second(prefix, 0)
    clean = sorted(os.listdir(prefix.parent))
    for step in itertools.count():
        shutil.rmtree(prefix.parent)
        first(prefix, 1)
        killed = was_killed(lambda: second(prefix, 2), step)
        (value,) = stored_values(prefix)
        seen.append(value)
        if not killed:
            break
        second(prefix, 3)  # The next save works, and tidies up.
        assert stored_values(prefix) == {3}
        assert sorted(name for name in os.listdir(prefix.parent) if name != "c_temp") == clean
    assert seen == sorted(seen)
    assert (seen[0], seen[-1]) == (1, 2)


@contextlib.contextmanager
def room_for(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("size", [1, 100_000], ids=["in the index", "in the data"])
def test_running_out_of_space_keeps_the_checkpoint(tmp_path, size):
    save_whole(tmp_path / "c", 1)
    with pytest.raises(errors.ResourceExhaustedError, match=str(tmp_path)), room_for(50):
        save(tmp_path / "c", ["a", "b"], 2, size)
    assert stored_values(tmp_path / "c") == {1}
    assert sorted(os.listdir(tmp_path)) == ["c.data-00000-of-00001", "c.index"]


def test_running_out_of_space_keeps_a_file(tmp_path):
    (tmp_path / "f").write_text("old")
    (tmp_path / "large").write_bytes(bytes(100))
    with pytest.raises(errors.ResourceExhaustedError), room_for(50):
        raw_ops.WriteFile(filename=str(tmp_path / "f"), contents=bytes(100))
    with pytest.raises(errors.ResourceExhaustedError), room_for(50):
        oprack.io.gfile.copy(tmp_path / "large", tmp_path / "f", overwrite=True)
    assert (tmp_path / "f").read_text() == "old"
    assert sorted(os.listdir(tmp_path)) == ["f", "large"]
