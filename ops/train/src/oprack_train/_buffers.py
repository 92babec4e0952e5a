"""Opens the buffers of the variables that one update changes."""

from collections.abc import Callable, Sequence
from typing import Any

from oprack import errors
from oprack.pack import Array, Spec, require_rank
from oprack.pack.runtime import VariableState


def with_buffers(states: list[VariableState], function: Callable[..., None], *arguments: Any) -> None:
    """Call `function(buffers, *arguments)` while all the variables are locked."""
    # In one order, so that two updates cannot wait for each other.
    _open(sorted(set(states), key=id), {}, states, function, arguments)


def _open(
    closed: list[VariableState],
    opened: dict[VariableState, Array],
    states: list[VariableState],
    function: Callable[..., None],
    arguments: tuple[Any, ...],
) -> None:
    """Each lock is taken by a `with` of its own, which no signal can leave half done."""
    state = closed.pop()
    with state.update() as opened[state]:
        if closed:
            _open(closed, opened, states, function, arguments)
        elif len(opened) == len(states):
            function([opened[each] for each in states], *arguments)
        else:  # A variable that is passed twice ends as the last of its roles, as in TensorFlow's dense updates.
            function(
                [opened[x].copy() if x in states[at + 1 :] else opened[x] for at, x in enumerate(states)], *arguments
            )


def require_shapes(
    names: list[str], buffers: Sequence[Array | Spec], gradient: str, grad: Array | Spec, indices: Array | Spec | None
) -> None:
    shape = wanted = buffers[0].shape
    for name, buffer in zip(names, buffers):
        if buffer.shape != shape:
            raise errors.InvalidArgumentError(f"{name} has shape {list(buffer.shape)}, but var has {list(shape)}")
    if indices is not None:
        require_rank("var", buffers[0], at_least=1)
        wanted = indices.shape + shape[1:]
    if grad.shape != wanted:
        raise errors.InvalidArgumentError(f"{gradient} has shape {list(grad.shape)}, but var needs {list(wanted)}")
