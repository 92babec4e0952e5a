"""Remembers recent answers to `stat`, each of which would cost a request."""

from __future__ import annotations

from collections import OrderedDict
from time import monotonic
from typing import NamedTuple

from oprack.pack.process import fork_safe_lock


class Stat(NamedTuple):
    length: int
    mtime_nsec: int
    is_directory: bool


class StatCache:
    """Holds at most `max_entries`, dropping the least recently used, each for `max_age` seconds."""

    def __init__(self, max_entries: int, max_age: float) -> None:
        self._max_entries, self._max_age = max_entries, max_age
        self._entries: OrderedDict[str, tuple[float, Stat]] = OrderedDict()
        self._lock = fork_safe_lock()  # A file that is collected while it is held uploads, and so calls `forget`.
        self.version = 0

    def get(self, path: str) -> Stat | None:
        with self._lock:
            entry = self._entries.pop(path, None)
            if entry is None or monotonic() - entry[0] >= self._max_age:
                return None
            self._entries[path] = entry
            return entry[1]

    def put(self, path: str, stat: Stat, version: int) -> None:
        """Keep an answer, unless we have written anything since `version`, when it was asked for."""
        with self._lock:
            if version == self.version:
                self._entries.pop(path, None)
                self._entries[path] = monotonic(), stat
                while len(self._entries) > self._max_entries:
                    self._entries.popitem(last=False)

    def forget(self, path: str) -> None:
        """Drop a path and its parents, which in an object store come and go with their files."""
        with self._lock:
            self.version += 1
            while path:
                self._entries.pop(path, None)
                path = path.rpartition("/")[0]
