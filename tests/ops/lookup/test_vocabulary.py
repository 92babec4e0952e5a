import pytest

from oprack import errors, int64, raw_ops, string
from oprack.pack import restrict_file_access
from oprack_kit.testing import check_op, sample

Invalid = errors.InvalidArgumentError


def blank():
    return raw_ops.AnonymousHashTable(key_dtype=string, value_dtype=int64)


test_from_file = check_op(
    "InitializeTableFromTextFileV2",
    sample(table_handle=blank, filename=__file__, key_index=-2, value_index=-1, vocab_size=1),
    sample(table_handle=blank, filename="", key_index=-2, value_index=-1).raises(Invalid, "filename"),
    mutate=["key_index", "value_index", "vocab_size", "delimiter", "offset"],
)


@pytest.fixture
def load(tmp_path):
    def load(data, key_index=-2, value_index=-1, **attrs):
        path, table = tmp_path / "vocabulary.txt", blank()
        path.write_bytes(data)
        raw_ops.InitializeTableFromTextFileV2(
            table_handle=table, filename=str(path), key_index=key_index, value_index=value_index, **attrs
        )
        keys, values = raw_ops.LookupTableExportV2(table_handle=table, Tkeys=string, Tvalues=int64)
        return dict(zip(map(bytes.decode, keys.numpy()), values.numpy().tolist()))

    return load


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", ['é\n"\n \n', 'é\r\n"\r\n \r\n\r\n', 'é\r"\r '])
def test_a_file_reads_the_same_however_it_was_saved(load, text, encoding):
    assert load(text.encode(encoding)) == {"é": 0, '"': 1, " ": 2}


def test_columns_sizes_and_offsets(load):
    assert load(b"a\nb\n\nc", vocab_size=2, offset=5) == {"a": 5, "b": 6}
    assert load(b'"\t7\tx\n"b"\t8\r\n', 0, 1) == {'"': 7, '"b"': 8}
    assert load(b'"\t"\t8\n"a"\t"a"\t9\n', 0, 2) == {'"': 8, '"a"': 9}
    assert load(b'"a"\n"b\rc"\n') == {'"a"': 0, '"b\rc"': 1}


def test_a_carriage_return_that_ends_no_line_is_part_of_an_entry(load):
    assert load(b"\ra\nx\ry\nxy\n") == {"\ra": 0, "x\ry": 1, "xy": 2}
    assert load(b"a\r\n\r\r\nb\r\r\n") == {"a": 0, "\r": 1, "b": 2}


@pytest.mark.parametrize(
    ("data", "attrs", "error", "cause"),
    [
        (b"a\n\nb", {}, Invalid, "line 2 is empty"),
        (b"a\nb\na", {}, errors.FailedPreconditionError, "two values, 0 and 2"),
        (b"a", {"vocab_size": 2}, Invalid, "has 1 lines"),
        (b"", {}, errors.OutOfRangeError, "empty"),
        (b"a,1", {"key_index": 0, "value_index": 1}, Invalid, "needs 2 columns"),
        (b"a\t1\nb\tx", {"key_index": 0, "value_index": 1}, Invalid, "line 2 is not a valid int64"),
    ],
)
def test_errors_name_the_file_and_the_cause(load, data, attrs, error, cause):
    with pytest.raises(error, match=f"vocabulary.txt: .*{cause}"):
        load(data, **attrs)


def test_a_model_reads_only_what_it_may(load):
    with restrict_file_access(lambda path, write: False), pytest.raises(errors.PermissionDeniedError):
        load(b"a")
