"""Ops that make, read and change lookup tables."""

from collections.abc import Callable
from typing import Any

from oprack import DType, Tensor, float32, float64, string, variant
from oprack import bool as bool_
from oprack.pack import (
    INDICES,
    Array,
    Checked,
    Op,
    Spec,
    box,
    define,
    provide,
    require,
    require_rank,
    require_same_shape,
)
from oprack_lookup._dense import DenseTable
from oprack_lookup._table import Index, Table

_TYPES = "key_dtype: type, value_dtype: type"
_NAMES = "container: string = '', shared_name: string = '', use_node_name_sharing: bool = False"
_SHARED = f"{_TYPES}, {_NAMES}"
_VALUES = INDICES | [bool_, float32, float64, string, variant]
_VECTORS = "value_shape: shape = []"


def table_maker(name: str, attrs: str, doc: str, mutable: bool) -> None:
    op = define(
        f"{name}(; {attrs}) -> table_handle: resource",
        doc,
        stateful=True,
        key_dtype=INDICES | string,
        value_dtype=_VALUES,
    )

    @op.check
    def check(value_shape: Any = (1,)) -> tuple[()]:
        is_vector = value_shape is not None and len(value_shape) == 1 and value_shape[0] is not None
        require(is_vector, f"value_shape must be one known size, not {value_shape}")
        return ()

    @op.kernel
    def kernel(
        key_dtype: DType, value_dtype: DType, value_shape: Any = (), container: str = "", shared_name: str = ""
    ) -> Array:
        table = Table(key_dtype, value_dtype, value_shape, mutable)
        return box(table.shared_as(container, shared_name) if shared_name else table)


_BY_NAME = "; a shared name finds the same table again."
_ANONYMOUS = ", which is freed with its last handle."
table_maker("HashTableV2", _SHARED, f"Makes a table to be filled once{_BY_NAME}", False)
table_maker("MutableHashTableV2", _SHARED, f"Makes a mutable table of scalars{_BY_NAME}", True)
table_maker(
    "MutableHashTableOfTensorsV2", f"{_SHARED}, {_VECTORS}", f"Makes a mutable table of vectors{_BY_NAME}", True
)
table_maker("AnonymousHashTable", _TYPES, f"Makes a table to be filled once{_ANONYMOUS}", False)
table_maker("AnonymousMutableHashTable", _TYPES, f"Makes a mutable table of scalars{_ANONYMOUS}", True)
table_maker(
    "AnonymousMutableHashTableOfTensors", f"{_TYPES}, {_VECTORS}", f"Makes a mutable table of vectors{_ANONYMOUS}", True
)


def dense_table_maker(name: str, attrs: str, doc: str) -> None:
    op = define(
        f"{name}(empty_key: key_dtype, deleted_key: key_dtype; value_dtype: type, {attrs}{_VECTORS},"
        " initial_num_buckets: int = 131072, max_load_factor: float = 0.8) -> table_handle: resource",
        f"Makes a mutable table whose keys may be vectors, and that exports its buckets{doc}",
        stateful=True,
        key_dtype=INDICES | string,
        value_dtype=_VALUES,
    )

    @op.check
    def check(
        empty_key: Spec, deleted_key: Spec, value_shape: Any, initial_num_buckets: int, max_load_factor: float
    ) -> tuple[()]:
        require(empty_key.rank < 2 and empty_key.size, "empty_key must be a scalar, or a vector that is not empty")
        require_same_shape(empty_key=empty_key, deleted_key=deleted_key)
        is_known = value_shape is not None and len(value_shape) < 2 and None not in value_shape
        require(is_known, f"value_shape must be that of a scalar or of a known vector, not {value_shape}")
        is_power = initial_num_buckets >= 4 and initial_num_buckets.bit_count() == 1
        require(is_power, f"initial_num_buckets must be a power of 2 from 4 on, not {initial_num_buckets}")
        require(0 < max_load_factor < 1, f"max_load_factor must be between 0 and 1, not {max_load_factor}")
        return ()

    @op.kernel
    def kernel(
        empty_key: Array,
        deleted_key: Array,
        key_dtype: DType,
        value_dtype: DType,
        value_shape: Any,
        initial_num_buckets: int,
        max_load_factor: float,
        container: str = "",
        shared_name: str = "",
    ) -> Array:
        marks = empty_key, deleted_key
        table = DenseTable((key_dtype, value_dtype), value_shape, marks, initial_num_buckets, max_load_factor)
        return box(table.shared_as(container, shared_name) if shared_name else table)


dense_table_maker("MutableDenseHashTableV2", f"{_NAMES}, ", _BY_NAME)
dense_table_maker("AnonymousMutableDenseHashTable", "", _ANONYMOUS)


def table_op(signature: str, doc: str, *output_shapes: Any) -> Op:
    op = define(signature, doc, stateful=True)
    op.not_differentiable()

    @op.check
    def check(table_handle: Spec) -> Checked:
        require(table_handle.size == 1, f"table_handle must be one handle, but has shape {list(table_handle.shape)}")
        return Checked(*output_shapes)

    return op


find = table_op(
    "LookupTableFindV2(table_handle: resource, keys: Tin, default_value: Tout) -> values: Tout",
    "Gives the value of each key, or the default for a key that is absent.",
    None,
)
find.kernel(
    lambda table_handle, keys, default_value, Tin, Tout: Table.of(table_handle, Tin, Tout).find(keys, default_value)
)


@provide("table", "indexed")
def indexed(handle: Array, build: Callable[[Tensor, Tensor], Index], keys: Tensor) -> Index | None:
    """Lets another pack's kernel keep its own index of a table. See `Table.indexed`."""
    table = handle.item()
    return table.indexed(build, keys) if isinstance(table, Table) else None


size = table_op("LookupTableSizeV2(table_handle: resource) -> size: int64", "Counts a table's entries.", ())
size.kernel(lambda table_handle: Table.of(table_handle).size)

export = table_op(
    "LookupTableExportV2(table_handle: resource; Tkeys: type, Tvalues: type) -> keys: Tkeys, values: Tvalues",
    "Gives all of a table's keys and values, in the order in which they were added.",
    None,
    None,
)
export.kernel(lambda table_handle, Tkeys, Tvalues: Table.of(table_handle, Tkeys, Tvalues).export())

insert = table_op(
    "LookupTableInsertV2(table_handle: resource, keys: Tin, values: Tout)",
    "Adds or updates entries of a mutable table.",
)
insert.kernel(lambda table_handle, keys, values, Tin, Tout: Table.of(table_handle, Tin, Tout).insert(keys, values))

import_ = table_op(
    "LookupTableImportV2(table_handle: resource, keys: Tin, values: Tout)",
    "Replaces all entries of a mutable table, or fills one that is not.",
)


@import_.kernel
def import_kernel(table_handle: Array, keys: Array, values: Array, Tin: DType, Tout: DType) -> None:
    Table.of(table_handle, Tin, Tout).insert(keys, values, clear=True)


remove = table_op("LookupTableRemoveV2(table_handle: resource, keys: Tin)", "Removes keys from a mutable table.")
remove.kernel(lambda table_handle, keys, Tin: Table.of(table_handle, Tin).remove(keys))

initialize = table_op(
    "InitializeTableV2(table_handle: resource, keys: Tkey, values: Tval)",
    "Fills a table from vectors of keys and values.",
)


@initialize.kernel
def initialize_kernel(table_handle: Array, keys: Array, values: Array, Tkey: DType, Tval: DType) -> None:
    table = Table.of(table_handle, Tkey, Tval)
    require(not table.mutable, f"{table} is mutable, so fill it with LookupTableImportV2")
    require_rank("keys", keys, 1)
    require_same_shape(keys=keys, values=values)
    require(keys.size, "keys and values cannot be empty")
    table.initialize(keys.tolist(), values.tolist())
