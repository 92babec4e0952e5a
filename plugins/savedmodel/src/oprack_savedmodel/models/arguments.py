"""Turns what a caller passes into the tensors that a model takes."""

import reprlib
from typing import Any

import numpy as np

import oprack
from oprack import DType, Tensor, TensorSpec, TypeSpec, errors
from oprack.pack.process import raise_if_signal
from oprack.pack.runtime import BaseVariable
from oprack.pack.structure import flatten, format_path, is_composite


class ArgumentError(errors.InvalidArgumentError, TypeError, ValueError):
    """TensorFlow raises any of the three for a bad argument, depending on the kind of model."""


def as_input(value: Any, dtype: DType | None, name: str) -> Tensor:
    """A tensor must have the type already. Arrays and Python values take it, unless that changes their kind."""
    if type(value) is Tensor and value.dtype is dtype:
        return value
    if isinstance(value, BaseVariable):
        value = value.handle if dtype is oprack.resource else value.as_tensor()
    if isinstance(value, TypeSpec):
        raise ArgumentError(f"{name} needs a tensor; a spec is for get_concrete_function")
    if isinstance(value, Tensor):
        if dtype is not None and value.dtype is not dtype:
            raise ArgumentError(f"the input {name!r} must be {dtype}, not {value.dtype}")
        return value
    try:
        if dtype is not None and isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufc":
            value = _cast(np.asarray(value), dtype)
        return oprack.convert_to_tensor(value, dtype)
    except (errors.InvalidArgumentError, TypeError, ValueError) as error:
        raise_if_signal(error)
        culprit = _culprit(value, dtype) if dtype and isinstance(value, list | tuple) else None
        cause = f"{name}{format_path(culprit[0])} is {reprlib.repr(culprit[1])}" if culprit else error
        raise ArgumentError(f"the input {name!r} must be {dtype or 'a tensor'}: {cause}") from None


def _culprit(value: Any, dtype: DType) -> tuple[Any, Any] | None:
    """Find by bisection the first element that the type cannot hold, and its path."""

    def converts(part: list[tuple[Any, Any]]) -> bool:
        try:
            oprack.convert_to_tensor([leaf for _, leaf in part], dtype)
        except (errors.InvalidArgumentError, TypeError, ValueError):
            return False
        return True

    try:
        leaves, treedef = flatten(value, is_leaf=lambda item: not isinstance(item, list | tuple))
        found = list(zip(treedef.paths(), leaves))
    except RecursionError:
        return None
    while len(found) > 1:
        half = len(found) // 2
        found = found[half:] if converts(found[:half]) else found[:half]
    return None if converts(found) else found[0]


def _cast(array: Any, dtype: DType) -> Any:
    if array.dtype == dtype.numpy or dtype.numpy.kind == "O":
        return array
    with np.errstate(all="ignore"):
        result = array.real.astype(dtype.numpy) if not dtype.is_complex else array.astype(dtype.numpy)
    is_rounded = dtype.is_complex or (dtype.is_floating and array.dtype.kind != "c")
    if not is_rounded and not np.array_equal(result, array):
        raise ValueError(f"its {array.dtype} values would change")
    return result


def describe(spec: Any) -> str:
    """Write a tensor's type and shape as `float32[?, 3]`."""
    if is_composite(spec) or not hasattr(spec, "dtype") or not hasattr(spec, "shape"):
        return f"{spec!r:.60}"
    if isinstance(spec, TypeSpec) and not isinstance(spec, TensorSpec):
        return repr(spec)
    dtype = getattr(spec.dtype, "name", spec.dtype)
    if getattr(spec.shape, "rank", 0) is None:
        return f"{dtype}[...]"
    return f"{dtype}[{', '.join('?' if size is None else str(size) for size in spec.shape)}]"
