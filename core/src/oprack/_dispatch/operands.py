"""Finding the tensor or variable that another library's object stands for."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oprack._dispatch.call import Call
from oprack._dispatch.interceptors import Interceptor
from oprack._values.foreign import conversions_of, convert_foreign
from oprack._values.tensor import BaseVariable, Tensor


class _Reads(Interceptor):
    """Notes which variable each read is of."""

    def __init__(self) -> None:
        self.variable: BaseVariable | None = None
        self.results: list[Tensor] = []

    def on_variable(self, variable: BaseVariable) -> None:
        self.variable = variable

    def intercept(self, call: Call, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        outputs = self.proceed(call, inputs)
        if self.variable is not None and len(inputs) == 1 and inputs[0] is self.variable.handle:
            self.results = list(outputs)
        return outputs


def unwrapped(value: Any) -> Any:
    """Return the tensor that a foreign object converts to, or the variable if converting it only reads one.

    A Keras variable is such an object. Any value that has no conversion is returned as it is.
    """
    if not conversions_of(type(value)):
        return value
    with _Reads() as reads:
        tensor = convert_foreign(value)
    return reads.variable if any(result is tensor for result in reads.results) else tensor
