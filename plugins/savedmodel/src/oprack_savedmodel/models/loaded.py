"""The objects that stand for a saved model's own."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from oprack import Tensor
from oprack.pack.runtime import array_of
from oprack.pack.tracking import AutoTrackable, Resource, TrackableResource
from oprack_savedmodel.formats.structures import named_tuple

LIST, TUPLE, DICT = "trackable_list_wrapper", "trackable_tuple_wrapper", "trackable_dict_wrapper"
NAMED_TUPLE = "oprack_named_tuple"  # TensorFlow loads it as a plain object, and so keeps the fields.
RESOURCE_FUNCTIONS = ("_create_resource", "_initialize")
STATE = ".TENSORS"  # The key of the functions that save and restore an object's state as a dict.

_OF_KERAS = ("predict", "predict_on_batch", "fit", "evaluate", "compile", "summary", "get_layer", "input_shape")


class LoadedObject(AutoTrackable):
    """Its attributes are those that were saved."""

    def __getattr__(self, name: str) -> Any:
        advice = ": it is not a Keras model, so call it or one of its `signatures`" if name in _OF_KERAS else ""
        raise AttributeError(f"the loaded object has no attribute {name!r}{advice}")

    def __repr__(self) -> str:
        return f"<loaded object with {', '.join(name for name in vars(self) if not name.startswith('_'))}>"


class CallableObject(LoadedObject):
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return vars(self)["__call__"](*args, **kwargs)


class LoadedResource(LoadedObject, TrackableResource):
    """A table or another resource. `run(name)` runs one of its saved `RESOURCE_FUNCTIONS`, to save it again."""

    def __init__(self, handle: Tensor, run: Callable[[str], Sequence[Tensor]]) -> None:
        self._resource_handle, self._run = handle, run

    @property
    def _self_describing(self) -> Resource | None:
        """A table's saved functions lead back to this very table, and to files, so the table says what it is."""
        held = array_of(self.resource_handle).item()
        return held if isinstance(held, Resource) and held.is_traceable else None

    def _create_resource(self) -> Tensor:
        return held.create() if (held := self._self_describing) is not None else self._run("_create_resource")[0]

    def _initialize(self) -> None:
        if (held := self._self_describing) is None:
            self._run("_initialize")
        else:
            held.fill(self.resource_handle)


class CallableResource(LoadedResource, CallableObject):
    pass


def as_tuple(items: Sequence[Any], children: Mapping[str, int]) -> tuple[Any, ...]:
    """A named tuple's items are saved both by position and by field. Those that were not saved have lost theirs."""
    unclaimed = [(name, at) for name, at in children.items() if not name.isdecimal()]
    if not unclaimed:
        return tuple(items)
    fields = []
    for position in range(len(items)):
        found = next((pair for pair in unclaimed if pair[1] == children.get(str(position))), None)
        fields.append(found[0] if found else "_")
        unclaimed = [pair for pair in unclaimed if pair is not found]
    return tuple.__new__(named_tuple("Structure", tuple(fields)), items)
