"""Logs are read back by TensorBoard's own reader."""

import io
import json
import os
import signal
import subprocess
import sys
import threading
import wave

import numpy as np
import pytest
from PIL import Image
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.compat.proto import config_pb2, graph_pb2, summary_pb2
from tensorboard.util.tensor_util import make_ndarray

import oprack
from oprack import errors, raw_ops, summary
from oprack.pack import restrict_file_access


def accumulated(folder):
    return EventAccumulator(str(folder), size_guidance={"tensors": 0}).Reload()


def logged(folder):
    """Return the plugin of each tag, and its value at each step."""
    log = accumulated(folder)
    return {
        tag: (
            log.SummaryMetadata(tag).plugin_data.plugin_name,
            {event.step: make_ndarray(event.tensor_proto) for event in log.Tensors(tag)},
        )
        for tag in log.Tags()["tensors"]
    }


def pixels(png):
    return np.asarray(Image.open(io.BytesIO(png)))


def parsed(tensor):
    return summary_pb2.Summary.FromString(tensor.numpy()).value


def unknown_ranks(function):
    return oprack.function(function, [oprack.TensorSpec(None), oprack.TensorSpec([], oprack.int64)])


@pytest.mark.parametrize("wrap", [lambda f: f, oprack.function, unknown_ranks])
def test_each_kind_reaches_its_plugin(tmp_path, wrap):
    writer = summary.create_file_writer(tmp_path / "new")

    @wrap
    def log(x, step):
        with writer.as_default(step), oprack.name_scope("run"):
            summary.scalar("sum ü", oprack.reduce_sum(x), description="*all*")
            summary.histogram("spread", x, buckets=2)
            summary.image("picture", x, max_outputs=1)
            summary.audio("sound", x[..., 0] / 4, 8000)
            return summary.text("note", [["a", "b"]])

    x = np.float32([0, 0.5, 2, 0.25, 0.25, 1]).reshape(2, 1, 3, 1)
    assert log(oprack.constant(x), oprack.constant(7, oprack.int64))
    found = {tag: (plugin, steps[7]) for tag, (plugin, steps) in logged(tmp_path / "new").items()}
    assert found["run/sum ü"] == ("scalars", 4)
    assert accumulated(tmp_path / "new").SummaryMetadata("run/sum ü").summary_description == "*all*"
    assert (found["run/spread"][0], found["run/spread"][1].tolist()) == ("histograms", [[0, 1, 4], [1, 2, 2]])
    assert (found["run/note"][0], found["run/note"][1].tolist()) == ("text", [[b"a", b"b"]])
    plugin, (width, height, png) = found["run/picture"]
    assert (plugin, width, height, pixels(png).tolist()) == ("images", b"3", b"1", [[0, 127, 255]])
    plugin, clips = found["run/sound"]
    with wave.open(io.BytesIO(clips[0])) as sound:
        assert (plugin, clips.shape, sound.getframerate()) == ("audio", (2,), 8000)
        assert np.frombuffer(sound.readframes(1), "<i2").tolist() == [0, 4096, 16384]


def test_histograms_count_as_numpy_does(tmp_path):
    samples = [np.random.default_rng(size).normal(size=size) for size in (2, 50, 1000)]
    with summary.create_file_writer(tmp_path).as_default():
        for step, sample in enumerate(samples):
            summary.histogram("x", sample, step)
        summary.histogram("equal", [2, 2], 0, 2)
        summary.histogram("empty", [], 0, 2)
        summary.histogram("no buckets", [1.0], 0, 0)
    found = logged(tmp_path)
    for step, sample in enumerate(samples):
        counts, edges = np.histogram(sample, 30)
        np.testing.assert_allclose(found["x"][1][step], np.stack([edges[:-1], edges[1:], counts], 1))
    assert found["equal"][1][0].tolist() == [[2, 2, 0], [2, 2, 2]]
    assert found["empty"][1][0].tolist() == [[0, 0, 0]] * 2
    assert found["no buckets"][1][0].shape == (0, 3)


def test_a_traced_condition_and_step_follow_a_variable(tmp_path):
    writer, step = summary.create_file_writer(tmp_path), oprack.Variable(0)

    @oprack.function
    def train():
        step.assign_add(1)
        with writer.as_default(step), summary.record_if(lambda: step % 2 == 0):
            return summary.scalar("square", step * step)

    assert [bool(train()) for _ in range(5)] == [False, True, False, True, False]
    assert logged(tmp_path)["square"][1] == {2: 4, 4: 16}


def test_nothing_is_computed_without_a_writer_and_threads_have_their_own(tmp_path):
    assert not summary.write("x", pytest.fail, 0)
    seen = []
    with summary.create_file_writer(tmp_path).as_default(3):
        thread = threading.Thread(target=lambda: seen.append(bool(summary.should_record_summaries())))
        thread.start()
        thread.join()
        assert summary.should_record_summaries()
        assert summary.experimental.get_step() == 3
        with summary.record_if(False):
            assert not summary.write("x", pytest.fail)
    with summary.create_noop_writer().as_default():
        assert not summary.scalar("x", 1, 0)
    assert (seen, summary.experimental.get_step(), logged(tmp_path)) == ([False], None, {})


def test_mistakes_are_named(tmp_path):
    writer = summary.create_file_writer(tmp_path)
    with writer.as_default():
        with pytest.raises(ValueError, match="needs a step"):
            summary.scalar("x", 1)
        with pytest.raises(TypeError, match="step must be an integer"):
            summary.scalar("x", 1, 0.5)
        with pytest.raises(ValueError, match="takes one number"):
            summary.scalar("x", [1, 2], 0)
        with pytest.raises(errors.DataLossError, match="not a serialized Summary"):
            summary.experimental.write_raw_pb(b"\xff\xff", 0)
        writer.close()
        with pytest.raises(errors.NotFoundError, match="closed"):
            summary.scalar("x", 1, 0)
    with pytest.raises(RuntimeError, match="closed"):
        writer.set_as_default()
    with pytest.raises(errors.InvalidArgumentError, match="handle of a summary writer"):
        raw_ops.FlushSummaryWriter(writer=oprack.Variable(1).handle)
    with restrict_file_access(lambda path, write: False), pytest.raises(errors.PermissionDeniedError):
        summary.create_file_writer(tmp_path / "refused")
    assert not (tmp_path / "refused").exists()


def test_ops_that_serialize():
    (histogram,) = parsed(raw_ops.HistogramSummary(tag="h", values=[0, 1.0, -2, 1]))
    assert list(histogram.histo.bucket) == [0, 1, 0, 1, 0, 2, 0]
    limits = [-2.1628190051144287, -1.9661990955585713, 0, 1e-12, 0.917246389039776, 1.0089710279437536]
    assert list(histogram.histo.bucket_limit) == [*limits, sys.float_info.max]
    (picture,) = parsed(raw_ops.ImageSummary(tag="i", tensor=np.float32([-1, 0.5, np.nan]).reshape(1, 1, 3, 1)))
    assert (picture.tag, pixels(picture.image.encoded_image_string).tolist()) == ("i/image/0", [[1, 191, 255]])
    (sound,) = parsed(raw_ops.AudioSummaryV2(tag="a", tensor=np.ones((2, 5), "f"), sample_rate=8.0, max_outputs=1))
    assert (sound.tag, sound.audio.length_frames, sound.audio.num_channels) == ("a/audio", 5, 1)
    numbers = raw_ops.ScalarSummary(tags=["a", "b"], values=[0, 2])
    tensor = raw_ops.TensorSummaryV2(tag="t", tensor=[[1, 2]], serialized_summary_metadata="")
    a, b, t = parsed(raw_ops.MergeSummary(inputs=[numbers, tensor]))
    assert (a.WhichOneof("value"), b.simple_value, make_ndarray(t.tensor).tolist()) == ("simple_value", 2, [[1, 2]])
    with pytest.raises(errors.InvalidArgumentError, match="occurs twice"):
        raw_ops.MergeSummary(inputs=[numbers, numbers])
    with pytest.raises(errors.InvalidArgumentError, match="NaN or an infinity"):
        raw_ops.HistogramSummary(tag="h", values=[np.inf])


def test_scalars_under_tags_of_any_length():
    tags = ["x" * length for length in (0, 1, 120, 121, 127, 128, 20_000)]
    values = parsed(raw_ops.ScalarSummary(tags=tags, values=np.arange(7)))
    assert [(value.tag, value.simple_value) for value in values] == list(zip(tags, range(7)))
    assert raw_ops.ScalarSummary(tags=np.array([], object), values=[]).numpy() == b""


def test_ops_that_write(tmp_path):
    writer = raw_ops.SummaryWriter(shared_name="ops that write")
    raw_ops.CreateSummaryFileWriter(
        writer=writer, logdir=str(tmp_path), max_queue=0, flush_millis=0, filename_suffix=""
    )
    same = {"writer": raw_ops.SummaryWriter(shared_name="ops that write"), "step": 4}
    raw_ops.WriteScalarSummary(**same, tag="s", value=2)
    raw_ops.WriteHistogramSummary(**same, tag="h", values=[True, False])
    raw_ops.WriteImageSummary(**same, tag="i", tensor=np.ones((1, 2, 2, 3), "u1"), bad_color=np.zeros(3, "u1"))
    raw_ops.WriteAudioSummary(**same, tag="a", tensor=np.ones((1, 2, 2), "f"), sample_rate=8.0)
    raw_ops.WriteRawProtoSummary(**same, tensor=[raw_ops.ScalarSummary(tags="r", values=1.0)])
    raw_ops.CloseSummaryWriter(writer=writer)
    plugins = {tag: plugin for tag, (plugin, steps) in logged(tmp_path).items() if 4 in steps}
    assert plugins == {"s": "scalars", "h": "histograms", "i/image/0": "images", "a/audio/0": "audio", "r": "scalars"}


def test_graphs_and_profiles(tmp_path):
    weights = oprack.Variable([[2.0]])
    model = oprack.function(lambda x: oprack.cond(x[0, 0] > 0, lambda: oprack.tanh(x @ weights), lambda: x))
    x = oprack.constant([[1.0]])
    with summary.create_file_writer(tmp_path / "log").as_default():
        summary.trace_on(profiler=True, profiler_outdir=tmp_path / "profile")
        model(x)
        summary.trace_export("model", 0)
        with pytest.raises(ValueError, match="trace_on"):
            summary.trace_export("model", 0)
        summary.graph(model.get_concrete_function(x).graph)
    (events,) = (tmp_path / "log").iterdir()
    _, traced, drawn = LegacyEventFileLoader(str(events)).Load()
    (first,) = config_pb2.RunMetadata.FromString(traced.summary.value[0].tensor.string_val[0]).function_graphs
    for graph in first.pre_optimization_graph, graph_pb2.GraphDef.FromString(drawn.graph_def):
        names = {node.name for node in graph.node}
        assert len(names) == len(graph.node)
        assert {"Placeholder", "If", "MatMul", "Tanh"} <= {node.op for node in graph.node}
        assert {name.partition(":")[0] for node in graph.node for name in node.input} <= names
    (profile,) = (tmp_path / "profile").iterdir()
    assert "Tanh" in {event["name"] for event in json.loads(profile.read_text())["traceEvents"]}


def test_a_saved_model_logs_only_where_its_caller_allows(tmp_path):
    model = oprack.Module()
    model.writer = summary.create_file_writer(tmp_path / "log", experimental_trackable=True)

    def log(x):
        with model.writer.as_default():
            return summary.scalar("x", x, 1)

    model.log = oprack.function(log, [oprack.TensorSpec([])])
    oprack.saved_model.save(model, tmp_path / "model")
    with pytest.raises(errors.PermissionDeniedError):
        oprack.saved_model.load(tmp_path / "model").log(1.0)
    oprack.saved_model.load(tmp_path / "model", allow_write=tmp_path / "log").log(5.0)
    assert logged(tmp_path / "log")["x"][1] == {1: 5}


def test_a_killed_writer_and_its_forked_child_lose_nothing(tmp_path):
    script = """
import os, signal, sys
from oprack import summary
summary.create_file_writer(sys.argv[1], max_queue=1000).set_as_default()
for step in range(20):
    summary.scalar("parent", step, step)
if not os.fork():
    summary.scalar("child", 1, 0)
    os._exit(0)
os.wait()
os.kill(os.getpid(), signal.SIGKILL)
"""
    assert subprocess.run([sys.executable, "-c", script, tmp_path], timeout=120).returncode == -signal.SIGKILL
    assert len(os.listdir(tmp_path)) == 2
    assert {tag: len(steps) for tag, (_, steps) in logged(tmp_path).items()} == {"parent": 20, "child": 1}
