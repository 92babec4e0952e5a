"""Turns arrays into the values of a summary, for the ops that return summaries and for those that write them."""

import sys
from functools import cache, lru_cache

import numpy as np

from oprack import DType, raw_ops
from oprack.pack import Array, provided, require
from oprack.pack.runtime import array_of
from oprack_summary.messages import Message, Summary, Value, parse

_LARGEST = sys.float_info.max
_SIMPLE_VALUE_KEY = 2 << 3 | 5  # Field 2, of four bytes.


def tensor_value(tag: bytes, array: Array, dtype: DType, metadata: bytes) -> dict[str, object]:
    """Return the fields of a value. As a message of its own, the tensor would be copied once more."""
    fields = {"tag": tag, "tensor": provided("format", "tensor_proto").encode(np.asarray(array, order="C"), dtype)}
    return fields | {"metadata": parse("SummaryMetadata", metadata, "the metadata")} if metadata else fields


def scalar_summary(tags: Array, numbers: Array) -> bytes:
    """Serialize without making a message for each value. Each is a head, its tag, and then its number as a field."""
    names = tags.ravel().tolist()
    fields = np.empty(numbers.size, [("key", "u1"), ("number", "<f4")])
    fields["key"], fields["number"] = _SIMPLE_VALUE_KEY, numbers.ravel()
    pieces = [b""] * (3 * len(names))
    pieces[::3], pieces[1::3], pieces[2::3] = map(_scalar_head, map(len, names)), names, fields.view("V5").tolist()
    return b"".join(pieces)


@lru_cache(256)
def _scalar_head(length: int) -> bytes:
    """Return what comes before a tag of this length."""
    return bytes(Summary(value=[Value(tag=bytes(length), simple_value=0)]).SerializeToString()[: -length - 5])


@cache
def _bucket_limits() -> Array:
    """Each is a tenth further from zero than the one before, from 1e-12 to 1e20."""
    limits = [1e-12]
    while limits[-1] * 1.1 < 1e20:
        limits.append(limits[-1] * 1.1)
    positive = np.array([*limits, _LARGEST])
    return np.concatenate([-positive[::-1], [0], positive])


def histogram_value(tag: bytes, array: Array) -> Message:
    numbers, limits = array.astype(np.float64).ravel(), _bucket_limits()
    require(np.isfinite(numbers).all(), f"the histogram {tag!r} has a NaN or an infinity among its values")
    counts = np.bincount(np.searchsorted(limits[:-1], numbers, "right"), minlength=limits.size)
    is_used = counts > 0
    is_kept = is_used | np.append(is_used[1:], True)  # The last of a run of empty buckets stands for them all.
    histogram = {
        "min": numbers.min(initial=_LARGEST),
        "max": numbers.max(initial=-_LARGEST),
        "num": numbers.size,
        "sum": numbers.sum(),
        "sum_squares": np.square(numbers).sum(),
        "bucket_limit": limits[is_kept].tolist(),
        "bucket": counts[is_kept].tolist(),
    }
    return Value(tag=tag, histo=histogram)


def _numbered(tag: bytes, kind: bytes, at: int, most: int) -> bytes:
    return b"%s/%s/%d" % (tag, kind, at) if most > 1 else b"%s/%s" % (tag, kind)


def _stretched(image: Array, bad_color: Array) -> Array:
    """Scale floats so that the largest is 255, or so that zero is 128 if some are negative."""
    image, channels = image.astype(np.float32), image.shape[-1]
    require(bad_color.size >= channels, f"bad_color needs {channels} channels, but has {bad_color.size}")
    is_finite = np.isfinite(image).all(-1, keepdims=True)
    image = np.where(is_finite, image, np.float32(0))
    top, offset = (127, 128) if image.min() < 0 else (255, 0)
    largest = np.abs(image).max()
    scale = np.float32(0) if largest < 1e-6 else np.float32(top) / largest
    return np.where(is_finite, (image * scale + np.float32(offset)).astype(np.uint8), bad_color[:channels])


def image_values(tag: bytes, images: Array, bad_color: Array, most: int) -> list[Message]:
    _, height, width, channels = images.shape
    found = []
    for at, image in enumerate(images[:most]):
        png = raw_ops.EncodePng(image=image if image.dtype == np.uint8 else _stretched(image, bad_color))
        fields = {"height": height, "width": width, "colorspace": channels}
        fields["encoded_image_string"] = array_of(png).item()
        found.append(Value(tag=_numbered(tag, b"image", at, most), image=fields))
    return found


def audio_values(tag: bytes, clips: Array, sample_rate: float, most: int) -> list[Message]:
    require(0 < sample_rate < 2**31, f"sample_rate must be positive and below 2**31, not {sample_rate}")
    found = []
    for at, clip in enumerate((clips if clips.ndim == 3 else clips[..., None])[:most]):
        wav = raw_ops.EncodeWav(audio=clip, sample_rate=max(round(sample_rate), 1))
        fields = {"sample_rate": sample_rate, "length_frames": len(clip), "num_channels": clip.shape[1]}
        fields |= {"encoded_audio_string": array_of(wav).item(), "content_type": "audio/wav"}
        found.append(Value(tag=_numbered(tag, b"audio", at, most), audio=fields))
    return found
