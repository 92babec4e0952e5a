"""What a device that runs each op on several threads tells collectives, so that they can meet."""

from __future__ import annotations

import threading
from typing import Any, Protocol


class Component(Protocol):
    """One of the threads that are running the same call."""

    @property
    def place(self) -> int:
        """Its number among them, from 0."""

    @property
    def size(self) -> int:
        """How many they are."""

    def exchange(self, item: Any) -> list[Any]:
        """Wait for an item from each component, and return them in order of place."""


class _Thread(threading.local):
    component: Component | None = None


this_thread = _Thread()  # By thread and not by context, since kernels run in a context of their own.
