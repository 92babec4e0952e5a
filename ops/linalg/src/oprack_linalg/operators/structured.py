"""What the built-in operators share, and how the functions of `linalg` reach any operator."""

from collections.abc import Callable, Iterable
from typing import Any

import oprack
from oprack import DType, Tensor, TensorShape, convert_to_tensor, int32
from oprack.pack import staging
from oprack.pack.api import Like, Name, Size, known, overload
from oprack_linalg.api._shared import broadcast_sizes, expanded
from oprack_linalg.operators.base import Hint, LinearOperator

HINTS = ("is_non_singular", "is_self_adjoint", "is_positive_definite", "is_square")


class Structured(LinearOperator):
    """An operator given by `_sizes` and `_apply`, and by `_divide` if it can solve without its dense matrix."""

    def __init__(self, dtype: DType, arguments: dict[str, Any], **facts: Hint) -> None:
        """Take a constructor's `locals()`, and the hints that follow from the structure, if they are not None."""
        parameters = {key: value for key, value in arguments.items() if key not in ("self", "__class__")}
        hints = {hint: parameters[hint] for hint in HINTS}
        for hint, fact in facts.items():
            if fact is not None and hints[hint] not in (None, fact):
                raise ValueError(f"this {type(self).__name__} cannot have {hint}={hints[hint]}")
            hints[hint] = hints[hint] if fact is None else fact
        super().__init__(dtype, name=parameters["name"], parameters=parameters, **hints)
        # Asked now, so that mistakes are found early, and no op is needed once a trace has closed.
        self._static_shape = TensorShape([known(size) for size in self._sizes()])
        self._is_square = self.is_square

    def _shape(self) -> TensorShape:
        return self._static_shape

    def _shape_tensor(self) -> Tensor:
        return convert_to_tensor(self._sizes(), int32)

    def _apply(self, x: Tensor, adjoint: bool) -> Tensor:
        return oprack.linalg.matmul(self.to_dense(), x, adjoint_a=adjoint)

    def _divide(self, rhs: Tensor, adjoint: bool) -> Tensor:
        return super()._solve(rhs, adjoint)

    def _matmul(self, x: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return self._apply(oprack.linalg.adjoint(x) if adjoint_arg else x, adjoint)

    def _solve(self, rhs: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return self._divide(oprack.linalg.adjoint(rhs) if adjoint_arg else rhs, adjoint)

    def _batched(self, x: Tensor, *inner: Size) -> Tensor:
        return expanded(x, [*self._sizes()[:-2], *inner])


def kept(value: Like, argument: str, least_rank: int, dtype: DType | None = None) -> Any:
    """Convert an argument, unless it is a variable: that is read at each use, so that tapes and assignments count."""
    x = value if staging.is_variable(value) else convert_to_tensor(value, dtype)
    if x.shape.rank is None or x.shape.rank < least_rank:
        raise ValueError(f"{argument} needs a known rank of at least {least_rank}, but has shape {x.shape}")
    return x


def common_dtype(operators: Iterable[LinearOperator]) -> DType:
    dtypes = {operator.dtype for operator in operators}
    if not dtypes:
        raise ValueError("operators must not be empty")
    if len(dtypes) > 1:
        raise TypeError(f"the operators must have one type, but have {sorted(map(str, dtypes))}")
    return dtypes.pop()


def common_batch(operators: Iterable[LinearOperator]) -> list[Size]:
    return broadcast_sizes(*(operator._sizes()[:-2] for operator in operators))


def shared_facts(operators: Iterable[LinearOperator], *hints: str) -> dict[str, Hint]:
    """Return the hints that hold of a whole because they hold of all its parts."""
    return {hint: all(getattr(operator, hint) for operator in operators) or None for hint in hints}


def require_same(first: Size, second: Size, message: str) -> None:
    if isinstance(first, int) and isinstance(second, int) and first != second:
        raise ValueError(f"{message}, but they are {first} and {second}")


def _delegate(function: str, method: Callable[[LinearOperator], Any]) -> None:
    @overload("LinearOperator", f"linalg.{function}")
    def call(dense: Callable[..., Any], *args: Any, name: Name = None, **kwargs: Any) -> Any:
        operator, *others = *args, *kwargs.values()
        if others:
            raise TypeError(f"linalg.{function} of a linear operator takes no other arguments")
        return method(operator)


_delegate("adjoint", lambda operator: operator.adjoint())
_delegate("cholesky", lambda operator: operator.cholesky())
_delegate("det", lambda operator: operator.determinant())
_delegate("diag_part", lambda operator: operator.diag_part())
_delegate("inv", lambda operator: operator.inverse())
_delegate("trace", lambda operator: operator.trace())


@overload("LinearOperator", "linalg.logdet")
def _logdet(dense: Callable[..., Any], matrix: LinearOperator, name: Name = None) -> Tensor:
    if not (matrix.is_self_adjoint and matrix.is_positive_definite):
        raise ValueError("logdet needs an operator with is_self_adjoint=True and is_positive_definite=True")
    return matrix.log_abs_determinant()


@overload("LinearOperator", "linalg.solve")
def _solve(dense: Callable[..., Any], matrix: Like, rhs: Like, adjoint: bool = False, name: Name = None) -> Any:
    if not isinstance(matrix, LinearOperator):
        raise ValueError("solve takes an operator as `rhs` only if `matrix` is one too")
    return matrix.solve(rhs, adjoint)


@overload("LinearOperator", "matmul", "linalg.matmul")
def _matmul(
    dense: Callable[..., Any],
    a: Like,
    b: Like,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    output_type: None = None,
    name: Name = None,
) -> Any:
    if transpose_a or transpose_b or output_type:
        raise ValueError("matmul of a linear operator takes adjoint_a and adjoint_b, but no transposes or output_type")
    if isinstance(a, LinearOperator):
        return a.matmul(b, adjoint_a, adjoint_b)
    return oprack.linalg.adjoint(b.matmul(a, not adjoint_b, not adjoint_a))
