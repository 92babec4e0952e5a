"""`distribute`: what a script needs to run as each rank of a job. Without mpiexec, it is rank 0 of 1."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

import oprack
from oprack import IndexedSlices, Tensor, errors, raw_ops
from oprack.pack import export
from oprack.pack.runtime import flatten, unobserved
from oprack_mpi._groups.convene import EVERYONE
from oprack_mpi._job.current import current_job

_REDUCTIONS = {
    "sum": ("Add", "Id"),
    "mean": ("Add", "Div"),
    "min": ("Min", "Id"),
    "max": ("Max", "Id"),
    "prod": ("Mul", "Id"),
}
with unobserved():
    _ALL: dict[str, Any] = {"group_size": EVERYONE, "group_key": oprack.constant(0), "instance_key": oprack.constant(0)}


@export("distribute.rank")
def rank() -> int:
    """Return this process's number in the job, from 0."""
    return job.rank if (job := current_job()) else 0


@export("distribute.size")
def size() -> int:
    """Return the number of processes in the job."""
    return job.size if (job := current_job()) else 1


@export("distribute.barrier")
def barrier(timeout: float | None = None) -> None:
    """Wait until every rank has come here, for at most `timeout` seconds."""
    raw_ops.CollectiveGatherV2(input=np.zeros(0, bool), ordering_token=[], timeout_seconds=timeout or 0, **_ALL)


@export("distribute.all_reduce")
def all_reduce(value: Any, reduction: str = "sum") -> Any:
    """Return the "sum", "mean", "min", "max" or "prod" of every rank's value. `IndexedSlices` add up as such."""
    if reduction not in _REDUCTIONS:
        raise ValueError(f"reduction must be one of {', '.join(_REDUCTIONS)}, not {reduction!r}")
    if isinstance(value, IndexedSlices) and reduction in ("sum", "mean"):
        return _add_slices(value, is_mean=reduction == "mean")
    return reduce_under_key(value, reduction, _ALL["instance_key"])


def reduce_under_key(value: Any, reduction: str, instance_key: Any) -> Tensor:
    (merge_op, final_op), group = _REDUCTIONS[reduction], _ALL | {"instance_key": instance_key}
    return raw_ops.CollectiveReduceV2(input=value, ordering_token=[], merge_op=merge_op, final_op=final_op, **group)


@export("distribute.all_gather")
def all_gather(value: Any) -> Tensor:
    """Return every rank's value, joined along axis 0 in the order of the ranks. The shapes must be the same."""
    return raw_ops.CollectiveGatherV2(input=value, ordering_token=[], **_ALL)


def _add_slices(slices: IndexedSlices, is_mean: bool) -> IndexedSlices:
    """Join everyone's rows. A gather takes equal shapes, so they travel padded to the greatest count."""
    count = raw_ops.Shape(input=slices.indices)
    counts = all_gather(count)
    most = raw_ops.Max(input=counts, axis=0)
    is_real = raw_ops.Range(start=0, limit=most, delta=1) < counts[:, None]
    real = raw_ops.Where(condition=raw_ops.Reshape(tensor=is_real, shape=[-1]))[:, 0]

    def joined(rows: Tensor) -> Tensor:
        shape = raw_ops.ConcatV2(values=[most - count, raw_ops.Shape(input=rows)[1:]], axis=0)
        padded = raw_ops.ConcatV2(values=[rows, raw_ops.Fill(dims=shape, value=oprack.constant(0, rows.dtype))], axis=0)
        return raw_ops.GatherV2(params=all_gather(padded), indices=real, axis=0)

    values = joined(slices.values)
    if is_mean:
        values = values / raw_ops.Cast(x=raw_ops.Size(input=counts), DstT=values.dtype)
    return IndexedSlices(values, joined(slices.indices), slices.dense_shape)


@export("distribute.broadcast_variables")
def broadcast_variables(variables: Iterable[Any], root: int = 0) -> None:
    """Give each variable the value that it has on the rank `root`."""
    if root not in range(size()):
        raise ValueError(f"root must be a rank from 0 to {size() - 1}, not {root!r}")
    for variable in flatten(variables if isinstance(variables, dict) else list(variables)):
        if rank() == root:
            raw_ops.CollectiveBcastSendV2(input=variable, **_ALL)
        else:
            shape = raw_ops.VariableShape(input=variable.handle)
            variable.assign(raw_ops.CollectiveBcastRecvV2(shape=shape, T=variable.dtype, **_ALL))


@export("distribute.save")
def save(checkpoint: Any, *args: Any, **kwargs: Any) -> str | None:
    """Call the `save` of a `Checkpoint` or a `CheckpointManager` on rank 0, and then return its path on every rank."""
    with unobserved():
        barrier()  # A checkpoint is only written for a step that every rank has finished.
        if rank() == 0:
            try:
                path = checkpoint.save(*args, **kwargs)
            except Exception as error:  # A timeout too: the other ranks are waiting to hear.
                _tell(errors.ABORTED, f"rank 0 could not save: {type(error).__name__}: {error}")
                raise
            _tell(errors.OK, str(path or ""))
            return path
        status, length = raw_ops.CollectiveBcastRecvV2(shape=[2], T=oprack.int32, **_ALL).numpy().tolist()
        text = raw_ops.CollectiveBcastRecvV2(shape=[length], T=oprack.uint8, **_ALL).numpy().tobytes()
    if status != errors.OK:
        raise errors.AbortedError(text.decode(errors="replace"))
    return text.decode(errors="surrogateescape") or None


def _tell(status: int, text: str) -> None:
    data = np.frombuffer(text.encode(errors="surrogateescape"), np.uint8)
    for message in np.array([status, len(data)], np.int32), data:
        raw_ops.CollectiveBcastSendV2(input=message, **_ALL)
