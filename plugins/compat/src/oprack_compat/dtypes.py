"""The namespace `dtypes`: the types again, and casts."""

from typing import Any

import numpy as np

import oprack
from oprack import DType, IndexedSlices, Tensor, as_dtype, convert_to_tensor, raw_ops
from oprack.pack import ANY, QUANTIZED, api, export
from oprack.pack.api import DTypeLike, Like, Name, public

for _dtype in ANY:
    export(f"dtypes.{_dtype.name}")(_dtype)
for _name in "DType", "as_dtype", "double", "half":
    export(f"dtypes.{_name}")(getattr(oprack, _name))
export("dtypes.QUANTIZED_DTYPES")(frozenset(QUANTIZED))


@public("", "dtypes")
def cast(x: Like, dtype: DTypeLike, name: Name = None) -> Any:
    """Convert to another type. Floats lose their fraction as integers, and complex numbers their imaginary part."""
    if isinstance(x, IndexedSlices):
        return IndexedSlices(cast(x.values, dtype), x.indices, x.dense_shape)
    return api.cast(convert_to_tensor(x), as_dtype(dtype))


@public("", "dtypes")
def saturate_cast(value: Like, dtype: DTypeLike, name: Name = None) -> Tensor:
    """Cast, after moving each element into the range of the new type."""
    x, dtype = convert_to_tensor(value), as_dtype(dtype)
    if x.dtype.is_complex:
        real = saturate_cast(oprack.math.real(x), dtype.real_dtype)
        return oprack.complex(real, saturate_cast(oprack.math.imag(x), real.dtype)) if dtype.is_complex else real
    if not x.dtype.is_bool and not dtype.is_bool:
        low = max(x.dtype.min, dtype.real_dtype.min, key=int)  # Limits are whole numbers, which compare exactly.
        high = min(x.dtype.max, dtype.real_dtype.max, key=int)
        x = raw_ops.Minimum(x=raw_ops.Maximum(x=x, y=_within(low, x.dtype)), y=_within(high, x.dtype))
    return api.cast(x, dtype)


def _within(limit: Any, dtype: DType) -> Any:
    """Return the value of this type that is nearest to a limit, without passing it."""
    nearest = np.asarray(float(limit) if dtype.is_floating else int(limit)).astype(dtype.numpy)
    return np.nextafter(nearest, np.zeros_like(nearest)) if abs(int(nearest)) > abs(int(limit)) else nearest
