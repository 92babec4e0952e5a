"""The devices that exist, and the settings that say what happens when a call is placed on one."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from oprack import errors
from oprack._registry.kernel import CPU, Kernel
from oprack._registry.registry import registry
from oprack._values.spec import DEFAULT_DEVICE, on_device
from oprack._values.tensor import DEVICE_PREFIX, Tensor

if TYPE_CHECKING:
    from oprack._dispatch.plan import Plan

_NAME = re.compile(r"(?:.*/)?(?:device:|physical_device:)?([A-Za-z]\w*)(?::(\d{1,9}))?", re.A)

logical_counts: dict[str, int] = {}  # By device type, where it was set.
hidden: set[str] = set()  # Device types.
is_soft = True
_is_logged = False


def device_types() -> list[str]:
    return [CPU, *registry.names("device")]


def logical_devices() -> list[str]:
    kinds = [kind for kind in device_types() if kind == CPU or kind not in hidden]
    return [f"{kind}:{index}" for kind in kinds for index in range(logical_counts.get(kind, 1))]


def find_device(device: Any, soft: bool = False) -> str:
    """Return the short name, such as "CPU:1", of a device that is spelt in any of TensorFlow's ways."""
    text = getattr(device, "name", device)
    if not isinstance(text, str):
        raise TypeError(f"a device is a name such as 'CPU:0', or an item of list_logical_devices(), not {device!r}")
    match, present = _NAME.fullmatch(text), logical_devices()
    name = f"{match[1].upper()}:{int(match[2] or 0)}" if match else ""
    if name not in present:
        if soft and is_soft and name.startswith("GPU:") and "GPU:0" not in present:
            return DEFAULT_DEVICE
        raise errors.NotFoundError(f"there is no device {text!r}; the devices are {', '.join(present)}")
    return name


def get_soft_device_placement() -> bool:
    """Say whether an op that has no kernel for its device runs on the CPU."""
    return is_soft


def set_soft_device_placement(enabled: bool) -> None:
    """Choose whether an op that has no kernel for its device runs on the CPU, as by default, or is an error."""
    global is_soft
    is_soft = bool(enabled)
    registry.announce_all("kernel")


def get_log_device_placement() -> bool:
    """Say whether each op reports where it runs."""
    return _is_logged


def set_log_device_placement(enabled: bool) -> None:
    """Choose whether each op writes its device and its kernel to stderr when it runs."""
    global _is_logged
    _is_logged = bool(enabled)
    registry.announce_all("kernel")


def located(plan: Plan, kernel: Kernel, run: Callable[..., Any]) -> Callable[..., Any]:
    """Return `run`, made to label its outputs and to log. On the default device, unlogged, it stays as it is."""
    device = plan.placement.device or DEFAULT_DEVICE
    if not plan.op.view and not device.startswith(f"{kernel.device}:"):
        device = DEFAULT_DEVICE
    if device == DEFAULT_DEVICE and not _is_logged:
        return run
    line = f"Executing op {plan.op.name} in device {DEVICE_PREFIX}{device} with {kernel}\n" if _is_logged else ""

    def run_there(*inputs: Tensor) -> Any:
        if line:
            sys.stderr.write(line)
        outputs = run(*inputs)
        for tensor in (outputs,) if type(outputs) is Tensor else outputs:
            tensor._spec = on_device(tensor._spec, device)
        return outputs

    if not line:
        vars(run_there).update(vars(run))  # With these, a graph calls the kernel itself.
    return run_there
