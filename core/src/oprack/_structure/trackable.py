"""How an object, or what a handle holds, tells checkpoints and saved models of its children and its state."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, TypeVar

from oprack import errors
from oprack._values.convert import constant
from oprack._values.dtypes import string
from oprack._values.tensor import Tensor

CHECKPOINT, SAVED_MODEL = "checkpoint", "savedmodel"  # The values of `save_type`.
_Object = TypeVar("_Object")
_HEAP_TYPE = 1 << 9
_BOOKKEEPING = ("_deferred_restore", "_tracked_children")


class Trackable:
    """An object that says what is saved of it. By default that is only what it gave to `_track_trackable`.

    The names of the hooks are TensorFlow's, so that classes which were written for it work unchanged.
    """

    _tracked_children: Mapping[str, Any] = MappingProxyType({})
    _deferred_restore: Callable[[], None] | None = None  # Set while a checkpoint has values for children to come.
    _should_act_as_resource_variable = False  # True if its whole state is {"VARIABLE_VALUE": a variable}.

    def _trackable_children(self, save_type: str = CHECKPOINT, **kwargs: Any) -> dict[str, Any]:
        """Return the objects under this one, by name. Those that lead to nothing savable are ignored."""
        return dict(self._tracked_children)

    def _serialize_to_tensors(self) -> Mapping[str, Any]:
        """Return the object's own state as named tensors of plain data. An object without any does not override it."""
        raise NotImplementedError

    def _restore_from_tensors(self, restored_tensors: Mapping[str, Tensor]) -> Any:
        """Take back what `_serialize_to_tensors` returned."""
        raise NotImplementedError

    def _track_trackable(self, trackable: _Object, name: str, overwrite: bool = False) -> _Object:
        """Add a child, and return it."""
        if not overwrite and self._tracked_children.get(name, trackable) is not trackable:
            raise ValueError(f"the {type(self).__name__} has another child named {name!r} already")
        vars(self)["_tracked_children"] = {**self._tracked_children, name: trackable}
        self._children_changed()
        return trackable

    def _children_changed(self) -> None:
        """Let a restore that is waiting fill the children that are new."""
        if self._deferred_restore:
            self._deferred_restore()


class AutoTrackable(Trackable):
    """An object whose children are its attributes. One that it gains after a restore is restored then."""

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if self._tracked_children.get(name, value) is not value:
            self._untrack(name)
        self._children_changed()

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        self._untrack(name)

    def _untrack(self, name: str) -> None:
        if name in self._tracked_children:
            vars(self)["_tracked_children"] = {key: x for key, x in self._tracked_children.items() if key != name}

    def _trackable_children(self, save_type: str = CHECKPOINT, **kwargs: Any) -> dict[str, Any]:
        return attributes_of(self) | dict(self._tracked_children)


class TrackableResource(AutoTrackable):
    """The owner of a resource that ops can make again, such as a table or another library's index.

    A subclass writes `_create_resource`, which returns a handle, and may write `_initialize`, which fills
    `self.resource_handle`. A saved model holds a trace of each, and loading runs them.
    """

    _resource_handle: Tensor | None = None

    def __init__(self, device: str = "") -> None:
        """`device` changes nothing."""

    @property
    def resource_handle(self) -> Tensor:
        """The handle, which is made when it is first asked for."""
        if self._resource_handle is None:
            from oprack._dispatch.interceptors import unobserved

            with unobserved():  # Also inside a trace, there is one resource for all calls.
                self._resource_handle = self._create_resource()
        return self._resource_handle

    def _create_resource(self) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} must define _create_resource")

    def _initialize(self) -> Any:
        """Fill the resource."""

    def _destroy_resource(self) -> Any:
        """Free the resource early. Otherwise it goes with its last handle."""

    def _trackable_children(self, save_type: str = CHECKPOINT, **kwargs: Any) -> dict[str, Any]:
        children = super()._trackable_children(save_type, **kwargs)
        return {name: child for name, child in children.items() if child is not self._resource_handle}


class Asset(Trackable):
    """A file that a model needs. Saving copies it into the model's folder, where `asset_path` points after loading."""

    def __init__(self, path: str | bytes | os.PathLike[Any] | Tensor) -> None:
        self._path = constant(os.fsencode(path.numpy() if isinstance(path, Tensor) else path), string)

    @property
    def asset_path(self) -> Tensor:
        """The file's path, as a string tensor that functions may use."""
        return self._path


class Resource:
    """The base of what a handle holds, if it can be saved. `handle` is always a tensor that holds this object."""

    __slots__ = ()

    has_state = True  # Whether checkpoints keep it. If not, `fill` gives a saved model all that it needs.
    is_traceable = False  # Whether `save` and `restore` only call ops on the handle, and so work inside a graph.

    def save(self, handle: Tensor) -> Mapping[str, Any]:
        """Return the state as named tensors or arrays, which later changes must leave as they are."""
        raise unsavable(self, "save")

    def restore(self, handle: Tensor, state: Mapping[str, Tensor]) -> None:
        """Replace the state with one that `save` returned. It comes from a file, so check it."""
        raise unsavable(self, "restore")

    def create(self) -> Tensor:
        """Call the ops that make a new resource like this one, and return its handle. A saved model keeps the trace."""
        raise unsavable(self, "create")

    def fill(self, handle: Tensor) -> None:
        """Call the ops that give a new resource the contents that never change. A saved model keeps the trace."""


def unsavable(resource: object, method: str) -> errors.OpError:
    """Return the error for a resource whose type lacks one of `Resource`'s methods."""
    return errors.UnimplementedError(
        f"the resource {resource!r:.80} does not say how it is saved: its type must derive from "
        f"oprack.pack.tracking.Resource and define `{method}`, or a TrackableResource must own its handle"
    )


def attributes_of(item: object) -> dict[str, Any]:
    """Return what an object has in its `__dict__` and its slots."""
    found = {name: value for name, value in getattr(item, "__dict__", {}).items() if name not in _BOOKKEEPING}
    return found | {name: getattr(item, name, None) for name in slot_names(type(item))}


def slot_names(kind: type) -> list[str]:
    declared = [vars(base).get("__slots__", ()) for base in kind.__mro__ if not is_standard(base)]
    return [name for names in declared for name in ([names] if isinstance(names, str) else names) if name[:2] != "__"]


def is_standard(kind: type) -> bool:
    """Say whether a class is of Python's own library, and was not merely made by `exec` or `make_dataclass`."""
    if kind.__module__.partition(".")[0] not in sys.stdlib_module_names:
        return False
    is_made_in_c = not kind.__flags__ & _HEAP_TYPE
    return is_made_in_c or hasattr(sys.modules.get(kind.__module__), kind.__qualname__.partition(".")[0])
