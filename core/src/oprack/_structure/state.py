"""One view of all the kinds of state: variables, resources, and objects that serialize themselves."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from oprack._structure.trackable import Resource, Trackable, TrackableResource, unsavable
from oprack._values import dtypes
from oprack._values.tensor import BaseVariable, Tensor

VARIABLE_VALUE = "VARIABLE_VALUE"  # The name of a variable's one tensor.


@dataclass(frozen=True)
class State:
    """How an object's own state is read and replaced. `is_traceable` says whether both can be done in a graph."""

    save: Callable[[], Mapping[str, Any]]
    restore: Callable[[Mapping[str, Tensor]], object]
    is_traceable: bool


def state_of(item: Any) -> State | None:
    """Return an object's own state, which does not include its children's, or None if it has none."""
    if isinstance(item, BaseVariable):
        variable: Any = item
        return State(
            lambda: {VARIABLE_VALUE: variable.as_tensor()}, lambda saved: variable.assign(saved[VARIABLE_VALUE]), True
        )
    if isinstance(item, Trackable) and type(item)._serialize_to_tensors is not Trackable._serialize_to_tensors:
        return State(item._serialize_to_tensors, item._restore_from_tensors, isinstance(item, TrackableResource))
    if (handle := handle_of(item)) is None:
        return None
    if isinstance(held := handle._array.item(), Resource):
        return (
            State(partial(held.save, handle), partial(held.restore, handle), held.is_traceable)
            if held.has_state
            else None
        )
    if isinstance(item, TrackableResource) or held is None:  # Its owner can make it again.
        return None

    def refuse(*_: object) -> Any:
        raise unsavable(held, "save")

    return State(refuse, refuse, False)


def handle_of(item: Any) -> Tensor | None:
    """Return the handle that an object stands for: itself, or its `resource_handle`."""
    if isinstance(item, TrackableResource):
        item = item.resource_handle
    elif not isinstance(item, Tensor | Trackable | BaseVariable):
        item = getattr(item, "__dict__", {}).get("resource_handle")
    return item if type(item) is Tensor and item.dtype is dtypes.resource and item._array.size == 1 else None
