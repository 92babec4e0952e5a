"""Histograms and other counts."""

from oprack import Tensor, as_dtype, convert_to_tensor, int32, int64, raw_ops
from oprack.errors import InvalidArgumentError
from oprack.pack import wide
from oprack.pack.api import DTypeLike, Like, Name, cast, common, flat, known, public, with_shape


def _bins_for(values: Tensor) -> Tensor:
    """Return one more than the greatest value, or 0 if there is none."""
    return raw_ops.Maximum(x=raw_ops.Max(input=flat(values), axis=0), y=-1) + 1


@public("math")
def bincount(
    arr: Like,
    weights: Like = None,
    minlength: Like = None,
    maxlength: Like = None,
    dtype: DTypeLike = int32,
    name: Name = None,
    axis: int | None = None,
    binary_output: bool = False,
) -> Tensor:
    """Count how often 0, 1 and so on occur, or add their `weights`: in all, or with `axis=-1` in each row.

    There is a bin for the greatest value, within `minlength` and `maxlength`. `binary_output` counts only up to 1.
    Floats lose their fractions.
    """
    if weights is not None and binary_output:
        raise ValueError("bincount takes weights or binary_output, but not both")
    if axis not in (None, 0, -1):
        raise ValueError(f"bincount: axis must be None, 0 or -1, not {axis!r}")
    values = convert_to_tensor(arr, int32 if isinstance(arr, list | tuple) and not arr else None)
    values = cast(values, int32) if values.dtype.is_floating else values
    size = _bins_for(values)
    if minlength is not None:
        size = raw_ops.Maximum(x=size, y=cast(convert_to_tensor(minlength), size.dtype))
    if maxlength is not None:
        size = raw_ops.Minimum(x=size, y=cast(convert_to_tensor(maxlength), size.dtype))
    if weights is None:
        weights = convert_to_tensor([], dtype)
    elif not (weights := convert_to_tensor(weights)).shape.is_compatible_with(values.shape):
        raise InvalidArgumentError(f"bincount: weights has the shape {weights.shape}, but arr has {values.shape}")
    if axis != -1:
        values, weights = flat(values), flat(weights)
    return raw_ops.DenseBincount(input=values, size=size, weights=weights, binary_output=binary_output)


@public("math")
def confusion_matrix(
    labels: Like,
    predictions: Like,
    num_classes: Like = None,
    weights: Like = None,
    dtype: DTypeLike = int32,
    name: Name = None,
) -> Tensor:
    """Count each pair of a label (the row) and a prediction (the column), or add their `weights`."""
    rows, columns = (cast(convert_to_tensor(x), int64) for x in (labels, predictions))
    if rows.ndim == 2 and columns.ndim == 1:
        rows = raw_ops.Squeeze(input=rows, axis=[1])
    elif rows.ndim == 1 and columns.ndim == 2:
        columns = raw_ops.Squeeze(input=columns, axis=[1])
    pairs = raw_ops.Pack(values=[rows, columns], axis=1)
    size = _bins_for(pairs) if num_classes is None else cast(convert_to_tensor(num_classes), int64)
    amounts = raw_ops.OnesLike(x=rows) if weights is None else convert_to_tensor(weights)
    counts = raw_ops.ScatterNd(indices=pairs, updates=cast(amounts, as_dtype(dtype)), shape=[size, size])
    return with_shape(counts, [size, size])


@public()
def histogram_fixed_width(
    values: Like, value_range: Like, nbins: Like = 100, dtype: DTypeLike = int32, name: Name = None
) -> Tensor:
    """Count the values in equal bins over `[low, high]`. Those outside it fall in the first or last bin."""
    return raw_ops.HistogramFixedWidth(values=values, value_range=value_range, nbins=nbins, dtype=dtype)


@public()
def histogram_fixed_width_bins(
    values: Like, value_range: Like, nbins: Like = 100, dtype: DTypeLike = int32, name: Name = None
) -> Tensor:
    """Return the bin of `histogram_fixed_width` that each value falls in. It is an int32, whatever `dtype` is."""
    values, bounds = map(wide, common(values, value_range))
    if (count := known(nbins)) is not None and count <= 0:
        raise ValueError(f"histogram_fixed_width_bins: nbins must be positive, not {count}")
    if (ends := known(bounds)) is not None and not ends[0] < ends[1]:
        raise ValueError(f"histogram_fixed_width_bins: value_range must rise, unlike {ends}")
    shares = (values - bounds[0]) / (bounds[1] - bounds[0])
    count = cast(convert_to_tensor(nbins), shares.dtype)
    return cast(raw_ops.Maximum(x=raw_ops.Minimum(x=raw_ops.Floor(x=shares * count), y=count - 1), y=0), int32)
