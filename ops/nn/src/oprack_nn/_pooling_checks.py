"""What all pooling ops share: their attrs, their checks, and the way to the native kernels."""

from __future__ import annotations

from typing import Any

import numpy as np

from oprack import errors, raw_ops
from oprack.pack import FLOATS, Array, Checked, Ints, Spec, require
from oprack.pack.runtime import Call
from oprack_nn._windows import (
    for_native_kernels,
    is_channels_first,
    output_shape_of,
    paddings_of,
    per_axis,
    slide,
    spatial_axes,
)

WINDOW = "ksize: list[int], strides: list[int]"
WINDOW_INPUTS = "ksize: static int32, strides: static int32"
PADDED = "padding: 'SAME' | 'VALID'"
EXPLICIT = "padding: 'SAME' | 'VALID' | 'EXPLICIT', explicit_paddings: list[int] = []"
IMAGES = "data_format: 'NHWC' | 'NCHW' = 'NHWC'"
VECTORED = "data_format: 'NHWC' | 'NCHW' | 'NCHW_VECT_C' = 'NHWC'"
VOLUMES = "data_format: 'NDHWC' | 'NCDHW' = 'NDHWC'"


def describe_pooling(name: str, shape: Ints, ksize: Ints | Array, strides: Ints | Array, call: Call) -> dict[str, Any]:
    """Check a pooling of the input `name`, and return its derived attrs. `pooling` is what its gradients pass on."""
    for label, values in ("ksize", ksize), ("strides", strides):
        require(np.ndim(values) == 1, f"{label} must be a vector, but has shape {list(np.shape(values))}")
    data_format, padding = call.attrs.get("data_format", "NHWC"), call.attrs["padding"]
    if data_format == "NCHW_VECT_C":  # The channels are split between the second axis and a fifth.
        require(len(shape) == 5, f"{name} must have rank 5, but has shape {list(shape)}")
    else:
        require(
            len(shape) == len(data_format), f"{name} must have rank {len(data_format)}, but has shape {list(shape)}"
        )
    rank, channels_first = len(data_format.removesuffix("_VECT_C")), is_channels_first(data_format)
    window, steps = (
        per_axis("ksize", np.ravel(ksize).tolist(), rank),
        per_axis("strides", np.ravel(strides).tolist(), rank),
    )
    if window[0] != 1 or steps[0] != 1:
        raise errors.UnimplementedError(f"cannot pool across the batch: ksize is {list(window)}, strides {list(steps)}")
    explicit = call.attrs.get("explicit_paddings", ())
    paddings = paddings_of(padding, explicit, rank, channels_first)
    slides = tuple(map(slide, shape, (*window, 1), (*steps, 1), [1] * len(shape), [*paddings, "VALID"]))
    require(
        all(max(axis.before, axis.after) < axis.window for axis in slides),
        f"each of explicit_paddings must be smaller than the window, {list(window)}, but they are {list(explicit)}",
    )
    pooling = {key: call.attrs[key] for key in ("padding", "explicit_paddings", "data_format") if key in call.attrs}
    return {
        "slides": slides,
        "pooling": {"ksize": window, "strides": steps, **pooling},
        "channels_first": channels_first,
        "spatial": slides[1 if channels_first else -1].is_identity,
        **for_native_kernels(slides[spatial_axes(rank, channels_first)]),
    }


def check_pool(x: Spec, /, ksize: Ints | Array, strides: Ints | Array, call: Call) -> Checked:
    derived = describe_pooling(call.op.signature.inputs[0].name, x.shape, ksize, strides, call)
    return Checked(output_shape_of(derived["slides"]), **derived)


def is_plain_in_disguise(call: Call, spatial: bool, channels_first: bool) -> bool:
    """Say whether a call becomes a float32 one with channels last, which has the fastest kernels, but is none yet."""
    dtype = call.attrs["T"]
    is_whole = call.attrs["data_format"] != "NCHW_VECT_C" and call.attrs.get("TInput", dtype) is dtype
    is_plain = dtype.size == 4 and not channels_first
    return dtype in FLOATS and dtype.size <= 4 and is_whole and spatial and not is_plain


def call_plain(op: str, pooling: dict[str, Any], **inputs: Array) -> Array:
    """Call a pooling op with channels last. An input of rank 1 is a shape."""
    if not is_channels_first(pooling["data_format"]):
        return np.asarray(getattr(raw_ops, op)(**inputs, **pooling))
    order = [0, *range(2, len(pooling["ksize"])), 1]
    moved = {name: x[order] if x.ndim == 1 else x.transpose(order) for name, x in inputs.items()}
    attrs = pooling | {name: [pooling[name][axis] for axis in order] for name in ("ksize", "strides")}
    attrs["data_format"] = "NHWC" if len(order) == 4 else "NDHWC"
    if pooling["padding"] == "EXPLICIT":
        attrs["explicit_paddings"] = [0, 0, *pooling["explicit_paddings"][4:], 0, 0]
    return np.moveaxis(np.asarray(getattr(raw_ops, op)(**moved, **attrs)), -1, 1)
