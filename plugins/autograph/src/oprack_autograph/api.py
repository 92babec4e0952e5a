"""The names under `oprack.autograph`."""

from __future__ import annotations

import functools
import logging
import sys
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any

from oprack.pack.api import Like, public
from oprack_autograph.conversion import converted_strictly, log
from oprack_autograph.runtime.loops import LoopOptions
from oprack_autograph.source import NoSourceError

_to_stdout = logging.StreamHandler(sys.stdout)


@public("autograph")
def to_graph(entity: Any, recursive: bool = True, experimental_optional_features: Any = None) -> Callable[..., Any]:
    """Return a function whose `if`, `while` and `for` on tensors are staged when it is traced, as `function` does.

    With `recursive`, so are those of the functions that it calls. Raises `ValueError` if it has no source.
    """
    if not isinstance(entity, FunctionType | MethodType):
        raise TypeError(f"to_graph takes a Python function or a method, not {entity!r}")
    if experimental_optional_features:
        raise ValueError("to_graph has no experimental_optional_features")
    try:
        return converted_strictly(entity, recursive)
    except NoSourceError as error:
        raise ValueError(f"{entity.__qualname__} cannot be converted: {error}") from None


@public("autograph.experimental")
def do_not_convert(func: Callable[..., Any] | None = None) -> Any:
    """Decorate a function, so that AutoGraph leaves it, and all that it calls, as they are."""
    if func is None:
        return do_not_convert

    @functools.wraps(func)
    def unconverted(*args: Any, **kwargs: Any) -> Any:  # It is a library's function, so conversion stops here.
        return func(*args, **kwargs)

    return unconverted


@public("autograph.experimental")
def set_loop_options(
    parallel_iterations: Any = None,
    swap_memory: Any = None,
    maximum_iterations: Like = None,
    shape_invariants: Any = None,
) -> LoopOptions:
    """As the first statement of a loop on tensors, end it after `maximum_iterations` at most.

    The other options change nothing: iterations run in order, and sizes that change are found without being declared.
    """
    return LoopOptions(maximum_iterations)


@public("autograph")
def set_verbosity(level: int, alsologtostdout: bool = False) -> None:
    """From level 1, log each converted function, and each that cannot be, to the logger `oprack.autograph`."""
    log.setLevel(logging.INFO if level > 0 else logging.NOTSET)
    (log.addHandler if alsologtostdout else log.removeHandler)(_to_stdout)
