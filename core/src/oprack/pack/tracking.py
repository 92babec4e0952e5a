"""For classes and resources that checkpoints and saved models keep. docs/training.md is the guide."""

from oprack._structure.state import VARIABLE_VALUE, State, handle_of, state_of
from oprack._structure.trackable import (
    CHECKPOINT,
    SAVED_MODEL,
    Asset,
    AutoTrackable,
    Resource,
    Trackable,
    TrackableResource,
    attributes_of,
)
from oprack._structure.walk import Node, edges_of, is_trackable, items_of, walk
from oprack._structure.watching import watch_children

__all__ = [
    "CHECKPOINT", "SAVED_MODEL", "VARIABLE_VALUE", "Asset", "AutoTrackable", "Node", "Resource", "State", "Trackable",
    "TrackableResource", "attributes_of", "edges_of", "handle_of", "is_trackable", "items_of", "state_of", "walk",
    "watch_children",
]  # fmt: skip
