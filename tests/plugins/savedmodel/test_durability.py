"""Saves over a model that are killed or run out of room."""

import errno
import itertools
import os
import shutil
import sys
import textwrap

import pytest
from failing import on_a_small_disk, survives
from fresh import run

import oprack as tf
from oprack import errors


def model(version, folder):
    """Its graph, its weight and its asset each give one digit of the answer."""
    (folder / str(version)).mkdir(exist_ok=True)
    (file := folder / str(version) / "digit").write_text(str(version))
    made = tf.Module()
    made.weight, made.asset = tf.Variable(version), tf.saved_model.Asset(file)
    made.f = tf.function(lambda: 10 * version + made.weight, input_signature=[])
    return made


def answer(folder):
    loaded = tf.saved_model.load(folder)
    return 10 * int(loaded.f()) + int(tf.io.read_file(loaded.asset.asset_path).numpy())


def files(folder):
    return sorted((str(path.relative_to(folder)), path.is_symlink()) for path in folder.rglob("*"))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("has_links", [True, False])
def test_a_kill_at_any_point_leaves_one_whole_model(tmp_path, monkeypatch, has_links):
    def refuse(*_):
        raise OSError(errno.EPERM, "no links here")

    if not has_links:
        monkeypatch.setattr(os, "symlink", refuse)
    first, second, third = (model(version, tmp_path) for version in (1, 2, 3))
    tf.saved_model.save(first, original := tmp_path / "original")
    (original / "notes.txt").write_text("the user's own")
    found = []
    for calls in itertools.count():
        folder = shutil.copytree(original, tmp_path / f"copy{calls}")
        is_done = survives(
            lambda folder=folder: tf.saved_model.save(second, folder), calls, {"replace", "symlink", "remove"}
        )
        found.append(answer(folder) if has_links or tf.saved_model.contains_saved_model(folder) else 200)
        tf.saved_model.save(third, folder)
        assert files(folder) == files(original)
        if is_done:
            break
    assert found == sorted(found) and set(found) - {200} == {111, 222}


FILL_THE_DISK = """
    import os, resource, signal, sys
    import numpy as np, pytest, oprack as tf

    folder, how = sys.argv[1:]

    def save(version, weights, constants):
        v, c = tf.Variable(np.full(weights, version)), tf.constant(np.full(constants, 10 * version))
        tf.saved_model.save(tf.function(lambda: v[0] + c[0], input_signature=[]), folder)

    save(1, 1, 1)
    files = sorted(os.walk(folder))
    if how == "limit":
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 16, resource.RLIM_INFINITY))
    for sizes in [(1 << 14, 1), (1, 1 << 14)]:  # The weights fail, and then the graph.
        with pytest.raises(tf.errors.ResourceExhaustedError):
            save(2, *sizes)
        assert tf.saved_model.load(folder)() == 11 and sorted(os.walk(folder)) == files
    save(3, 1, 1)
    assert tf.saved_model.load(folder)() == 33
"""


@pytest.mark.slow
@pytest.mark.parametrize("how", ["tmpfs", "limit"])
def test_a_full_disk_leaves_the_previous_model(tmp_path, how):
    start = on_a_small_disk(tmp_path) if how == "tmpfs" else []
    run(*start, sys.executable, "-c", textwrap.dedent(FILL_THE_DISK), tmp_path, how)


def test_a_failed_save_leaves_the_previous_model(tmp_path):
    tf.saved_model.save(model(1, tmp_path), folder := tmp_path / "model")
    before, second = files(folder), model(2, tmp_path)
    shutil.rmtree(tmp_path / "2")
    with pytest.raises(errors.NotFoundError, match="digit"):
        tf.saved_model.save(second, folder)
    assert answer(folder) == 111 and files(folder) == before


def test_a_remote_model_is_replaced(tmp_path):
    pytest.importorskip("fsspec")
    for version in (1, 2):
        tf.saved_model.save(model(version, tmp_path), "memory://replaced/model")
    assert answer("memory://replaced/model") == 222
    assert tf.io.gfile.listdir("memory://replaced/model") == ["assets", "saved_model.pb", "variables"]
