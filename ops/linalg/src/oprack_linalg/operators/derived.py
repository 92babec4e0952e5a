"""Operators that are made of others by algebra."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce
from itertools import pairwise
from typing import Any

import oprack
from oprack import (
    Tensor,
    convert_to_tensor,
)
from oprack.pack import conj
from oprack.pack.api import Like, Name, Size, cast, public, size_along, sizes
from oprack_linalg.api._shared import (
    broadcast_sizes,
)
from oprack_linalg.operators.base import Hint, LinearOperator
from oprack_linalg.operators.structured import (
    HINTS,
    Structured,
    common_batch,
    common_dtype,
    kept,
    require_same,
    shared_facts,
)


def _same_hints(operator: LinearOperator) -> dict[str, Hint]:
    return {hint: getattr(operator, hint) for hint in HINTS}


@public("linalg")
class LinearOperatorAdjoint(Structured):
    """The conjugate transpose of an operator."""

    def __init__(
        self,
        operator: LinearOperator,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: Name = None,
    ) -> None:
        self._operator = operator
        super().__init__(operator.dtype, locals(), **_same_hints(operator))

    @property
    def operator(self) -> LinearOperator:
        """The operator that this is the adjoint of."""
        return self._operator

    def adjoint(self, name: Name = None) -> LinearOperator:
        """Return `operator`."""
        return self._operator

    def _sizes(self) -> list[Size]:
        *batch, rows, columns = self._operator._sizes()
        return [*batch, columns, rows]

    def _apply(self, x: Tensor, adjoint: bool) -> Tensor:
        return self._operator.matmul(x, not adjoint)

    def _divide(self, rhs: Tensor, adjoint: bool) -> Tensor:
        return self._operator.solve(rhs, not adjoint)

    def _diag_part(self) -> Tensor:
        return conj(self._operator.diag_part())

    def _determinant(self) -> Tensor:
        return conj(self._operator.determinant())

    def _log_abs_determinant(self) -> Tensor:
        return self._operator.log_abs_determinant()


@public("linalg")
class LinearOperatorInversion(Structured):
    """The inverse of an operator, which multiplies by solving."""

    def __init__(
        self,
        operator: LinearOperator,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: Name = None,
    ) -> None:
        if operator.is_non_singular is False or operator.is_square is False:
            raise ValueError(f"{operator.name} has no inverse, since it is singular or not square")
        self._operator = operator
        super().__init__(operator.dtype, locals(), **_same_hints(operator) | {"is_non_singular": True})

    @property
    def operator(self) -> LinearOperator:
        """The operator that this undoes."""
        return self._operator

    def _inverse(self) -> LinearOperator:
        return self._operator

    def _sizes(self) -> list[Size]:
        return self._operator._sizes()

    def _apply(self, x: Tensor, adjoint: bool) -> Tensor:
        return self._operator.solve(x, adjoint)

    def _divide(self, rhs: Tensor, adjoint: bool) -> Tensor:
        return self._operator.matmul(rhs, adjoint)

    def _determinant(self) -> Tensor:
        return 1 / self._operator.determinant()

    def _log_abs_determinant(self) -> Tensor:
        return -self._operator.log_abs_determinant()


@public("linalg")
class LinearOperatorComposition(Structured):
    """The product of operators, of which the last acts first."""

    def __init__(
        self,
        operators: Sequence[LinearOperator],
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: Name = None,
    ) -> None:
        self._operators = list(operators)
        super().__init__(
            common_dtype(self._operators), locals(), **shared_facts(self._operators, "is_non_singular", "is_square")
        )

    @property
    def operators(self) -> list[LinearOperator]:
        """The factors."""
        return self._operators

    def _sizes(self) -> list[Size]:
        shapes = [operator._sizes() for operator in self._operators]
        for left, right in pairwise(shapes):
            require_same(left[-1], right[-2], "an operator's columns must match the next one's rows")
        return [*common_batch(self._operators), shapes[0][-2], shapes[-1][-1]]

    def _all_square(self) -> bool:
        return all(operator.is_square for operator in self._operators)

    def _apply(self, x: Tensor, adjoint: bool) -> Tensor:
        return reduce(lambda y, factor: factor.matmul(y, adjoint), self._operators[:: 1 if adjoint else -1], x)

    def _divide(self, rhs: Tensor, adjoint: bool) -> Tensor:
        if not self._all_square():
            return super()._divide(rhs, adjoint)
        return reduce(lambda y, factor: factor.solve(y, adjoint), self._operators[:: -1 if adjoint else 1], rhs)

    def _determinant(self) -> Tensor:
        if not self._all_square():
            return super()._determinant()
        return reduce(oprack.multiply, (factor.determinant() for factor in self._operators))

    def _log_abs_determinant(self) -> Tensor:
        if not self._all_square():
            return super()._log_abs_determinant()
        return reduce(oprack.add, (factor.log_abs_determinant() for factor in self._operators))


@public("linalg")
class LinearOperatorKronecker(Structured):
    """The Kronecker product of operators."""

    def __init__(
        self,
        operators: Sequence[LinearOperator],
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: Name = None,
    ) -> None:
        self._operators = list(operators)
        # Positive real parts survive a product only if there are no imaginary ones.
        super().__init__(
            common_dtype(self._operators),
            locals(),
            **shared_facts(
                self._operators,
                *(
                    hint
                    for hint in HINTS
                    if hint != "is_positive_definite" or all(factor.is_self_adjoint for factor in self._operators)
                ),
            ),
        )

    @property
    def operators(self) -> list[LinearOperator]:
        """The factors."""
        return self._operators

    def _sizes(self) -> list[Size]:
        sides = [math.prod(factor._sizes()[side] for factor in self._operators) for side in (-2, -1)]
        return [*common_batch(self._operators), *sides]

    def _all_square(self) -> bool:
        return all(factor.is_square for factor in self._operators)

    def _by_factors(self, x: Tensor, adjoint: bool, solves: bool) -> Tensor:
        """Each factor acts on the leading axis of `x`, seen with an axis for each factor, which then goes last."""
        count = size_along(x, -1)
        lengths = [*(factor._sizes()[-2 if adjoint else -1] for factor in self._operators), count]
        for factor in self._operators:
            x = oprack.reshape(x, [*sizes(x, self.name)[:-2], lengths[0], math.prod(lengths[1:])])
            x = oprack.linalg.matrix_transpose((factor.solve if solves else factor.matmul)(x, adjoint))
            lengths = [*lengths[1:], size_along(x, -1)]
        return oprack.linalg.matrix_transpose(
            oprack.reshape(x, [*sizes(x, self.name)[:-2], count, math.prod(lengths[1:])])
        )

    def _apply(self, x: Tensor, adjoint: bool) -> Tensor:
        return self._by_factors(x, adjoint, False)

    def _divide(self, rhs: Tensor, adjoint: bool) -> Tensor:
        return self._by_factors(rhs, adjoint, True) if self._all_square() else super()._divide(rhs, adjoint)

    def _repeats(self, factor: LinearOperator) -> Tensor:
        return cast(convert_to_tensor(self._sizes()[-1] // factor._sizes()[-1]), self.dtype)

    def _determinant(self) -> Tensor:
        if not self._all_square():
            return super()._determinant()
        return reduce(oprack.multiply, (factor.determinant() ** self._repeats(factor) for factor in self._operators))

    def _log_abs_determinant(self) -> Tensor:
        if not self._all_square():
            return super()._log_abs_determinant()
        return reduce(oprack.add, (factor.log_abs_determinant() * self._repeats(factor) for factor in self._operators))

    def _outer(self, left: Tensor, right: Tensor) -> Tensor:
        *batch, rows, columns = sizes(products := left[..., None] * right[..., None, :], self.name)
        return oprack.reshape(products, [*batch, rows * columns])

    def _diag_part(self) -> Tensor:
        if not self._all_square():
            return super()._diag_part()
        return reduce(self._outer, (factor.diag_part() for factor in self._operators))

    def _eigvals(self) -> Tensor:
        return reduce(self._outer, (factor.eigvals() for factor in self._operators))

    def _cholesky(self) -> LinearOperator:
        if not all(factor.is_self_adjoint and factor.is_positive_definite for factor in self._operators):
            return super()._cholesky()
        return LinearOperatorKronecker([factor.cholesky() for factor in self._operators], True)


@public("linalg")
class LinearOperatorLowRankUpdate(Structured):
    """`base_operator + u @ diag(diag_update) @ adjoint(v)`, where `v` defaults to `u` and the diagonal to ones.

    If the base is promised to be non-singular, solutions and determinants need only matrices as wide as `u`.
    """

    def __init__(
        self,
        base_operator: LinearOperator,
        u: Like,
        diag_update: Like = None,
        v: Like = None,
        is_diag_update_positive: Hint = None,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: Name = None,
    ) -> None:
        self._base_operator, self._u = base_operator, kept(u, "u", 2, base_operator.dtype)
        self._v = self._u if v is None else kept(v, "v", 2, base_operator.dtype)
        self._diag_update = None if diag_update is None else kept(diag_update, "diag_update", 1, base_operator.dtype)
        self._is_diag_update_positive = diag_update is None or is_diag_update_positive
        super().__init__(base_operator.dtype, locals(), **self._facts())

    @property
    def base_operator(self) -> LinearOperator:
        """The operator that is updated."""
        return self._base_operator

    @property
    def u(self) -> Any:
        """The update's left factor."""
        return self._u

    @property
    def v(self) -> Any:
        """The adjoint of the update's right factor."""
        return self._v

    @property
    def diag_update(self) -> Any:
        """The update's diagonal factor, or None."""
        return self._diag_update

    @property
    def is_diag_update_positive(self) -> Hint:
        """Whether the diagonal factor is promised to be positive."""
        return self._is_diag_update_positive

    @property
    def diag_operator(self) -> LinearOperator:
        """The diagonal factor as an operator."""
        if self._diag_update is None:
            return oprack.linalg.LinearOperatorIdentity(size_along(self._u, -1), dtype=self._u.dtype)
        return oprack.linalg.LinearOperatorDiag(self._diag_update, is_positive_definite=self._is_diag_update_positive)

    def _facts(self) -> dict[str, Hint]:
        base = self._base_operator
        is_symmetric = base.is_self_adjoint and self._v is self._u and self.diag_operator.is_self_adjoint
        is_definite = is_symmetric and base.is_positive_definite and self._is_diag_update_positive
        return {"is_self_adjoint": is_symmetric or None, "is_positive_definite": is_definite or None}

    def _sizes(self) -> list[Size]:
        base, middle = self._base_operator._sizes(), self.diag_operator._sizes()
        u, v = sizes(self._u, self.name), sizes(self._v, self.name)
        for factor, side in ((u, base[-2]), (v, base[-1])):
            require_same(factor[-2], side, "the rows of u and v must match the sides of base_operator")
            require_same(factor[-1], middle[-1], "u, v and diag_update must have one rank")
        return [*broadcast_sizes(base[:-2], middle[:-2], u[:-2], v[:-2]), *base[-2:]]

    def _factors(self, adjoint: bool) -> tuple[Tensor, Tensor]:
        left, right = convert_to_tensor(self._u), self.diag_operator.matmul(self._v, adjoint_arg=True)
        return (oprack.linalg.adjoint(right), oprack.linalg.adjoint(left)) if adjoint else (left, right)

    def _apply(self, x: Tensor, adjoint: bool) -> Tensor:
        left, right = self._factors(adjoint)
        return self._base_operator.matmul(x, adjoint) + left @ (right @ x)

    def _capacitance(self, adjoint: bool = False) -> LinearOperator:
        """The small matrix of Woodbury's identity."""
        left, right = self._factors(adjoint)
        inner = right @ self._base_operator.solve(left, adjoint)
        return oprack.linalg.LinearOperatorFullMatrix(
            inner + oprack.linalg.eye(size_along(inner, -1), dtype=self.dtype)
        )

    def _divide(self, rhs: Tensor, adjoint: bool) -> Tensor:
        if not self._base_operator.is_non_singular:
            return super()._divide(rhs, adjoint)
        (left, right), plain = self._factors(adjoint), self._base_operator.solve(rhs, adjoint)
        return plain - self._base_operator.solve(left @ self._capacitance(adjoint).solve(right @ plain), adjoint)

    def _determinant(self) -> Tensor:
        if not self._base_operator.is_non_singular:
            return super()._determinant()
        return self._base_operator.determinant() * self._capacitance().determinant()

    def _log_abs_determinant(self) -> Tensor:
        if not self._base_operator.is_non_singular:
            return super()._log_abs_determinant()
        return self._base_operator.log_abs_determinant() + self._capacitance().log_abs_determinant()
