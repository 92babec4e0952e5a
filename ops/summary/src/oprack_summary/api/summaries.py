"""The kinds of summary. Each is a tensor in the layout that one of TensorBoard's plugins reads."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import oprack
from oprack import Tensor, convert_to_tensor, float32, float64, int32, raw_ops, string, uint8
from oprack.pack.api import Like, Name, cast, flat, indices_below, known, public, size_along
from oprack.pack.staging import is_tracing
from oprack_summary.api.writers import record
from oprack_summary.messages import Message, SummaryMetadata

_WAV = b"\x10\x0b"  # The audio plugin's own message, saying that the encoding is WAV.


def _tag(name: str) -> str:
    scope = oprack.get_current_name_scope()
    return f"{scope}/{name}" if scope else name


@public("summary.experimental")
@contextmanager
def summary_scope(name: str | None, default_name: str = "summary", values: object = None) -> Iterator[tuple[str, str]]:
    """Open a name scope for a summary of your own kind, and yield its tag and the scope's prefix."""
    name = name or default_name
    tag = _tag(name)
    with oprack.name_scope(re.sub(r"[^-_/.A-Za-z0-9]", "", name) or default_name) as scope:
        yield tag, scope


@public("summary")
def write(tag: Like, tensor: Like, step: Like = None, metadata: Message = None, name: Name = None) -> Tensor:
    """Log any tensor, and return whether summaries are on. `tensor` may be a function, called only if they are.

    `metadata` is a `SummaryMetadata` message, or its bytes. It tells TensorBoard which plugin shows the tensor.
    """
    if metadata is not None and not isinstance(metadata, bytes | str | Tensor):
        metadata = metadata.SerializeToString()

    def append(writer: Tensor, step: Tensor) -> None:
        value = tensor() if callable(tensor) else tensor
        described = b"" if metadata is None else metadata
        raw_ops.WriteSummary(writer=writer, step=step, tensor=value, tag=tag, summary_metadata=described)

    return record(append, step)


@public("summary.experimental")
def write_raw_pb(tensor: Like, step: Like = None, name: Name = None) -> Tensor:
    """Log serialized `Summary` messages, and return whether summaries are on."""
    return record(lambda writer, step: raw_ops.WriteRawProtoSummary(writer=writer, step=step, tensor=tensor), step)


def write_for(
    plugin: str, name: str, make: Callable[[], Like], step: Like, description: str | None, content: bytes = b""
) -> Tensor:
    metadata = SummaryMetadata(plugin_data={"plugin_name": plugin, "content": content}, summary_description=description)
    return write(_tag(name or f"{plugin}_summary"), make, step, metadata)


def _ranked(data: Like, rank: int, caller: str, layout: str) -> Tensor:
    x = convert_to_tensor(data)
    if x.shape.rank is None:
        return raw_ops.EnsureShape(input=x, shape=[None] * rank)
    if x.shape.rank != rank:
        raise ValueError(f"summary.{caller} takes {layout}, but data has the shape {x.shape}")
    return x


def _require_count(name: str, count: Like) -> None:
    if (value := known(count)) is not None and value < 0:
        raise oprack.errors.InvalidArgumentError(f"{name} must not be negative, but is {value}")


def _each(encode: Callable[[Tensor], Tensor], batch: Tensor) -> Tensor:
    if not is_tracing():
        return oprack.constant([encode(item).numpy() for item in batch], string)
    encoded: Tensor = oprack.map_fn(encode, batch, fn_output_signature=string)
    return encoded


@public("summary")
def scalar(name: str, data: Like, step: Like = None, description: str | None = None) -> Tensor:
    """Log one number, as float32, and return whether summaries are on. `description` is Markdown."""
    return write_for(
        "scalars", name, lambda: cast(_ranked(data, 0, "scalar", "one number"), float32), step, description
    )


@public("summary")
def text(name: str, data: Like, step: Like = None, description: str | None = None) -> Tensor:
    """Log Markdown: one string, or a vector or a matrix that is shown as a table. Return whether summaries are on."""
    return write_for("text", name, lambda: convert_to_tensor(data, string), step, description)


@public("summary")
def histogram(name: str, data: Like, step: Like = None, buckets: Like = None, description: str | None = None) -> Tensor:
    """Log how numbers spread over `buckets` (30) equal ranges, and return whether summaries are on."""

    def make() -> Tensor:
        count = raw_ops.Maximum(x=cast(convert_to_tensor(30 if buckets is None else buckets), int32), y=0)
        x = flat(cast(convert_to_tensor(data), float64))
        is_empty, zero = raw_ops.Equal(x=raw_ops.Size(input=x), y=0), oprack.constant(0, float64)
        low = raw_ops.SelectV2(condition=is_empty, t=zero, e=raw_ops.Min(input=x, axis=0))
        high = raw_ops.SelectV2(condition=is_empty, t=zero, e=raw_ops.Max(input=x, axis=0))
        total = cast(count, float64)
        width = (high - low) / total
        # The largest number goes in the last bucket. So do all of them, if they are equal or the range is not finite.
        places = raw_ops.Floor(x=(x - low) / width)
        places = cast(raw_ops.SelectV2(condition=places < total, t=places, e=total - 1), int32)
        counts = raw_ops.UnsortedSegmentSum(data=raw_ops.OnesLike(x=x), segment_ids=places, num_segments=count)
        steps = cast(indices_below(count + 1), float64)
        edges = raw_ops.SelectV2(condition=steps < total, t=low + steps * width, e=high)
        return raw_ops.Pack(values=[edges[:-1], edges[1:], counts], axis=1)

    return write_for("histograms", name, make, step, description)


@public("summary")
def image(name: str, data: Like, step: Like = None, max_outputs: Like = 3, description: str | None = None) -> Tensor:
    """Log the first pictures of a batch, and return whether summaries are on.

    `data` is [batch, height, width, channels], with 1 to 4 channels. It holds uint8, or floats that are cut to [0, 1].
    """

    def make() -> Tensor:
        _require_count("max_outputs", max_outputs)
        batch = _ranked(data, 4, "image", "[batch, height, width, channels]")[:max_outputs]
        pixels = oprack.image.convert_image_dtype(batch, uint8, saturate=True)
        sizes = raw_ops.AsString(input=raw_ops.Pack(values=[size_along(batch, 2), size_along(batch, 1)]))
        return raw_ops.ConcatV2(values=[sizes, _each(lambda each: raw_ops.EncodePng(image=each), pixels)], axis=0)

    return write_for("images", name, make, step, description)


@public("summary")
def audio(
    name: str,
    data: Like,
    sample_rate: Like,
    step: Like = None,
    max_outputs: Like = 3,
    encoding: str | None = None,
    description: str | None = None,
) -> Tensor:
    """Log the first sounds of a batch, [batch, frames, channels] in [-1, 1]. Return whether summaries are on."""
    if encoding not in (None, "wav"):
        raise ValueError(f"the only encoding is 'wav', not {encoding!r}")

    def make() -> Tensor:
        _require_count("max_outputs", max_outputs)
        batch = cast(_ranked(data, 3, "audio", "[batch, frames, channels]")[:max_outputs], float32)
        clips = _each(lambda clip: raw_ops.EncodeWav(audio=clip, sample_rate=sample_rate), batch)
        return raw_ops.Pack(values=[clips, raw_ops.Fill(dims=raw_ops.Shape(input=clips), value="")], axis=1)

    return write_for("audio", name, make, step, description, _WAV)
