"""Small things that kernels and gradients of many packs use."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from oprack import _ops
from oprack._registry.op import Op, define
from oprack._values.dtypes import HALVES, DType, TypeSet, float32
from oprack._values.spec import Spec
from oprack._values.tensor import Array, Tensor
from oprack.pack._checks import broadcast_shapes


def elementwise(signature: str, doc: str, kernel: Callable[..., Any], /, **types: TypeSet | DType) -> Op:
    """Define an op with one output, whose inputs broadcast. Its gradients are summed back to each input's shape."""
    op = define(signature, doc, stateful=False, view=False, broadcasts=True, **types)
    names = [argument.name for argument in op.signature.inputs]

    @op.check
    def check(*inputs: Spec) -> tuple[int, ...]:
        return broadcast_shapes(**{name: spec.shape for name, spec in zip(names, inputs)})

    op.kernel(kernel)
    return op


def accumulator(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Return the type in which to add up many values without drift. Integers keep their own, and wrap."""
    return np.dtype(np.complex128) if dtype.kind == "c" else np.dtype(np.float64) if dtype.kind in "fV" else dtype


def box(value: object) -> Array:
    """Return the array for a resource or variant scalar. `array.item()` gives the object back."""
    array = np.empty((), object)
    array[()] = value
    return array


def conj(x: Tensor) -> Tensor:
    """Return the complex conjugate, which for real types costs nothing."""
    return _ops.named("Conj")(input=x) if x.dtype.is_complex else x


def wide(x: Tensor) -> Tensor:
    """Return 16-bit floats as float32, so that a formula of several ops rounds once."""
    return _ops.cast(x, float32) if x.dtype in HALVES else x
