"""Reading CSV, raw bytes, compressed strings and serialized tensors."""

from collections.abc import Sequence
from itertools import pairwise

from oprack import Tensor, raw_ops
from oprack.pack.api import DTypeLike, Like, Name, public


@public("io")
def decode_csv(
    records: Like,
    record_defaults: Sequence[Like],
    field_delim: str = ",",
    use_quote_delim: bool = True,
    na_value: str = "",
    select_cols: Sequence[int] | None = None,
    name: Name = None,
) -> list[Tensor]:
    """Split lines of CSV into a tensor for each column, or for each of `select_cols`.

    A column has the type of its default, which stands in for an empty field or `na_value`. An empty default makes the
    column required.
    """
    if select_cols is not None:
        if any(before >= after for before, after in pairwise([-1, *select_cols])):
            raise ValueError(f"select_cols must increase, from 0 or more, not be {select_cols}")
        if len(select_cols) != len(record_defaults):
            raise ValueError(f"there are {len(record_defaults)} record_defaults for {len(select_cols)} select_cols")
    columns = raw_ops.DecodeCSV(
        records=records,
        record_defaults=list(record_defaults),
        field_delim=field_delim,
        use_quote_delim=use_quote_delim,
        na_value=na_value,
        select_cols=[] if select_cols is None else list(select_cols),
    )
    return list(columns)


@public("io")
def decode_raw(
    input_bytes: Like, out_type: DTypeLike, little_endian: bool = True, fixed_length: Like = None, name: Name = None
) -> Tensor:
    """Read each string as a vector of numbers. They must have one length, or are cut or padded to `fixed_length`."""
    if fixed_length is None:
        return raw_ops.DecodeRaw(bytes=input_bytes, out_type=out_type, little_endian=little_endian)
    return raw_ops.DecodePaddedRaw(
        input_bytes=input_bytes, fixed_length=fixed_length, out_type=out_type, little_endian=little_endian
    )


@public("io")
def decode_compressed(bytes: Like, compression_type: str = "", name: Name = None) -> Tensor:
    """Decompress each string from "ZLIB", "GZIP" or "ZSTD", or with "" leave it as it is."""
    return raw_ops.DecodeCompressed(bytes=bytes, compression_type=compression_type)


@public("io")
def decode_json_example(json_examples: Like, name: Name = None) -> Tensor:
    """Turn each `Example` in protobuf's JSON form into the binary form that `parse_example` reads."""
    return raw_ops.DecodeJSONExample(json_examples=json_examples)


@public("io")
def serialize_tensor(tensor: Like, name: Name = None) -> Tensor:
    """Write a tensor, with its type and shape, as one string."""
    return raw_ops.SerializeTensor(tensor=tensor)


@public("io")
def parse_tensor(serialized: Like, out_type: DTypeLike, name: Name = None) -> Tensor:
    """Read what `serialize_tensor` wrote. It must have the type `out_type`."""
    return raw_ops.ParseTensor(serialized=serialized, out_type=out_type)
