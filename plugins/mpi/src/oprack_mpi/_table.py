"""The state that all ranks share: the store's entries, and who is in which group. No method waits."""

from __future__ import annotations

from oprack import errors
from oprack.pack.process import fork_safe_lock


class Table:
    def __init__(self) -> None:
        self._lock = fork_safe_lock()
        self._entries: dict[str, bytes] = {}
        self._groups: dict[int, tuple[int, set[int]]] = {}

    def insert(self, key: str, value: bytes) -> None:
        with self._lock:
            if key in self._entries:
                raise errors.AlreadyExistsError(f"the key {key!r} is set already; delete it to set it again")
            self._entries[key] = value

    def find(self, key: str) -> bytes | None:
        return self._entries.get(key)

    def under(self, directory: str) -> dict[str, bytes]:
        with self._lock:
            return {key: self._entries[key] for key in sorted(self._entries) if _is_in(key, directory)}

    def remove(self, path: str) -> None:
        with self._lock:
            self._entries = {k: value for k, value in self._entries.items() if k != path and not _is_in(k, path)}

    def join(self, group_key: int, group_size: int, rank: int) -> list[int]:
        """Add a rank to a group, and return its members so far."""
        with self._lock:
            size, members = self._groups.setdefault(group_key, (group_size, set()))
            if size != group_size or len(members | {rank}) > size:
                raise errors.InvalidArgumentError(
                    f"rank {rank} cannot join the group {group_key} with group_size={group_size}: "
                    f"it has group_size={size}, and the ranks {sorted(members)}"
                )
            members.add(rank)
            return sorted(members)


def _is_in(key: str, directory: str) -> bool:
    return not directory or key.startswith(f"{directory}/")
