"""Where the calling code is: under which strategy, and in which of its replicas."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from typing import Any

from oprack.pack import export
from oprack.pack.process import ScopeVar


@export("distribute.ReduceOp")
class ReduceOp(Enum):
    """How the replicas' values are combined."""

    SUM = "SUM"
    MEAN = "MEAN"

    @classmethod
    def _missing_(cls, value: object) -> ReduceOp | None:
        return cls.__members__.get(value.upper()) if isinstance(value, str) else None


@dataclass(frozen=True)
class Place:
    """Code in a strategy's scope is across the replicas, unless it is in one, or is updating one copy of a variable."""

    strategy: Any
    replica: Any = None  # A `ReplicaContext`.
    index: int | None = None  # Which of this process's copies of a variable it sees.


place: ScopeVar[Place | None] = ScopeVar("oprack_distribution", None)


@export("distribute.has_strategy")
def has_strategy() -> bool:
    """Say whether the caller is in the scope of a strategy other than the default one."""
    return (here := place.get()) is not None and not here.strategy._is_default


@export("distribute.in_cross_replica_context")
def in_cross_replica_context() -> bool:
    """Say whether the caller is in a strategy's scope, and outside its `run`."""
    return (here := place.get()) is not None and here.replica is None


@export("distribute.InputContext")
@dataclass(frozen=True)
class InputContext:
    """Tells a function that makes a dataset which of the processes it is reading for."""

    num_input_pipelines: int = 1
    input_pipeline_id: int = 0
    num_replicas_in_sync: int = 1

    def get_per_replica_batch_size(self, global_batch_size: int) -> int:
        """Return each replica's share of a batch. Raises `ValueError` unless the shares are equal."""
        if global_batch_size % self.num_replicas_in_sync:
            raise ValueError(f"{self.num_replicas_in_sync} replicas cannot share a batch of {global_batch_size} evenly")
        return global_batch_size // self.num_replicas_in_sync


@dataclass(frozen=True)
class ValueContext:
    """Tells a function that makes a value which replica it is for."""

    replica_id_in_sync_group: int = 0
    num_replicas_in_sync: int = 1
