"""The product of a sparse matrix and a dense one."""

import numpy as np

from oprack import Tensor, int32, int64, raw_ops
from oprack.pack import (
    COMPLEX,
    FLOATS,
    INDICES,
    Array,
    Ints,
    Spec,
    accumulator,
    conj,
    define,
    require,
    require_rank,
    shape_from,
)
from oprack_sparse._indices import check_sparse, is_sorted, order_of, require_inside, runs_of

_BLOCK = 1 << 16  # Elements of b gathered at a time, so that they stay in the cache.
_SHORT = 128  # Terms that are added in the values' own type; longer rows are cut into pieces.
_NARROW = 64  # Up to this many columns, a product is too small for BLAS to wake its threads.

matmul = define(
    "SparseTensorDenseMatMul(a_indices: Tindices, a_values: T, a_shape: static int64, b: T;"
    " adjoint_a: bool = False, adjoint_b: bool = False) -> product: T",
    "Multiplies a sparse matrix by a dense one, either of which may first be conjugated and transposed.",
    T=FLOATS | COMPLEX | int32,
    Tindices=INDICES.defaulting_to(int64),
)


@matmul.check
def check_matmul(a_indices: Spec, a_values: Spec, a_shape: Array, b: Spec, adjoint_a: bool, adjoint_b: bool) -> Ints:
    _, rank = check_sparse(a_indices, a_values, a_shape, "a_")
    require(rank == 2, f"a_shape must have 2 sizes, not {rank}")
    require_rank("b", b, 2)
    rows, inner = shape_from("a_shape", a_shape)[:: -1 if adjoint_a else 1]
    depth, columns = b.shape[:: -1 if adjoint_b else 1]
    require(inner == depth, f"a_shape {a_shape.tolist()} and b {list(b.shape)} have inner sizes {inner} and {depth}")
    return (rows, columns)


@matmul.kernel
def matmul_kernel(
    a_indices: Array, a_values: Array, a_shape: Array, b: Array, adjoint_a: bool, adjoint_b: bool, output_shape: Ints
) -> Array:
    product = np.zeros(output_shape, b.dtype)
    if not product.size or not len(a_values):
        return product
    require_inside("a_indices", a_indices, a_shape.tolist())
    rows, inner = a_indices.T[::-1] if adjoint_a else a_indices.T
    if b.dtype == np.float32 and product.shape[1] == 1 and not is_sorted(rows):  # Tallying costs less than sorting.
        return np.bincount(rows, a_values * b.take(inner), len(product))[:, None]
    order = order_of(rows)
    rows, inner, weights = rows[order], np.ascontiguousarray(inner[order]), a_values[order]
    weights = weights.conj() if adjoint_a else weights
    b = np.ascontiguousarray(b.conj().T) if adjoint_b else b
    starts, lengths = runs_of(rows)
    if b.shape[1] == 1:
        product[rows[starts], 0] = np.add.reduceat(weights * b.take(inner), starts, dtype=accumulator(b.dtype))
        return product
    by_length = order_of(lengths)
    starts, lengths = starts[by_length], lengths[by_length]
    for first, count in zip(*(part.tolist() for part in runs_of(lengths))):  # Rows of one length are a dense batch.
        length = lengths.item(first)
        step = max(_BLOCK // (length * b.shape[1]), 1)
        for at in range(first, first + count, step):
            batch = starts[at : min(at + step, first + count)]
            entries = batch[:, None] + np.arange(length)
            product[rows[batch]] = _weighted_sums(weights.take(entries), inner.take(entries), b)
    return product


def _weighted_sums(weights: Array, picks: Array, b: Array) -> Array:
    length = weights.shape[1]
    if length <= _SHORT and b.shape[1] <= _NARROW:
        return (weights[:, None] @ b.take(picks, 0))[:, 0]
    if length <= _SHORT:
        return np.einsum("rk,rkc->rc", weights, b.take(picks, 0))
    total = np.zeros((len(weights), b.shape[1]), accumulator(b.dtype))
    for at in range(0, length, _SHORT):
        total += _weighted_sums(weights[:, at : at + _SHORT], picks[:, at : at + _SHORT], b)
    return total


@matmul.gradient("a_values")
def values_gradient(grad: Tensor, a_indices: Tensor, b: Tensor, adjoint_a: bool, adjoint_b: bool) -> Tensor:
    rows, inner = a_indices[:, int(adjoint_a)], a_indices[:, int(not adjoint_a)]
    factors = raw_ops.Transpose(x=b, perm=[1, 0]) if adjoint_b else conj(b)
    terms = raw_ops.GatherV2(params=grad, indices=rows, axis=0) * raw_ops.GatherV2(
        params=factors, indices=inner, axis=0
    )
    total = raw_ops.Sum(input=terms, axis=1)
    return conj(total) if adjoint_a else total


@matmul.gradient("b")
def dense_gradient(
    grad: Tensor, a_indices: Tensor, a_values: Tensor, a_shape: Tensor, adjoint_a: bool, adjoint_b: bool
) -> Tensor:
    result = raw_ops.SparseTensorDenseMatMul(
        a_indices=a_indices, a_values=a_values, a_shape=a_shape, b=grad, adjoint_a=not adjoint_a
    )
    return conj(raw_ops.Transpose(x=result, perm=[1, 0])) if adjoint_b else result
