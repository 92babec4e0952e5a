"""The object inside a table's handle."""

from __future__ import annotations

import math
import uuid
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from oprack import DType, Tensor, errors, raw_ops, variant
from oprack.pack import Array
from oprack.pack.process import fork_safe_lock
from oprack.pack.runtime import adopt
from oprack.pack.tracking import Resource
from oprack_lookup._entries import DictEntries, Layout
from oprack_lookup._integers import ArrayEntries

Index = TypeVar("Index")

# A named table outlives its handles, as in TensorFlow: one function fills it, and another finds it by name.
_named: dict[tuple[str, str], Table] = {}


def unique_name() -> str:
    """TensorFlow's sessions find a table by its name, in one list for all the models that they have loaded."""
    return f"table_{uuid.uuid4().hex}"


class Table(Resource):
    """A mapping with declared types. One that is not mutable is filled once, and then only read."""

    is_traceable = True
    key_shape: tuple[int, ...] = ()

    def __init__(self, key_dtype: DType, value_dtype: DType, value_shape: tuple[int, ...], mutable: bool) -> None:
        self.key_dtype = key_dtype
        self.value_dtype = value_dtype
        self.value_shape = value_shape
        self.mutable = self.has_state = mutable
        self._name = ("", "")
        self._entries: DictEntries | ArrayEntries | None = self._no_entries() if mutable else None
        self._lock = fork_safe_lock()
        # What was made of the entries, by its maker. Replaced at each change, and never emptied.
        self._derived: dict[Callable[..., Any], Any] = {}
        self._asked = 0  # The keys that were looked up since the last change.

    @staticmethod
    def of(handle: Array, key_dtype: DType | None = None, value_dtype: DType | None = None) -> Table:
        """Open a handle, and see that the table has the types that a call uses."""
        table = handle.item()
        if not isinstance(table, Table):
            raise errors.InvalidArgumentError(f"table_handle holds {table!r}, which is not a table")
        if key_dtype is not None and key_dtype is not table.key_dtype:
            raise errors.InvalidArgumentError(f"keys are {key_dtype}, which does not suit {table}")
        if value_dtype is not None and value_dtype is not table.value_dtype:
            raise errors.InvalidArgumentError(f"values are {value_dtype}, which does not suit {table}")
        return table

    def shared_as(self, container: str, name: str) -> Table:
        """Return the table that has this name already, or else this one, which takes it."""
        self._name = (container, name)
        table = _named.setdefault(self._name, self)
        if table.key_dtype is not self.key_dtype or table.value_dtype is not self.value_dtype:
            raise errors.InvalidArgumentError(f"shared_name {name!r} belongs to {table}, and cannot also be {self}")
        return table

    def destroy(self) -> None:
        """Free the entries and the name. `DestroyResourceOp` calls this."""
        if _named.get(self._name) is self:
            _named.pop(self._name, None)
        with self._lock:
            self._changed()
            self._entries = None

    def save(self, handle: Tensor) -> dict[str, Tensor]:
        entries = raw_ops.LookupTableExportV2(table_handle=handle, Tkeys=self.key_dtype, Tvalues=self.value_dtype)
        return dict(zip(("table-keys", "table-values"), entries))

    def restore(self, handle: Tensor, state: Mapping[str, Tensor]) -> None:
        raw_ops.LookupTableImportV2(table_handle=handle, keys=state["table-keys"], values=state["table-values"])

    def create(self) -> Tensor:
        attrs: dict[str, Any] = {"key_dtype": self.key_dtype, "value_dtype": self.value_dtype}
        if self.value_shape:
            return raw_ops.MutableHashTableOfTensorsV2(**attrs, value_shape=self.value_shape, shared_name=unique_name())
        return (raw_ops.MutableHashTableV2 if self.mutable else raw_ops.HashTableV2)(**attrs, shared_name=unique_name())

    def fill(self, handle: Tensor) -> None:
        if self.is_initialized and not self.mutable:
            keys, values = map(adopt, self.export())
            raw_ops.LookupTableImportV2(table_handle=handle, keys=keys, values=values)

    @property
    def is_initialized(self) -> bool:
        return self._entries is not None

    @property
    def size(self) -> int:
        return len(self._entries or ())

    def find(self, keys: Array, default: Array) -> Array:
        shape = self._batch_shape(keys) + self.value_shape
        if default.shape not in (self.value_shape, shape):
            raise errors.InvalidArgumentError(
                f"default_value must have shape {list(self.value_shape)} or {list(shape)}, not {list(default.shape)}"
            )
        with self._lock:
            entries, keys = self._opened(), self._keys(keys)
            if default.shape != self.value_shape:
                default = default.reshape(len(keys), *self.value_shape)
            return entries.find(keys, default).reshape(shape)

    def indexed(self, build: Callable[[Tensor, Tensor], Index], keys: Tensor) -> Index | None:
        """Return what `build` makes of the entries to a kernel that would look up `keys`, or None to have it `find`.

        The result is kept until the table changes. A mutable table has it built only once its lookups have cost more.
        """
        indexes = self._derived
        if build not in indexes:
            self._asked += math.prod(keys.shape)
            if not self.is_initialized or self.value_dtype is variant or (self.mutable and self._asked < 4 * self.size):
                return None
            indexes[build] = build(*map(adopt, self._columns(), (self.key_dtype, self.value_dtype)))
        index: Index = indexes[build]
        return index

    def _changed(self) -> None:
        """Call it with the lock, before a change, which may be interrupted, and after it, as a signal's handler may
        have read the table meanwhile. A thread that builds an index waits for the new entries.
        """
        self._derived, self._asked = {}, 0

    def export(self) -> tuple[Array, Array]:
        return self._columns()

    def _columns(self) -> tuple[Array, Array]:
        if not self.is_initialized:
            raise errors.AbortedError(f"{self} is not initialized, or was destroyed")
        with self._lock:
            return self._opened().columns()

    def initialize(self, keys: list[Any], values: list[Any]) -> None:
        """Fill a table that is not mutable. Filling it again with as many entries changes nothing."""
        entries = dict(zip(keys, values))
        if len(entries) < len(keys):
            for key, value in zip(keys, values):
                if entries[key] != value and entries[key] is not value:
                    raise errors.FailedPreconditionError(f"key {key!r} has two values, {value!r} and {entries[key]!r}")
        with self._lock:
            if self._entries is None:
                self._entries = DictEntries(self._layout, entries)
            elif len(entries) != self.size:
                raise errors.FailedPreconditionError(
                    f"{self} is initialized already, with {self.size} entries rather than these {len(entries)}"
                )

    def insert(self, keys: Array, values: Array, clear: bool = False) -> None:
        """Add entries, or with `clear` put them in place of all others."""
        shape = self._batch_shape(keys) + self.value_shape
        if values.shape != shape:
            raise errors.InvalidArgumentError(f"values must have shape {list(shape)}, not {list(values.shape)}")
        if clear and not self.mutable:
            return self.initialize(keys.ravel().tolist(), values.ravel().tolist())
        self._require_mutable()
        keys = self._keys(keys)
        with self._lock:
            entries = self._no_entries() if clear else self._opened()
            self._changed()
            entries.insert(keys, values.reshape(len(keys), *self.value_shape))
            self._entries = entries
            self._changed()

    def remove(self, keys: Array) -> None:
        self._require_mutable()
        with self._lock:
            entries, keys = self._opened(), self._keys(keys)
            self._changed()
            entries.remove(keys)
            self._changed()

    @property
    def _layout(self) -> Layout:
        return Layout(self.key_dtype, self.key_shape, self.value_dtype, tuple(self.value_shape))

    def _no_entries(self) -> DictEntries | ArrayEntries:
        return (ArrayEntries if self.key_dtype.is_integer and not self.key_shape else DictEntries)(self._layout)

    def _batch_shape(self, keys: Array) -> tuple[int, ...]:
        return keys.shape

    def _keys(self, keys: Array) -> Array:
        """Return the keys, one to a row."""
        return keys.ravel()

    def _require_mutable(self) -> None:
        if not self.mutable:
            raise errors.UnimplementedError(f"{self} cannot be changed; use a mutable table")

    def _opened(self) -> DictEntries | ArrayEntries:
        entries = self._entries
        if entries is None:
            raise errors.FailedPreconditionError(f"{self} is not initialized, or was destroyed")
        return entries

    def __repr__(self) -> str:
        name = f" {self._name[1]!r}" if self._name[1] else ""
        return f"the table{name} from {self.key_dtype} to {self.value_dtype}"
