"""Questions about a call that its op's traits answer."""

from oprack.pack import Trait
from oprack.pack.runtime import Call

DEFERRED = "_Deferred"  # This plugin's own op, for a gradient that could not be traced.

_BRANCHES = frozenset({Trait.IF, Trait.CASE})
_CONTROL = _BRANCHES | {Trait.CALL, Trait.LOOP}


def has(call: Call, trait: Trait) -> bool:
    return trait in call.op.traits


def may_touch_any_variable(call: Call) -> bool:
    return has(call, Trait.RUNS_PYTHON) or has(call, Trait.RUNS_FUNCTIONS)


def is_branch(call: Call) -> bool:
    return not _BRANCHES.isdisjoint(call.op.traits)


def is_control(call: Call) -> bool:
    """Say whether it is a call, a branch or a loop, which does nothing but run the functions in its attrs."""
    return not _CONTROL.isdisjoint(call.op.traits)
