"""`ReplicaContext`, and `Extended`: the two sides of a step, inside one replica and across them all."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any

import oprack
from oprack import IndexedSlices
from oprack.pack import export, staging, structure
from oprack.pack.distribute import Replica, current_replica
from oprack_tensorflow.distribute.context import Place, ReduceOp, place
from oprack_tensorflow.distribute.group import Group
from oprack_tensorflow.distribute.lockstep import Meet, in_lockstep
from oprack_tensorflow.distribute.values import DistributedValues, PerReplica, regroup, select

Keywords = Mapping[str, Any] | None


@export("distribute.ReplicaContext")
class ReplicaContext:
    """What `get_replica_context` returns in a function that `Strategy.run` calls."""

    def __init__(self, strategy: Any, replica_id_in_sync_group: int) -> None:
        self._strategy, self._id = strategy, replica_id_in_sync_group
        self._meet: Meet = lambda request: strategy.extended._merge([request])[0]

    @property
    def strategy(self) -> Any:
        """The strategy that is running this replica."""
        return self._strategy

    @property
    def num_replicas_in_sync(self) -> int:
        """The number of replicas, in all processes."""
        return int(self._strategy.num_replicas_in_sync)

    @property
    def replica_id_in_sync_group(self) -> oprack.Tensor:
        """This replica's number, from 0."""
        return oprack.constant(self._id)

    @property
    def devices(self) -> tuple[str]:
        """The device of this replica."""
        devices = self._strategy._group.devices
        return (devices[self._id % len(devices)],)

    def merge_call(self, merge_fn: Callable[..., Any], args: Sequence[Any] = (), kwargs: Keywords = None) -> Any:
        """Wait for the other replicas, and call `merge_fn(strategy, *args, **kwargs)` once with all their arguments."""
        return self._meet((merge_fn, tuple(args), dict(kwargs or {})))

    def all_reduce(self, reduce_op: ReduceOp | str, value: Any, options: Any = None) -> Any:
        """Return the sum or mean of all replicas' values, which may be nests. It has a gradient."""
        op, group = ReduceOp(reduce_op), self._strategy._group
        if group.size == 1:
            return value

        def reduce(*leaves: Any) -> list[Any]:
            return list(self.merge_call(lambda _, *each: [group.reduce(op, group.each(x)) for x in each], leaves))

        leaves, treedef = structure.flatten(value)
        if any(isinstance(leaf, IndexedSlices) for leaf in leaves):
            return treedef.unflatten(reduce(*leaves))
        return treedef.unflatten(self._with_gradient(reduce, reduce, leaves))

    def all_gather(self, value: Any, axis: int, options: Any = None) -> Any:
        """Return all replicas' values, joined along an axis. It has a gradient."""
        group = self._strategy._group

        def of_leaf(leaf: Any) -> Any:
            def gather(x: Any, axis: int = axis) -> list[Any]:
                return [self.merge_call(lambda _, each: group.gather(group.each(each), axis), (x,))]

            def own_part(gradient: Any) -> list[Any]:
                [counts] = gather(oprack.shape(leaf)[axis][None], 0)
                return [oprack.split(self.all_reduce("SUM", gradient), counts, axis, group.size)[self._id]]

            return self._with_gradient(gather, own_part, [leaf])[0]

        return structure.map_structure(of_leaf, value)

    def _with_gradient(self, forward: Callable[..., Any], backward: Callable[..., Any], leaves: Sequence[Any]) -> Any:
        here = place.get()

        def gradient(*gradients: Any) -> Any:
            if place.get() is not here:
                raise LookupError("the gradient of a collective must be taken inside the replica that called it")
            return backward(*gradients)

        return oprack.custom_gradient(lambda *x: (forward(*x), gradient))(*map(oprack.convert_to_tensor, leaves))


class Extended:
    """A strategy's `extended`: what optimizers use to update variables."""

    def __init__(self, strategy: Any) -> None:
        self._strategy = strategy
        self._group: Group = strategy._group

    @property
    def worker_devices(self) -> tuple[str, ...]:
        """The devices of this process's replicas."""
        return self._group.devices

    parameter_devices = worker_devices

    def _in_multi_worker_mode(self) -> bool:
        return self._group.processes > 1

    def colocate_vars_with(self, colocate_with_variable: Any) -> AbstractContextManager[object]:
        """Return a context in which new variables have the same copies as this one."""
        return self._strategy.scope() if isinstance(colocate_with_variable, DistributedValues) else nullcontext()

    def variable_created_in_scope(self, v: Any) -> bool:
        """Say whether this strategy can update a variable."""
        return bool(getattr(v, "_group", self._group if self._group.size == 1 else None) == self._group)

    def call_for_each_replica(self, fn: Callable[..., Any], args: Sequence[Any] = (), kwargs: Keywords = None) -> Any:
        """Call a function in each replica, and return their results."""
        fn = staging.converted(fn) if staging.is_tracing() and not self._strategy._is_default else fn

        def body(index: int, meet: Meet) -> Any:
            replica = ReplicaContext(self._strategy, self._group.local_ids[index])
            replica._meet = meet
            with self._strategy._creating_variables(), self._at(replica, index):
                return fn(*select(args, index), **select(kwargs or {}, index))

        return regroup(in_lockstep([partial(body, index) for index in range(len(self._group.devices))], self._merge))

    def _merge(self, requests: list[Any]) -> list[Any]:
        args, kwargs = regroup([request[1:] for request in requests])
        with self._at(None, None):
            result = requests[0][0](self._strategy, *args, **kwargs)
        return [select(result, index) for index in range(len(requests))]

    @contextmanager
    def _at(self, replica: ReplicaContext | None, index: int | None) -> Iterator[None]:
        # A trace would hold on to the copies of variables that it first saw.
        is_inlined = self._group.size > 1 and index is not None
        with (
            place.scoped(Place(self._strategy, replica, index)),
            current_replica.scoped(Replica(None if replica is None else replica._id, self._group.size)),
            staging.inlining.scoped(is_inlined),
        ):
            yield

    def update(
        self, var: Any, fn: Callable[..., Any], args: Sequence[Any] = (), kwargs: Keywords = None, group: bool = True
    ) -> Any:
        """Call `fn(copy, *args, **kwargs)` for each copy of a variable."""
        if not isinstance(var, DistributedValues):
            if self._group.size > 1:
                raise ValueError(f"{var.name} was made outside the strategy's scope, so its replicas cannot update it")
            results = [fn(var, *args, **(kwargs or {}))]
        elif (here := place.get()) is not None and here.replica is not None and here.strategy is self._strategy:
            return here.replica.merge_call(lambda _, a, k: self.update(var, fn, a, k, group), (args, kwargs))
        else:
            results = []
            for index, copy in enumerate(var.values):
                with self._at(None, index):
                    results.append(fn(copy, *select(args, index), **select(kwargs or {}, index)))
        return results if not group else results[0] if len(results) == 1 else PerReplica(results)

    def reduce_to(self, reduce_op: ReduceOp | str, value: Any, destinations: Any, options: Any = None) -> Any:
        """Return the sum or mean of the replicas' values. All devices share memory, so `destinations` is unused."""
        return self._group.reduce(ReduceOp(reduce_op), self._group.each(value))

    def batch_reduce_to(self, reduce_op: ReduceOp | str, value_destination_pairs: Any, options: Any = None) -> Any:
        """Call `reduce_to` for each pair."""
        return [self.reduce_to(reduce_op, *pair) for pair in value_destination_pairs]
