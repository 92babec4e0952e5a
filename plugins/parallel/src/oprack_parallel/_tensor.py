"""`ParallelTensor`: a tensor for each component, which may not have been computed yet."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from oprack import DType, Tensor, TensorShape, errors
from oprack.pack import Array, Ints
from oprack.pack.runtime import Backward, Call, SymbolicTensor, array_of
from oprack_parallel.executor import Task

if TYPE_CHECKING:
    from oprack_parallel.device import ParallelDevice


class ParallelTensor(SymbolicTensor):
    """Output number `position` of a task. `shape` is given if a check has found it ahead of the task."""

    def __init__(self, owner: ParallelDevice, task: Task, position: int, dtype: DType, shape: Ints | None) -> None:
        super().__init__()
        self.owner = owner
        self._task, self._position, self._dtype = task, position, dtype
        self._shape = None if shape is None else TensorShape(shape)

    def on(self, place: int) -> Tensor:
        """Return one component, to that component's thread: it has done its part of the task by now."""
        if place in self._task.failures:
            raise self._task.cancellation(place)
        return self._task.results[place][self._position]

    def components(self) -> list[Tensor]:
        """Synchronise the device, and return all components."""
        self.owner.synchronize()
        if self._task.failures:
            raise self._task.cancellation(self._task.failure()[0])
        return [results[self._position] for results in self._task.results]

    @property
    def is_ready(self) -> bool:
        return self._task.is_done and not self._task.failures

    @property
    def has_shape(self) -> bool:
        """Whether `shape` would not wait."""
        return self._shape is not None or self.is_ready

    @property
    def dtype(self) -> DType:
        return self._dtype

    @property
    def shape(self) -> TensorShape:
        """What the components' shapes have in common."""
        if self._shape is None:
            shapes = {tuple(tensor.shape) for tensor in self._peek()}
            is_one_rank = len(set(map(len, shapes))) == 1
            sizes = [sizes[0] if len(set(sizes)) == 1 else None for sizes in zip(*shapes)]
            self._shape = TensorShape(sizes if is_one_rank else None)
        return self._shape

    @property
    def device(self) -> str:
        return self.owner.name

    def _peek(self) -> list[Tensor]:
        return list(map(self.on, range(len(self._task.results)))) if self.is_ready else self.components()

    def known_value(self) -> Array | None:
        return _common_value(self._peek())

    @property
    def _array(self) -> Array:
        if (value := _common_value(self.components())) is None:
            raise errors.InvalidArgumentError(
                f"this {self._dtype} tensor differs among the components of {self.device}, so it has no one value; "
                "unpack it, or run the code that needs it inside the device's `with` block"
            )
        return value

    def execute(self, call: Call, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        return self.owner._execute(call, inputs, waits=True)

    def defer_backward(self, call: Call, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Backward:
        return self.owner._backward(call.general(), inputs, outputs)

    def __repr__(self) -> str:
        if not self.is_ready:
            return (
                f"<oprack.Tensor on {self.device}: dtype={self._dtype}, {'failed' if self._task.is_done else 'queued'}>"
            )
        values = ", ".join(str(array_of(tensor)) for tensor in self._peek())
        return f"<oprack.Tensor on {self.device}: shape={self.shape}, dtype={self._dtype}, components=[{values}]>"


def _common_value(tensors: Sequence[Tensor]) -> Array | None:
    first, *others = map(array_of, tensors)
    return first if all(_contents(other) == _contents(first) for other in others) else None


def _contents(array: Array) -> object:
    return array.shape, array.tolist() if array.dtype.hasobject else array.tobytes()


def part_of(tensor: Tensor, place: int) -> Tensor:
    """Return what a component sees of a tensor. An ordinary one is the same for all."""
    return tensor.on(place) if isinstance(tensor, ParallelTensor) else tensor
