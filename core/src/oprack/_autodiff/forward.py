"""`ForwardAccumulator`: derivatives in forward mode, from the ops' backward rules.

A rule is linear in the gradient that it takes. So differentiating it for that gradient gives its transpose, which
carries the inputs' tangents to the outputs.
"""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import Any, Self

from oprack import _ops
from oprack._autodiff.recorder import Recorder, backpropagate, identify
from oprack._autodiff.sources import sources_in, tensor_of, wants_zeros
from oprack._autodiff.values import dense, filled_like
from oprack._dispatch.call import Call
from oprack._dispatch.interceptors import Interceptor, innermost
from oprack._process.signals import always_exits
from oprack._structure import tree
from oprack._values.convert import convert_to_tensor
from oprack._values.tensor import Tensor


@always_exits
class ForwardAccumulator:
    """Inside its `with` block, computes how each result changes as the `primals` move along the `tangents`.

    `primals` is a nest of tensors or variables. Unlike a tape it keeps no history. Accumulators and tapes around it
    see its work, and so give higher derivatives.
    """

    def __init__(self, primals: Any, tangents: Any) -> None:
        self._pusher = _Pusher()
        sources = sources_in(primals, "differentiate with respect to")
        for source, value in zip(sources, tree.flatten(primals)[1].flatten_up_to(tangents, name="tangents")):
            tangent = convert_to_tensor(value, source.dtype)
            if not tangent.shape.is_compatible_with(source.shape):
                raise ValueError(f"a primal of shape {source.shape} has a tangent of shape {tangent.shape}")
            if self._pusher.tangent_of(tensor_of(source)) is not None:
                raise ValueError("a tensor is among the primals twice; give it once, with the sum of its tangents")
            self._pusher.attach(tensor_of(source), tangent)

    def __enter__(self) -> Self:
        self._pusher.__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        self._pusher.__exit__()

    def jvp(self, primals: Any, unconnected_gradients: Any = "none") -> Any:
        """Return the Jacobian-vector product for each tensor in a nest of results.

        One that does not depend on the primals gets None, or zeros if `unconnected_gradients` is "zero".
        """
        fills = wants_zeros(unconnected_gradients)

        def product(result: Any) -> Any:
            tangent = self._pusher.tangent_of(tensor_of(result))
            if isinstance(tangent, LookupError):
                raise tangent.with_traceback(None)
            return filled_like(result, 0) if tangent is None and fills else tangent

        return tree.flatten(primals)[1].unflatten(map(product, sources_in(primals, "differentiate")))


class _Pusher(Interceptor):
    def __init__(self) -> None:
        # By the tensor's id: a reference that removes the entry, and the tangent or the reason why there is none.
        self._tangents: dict[int, tuple[object, Tensor | LookupError]] = {}

    def attach(self, tensor: Tensor, tangent: Tensor | LookupError) -> None:
        key, owner = identify(tensor), weakref.ref(self)
        self._tangents[key] = weakref.ref(tensor, lambda _: (me := owner()) and me._tangents.pop(key, None)), tangent

    def tangent_of(self, tensor: Tensor) -> Tensor | LookupError | None:
        entry = self._tangents.get(tensor._id)
        return entry and entry[1]

    def intercept(self, call: Call, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        outputs = self.proceed(call, inputs)
        tangents = list(map(self.tangent_of, inputs))
        if call.has_differentiable_output and any(tangent is not None for tangent in tangents):
            pushed: Sequence[Any]
            try:
                with innermost.scoped(self.outer):
                    pushed = _push(call, inputs, outputs, tangents)
            except LookupError as error:  # The op has no gradient, which matters only if it is asked for.
                pushed = [error.with_traceback(None)] * len(outputs)
            for output, tangent in zip(outputs, pushed):
                if tangent is not None and output.dtype._is_differentiable:
                    self.attach(output, tangent)
        return outputs


def _push(call: Call, inputs: Sequence[Tensor], outputs: Sequence[Tensor], tangents: Sequence[Any]) -> Sequence[Any]:
    wanted = tuple([tangent is not None for tangent in tangents])
    backward = call.backward(inputs, outputs, wanted)
    if backward is None:
        return ()
    stand_ins = [_ops.named("ZerosLike")(x=y) if _has_tangent(y) else None for y in outputs]
    with Recorder(watch_variables=False) as recorder:
        recorder.recording = True
        for stand_in in stand_ins:
            if stand_in is not None:
                recorder.watch(stand_in)
        grads = [dense(grad) if is_wanted else None for grad, is_wanted in zip(backward(stand_ins, wanted), wanted)]
    seeds = [(g._id, tangent) for g, tangent in zip(grads, tangents) if g is not None and g._id in recorder.tracked]
    for _, tangent in seeds:
        if isinstance(tangent, LookupError):
            raise tangent
    return [*map(dense, backpropagate(recorder.records, seeds, [0 if x is None else x._id for x in stand_ins]))]


def _has_tangent(tensor: Tensor) -> bool:
    return tensor.dtype._is_differentiable and tensor.dtype.name != "resource"
