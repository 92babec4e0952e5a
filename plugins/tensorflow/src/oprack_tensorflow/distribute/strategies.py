"""`Strategy` and its kinds, which differ only in their group of replicas."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from typing import Any

import oprack
from oprack.pack import export, structure
from oprack.pack.distribute import Replica, current_replica
from oprack_tensorflow.distribute.context import InputContext, Place, ReduceOp, ValueContext, has_strategy, place
from oprack_tensorflow.distribute.datasets import DistributedDataset, split_batches
from oprack_tensorflow.distribute.group import Group
from oprack_tensorflow.distribute.replicas import Extended, Keywords, ReplicaContext
from oprack_tensorflow.distribute.values import DistributedValues, PerReplica, select
from oprack_tensorflow.modules import private

_CPU = "/job:localhost/replica:0/task:0/device:CPU:0"


@export("distribute.Strategy")
class Strategy:
    """Runs a step once for each replica. Make variables in its `scope`, and call `run`. Use one of its subclasses."""

    _is_default = False
    cluster_resolver = None

    def __init__(self, extended: Group) -> None:
        self._group = extended
        self._extended = Extended(self)

    @property
    def extended(self) -> Extended:
        """The methods with which optimizers update variables."""
        return self._extended

    @property
    def num_replicas_in_sync(self) -> int:
        """The number of replicas, in all processes."""
        return self._group.size

    def scope(self) -> AbstractContextManager[Strategy]:
        """Return a context in which this is the current strategy, and new variables get a copy for each replica."""
        return _Scope(self)

    def _creating_variables(self) -> AbstractContextManager[object]:
        if self._group.size == 1 or ((here := place.get()) is not None and here.strategy is self):
            return nullcontext()
        from oprack_tensorflow.distribute.variables import DistributedVariable

        def create(next_creator: Callable[..., Any], **options: Any) -> Any:
            return DistributedVariable(self._group, next_creator, **options)

        return oprack.variable_creator_scope(create)

    def run(
        self, fn: Callable[..., Any], args: Sequence[Any] = (), kwargs: Keywords = None, options: Any = None
    ) -> Any:
        """Call a function in each replica, with its own part of any `DistributedValues`, and return the results."""
        if not isinstance(args, list | tuple):
            raise ValueError(f"args must be a list or a tuple, not a {type(args).__name__}")
        if has_strategy() and get_replica_context() is not None:
            raise RuntimeError("Strategy.run cannot be called inside a replica")
        with self.scope():
            return self._extended.call_for_each_replica(fn, args, kwargs)

    def reduce(self, reduce_op: ReduceOp | str, value: Any, axis: int | None = None) -> Any:
        """Return the sum or mean over the replicas, and over `axis` of their values. A scalar is a batch of one."""
        op, group = ReduceOp(reduce_op), self._group

        def of_leaf(leaf: Any) -> Any:
            values = group.each(leaf)
            if axis is None or oprack.convert_to_tensor(values[0]).shape.rank == 0:
                return group.reduce(op, values)
            total = group.reduce(ReduceOp.SUM, [oprack.reduce_sum(each, axis) for each in values])
            if op is ReduceOp.SUM:
                return total
            count = group.reduce(ReduceOp.SUM, [oprack.shape(each, oprack.int64)[axis] for each in values])
            return total / oprack.cast(count, total.dtype)

        return structure.map_structure(of_leaf, value)

    def gather(self, value: Any, axis: int) -> Any:
        """Return the values of all replicas, joined along an axis."""
        return structure.map_structure(lambda leaf: self._group.gather(self._group.each(leaf), axis), value)

    def experimental_local_results(self, value: Any) -> tuple[Any, ...]:
        """Return the value of each replica of this process, or the one value that they share."""
        if isinstance(value, DistributedValues):
            return value.values
        differs = any(isinstance(leaf, PerReplica) for leaf in structure.leaves(value))
        return tuple(select(value, index) for index in range(len(self._group.devices) if differs else 1))

    def experimental_distribute_dataset(self, dataset: Any, options: Any = None) -> Any:
        """Split each batch of a dataset among the replicas."""
        return dataset if self._is_default else split_batches(dataset, self._group)

    def distribute_datasets_from_function(self, dataset_fn: Callable[[InputContext], Any], options: Any = None) -> Any:
        """Have each process make a dataset, whose batches go to its replicas in turn."""
        dataset = dataset_fn(InputContext(self._group.processes, self._group.rank, self._group.size))
        return dataset if self._is_default else DistributedDataset(dataset, len(self._group.devices))

    def experimental_distribute_values_from_function(self, value_fn: Callable[[ValueContext], Any]) -> Any:
        """Return the `DistributedValues` that a function gives when it is called for each replica."""
        values = [value_fn(ValueContext(number, self._group.size)) for number in self._group.local_ids]
        return values[0] if len(values) == 1 else structure.map_structure(lambda *leaves: PerReplica(leaves), *values)

    def __deepcopy__(self, memo: Any) -> Strategy:
        return self


class _Scope:
    def __init__(self, strategy: Strategy) -> None:
        self._strategy = strategy
        self._entered: list[ExitStack] = []

    def __enter__(self) -> Strategy:
        strategy = self._strategy
        with ExitStack() as stack:
            if get_strategy() is not strategy:
                if has_strategy():
                    raise RuntimeError(f"{strategy!r} cannot be used in the scope of {get_strategy()!r}")
                stack.enter_context(strategy._creating_variables())
                stack.enter_context(place.scoped(Place(strategy)))
                stack.enter_context(current_replica.scoped(Replica(None, strategy._group.size)))
            self._entered.append(stack.pop_all())
        return strategy

    def __exit__(self, *exception: object) -> None:
        self._entered.pop().close()


class _DefaultStrategy(Strategy):
    _is_default = True

    def run(
        self, fn: Callable[..., Any], args: Sequence[Any] = (), kwargs: Keywords = None, options: Any = None
    ) -> Any:
        return fn(*args, **(kwargs or {}))


def _full_name(device: Any) -> str:
    with oprack.init_scope(), oprack.device(device):
        return str(oprack.identity(0).device)


@export("distribute.OneDeviceStrategy")
class OneDeviceStrategy(Strategy):
    """Has a single replica."""

    def __init__(self, device: Any) -> None:
        super().__init__(Group((_full_name(device),)))


@export("distribute.MirroredStrategy")
class MirroredStrategy(Strategy):
    """Has a replica for each of some logical devices, by default only the first. The replicas take turns."""

    def __init__(self, devices: Sequence[Any] | None = None, cross_device_ops: Any = None) -> None:
        names = tuple(map(_full_name, devices or [_CPU]))
        if len(set(names)) < len(devices or ()):
            raise ValueError(
                f"each replica needs a logical device of its own, and {devices!r} are {sorted(set(names))}"
            )
        super().__init__(Group(names))


@export("distribute.MultiWorkerMirroredStrategy")
class MultiWorkerMirroredStrategy(Strategy):
    """Has a replica in each process that `mpiexec` started. Without `mpiexec` there is one."""

    def __init__(self, cluster_resolver: Any = None, communication_options: Any = None) -> None:
        if cluster_resolver is not None:
            raise ValueError("MultiWorkerMirroredStrategy takes no cluster_resolver: start the workers with mpiexec")
        super().__init__(Group((_CPU,), oprack.distribute.size(), oprack.distribute.rank()))
        if self._group.processes == 1 and _workers_in_tf_config() > 1:
            raise RuntimeError("TF_CONFIG lists several workers, which would each train alone: start them with mpiexec")


def _workers_in_tf_config() -> int:
    import json
    import os

    return sum(map(len, json.loads(os.environ.get("TF_CONFIG") or "{}").get("cluster", {}).values()))


_default = _DefaultStrategy(Group((_CPU,)))
_default_place = Place(_default, ReplicaContext(_default, 0), 0)


@export("distribute.get_strategy")
def get_strategy() -> Strategy:
    """Return the strategy whose scope the caller is in, or else the default one, which has one replica."""
    return (place.get() or _default_place).strategy


@export("distribute.get_replica_context")
def get_replica_context() -> ReplicaContext | None:
    """Return the replica that the caller is in, or None if it is in a strategy's scope and outside `run`."""
    return (place.get() or _default_place).replica


@private("__internal__.distribute.strategy_supports_no_merge_call")
def is_alone_in_process() -> bool:
    return len(get_strategy()._group.devices) == 1


@private("__internal__.distribute.interim.maybe_merge_call")
def maybe_merge_call(fn: Callable[..., Any], strategy: Strategy, *args: Any, **kwargs: Any) -> Any:
    if is_alone_in_process() or (replica := get_replica_context()) is None:
        return fn(strategy, *args, **kwargs)
    return replica.merge_call(fn, args, kwargs)
