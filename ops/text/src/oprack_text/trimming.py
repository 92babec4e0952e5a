"""Shortens the segments of each example, such as a question and a passage, to fit one budget."""

from collections.abc import Sequence

import numpy as np

from oprack.pack import INDICES, VALUES, Array, Checked, Spec, define, require, require_rank
from oprack_text._rows import ranges, require_splits, splits_of

_SEGMENTS = "max_sequence_length: int32, input_values: N * T, input_row_splits: N * Tsplits"

trim = define(
    f"TFText>RoundRobinTrim({_SEGMENTS}) -> values: N * T, row_splits: N * Tsplits",
    "Lets the segments of each row take turns to keep one more value, until the row has `max_sequence_length`.",
    T=VALUES,
    Tsplits=INDICES,
)
masks = define(
    f"TFText>RoundRobinGenerateMasks({_SEGMENTS}) -> masks: N * bool",
    "Tells which values `TFText>RoundRobinTrim` keeps.",
    T=VALUES,
    Tsplits=INDICES,
)
trim.not_differentiable()


@masks.check
def check_masks(max_sequence_length: Spec, input_values: Sequence[Spec], input_row_splits: Sequence[Spec]) -> Checked:
    require(max_sequence_length.size == 1, "max_sequence_length must be one number")
    require(input_values, "there must be at least one segment")
    for values, splits in zip(input_values, input_row_splits):
        require_rank("input_values", values, 1)
        require_rank("input_row_splits", splits, 1)
        require(splits.size == input_row_splits[0].size, "all segments must have the same number of rows")
    return Checked([values.shape for values in input_values])


@trim.check
def check_trim(max_sequence_length: Spec, input_values: Sequence[Spec], input_row_splits: Sequence[Spec]) -> Checked:
    check_masks(max_sequence_length, input_values, input_row_splits)
    return Checked([(None,)] * len(input_values), [splits.shape for splits in input_row_splits])


def _shares(budget: Array, values: list[Array], splits: list[Array]) -> Array:
    """Return how many values each segment keeps in each row."""
    for each, bounds in zip(values, splits):
        require_splits("input_row_splits", bounds, each.size)
    lengths, most = np.diff(np.stack(splits).astype(np.int64)), max(budget.item(), 0)
    # The number of whole rounds is the best that any count of the shortest segments, kept whole, leaves to the others.
    ranked = np.sort(lengths, 0)
    rounds = ((most - ranked.cumsum(0) + ranked) // np.arange(len(splits), 0, -1)[:, None]).max(0)
    shares, wants_more = np.minimum(lengths, rounds), lengths > rounds
    result: Array = shares + (wants_more & (wants_more.cumsum(0) <= most - shares.sum(0)))
    return result


@trim.kernel(widen=False)
def trim_kernel(
    max_sequence_length: Array, input_values: list[Array], input_row_splits: list[Array]
) -> tuple[list[Array], list[Array]]:
    shares = _shares(max_sequence_length, input_values, input_row_splits)
    kept = [values[ranges(splits[:-1], share)] for values, splits, share in zip(input_values, input_row_splits, shares)]
    return kept, [*map(splits_of, shares)]


@masks.kernel(widen=False)
def masks_kernel(max_sequence_length: Array, input_values: list[Array], input_row_splits: list[Array]) -> list[Array]:
    shares = _shares(max_sequence_length, input_values, input_row_splits)
    runs = (np.column_stack([share, np.diff(splits) - share]) for splits, share in zip(input_row_splits, shares))
    return [np.tile([True, False], len(lengths)).repeat(lengths.ravel()) for lengths in runs]
