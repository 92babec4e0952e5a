"""Settings for hardware and machinery that oprack lacks. They read back, and all but one change nothing."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from oprack import config
from oprack.pack import export, provide
from oprack.pack.api import public

for _name, _former in {
    "LogicalDeviceConfiguration": "VirtualDeviceConfiguration",
    "get_logical_device_configuration": "get_virtual_device_configuration",
    "set_logical_device_configuration": "set_virtual_device_configuration",
    **{name: name for name in ("get_visible_devices", "set_visible_devices")},
    **{name: name for name in ("list_logical_devices", "list_physical_devices")},
}.items():
    export(f"config.experimental.{_former}")(getattr(config, _name))


@dataclass
class _Settings:
    device_policy: str = "silent"
    is_synchronous: bool = True
    tensor_float_32: bool = True
    filters_tracebacks: bool = True
    is_deterministic: bool = False
    jit: str = ""
    optimizer_options: dict[str, Any] = field(default_factory=dict)
    memory_growth: dict[config.PhysicalDevice, bool] = field(default_factory=dict)


_settings = _Settings()


def _present(device: config.PhysicalDevice) -> config.PhysicalDevice:
    if device not in config.list_physical_devices():
        raise ValueError(f"{device!r} is not one of {config.list_physical_devices()}")
    return device


@public("config.experimental")
def get_device_details(device: config.PhysicalDevice) -> dict[str, Any]:
    """Return an empty dictionary: no more is known of a device than its name."""
    _present(device)
    return {}


@public("config.experimental")
def get_memory_growth(device: config.PhysicalDevice) -> bool | None:
    """Return what `set_memory_growth` was given for a device, or None."""
    return _settings.memory_growth.get(_present(device))


@public("config.experimental")
def set_memory_growth(device: config.PhysicalDevice, enable: bool) -> None:
    """Accept the setting for any device but the CPU. Memory is always taken as it is needed."""
    if _present(device).device_type == "CPU":
        raise ValueError("memory growth cannot be set for the CPU")
    _settings.memory_growth[device] = bool(enable)


@public("config.experimental")
def get_device_policy() -> str:
    """Return what `set_device_policy` was given, at first "silent"."""
    return _settings.device_policy


@public("config.experimental")
def set_device_policy(device_policy: str | None) -> None:
    """Accept a policy for inputs on another device. They are always used silently."""
    if device_policy not in (None, "explicit", "silent", "silent_for_int32", "warn"):
        raise ValueError(f"{device_policy!r} is not 'explicit', 'silent', 'silent_for_int32' or 'warn'")
    _settings.device_policy = device_policy or "silent"


@public("config.experimental")
def get_synchronous_execution() -> bool:
    """Return what `set_synchronous_execution` was given, at first True."""
    return _settings.is_synchronous


@public("config.experimental")
def set_synchronous_execution(enable: bool | None) -> None:
    """Accept the setting. An op has always finished when its call returns."""
    _settings.is_synchronous = enable is None or bool(enable)


@public("config.experimental")
def tensor_float_32_execution_enabled() -> bool:
    """Return what `enable_tensor_float_32_execution` was given, at first True."""
    return _settings.tensor_float_32


@public("config.experimental")
def enable_tensor_float_32_execution(enabled: bool) -> None:
    """Accept the setting, which only GPUs heed. Products of float32 always keep their full precision."""
    _settings.tensor_float_32 = bool(enabled)


@public("config.experimental")
def enable_op_determinism() -> None:
    """Make the datasets that are built from now on keep their order, and call functions with effects one at a time.

    Kernels give the same results on every run already. Random ops still need a seed.
    """
    _settings.is_deterministic = True


@provide("setting", "op_determinism")
def _is_deterministic() -> bool:
    return _settings.is_deterministic


@public("config.optimizer")
def get_jit() -> str:
    """Return "autoclustering" if `set_jit` asked for it, and otherwise ""."""
    return _settings.jit


@public("config.optimizer")
def set_jit(enabled: bool | str) -> None:
    """Accept the setting. There is no XLA, and graphs are optimised either way."""
    _settings.jit = "autoclustering" if enabled in (True, "autoclustering") else ""


@public("config.optimizer")
def get_experimental_options() -> dict[str, Any]:
    """Return the options that `set_experimental_options` has been given."""
    return {"disable_model_pruning": False, "disable_meta_optimizer": False, **_settings.optimizer_options}


@public("config.optimizer")
def set_experimental_options(options: Mapping[str, Any]) -> None:
    """Accept options for TensorFlow's graph optimiser. `graph.without_rewrites` is what steers ours."""
    _settings.optimizer_options.update(options)


@public("debugging")
def is_traceback_filtering_enabled() -> bool:
    """Say whether filtering was last asked for, as it is at first."""
    return _settings.filters_tracebacks


@public("debugging")
def enable_traceback_filtering() -> None:
    """Accept the setting. Tracebacks are the same either way."""
    _settings.filters_tracebacks = True


@public("debugging")
def disable_traceback_filtering() -> None:
    """Accept the setting. Tracebacks are the same either way."""
    _settings.filters_tracebacks = False
