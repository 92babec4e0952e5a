"""The replicas of a strategy, and the collective operations across them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import oprack
from oprack import IndexedSlices, Tensor
from oprack_tensorflow.distribute.context import ReduceOp
from oprack_tensorflow.distribute.values import DistributedValues


@dataclass(frozen=True)
class Group:
    """Each of `processes` has one replica for each of `devices`. Values are given for this process's."""

    devices: tuple[str, ...]
    processes: int = 1
    rank: int = 0

    @property
    def size(self) -> int:
        return len(self.devices) * self.processes

    @property
    def local_ids(self) -> range:
        return range(self.rank * len(self.devices), (self.rank + 1) * len(self.devices))

    def each(self, value: Any) -> Sequence[Any]:
        return value.values if isinstance(value, DistributedValues) else [value] * len(self.devices)

    def reduce(self, op: ReduceOp, values: Sequence[Any]) -> Any:
        if all(isinstance(value, IndexedSlices) for value in values):
            rows, indices = (oprack.concat([getattr(x, part) for x in values], 0) for part in ("values", "indices"))
            total: Any = IndexedSlices(rows, indices, values[0].dense_shape)
        else:
            total = oprack.add_n([oprack.convert_to_tensor(value) for value in values])
        if self.processes > 1:
            total = oprack.distribute.all_reduce(total)
        if op is ReduceOp.SUM or self.size == 1:
            return total
        if isinstance(total, IndexedSlices):
            return IndexedSlices(total.values / self.size, total.indices, total.dense_shape)
        return total / self.size

    def gather(self, values: Sequence[Any], axis: int) -> Any:
        joined = oprack.concat(list(values), axis)
        if self.processes == 1:
            return joined
        # A collective takes equal shapes, so the rows travel padded to the greatest count.
        order = list(range(len(joined.shape)))
        order[0], order[axis] = order[axis], order[0]
        rows = oprack.transpose(joined, order)
        count = oprack.shape(rows)[0]
        counts = oprack.distribute.all_gather(count[None])
        most = oprack.reduce_max(counts)
        padded = oprack.pad(rows, [[0, most - count], *[[0, 0]] * (len(order) - 1)])
        is_real = oprack.reshape(oprack.sequence_mask(counts, most), [-1])
        return oprack.transpose(oprack.boolean_mask(oprack.distribute.all_gather(padded), is_real), order)

    def first(self, values: Sequence[Any]) -> Tensor:
        """Return the value of the very first replica."""
        value = oprack.convert_to_tensor(values[0])
        if self.processes == 1:
            return value
        if self.rank == 0:
            return oprack.raw_ops.CollectiveBcastSendV2(input=value, **self._everyone)
        received = oprack.raw_ops.CollectiveBcastRecvV2(shape=oprack.shape(value), T=value.dtype, **self._everyone)
        received.set_shape(value.shape)
        return received

    @property
    def _everyone(self) -> dict[str, Any]:
        return {"group_size": self.processes, "group_key": 0, "instance_key": 0}
