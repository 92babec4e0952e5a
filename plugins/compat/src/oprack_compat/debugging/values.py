"""Assertions on values. One that fails raises `InvalidArgumentError`: at once, or when its graph runs."""

import operator
from collections.abc import Callable

import numpy as np

import oprack
from oprack import Tensor, convert_to_tensor, raw_ops
from oprack.errors import InvalidArgumentError
from oprack.pack.api import Like, Name, common, flat, known, public
from oprack.pack.runtime import SymbolicTensor


def _require(holds: Tensor, claim: str, message: Like, summarize: int | None, **shown: Tensor) -> None:
    everywhere = raw_ops.All(input=flat(holds), axis=0)
    if verdict := known(everywhere):
        return
    count = 3 if summarize is None else summarize
    heading = [*([] if message is None else [message]), f"Condition {claim} did not hold."]
    if verdict is None or any(isinstance(x, SymbolicTensor) for x in (holds, *shown.values())):
        data = [item for label, x in shown.items() for item in (f"{label} =", x)]
        raw_ops.Assert(condition=everywhere, data=[*heading, *data], summarize=count)
        return
    failing = ~np.asarray(holds)
    lines = [str(line) for line in heading]
    if count:
        part = slice(None if count < 0 else count)
        if failing.ndim:
            lines.append(f"It fails at {np.argwhere(failing)[part].tolist()}, where")
        lines += [f"{label} = {np.broadcast_to(x, failing.shape)[failing][part]}" for label, x in shown.items()]
    raise InvalidArgumentError("\n".join(lines))


def _compare(
    relation: Callable[[Tensor, Tensor], Tensor], symbol: str, x: Like, y: Like, message: Like, summarize: int | None
) -> None:
    x, y = common(x, y)
    _require(relation(x, y), f"x {symbol} y", message, summarize, x=x, y=y)


def _compare_with_zero(
    relation: Callable[[Tensor, Tensor], Tensor], symbol: str, x: Like, message: Like, summarize: int | None
) -> None:
    x = convert_to_tensor(x)
    _require(relation(x, convert_to_tensor(0, x.dtype)), f"x {symbol} 0", message, summarize, x=x)


@public("", "debugging")
def assert_equal(x: Like, y: Like, message: Like = None, summarize: int | None = None, name: Name = None) -> None:
    """Check that `x == y` everywhere. The error shows `message`, and `summarize` of the elements."""
    _compare(oprack.equal, "==", x, y, message, summarize)


@public("debugging")
def assert_none_equal(x: Like, y: Like, summarize: int | None = None, message: Like = None, name: Name = None) -> None:
    """Check that `x != y` everywhere. The error shows `message`, and `summarize` of the elements."""
    _compare(oprack.not_equal, "!=", x, y, message, summarize)


@public("", "debugging")
def assert_less(x: Like, y: Like, message: Like = None, summarize: int | None = None, name: Name = None) -> None:
    """Check that `x < y` everywhere. The error shows `message`, and `summarize` of the elements."""
    _compare(operator.lt, "<", x, y, message, summarize)


@public("debugging")
def assert_less_equal(x: Like, y: Like, message: Like = None, summarize: int | None = None, name: Name = None) -> None:
    """Check that `x <= y` everywhere. The error shows `message`, and `summarize` of the elements."""
    _compare(operator.le, "<=", x, y, message, summarize)


@public("", "debugging")
def assert_greater(x: Like, y: Like, message: Like = None, summarize: int | None = None, name: Name = None) -> None:
    """Check that `x > y` everywhere. The error shows `message`, and `summarize` of the elements."""
    _compare(operator.gt, ">", x, y, message, summarize)


@public("debugging")
def assert_greater_equal(
    x: Like, y: Like, message: Like = None, summarize: int | None = None, name: Name = None
) -> None:
    """Check that `x >= y` everywhere. The error shows `message`, and `summarize` of the elements."""
    _compare(operator.ge, ">=", x, y, message, summarize)


@public("debugging")
def assert_positive(x: Like, message: Like = None, summarize: int | None = None, name: Name = None) -> None:
    """Check that `x > 0` everywhere. The error shows `message`, and `summarize` of the elements."""
    _compare_with_zero(operator.gt, ">", x, message, summarize)


@public("debugging")
def assert_negative(x: Like, message: Like = None, summarize: int | None = None, name: Name = None) -> None:
    """Check that `x < 0` everywhere. The error shows `message`, and `summarize` of the elements."""
    _compare_with_zero(operator.lt, "<", x, message, summarize)


@public("debugging")
def assert_non_positive(x: Like, message: Like = None, summarize: int | None = None, name: Name = None) -> None:
    """Check that `x <= 0` everywhere. The error shows `message`, and `summarize` of the elements."""
    _compare_with_zero(operator.le, "<=", x, message, summarize)


@public("debugging")
def assert_non_negative(x: Like, message: Like = None, summarize: int | None = None, name: Name = None) -> None:
    """Check that `x >= 0` everywhere. The error shows `message`, and `summarize` of the elements."""
    _compare_with_zero(operator.ge, ">=", x, message, summarize)


@public("debugging")
def assert_near(
    x: Like,
    y: Like,
    rtol: Like = None,
    atol: Like = None,
    message: Like = None,
    summarize: int | None = None,
    name: Name = None,
) -> None:
    """Check that `abs(x - y) <= atol + rtol * abs(y)` everywhere. Both tolerances default to 10 times epsilon."""
    x, y = common(x, y)
    real = x.dtype.real_dtype
    if not real.is_floating:
        raise ValueError(f"assert_near needs real or complex floats, not {x.dtype}")
    usual = 10 * float(np.spacing(np.ones((), real.numpy)))
    rtol, atol = (convert_to_tensor(usual if given is None else given, real) for given in (rtol, atol))
    _require(abs(x - y) <= atol + rtol * abs(y), "x is close to y", message, summarize, x=x, y=y)
