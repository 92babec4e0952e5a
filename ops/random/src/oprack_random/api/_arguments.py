"""What the stateful, the stateless and a generator's draws do alike with their arguments and results."""

from collections.abc import Callable
from enum import Enum
from typing import Any

import numpy as np

from oprack import DType, Tensor, as_dtype, bfloat16, convert_to_tensor, int32, raw_ops
from oprack.pack.api import DTypeLike, Like, known
from oprack_random.stateless import AUTOMATIC, PHILOX, THREEFRY

_NAMES = {"philox": PHILOX, "threefry": THREEFRY, "autoselect": AUTOMATIC}


def algorithm_number(alg: Like) -> int:
    """Read an algorithm's name, its number or an `Algorithm`."""
    if isinstance(alg, str):
        number = _NAMES.get(alg.strip().lower().replace("_", "").replace("-", ""))
    else:
        number = alg.value if isinstance(alg, Enum) else known(alg)
    if number is None or number not in _NAMES.values():
        raise ValueError(f"alg must be 'philox' (1), 'threefry' (2) or 'auto_select' (3), not {alg!r}")
    return int(number)


def as_shape(shape: Like) -> Tensor:
    return convert_to_tensor(shape, dtype_hint=int32)


def as_type(value: Like, dtype: DTypeLike) -> Tensor:
    """Convert a parameter to the type of the samples, as which even a NumPy float64 is meant."""
    if (
        isinstance(value, np.ndarray | np.generic)
        and np.can_cast(value.dtype, as_dtype(dtype).numpy, "same_kind")
        and value.dtype.kind == "f"
    ):
        value = value.astype(as_dtype(dtype).numpy)
    return convert_to_tensor(value, dtype)


def _is(value: Like, number: int) -> bool:
    return type(value) in (int, float) and value == number


def scaled(values: Tensor, scale: Like, shift: Like) -> Tensor:
    values = values if _is(scale, 1) else values * as_type(scale, values.dtype)
    return values if _is(shift, 0) else values + as_type(shift, values.dtype)


def spread(values: Tensor, minval: Like, maxval: Like) -> Tensor:
    """Stretch values in [0, 1) to an interval."""
    maxval = 1 if maxval is None else maxval
    return scaled(
        values, maxval if _is(minval, 0) else as_type(maxval, values.dtype) - as_type(minval, values.dtype), minval
    )


def integer_bounds(minval: Like, maxval: Like, dtype: DType) -> dict[str, Any]:
    """Return the arguments of an op that draws integers, or none for the whole range of the type."""
    if (minval is None) != (maxval is None):
        raise ValueError(f"to draw {dtype.name}, give both minval and maxval, or None for both to get any value")
    return {} if minval is None else {"minval": as_type(minval, dtype), "maxval": as_type(maxval, dtype)}


def gamma_with_rate(draw: Callable[[Tensor], Tensor], alpha: Like, beta: Like, dtype: DTypeLike) -> Tensor:
    """Draw for each pair of `alpha` and `beta`. No sample is 0, so that its logarithm is finite."""
    alpha, beta = as_type(alpha, dtype), as_type(1 if beta is None else beta, dtype)
    samples = draw(alpha + raw_ops.ZerosLike(x=beta)) / beta
    return raw_ops.Maximum(
        x=samples, y=np.finfo(np.float32 if alpha.dtype is bfloat16 else alpha.dtype.numpy).tiny.item()
    )
