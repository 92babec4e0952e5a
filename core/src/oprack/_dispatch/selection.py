"""Chooses a kernel, and can say why it passed over the others."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from oprack import _upcalls, errors
from oprack._dispatch import devices
from oprack._dispatch.call import Placement
from oprack._registry.kernel import CPU, DeclinedError, Kernel, kernels_of
from oprack._registry.registry import registry

if TYPE_CHECKING:
    from oprack._dispatch.plan import Plan

NUMPY = "numpy"  # Pins the NumPy kernel in the op's own pack.


def select_kernel(plan: Plan, passed_over: dict[Kernel, str] | None = None) -> tuple[Kernel, Callable[..., Any]]:
    """Return the first kernel that takes the plan, with its prepared function. `passed_over` collects reasons."""
    reasons = {} if passed_over is None else passed_over
    for kernel in candidates(plan.op.name, plan.placement):
        reason = objection(kernel, plan.attrs, plan.placement)
        if reason is None and not (devices.is_soft or plan.op.view or kernel.device == _device_type(plan.placement)):
            reason = f"it is for the CPU, not for {plan.placement.device}, and soft device placement is off"
        if reason is None:
            try:
                run = kernel.prepare(plan)
            except DeclinedError as declined:
                reason = f"declined: {declined}"
            else:
                for watcher in registry.watchers:
                    watcher("kernel", plan.op.name, (plan, kernel))
                return kernel, run
        reasons[kernel] = reason
    lines = [f"\n  {kernel}: {reason}" for kernel, reason in reasons.items()]
    lines += [f"\n  {'; '.join(source.failure or ())}" for source in registry.failures("kernel", plan.op.name)]
    raise errors.NotFoundError(f"no kernel takes the inputs {list(plan.input_specs)}" + "".join(lines))


def kernel_after(kernel: Kernel, plan: Plan) -> Callable[..., Any]:
    """Return the prepared function of the next kernel that takes a plan, for data that this one declines."""
    kernels = candidates(plan.op.name, plan.placement)
    for other in kernels[kernels.index(kernel) + 1 :] if kernel in kernels else kernels:
        if objection(other, plan.attrs, plan.placement) is None:
            with suppress(DeclinedError):
                return other.prepare(plan)
    raise errors.UnimplementedError(f"{kernel} declined these values, and no other kernel takes them")


def candidates(op: str, placement: Placement) -> list[Kernel]:
    """Return the kernels in the order of trial: a pinned provider's, the device's, and then by priority."""
    kernels = kernels_of(op)
    if placement != Placement():
        kernels.sort(key=lambda kernel: (not _is_pinned(kernel, placement), kernel.device != _device_type(placement)))
    return kernels


def objection(kernel: Kernel, attrs: Mapping[str, Any], placement: Placement) -> str | None:
    """Say what rules a kernel out, before it is asked."""
    for name, allowed in kernel.types.items():
        if name not in attrs:
            return f"it names a type attr {name}, which the op does not have"
        for dtype in attrs[name] if isinstance(attrs[name], tuple) else [attrs[name]]:
            if dtype not in allowed:
                return f"it does not take {name}={dtype}"
    if not kernel._is_built:
        return "it is not built for this architecture"
    if library := kernel._absent_library:
        return f"it requires the library {library}, which is not installed"
    if kernel.features and not kernel.features <= _upcalls.cpu_features():
        return f"the CPU lacks {', '.join(sorted(kernel.features - _upcalls.cpu_features()))}"
    if kernel.device not in (CPU, _device_type(placement)):
        return f"it is for the device {kernel.device}"
    if kernel.provider == placement.provider and placement.features not in (None, kernel.features):
        return "other CPU features are pinned"
    return None


def _is_pinned(kernel: Kernel, placement: Placement) -> bool:
    if placement.provider == NUMPY:
        is_own = kernel.provider in registry.providers("op", kernel.op)
        return kernel.language == "NumPy" and is_own and kernel.priority <= 0
    return kernel.provider == placement.provider


def _device_type(placement: Placement) -> str:
    return (placement.device or CPU).partition(":")[0]
