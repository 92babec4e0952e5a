"""What fills a `lookup.StaticHashTable`: tensors, or the lines of a file."""

from __future__ import annotations

from typing import Any, Protocol

import oprack
from oprack import DType, Tensor, raw_ops
from oprack.pack.api import DTypeLike, Like, Name, public
from oprack.pack.runtime import SymbolicTensor, unobserved
from oprack.pack.tracking import Asset, Trackable


class Initializer(Protocol):
    @property
    def key_dtype(self) -> DType: ...

    @property
    def value_dtype(self) -> DType: ...

    def initialize(self, table: Any) -> object: ...


def settled(value: Like, dtype: DTypeLike, name: str) -> Tensor:
    """Convert a table's argument now, since a table is made once even inside a traced function."""
    if isinstance(value, SymbolicTensor):
        if (array := value.known_value()) is None:
            raise ValueError(f"a table's {name} cannot be computed by a traced function; make the table outside")
        value = array
    with unobserved():
        return oprack.convert_to_tensor(value, dtype)


class _Typed(Trackable):
    _key_dtype: DType
    _value_dtype: DType

    @property
    def key_dtype(self) -> DType:
        """The type of the table's keys."""
        return self._key_dtype

    @property
    def value_dtype(self) -> DType:
        """The type of the table's values."""
        return self._value_dtype

    def _require_types(self, table: Any) -> None:
        if (table.key_dtype, table.value_dtype) != (self.key_dtype, self.value_dtype):
            raise TypeError(
                f"the initializer maps {self.key_dtype} to {self.value_dtype}, "
                f"but the table maps {table.key_dtype} to {table.value_dtype}"
            )


@public("lookup")
class KeyValueTensorInitializer(_Typed):
    """Fills a table from a vector of keys and a vector of their values."""

    def __init__(
        self, keys: Like, values: Like, key_dtype: DTypeLike = None, value_dtype: DTypeLike = None, name: Name = None
    ) -> None:
        self._keys, self._values = settled(keys, key_dtype, "keys"), settled(values, value_dtype, "values")
        self._key_dtype, self._value_dtype = self._keys.dtype, self._values.dtype

    def initialize(self, table: Any) -> None:
        """Put the entries in a table."""
        self._require_types(table)
        raw_ops.LookupTableImportV2(table_handle=table.resource_handle, keys=self._keys, values=self._values)


@public("lookup")
class TextFileIndex:
    """What a `TextFileInitializer` can take from a line, other than a column: all of it, or its number from 0."""

    WHOLE_LINE = -2
    LINE_NUMBER = -1


@public("lookup")
class TextFileInitializer(_Typed):
    """Fills a table with an entry for each line of a file, or for its first `vocab_size` lines.

    `key_index` and `value_index` are each a column, counted from 0 between delimiters, or a `TextFileIndex`.
    `value_index_offset` is added to line numbers. A saved model gets a copy of the file.
    """

    def __init__(
        self,
        filename: Any,
        key_dtype: DTypeLike,
        key_index: int,
        value_dtype: DTypeLike,
        value_index: int,
        vocab_size: int | None = None,
        delimiter: str = "\t",
        name: Name = None,
        value_index_offset: int = 0,
    ) -> None:
        if not isinstance(filename, Tensor | Asset) and not filename:
            raise ValueError("a TextFileInitializer needs a filename")
        self._key_dtype, self._value_dtype = oprack.as_dtype(key_dtype), oprack.as_dtype(value_dtype)
        _require_index("key", key_index, self._key_dtype)
        _require_index("value", value_index, self._value_dtype)
        if vocab_size is not None and vocab_size <= 0:
            raise ValueError(f"vocab_size must be positive or None, not {vocab_size}")
        if not isinstance(filename, Asset):
            filename = Asset(settled(filename, oprack.string, "filename") if isinstance(filename, Tensor) else filename)
        self._filename = self._track_trackable(filename, "_filename")
        self._attrs: dict[str, Any] = {
            "key_index": key_index,
            "value_index": value_index,
            "vocab_size": -1 if vocab_size is None else vocab_size,
            "delimiter": delimiter,
            "offset": value_index_offset,
        }

    def initialize(self, table: Any) -> None:
        """Read the file into a table."""
        self._require_types(table)
        path = self._filename.asset_path
        raw_ops.InitializeTableFromTextFileV2(table_handle=table.resource_handle, filename=path, **self._attrs)


def _require_index(role: str, index: int, dtype: DType) -> None:
    if index < TextFileIndex.WHOLE_LINE:
        raise ValueError(f"{role}_index must be a column or a TextFileIndex, not {index}")
    if index == TextFileIndex.LINE_NUMBER and dtype is not oprack.int64:
        raise ValueError(f"line numbers are int64, but {role}_dtype is {dtype}")
    if index == TextFileIndex.WHOLE_LINE and not (dtype.is_integer or dtype is oprack.string):
        raise ValueError(f"a whole line is a string or an integer, but {role}_dtype is {dtype}")
