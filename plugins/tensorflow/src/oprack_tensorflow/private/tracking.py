"""The private names of trackable objects."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from oprack.pack import tracking
from oprack_tensorflow.modules import private

private("__internal__.tracking.Trackable")(tracking.Trackable)
private("__internal__.tracking.AutoTrackable")(tracking.AutoTrackable)


@private("__internal__.tracking.no_automatic_dependency_tracking")
def untracked(method: Callable[..., Any]) -> Callable[..., Any]:
    """Assigning an attribute neither wraps nor records it here, so there is nothing to switch off."""
    return method


@private("train.TrackableView")
class TrackableView:
    """Lists the trackable objects under one."""

    def __init__(self, root: Any) -> None:
        self.root = root

    @classmethod
    def children(cls, obj: Any, save_type: str = tracking.CHECKPOINT, **kwargs: Any) -> dict[str, Any]:
        return {name: child for name, child in tracking.edges_of(obj, save_type) if name is not None}

    def descendants(self) -> list[Any]:
        found, seen = [self.root], {id(self.root)}
        for item in found:
            for child in self.children(item).values():
                if id(child) not in seen:
                    seen.add(id(child))
                    found.append(child)
        return found
