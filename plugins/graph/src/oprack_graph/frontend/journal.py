"""`gradients` and `hessians`, which differentiate what a trace has computed without having been told beforehand."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import Any

import oprack
from oprack import Tensor, raw_ops
from oprack.pack import export
from oprack.pack.api import Name, public, with_shape
from oprack.pack.runtime import Call, Interceptor, interceptors, invoke

Entry = tuple[Call, Sequence[Tensor], Sequence[Tensor]]


class Journal(Interceptor):
    """Keeps a trace's calls as a tape would see them, so that they can be played to one later."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []

    def intercept(self, call: Call, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        outputs = self.proceed(call, inputs)
        self.entries.append((call, inputs, outputs))
        return outputs


class _Playback(Interceptor):
    """Answers an entry's call with the outputs that it had."""

    _pending: Sequence[Tensor] | None = None

    def play(self, entry: Entry, stops: Sequence[Any]) -> None:
        call, inputs, outputs = entry
        # The tape sees a stand-in for a stopped tensor, so nothing leads from that tensor back to the inputs.
        self._pending = [raw_ops.StopGradient(input=y) if any(y is stop for stop in stops) else y for y in outputs]
        invoke(call, inputs)

    def intercept(self, call: Call, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        outputs, self._pending = self._pending, None
        return self.proceed(call, inputs) if outputs is None else outputs


@export("AggregationMethod")
class AggregationMethod(enum.IntEnum):
    """The ways in which `gradients` may be asked to add partial gradients. All give the same result."""

    ADD_N = DEFAULT = 0
    EXPERIMENTAL_TREE = 1
    EXPERIMENTAL_ACCUMULATE_N = 2


@public()
def gradients(
    ys: Any,
    xs: Any,
    grad_ys: Any = None,
    name: Name = "gradients",
    gate_gradients: bool = False,
    aggregation_method: Any = None,
    stop_gradients: Any = None,
    unconnected_gradients: Any = "none",
) -> list[Any]:
    """Inside a `function`, return the gradient of the sum of `ys` for each of `xs`, with no need for a tape.

    `grad_ys` weights the `ys`. The tensors in `stop_gradients` count as constants. One of `xs` that the `ys` do not
    depend on gets None, or zeros if `unconnected_gradients` is "zero".
    """
    sources = _as_list(xs)
    weights = None if grad_ys is None else _as_list(grad_ys)
    targets = [y if y is None else oprack.convert_to_tensor(y) for y in _as_list(ys)]
    tape = _taped("gradients", sources, [] if stop_gradients is None else _as_list(stop_gradients))
    return tape.gradient(targets, sources, weights, unconnected_gradients)


@public()
def hessians(
    ys: Any, xs: Any, gate_gradients: bool = False, aggregation_method: Any = None, name: Name = "hessians"
) -> list[Tensor]:
    """Inside a `function`, return second derivatives of the sum of `ys` for each x, of shape `x.shape + x.shape`."""
    results = []
    for x, slope in zip(_as_list(xs), gradients(ys, xs, unconnected_gradients="zero")):
        slope = with_shape(oprack.convert_to_tensor(slope), x.shape)
        results.append(_taped("hessians", [x], []).jacobian(slope, x, "zero"))
    return results


def _taped(caller: str, sources: Sequence[Any], stops: Sequence[Any]) -> oprack.GradientTape:
    journal = next((active for active in interceptors() if isinstance(active, Journal)), None)
    if journal is None:
        raise RuntimeError(f"{caller} works only inside a `function`; elsewhere, use GradientTape")
    with _Playback() as playback, oprack.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(sources)
        for entry in journal.entries.copy():
            playback.play(entry, stops)
    return tape


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]
