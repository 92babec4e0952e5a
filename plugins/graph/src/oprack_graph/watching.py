"""Tells a tool which graph functions run."""

from collections.abc import Sequence

from oprack import Tensor
from oprack.pack.runtime import Call, Interceptor
from oprack_graph.ir import GraphFunction


class FunctionWatcher(Interceptor):
    """While it is entered, the runtime adds each function that this thread runs to `functions`, once."""

    only_observes = True

    def __init__(self) -> None:
        self.functions: dict[GraphFunction, None] = {}

    def intercept(self, call: Call, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        return self.proceed(call, inputs)
