"""`DeviceSpec`: a device's name, taken apart."""

from __future__ import annotations

import dataclasses
import re
from typing import Any, Self

from oprack.pack.api import public

_PLACE = re.compile(r"(job|replica|task):([^:]+)")
_DEVICE = re.compile(r"(?:device:(\w+)|((?i:cpu|gpu|tpu)))(?::(\d+|\*))?")


@public()
@dataclasses.dataclass(unsafe_hash=True)
class DeviceSpec:
    """The parts of a name such as "/job:worker/replica:0/task:1/device:CPU:0". Any of them may be left open."""

    job: str | None = None
    replica: int | None = None
    task: int | None = None
    device_type: str | None = None
    device_index: int | None = None

    def __post_init__(self) -> None:
        self.replica, self.task, self.device_index = (
            None if number is None else int(number) for number in (self.replica, self.task, self.device_index)
        )
        if self.device_type in ("cpu", "gpu"):
            self.device_type = self.device_type.upper()

    @classmethod
    def from_string(cls, spec: str) -> Self:
        """Take a name apart."""
        parts: dict[str, Any] = {}
        for part in filter(None, (spec or "").split("/")):
            if place := _PLACE.fullmatch(part):
                parts[place[1]] = place[2]
            elif (device := _DEVICE.fullmatch(part)) and "device_type" not in parts:
                parts["device_type"] = device[1] or device[2].upper()
                parts["device_index"] = None if device[3] == "*" else device[3]
            else:
                raise ValueError(f"{part!r} has no place in the device name {spec!r}")
        return cls(**parts)

    parse_from_string = from_string

    def to_string(self) -> str:
        """Put the name together."""
        places = {"job": self.job, "replica": self.replica, "task": self.task}
        text = "".join(f"/{key}:{value}" for key, value in places.items() if value is not None)
        index = "*" if self.device_index is None else self.device_index
        return text if self.device_type is None else f"{text}/device:{self.device_type}:{index}"

    @property
    def name(self) -> str:
        """The device that `oprack.device` takes this to mean: open parts are those of the first CPU."""
        return f"{self.device_type or 'CPU'}:{self.device_index or 0}"

    def make_merged_spec(self, dev: DeviceSpec) -> Self:
        """Return a spec with the parts that `dev` has, and otherwise with these."""
        return self.replace(**{key: value for key, value in vars(dev).items() if value is not None})

    def replace(self, **kwargs: Any) -> Self:
        """Return a spec with some parts changed."""
        return dataclasses.replace(self, **kwargs)
