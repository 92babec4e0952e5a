"""The table classes of `lookup`."""

from __future__ import annotations

from typing import Any

import oprack
from oprack import DType, Tensor, TensorShape, raw_ops
from oprack.pack.api import DTypeLike, Like, Name, cast, public, with_shape
from oprack.pack.runtime import BaseVariable, array_of, unobserved
from oprack.pack.structure import is_composite
from oprack.pack.tracking import AutoTrackable, TrackableResource
from oprack_lookup._table import Table
from oprack_lookup.initializers import Initializer, settled


class _Table(TrackableResource):
    """Its handle is anonymous, so the entries are freed with the last object or function that uses them."""

    def __init__(self, op: str, name: str, default_value: Tensor, **arguments: Any) -> None:
        with unobserved():
            self._resource_handle = getattr(raw_ops, op)(**arguments)
        self._name, self._default_value = name, default_value

    @property
    def _table(self) -> Table:
        return Table.of(array_of(self.resource_handle))

    def _create_resource(self) -> Tensor:
        return self._table.create()

    @property
    def name(self) -> str:
        """The name that the table was given."""
        return self._name

    @property
    def key_dtype(self) -> DType:
        """The type of the keys."""
        return self._table.key_dtype

    @property
    def value_dtype(self) -> DType:
        """The type of the values."""
        return self._table.value_dtype

    def size(self, name: Name = None) -> Tensor:
        """Count the entries, as an int64 scalar."""
        return raw_ops.LookupTableSizeV2(table_handle=self.resource_handle)

    def export(self, name: Name = None) -> tuple[Tensor, Tensor]:
        """Return all the keys, and their values."""
        keys, values = raw_ops.LookupTableExportV2(
            table_handle=self.resource_handle, Tkeys=self.key_dtype, Tvalues=self.value_dtype
        )
        return keys, values

    def lookup(self, keys: Like, name: Name = None) -> Any:
        """Return the value of each key, or the default for an absent one. Keys may be sparse or ragged."""
        if is_composite(keys):
            return keys.with_values(self.lookup(keys.values))
        return self._find(keys, self._default_value)

    def __getitem__(self, keys: Like) -> Any:
        return self.lookup(keys)

    def _find(self, keys: Like, default: Tensor) -> Tensor:
        keys, table = _typed(keys, self.key_dtype, "keys"), self._table
        values = raw_ops.LookupTableFindV2(table_handle=self.resource_handle, keys=keys, default_value=default)
        if keys.shape.rank is None:
            return values
        return with_shape(values, [*keys.shape[: keys.shape.rank - len(table.key_shape)], *table.value_shape])


class _TypeMismatchError(TypeError, ValueError):
    """TensorFlow raises the one or the other, depending on the class of table."""


def _typed(value: Like, dtype: DType, name: str) -> Tensor:
    if isinstance(value, Tensor | BaseVariable) and value.dtype is not dtype:
        raise _TypeMismatchError(f"the table's {name} are {dtype}, not {value.dtype}")
    return oprack.convert_to_tensor(value, dtype)


@public("lookup")
class StaticHashTable(_Table):
    """A table that its initializer fills once. `default_value` is the scalar that absent keys get."""

    def __init__(
        self, initializer: Initializer, default_value: Like, name: Name = None, experimental_is_anonymous: bool = False
    ) -> None:
        default = settled(default_value, initializer.value_dtype, "default_value")
        if default.shape.rank:
            raise ValueError(f"default_value must be a scalar, but has shape {default.shape}")
        dtypes = {"key_dtype": initializer.key_dtype, "value_dtype": initializer.value_dtype}
        super().__init__("AnonymousHashTable", name or "hash_table", default, **dtypes)
        self._initializer = initializer
        with unobserved():
            self._initialize()

    def _initialize(self) -> Any:
        return self._initializer.initialize(self)

    @property
    def default_value(self) -> Tensor:
        """The value of absent keys."""
        return self._default_value


@public("lookup")
class StaticVocabularyTable(AutoTrackable):
    """Maps known keys to their int64 ids, and hashes each other key to one of `num_oov_buckets` ids after those.

    With None for `initializer`, all keys are hashed, and `lookup_key_dtype` says whether they are strings or integers.
    """

    def __init__(
        self,
        initializer: Initializer | None,
        num_oov_buckets: int,
        lookup_key_dtype: DTypeLike = None,
        name: Name = None,
        experimental_is_anonymous: bool = False,
    ) -> None:
        if num_oov_buckets <= 0:
            raise ValueError(f"num_oov_buckets must be positive, not {num_oov_buckets}")
        own = oprack.string if initializer is None else initializer.key_dtype
        self._key_dtype = own if lookup_key_dtype is None else oprack.as_dtype(lookup_key_dtype)
        if own not in (oprack.int64, oprack.string) or not (self._key_dtype.is_integer or self._key_dtype is own):
            raise TypeError(f"keys must be int64 or strings, and be looked up as such, not {own} as {self._key_dtype}")
        if initializer is not None and own.is_integer != self._key_dtype.is_integer:
            raise TypeError(f"the initializer's keys are {own}, but lookup_key_dtype is {self._key_dtype}")
        if initializer is not None and initializer.value_dtype is not oprack.int64:
            raise TypeError(f"the initializer's values must be int64, not {initializer.value_dtype}")
        self._known = None if initializer is None else StaticHashTable(initializer, -1)
        self._num_oov_buckets = num_oov_buckets
        self._name = name or ("hash_bucket" if initializer is None else "hash_table")

    @property
    def resource_handle(self) -> Any:
        """The handle of the table of known keys, or None if there is none."""
        return self._known and self._known.resource_handle

    @property
    def name(self) -> str:
        """The name that the table was given."""
        return self._name

    @property
    def key_dtype(self) -> DType:
        """The type of the keys that `lookup` takes."""
        return self._key_dtype

    @property
    def value_dtype(self) -> DType:
        """The type of the ids, which is int64."""
        return oprack.int64

    def size(self, name: Name = None) -> Tensor:
        """Count the known keys and the buckets, as an int64 scalar."""
        return (self._known.size() if self._known else oprack.constant(0, oprack.int64)) + self._num_oov_buckets

    def lookup(self, keys: Like, name: Name = None) -> Any:
        """Return the id of each key. Keys may be sparse or ragged."""
        if is_composite(keys):
            return keys.with_values(self.lookup(keys.values))
        texts = keys = _typed(keys, self._key_dtype, "keys")
        if keys.dtype.is_integer:
            keys = cast(keys, oprack.int64)
            texts = raw_ops.AsString(input=keys)
        buckets = raw_ops.StringToHashBucketFast(input=texts, num_buckets=self._num_oov_buckets)
        if self._known is None:
            return buckets
        ids = self._known.lookup(keys)
        return raw_ops.SelectV2(condition=raw_ops.NotEqual(x=ids, y=-1), t=ids, e=buckets + self._known.size())

    def __getitem__(self, keys: Like) -> Any:
        return self.lookup(keys)


class _MutableTable(_Table):
    def _keep(self, checkpoint: bool) -> None:
        self._table.has_state = bool(checkpoint)

    def insert(self, keys: Like, values: Like, name: Name = None) -> None:
        """Add entries, or replace the values of keys that are there."""
        keys, values = _typed(keys, self.key_dtype, "keys"), _typed(values, self.value_dtype, "values")
        raw_ops.LookupTableInsertV2(table_handle=self.resource_handle, keys=keys, values=values)

    def remove(self, keys: Like, name: Name = None) -> None:
        """Remove keys. Absent ones are ignored."""
        raw_ops.LookupTableRemoveV2(table_handle=self.resource_handle, keys=_typed(keys, self.key_dtype, "keys"))


@public("lookup.experimental")
class MutableHashTable(_MutableTable):
    """A table whose entries can change. Values have the shape of `default_value`, a scalar or a vector.

    Checkpoints and saved models keep the entries, unless `checkpoint` is false.
    """

    def __init__(
        self,
        key_dtype: DTypeLike,
        value_dtype: DTypeLike,
        default_value: Like,
        name: str = "MutableHashTable",
        checkpoint: bool = True,
        experimental_is_anonymous: bool = False,
    ) -> None:
        default = settled(default_value, value_dtype, "default_value")
        attrs = {"key_dtype": key_dtype, "value_dtype": value_dtype}
        if default.shape.rank:
            super().__init__("AnonymousMutableHashTableOfTensors", name, default, value_shape=default.shape, **attrs)
        else:
            super().__init__("AnonymousMutableHashTable", name, default, **attrs)
        self._keep(checkpoint)

    def lookup(self, keys: Like, dynamic_default_values: Like = None, name: Name = None) -> Any:  # type: ignore[override]
        """Return the value of each key. An absent one gets the default, or its own in `dynamic_default_values`."""
        if dynamic_default_values is None:
            return super().lookup(keys)
        return self._find(keys, _typed(dynamic_default_values, self.value_dtype, "values"))


@public("lookup.experimental")
class DenseHashTable(_MutableTable):
    """A mutable table whose keys have the shape of `empty_key`, a scalar or a vector.

    `empty_key` and `deleted_key` cannot be used as keys. `export` gives every bucket, with `empty_key` in unused ones.
    """

    def __init__(
        self,
        key_dtype: DTypeLike,
        value_dtype: DTypeLike,
        default_value: Like,
        empty_key: Like,
        deleted_key: Like,
        initial_num_buckets: int | None = None,
        name: str = "MutableDenseHashTable",
        checkpoint: bool = True,
        experimental_is_anonymous: bool = False,
    ) -> None:
        default = settled(default_value, value_dtype, "default_value")
        super().__init__(
            "AnonymousMutableDenseHashTable",
            name,
            default,
            empty_key=settled(empty_key, key_dtype, "empty_key"),
            deleted_key=settled(deleted_key, key_dtype, "deleted_key"),
            value_dtype=value_dtype,
            value_shape=TensorShape(default.shape),
            **({} if initial_num_buckets is None else {"initial_num_buckets": initial_num_buckets}),
        )
        self._keep(checkpoint)

    insert_or_assign = _MutableTable.insert
    erase = _MutableTable.remove
