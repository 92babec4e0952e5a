"""What tests ask before they use an accelerator."""

from oprack import config
from oprack.pack.api import public


@public("test")
def gpu_device_name() -> str:
    """Return the name of a GPU that a pack provides, or ""."""
    return next((device.name for device in config.list_logical_devices("GPU")), "")


@public("test")
def is_gpu_available(cuda_only: bool = False, min_cuda_compute_capability: tuple[int, int] | None = None) -> bool:
    """Say whether a pack provides a GPU. None counts as a CUDA device."""
    return bool(gpu_device_name()) and not cuda_only and min_cuda_compute_capability is None


@public("test")
def is_built_with_cuda() -> bool:
    """Return False: oprack has no CUDA."""
    return False


@public("test")
def is_built_with_gpu_support() -> bool:
    """Return False: oprack has no GPU kernels."""
    return False


@public("test")
def is_built_with_rocm() -> bool:
    """Return False: oprack has no ROCm."""
    return False


@public("test")
def is_built_with_xla() -> bool:
    """Return False: oprack has no XLA."""
    return False
