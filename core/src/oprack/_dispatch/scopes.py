"""Context managers that steer the choice of kernels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oprack import errors
from oprack._dispatch.call import Call, Placement
from oprack._dispatch.devices import find_device
from oprack._dispatch.interceptors import Interceptor, interceptors
from oprack._dispatch.selection import NUMPY
from oprack._process.signals import always_exits
from oprack._registry.kernel import CPU, parse_features
from oprack._registry.lookup import suggestion
from oprack._registry.packs import USER
from oprack._registry.registry import registry
from oprack._values.tensor import Tensor


class PlacementScope(Interceptor):
    def __init__(self, placement: Placement) -> None:
        self.placement, self.device = placement, placement.device

    def intercept(self, call: Call, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        return self.proceed(call.placed(self.placement), inputs)


@always_exits
class ReusableScope:
    """A new interceptor for each `with`, so that one scope can be kept, nested, and entered by many threads."""

    def __init__(self, placement: Placement) -> None:
        self._placement, self.device = placement, placement.device

    def __enter__(self) -> None:
        PlacementScope(self._placement).__enter__()

    def __exit__(self, *exception: object) -> None:
        for scope in interceptors():
            if type(scope) is PlacementScope and scope.placement is self._placement:
                scope.__exit__()
                return


def using(provider: str, features: str | None = None) -> ReusableScope:
    """Prefer one provider's kernels inside a `with` block, to compare or to bisect.

    `provider` is a pack, "user" for a script's own kernels, or "numpy" for each op's reference kernel. With
    `features`, only that provider's kernels for exactly those CPU features count. Other calls are served as usual.
    """
    known = [NUMPY, USER, *(name for name, pack in registry.packs.items() if not pack.disabled)]
    if provider not in known:
        raise errors.NotFoundError(f"there is no provider {provider!r}{suggestion(provider, known)}")
    return ReusableScope(Placement(None, provider, None if features is None else parse_features(features)))


def device(device_name: Any) -> ReusableScope:
    """Run ops on a device such as "CPU:1" inside a `with` block, and leave their results there. None is "CPU:0".

    If no pack provides a GPU, asking for one gives the CPU, unless soft placement is off.
    """
    return ReusableScope(Placement(find_device(device_name or CPU, soft=True)))
