"""Gives every failure of a check or a kernel an error class and the op's name."""

from __future__ import annotations

from typing import NoReturn

from oprack import errors
from oprack._process.signals import is_from_signal


def reraise(op: str, error: Exception) -> NoReturn:
    """Raise what a check or kernel raised as the op's error: with its name, and as a class of `errors` if one fits.

    What a signal handler raised meanwhile is left as it is.
    """
    if is_from_signal(error):
        pass
    elif isinstance(error, errors.OpError):
        if not error.message.startswith(f"{op}: "):
            error.args = (f"{op}: {error.message}",)
    elif isinstance(error, MemoryError):
        raise errors.ResourceExhaustedError(f"{op}: out of memory. {error}".strip()) from None
    elif isinstance(error, ValueError | IndexError | ArithmeticError):
        raise errors.InvalidArgumentError(f"{op}: {error}") from error
    else:
        error.add_note(f"It was raised inside the op {op}.")
    try:
        raise error
    finally:
        del error  # This frame is in its traceback, and that cycle would keep the call's tensors alive.
