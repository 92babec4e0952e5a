"""The functions of `oprack.strings` that give dense results. The pack `sparse` extends them to ragged tensors."""

from collections.abc import Sequence

from oprack import Tensor, convert_to_tensor, float32, raw_ops
from oprack.pack import structure
from oprack.pack.api import DTypeLike, Like, Name, all_axes, public

Text = str | bytes


@public("", "strings")
def as_string(
    input: Like,
    precision: int = -1,
    scientific: bool = False,
    shortest: bool = False,
    width: int = -1,
    fill: str = "",
    name: Name = None,
) -> Tensor:
    """Write each number or boolean as text, with `precision` decimals, padded by `fill` to `width` characters."""
    return raw_ops.AsString(
        input=input, precision=precision, scientific=scientific, shortest=shortest, width=width, fill=fill
    )


@public("strings")
def to_number(input: Like, out_type: DTypeLike = float32, name: Name = None) -> Tensor:
    """Read a number from each string."""
    return raw_ops.StringToNumber(string_tensor=input, out_type=out_type)


@public("strings")
def format_(template: str, inputs: Like, placeholder: str = "{}", summarize: int = 3, name: Name = None) -> Tensor:
    """Put a tensor's text at each placeholder. `summarize` items show at each end of an axis, or all if it is -1."""
    tensors = list(inputs) if structure.is_nested(inputs) else [inputs]
    if (count := template.count(placeholder)) != len(tensors):
        raise ValueError(f"the template has {count} placeholders for {len(tensors)} inputs")
    return raw_ops.StringFormat(inputs=tensors, template=template, placeholder=placeholder, summarize=summarize)


@public("strings")
def join(inputs: Sequence[Like], separator: Text = "", name: Name = None) -> Tensor:
    """Join the corresponding strings of tensors of one shape. A scalar goes with every element."""
    return raw_ops.StringJoin(inputs=list(inputs), separator=separator)


@public("strings")
def reduce_join(
    inputs: Like, axis: Like = None, keepdims: bool = False, separator: Text = "", name: Name = None
) -> Tensor:
    """Join the strings along some axes, in the order given, or by default all of them in row-major order."""
    x = convert_to_tensor(inputs)
    axes = all_axes(x)[::-1] if axis is None else axis
    return raw_ops.ReduceJoin(inputs=x, reduction_indices=axes, keep_dims=bool(keepdims), separator=separator)


@public("strings")
def unsorted_segment_join(
    inputs: Like, segment_ids: Like, num_segments: Like, separator: Text = "", name: Name = None
) -> Tensor:
    """Join the strings that share a segment id, in their order."""
    return raw_ops.UnsortedSegmentJoin(
        inputs=inputs, segment_ids=segment_ids, num_segments=num_segments, separator=separator
    )


@public("strings")
def length(input: Like, unit: str = "BYTE", name: Name = None) -> Tensor:
    """Count the bytes of each string, or with the unit "UTF8_CHAR" its characters."""
    return raw_ops.StringLength(input=input, unit=unit)


@public("strings")
def lower(input: Like, encoding: str = "", name: Name = None) -> Tensor:
    """Lowercase the ASCII letters, or with the encoding "utf-8" all letters."""
    return raw_ops.StringLower(input=input, encoding=encoding)


@public("strings")
def upper(input: Like, encoding: str = "", name: Name = None) -> Tensor:
    """Uppercase the ASCII letters, or with the encoding "utf-8" all letters."""
    return raw_ops.StringUpper(input=input, encoding=encoding)


@public("strings")
def strip(input: Like, name: Name = None) -> Tensor:
    """Remove ASCII whitespace from both ends of each string."""
    return raw_ops.StringStrip(input=input)


@public("strings")
def substr(input: Like, pos: Like, len: Like, unit: str = "BYTE", name: Name = None) -> Tensor:
    """Cut `len` bytes or characters from each string, starting at `pos`, which counts from the end if negative."""
    return raw_ops.Substr(input=input, pos=pos, len=len, unit=unit)


@public("strings")
def regex_full_match(input: Like, pattern: Like, name: Name = None) -> Tensor:
    """Say whether a pattern in RE2's syntax matches each whole string."""
    return raw_ops.RegexFullMatch(input=input, pattern=pattern)


@public("strings")
def regex_replace(input: Like, pattern: Like, rewrite: Like, replace_global: bool = True, name: Name = None) -> Tensor:
    """Replace every match of an RE2 pattern, or only the first. In `rewrite`, `\\1` stands for the first group."""
    return raw_ops.RegexReplace(input=input, pattern=pattern, rewrite=rewrite, replace_global=replace_global)


@public("strings")
def to_hash_bucket(input: Like, num_buckets: int, name: Name = None) -> Tensor:
    """Assign each string to a bucket by its Murmur hash, which older models use."""
    return raw_ops.StringToHashBucket(string_tensor=input, num_buckets=num_buckets)


@public("strings")
def to_hash_bucket_fast(input: Like, num_buckets: int, name: Name = None) -> Tensor:
    """Assign each string to a bucket by its FarmHash fingerprint, which never changes but is easy to collide."""
    return raw_ops.StringToHashBucketFast(input=input, num_buckets=num_buckets)


@public("strings")
def to_hash_bucket_strong(input: Like, num_buckets: int, key: Sequence[int], name: Name = None) -> Tensor:
    """Assign each string to a bucket by its SipHash under a secret key of two 64-bit numbers."""
    return raw_ops.StringToHashBucketStrong(input=input, num_buckets=num_buckets, key=key)


@public("strings")
def unicode_script(input: Like, name: Name = None) -> Tensor:
    """Return ICU's number for the script of each code point, such as 25 for Latin, or -1 if it is not a code point."""
    return raw_ops.UnicodeScript(input=input)


@public("strings")
def unicode_transcode(
    input: Like,
    input_encoding: str,
    output_encoding: str,
    errors: str = "replace",
    replacement_char: int = 65533,
    replace_control_characters: bool = False,
    name: Name = None,
) -> Tensor:
    """Convert each string to UTF-8, UTF-16-BE or UTF-32-BE. `errors` is "strict", "replace" or "ignore"."""
    return raw_ops.UnicodeTranscode(
        input=input,
        input_encoding=input_encoding,
        output_encoding=output_encoding,
        errors=errors,
        replacement_char=replacement_char,
        replace_control_characters=replace_control_characters,
    )


@public("io")
def encode_base64(input: Like, pad: bool = False, name: Name = None) -> Tensor:
    """Encode each string as URL-safe base64, with `pad` to a multiple of four characters."""
    return raw_ops.EncodeBase64(input=input, pad=pad)


@public("io")
def decode_base64(input: Like, name: Name = None) -> Tensor:
    """Decode URL-safe base64, padded or not."""
    return raw_ops.DecodeBase64(input=input)
