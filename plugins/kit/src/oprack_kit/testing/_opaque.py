"""Tensors that ops can use and Python cannot read, as under a trace. They show a gradient that calls `.numpy()`."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from oprack import DType, Tensor, TensorShape
from oprack.pack import Array, Trait
from oprack.pack.runtime import Call, SymbolicTensor
from oprack_kit.testing._calls import HANDLES
from oprack_kit.testing._isolation import MismatchError


class Opaque(SymbolicTensor):
    __slots__ = ("_hidden",)

    def __init__(self, hidden: Tensor) -> None:
        super().__init__()
        self._hidden = hidden

    @property
    def dtype(self) -> DType:
        return self._hidden.dtype

    @property
    def shape(self) -> TensorShape:
        return self._hidden.shape

    @property
    def _array(self) -> Array:
        raise MismatchError(
            "the gradient reads a tensor's value, as `.numpy()` does, so it cannot be traced or differentiated again; "
            "write it in ops"
        )

    def known_value(self) -> Array:
        return np.asarray(self._hidden)

    def execute(self, call: Call, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        outputs = call.execute([x._hidden if isinstance(x, Opaque) else x for x in inputs])
        if Trait.SHAPE_ONLY in call.op.traits:
            return outputs
        return [x if x.dtype in HANDLES else Opaque(x) for x in outputs]
