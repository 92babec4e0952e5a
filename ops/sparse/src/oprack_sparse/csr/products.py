"""Ops that transpose and multiply sparse matrices."""

import numpy as np

from oprack import DType, Tensor, int64, raw_ops
from oprack.errors import InvalidArgumentError
from oprack.pack import Array, Checked, Spec, box, conj, define, require, require_allocatable, require_rank
from oprack_sparse._indices import ranges
from oprack_sparse.csr._matrix import TYPES, Matrix, check_scalars, entries, opened, sampled

_FLAGS = "transpose_a: bool = False, transpose_b: bool = False, adjoint_a: bool = False, adjoint_b: bool = False"

transpose = define(
    "SparseMatrixTranspose(input: variant; conjugate: bool = False, type: type) -> output: variant",
    "Transposes a sparse matrix, or each matrix of a batch.",
    type=TYPES,
)
transpose.check(check_scalars)
transpose.kernel(lambda input, conjugate, type: box(opened("input", input, type).transposed(conjugate)))
transpose.gradient("input")(
    lambda grad, conjugate, type: raw_ops.SparseMatrixTranspose(input=grad, conjugate=conjugate, type=type)
)


def _check_flags(transpose_a: bool, transpose_b: bool, adjoint_a: bool, adjoint_b: bool) -> None:
    require(not (transpose_a and adjoint_a), "transpose_a and adjoint_a cannot both be true")
    require(not (transpose_b and adjoint_b), "transpose_b and adjoint_b cannot both be true")


def _axes(matrix: Matrix, is_flipped: bool) -> tuple[tuple[int, ...], Array, Array]:
    """Return the shape of a matrix or of its transpose, and each entry's row and column in that."""
    shape, rows, columns = matrix.shape, matrix.indices[:, -2], matrix.indices[:, -1]
    return ((*shape[:-2], shape[-1], shape[-2]), columns, rows) if is_flipped else (shape, rows, columns)


by_dense = define(
    f"SparseMatrixMatMul(a: variant, b: T; {_FLAGS}, transpose_output: bool = False, conjugate_output: bool = False)"
    " -> output: T",
    "Multiplies a sparse matrix by a dense one, or a batch by a batch.",
    T=TYPES,
)


@by_dense.check
def check_by_dense(
    a: Spec, b: Spec, transpose_a: bool, transpose_b: bool, adjoint_a: bool, adjoint_b: bool, transpose_output: bool
) -> Checked:
    check_scalars(a)
    require_rank("b", b, at_least=2, at_most=3)
    _check_flags(transpose_a, transpose_b, adjoint_a, adjoint_b)
    width = b.shape[-2 if transpose_b or adjoint_b else -1]
    return Checked((*b.shape[:-2], *((width, None) if transpose_output else (None, width))))


@by_dense.kernel
def by_dense_kernel(
    a: Array,
    b: Array,
    T: DType,
    transpose_a: bool,
    transpose_b: bool,
    adjoint_a: bool,
    adjoint_b: bool,
    transpose_output: bool,
    conjugate_output: bool,
) -> Array:
    left, is_a_flipped = opened("a", a, T), transpose_a or adjoint_a
    a_shape = _axes(left, is_a_flipped)[0]
    right = b.swapaxes(-1, -2).conj() if adjoint_b else b.swapaxes(-1, -2) if transpose_b else b
    is_fit = (*a_shape[:-2], a_shape[-1]) == right.shape[:-1]
    require(is_fit, f"a and b cannot be multiplied as the shapes {list(a_shape)} and {list(right.shape)}")
    shape = (*a_shape[:-1], right.shape[-1])
    require_allocatable(shape, T)
    flips = b.ndim == 2 and transpose_b and not T.is_complex  # Then b is passed as it lies.
    # A batch is one matrix with blocks along its diagonal.
    (rows, columns), stacked = left.shape[-2:], left.batch_size
    product = np.asarray(
        raw_ops.SparseTensorDenseMatMul(
            a_indices=left.indices[:, -2:] + left.batches[:, None] * (rows, columns) if b.ndim == 3 else left.indices,
            a_values=left.values.conj() if transpose_a and T.is_complex else left.values,  # The op conjugates.
            a_shape=[stacked * rows, stacked * columns],
            b=right.T if flips else right.reshape(stacked * a_shape[-1], shape[-1]),
            adjoint_a=is_a_flipped,
            adjoint_b=flips,
        )
    ).reshape(shape)
    product = product.conj() if conjugate_output else product
    return product.swapaxes(-1, -2) if transpose_output else product


def _flipped(x: Tensor, is_transposed: bool, is_conjugated: bool) -> Tensor:
    if is_transposed:
        axes = raw_ops.Range(start=0, limit=raw_ops.Rank(input=x), delta=1)
        x = raw_ops.Transpose(x=x, perm=raw_ops.ConcatV2(values=[axes[:-2], axes[-1:], axes[-2:-1]], axis=0))
    return conj(x) if is_conjugated else x


@by_dense.gradient("a", "b")
def by_dense_gradient(
    grad: Tensor,
    a: Tensor,
    b: Tensor,
    T: DType,
    transpose_a: bool,
    transpose_b: bool,
    adjoint_a: bool,
    adjoint_b: bool,
    transpose_output: bool,
    conjugate_output: bool,
    needed: tuple[bool, bool],
) -> tuple[Tensor | None, Tensor | None]:
    grad = _flipped(grad, transpose_output, conjugate_output)
    is_a_flipped, is_b_flipped = transpose_a or adjoint_a, transpose_b or adjoint_b
    grad_a = grad_b = None
    if needed[0]:
        indices, _, shape = entries(a, T)
        rows, columns = indices[:, :-1], raw_ops.ConcatV2(values=[indices[:, :-2], indices[:, -1:]], axis=1)
        rows, columns = (columns, rows) if is_a_flipped else (rows, columns)
        right = conj(_flipped(b, is_b_flipped, adjoint_b))
        terms = raw_ops.GatherNd(params=grad, indices=rows) * raw_ops.GatherNd(params=right, indices=columns)
        values = _flipped(raw_ops.Sum(input=terms, axis=1), False, adjoint_a)
        grad_a = raw_ops.SparseTensorToCSRSparseMatrix(indices=indices, values=values, dense_shape=shape)
    if needed[1]:  # For a transposed `a`, conj(a) @ grad is conj(a @ conj(grad)).
        grad_b = raw_ops.SparseMatrixMatMul(
            a=a,
            b=_flipped(grad, False, transpose_a),
            adjoint_a=not is_a_flipped,
            transpose_output=is_b_flipped,
            conjugate_output=transpose_a != adjoint_b,
        )
    return grad_a, grad_b


by_sparse = define(
    f"SparseMatrixSparseMatMul(a: variant, b: variant; type: type, {_FLAGS}) -> c: variant",
    "Multiplies two sparse matrices, or two batches of which one may hold a single matrix.",
    type=TYPES,
)


@by_sparse.check
def check_by_sparse(
    a: Spec, b: Spec, transpose_a: bool, transpose_b: bool, adjoint_a: bool, adjoint_b: bool
) -> tuple[()]:
    _check_flags(transpose_a, transpose_b, adjoint_a, adjoint_b)
    return check_scalars(a, b)


@by_sparse.kernel
def by_sparse_kernel(
    a: Array, b: Array, type: DType, transpose_a: bool, transpose_b: bool, adjoint_a: bool, adjoint_b: bool
) -> Array:
    left, right = opened("a", a, type), opened("b", b, type)
    (a_shape, rows, wanted), (b_shape, keys, columns) = (
        _axes(left, transpose_a or adjoint_a),
        _axes(right, transpose_b or adjoint_b),
    )
    sizes = left.batch_size, right.batch_size
    if a_shape[-1] != b_shape[-2] or (sizes[0] != sizes[1] and 1 not in sizes):
        raise InvalidArgumentError(f"a and b cannot be multiplied as the shapes {list(a_shape)} and {list(b_shape)}")
    # An entry of a meets each entry of b that has its column for a row, and its batch unless that is broadcast.
    if sizes[0] == sizes[1] > 1:
        wanted, keys = left.batches * a_shape[-1] + wanted, right.batches * a_shape[-1] + keys
    order = keys.argsort(kind="stable")
    keys = keys[order]
    starts = keys.searchsorted(wanted)
    counts = keys.searchsorted(wanted, "right") - starts
    total = int(counts.sum())
    if total > len(wanted) + len(keys):  # Otherwise the terms take about as much room as the factors.
        require_allocatable((total, 12), int64)
    theirs = order[ranges(starts, counts)]
    shape = (sizes[sizes[0] == 1], a_shape[-2], b_shape[-1])[-max(len(a_shape), len(b_shape)) :]
    indices = np.empty((total, len(shape)), np.int64)
    indices[:, -2], indices[:, -1] = rows.repeat(counts), columns[theirs]
    if len(shape) == 3:
        indices[:, 0] = np.maximum(left.batches.repeat(counts), right.batches[theirs])
    x, y = left.values.repeat(counts), right.values[theirs]
    return box(Matrix.summed(shape, indices, (x.conj() if adjoint_a else x) * (y.conj() if adjoint_b else y)))


def _restricted(grad: Tensor, matrix: Tensor, dtype: DType) -> Tensor:
    """Keep a gradient only at a matrix's entries, and add it up over a batch to which that was broadcast."""
    (indices, _, shape), (own, values, _) = entries(matrix, dtype), entries(grad, dtype)
    own = own[:, -raw_ops.Size(input=shape) :] % shape
    folded = raw_ops.SparseTensorToCSRSparseMatrix(indices=own, values=values, dense_shape=shape)
    return raw_ops.SparseTensorToCSRSparseMatrix(
        indices=indices, values=sampled(folded, indices, dtype), dense_shape=shape
    )


@by_sparse.gradient("a", "b")
def by_sparse_gradient(
    grad: Tensor,
    a: Tensor,
    b: Tensor,
    type: DType,
    transpose_a: bool,
    transpose_b: bool,
    adjoint_a: bool,
    adjoint_b: bool,
    needed: tuple[bool, bool],
) -> tuple[Tensor | None, Tensor | None]:
    def flipped(matrix: Tensor, is_transposed: bool, is_adjoint: bool) -> Tensor:
        is_flipped = is_transposed or is_adjoint
        return raw_ops.SparseMatrixTranspose(input=matrix, conjugate=is_adjoint, type=type) if is_flipped else matrix

    grad_a = grad_b = None
    if needed[0]:
        whole = raw_ops.SparseMatrixSparseMatMul(
            a=grad, b=flipped(b, transpose_b, adjoint_b), type=type, adjoint_b=True
        )
        grad_a = _restricted(flipped(whole, transpose_a, adjoint_a), a, type)
    if needed[1]:
        whole = raw_ops.SparseMatrixSparseMatMul(
            a=flipped(a, transpose_a, adjoint_a), b=grad, type=type, adjoint_a=True
        )
        grad_b = _restricted(flipped(whole, transpose_b, adjoint_b), b, type)
    return grad_a, grad_b
