"""What happens to an error on its way out of a graph."""

import traceback
from typing import TypeVar

from oprack import errors

Error = TypeVar("Error", bound=BaseException)


def blame(error: Error, node: str) -> Error:
    """Add a node's name to an error. Each enclosing function adds a line."""
    if isinstance(error, errors.OpError):
        error.args = (f"{error.message}\n  in the node {node!r}",)
    else:
        error.add_note(f"  in the node {node!r}")
    return error


def release_frames(error: BaseException | None) -> None:
    """Free a failed step's tensors and resources, which the traceback would keep for as long as the error lives."""
    while error is not None:
        traceback.clear_frames(error.__traceback__)
        for frame, _ in traceback.walk_tb(error.__traceback__):
            frame.f_locals  # noqa: B018  (Before Python 3.13 this is a copy, which reading it brings up to date.)
        error = error.__cause__
