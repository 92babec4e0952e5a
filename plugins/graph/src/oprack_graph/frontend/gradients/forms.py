"""Between a list of gradients, which are tensors, `IndexedSlices` or None, and the tensors that a graph passes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import oprack
from oprack import DType, Tensor, raw_ops
from oprack.pack import structure

Form = tuple[structure.TreeDef, list[bool]]  # With whether each leaf is there.


def split(grads: Sequence[Any]) -> tuple[Form, list[Tensor]]:
    leaves, treedef = structure.flatten(list(grads), expand_composites=True)
    tensors = [oprack.convert_to_tensor(leaf) for leaf in leaves if leaf is not None]
    return (treedef, [leaf is not None for leaf in leaves]), tensors


def join(form: Form, tensors: Sequence[Tensor]) -> list[Any]:
    take = iter(tensors).__next__
    return list(form[0].unflatten([take() if is_there else None for is_there in form[1]]))


def zero_gradient(source: Tensor, dtype: DType) -> Tensor:
    """Return the gradient, of this type, of a tensor that nothing depends on."""
    if source.dtype is oprack.resource:
        source = raw_ops.ReadVariableOp(resource=source, dtype=dtype)
    elif dtype is not source.dtype:  # The flow of a TensorArray, whose gradient is a list. A number says as little.
        return raw_ops.TensorListReserve(element_shape=-1, num_elements=2**31 - 1, element_dtype=source.dtype)
    return raw_ops.ZerosLike(x=source)


def pull_back(tape: Any, outputs: Sequence[Tensor], sources: Sequence[Tensor], grads: Sequence[Any]) -> list[Any]:
    reached = [(output, grad) for output, grad in zip(outputs, grads) if grad is not None]
    return list(tape.gradient([output for output, _ in reached], list(sources), [grad for _, grad in reached]))
