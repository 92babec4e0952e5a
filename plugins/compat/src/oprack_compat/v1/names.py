"""The rest of `compat.v1`: older spellings, settings that have no effect here, and all that did not change."""

import logging
from operator import attrgetter
from types import SimpleNamespace
from typing import Any

import oprack
from oprack import Tensor, raw_ops
from oprack.pack import export, provide
from oprack.pack.api import Like, Name, public

_MOVED = {
    "read_file": "io.read_file",
    "write_file": "io.write_file",
    "gfile.Exists": "io.gfile.exists",
    "gfile.FastGFile": "io.gfile.GFile",
    "gfile.GFile": "io.gfile.GFile",
    "gfile.Glob": "io.gfile.glob",
    "gfile.IsDirectory": "io.gfile.isdir",
    "gfile.ListDirectory": "io.gfile.listdir",
    "gfile.MakeDirs": "io.gfile.makedirs",
    "gfile.Open": "io.gfile.GFile",
}


@provide("fallback", "compat.v1")
@provide("fallback", "compat.v2")
def unchanged(name: str) -> Any:
    rest = name[len("compat.v1.") :]
    return attrgetter(_MOVED.get(rest, rest))(oprack) if rest else oprack


for _name in _MOVED:
    provide("fallback", f"compat.v1.{_name}")(unchanged)


@public("compat.v1.image")
def resize_bilinear(
    images: Like, size: Like, align_corners: bool = False, *, half_pixel_centers: bool = False, name: Name = None
) -> Tensor:
    """Resize a batch of images by linear interpolation. By default, pixels are placed by their top left corners."""
    return raw_ops.ResizeBilinear(
        images=images, size=size, align_corners=align_corners, half_pixel_centers=half_pixel_centers
    )


@public("compat.v1.image")
def resize_nearest_neighbor(
    images: Like, size: Like, align_corners: bool = False, *, half_pixel_centers: bool = False, name: Name = None
) -> Tensor:
    """Resize a batch of images by taking the nearest pixel. By default, pixels are placed by their top left corners."""
    return raw_ops.ResizeNearestNeighbor(
        images=images, size=size, align_corners=align_corners, half_pixel_centers=half_pixel_centers
    )


@public("compat.v1")
def where(condition: Like, x: Like = None, y: Like = None, name: Name = None) -> Tensor:
    """Unlike the newer function this does not broadcast, and a vector condition picks whole rows."""
    if x is None or y is None:
        return oprack.where(condition, x, y)
    return raw_ops.Select(condition=condition, x=x, y=y)


@public("compat.v1")
def disable_eager_execution() -> None:
    """Do nothing: sessions work beside eager ops."""


@public("compat.v1")
def disable_v2_behavior() -> None:
    """Do nothing: sessions work beside eager ops."""


@export("compat.v1.GPUOptions")
class GPUOptions(SimpleNamespace):
    """Holds any settings, which have no effect."""


@export("compat.v1.ConfigProto")
class ConfigProto(SimpleNamespace):
    """Holds any settings, which have no effect; `config.threading` sets the number of threads."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**{"gpu_options": GPUOptions(), "device_count": {}} | settings)


@public()
def get_logger() -> logging.Logger:
    """Return the logger through which oprack gives its warnings."""
    return logging.getLogger("oprack")


@public("compat.v1.logging")
def set_verbosity(v: int | str) -> None:
    """Set the level of oprack's logger."""
    get_logger().setLevel(v)


for _name in ("DEBUG", "INFO", "WARN", "ERROR", "FATAL"):
    export(f"compat.v1.logging.{_name}")(getattr(logging, _name))
