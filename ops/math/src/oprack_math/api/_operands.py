"""Calling an op on two operands."""

from collections.abc import Callable

import numpy as np

from oprack import Tensor
from oprack.pack.api import Like, common


def binary(op: Callable[..., Tensor], x: Like, y: Like) -> Tensor:
    """Call `op`. Two arrays take the type of the first, if they fit it; the op settles every other mix."""
    if type(x) is Tensor:
        if type(y) is float or type(y) is int:
            x, y = common(x, y)  # The op would do the same, by its slow path.
    elif isinstance(x, np.ndarray | np.generic) and isinstance(y, np.ndarray | np.generic):
        x, y = common(x, y)
    return op(x=x, y=y)
