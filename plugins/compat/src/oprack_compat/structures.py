"""Python objects that hold tensors."""

from typing import Any

import oprack
from oprack import IndexedSlices, Tensor
from oprack.pack.runtime import BaseVariable, SymbolicTensor
from oprack_compat._naming import public


@public()
def is_tensor(x: Any) -> bool:
    return isinstance(x, Tensor | BaseVariable | IndexedSlices)


@public()
def executing_eagerly() -> bool:
    """Say whether ops run at once, as they do except while `function` traces."""
    return not isinstance(oprack.raw_ops.StopGradient(input=0), SymbolicTensor)


@public("experimental.dlpack")
def to_dlpack(tf_tensor: Tensor) -> Any:
    return oprack.convert_to_tensor(tf_tensor).__dlpack__()


@public("experimental.dlpack")
def from_dlpack(dlcapsule: Any) -> Tensor:
    return oprack.from_dlpack(dlcapsule)
