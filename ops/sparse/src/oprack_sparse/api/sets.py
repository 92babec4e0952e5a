"""`oprack.sets`, which treats each innermost row as a set, and `edit_distance`, which treats it as a sequence."""

from typing import Any

from oprack import Tensor, raw_ops
from oprack.pack.api import Name, public
from oprack_sparse.api.sparse.tensor import SparseTensor, as_sparse


def _parts(name: str, sparse: SparseTensor) -> dict[str, Any]:
    return {f"{name}_indices": sparse.indices, f"{name}_values": sparse.values, f"{name}_shape": sparse.dense_shape}


def _combine(a: Any, b: Any, operation: str, validate: bool) -> SparseTensor:
    options: dict[str, Any] = {"set_operation": operation, "validate_indices": validate}
    if isinstance(a, SparseTensor) and isinstance(b, SparseTensor):
        return SparseTensor(*raw_ops.SparseToSparseSetOperation(**_parts("set1", a), **_parts("set2", b), **options))
    if isinstance(a, SparseTensor):
        return _combine(b, a, {"a-b": "b-a", "b-a": "a-b"}.get(operation, operation), validate)
    if isinstance(b, SparseTensor):
        return SparseTensor(*raw_ops.DenseToSparseSetOperation(set1=a, **_parts("set2", b), **options))
    return SparseTensor(*raw_ops.DenseToDenseSetOperation(set1=a, set2=b, **options))


@public("sets")
def size(a: SparseTensor, validate_indices: bool = True) -> Tensor:
    """Count the distinct values in each innermost row of a sparse tensor."""
    return raw_ops.SetSize(**_parts("set", as_sparse(a, "a")), validate_indices=validate_indices)


@public("sets")
def union(a: Any, b: Any, validate_indices: bool = True) -> SparseTensor:
    """Return, sorted, the values that are in either of two corresponding rows. Each tensor is dense or sparse."""
    return _combine(a, b, "union", validate_indices)


@public("sets")
def intersection(a: Any, b: Any, validate_indices: bool = True) -> SparseTensor:
    """Return, sorted, the values that are in both of two corresponding rows. Each tensor is dense or sparse."""
    return _combine(a, b, "intersection", validate_indices)


@public("sets")
def difference(a: Any, b: Any, aminusb: bool = True, validate_indices: bool = True) -> SparseTensor:
    """Return, sorted, the values in each row of `a` that are not in that of `b`, or without `aminusb` the reverse."""
    return _combine(a, b, "a-b" if aminusb else "b-a", validate_indices)


@public()
def edit_distance(
    hypothesis: SparseTensor, truth: SparseTensor, normalize: bool = True, name: Name = "edit_distance"
) -> Tensor:
    """Count the edits that turn each innermost row into its truth, with `normalize` over the truth's length."""
    parts = _parts("hypothesis", as_sparse(hypothesis, "hypothesis")) | _parts("truth", as_sparse(truth, "truth"))
    return raw_ops.EditDistance(**parts, normalize=normalize)
