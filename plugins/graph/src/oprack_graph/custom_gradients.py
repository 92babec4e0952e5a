"""The node that marks where a user's gradient replaces that of the ops before it."""

from collections.abc import Sequence

from oprack import Tensor
from oprack.pack.runtime import Call, find_op
from oprack_graph.ir import Value


class GradientMarker(Call):
    """An IdentityN whose `backward`, which a subclass writes, needs nothing but its inputs.

    So a trace keeps the call as it is, and a saved model can hold its gradient.
    """

    def __init__(self, inputs: Sequence[Value]) -> None:
        super().__init__(find_op("IdentityN"), {"T": tuple(value.dtype for value in inputs)})

    def execute(self, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        return Call(self.op, self.attrs).execute(inputs)  # The plan cache must not keep the gradient.
