"""Decoders that turn [time, batch, classes] logits into the labels that they spell, as sparse matrices."""

from __future__ import annotations

import heapq
import itertools
import math
from typing import Any

import numpy as np

from oprack import errors
from oprack.pack import Array, Checked, Spec, define, normalize_axis, require, together
from oprack_nn._ctc import TYPES, check_sequences, log_probabilities

greedy = define(
    "CTCGreedyDecoder(inputs: T, sequence_length: int32; merge_repeated: bool = False, blank_index: int = -1)"
    " -> decoded_indices: int64, decoded_values: int64, decoded_shape: int64, log_probability: T",
    "Takes the likeliest class at each step and drops the blanks; the score is minus the sum of those logits.",
    T=TYPES,
)
beam_search = define(
    "CTCBeamSearchDecoder(inputs: T, sequence_length: int32; beam_width: int >= 1, top_paths: int >= 1,"
    " merge_repeated: bool = True) -> decoded_indices: top_paths * int64, decoded_values: top_paths * int64,"
    " decoded_shape: top_paths * int64, log_probability: T",
    "Searches for the likeliest label sequences, keeping beam_width prefixes at each step.",
    T=TYPES,
)
together(greedy, beam_search).not_differentiable()


def require_lengths(lengths: Array, steps: int) -> None:
    require(lengths.min() >= 0, f"sequence_length cannot be negative, but has {lengths.min()}")
    if lengths.max() > steps:
        raise errors.FailedPreconditionError(f"sequence_length has {lengths.max()}, but inputs only {steps} time steps")


def as_sparse(labels: Array, lengths: Array) -> tuple[Array, Array, list[int]]:
    """Return the sparse matrix of sequences that lie end to end."""
    longest = lengths.max()
    return np.argwhere(np.arange(longest) < lengths[:, None]), labels, [len(lengths), longest]


@greedy.check
def check_greedy(inputs: Spec, sequence_length: Spec, blank_index: int) -> Checked:
    check_sequences(inputs, sequence_length, errors.FailedPreconditionError)
    blank = normalize_axis(blank_index, inputs.shape[2], "blank_index")
    return Checked([None, 2], [None], [2], [inputs.shape[1], 1], blank=blank)


@greedy.kernel
def greedy_kernel(inputs: Array, sequence_length: Array, merge_repeated: bool, blank: int) -> tuple[Any, ...]:
    require_lengths(sequence_length, len(inputs))
    inputs = inputs[: sequence_length.max()]
    best = inputs.argmax(-1)
    is_live = np.arange(len(inputs))[:, None] < sequence_length
    tops = inputs.take(np.arange(0, inputs.size, inputs.shape[2]).reshape(best.shape) + best)
    kept = is_live & (best != blank)
    if merge_repeated:
        kept[1:] &= best[1:] != best[:-1]
    return *as_sparse(best.T[kept.T], kept.sum(0)), 0 - tops.sum(0, np.float64, where=is_live)[:, None]


@beam_search.check
def check_beam_search(inputs: Spec, sequence_length: Spec, beam_width: int, top_paths: int) -> Checked:
    check_sequences(inputs, sequence_length, errors.FailedPreconditionError)
    require(top_paths <= beam_width, f"top_paths is {top_paths}, which is more than the beam_width, {beam_width}")
    return Checked([[None, 2]] * top_paths, [[None]] * top_paths, [[2]] * top_paths, [inputs.shape[1], top_paths])


@beam_search.kernel
def beam_search_kernel(
    inputs: Array, sequence_length: Array, beam_width: int, top_paths: int, merge_repeated: bool
) -> tuple[Any, ...]:
    require_lengths(sequence_length, len(inputs))
    beams = []
    for row, length in enumerate(sequence_length):
        beam = [Prefix(None, -1, blank=0.0)]
        for logs in log_probabilities(inputs[:length, row]):
            beam = advance(beam, logs, beam_width)
        require(len(beam) >= top_paths, f"top_paths is {top_paths}, but sequence {row} has only {len(beam)} paths")
        beams.append(beam[:top_paths])
    labels = [[prefix.labels(merge_repeated) for prefix in ranked] for ranked in zip(*beams)]
    paths = [as_sparse(np.concatenate(rows), np.array([*map(len, rows)])) for rows in labels]
    return *map(list, zip(*paths)), [[prefix.total for prefix in beam] for beam in beams]


class Prefix:
    """A label sequence, and the log-probability of the paths that spell it: ending in a blank, in a label, or all."""

    __slots__ = ("blank", "children", "label", "labelled", "parent", "total")

    def __init__(self, parent: Prefix | None, label: int, blank: float = -math.inf) -> None:
        self.parent, self.label = parent, label
        self.children: dict[int, Prefix] = {}
        self.blank, self.labelled, self.total = blank, -math.inf, blank

    def labels(self, merge_repeated: bool) -> Array:
        labels, prefix = [], self
        while prefix.parent is not None:
            if not (merge_repeated and prefix.label == prefix.parent.label):
                labels.append(prefix.label)
            prefix = prefix.parent
        return np.array(labels[::-1], np.int64)


def log_add(a: float, b: float) -> float:
    low, high = (a, b) if a < b else (b, a)
    return high if low == -math.inf else high + math.log1p(math.exp(low - high))


def advance(beam: list[Prefix], step: Array, width: int) -> list[Prefix]:
    """Return the beam, best first, after one more time step. The last class is the blank."""
    logs = step.tolist()
    old = {prefix: (prefix.blank, prefix.total) for prefix in beam}
    for prefix in beam:
        if prefix.parent is not None:
            if prefix.parent in old:  # A repeated label needs a blank in between.
                blank, total = old[prefix.parent]
                prefix.labelled = log_add(prefix.labelled, blank if prefix.label == prefix.parent.label else total)
            prefix.labelled += logs[prefix.label]
        prefix.blank = old[prefix][1] + logs[-1]
        prefix.total = log_add(prefix.blank, prefix.labelled)

    order = itertools.count(0, -1)  # Of equals, the newest leaves first.
    heap = [(prefix.total, next(order), prefix) for prefix in beam]
    heapq.heapify(heap)
    floor = heap[0][0] if len(heap) == width else -math.inf
    likely = np.flatnonzero(step[:-1] + max(total for _, total in old.values()) > floor).tolist()
    kept, pruned = set(beam), set()
    for prefix in beam:
        blank, total = old[prefix]
        if prefix in pruned or not total > floor:
            continue
        children = prefix.children
        hopeful = {label for label in likely if logs[label] + total > floor}
        for label in sorted(hopeful.union(label for label, child in children.items() if child in old)):
            child = children.get(label)
            if child in kept:
                continue
            score = logs[label] + (blank if label == prefix.label else total)
            if not score > floor:
                pruned.add(child)  # As in TensorFlow, a prefix that has lost its place by now is not extended.
                continue
            child = children[label] = child or Prefix(prefix, label)
            child.blank, child.labelled, child.total = -math.inf, score, score
            kept.add(child)
            heapq.heappush(heap, (score, next(order), child))
            if len(heap) > width:
                kept.remove(heapq.heappop(heap)[2])
            floor = heap[0][0] if len(heap) == width else -math.inf
    return [prefix for _, _, prefix in sorted(heap, reverse=True)]
