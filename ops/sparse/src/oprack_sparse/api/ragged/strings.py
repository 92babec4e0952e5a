"""The functions of `oprack.strings` that take or give rows of pieces, and what the others do with ragged tensors."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from oprack import Tensor, int32, int64, raw_ops, string
from oprack.pack import structure
from oprack.pack.api import Like, Name, overload, public
from oprack_sparse.api._vectors import dims, length, pick, reshape, select, true_at
from oprack_sparse.api.layout import grouping
from oprack_sparse.api.layout.padding import pad
from oprack_sparse.api.layout.partition import Partition
from oprack_sparse.api.layout.rows import Rows
from oprack_sparse.api.ragged._base import elementwise, rows_of
from oprack_sparse.api.ragged.reductions import axes_of
from oprack_sparse.api.ragged.tensor import RaggedTensor, wrap

Text = str | bytes


def _cut(input: Like, pieces_of: Callable[[Tensor], tuple[Partition, Sequence[Tensor]]]) -> list[Any]:
    """Give each string a row in each result. `pieces_of` does that for a vector."""
    rows = rows_of(input, string)
    if rows.flat.shape.rank is None:
        raise ValueError("splitting strings needs their rank; give it with a TensorSpec, or with `set_shape`")
    if rows.rank == 0:
        return list(pieces_of(rows.flat[None])[1])
    rows = rows.deepened(rows.rank - 1)
    partition, results = pieces_of(rows.flat)
    return [wrap(Rows(flat).under(*rows.partitions, partition.astype(rows.index_dtype))) for flat in results]


def _split_by(op: Callable[..., Any], strings: Tensor) -> tuple[Partition, list[Tensor]]:
    indices, pieces, _ = op(input=strings)
    return Partition.of_row_ids(indices[:, 0], length(strings)), [pieces]


@public("strings")
def split(input: Like, sep: Like = None, maxsplit: int = -1, name: Name = None) -> Any:
    """Split each string at `sep`, or at runs of whitespace, at most `maxsplit` times. This adds a ragged axis."""
    op = partial(raw_ops.StringSplitV2, sep="" if sep is None else sep, maxsplit=maxsplit)
    return _cut(input, partial(_split_by, op))[0]


@public("strings")
def bytes_split(input: Like, name: Name = None) -> Any:
    """Split each string into single bytes. This adds a ragged axis."""
    return _cut(input, partial(_split_by, partial(raw_ops.StringSplit, delimiter="", skip_empty=False)))[0]


def _decode(op: Callable[..., Any], input: Like, encoding: str, errors: str, char: int, controls: bool) -> list[Any]:
    def pieces_of(strings: Tensor) -> tuple[Partition, list[Tensor]]:
        splits, *results = op(
            input=strings,
            input_encoding=encoding,
            errors=errors,
            replacement_char=char,
            replace_control_characters=controls,
        )
        return Partition(splits), results

    return _cut(input, pieces_of)


@public("strings")
def unicode_decode(
    input: Like,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = 65533,
    replace_control_characters: bool = False,
    name: Name = None,
) -> Any:
    """Decode each string into a row of code points. `errors` is "strict", "replace" or "ignore"."""
    return _decode(raw_ops.UnicodeDecode, input, input_encoding, errors, replacement_char, replace_control_characters)[
        0
    ]


@public("strings")
def unicode_decode_with_offsets(
    input: Like,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = 65533,
    replace_control_characters: bool = False,
    name: Name = None,
) -> tuple[Any, Any]:
    """Return the code points of each string, and the byte at which each begins."""
    op = raw_ops.UnicodeDecodeWithOffsets
    points, offsets = _decode(op, input, input_encoding, errors, replacement_char, replace_control_characters)
    return points, offsets


@public("strings")
def unicode_encode(
    input: Like, output_encoding: str, errors: str = "replace", replacement_char: int = 65533, name: Name = None
) -> Any:
    """Encode the code points along the last axis as one string, in UTF-8, UTF-16-BE or UTF-32-BE."""

    def encode(points: Tensor, rows: Partition) -> Tensor:
        encoded: Tensor = raw_ops.UnicodeEncode(
            input_values=points,
            input_splits=rows.splits,
            output_encoding=output_encoding,
            errors=errors,
            replacement_char=replacement_char,
        )
        return encoded

    rows = rows_of(input, int32)
    if rows.rank == 0:
        raise ValueError("input must have a rank of at least 1")
    if rows.partitions and rows.rank == rows.depth + 1:
        return wrap(Rows(encode(rows.flat, rows.partitions[-1]), rows.partitions[:-1]))
    spelled = Rows(rows.flat[None]).deepened(rows.rank - rows.depth)
    return wrap(rows.with_flat(reshape(encode(spelled.flat, spelled.partitions[-1]), dims(rows.flat)[:-1])))


def _characters(points: Any, encoding: str, errors: str, replacement_char: int) -> Any:
    rows = rows_of(points)
    return wrap(rows.with_flat(unicode_encode(rows.flat[:, None], encoding, errors, replacement_char)))


@public("strings")
def unicode_split(
    input: Like, input_encoding: str, errors: str = "replace", replacement_char: int = 65533, name: Name = None
) -> Any:
    """Split each string into single characters. This adds a ragged axis."""
    points = unicode_decode(input, input_encoding, errors, replacement_char)
    return _characters(points, input_encoding, errors, replacement_char)


@public("strings")
def unicode_split_with_offsets(
    input: Like, input_encoding: str, errors: str = "replace", replacement_char: int = 65533, name: Name = None
) -> tuple[Any, Any]:
    """Return the characters of each string, and the byte at which each begins."""
    points, offsets = unicode_decode_with_offsets(input, input_encoding, errors, replacement_char)
    return _characters(points, input_encoding, errors, replacement_char), offsets


@public("strings")
def ngrams(
    data: Like,
    ngram_width: int | Sequence[int],
    separator: Text = " ",
    pad_values: Text | tuple[Text, Text] | None = None,
    padding_width: int | None = None,
    preserve_short_sequences: bool = False,
    name: Name = None,
) -> Any:
    """Join each run of `ngram_width` neighbours along the last axis. The result is ragged if `data` is.

    `pad_values` is put before and after each row, `padding_width` times or else one less than the width.
    With `preserve_short_sequences`, a row that is too short for any n-gram gives one of all that it has.
    """
    left, right = pad_values if isinstance(pad_values, list | tuple) else ["" if pad_values is None else pad_values] * 2
    if not isinstance(left, Text) or not isinstance(right, Text):
        raise TypeError(f"pad_values must be a string, a pair of strings or None, not {pad_values!r}")
    if padding_width is not None and (padding_width < 1 or pad_values is None):
        raise ValueError("padding_width must be at least 1, and needs pad_values")
    widths = list(ngram_width) if isinstance(ngram_width, Sequence) else [ngram_width]
    if any(width < 1 for width in widths):
        raise ValueError(f"every ngram_width must be at least 1, not {ngram_width}")
    given = rows_of(data, string)
    if given.rank == 0:
        raise ValueError("data must have a rank of at least 1")
    rows = Rows(given.flat[None]).deepened(1) if given.rank == 1 else given.deepened(given.rank - 1)
    grams, splits = raw_ops.StringNGrams(
        data=rows.flat,
        data_splits=rows.partitions[-1].splits,
        separator=separator,
        ngram_widths=widths,
        left_pad=left,
        right_pad=right,
        pad_width=0 if pad_values is None else padding_width or -1,
        preserve_short_sequences=preserve_short_sequences,
    )
    if given.rank == 1:
        return grams
    result = Rows(grams, (*rows.partitions[:-1], Partition(splits)))
    return wrap(result) if given.partitions else pad(result)


@overload("RaggedTensor", "strings.join")
def join(dense: Callable[..., Tensor], inputs: Sequence[Like], separator: Text = "", name: Name = None) -> Any:
    return wrap(elementwise(lambda *flats: dense(flats, separator), inputs))


def _join_segments(strings: Tensor, ids: Tensor, count: Like, separator: Text) -> Tensor:
    """The op leaves out the separators after leading empty strings, so put one before every string and cut it off."""
    marked = raw_ops.StringJoin(inputs=[separator, strings])
    joined = raw_ops.UnsortedSegmentJoin(inputs=marked, segment_ids=ids, num_segments=count)
    skipped = raw_ops.StringLength(input=separator)
    padded = select(joined == b"", separator, joined)
    return raw_ops.Substr(input=padded, pos=skipped, len=-1)


def _join_rows(rows: Rows, axes: Sequence[int], keepdims: bool, separator: Text) -> Rows:
    def by_axis(strings: Tensor, axis: int, keep: bool) -> Tensor:
        return raw_ops.ReduceJoin(inputs=strings, reduction_indices=axis, keep_dims=keep, separator=separator)

    return grouping.reduce(rows, axes, keepdims, partial(_join_segments, separator=separator), by_axis)


@overload("RaggedTensor", "strings.reduce_join")
def reduce_join(
    dense: Callable[..., Tensor],
    inputs: Like,
    axis: Like = None,
    keepdims: bool = False,
    separator: Text = "",
    name: Name = None,
) -> Any:
    rows = rows_of(inputs)
    if axis is None:
        joined = dense(rows.flat, separator=separator)
        return reshape(joined, [1] * rows.rank) if keepdims else joined
    return wrap(_join_rows(rows, axes_of(rows, axis), keepdims, separator))


@overload("RaggedTensor", "strings.format")
def format_(
    dense: Callable[..., Tensor],
    template: str,
    inputs: Like,
    placeholder: str = "{}",
    summarize: int = 3,
    name: Name = None,
) -> Tensor:
    items = list(inputs) if structure.is_nested(inputs) else [inputs]
    first, *texts = template.split(placeholder)
    if len(texts) != len(items):
        raise ValueError(f"the template has {len(texts)} placeholders for {len(items)} inputs")
    parts: list[Like] = [first]
    for item, text in zip(items, texts):
        is_ragged = isinstance(item, RaggedTensor)
        parts += [_describe(item._rows, summarize) if is_ragged else dense("{}", [item], summarize=summarize), text]
    return raw_ops.StringJoin(inputs=parts)


def _describe(rows: Rows, summarize: int) -> Tensor:
    """Write nested lists as Python would."""
    rows = rows.expand_dims(0).deepened(rows.rank, int64)
    texts = rows.flat
    if texts.dtype is string:
        escaped = raw_ops.StaticRegexReplace(input=texts, pattern=r"(['\\])", rewrite=r"\\\1")
        texts = raw_ops.StringJoin(inputs=["'", escaped, "'"])
    else:
        texts = raw_ops.AsString(input=texts)
    for part in reversed(rows.partitions):
        ids = part.row_ids()
        if summarize >= 0:
            offsets, lengths = part.offsets(), part.spread(part.lengths())
            is_hidden = (offsets >= summarize) & (offsets < lengths - summarize)
            kept = true_at(~is_hidden | (offsets == summarize))
            texts, ids = pick(select(is_hidden, "...", texts), kept), pick(ids, kept)
        texts = raw_ops.StringJoin(inputs=["[", _join_segments(texts, ids, part.nrows, ", "), "]"])
    return texts[0]
