"""The older way to list devices, with which many packages look for a GPU."""

from __future__ import annotations

from typing import Any, NamedTuple

import oprack
from oprack_tensorflow.modules import private


class DeviceAttributes(NamedTuple):
    name: str
    device_type: str
    memory_limit: int = 256 << 20  # What TensorFlow reports for any CPU, and does not enforce.
    physical_device_desc: str = ""


@private("python.client.device_lib.list_local_devices")
def list_local_devices(session_config: Any = None) -> list[DeviceAttributes]:
    return [DeviceAttributes(device.name, device.device_type) for device in oprack.config.list_logical_devices()]
