"""Connectionist temporal classification: labelling a sequence without knowing when each label happens."""

import math
from typing import Any

import oprack
from oprack import Tensor, convert_to_tensor, float64, int32, int64, raw_ops
from oprack.pack.api import Like, Name, Size, cast, indices_below, public, size_along, with_shape
from oprack.pack.structure import is_composite


def _within(lengths: Like, size: Like) -> Tensor:
    """Return a mask with a row of `size` for each length."""
    return indices_below(size) < cast(convert_to_tensor(lengths), int32)[:, None]


def _starts_a_run(labels: Tensor) -> Tensor:
    changes = raw_ops.NotEqual(x=labels[:, 1:], y=labels[:, :-1])
    return raw_ops.ConcatV2(values=[raw_ops.Equal(x=labels[:, :1], y=labels[:, :1]), changes], axis=1)


def _count(mask: Tensor) -> Tensor:
    return raw_ops.Sum(input=cast(mask, int32), axis=1)


def _packed(labels: Tensor, mask: Tensor, width: Like) -> Tensor:
    """Move the chosen labels to the front of their rows, with zeros after them."""
    at = raw_ops.Where(condition=_within(_count(mask), width))
    chosen = raw_ops.GatherNd(params=labels, indices=raw_ops.Where(condition=mask))
    shape = cast(convert_to_tensor([size_along(labels, 0), width]), int64)
    return raw_ops.ScatterNd(indices=at, updates=chosen, shape=shape)


def _listed(labels: Tensor, lengths: Like, frames: Tensor, classes: Size) -> tuple[Tensor, Tensor, Tensor]:
    """Return the indices and the values of padded labels, and which rows fit in their frames."""
    is_label = _within(lengths, size_along(labels, 1))
    fits = _count(is_label) + _count(is_label & ~_starts_a_run(labels)) <= frames  # A repeat needs a blank between.
    is_label &= fits[:, None]
    known_classes = raw_ops.SelectV2(condition=is_label, t=labels, e=0)
    values = raw_ops.GatherV2(params=indices_below(classes), indices=known_classes, axis=0)  # Which refuses any other.
    # The op wants an entry in every row, so an empty one gets the op's blank, which it takes for padding.
    is_empty = raw_ops.Equal(x=_count(is_label), y=0)[:, None]
    values = raw_ops.ConcatV2(values=[values, cast(is_empty, int32) * classes], axis=1)
    at = raw_ops.Where(condition=raw_ops.ConcatV2(values=[is_label, is_empty], axis=1))
    return at, raw_ops.GatherNd(params=values, indices=at), fits


@public("nn")
def ctc_loss(
    labels: Like,
    logits: Like,
    label_length: Like,
    logit_length: Like,
    logits_time_major: bool = True,
    unique: Like = None,
    blank_index: int | None = None,
    name: Name = None,
) -> Tensor:
    """Return minus the log-probability of each sequence of labels, summed over all its alignments with the frames.

    `logits` is [frames, batch, classes], or [batch, frames, classes]. `labels` is a padded matrix, for which the blank
    defaults to class 0, or a `SparseTensor`. Padded labels that cannot fit in their frames have an infinite loss and
    no gradient. `unique` has no effect.
    """
    given, frames = convert_to_tensor(logits), cast(convert_to_tensor(logit_length), int32)
    if is_sparse := is_composite(labels):
        if blank_index is None:
            raise ValueError("ctc_loss needs blank_index when the labels are a SparseTensor")
        at, values = labels.indices, labels.values
    else:
        at, values, fits = _listed(convert_to_tensor(labels), label_length, frames, size_along(given, 2))
    x = cast(given if logits_time_major else raw_ops.Transpose(x=given, perm=[1, 0, 2]), float64)
    # The op's blank is its last class. It gets a copy there, so that no label changes, and one may even be the blank's
    # own class, as Keras's padding is. The copy adds to each frame's total probability, which is then taken out again.
    logs = raw_ops.LogSoftmax(logits=x)
    blank = logs[:, :, blank_index or 0]
    inputs = raw_ops.ConcatV2(values=[logs, blank[:, :, None]], axis=2)
    loss = raw_ops.CTCLoss(
        inputs=inputs,
        labels_indices=at,
        labels_values=cast(values, int32),
        sequence_length=frames,
        ignore_longer_outputs_than_inputs=not is_sparse,
    ).loss
    is_frame = raw_ops.Transpose(x=_within(frames, size_along(x, 0)), perm=[1, 0])
    loss -= raw_ops.Sum(input=raw_ops.SelectV2(condition=is_frame, t=raw_ops.Softplus(features=blank), e=0), axis=0)
    loss = loss if is_sparse else raw_ops.SelectV2(condition=fits, t=loss, e=math.inf)
    return with_shape(cast(loss, given.dtype), [frames.shape.num_elements()])


@public("nn")
def ctc_greedy_decoder(
    inputs: Like, sequence_length: Like, merge_repeated: bool = True, blank_index: int | None = None
) -> tuple[list[Any], Tensor]:
    """Take each frame's likeliest class, and drop the blanks, by default the last class.

    `inputs` is [frames, batch, classes]. Return a list of one `SparseTensor`, and minus the sum of the chosen logits.
    """
    blank = -1 if blank_index is None else blank_index
    *parts, scores = raw_ops.CTCGreedyDecoder(
        inputs=inputs, sequence_length=sequence_length, merge_repeated=merge_repeated, blank_index=blank
    )
    return [oprack.SparseTensor(*parts)], scores


@public("nn")
def ctc_beam_search_decoder(
    inputs: Like, sequence_length: Like, beam_width: int = 100, top_paths: int = 1
) -> tuple[list[Any], Tensor]:
    """Search for the likeliest labels of `inputs`, [frames, batch, classes], whose last class is the blank.

    Return a `SparseTensor` for each of the best `top_paths`, and their log-probabilities.
    """
    *parts, scores = raw_ops.CTCBeamSearchDecoder(
        inputs=inputs, sequence_length=sequence_length, beam_width=beam_width, top_paths=top_paths, merge_repeated=False
    )
    return [oprack.SparseTensor(*path) for path in zip(*parts)], scores


@public("nn")
def collapse_repeated(labels: Like, seq_length: Like, name: Name = None) -> tuple[Tensor, Tensor]:
    """Merge each run of equal labels into one. Return the rows, padded with zeros, and their new lengths."""
    labels, seq_length = convert_to_tensor(labels), convert_to_tensor(seq_length)
    kept = _starts_a_run(labels) & _within(seq_length, size_along(labels, 1))
    lengths = _count(kept)
    return _packed(labels, kept, raw_ops.Maximum(x=raw_ops.Max(input=lengths, axis=0), y=0)), cast(
        lengths, seq_length.dtype
    )


@public("nn")
def ctc_unique_labels(labels: Like, name: Name = None) -> tuple[Tensor, Tensor]:
    """Return each row's distinct labels in order of appearance, padded with zeros, and each label's place in those."""
    labels = cast(convert_to_tensor(labels), int64)
    width, same = size_along(labels, 1), raw_ops.Equal(x=labels[:, :, None], y=labels[:, None])
    firsts = raw_ops.ArgMax(input=cast(same, int32), dimension=2, output_type=int32)
    is_first = raw_ops.Equal(x=firsts, y=indices_below(width))
    numbers = raw_ops.Cumsum(x=cast(is_first, int32), axis=1, exclusive=True)
    return _packed(labels, is_first, width), raw_ops.GatherV2(params=numbers, indices=firsts, axis=1, batch_dims=1)
