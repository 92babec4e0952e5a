"""`distribute.store`: keys and values that every rank sees, for the little things that ranks must agree on."""

from __future__ import annotations

from typing import Any

from oprack import errors
from oprack.pack import export
from oprack_mpi._job.current import current_job
from oprack_mpi._table import Table
from oprack_mpi._waiting import poll, timeout_or_default

_MAX_VALUE_BYTES = 64 << 20
_own_table = Table()  # For a process that is alone.


@export("distribute.store.set")
def set_value(key: str, value: bytes | str) -> None:
    """Set a key, such as "shards/3". One that is set already is an `AlreadyExistsError`. Text is stored as UTF-8."""
    if not isinstance(value, bytes | str):
        raise TypeError(f"the value for {key!r} must be bytes or text, not a {type(value).__name__}")
    data = value.encode() if isinstance(value, str) else bytes(value)
    if len(data) > _MAX_VALUE_BYTES:
        raise errors.ResourceExhaustedError(f"{key!r} has {len(data):,} bytes, and the limit is {_MAX_VALUE_BYTES:,}")
    _call("insert", _key(key), data)


@export("distribute.store.get")
def get_value(key: str, timeout: float | None = None) -> bytes:
    """Return a key's value once some rank has set it, or raise `DeadlineExceededError` after `timeout` seconds."""
    key, seconds, value = _key(key), 0 if timeout == 0 else timeout_or_default(timeout), None

    def is_set() -> bool:
        nonlocal value
        return (value := _call("find", key)) is not None

    if not poll(is_set, seconds) or value is None:
        raise errors.DeadlineExceededError(f"no rank set the key {key!r} in {seconds:g} s")
    return value


@export("distribute.store.list")
def list_directory(directory: str = "") -> dict[str, bytes]:
    """Return the keys at any depth below a directory, in order, with their values."""
    return _call("under", _path(directory))


@export("distribute.store.delete")
def delete(key: str) -> None:
    """Delete a key, and all keys below the directory of that name. There need be none."""
    _call("remove", _key(key))


def _call(method: str, *arguments: Any) -> Any:
    job = current_job()
    return job.service.call(method, *arguments) if job else getattr(_own_table, method)(*arguments)


def _path(text: str) -> str:
    if not isinstance(text, str):
        raise TypeError(f"a key must be text, not {text!r}")
    return "/".join(filter(None, text.split("/")))


def _key(text: str) -> str:
    if not (key := _path(text)):
        raise errors.InvalidArgumentError(f"the key {text!r} is empty")
    return key
