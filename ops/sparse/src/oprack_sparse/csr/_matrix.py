"""What the variant of a sparse matrix holds."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from oprack import DType, Tensor, complex64, complex128, errors, float32, float64, raw_ops
from oprack.pack import Array, Spec, TypeSet, require, require_rank
from oprack_sparse._indices import is_increasing, keys_of, order_of, pick, runs_of

TYPES = TypeSet([float32, float64, complex64, complex128])


@dataclass(eq=False, frozen=True, slots=True)
class Matrix:
    """Distinct entries in row-major order, from which the compressed rows follow. The rank is 2, or 3 for a batch."""

    shape: tuple[int, ...]
    indices: Array
    values: Array

    @classmethod
    def summed(cls, shape: tuple[int, ...], indices: Array, values: Array) -> Matrix:
        """Sort entries, and add those that share an index."""
        keys = indices[:, -2] * shape[-1] + indices[:, -1]  # The sizes fit int32.
        if len(shape) == 3:
            keys = keys_of([indices[:, 0], keys], len(keys))
        if is_increasing(keys):
            return cls(shape, indices.copy(), values.copy())
        order = order_of(keys)
        firsts, _ = runs_of(keys[order])
        totals = np.add.reduceat(values[order], firsts, dtype=np.promote_types(values.dtype, np.float64))
        return cls(shape, pick(indices, order).take(firsts, 0), totals.astype(values.dtype))

    @property
    def batch_size(self) -> int:
        return self.shape[0] if len(self.shape) == 3 else 1

    @property
    def batches(self) -> Array:
        """The matrix of each entry."""
        return self.indices[:, 0] * (len(self.shape) == 3)

    def transposed(self, conjugate: bool) -> Matrix:
        order = [*range(len(self.shape) - 2), -1, -2]
        values = self.values.conj() if conjugate else self.values
        by_column = np.lexsort(self.indices.T[[-1, 0][: len(order) - 1]])  # It is stable, so the rows stay in order.
        indices = self.indices.take(by_column, 0).take(order, 1)
        return Matrix(tuple(self.shape[axis] for axis in order), indices, values.take(by_column))

    def zeros_like(self) -> Matrix:
        return replace(self, values=np.zeros_like(self.values))

    def __add__(self, other: object) -> Matrix:
        if not isinstance(other, Matrix):
            return NotImplemented
        is_alike = self.shape == other.shape and self.values.dtype == other.values.dtype
        require(is_alike, "sparse matrices of two shapes or types cannot be added")
        indices, values = np.concatenate([self.indices, other.indices]), np.concatenate([self.values, other.values])
        return Matrix.summed(self.shape, indices, values)


def opened(name: str, variant: Array, dtype: DType | None = None) -> Matrix:
    require_rank(name, variant, 0)
    matrix: Matrix = variant.item()
    require(isinstance(matrix, Matrix), f"{name} is a variant that holds no sparse matrix")
    if dtype is not None and matrix.values.dtype != dtype.numpy:  # Naming a NumPy type is too slow for `require`.
        raise errors.InvalidArgumentError(f"{name} holds {matrix.values.dtype}, not {dtype}")
    return matrix


def check_scalars(*variants: Spec) -> tuple[()]:
    for variant in variants:
        require_rank("a sparse matrix's variant", variant, 0)
    return ()


def entries(matrix: Tensor, dtype: DType) -> tuple[Tensor, Tensor, Tensor]:
    indices, values, shape = raw_ops.CSRSparseMatrixToSparseTensor(sparse_matrix=matrix, type=dtype)
    return indices, values, shape


def sampled(matrix: Tensor, indices: Tensor, dtype: DType) -> Tensor:
    """Return a matrix's values at some indices, with 0 where it has none."""
    own, values, _ = entries(matrix, dtype)
    found: Tensor = raw_ops.SparseAddGrad(
        backprop_val_grad=values, a_indices=indices, b_indices=indices[:0], sum_indices=own
    ).a_val_grad
    return found
