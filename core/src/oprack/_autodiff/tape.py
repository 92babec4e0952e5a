"""`GradientTape`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

from oprack import errors
from oprack._autodiff.jacobians import jacobians
from oprack._autodiff.recorder import Recorder, Records, backpropagate, identify, prune
from oprack._autodiff.sources import like_source, sources_in, tensor_of, values_in, wants_zeros
from oprack._autodiff.values import dense, filled_like
from oprack._process.signals import always_exits
from oprack._structure import tree
from oprack._values.convert import convert
from oprack._values.dtypes import variant
from oprack._values.indexed_slices import IndexedSlices
from oprack._values.operand import Operand
from oprack._values.tensor import BaseVariable, Tensor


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
        Recorder.__exit__(self._recorder)  # Through the class it skips a second guard against signals.

    def watch(self, tensor: Any) -> None:
        """Track a tensor or variable, or a nest of them."""
        for source in sources_in(tensor, "watch"):
            self._recorder.watch(source)

    def watched_variables(self) -> tuple[BaseVariable, ...]:
        """Return the variables that it tracks, in the order in which it met them."""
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
        fills = wants_zeros(unconnected_gradients)
        targets, flat_sources = (
            sources_in(target, "differentiate"),
            sources_in(sources, "differentiate with respect to"),
        )
        weights = (
            [None] * len(targets) if output_gradients is None else [*map(values_in, tree.leaves(output_gradients))]
        )
        if len(targets) == 1 and len(weights) != 1:
            weights = [output_gradients]  # The one target's weights, as a list of numbers.
        if len(weights) != len(targets):
            raise ValueError(f"there are {len(targets)} targets but {len(weights)} output_gradients")
        seeds = [(i, _seed(t, weight)) for t, weight in zip(targets, weights) if (i := self._target_id(t))]
        source_ids = [self._id_of(source) for source in flat_sources]
        grads = backpropagate(self._take_records(source_ids), seeds, source_ids)
        if fills:
            grads = [filled_like(source, 0) if grad is None else grad for grad, source in zip(grads, flat_sources)]
        leaves, treedef = tree.flatten(sources)
        return treedef.unflatten(map(like_source, leaves, grads))

    def jacobian(
        self,
        target: Tensor,
        sources: Any,
        unconnected_gradients: Any = "none",
        parallel_iterations: int | None = None,
        experimental_use_pfor: bool = True,
    ) -> Any:
        """Return, for each source, a tensor of shape `target.shape + source.shape`: one backward pass an element."""
        flat_sources = sources_in(sources, "differentiate with respect to")
        return tree.flatten(sources)[1].unflatten(self._jacobians(target, flat_sources, 0, unconnected_gradients))

    def batch_jacobian(
        self,
        target: Tensor,
        source: Tensor,
        unconnected_gradients: Any = "none",
        parallel_iterations: int | None = None,
        experimental_use_pfor: bool = True,
    ) -> Any:
        """Return the Jacobian of each `target[i]` for `source[i]`. The rows of the batch must be independent."""
        [source] = sources_in([source], "differentiate with respect to")
        if 0 in (target.shape.rank, source.shape.rank) or not target.shape[:1].is_compatible_with(source.shape[:1]):
            raise ValueError(f"target {target.shape} and source {source.shape} must share their first dimension")
        return self._jacobians(target, [source], 1, unconnected_gradients)[0]

    def _jacobians(self, target: Tensor, sources: Sequence[Any], batch_dims: int, unconnected: Any) -> list[Any]:
        fills = wants_zeros(unconnected)
        if not isinstance(target, Operand):
            raise ValueError("the target of a Jacobian must be one tensor")
        target_id, source_ids = self._target_id(target), [self._id_of(source) for source in sources]
        records = self._take_records(source_ids)

        def pull_back(seed: Tensor) -> list[Any]:
            return [*map(dense, backpropagate(records.copy(), [(target_id, seed)] if target_id else [], source_ids))]

        return jacobians(pull_back, target, sources, batch_dims, fills)

    def _target_id(self, target: Any) -> int:
        if isinstance(target, BaseVariable) and target.trainable and self._recorder.watch_variables:
            self._recorder.watch(target)  # Being a target counts as being read.
        return self._id_of(target)

    def _id_of(self, source: Any) -> int:
        tensor_id = identify(tensor_of(source))
        return tensor_id if tensor_id in self._recorder.tracked else 0

    def _take_records(self, sources: Sequence[int]) -> Records:
        if self._is_spent:
            raise RuntimeError("this tape has given its gradients; make it persistent to ask more than once")
        recorder = self._recorder
        is_all_needed = recorder.watched.issubset(sources)
        records = recorder.records.copy() if is_all_needed else prune(recorder.records, sources)
        if not self._persistent:
            self._is_spent, recorder.recording, recorder.records = True, False, []
        return records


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
