"""Records the calls that depend on watched tensors, and walks back through them."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from types import MethodType
from typing import Any

from oprack._autodiff.values import total
from oprack._dispatch.call import Call
from oprack._dispatch.interceptors import Interceptor
from oprack._values.tensor import BaseVariable, Tensor

_MAX_UNSUMMED = 8  # Gradients of one tensor are added in one op, but not hoarded.
_next_id = itertools.count(1).__next__

# The cycle collector walks every container again and again as a tape grows, so a call's record is no object of its own,
# but a stretch of one list. From its end, it holds: the output's id, or a tuple if there are several; which inputs were
# tracked; their ids; a function; the values to bind to it, which make it a `Backward`; and `_START`.
Records = list[Any]
_START = object()


def identify(tensor: Tensor) -> int:
    """Return the tensor's id. Records hold ids, so a tensor that no gradient needs is freed as usual."""
    if not tensor._id:
        tensor._id = _next_id()
    return tensor._id


class Recorder(Interceptor):
    def __init__(self, watch_variables: bool) -> None:
        self.watch_variables = watch_variables
        self.recording = False
        self.clear()

    def clear(self) -> None:
        self.records: Records = []
        self.masks: dict[tuple[bool, ...], tuple[bool, ...]] = {}  # So that records share equal ones.
        self.watched: set[int] = set()
        self.tracked: set[int] = set()  # The watched tensors, and those that depend on them.
        self.variables: dict[int, BaseVariable] = {}

    def watch(self, source: Tensor | BaseVariable) -> None:
        if source.dtype._is_differentiable:
            tensor_id = identify(source.handle if isinstance(source, BaseVariable) else source)
            self.watched.add(tensor_id)
            self.tracked.add(tensor_id)
            if isinstance(source, BaseVariable):
                self.variables[tensor_id] = source

    def on_variable(self, variable: BaseVariable) -> None:
        if self.recording and self.watch_variables and variable.trainable:
            self.watch(variable)

    def intercept(self, call: Call, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        outputs = call.execute(inputs) if self.outer is None else self.outer.intercept(call, inputs)
        if not (self.recording and call.has_differentiable_output):
            return outputs
        tracked = self.tracked
        input_ids, is_tracked = [], []
        for tensor in inputs:
            input_ids.append(tensor._id)
            is_tracked.append(tensor._id in tracked)
        if True in is_tracked and (backward := call.backward(inputs, outputs, wanted := tuple(is_tracked))):
            made: Any
            if len(outputs) == 1:
                made = outputs[0]._id = outputs[0]._id or _next_id()
                tracked.add(made)
            else:
                typed = zip(outputs, call.output_dtypes)
                made = tuple([identify(tensor) if dtype._is_differentiable else 0 for tensor, dtype in typed])
                tracked.update(filter(None, made))
            record: list[Any] = [_START]
            while type(backward) is MethodType:
                record.append(backward.__self__)
                backward = backward.__func__
            record += backward, *input_ids, self.masks.setdefault(wanted, wanted), made
            self.records += record
        return outputs


def prune(records: Records, sources: Iterable[int]) -> Records:
    """Return the records that the sources lead to, each wanting only the gradients that lead back to a source."""
    reached = set(filter(None, sources))
    pruned: Records = []
    starts = [at for at, item in enumerate(records) if item is _START]
    for start, end in itertools.pairwise([*starts, len(records)]):
        wanted, made = records[end - 2], records[end - 1]
        input_ids = records[end - 2 - len(wanted) : end - 2]
        if not reached.isdisjoint(input_ids):
            needed = tuple(map(bool.__and__, wanted, map(reached.__contains__, input_ids)))
            pruned += records[start:end]
            if needed != wanted:
                pruned[-2] = needed
            reached.update([made] if type(made) is int else filter(None, made))
    return pruned


def backpropagate(records: Records, seeds: Iterable[tuple[int, Any]], sources: Sequence[int]) -> list[Any]:
    """Return the gradient of each source, or None. This empties `records`, freeing each as soon as it is used."""
    pending: dict[int, Any] = {}  # A gradient, or a list of those that are not yet added up.
    found: dict[int, Any] = dict.fromkeys(sources)

    def add(tensor_id: int, grad: Any) -> None:
        earlier = pending.get(tensor_id)
        if type(earlier) is not list:
            pending[tensor_id] = grad if earlier is None else [earlier, grad]
            return
        earlier.append(grad)
        # A partial sum of 16-bit floats would be rounded, so those wait for the end.
        if len(earlier) >= _MAX_UNSUMMED and type(grad) is Tensor and grad._spec.dtype.size > 2:
            pending[tensor_id] = total(earlier)

    def take(tensor_id: int) -> Any:
        grad = pending.pop(tensor_id, None)
        if type(grad) is list:
            grad = total(grad)
        if tensor_id in found and grad is not None:
            found[tensor_id] = grad
        return grad

    for target, seed in seeds:
        add(target, seed)
    # In reverse order of recording, every use of a tensor is done before the call that made it is reached.
    while records:
        made, needed = records.pop(), records.pop()
        input_ids = records[-len(needed) :]
        del records[-len(needed) :]
        backward = records.pop()
        while (kept := records.pop()) is not _START:
            backward = MethodType(backward, kept)
        if made in pending if type(made) is int else not pending.keys().isdisjoint(made):
            index = 0
            for grad in backward([take(made)] if type(made) is int else list(map(take, made)), needed):
                if grad is not None and needed[index]:
                    if input_ids[index] in pending:
                        add(input_ids[index], grad)
                    else:
                        pending[input_ids[index]] = grad
                index += 1  # noqa: SIM113  (A third faster than enumerate or zip, for so few items.)
    for source in sources:
        take(source)
    return [found[source] for source in sources]
