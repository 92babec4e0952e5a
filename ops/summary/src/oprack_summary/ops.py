"""Ops that serialize summaries, and ops that append them to a log."""

import os
from collections.abc import Sequence

import numpy as np

from oprack import DType, Tensor, errors, float16, float32, float64, uint8
from oprack import bool as bool_
from oprack.pack import (
    REALS,
    VALUES,
    Array,
    Op,
    Spec,
    Trait,
    TypeSet,
    box,
    define,
    require,
    require_rank,
    require_same_shape,
    together,
)
from oprack_summary.event_file import EventFile
from oprack_summary.messages import Message, Summary, Value, parse
from oprack_summary.values import audio_values, histogram_value, image_values, scalar_summary, tensor_value

_PIXELS = TypeSet([uint8, float16, float32, float64]).defaulting_to(float32)


def _require_scalars(**specs: Spec | None) -> None:
    for name, spec in specs.items():
        if spec is not None:
            require_rank(name, spec, 0)


def _require_images(tensor: Spec) -> None:
    require_rank("tensor", tensor, 4)
    _, height, width, channels = tensor.shape
    require(channels == 1 or channels == 3 or channels == 4, f"an image has 1, 3 or 4 channels, not {channels}")
    require(height > 0 and width > 0, f"an image needs at least one pixel, but the shape is {list(tensor.shape)}")


def _require_clips(tensor: Spec) -> None:
    require(tensor.rank in (2, 3), f"tensor must be [clips, frames] or [clips, frames, channels], not {tensor}")


def _serializer(signature: str, what: str, **types: TypeSet) -> Op:
    op = define(
        f"{signature} -> summary: string",
        f"Returns a serialized summary of {what}.",
        stateful=False,
        view=False,
        broadcasts=False,
        **types,
    )
    op.not_differentiable()
    return op


def _serialized(values: Sequence[Message]) -> Array:
    return box(Summary(value=values).SerializeToString())


scalars = _serializer("ScalarSummary(tags: string, values: T)", "numbers, each under its tag", T=REALS)
histogram = _serializer("HistogramSummary(tag: string, values: T)", "a histogram", T=REALS.defaulting_to(float32))
images = _serializer(
    "ImageSummary(tag: string, tensor: T; max_images: int >= 1 = 3, bad_color: tensor = [255, 0, 0, 255])",
    "the first images of a batch. Pixels that are not finite get `bad_color`",
    T=_PIXELS,
)
audio = _serializer(
    "AudioSummaryV2(tag: string, tensor: float32, sample_rate: float32; max_outputs: int >= 1 = 3)",
    "the first sounds of a batch",
)
any_tensor = _serializer(
    "TensorSummaryV2(tag: string, tensor: T, serialized_summary_metadata: string)", "any tensor", T=VALUES
)
merge = _serializer("MergeSummary(inputs: N * string)", "the values of other summaries, whose tags must differ")


@scalars.check
def check_scalars(tags: Spec, values: Spec) -> tuple[()]:
    require_same_shape(tags=tags, values=values)
    return ()


@scalars.kernel
def scalars_kernel(tags: Array, values: Array) -> Array:
    return box(scalar_summary(tags, values))


@together(histogram, any_tensor, merge).check
def check_tag(tag: Spec | None = None, serialized_summary_metadata: Spec | None = None) -> tuple[()]:
    _require_scalars(tag=tag, serialized_summary_metadata=serialized_summary_metadata)
    return ()


@histogram.kernel
def histogram_kernel(tag: Array, values: Array) -> Array:
    return _serialized([histogram_value(tag.item(), values)])


@images.check
def check_images(tag: Spec, tensor: Spec, bad_color: Tensor) -> tuple[()]:
    _require_scalars(tag=tag)
    _require_images(tensor)
    require(bad_color.dtype.is_integer and len(bad_color.shape) == 1, "bad_color must be a vector of integers")
    return ()


@images.kernel
def images_kernel(tag: Array, tensor: Array, max_images: int, bad_color: Tensor) -> Array:
    color = np.asarray(bad_color).astype(np.uint8)
    return _serialized(image_values(tag.item(), tensor, color, max_images))


@audio.check
def check_audio(tag: Spec, tensor: Spec, sample_rate: Spec) -> tuple[()]:
    _require_scalars(tag=tag, sample_rate=sample_rate)
    _require_clips(tensor)
    return ()


@audio.kernel
def audio_kernel(tag: Array, tensor: Array, sample_rate: Array, max_outputs: int) -> Array:
    return _serialized(audio_values(tag.item(), tensor, sample_rate.item(), max_outputs))


@any_tensor.kernel(widen=False)
def any_tensor_kernel(tag: Array, tensor: Array, serialized_summary_metadata: Array, T: DType) -> Array:
    value = tensor_value(tag.item(), tensor, T, serialized_summary_metadata.item())
    return _serialized([{"metadata": {}} | value])  # Unlike a writer, this op gives the field even if it is empty.


@merge.kernel
def merge_kernel(inputs: list[Array]) -> Array:
    values = [value for array in inputs for data in array.flat for value in parse("Summary", data, "inputs").value]
    seen = set()
    for value in values:
        require(not value.tag or value.tag not in seen, f"the tag {value.tag!r} occurs twice in inputs")
        seen.add(value.tag)
    return _serialized(values)


new_writer = define(
    "SummaryWriter(; shared_name: string = '', container: string = '') -> writer: resource",
    "Makes a summary writer that has no file yet; a shared name finds the same writer again.",
    stateful=True,
)
new_writer.declare(Trait.MAKES_HANDLES)


@new_writer.check
def check_new_writer() -> tuple[()]:
    return ()


@new_writer.kernel
def new_writer_kernel(shared_name: str, container: str) -> Array:
    return box(EventFile.named(container, shared_name))


def _on_writer(name: str, arguments: str, doc: str, **types: TypeSet) -> Op:
    op = define(f"{name}(writer: resource{arguments})", doc, stateful=True, view=False, broadcasts=False, **types)
    op.not_differentiable()
    return op


def _logger(name: str, arguments: str, what: str, **types: TypeSet) -> Op:
    return _on_writer(name, f", step: int64, {arguments}", f"Appends {what} to a writer's log.", **types)


def _file(writer: Array) -> EventFile:
    if not isinstance(file := writer.item(), EventFile):
        raise errors.InvalidArgumentError("writer must be the handle of a summary writer")
    return file


def _log(writer: Array, step: Array, values: Sequence[Message]) -> None:
    _file(writer).write(step.item(), summary={"value": values})


create = _on_writer(
    "CreateSummaryFileWriter",
    ", logdir: string, max_queue: int32, flush_millis: int32, filename_suffix: string",
    "Gives a writer a new file in `logdir`, unless it has one.",
)
flush = _on_writer("FlushSummaryWriter", "", "Lets readers see all that a writer has been given.")
close = _on_writer("CloseSummaryWriter", "", "Finishes a writer's file.")
write_tensor = _logger("WriteSummary", "tensor: T, tag: string, summary_metadata: string", "any tensor", T=VALUES)
write_scalar = _logger("WriteScalarSummary", "tag: string, value: T", "a number", T=REALS)
write_histogram = _logger(
    "WriteHistogramSummary", "tag: string, values: T", "a histogram", T=(REALS | bool_).defaulting_to(float32)
)
write_images = _logger(
    "WriteImageSummary",
    "tag: string, tensor: T, bad_color: uint8; max_images: int >= 1 = 3",
    "the first images of a batch",
    T=_PIXELS,
)
write_audio = _logger(
    "WriteAudioSummary",
    "tag: string, tensor: float32, sample_rate: float32; max_outputs: int >= 1 = 3",
    "the first sounds of a batch",
)
write_summaries = _logger("WriteRawProtoSummary", "tensor: string", "serialized summaries, as one event,")
write_graph = _logger("WriteGraphSummary", "tensor: string", "a serialized GraphDef")


@create.check
def check_create(writer: Spec, logdir: Spec, max_queue: Spec, flush_millis: Spec, filename_suffix: Spec) -> None:
    _require_scalars(writer=writer, logdir=logdir, filename_suffix=filename_suffix)
    _require_scalars(max_queue=max_queue, flush_millis=flush_millis)


@create.kernel
def create_kernel(writer: Array, logdir: Array, max_queue: Array, flush_millis: Array, filename_suffix: Array) -> None:
    folder, suffix = os.fsdecode(logdir.item()), os.fsdecode(filename_suffix.item())
    _file(writer).open(folder, max_queue.item(), flush_millis.item(), suffix)


@together(flush, close, write_tensor, write_scalar, write_histogram, write_summaries).check
def check_write(
    writer: Spec,
    step: Spec | None = None,
    tag: Spec | None = None,
    value: Spec | None = None,
    summary_metadata: Spec | None = None,
) -> None:
    _require_scalars(writer=writer, step=step, tag=tag, value=value, summary_metadata=summary_metadata)


@flush.kernel
def flush_kernel(writer: Array) -> None:
    _file(writer).flush()


@close.kernel
def close_kernel(writer: Array) -> None:
    _file(writer).close()


@write_tensor.kernel(widen=False)
def write_tensor_kernel(
    writer: Array, step: Array, tensor: Array, tag: Array, summary_metadata: Array, T: DType
) -> None:
    _log(writer, step, [tensor_value(tag.item(), tensor, T, summary_metadata.item())])


@write_scalar.kernel
def write_scalar_kernel(writer: Array, step: Array, tag: Array, value: Array) -> None:
    _log(writer, step, [Value(tag=tag.item(), simple_value=value.astype(np.float32).item())])


@write_histogram.kernel
def write_histogram_kernel(writer: Array, step: Array, tag: Array, values: Array) -> None:
    _log(writer, step, [histogram_value(tag.item(), values)])


@write_images.check
def check_write_images(writer: Spec, step: Spec, tag: Spec, tensor: Spec, bad_color: Spec) -> None:
    check_write(writer, step, tag)
    _require_images(tensor)
    require_rank("bad_color", bad_color, 1)


@write_images.kernel
def write_images_kernel(
    writer: Array, step: Array, tag: Array, tensor: Array, bad_color: Array, max_images: int
) -> None:
    _log(writer, step, image_values(tag.item(), tensor, bad_color, max_images))


@write_audio.check
def check_write_audio(writer: Spec, step: Spec, tag: Spec, tensor: Spec, sample_rate: Spec) -> None:
    _require_scalars(writer=writer, step=step, tag=tag, sample_rate=sample_rate)
    _require_clips(tensor)


@write_audio.kernel
def write_audio_kernel(
    writer: Array, step: Array, tag: Array, tensor: Array, sample_rate: Array, max_outputs: int
) -> None:
    _log(writer, step, audio_values(tag.item(), tensor, sample_rate.item(), max_outputs))


@write_summaries.kernel
def write_summaries_kernel(writer: Array, step: Array, tensor: Array) -> None:
    summaries = [parse("Summary", data, "tensor", errors.DataLossError) for data in tensor.flat]
    _log(writer, step, [value for summary in summaries for value in summary.value])


@write_graph.check
def check_write_graph(writer: Spec, step: Spec, tensor: Spec) -> None:
    _require_scalars(writer=writer, step=step, tensor=tensor)


@write_graph.kernel
def write_graph_kernel(writer: Array, step: Array, tensor: Array) -> None:
    parse("GraphDef", tensor.item(), "tensor", errors.DataLossError)
    _file(writer).write(step.item(), graph_def=tensor.item())
