"""Copies of one loop's body. Each random node has a stream of its own, so copies need seeds of their own."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager

from oprack import Tensor
from oprack.pack.process import ScopeVar
from oprack.pack.runtime import Call, Interceptor

_STRIDE = 0x9E3779B97F4A7C15  # It spreads small numbers over all the seeds.

_offset = ScopeVar("oprack_repetition", 0)


def repetition(number: int) -> AbstractContextManager[object]:
    return _offset.scoped((_offset.get() + number) * _STRIDE % 2**63)


class Reseeder(Interceptor):
    def intercept(self, call: Call, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        attrs = call.attrs
        if _offset.get() and call.op.stateful and "seed2" in attrs and (attrs["seed"] or attrs["seed2"]):
            call = Call(call.op, attrs | {"seed2": (attrs["seed2"] + _offset.get()) % 2**63}).placed(call.placement)
        return self.proceed(call, inputs)
