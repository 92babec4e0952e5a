"""Operators that store a matrix, or the few vectors that decide one."""

from __future__ import annotations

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
from oprack.pack.api import DTypeLike, Like, Name, Size, cast, indices_below, known, public, size_along, sizes
from oprack_linalg.api._shared import (
    broadcast_batches,
    inverse_order,
    require_all,
    take_rows,
)
from oprack_linalg.api.solvers import compact_diagonals
from oprack_linalg.operators.base import Hint
from oprack_linalg.operators.structured import (
    Structured,
    kept,
)


@public("linalg")
class LinearOperatorFullMatrix(Structured):
    """Any matrices."""

    def __init__(
        self,
        matrix: Like,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: Name = None,
    ) -> None:
        self._matrix = kept(matrix, "matrix", 2)
        if not (self._matrix.dtype.is_floating or self._matrix.dtype.is_complex):
            raise TypeError(f"matrix must be of a floating or complex type, not {self._matrix.dtype}")
        super().__init__(self._matrix.dtype, locals())

    @property
    def matrix(self) -> Any:
        """The matrices."""
        return self._matrix

    def _sizes(self) -> list[Size]:
        return sizes(self._matrix, self.name)

    def _to_dense(self) -> Tensor:
        return convert_to_tensor(self._matrix)


@public("linalg")
class LinearOperatorLowerTriangular(Structured):
    """The lower triangles of square matrices."""

    def __init__(
        self,
        tril: Like,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: Name = None,
    ) -> None:
        self._tril = kept(tril, "tril", 2)
        super().__init__(self._tril.dtype, locals(), is_square=True)

    @property
    def tril(self) -> Any:
        """The matrices, whose upper triangles are never read."""
        return self._tril

    def _sizes(self) -> list[Size]:
        return sizes(self._tril, self.name)

    def _to_dense(self) -> Tensor:
        return oprack.linalg.band_part(self._tril, -1, 0)

    def _divide(self, rhs: Tensor, adjoint: bool) -> Tensor:
        return oprack.linalg.triangular_solve(self._tril, rhs, adjoint=adjoint)

    def _eigvals(self) -> Tensor:
        return raw_ops.MatrixDiagPart(input=self._tril)

    def _determinant(self) -> Tensor:
        return raw_ops.Prod(input=self._eigvals(), axis=-1)

    def _log_abs_determinant(self) -> Tensor:
        return raw_ops.Sum(input=raw_ops.Log(x=abs(self._eigvals())), axis=-1)

    def _assert_non_singular(self) -> None:
        require_all(abs(self._eigvals()) > 0, f"{self.name} is singular: its diagonal has a zero")


@public("linalg")
class LinearOperatorTridiag(Structured):
    """Tridiagonal matrices, in any format that `tridiagonal_solve` takes."""

    def __init__(
        self,
        diagonals: Like,
        diagonals_format: str = "compact",
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: Name = None,
    ) -> None:
        self._diagonals_format = diagonals_format
        self._diagonals = (
            [kept(row, "a diagonal", 1) for row in diagonals]
            if diagonals_format == "sequence"
            else kept(diagonals, "diagonals", 2)
        )
        super().__init__(self._rows().dtype, locals(), is_square=True)

    @property
    def diagonals(self) -> Any:
        """The diagonals, as they were given."""
        return self._diagonals

    @property
    def diagonals_format(self) -> str:
        """The layout of `diagonals`."""
        return self._diagonals_format

    def _rows(self, adjoint: bool = False) -> Tensor:
        diagonals = self._diagonals
        if self._diagonals_format == "sequence":
            diagonals = broadcast_batches(*((convert_to_tensor(row), 1) for row in diagonals))
        rows = compact_diagonals(diagonals, self._diagonals_format)
        if not adjoint:
            return rows
        upper, main, lower = raw_ops.Unpack(value=conj(rows), num=3, axis=-2)
        return oprack.stack([oprack.roll(lower, -1, -1), main, oprack.roll(upper, 1, -1)], -2)

    def _sizes(self) -> list[Size]:
        *batch, _, size = sizes(self._rows(), self.name)
        return [*batch, size, size]

    def _apply(self, x: Tensor, adjoint: bool) -> Tensor:
        rows, x = broadcast_batches((self._rows(adjoint), 2), (x, 2))
        return oprack.linalg.tridiagonal_matmul(rows, x)

    def _divide(self, rhs: Tensor, adjoint: bool) -> Tensor:
        rows, rhs = broadcast_batches((self._rows(adjoint), 2), (rhs, 2))
        return oprack.linalg.tridiagonal_solve(rows, rhs)

    def _diag_part(self) -> Tensor:
        return self._rows()[..., 1, :]


@public("linalg")
class LinearOperatorHouseholder(Structured):
    """Reflections in the hyperplanes that are normal to the vectors `reflection_axis`."""

    def __init__(
        self,
        reflection_axis: Like,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: Name = None,
    ) -> None:
        self._reflection_axis = kept(reflection_axis, "reflection_axis", 1)
        super().__init__(
            self._reflection_axis.dtype,
            locals(),
            is_non_singular=True,
            is_self_adjoint=True,
            is_positive_definite=False,
        )

    @property
    def reflection_axis(self) -> Any:
        """The vectors that are reversed."""
        return self._reflection_axis

    def _sizes(self) -> list[Size]:
        shape = sizes(self._reflection_axis, self.name)
        return [*shape, shape[-1]]

    def _apply(self, x: Tensor, adjoint: bool) -> Tensor:
        unit = oprack.linalg.normalize(self._reflection_axis, axis=-1)[0][..., None]
        return x - 2 * unit * oprack.linalg.matmul(unit, x, adjoint_a=True)

    def _divide(self, rhs: Tensor, adjoint: bool) -> Tensor:
        return self._apply(rhs, adjoint)

    def _determinant(self) -> Tensor:
        return -oprack.ones(self._sizes()[:-2], self.dtype)

    def _log_abs_determinant(self) -> Tensor:
        return oprack.zeros(self._sizes()[:-2], self.dtype)


@public("linalg")
class LinearOperatorPermutation(Structured):
    """Matrices that move row `perm[i]` of their argument to row `i`."""

    def __init__(
        self,
        perm: Like,
        dtype: DTypeLike = float32,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: Name = None,
    ) -> None:
        self._perm = kept(perm, "perm", 1)
        if not self._perm.dtype.is_integer:
            raise TypeError(f"perm must hold integers, not {self._perm.dtype}")
        if known(
            oprack.reduce_any(
                take_rows(self._order()[..., None], self._order(True))[..., 0]
                != indices_below(size_along(self._perm, -1))
            )
        ):
            raise ValueError("each vector of perm must hold every index from 0 to its length - 1 once")
        super().__init__(dtype, locals(), is_non_singular=True)

    @property
    def perm(self) -> Any:
        """The permutations."""
        return self._perm

    def _order(self, is_inverse: bool = False) -> Tensor:
        order = cast(convert_to_tensor(self._perm), int32)
        return inverse_order(order) if is_inverse else order

    def _sizes(self) -> list[Size]:
        shape = sizes(self._perm, "perm")
        return [*shape, shape[-1]]

    def _apply(self, x: Tensor, adjoint: bool) -> Tensor:
        return take_rows(x, self._order(adjoint))

    def _divide(self, rhs: Tensor, adjoint: bool) -> Tensor:
        return self._apply(rhs, not adjoint)

    def _log_abs_determinant(self) -> Tensor:
        return oprack.zeros(self._sizes()[:-2], self.dtype)
