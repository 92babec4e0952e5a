"""Fitting an ordered sequence."""

from oprack import Tensor, convert_to_tensor, float32, float64, raw_ops
from oprack.pack.api import Like, cast, public, swapped_with_last


@public("nn")
def isotonic_regression(inputs: Like, decreasing: bool = True, axis: Like = -1) -> tuple[Tensor, Tensor]:
    """Return the nearest values that never rise along an axis, or never fall, and the number of each one's run."""
    x = convert_to_tensor(inputs)
    dtype = x.dtype if x.dtype.is_floating else float32 if x.dtype.size < 4 else float64
    rows = swapped_with_last(cast(x, dtype), axis)
    fitted, segments = raw_ops.IsotonicRegression(input=rows if decreasing else -rows, output_dtype=dtype)
    return swapped_with_last(fitted if decreasing else -fitted, axis), swapped_with_last(segments, axis)
