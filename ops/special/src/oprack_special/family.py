"""What the special functions share."""

from collections.abc import Callable
from typing import Any

import numpy as np

from oprack import Tensor, float64, raw_ops
from oprack.pack import FLOATS, Array, Op, cast, elementwise
from oprack_special.tables import Tabulated


def in_float64(function: Callable[..., Any]) -> Callable[..., Array]:
    """SciPy's float32 loops are not all within 4 ulp, so compute in float64 and round once."""
    return lambda *inputs: function(*(x.astype(np.float64, copy=False) for x in inputs))


def unary(name: str, doc: str, function: Callable[[Array], Array]) -> Op:
    """Define an op from its float64 function. For narrower floats, a table of it is quicker."""
    table = Tabulated(function)
    return elementwise(f"{name}(x: T) -> y: T", doc, lambda x: table(x), T=FLOATS)


def derivative(op: Op, slope: Callable[[Tensor], Tensor]) -> None:
    """Register a gradient from the derivative, in float64: many are differences of nearly equal terms."""
    op.gradient("x")(lambda grad, x: cast(cast(grad, float64) * slope(cast(x, float64)), x.dtype))


def quotient(top: Tensor, bottom: Tensor, series: Callable[[Tensor], Tensor]) -> Tensor:
    """Return top / bottom, which `series(bottom)` approximates where both vanish. Derivatives stay finite there."""
    is_small = abs(bottom) < 1e-4
    divided = top / raw_ops.SelectV2(condition=is_small, t=1, e=bottom)
    return raw_ops.SelectV2(
        condition=is_small, t=series(raw_ops.SelectV2(condition=is_small, t=bottom, e=0)), e=divided
    )
