"""The functions of `_convolve`, as calls of the float32 Conv ops with channels last, which have the fastest kernels."""

from __future__ import annotations

from typing import Any

import numpy as np

from oprack import raw_ops
from oprack.pack import Array, Ints
from oprack_nn import _convolve
from oprack_nn._windows import Slides, for_native_kernels


def convolve(x: Array, w: Array, slides: Slides, groups: int) -> Array:
    return np.asarray(raw_ops.Conv(input=x, filter=w, **_attrs(slides, groups)))


def input_gradient(shape: Ints, w: Array, dy: Array, slides: Slides, groups: int) -> Array:
    if not np.isfinite(w).all():  # A kernel may pad dy with zeros, which would turn an infinite weight into NaN.
        return _convolve.input_gradient(shape, w, dy, slides, groups)
    return np.asarray(
        raw_ops._ConvBackpropInput(input_sizes=shape, filter=w, out_backprop=dy, **_attrs(slides, groups))
    )


def filter_gradient(x: Array, shape: Ints, dy: Array, slides: Slides, groups: int) -> Array:
    return np.asarray(
        raw_ops._ConvBackpropFilter(input=x, filter_sizes=shape, out_backprop=dy, **_attrs(slides, groups))
    )


def _attrs(slides: Slides, groups: int) -> dict[str, Any]:
    geometry = for_native_kernels(slides)
    return {
        "strides": [1, *geometry["steps"], 1],
        "dilations": [1, *geometry["rates"], 1],
        "padding": "EXPLICIT",
        "explicit_paddings": [0, 0, *geometry["pads"], 0, 0],
        "groups": groups,
    }
