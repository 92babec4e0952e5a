"""A variable with a copy for each replica."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import oprack
from oprack import Tensor
from oprack.pack.runtime import variable_accessed
from oprack.pack.staging import initializing
from oprack_tensorflow.distribute.context import ReduceOp, place
from oprack_tensorflow.distribute.group import Group
from oprack_tensorflow.distribute.values import DistributedValues

if TYPE_CHECKING:
    from oprack.pack.runtime import BaseVariable as Variable
else:
    Variable = oprack.Variable


def _update(method: str) -> Callable[..., Any]:
    def update(self: DistributedVariable, *args: Any, **kwargs: Any) -> Any:
        if not args:
            args = (kwargs.pop(next(name for name in ("value", "delta", "sparse_delta", "indices") if name in kwargs)),)
        self._update(method, *args, **kwargs)
        return self

    return update


class DistributedVariable(Variable, DistributedValues):
    """A replica sees its own copy.

    The copies stay equal, since the replicas' updates are combined as `aggregation` says. But if it is synchronized
    `ON_READ`, each replica updates its own, and they are combined when it is read from outside the replicas.
    """

    def __init__(self, group: Group, create: Callable[..., Any], initial_value: Any, **options: Any) -> None:
        first = create(initial_value=initial_value, **options)
        with initializing():
            value = group.first([first])
            first.assign(value)
        self._values = (first, *(create(initial_value=value, **options) for _ in group.devices[1:]))
        self._group = group
        self.name, self.trainable, self.constraint = first.name, first.trainable, first.constraint
        self.synchronization, self.aggregation = first.synchronization, first.aggregation
        self._dtype, self._shape = first.dtype, first.shape
        self._is_on_read = first.synchronization is oprack.VariableSynchronization.ON_READ
        for copy in self._values:
            copy._distributed_container = weakref.ref(self)  # By which optimizers find the state that they keep for it.

    @property
    def _index(self) -> int | None:
        here = place.get()
        return here.index if here is not None and here.strategy._group == self._group else None

    @property
    def handle(self) -> Tensor:  # type: ignore[override]
        return self._values[self._index or 0].handle

    def as_tensor(self) -> Tensor:
        if self._is_on_read and self._index is None:
            return self._combined([copy.as_tensor() for copy in self._values])
        variable_accessed(self)
        return oprack.raw_ops.ReadVariableOp(resource=self.handle, dtype=self._dtype)

    read_value = read_value_no_copy = value = initialized_value = as_tensor

    def _combined(self, values: Any) -> Any:
        if self.aggregation.name == "ONLY_FIRST_REPLICA":
            return self._group.first(values)
        if self.aggregation.name == "NONE":
            raise ValueError(f"{self.name} needs an aggregation to be read outside the replicas")
        if self.aggregation.name == "MEAN" and self._dtype.is_integer:
            raise ValueError(f"{self.name} holds integers, so its aggregation cannot be MEAN")
        return self._group.reduce(ReduceOp(self.aggregation.name), values)

    def _update(self, method: str, value: Any, *args: Any, **kwargs: Any) -> None:
        def apply(copy: Any, value: Any) -> None:
            getattr(copy, method)(value, *args, **kwargs)

        def apply_to_all(values: Any) -> None:
            for copy, each in zip(self._values, self._group.each(values)):
                apply(copy, each)

        here, is_dense = place.get(), method.startswith("assign")
        if is_dense and not isinstance(value, DistributedValues):
            value = oprack.convert_to_tensor(value, self._dtype)
        if here is None or self._index is None:
            if not self._is_on_read or self.aggregation.name != "SUM":
                return apply_to_all(value)
            if not is_dense:
                raise ValueError(f"{self.name} is a sum over replicas, so outside them it cannot {method}")
            for number, copy in zip(self._group.local_ids, self._values):
                apply(copy, oprack.zeros_like(value) if number else value)
        elif here.replica is None or self._is_on_read or self.aggregation.name == "NONE":
            apply(self._values[self._index], value)
        elif is_dense or method in ("scatter_add", "scatter_sub"):
            here.replica.merge_call(lambda _, values: apply_to_all(self._combined(self._group.each(values))), (value,))
        else:
            raise NotImplementedError(f"the replicas' calls of {method} on {self.name} cannot be combined")
        return None


for _method in dir(Variable):
    if _method.startswith(("assign", "scatter_")):
        setattr(DistributedVariable, _method, _update(_method))
