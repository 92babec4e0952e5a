"""Operators with nothing off the diagonal."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import oprack
from oprack import (
    Tensor,
    convert_to_tensor,
    float32,
    int32,
    raw_ops,
)
from oprack.pack import conj
from oprack.pack.api import DTypeLike, Like, Name, Size, cast, known, public, sizes
from oprack_linalg.api._shared import (
    broadcast_sizes,
    real,
    require_all,
)
from oprack_linalg.operators.base import Hint, LinearOperator
from oprack_linalg.operators.structured import (
    HINTS,
    Structured,
    kept,
    shared_facts,
)


def _count(value: Like, argument: str) -> Size:
    count = convert_to_tensor(value)
    if not count.dtype.is_integer:
        raise TypeError(f"{argument} must be an integer, not {count.dtype}")
    if count.shape.rank or known(count < 0):
        raise ValueError(f"{argument} must be one number that is not negative, not {value}")
    return cast(count, int32) if known(count) is None else known(count)


def _batch_sizes(batch_shape: Like) -> list[Size]:
    vector = convert_to_tensor([] if batch_shape is None else batch_shape, dtype_hint=int32)
    if vector.shape.rank != 1 or vector.shape[0] is None:
        raise ValueError(f"batch_shape must be a vector of known length, but has shape {vector.shape}")
    return [_count(size, "batch_shape") for size in known(vector) or [vector[i] for i in range(vector.shape[0])]]


class _Diagonal(Structured):
    """An operator given by `_diag_part`."""

    def _apply(self, x: Tensor, adjoint: bool) -> Tensor:
        return (conj(self._diag_part()) if adjoint else self._diag_part())[..., None] * x

    def _divide(self, rhs: Tensor, adjoint: bool) -> Tensor:
        return rhs / (conj(self._diag_part()) if adjoint else self._diag_part())[..., None]

    def _to_dense(self) -> Tensor:
        return raw_ops.MatrixDiag(diagonal=self._diag_part())

    def _determinant(self) -> Tensor:
        return raw_ops.Prod(input=self._diag_part(), axis=-1)

    def _log_abs_determinant(self) -> Tensor:
        return raw_ops.Sum(input=raw_ops.Log(x=abs(self._diag_part())), axis=-1)

    def _eigvals(self) -> Tensor:
        return self._diag_part()

    def _cond(self) -> Tensor:
        values = abs(self._diag_part())
        return raw_ops.Max(input=values, axis=-1) / raw_ops.Min(input=values, axis=-1)

    def _mapped(self, function: Callable[[Tensor], Tensor]) -> LinearOperator:
        return LinearOperatorDiag(function(self._diag_part()), *(getattr(self, hint) for hint in HINTS))

    def _inverse(self) -> LinearOperator:
        return self._mapped(lambda values: 1 / values)

    def _cholesky(self) -> LinearOperator:
        return self._mapped(lambda values: raw_ops.Sqrt(x=values))

    def _times(self, other: LinearOperator) -> LinearOperator:
        if not isinstance(other, _Diagonal):
            return super()._times(other)
        facts = shared_facts([self, other], *HINTS[:2])
        is_definite = facts["is_self_adjoint"] and self.is_positive_definite and other.is_positive_definite
        return LinearOperatorDiag(
            self.matvec(other._diag_part()), facts["is_non_singular"], facts["is_self_adjoint"], is_definite or None
        )

    def _assert_non_singular(self) -> None:
        require_all(abs(self._diag_part()) > 0, f"{self.name} is singular: its diagonal has a zero")

    def _assert_positive_definite(self) -> None:
        require_all(real(self._diag_part()) > 0, f"{self.name} is not positive definite")

    def _assert_self_adjoint(self) -> None:
        require_all(self._diag_part() == conj(self._diag_part()), f"{self.name} is not self-adjoint")


@public("linalg")
class LinearOperatorDiag(_Diagonal):
    """Square matrices with the vectors `diag` on their diagonals."""

    def __init__(
        self,
        diag: Like,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: Name = None,
    ) -> None:
        self._diag = kept(diag, "diag", 1)
        super().__init__(
            self._diag.dtype, locals(), is_square=True, is_self_adjoint=None if self._diag.dtype.is_complex else True
        )

    @property
    def diag(self) -> Any:
        """The diagonals."""
        return self._diag

    def _sizes(self) -> list[Size]:
        shape = sizes(self._diag, self.name)
        return [*shape, shape[-1]]

    def _diag_part(self) -> Tensor:
        return convert_to_tensor(self._diag)


@public("linalg")
class LinearOperatorScaledIdentity(_Diagonal):
    """Identity matrices, each times an element of `multiplier`."""

    def __init__(
        self,
        num_rows: Like,
        multiplier: Like,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = True,
        assert_proper_shapes: bool = False,
        name: Name = None,
    ) -> None:
        self._rows, self._multiplier = _count(num_rows, "num_rows"), kept(multiplier, "multiplier", 0)
        super().__init__(
            self._multiplier.dtype,
            locals(),
            is_square=True,
            is_self_adjoint=None if self._multiplier.dtype.is_complex else True,
        )

    @property
    def multiplier(self) -> Any:
        """The number on each matrix's diagonal."""
        return self._multiplier

    def _sizes(self) -> list[Size]:
        return [*sizes(self._multiplier, self.name), self._rows, self._rows]

    def _diag_part(self) -> Tensor:
        return self._batched(convert_to_tensor(self._multiplier)[..., None], self._rows)

    def _mapped(self, function: Callable[[Tensor], Tensor]) -> LinearOperator:
        multiplier = function(convert_to_tensor(self._multiplier))
        return LinearOperatorScaledIdentity(
            self._rows, multiplier, self.is_non_singular, self.is_self_adjoint, self.is_positive_definite
        )


@public("linalg")
class LinearOperatorIdentity(_Diagonal):
    """Identity matrices."""

    def __init__(
        self,
        num_rows: Like,
        batch_shape: Like = None,
        dtype: DTypeLike = None,
        is_non_singular: Hint = True,
        is_self_adjoint: Hint = True,
        is_positive_definite: Hint = True,
        is_square: Hint = True,
        assert_proper_shapes: bool = False,
        name: Name = None,
    ) -> None:
        self._rows, self._batch = _count(num_rows, "num_rows"), _batch_sizes(batch_shape)
        super().__init__(float32 if dtype is None else dtype, locals(), **dict.fromkeys(HINTS, True))

    def _sizes(self) -> list[Size]:
        return [*self._batch, self._rows, self._rows]

    def _diag_part(self) -> Tensor:
        return oprack.ones([*self._batch, self._rows], self.dtype)

    def _mapped(self, function: Callable[[Tensor], Tensor]) -> LinearOperator:
        return self


@public("linalg")
class LinearOperatorZeros(Structured):
    """Matrices of zeros. Unless they are square, give `is_square=False` and `is_self_adjoint=False`."""

    def __init__(
        self,
        num_rows: Like,
        num_columns: Like = None,
        batch_shape: Like = None,
        dtype: DTypeLike = None,
        is_non_singular: Hint = False,
        is_self_adjoint: Hint = True,
        is_positive_definite: Hint = False,
        is_square: Hint = True,
        assert_proper_shapes: bool = False,
        name: Name = None,
    ) -> None:
        self._rows, self._batch = _count(num_rows, "num_rows"), _batch_sizes(batch_shape)
        self._columns = self._rows if num_columns is None else _count(num_columns, "num_columns")
        super().__init__(
            float32 if dtype is None else dtype, locals(), is_non_singular=False, is_positive_definite=False
        )

    def _sizes(self) -> list[Size]:
        return [*self._batch, self._rows, self._columns]

    def _apply(self, x: Tensor, adjoint: bool) -> Tensor:
        *batch, _, count = sizes(x, self.name)
        return oprack.zeros(
            [*broadcast_sizes(self._batch, batch), self._columns if adjoint else self._rows, count], self.dtype
        )

    def _to_dense(self) -> Tensor:
        return oprack.zeros(self._sizes(), self.dtype)
