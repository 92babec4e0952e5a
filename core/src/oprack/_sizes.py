"""Sizes that are not known yet. A graph runs checks and gradient rules on them, in place of integers."""

from __future__ import annotations

from typing import Any


class Undecided(BaseException):
    """Code needed more of a symbolic size than is known. It is no `Exception`, so that no handler hides it."""


class SymbolicSize:
    """It has an integer's operators. What cannot be done with those alone, without a branch, is listed here."""

    __slots__ = ()

    def maximum(self, other: Any) -> Any:
        """Return the larger of this size and another."""
        raise NotImplementedError

    def broadcast(self, other: Any) -> Any | None:
        """Return the size that this one and another broadcast to if they can, or None to have them compared."""
        raise NotImplementedError


def larger(first: int, second: int) -> int:
    """Return `max(first, second)`, which for a symbolic size needs no branch."""
    if type(first) is not int or type(second) is not int:
        for one, other in (first, second), (second, first):
            if isinstance(one, SymbolicSize):
                return one.maximum(other)
    return max(first, second)


def smaller(first: int, second: int) -> int:
    """Return `min(first, second)`, which for a symbolic size needs no branch."""
    return -larger(-first, -second)
