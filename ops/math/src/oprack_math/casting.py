"""Conversion between element types."""

import numpy as np

from oprack import DType, bfloat16, errors, raw_ops
from oprack.pack import VALUES, Array, Checked, Spec, define

cast = define(
    "Cast(x: SrcT; DstT: type, Truncate: bool = False) -> y: DstT",
    "Converts to another type; with Truncate, a narrower float drops bits instead of rounding.",
)

_PRECISION = {"bfloat16": 8, "float16": 11, "float32": 24, "float64": 53}


@cast.check
def check_cast(x: Spec, DstT: DType, Truncate: bool) -> Checked:
    source, target = x.dtype, DstT
    if source is not target and any(dtype not in VALUES or dtype == "string" for dtype in (source, target)):
        raise errors.UnimplementedError(f"x is {source}, which cannot be cast to {target}")
    surplus = _PRECISION.get(source.real_dtype.name, 0) - _PRECISION.get(target.real_dtype.name, 64)
    return Checked(x.shape, dropped_bits=max(surplus, 0) if Truncate else 0)


@cast.kernel(widen=False)
def cast_kernel(x: Array, output_dtype: DType, dropped_bits: int) -> Array:
    if x.dtype.kind == "c" and not (output_dtype.is_complex or output_dtype.is_bool):
        x = x.real
    if dropped_bits:
        x = _truncated(x, dropped_bits)
    if "V" in (x.dtype.kind, output_dtype.numpy.kind) and x.dtype != output_dtype.numpy:
        is_lossy = output_dtype is bfloat16 and not np.can_cast(x.dtype, np.float32)
        x = _rounded_to_odd(x) if is_lossy else x.astype(np.float32, copy=False)  # bfloat16 meets other types there.
    return x.astype(output_dtype.numpy, copy=False)


def _rounded_to_odd(x: Array) -> Array:
    """Return float32 with the last bit set where inexact, so that rounding again sees no false tie."""
    near = x.astype(np.float32)
    toward_zero = near.view(np.uint32) - (abs(near) > np.abs(x, dtype=np.float64))
    return np.asarray(toward_zero | (near != x)).view(np.float32)


def _truncated(x: Array, count: int) -> Array:
    bits = np.ascontiguousarray(x).view(f"u{x.real.itemsize}")
    return np.where(np.isnan(x), x, (bits >> count << count).view(x.dtype).reshape(x.shape))


cast.gradient("x")(lambda grad, SrcT: raw_ops.Cast(x=grad, DstT=SrcT))
cast.on_sizes(lambda x, SrcT, DstT: x if SrcT.is_integer and DstT.is_integer else None)
