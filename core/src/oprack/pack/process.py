"""What keeps a pack's state whole under signals, forks and threads. docs/runtime.md is the guide."""

from oprack._process.caching import cached_property
from oprack._process.finalizers import when_dropped
from oprack._process.forks import fork_safe_lock
from oprack._process.scope_var import ScopeVar, in_callers_scopes
from oprack._process.signals import always_exits, defer_signals, is_from_signal, raise_if_signal

__all__ = [
    "ScopeVar",
    "always_exits",
    "cached_property",
    "defer_signals",
    "fork_safe_lock",
    "in_callers_scopes",
    "is_from_signal",
    "raise_if_signal",
    "when_dropped",
]
