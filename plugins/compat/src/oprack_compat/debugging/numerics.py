"""Finding where infinities and NaNs come from."""

from collections.abc import Sequence

import numpy as np

from oprack import Tensor, raw_ops
from oprack.errors import InvalidArgumentError
from oprack.pack.api import Like, Name, public
from oprack.pack.runtime import Call, Interceptor, SymbolicTensor, interceptors


@public("debugging")
def check_numerics(tensor: Like, message: str, name: Name = None) -> Tensor:
    """Return the tensor, or raise `InvalidArgumentError` with `message` if it holds an infinity or NaN."""
    return raw_ops.CheckNumerics(tensor=tensor, message=message)


@public("debugging")
def assert_all_finite(x: Like, message: str, name: Name = None) -> Tensor:
    """Return `x`, checked exactly as by `check_numerics`."""
    return check_numerics(x, message)


class _Checker(Interceptor):
    def intercept(self, call: Call, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        outputs = self.proceed(call, inputs)
        for place, y in enumerate(outputs):
            if y.dtype.is_floating and not isinstance(y, SymbolicTensor) and not np.isfinite(np.asarray(y)).all():
                raise InvalidArgumentError(
                    f"{call.op.name}: output {place}, of shape {y.shape}, has Infinity or NaN; "
                    f"the inputs were {', '.join(map(repr, inputs))}"
                )
        return outputs


@public("debugging")
def enable_check_numerics(stack_height_limit: int = 30, path_length_limit: int = 50) -> None:
    """Make each op of this thread raise `InvalidArgumentError` if it gives an infinity or NaN. Graphs run op by op.

    The limits have no effect, since the error has Python's own traceback.
    """
    active = list(interceptors())
    if not active:
        _Checker().__enter__()
    elif not any(isinstance(each, _Checker) for each in active):
        active[-1].outer = _Checker()  # Outermost, it sees what runs and not what is traced.


@public("debugging")
def disable_check_numerics() -> None:
    """Undo `enable_check_numerics`."""
    for each in list(interceptors()):
        if isinstance(each, _Checker):
            each.__exit__()
