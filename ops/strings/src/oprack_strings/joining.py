"""Ops that join strings."""

import math
from itertools import dropwhile, pairwise, repeat
from operator import not_

import numpy as np

from oprack import errors, int64
from oprack.pack import (
    INDICES,
    Array,
    Checked,
    Ints,
    Spec,
    define,
    require,
    require_allocatable,
    require_indices,
    require_rank,
    scalar,
)
from oprack_strings._text import row_bounds, strings

join = define(
    "StringJoin(inputs: N * string; separator: bytes = '') -> output: string",
    "Joins the corresponding strings of several tensors; a scalar goes with every element.",
)


@join.check
def check_join(inputs: list[Spec]) -> Ints:
    shapes = [input.shape for input in inputs if input.rank]
    is_alike = all(shape == shapes[0] for shape in shapes)
    require(is_alike, f"inputs must be scalars or share one shape, but have {list(map(list, shapes))}")
    return shapes[0] if shapes else ()


@join.kernel
def join_kernel(inputs: list[Array], separator: bytes, output_shape: Ints) -> Array | bytes:
    if not output_shape:
        return separator.join([input.item() for input in inputs])
    columns = [input.ravel().tolist() if input.ndim else repeat(input.item()) for input in inputs]
    return strings(map(separator.join, zip(*columns)), output_shape)


reduce_join = define(
    "ReduceJoin(inputs: string, reduction_indices: static int32; keep_dims: bool = False, separator: bytes = '')"
    " -> output: string",
    "Joins strings along each of the axes in turn.",
)


@reduce_join.check
def check_reduce_join(inputs: Spec, reduction_indices: Array, keep_dims: bool) -> Checked:
    given, rank = reduction_indices.ravel().tolist(), inputs.rank
    if not all(-rank <= axis < rank for axis in given):
        raise errors.OutOfRangeError(f"reduction_indices {given} are not all in [{-rank}, {rank})")
    axes = [axis % rank for axis in given]
    require(len(set(axes)) == len(axes), f"reduction_indices names an axis twice: {given}")
    others = [axis for axis in range(rank) if axis not in axes]
    shape = [1 if axis in axes else inputs.shape[axis] for axis in (range(rank) if keep_dims else others)]
    rows = (math.prod(shape), math.prod(inputs.shape[axis] for axis in axes))
    return Checked(shape, order=(*others, *reversed(axes)), rows=rows)


@reduce_join.kernel
def reduce_join_kernel(inputs: Array, separator: bytes, order: Ints, rows: Ints, output_shape: Ints) -> Array:
    return strings(map(separator.join, inputs.transpose(order).reshape(rows).tolist()), output_shape)


segment_join = define(
    "UnsortedSegmentJoin(inputs: string, segment_ids: Tindices, num_segments: static Tnumsegments;"
    " separator: bytes = '') -> output: string",
    "Joins the strings that share a segment id, in order, from the first that is not empty.",
    Tindices=INDICES,
    Tnumsegments=INDICES,
)


@segment_join.check
def check_segment_join(inputs: Spec, segment_ids: Spec, num_segments: Array) -> Ints:
    count = scalar("num_segments", num_segments)
    require(count >= 0, f"num_segments cannot be negative: {count}")
    require_rank("segment_ids", segment_ids, at_least=1)
    require(
        inputs.shape[: segment_ids.rank] == segment_ids.shape,
        f"the shape of inputs, {list(inputs.shape)}, must start with that of segment_ids, {list(segment_ids.shape)}",
    )
    return (count, *inputs.shape[segment_ids.rank :])


@segment_join.kernel
def segment_join_kernel(inputs: Array, segment_ids: Array, separator: bytes, output_shape: Ints) -> Array:
    require_indices("segment_ids", segment_ids, output_shape[0])
    output = np.full((output_shape[0], math.prod(output_shape[1:])), b"", object)
    if inputs.size:
        order = np.argsort(segment_ids, None, "stable")
        present, starts = np.unique(segment_ids.ravel()[order], return_index=True)
        spans = list(pairwise([*starts.tolist(), order.size]))
        columns = inputs.reshape(order.size, -1)[order].T.tolist()
        joined = (separator.join(dropwhile(not_, column[a:b])) for a, b in spans for column in columns)
        output[present] = strings(joined, (len(spans), -1))
    return output.reshape(output_shape)


ngrams = define(
    "StringNGrams(data: string, data_splits: Tsplits; separator: bytes, ngram_widths: list[int], left_pad: bytes,"
    " right_pad: bytes, pad_width: int, preserve_short_sequences: bool) -> ngrams: string, ngrams_splits: Tsplits",
    "Joins each run of neighbouring tokens in each padded row, for each width.",
    Tsplits=INDICES.defaulting_to(int64),
)


@ngrams.check
def check_ngrams(data: Spec, data_splits: Spec, ngram_widths: Ints, pad_width: int) -> Checked:
    require_rank("data", data, 1)
    require_rank("data_splits", data_splits, 1)
    require(min(ngram_widths, default=1) > 0, f"ngram_widths must be positive, not {list(ngram_widths)}")
    pads = [width - 1 if pad_width < 0 else min(pad_width, width - 1) for width in ngram_widths]
    # Padding is the one way for a small input to ask for a huge output.
    require_allocatable(
        (data_splits.size, sum(pad * min(w, data.size + 2 * pad) for w, pad in zip(ngram_widths, pads))), int64
    )
    return Checked((None,), data_splits.shape, pads=pads)


@ngrams.kernel
def ngrams_kernel(
    data: Array,
    data_splits: Array,
    separator: bytes,
    ngram_widths: Ints,
    pads: Ints,
    left_pad: bytes,
    right_pad: bytes,
    pad_width: int,
    preserve_short_sequences: bool,
) -> tuple[Array, Ints]:
    bounds = row_bounds("data_splits", data_splits, data.size) if data_splits.size else []
    if not data.size or not bounds:
        return strings([]), [0] * len(bounds)
    tokens = data.tolist()
    grams: list[bytes] = []
    splits = [0]
    for start, end in pairwise(bounds):
        row = tokens[start:end]
        for width, pad in zip(ngram_widths, pads):
            count = len(row) + 2 * pad - width + 1
            if count > 0:
                padded = [left_pad] * pad + row + [right_pad] * pad
                grams += map(separator.join, zip(*[padded[i : i + count] for i in range(width)])) if width > 1 else row
        if preserve_short_sequences and row and len(grams) == splits[-1]:
            require(pad_width >= 0, f"pad_width cannot be {pad_width} if short rows are kept and there are no widths")
            require_allocatable((2, pad_width, 1 + len(left_pad + separator + right_pad)), int64)
            grams.append(separator.join([left_pad] * pad_width + row + [right_pad] * pad_width))
        splits.append(len(grams))
    return strings(grams), splits
