"""Settings of the process."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from oprack._dispatch import devices as _devices
from oprack._dispatch.devices import get_soft_device_placement, set_soft_device_placement
from oprack._registry import exports as _exports
from oprack.config import threading

__all__ = [
    "LogicalDevice",
    "LogicalDeviceConfiguration",
    "PhysicalDevice",
    "get_logical_device_configuration",
    "get_soft_device_placement",
    "get_visible_devices",
    "list_logical_devices",
    "list_physical_devices",
    "set_logical_device_configuration",
    "set_soft_device_placement",
    "set_visible_devices",
    "threading",
]

_MAX_LOGICAL_DEVICES = 1024


class PhysicalDevice(NamedTuple):
    """The CPU, or a device that a pack provides."""

    name: str
    device_type: str


class LogicalDevice(NamedTuple):
    """A device that `oprack.device` accepts."""

    name: str
    device_type: str


class LogicalDeviceConfiguration(NamedTuple):
    """Asks for one logical device. The fields are for GPUs, and have no effect, since all memory is the host's."""

    memory_limit: float | None = None
    experimental_priority: int | None = None
    experimental_device_ordinal: int | None = None


def list_physical_devices(device_type: str | None = None) -> list[PhysicalDevice]:
    """List the CPU, and the devices that packs provide."""
    kinds = [kind for kind in _devices.device_types() if device_type in (None, kind)]
    return [PhysicalDevice(f"/physical_device:{kind}:0", kind) for kind in kinds]


def list_logical_devices(device_type: str | None = None) -> list[LogicalDevice]:
    """List the devices that `oprack.device` accepts."""
    devices = [LogicalDevice(f"/device:{name}", name.partition(":")[0]) for name in _devices.logical_devices()]
    return [device for device in devices if device_type in (None, device.device_type)]


def get_visible_devices(device_type: str | None = None) -> list[PhysicalDevice]:
    """List the physical devices that `set_visible_devices` has not hidden."""
    return [device for device in list_physical_devices(device_type) if device.device_type not in _devices.hidden]


def set_visible_devices(devices: PhysicalDevice | Sequence[PhysicalDevice], device_type: str | None = None) -> None:
    """Hide all other devices, or all others of one type. The CPU stays usable even so."""
    shown = set(map(_type_of, [devices] if isinstance(devices, PhysicalDevice) else devices))
    concerned = {device.device_type for device in list_physical_devices(device_type)}
    _devices.hidden = (_devices.hidden | concerned) - shown


def set_logical_device_configuration(
    device: PhysicalDevice, logical_devices: Sequence[LogicalDeviceConfiguration]
) -> None:
    """Split a physical device into as many logical ones as there are configurations. It takes effect at once."""
    if not all(isinstance(item, LogicalDeviceConfiguration) for item in logical_devices):
        raise TypeError(f"logical_devices must be a list of LogicalDeviceConfiguration(), not {logical_devices!r}")
    if not 1 <= len(logical_devices) <= _MAX_LOGICAL_DEVICES:
        raise ValueError(f"there can be 1 to {_MAX_LOGICAL_DEVICES} logical devices, not {len(logical_devices)}")
    _devices.logical_counts[_type_of(device)] = len(logical_devices)


def get_logical_device_configuration(device: PhysicalDevice) -> list[LogicalDeviceConfiguration] | None:
    """Return what was set for a physical device, or None."""
    count = _devices.logical_counts.get(_type_of(device))
    return None if count is None else [LogicalDeviceConfiguration()] * count


def _type_of(device: PhysicalDevice) -> str:
    if device not in list_physical_devices():
        raise ValueError(f"{device!r} is not one of {list_physical_devices()}")
    return device.device_type


def __getattr__(name: str) -> Any:
    return _exports.resolve(f"config.{name}")


def __dir__() -> list[str]:
    return sorted({*__all__, *_exports.children("config.")})
