"""What a distribution strategy tells the packs whose functions depend on the replica that calls them."""

from __future__ import annotations

from typing import Final, NamedTuple

from oprack._process.scope_var import ScopeVar


class Replica(NamedTuple):
    """Which replica the caller is, and how many there are in all processes."""

    number: int | None  # None in a strategy's scope, outside its replicas.
    total: int


current_replica: Final = ScopeVar("oprack_replica", Replica(0, 1))
