"""`GradientTape`."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

import numpy as np

from oprack import _ops, errors
from oprack._autodiff.recorder import Record, Recorder, backpropagate, identify, prune
from oprack._autodiff.values import dense, filled_like
from oprack._dispatch.operands import unwrapped
from oprack._process.signals import always_exits
from oprack._structure import tree
from oprack._values.convert import convert
from oprack._values.dtypes import variant
from oprack._values.indexed_slices import IndexedSlices
from oprack._values.operand import Operand
from oprack._values.tensor import BaseVariable, Tensor, adopt


@always_exits
class GradientTape:
    """Records the ops that this thread runs on watched tensors and trainable variables, to differentiate them.

    A tape gives one gradient or Jacobian, unless it is `persistent`.
    """

    def __init__(self, persistent: bool = False, watch_accessed_variables: bool = True) -> None:
        self._persistent = persistent
        self._recorder = Recorder(watch_accessed_variables)
        self._is_open = False
        self._is_spent = False

    def __enter__(self) -> Self:
        if self._is_open:
            raise ValueError("this tape is recording already")
        if self._is_spent:
            self.reset()
        self._recorder.__enter__()
        self._is_open = self._recorder.recording = True
        return self

    def __exit__(self, *exception: object) -> None:
        self._is_open = self._recorder.recording = False
        self._recorder.__exit__()

    def watch(self, tensor: Any) -> None:
        """Track a tensor or variable, or a nest of them."""
        for source in _sources(tensor, "watch"):
            self._recorder.watch(source)

    def watched_variables(self) -> tuple[BaseVariable, ...]:
        return tuple(self._recorder.variables.values())

    @contextmanager
    def stop_recording(self) -> Iterator[None]:
        """Leave the ops inside a `with` block off this tape."""
        was_recording, self._recorder.recording = self._recorder.recording, False
        try:
            yield
        finally:
            self._recorder.recording = was_recording and self._is_open and not self._is_spent

    def reset(self) -> None:
        """Forget all that was recorded and watched."""
        self._recorder.clear()
        self._is_spent, self._recorder.recording = False, self._is_open

    def gradient(
        self, target: Any, sources: Any, output_gradients: Any = None, unconnected_gradients: Any = "none"
    ) -> Any:
        """Return the gradient of the sum of the targets for each source, in the structure of `sources`.

        `output_gradients` weights the targets. A source that they do not depend on gets None, or zeros if
        `unconnected_gradients` is "zero".
        """
        wants_zeros = _wants_zeros(unconnected_gradients)
        targets, flat_sources = _sources(target, "differentiate"), _sources(sources, "differentiate with respect to")
        weights = [None] * len(targets) if output_gradients is None else tree.leaves(output_gradients)
        if len(targets) == 1 and len(weights) != 1:
            weights = [output_gradients]  # The one target's weights, as a list of numbers.
        if len(weights) != len(targets):
            raise ValueError(f"there are {len(targets)} targets but {len(weights)} output_gradients")
        seeds = [(i, _seed(t, weight)) for t, weight in zip(targets, weights) if (i := self._target_id(t))]
        source_ids = [self._id_of(source) for source in flat_sources]
        grads = backpropagate(self._take_records(source_ids), seeds, source_ids)
        if wants_zeros:
            grads = [filled_like(source, 0) if grad is None else grad for grad, source in zip(grads, flat_sources)]
        return tree.flatten(sources)[1].unflatten(grads)

    def jacobian(
        self,
        target: Tensor,
        sources: Any,
        unconnected_gradients: Any = "none",
        parallel_iterations: int | None = None,
        experimental_use_pfor: bool = True,
    ) -> Any:
        """Return, for each source, a tensor of shape `target.shape + source.shape`: one backward pass an element."""
        wants_zeros = _wants_zeros(unconnected_gradients)
        flat_sources = _sources(sources, "differentiate with respect to")
        rows = self._rows(target, flat_sources, 0)
        results = [_assemble(r, 0, target.shape + s.shape, s, wants_zeros) for r, s in zip(rows, flat_sources)]
        return tree.flatten(sources)[1].unflatten(results)

    def batch_jacobian(
        self,
        target: Tensor,
        source: Tensor,
        unconnected_gradients: Any = "none",
        parallel_iterations: int | None = None,
        experimental_use_pfor: bool = True,
    ) -> Any:
        """Return the Jacobian of each `target[i]` for `source[i]`. The rows of the batch must be independent."""
        wants_zeros = _wants_zeros(unconnected_gradients)
        if not target.shape or not source.shape or target.shape[0] != source.shape[0]:
            raise ValueError(f"target {target.shape} and source {source.shape} must share their first dimension")
        [rows] = self._rows(target, [source], 1)
        return _assemble(rows, 1, target.shape + source.shape[1:], source, wants_zeros)

    def _rows(self, target: Tensor, sources: Sequence[Any], batch_dims: int) -> list[list[Any]]:
        """Return each source's gradients, for one element of the target after another."""
        if not isinstance(target, Operand) or not target.shape.is_fully_defined():
            raise ValueError("the target of a Jacobian must be one tensor of known shape")
        target_id, source_ids = self._target_id(target), [self._id_of(source) for source in sources]
        records = self._take_records(source_ids)
        rows: list[list[Any]] = [[] for _ in sources]
        for index in np.ndindex(target.shape[batch_dims:]):
            seed = np.zeros(target.shape, target.dtype.numpy)
            seed[(..., *index)] = 1
            grads = backpropagate(records.copy(), [(target_id, adopt(seed))] if target_id else [], source_ids)
            for row, grad in zip(rows, grads):
                row.append(dense(grad))
        return rows

    def _target_id(self, target: Any) -> int:
        if isinstance(target, BaseVariable) and target.trainable and self._recorder.watch_variables:
            self._recorder.watch(target)  # Being a target counts as being read.
        return self._id_of(target)

    def _id_of(self, source: Any) -> int:
        tensor_id = identify(source.handle if isinstance(source, BaseVariable) else source)
        return tensor_id if tensor_id in self._recorder.tracked else 0

    def _take_records(self, sources: Sequence[int]) -> list[Record]:
        if self._is_spent:
            raise RuntimeError("this tape has given its gradients; make it persistent to ask more than once")
        recorder = self._recorder
        is_all_needed = recorder.watched.issubset(sources)
        records = recorder.records.copy() if is_all_needed else prune(recorder.records, sources)
        if not self._persistent:
            self._is_spent, recorder.recording, recorder.records = True, False, []
        return records


def _sources(structure: Any, verb: str) -> list[Any]:
    leaves = [leaf if isinstance(leaf, Operand) else unwrapped(leaf) for leaf in tree.leaves(structure)]
    for leaf in leaves:
        if not isinstance(leaf, Tensor | BaseVariable):
            raise _NotATensorError(f"cannot {verb} a {type(leaf).__name__}; expected tensors or variables")
    return leaves


class _NotATensorError(TypeError, ValueError):
    """TensorFlow raises one class for a target, and the other for `watch`."""


def _wants_zeros(unconnected_gradients: Any) -> bool:
    choice = getattr(unconnected_gradients, "value", unconnected_gradients)
    if choice not in ("none", "zero"):
        raise ValueError(f"unconnected_gradients must be 'none' or 'zero', not {unconnected_gradients!r}")
    return choice == "zero"


def _seed(target: Any, weight: Any) -> Any:
    if weight is None:
        return filled_like(target, 1)
    seed = weight if isinstance(weight, IndexedSlices) else convert(weight, target.dtype)
    # A handle's gradient has the type and shape of what it holds, and that of a TensorArray's flow is a list.
    is_handle = target.dtype.numpy.hasobject or seed.dtype is variant
    if not is_handle and (seed.dtype is not target.dtype or not seed.shape.is_compatible_with(target.shape)):
        if seed.dtype is target.dtype and seed.shape.rank == 0:
            return filled_like(target, 1) * seed
        raise errors.InvalidArgumentError(
            f"output_gradients has {seed.dtype}{seed.shape} for a target of {target.dtype}{target.shape}"
        )
    return seed


def _assemble(rows: list[Any], axis: int, shape: Sequence[int], source: Any, wants_zeros: bool) -> Tensor | None:
    if all(row is None for row in rows):
        is_empty = not rows or math.prod(shape) == 0
        return adopt(np.zeros(shape, source.dtype.numpy)) if wants_zeros or is_empty else None
    return _ops.reshape(_ops.stack(rows, axis), shape)
