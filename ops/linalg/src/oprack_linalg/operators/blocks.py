"""Operators whose blocks are operators."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

import oprack
from oprack import (
    Tensor,
    convert_to_tensor,
)
from oprack.pack.api import Like, Name, Size, public
from oprack_linalg.api._shared import (
    broadcast_batches,
)
from oprack_linalg.operators.base import Hint, LinearOperator
from oprack_linalg.operators.structured import (
    HINTS,
    Structured,
    common_batch,
    common_dtype,
    require_same,
    shared_facts,
)


def _joined(pieces: Sequence[Tensor], inner: int) -> Tensor:
    return oprack.concat(broadcast_batches(*((piece, inner) for piece in pieces)), -inner)


class _Blocks(Structured):
    """Blocks on and below the diagonal. An argument may be a list with a piece for each, and the result is then too."""

    _main: list[LinearOperator]
    _below: list[tuple[int, int, LinearOperator]]  # With their rows and columns.

    def _sizes(self) -> list[Size]:
        rows, columns = self._lengths(-2), self._lengths(-1)
        for row, column, block in self._below:
            require_same(block._sizes()[-2], rows[row], "the blocks of a row must have one height")
            require_same(block._sizes()[-1], columns[column], "the blocks of a column must have one width")
        return [*common_batch([*self._main, *(block for _, _, block in self._below)]), sum(rows), sum(columns)]

    def _lengths(self, side: int) -> list[Size]:
        return [block._sizes()[side] for block in self._main]

    def _all_square(self) -> bool:
        return all(block.is_square is not False for block in self._main)

    def _is_blockwise(self, value: Like, side: int, axis: int, least_rank: int) -> bool:
        if not isinstance(value, list | tuple) or len(value) != len(self._main):
            return False
        shapes = [convert_to_tensor(piece).shape for piece in value]
        if any(shape.rank is not None and shape.rank < least_rank for shape in shapes):
            return False
        is_nested = any(isinstance(piece, list | tuple) for piece in value)
        return not is_nested or all(shape[axis] == block.shape[side] for shape, block in zip(shapes, self._main))

    def _act(self, value: Like, adjoint: bool, adjoint_arg: bool, solves: bool, is_vector: bool = False) -> Any:
        side, inner = -2 if adjoint else -1, 1 if is_vector else 2
        if not self._is_blockwise(value, side, -1 if adjoint_arg else -inner, inner):
            return super()._act(value, adjoint, adjoint_arg, solves, is_vector)
        pieces = [convert_to_tensor(piece, self.dtype) for piece in value]
        pieces = [x[..., None] if is_vector else oprack.linalg.adjoint(x) if adjoint_arg else x for x in pieces]
        results = broadcast_batches(*((x, 2) for x in self._by_blocks(pieces, adjoint, solves)))
        return [x[..., 0] for x in results] if is_vector else results

    def _by_blocks(self, pieces: list[Tensor], adjoint: bool, solves: bool) -> list[Tensor]:
        """Multiply, or solve by substitution, a row at a time."""
        beside = [(column, row, block) if adjoint else (row, column, block) for row, column, block in self._below]
        results = list(pieces)
        for index in range(len(pieces))[:: -1 if adjoint else 1]:
            operands, main = results if solves else pieces, self._main[index]
            terms = [block.matmul(operands[column], adjoint) for row, column, block in beside if row == index]
            if solves:
                results[index] = main.solve(reduce(oprack.subtract, terms, pieces[index]), adjoint)
            else:
                results[index] = reduce(oprack.add, terms, main.matmul(pieces[index], adjoint))
        return results

    def _apply(self, x: Tensor, adjoint: bool) -> Tensor:
        return _joined(self._by_blocks(oprack.split(x, self._lengths(-2 if adjoint else -1), -2), adjoint, False), 2)

    def _divide(self, rhs: Tensor, adjoint: bool) -> Tensor:
        if not self._all_square():
            return super()._divide(rhs, adjoint)
        return _joined(self._by_blocks(oprack.split(rhs, self._lengths(-1), -2), adjoint, True), 2)

    def _diag_part(self) -> Tensor:
        if not self._all_square():
            return super()._diag_part()
        return self._batched(_joined([block.diag_part() for block in self._main], 1), self._sizes()[-1])

    def _eigvals(self) -> Tensor:
        return self._batched(_joined([block.eigvals() for block in self._main], 1), self._sizes()[-1])

    def _determinant(self) -> Tensor:
        if not self._all_square():
            return super()._determinant()
        return self._batched(reduce(oprack.multiply, (block.determinant() for block in self._main)))

    def _log_abs_determinant(self) -> Tensor:
        if not self._all_square():
            return super()._log_abs_determinant()
        return self._batched(reduce(oprack.add, (block.log_abs_determinant() for block in self._main)))


@public("linalg")
class LinearOperatorBlockDiag(_Blocks):
    """Operators along a diagonal. An argument may be a list with a piece for each, and the result is then too."""

    def __init__(
        self,
        operators: Sequence[LinearOperator],
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = True,
        name: Name = None,
    ) -> None:
        self._operators = self._main = list(operators)
        self._below = []
        super().__init__(
            common_dtype(self._main),
            locals() | {"is_square": is_square if self._all_square() else None},
            **shared_facts(self._main, *HINTS),
        )

    @property
    def operators(self) -> list[LinearOperator]:
        """The blocks."""
        return self._operators

    def _cholesky(self) -> LinearOperator:
        if not all(block.is_self_adjoint and block.is_positive_definite for block in self._main):
            return super()._cholesky()
        return LinearOperatorBlockDiag([block.cholesky() for block in self._main], True)

    def _inverse(self) -> LinearOperator:
        return LinearOperatorBlockDiag(
            [block.inverse() for block in self._main], True, self.is_self_adjoint, self.is_positive_definite
        )


@public("linalg")
class LinearOperatorBlockLowerTriangular(_Blocks):
    """Rows of 1, 2, 3 and so on blocks, each ending in a square one. An argument may be a list with a piece a row."""

    def __init__(
        self,
        operators: Sequence[Sequence[LinearOperator]],
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: Name = None,
    ) -> None:
        self._operators = [list(row) for row in operators]
        if any(len(row) != count for count, row in enumerate(self._operators, 1)):
            raise ValueError(f"the rows must have 1, 2, 3... blocks, not {[len(row) for row in self._operators]}")
        self._main = [row[-1] for row in self._operators]
        self._below = [(i, j, block) for i, row in enumerate(self._operators) for j, block in enumerate(row[:-1])]
        if not self._all_square():
            raise ValueError("the blocks on the diagonal must be square")
        super().__init__(
            common_dtype(block for row in self._operators for block in row),
            locals(),
            is_square=True,
            **shared_facts(self._main, "is_non_singular"),
        )

    @property
    def operators(self) -> list[list[LinearOperator]]:
        """The rows of blocks."""
        return self._operators
