"""Lets one overload serve functions whose parameters have different names."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from oprack.pack.staging import signature_of

Dense = Callable[..., Any]  # The ordinary function, which an overload gets first.


@cache
def _parameters(dense: Dense) -> list[str]:
    return list(signature_of(dense).parameters)


def leading(dense: Dense, count: int, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[list[Any], Dense]:
    """Return a call's first arguments, however they were passed, and the function of those that is left."""
    if len(args) >= count:
        return list(args[:count]), lambda *first: dense(*first, *args[count:], **kwargs)
    names = _parameters(dense)[len(args) : count]
    if missing := [name for name in names if name not in kwargs]:
        raise TypeError(f"{dense.__name__} needs the argument {missing[0]!r}")
    others = {name: value for name, value in kwargs.items() if name not in names}
    return [*args, *(kwargs[name] for name in names)], lambda *first: dense(*first, **others)
