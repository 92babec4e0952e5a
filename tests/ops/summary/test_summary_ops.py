"""Each op goes through the checker. What the writers leave in their files is read in test_summary.py."""

import atexit
import shutil
import tempfile
from functools import partial

import numpy as np
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.util.tensor_util import make_ndarray

from oprack import errors, raw_ops
from oprack_kit.testing import check_op, sample, uniform

Invalid = errors.InvalidArgumentError
FOLDER = tempfile.mkdtemp()
atexit.register(shutil.rmtree, FOLDER)
FILE = {"logdir": FOLDER, "max_queue": 1, "flush_millis": 10, "filename_suffix": ".v2"}
IMAGES = uniform(1, 2, 4, 3, dtype="float32")
SOUNDS = {"tag": "a", "tensor": uniform(1, 5, 2, low=-1, high=1, dtype="float32"), "sample_rate": 8000.0}
RED = np.uint8([255, 0, 0])


def scalars(**numbers):
    return Summary(value=[{"tag": tag, "simple_value": each} for tag, each in numbers.items()]).SerializeToString()


def holds(tag, read, expected):
    def matches(summary):
        (value,) = Summary.FromString(summary.item()).value
        return (value.tag, read(value)) == (tag, expected)

    return matches


def blank():
    return raw_ops.SummaryWriter()


def opened():
    writer = blank()
    raw_ops.CreateSummaryFileWriter(writer=writer, **FILE)
    return writer


def check_writing(op, *others, **arguments):
    call = partial(sample, step=1, **arguments)
    return check_op(
        op,
        call(writer=opened),
        call(writer=blank).raises(errors.NotFoundError, "never given a folder"),
        *(call(writer=opened, **changes).raises(error, text) for changes, error, text in others),
    )


test_scalars = check_op(
    "ScalarSummary",
    sample(tags=["a", "b"], values=[1.0, 2.5]).gives(scalars(a=1, b=2.5)),
    sample(tags=["a"], values=[1.0, 2.5]).raises(Invalid, "shape"),
)
test_histogram = check_op(
    "HistogramSummary",
    sample(tag="a", values=[1.0, -2.0, 4.0]).gives(
        holds("a", lambda value: (value.histo.min, value.histo.sum, sum(value.histo.bucket)), (-2, 3, 3))
    ),
    sample(tag="a", values=[np.nan]).raises(Invalid, "NaN"),
)
test_images = check_op(
    "ImageSummary",
    sample(tag="a", tensor=IMAGES).gives(
        holds("a/image/0", lambda value: (value.image.width, value.image.encoded_image_string[1:4]), (4, b"PNG"))
    ),
)
test_audio = check_op(
    "AudioSummaryV2",
    sample(**SOUNDS).gives(
        holds("a/audio/0", lambda value: (value.audio.length_frames, value.audio.num_channels), (5, 2))
    ),
)
test_tensor = check_op(
    "TensorSummaryV2",
    sample(tag="a", tensor=[[1, 2]], serialized_summary_metadata="").gives(
        holds("a", lambda value: make_ndarray(value.tensor).tolist(), [[1, 2]])
    ),
    sample(tag="a", tensor=1, serialized_summary_metadata="").gives(
        holds("a", lambda value: value.HasField("metadata"), True)
    ),
)
test_merge = check_op(
    "MergeSummary",
    sample(inputs=[scalars(a=1), scalars(b=2)]).gives(scalars(a=1, b=2)),
    sample(inputs=[scalars(a=1), scalars(a=2)]).raises(Invalid, "twice"),
)
test_writer = check_op(
    "SummaryWriter",
    sample(shared_name="a").gives(
        lambda writer: writer.item() is np.asarray(raw_ops.SummaryWriter(shared_name="a")).item()
    ),
)
test_create = check_op(
    "CreateSummaryFileWriter",
    sample(writer=blank, **FILE),
    sample(writer=blank, **FILE | {"logdir": [FOLDER]}).raises(Invalid, "logdir"),
    mutate=["writer", "max_queue", "flush_millis", "filename_suffix"],  # Another logdir would get files anywhere.
)
test_flush = check_op("FlushSummaryWriter", sample(writer=opened), sample(writer=blank))
test_close = check_op("CloseSummaryWriter", sample(writer=opened), sample(writer=blank))
test_write_tensor = check_writing("WriteSummary", tensor=[1.0, 2.0], tag="a", summary_metadata="")
test_write_scalar = check_writing("WriteScalarSummary", ({"value": [1.0]}, Invalid, "value"), tag="a", value=1.0)
test_write_histogram = check_writing(
    "WriteHistogramSummary", ({"values": [np.inf]}, Invalid, "infinity"), tag="a", values=[1.0, 2.0]
)
test_write_images = check_writing(
    "WriteImageSummary", ({"bad_color": RED[:1]}, Invalid, "bad_color"), tag="a", tensor=IMAGES, bad_color=RED
)
test_write_audio = check_writing("WriteAudioSummary", ({"sample_rate": 0.0}, Invalid, "sample_rate"), **SOUNDS)
test_write_summaries = check_writing(
    "WriteRawProtoSummary", ({"tensor": b"\xff"}, errors.DataLossError, "tensor"), tensor=scalars(a=1)
)
test_write_graph = check_writing(
    "WriteGraphSummary", ({"tensor": b"\xff"}, errors.DataLossError, "tensor"), tensor=b"\n\x03\n\x01a"
)
