"""Telling tensors from other objects, and sharing them with other libraries."""

from typing import Any

import oprack
from oprack import IndexedSlices, Tensor
from oprack.pack.api import public
from oprack.pack.runtime import BaseVariable
from oprack.pack.staging import is_variable
from oprack.pack.structure import is_composite


@public()
def is_tensor(x: Any) -> bool:
    """Say whether this is a tensor of any kind or a variable. Another library's class may set `is_tensor_like`."""
    kind = type(x)
    if isinstance(x, Tensor | BaseVariable | IndexedSlices) or is_variable(x) or getattr(kind, "is_tensor_like", False):
        return True
    return hasattr(kind, "shape") and hasattr(kind, "dtype") and is_composite(x)


@public("experimental.dlpack")
def to_dlpack(tf_tensor: Tensor) -> Any:
    """Return a DLPack capsule that shares the tensor's memory."""
    return oprack.convert_to_tensor(tf_tensor).__dlpack__()


@public("experimental.dlpack")
def from_dlpack(dlcapsule: Any) -> Tensor:
    """Return a tensor that shares the memory in a DLPack capsule."""
    return oprack.from_dlpack(dlcapsule)
