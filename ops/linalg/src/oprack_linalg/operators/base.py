"""`LinearOperator`, which derives all that it can from a shape and a product."""

from __future__ import annotations

from typing import Any

import oprack
from oprack import DType, Tensor, TensorShape, as_dtype, convert_to_tensor, int32, raw_ops
from oprack.pack.api import DTypeLike, Like, Name, Overloader, Size, cast, public, size_along
from oprack_linalg.api._shared import as_matrices, broadcast_batches, epsilon, longer_side, real, require_all

Hint = bool | None  # A promise about the matrices, which is not checked. None promises nothing.


def implied(hint: Hint, truth: bool, reason: str) -> bool:
    """Return what follows for a hint from `reason`, and refuse a hint that says otherwise."""
    if hint is not None and bool(hint) != truth:
        raise ValueError(f"a hint contradicts the operator: {reason}")
    return truth


def _hint(name: str, doc: str) -> Any:
    return property(lambda self: getattr(self, name), doc=doc)


@public("linalg")
class LinearOperator(oprack.Module, Overloader):
    """A batch of matrices that multiplies and solves, often without being stored.

    A subclass defines `_shape` and `_matmul`, and `_shape_tensor` if sizes may be unknown. Everything else then works
    through the dense matrix, unless the subclass overrides the method of that name with a leading underscore.
    The `is_*` arguments are promises, which choose algorithms and are not checked.
    """

    def __init__(
        self,
        dtype: DTypeLike,
        graph_parents: list[Any] | None = None,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: Name = None,
        parameters: dict[str, Any] | None = None,
    ) -> None:
        if is_positive_definite:
            is_non_singular = implied(is_non_singular, True, "a positive definite matrix is not singular")
        if is_non_singular or is_self_adjoint:
            is_square = implied(is_square, True, "a non-singular or self-adjoint matrix is square")
        self._name = name or type(self).__name__
        self._dtype = None if dtype is None else as_dtype(dtype)
        self._is_non_singular, self._is_self_adjoint = is_non_singular, is_self_adjoint
        self._is_positive_definite, self._is_square = is_positive_definite, is_square
        self._graph_parents, self._parameters = list(graph_parents or ()), dict(parameters or {})

    dtype: DType = _hint("_dtype", "The type of the elements.")
    is_non_singular: Hint = _hint("_is_non_singular", "Whether it is promised to have an inverse.")
    is_self_adjoint: Hint = _hint("_is_self_adjoint", "Whether it is promised to equal its conjugate transpose.")
    is_positive_definite: Hint = _hint("_is_positive_definite", "Whether `x^H A x` is promised a positive real part.")
    graph_parents: list[Any] = _hint("_graph_parents", "What the constructor was given under this name.")

    @property
    def parameters(self) -> dict[str, Any]:
        """The constructor's arguments."""
        return dict(self._parameters)

    @property
    def is_square(self) -> Hint:
        """Whether it has as many rows as columns, or None if that is neither known nor promised."""
        rows, columns = self.range_dimension, self.domain_dimension
        if rows is None or columns is None:
            return self._is_square
        return implied(self._is_square, rows == columns, f"its shape is {self.shape}")

    # Sizes

    def _shape(self) -> TensorShape:
        raise NotImplementedError(f"{type(self).__name__} must define _shape")

    def _shape_tensor(self) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} has unknown sizes, so it must define _shape_tensor")

    def _sizes(self) -> list[Size]:
        if self.shape.rank is None:
            raise ValueError(f"{self.name} needs to know its rank")
        return [self._shape_tensor()[axis] if size is None else size for axis, size in enumerate(self.shape)]

    @property
    def shape(self) -> TensorShape:
        """The batch's sizes, and then the numbers of rows and columns."""
        return TensorShape(self._shape())

    @property
    def batch_shape(self) -> TensorShape:
        """The shape without rows and columns."""
        return self.shape[:-2]

    @property
    def tensor_rank(self) -> int | None:
        """The length of `shape`."""
        return self.shape.rank

    @property
    def range_dimension(self) -> int | None:
        """The number of rows."""
        return self.shape[-2]

    @property
    def domain_dimension(self) -> int | None:
        """The number of columns."""
        return self.shape[-1]

    def shape_tensor(self, name: Name = None) -> Tensor:
        """Return `shape` as a tensor, in which every size is known."""
        return convert_to_tensor(list(self.shape), int32) if self.shape.is_fully_defined() else self._shape_tensor()

    def batch_shape_tensor(self, name: Name = None) -> Tensor:
        """Return `batch_shape` as a tensor."""
        return self.shape_tensor()[:-2]

    def tensor_rank_tensor(self, name: Name = None) -> Tensor:
        """Return `tensor_rank` as a tensor."""
        return raw_ops.Size(input=self.shape_tensor())

    def range_dimension_tensor(self, name: Name = None) -> Tensor:
        """Return the number of rows as a tensor."""
        return self.shape_tensor()[-2]

    def domain_dimension_tensor(self, name: Name = None) -> Tensor:
        """Return the number of columns as a tensor."""
        return self.shape_tensor()[-1]

    # Products and solutions

    def _matmul(self, x: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} must define _matmul")

    def _solve(self, rhs: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        rhs = oprack.linalg.adjoint(rhs) if adjoint_arg else rhs
        if self.is_self_adjoint and self.is_positive_definite:
            return oprack.linalg.cholesky_solve(raw_ops.Cholesky(input=self.to_dense()), rhs)
        matrix, rhs = broadcast_batches((self.to_dense(), 2), (rhs, 2))
        return raw_ops.MatrixSolve(matrix=matrix, rhs=rhs, adjoint=adjoint)

    def _require_square(self, action: str) -> None:
        if self.is_square is False:
            raise NotImplementedError(f"{action} needs a square operator, but {self.name} has shape {self.shape}")

    def _act(self, value: Like, adjoint: bool, adjoint_arg: bool, solves: bool, is_vector: bool = False) -> Any:
        if solves:
            self._require_square("solve")
            if self.is_non_singular is False:
                raise NotImplementedError(f"{self.name} cannot solve, since it is said to be singular")
        if isinstance(value, LinearOperator):
            left = self.adjoint() if adjoint else self
            return (left.inverse() if solves else left)._times(value.adjoint() if adjoint_arg else value)
        x = convert_to_tensor(value, dtype_hint=None if hasattr(value, "dtype") else self.dtype)
        if x.dtype is not self.dtype:
            raise TypeError(f"{self.name} has type {self.dtype}, but its argument has {x.dtype}")
        x = as_matrices(x[..., None] if is_vector else x, self.name)
        side, axis = -2 if adjoint else -1, -1 if adjoint_arg else -2
        needed, given = self.shape[side], x.shape[axis]
        if needed is None or given is None:
            require_all(self.shape_tensor()[side] == size_along(x, axis), f"the argument does not suit {self.name}")
        elif needed != given:
            raise ValueError(f"{self.name} of shape {self.shape} needs an argument of size {needed}, not {given}")
        result = (self._solve if solves else self._matmul)(x, adjoint=adjoint, adjoint_arg=adjoint_arg)
        return result[..., 0] if is_vector else result

    def matmul(self, x: Like, adjoint: bool = False, adjoint_arg: bool = False, name: Name = None) -> Any:
        """Return `A @ x`, with the adjoint of either if asked. If `x` is an operator, so is the result."""
        return self._act(x, adjoint, adjoint_arg, solves=False)

    def matvec(self, x: Like, adjoint: bool = False, name: Name = None) -> Any:
        """Multiply a batch of vectors."""
        return self._act(x, adjoint, False, solves=False, is_vector=True)

    def solve(self, rhs: Like, adjoint: bool = False, adjoint_arg: bool = False, name: Name = None) -> Any:
        """Return the `x` for which `A @ x` is `rhs`, with the adjoint of `A` or `rhs` if asked."""
        return self._act(rhs, adjoint, adjoint_arg, solves=True)

    def solvevec(self, rhs: Like, adjoint: bool = False, name: Name = None) -> Any:
        """Solve for a batch of vectors."""
        return self._act(rhs, adjoint, False, solves=True, is_vector=True)

    def __matmul__(self, other: Like) -> Any:
        return self.matmul(other)

    # Other operators

    def _times(self, other: LinearOperator) -> LinearOperator:
        return oprack.linalg.LinearOperatorComposition([self, other])

    def _inverse(self) -> LinearOperator:
        return oprack.linalg.LinearOperatorInversion(self)

    def _cholesky(self) -> LinearOperator:
        return oprack.linalg.LinearOperatorLowerTriangular(raw_ops.Cholesky(input=self.to_dense()), True, False)

    def adjoint(self, name: Name = None) -> LinearOperator:
        """Return the conjugate transpose."""
        return self if self.is_self_adjoint else oprack.linalg.LinearOperatorAdjoint(self)

    H: LinearOperator = property(lambda self: self.adjoint(), doc="The conjugate transpose.")  # type: ignore[assignment]

    def inverse(self, name: Name = None) -> LinearOperator:
        """Return the operator that undoes this one."""
        if self.is_square is False or self.is_non_singular is False:
            raise ValueError(f"{self.name} has no inverse, since it is singular or not square")
        return self._inverse()

    def cholesky(self, name: Name = None) -> LinearOperator:
        """Return the lower triangular `L` for which this is `L @ L.H`."""
        if not (self.is_self_adjoint and self.is_positive_definite):
            raise ValueError("cholesky needs an operator with is_self_adjoint=True and is_positive_definite=True")
        return self._cholesky()

    def __getitem__(self, slices: Any) -> LinearOperator:
        """Slice the batch, which makes the operator dense."""
        index = (*(slices if isinstance(slices, tuple) else (slices,)), slice(None), slice(None))
        hints = self.is_non_singular, self.is_self_adjoint, self.is_positive_definite, self.is_square
        return oprack.linalg.LinearOperatorFullMatrix(self.to_dense()[index], *hints)

    __iter__ = None  # Python would otherwise iterate by slicing.

    # Tensors

    def _to_dense(self) -> Tensor:
        *batch, _, columns = self._sizes()
        return self.matmul(oprack.linalg.eye(columns, batch_shape=batch or None, dtype=self.dtype))

    def _diag_part(self) -> Tensor:
        return raw_ops.MatrixDiagPart(input=self.to_dense())

    def _trace(self) -> Tensor:
        return raw_ops.Sum(input=self.diag_part(), axis=-1)

    def _determinant(self) -> Tensor:
        return raw_ops.MatrixDeterminant(input=self.to_dense())

    def _log_abs_determinant(self) -> Tensor:
        return raw_ops.LogMatrixDeterminant(input=self.to_dense()).log_abs_determinant

    def _eigvals(self) -> Tensor:
        if not self.is_self_adjoint:
            raise NotImplementedError("eigvals needs an operator with is_self_adjoint=True")
        return oprack.linalg.eigvalsh(self.to_dense())

    def _cond(self) -> Tensor:
        values = oprack.linalg.svd(self.to_dense(), compute_uv=False)
        return values[..., 0] / values[..., -1]

    def _add_to_tensor(self, x: Tensor) -> Tensor:
        return self.to_dense() + x

    def to_dense(self, name: Name = None) -> Tensor:
        """Return the matrices."""
        return self._to_dense()

    def diag_part(self, name: Name = None) -> Tensor:
        """Return the main diagonals."""
        return self._diag_part()

    def trace(self, name: Name = None) -> Tensor:
        """Return the sum of each main diagonal."""
        return self._trace()

    def determinant(self, name: Name = None) -> Tensor:
        """Return the determinants."""
        self._require_square("determinant")
        return self._determinant()

    def log_abs_determinant(self, name: Name = None) -> Tensor:
        """Return the logarithm of each determinant's absolute value."""
        self._require_square("log_abs_determinant")
        return cast(self._log_abs_determinant(), self.dtype)

    def eigvals(self, name: Name = None) -> Tensor:
        """Return the eigenvalues of a self-adjoint operator, in no fixed order."""
        return self._eigvals()

    def cond(self, name: Name = None) -> Tensor:
        """Return the ratio of each matrix's largest singular value to its smallest."""
        return self._cond()

    def add_to_tensor(self, x: Like, name: Name = None) -> Tensor:
        """Return the sum of the matrices and `x`."""
        return self._add_to_tensor(convert_to_tensor(x, self.dtype))

    # Checks

    def _assert_non_singular(self) -> None:
        dense = self.to_dense()
        limit = 1 / (raw_ops.Maximum(x=longer_side(dense), y=100) * epsilon(dense))
        require_all(self.cond() < limit, f"{self.name} is singular, to the precision of its type")

    def _assert_positive_definite(self) -> None:
        dense = self.to_dense()
        values = oprack.linalg.eigvalsh(dense + oprack.linalg.adjoint(dense))
        require_all(real(values) > 0, f"{self.name} is not positive definite")

    def _assert_self_adjoint(self) -> None:
        dense = self.to_dense()
        require_all(dense == oprack.linalg.adjoint(dense), f"{self.name} is not self-adjoint")

    def assert_non_singular(self, name: Name = None) -> None:
        """Raise `InvalidArgumentError` if a matrix is singular, or too near it for its type."""
        self._assert_non_singular()

    def assert_positive_definite(self, name: Name = None) -> None:
        """Raise `InvalidArgumentError` unless `x^H A x` has a positive real part for every `x` but zero."""
        self._assert_positive_definite()

    def assert_self_adjoint(self, name: Name = None) -> None:
        """Raise `InvalidArgumentError` unless each matrix is exactly its conjugate transpose."""
        self._assert_self_adjoint()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r} shape={self.shape} dtype={self.dtype}>"
