import weakref

import numpy as np
import pytest

from oprack import errors, int32, int64, raw_ops, string
from oprack_kit.testing import check_op, sample

Invalid = errors.InvalidArgumentError
TYPES = {"key_dtype": string, "value_dtype": int32}


def blank():
    return raw_ops.AnonymousHashTable(**TYPES)


def filled(table, values=(1, 2)):
    raw_ops.LookupTableImportV2(table_handle=table, keys=["a", "b"], values=values)
    return table


def fixed():
    return filled(blank())


def mutable():
    return filled(raw_ops.AnonymousMutableHashTable(**TYPES))


def vectors():
    return filled(raw_ops.AnonymousMutableHashTableOfTensors(**TYPES, value_shape=[2]), [[1, 2], [3, 4]])


def contents(table):
    keys, values = raw_ops.LookupTableExportV2(table_handle=table, Tkeys=string, Tvalues=int32)
    return dict(zip(keys.numpy().tolist(), values.numpy().tolist()))


def makes_table(**attrs):
    def is_empty_table(handle):
        return handle.item().size == 0 and handle.item().key_dtype is string

    return sample(**TYPES, **attrs).gives(is_empty_table)


test_hash_table = check_op("HashTableV2", makes_table())
test_mutable_table = check_op("MutableHashTableV2", makes_table())
test_table_of_tensors = check_op("MutableHashTableOfTensorsV2", makes_table(value_shape=[2]))
test_anonymous_table = check_op("AnonymousHashTable", makes_table())
test_anonymous_mutable_table = check_op("AnonymousMutableHashTable", makes_table())
test_anonymous_table_of_tensors = check_op(
    "AnonymousMutableHashTableOfTensors", makes_table(value_shape=[2]), sample(**TYPES).raises(Invalid, "value_shape")
)
test_find = check_op(
    "LookupTableFindV2",
    sample(table_handle=fixed, keys=[["b", "z"]], default_value=-1).gives([[2, -1]]),
    sample(table_handle=fixed, keys=["y", "a", "z"], default_value=[7, 8, 9]).gives([7, 1, 9]),
    sample(table_handle=vectors, keys=["b", "z"], default_value=[0, 9]).gives([[3, 4], [0, 9]]),
    sample(table_handle=fixed, keys=[1], default_value=0).raises(Invalid, "keys are int32"),
    sample(table_handle=blank, keys="a", default_value=0).raises(errors.FailedPreconditionError, "not initialized"),
)
test_size = check_op("LookupTableSizeV2", sample(table_handle=vectors).gives(2), sample(table_handle=blank).gives(0))
test_export = check_op(
    "LookupTableExportV2",
    sample(table_handle=vectors, Tkeys=string, Tvalues=int32).gives([b"a", b"b"], [[1, 2], [3, 4]]),
)
test_insert = check_op(
    "LookupTableInsertV2",
    sample(table_handle=vectors, keys="c", values=[5, 6]),
    sample(table_handle=mutable, keys=["c"], values=[5, 6]).raises(Invalid, "values must have shape"),
    sample(table_handle=fixed, keys="c", values=5).raises(errors.UnimplementedError, "mutable"),
)
test_import = check_op(
    "LookupTableImportV2",
    sample(table_handle=mutable, keys=["c"], values=[5]),
    sample(table_handle=fixed, keys=["c"], values=[5]).raises(errors.FailedPreconditionError, "already"),
)
test_remove = check_op(
    "LookupTableRemoveV2",
    sample(table_handle=mutable, keys=["a", "z"]),
    sample(table_handle=fixed, keys="a").raises(errors.UnimplementedError, "mutable"),
)
test_initialize = check_op(
    "InitializeTableV2",
    sample(table_handle=blank, keys=["a", "a"], values=[1, 1]),
    sample(table_handle=blank, keys=["a", "a"], values=[1, 2]).raises(errors.FailedPreconditionError, "two values"),
)


def test_changes_to_a_mutable_table():
    table = mutable()
    raw_ops.LookupTableInsertV2(table_handle=table, keys=["b", "c", "c"], values=[5, 6, 7])
    raw_ops.LookupTableRemoveV2(table_handle=table, keys=["a", "z"])
    assert contents(table) == {b"b": 5, b"c": 7}
    assert contents(filled(table)) == {b"a": 1, b"b": 2}


@pytest.mark.parametrize("keys", ["yz", "ayz", "yaz", "yza", "yabz"])
def test_removing_among_absent_keys(keys):
    table = mutable()
    raw_ops.LookupTableRemoveV2(table_handle=table, keys=list(keys))
    assert set(contents(table)) == {key.encode() for key in "ab" if key not in keys}


def test_a_table_keeps_its_own_copy():
    table, values = vectors(), np.int32([5, 6])
    raw_ops.LookupTableInsertV2(table_handle=table, keys="a", values=values)
    values[:] = 0
    assert contents(table)[b"a"] == [5, 6]


def test_a_named_table_lives_until_it_is_destroyed():
    def named(**attrs):
        return raw_ops.MutableHashTableV2(**TYPES | attrs, shared_name="test_tables")

    filled(named())
    assert contents(named()) == {b"a": 1, b"b": 2}
    assert contents(named(container="other")) == {}
    with pytest.raises(Invalid, match="shared_name"):
        named(value_dtype=int64)
    raw_ops.DestroyResourceOp(resource=named())
    assert contents(named()) == {}


def test_a_table_with_no_name_is_freed_with_its_handle():
    handle = raw_ops.HashTableV2(**TYPES)
    table = weakref.ref(np.asarray(handle).item())
    assert table() is not None
    del handle
    assert table() is None
