"""For plugins that observe, trace or run calls themselves, such as graphs, profilers and devices.

docs/runtime.md is the guide. Only the names in `__all__` are public.
"""

from collections.abc import Callable
from importlib import import_module
from operator import attrgetter
from typing import TYPE_CHECKING, Any, TypeVar

from oprack._contracts.rewriting import RewriteRule, RuleGraph, RuleNode, RuleValue
from oprack._dispatch.call import Backward, Call, Placement
from oprack._dispatch.failures import reraise
from oprack._dispatch.interceptors import Interceptor, interceptors, invoke, unobserved, variable_accessed
from oprack._dispatch.interceptors import innermost as _innermost
from oprack._dispatch.interceptors import private_call_listeners as private_call_listeners  # Only for our profiler.
from oprack._dispatch.keys import freeze
from oprack._dispatch.operands import unwrapped
from oprack._dispatch.parameters import Slot
from oprack._dispatch.plan import Plan
from oprack._dispatch.selection import objection
from oprack._dispatch.slow_path import make_call
from oprack._process.signals import defer_signals
from oprack._registry.exports import provide
from oprack._registry.gradient import rules_of
from oprack._registry.kernel import DeclinedError, Kernel, kernels_of
from oprack._registry.lookup import find_op, home_of
from oprack._registry.registry import registry as _registry
from oprack._sizes import SymbolicSize, Undecided
from oprack._values.quiet import quiet_context
from oprack._values.spec import spec_of
from oprack._values.tensor import Array, BaseVariable, SymbolicTensor, Tensor, adopt, view_of, wrap

if TYPE_CHECKING:
    from oprack._cli.calls import parse_argument, plan_call
    from oprack._native.loops import NativeLoop as NativeLoop
    from oprack._native.steps import NativeSteps
    from oprack.pack._index_builder import build_index
    from oprack.pack._nests import flatten, map_leaves, unflatten
    from oprack.pack._variables import VariableState

__all__ = [
    "Backward",
    "BaseVariable",
    "Call",
    "DeclinedError",
    "Interceptor",
    "Kernel",
    "NativeSteps",
    "Placement",
    "Plan",
    "RewriteRule",
    "RuleGraph",
    "RuleNode",
    "RuleValue",
    "Slot",
    "SymbolicSize",
    "SymbolicTensor",
    "Undecided",
    "VariableState",
    "adopt",
    "array_of",
    "build_index",
    "find_op",
    "flatten",
    "freeze",
    "home_of",
    "innermost_interceptor",
    "interceptors",
    "invoke",
    "is_packed",
    "kernels_of",
    "make_call",
    "map_leaves",
    "objection",
    "on_registration",
    "on_use",
    "parse_argument",
    "plan_call",
    "quiet_context",
    "reraise",
    "rewrite",
    "rules_of",
    "spec_of",
    "unflatten",
    "unobserved", "unwrapped",
    "variable_accessed",
    "view_of",
    "wrap",
]  # fmt: skip

_Rule = TypeVar("_Rule", bound=Callable[..., Any])

array_of: Callable[[Tensor], Array] = attrgetter("_array")  # The tensor's own array, which nothing may write to.
innermost_interceptor = _innermost.get  # The first of `interceptors()`, or None, fast enough to ask at each call.


def is_packed(tensor: Tensor) -> bool:
    """Say whether a string tensor is in C's form alone, so that `array_of` would have to make its `bytes`."""
    return tensor._data is None


def on_registration(listener: Callable[[str, str], None]) -> None:
    """Call `listener(kind, name)` whenever a kernel, or anything else, is registered or removed."""
    _registry.listeners.append(listener)


def on_use(watcher: Callable[[str, str, tuple[Plan, Kernel] | None], None]) -> None:
    """Call `watcher(kind, name, None)` on each look-up, and with a plan and its kernel when that is chosen.

    Unlike an interceptor, it sees every thread, and what a graph folds. What is cached by now is not reported.
    """
    _registry.watchers.append(watcher)


def rewrite(name: str, *ops: str, stage: int = 0) -> Callable[[_Rule], _Rule]:
    """Return a decorator that registers `rule(node, graph)` for nodes of these ops. See docs/graphs.md."""

    def register(rule: _Rule) -> _Rule:
        provide("rewrite", name)(RewriteRule(rule, ops, stage))
        return rule

    return register


# What a first op does without. `NativeSteps` also loads the C host, which NumPy kernels do not need.
# `NativeLoop` mirrors the host's structs, which may change, so it is left out of `__all__` and serves only our graphs.
_LAZY = {
    "NativeLoop": "oprack._native.loops",
    "NativeSteps": "oprack._native.steps",
    "VariableState": "oprack.pack._variables",
    "build_index": "oprack.pack._index_builder",
    **dict.fromkeys(["flatten", "map_leaves", "unflatten"], "oprack.pack._nests"),
    **dict.fromkeys(["parse_argument", "plan_call"], "oprack._cli.calls"),
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(defer_signals(import_module, _LAZY[name]), name)
    return value
