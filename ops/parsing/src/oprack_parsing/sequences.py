"""The op that parses `SequenceExample` records."""

import math
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from oprack import DType, errors, string
from oprack.pack import INDICES, Array, Checked, Spec, define, require
from oprack_parsing._features import (
    FEATURE_TYPES,
    Batch,
    Rows,
    Shape,
    check_batch,
    check_dense,
    example_name,
    feature_shapes,
    flatten,
    keys_in,
    longest,
    padded,
    parse_records,
    positions,
    read_values,
    require_same_count,
    row_splits,
    unzip,
)
from oprack_parsing.messages import MESSAGES

Types = Sequence[DType]

parse = define(
    """ParseSequenceExampleV2(
        serialized: string, debug_name: string,
        context_sparse_keys: string, context_dense_keys: string, context_ragged_keys: string,
        feature_list_sparse_keys: string, feature_list_dense_keys: string, feature_list_ragged_keys: string,
        feature_list_dense_missing_assumed_empty: bool, context_dense_defaults: *Tcontext_dense;
        Ncontext_sparse: int >= 0 = 0, context_sparse_types: list[type] = [],
        context_ragged_value_types: list[type] = [], context_ragged_split_types: list[type] = [],
        context_dense_shapes: list[shape] = [], Nfeature_list_sparse: int >= 0 = 0, Nfeature_list_dense: int >= 0 = 0,
        feature_list_dense_types: list[type] = [], feature_list_sparse_types: list[type] = [],
        feature_list_ragged_value_types: list[type] = [], feature_list_ragged_split_types: list[type] = [],
        feature_list_dense_shapes: list[shape] = []
    ) -> context_sparse_indices: Ncontext_sparse * int64, context_sparse_values: *context_sparse_types,
        context_sparse_shapes: Ncontext_sparse * int64, context_dense_values: *Tcontext_dense,
        context_ragged_values: *context_ragged_value_types, context_ragged_row_splits: *context_ragged_split_types,
        feature_list_sparse_indices: Nfeature_list_sparse * int64,
        feature_list_sparse_values: *feature_list_sparse_types,
        feature_list_sparse_shapes: Nfeature_list_sparse * int64,
        feature_list_dense_values: *feature_list_dense_types, feature_list_dense_lengths: Nfeature_list_dense * int64,
        feature_list_ragged_values: *feature_list_ragged_value_types,
        feature_list_ragged_outer_splits: *feature_list_ragged_split_types,
        feature_list_ragged_inner_splits: *feature_list_ragged_split_types""",
    "Reads context features and feature lists from one serialized SequenceExample or a vector of them.",
    Tcontext_dense=FEATURE_TYPES,
    context_sparse_types=FEATURE_TYPES,
    context_ragged_value_types=FEATURE_TYPES,
    context_ragged_split_types=INDICES,
    feature_list_dense_types=FEATURE_TYPES,
    feature_list_sparse_types=FEATURE_TYPES,
    feature_list_ragged_value_types=FEATURE_TYPES,
    feature_list_ragged_split_types=INDICES,
)
parse.not_differentiable()

# Each tensor of keys, and the attrs that count or describe its features.
_DESCRIBED_BY = {
    "context_sparse_keys": ("Ncontext_sparse", "context_sparse_types"),
    "context_dense_keys": ("Tcontext_dense", "context_dense_shapes"),
    "context_ragged_keys": ("context_ragged_value_types", "context_ragged_split_types"),
    "feature_list_sparse_keys": ("Nfeature_list_sparse", "feature_list_sparse_types"),
    "feature_list_dense_keys": ("Nfeature_list_dense", "feature_list_dense_types", "feature_list_dense_shapes"),
    "feature_list_ragged_keys": ("feature_list_ragged_value_types", "feature_list_ragged_split_types"),
    "feature_list_dense_missing_assumed_empty": ("Nfeature_list_dense",),
}


@parse.check
def check_parse(
    serialized: Spec,
    debug_name: Spec,
    context_dense_defaults: list[Spec],
    context_dense_shapes: Sequence[Shape],
    feature_list_dense_shapes: Sequence[Any],
    call: Any,
) -> Checked:
    check_batch(serialized, "debug_name", debug_name)
    sizes = [spec.size for spec in call.input_specs[2:9]]
    for (keys, names), size in zip(_DESCRIBED_BY.items(), sizes):
        counts = {name: call.attrs[name] if name[0] == "N" else len(call.attrs[name]) for name in names}
        require_same_count(**{keys: size}, **counts)
    check_dense("context_dense", context_dense_defaults, context_dense_shapes, may_pad=False)
    context_sparse, _, context_ragged, sparse, _, ragged, _ = sizes
    return Checked(
        *feature_shapes(serialized.shape, context_sparse, context_dense_shapes, context_ragged),
        *list_shapes(serialized, sparse, feature_list_dense_shapes),
        [(None,)] * ragged,
        [(serialized.size + 1,)] * ragged,
        [(None,)] * ragged,
    )


def list_shapes(serialized: Spec, sparse: int, dense_shapes: Sequence[Any]) -> list[list[Shape]]:
    """Return the shapes of the sparse lists' indices, values and shapes, and of the dense lists and their lengths."""
    for at, shape in enumerate(dense_shapes):
        require(shape is not None and None not in shape, f"feature_list_dense_shapes[{at}] must be known, not {shape}")
    batch, rank = serialized.shape, serialized.rank + 2
    dense = [(*batch, None, *shape) for shape in dense_shapes]
    return [[(None, rank)] * sparse, [(None,)] * sparse, [(rank,)] * sparse, dense, [batch] * len(dense)]


@parse.kernel
def parse_kernel(
    serialized: Array,
    debug_name: Array,
    context_sparse_keys: Array,
    context_dense_keys: Array,
    context_ragged_keys: Array,
    feature_list_sparse_keys: Array,
    feature_list_dense_keys: Array,
    feature_list_ragged_keys: Array,
    feature_list_dense_missing_assumed_empty: Array,
    context_dense_defaults: list[Array],
    context_sparse_types: Types,
    Tcontext_dense: Types,
    context_ragged_value_types: Types,
    context_dense_shapes: Sequence[Shape],
    feature_list_dense_types: Types,
    feature_list_sparse_types: Types,
    feature_list_ragged_value_types: Types,
    feature_list_dense_shapes: Sequence[Shape],
) -> tuple[Any, ...]:
    examples = parse_records(MESSAGES["SequenceExample"], serialized)
    context = Batch([example.context for example in examples], serialized.shape, debug_name)
    lists = _FeatureLists([example.feature_lists.feature_list for example in examples], serialized.shape, debug_name)
    optional = feature_list_dense_missing_assumed_empty.ravel().tolist()
    dense = zip(keys_in(feature_list_dense_keys), feature_list_dense_types, feature_list_dense_shapes, optional)
    return (
        *context.sparse(keys_in(context_sparse_keys), context_sparse_types),
        context.dense(keys_in(context_dense_keys), Tcontext_dense, context_dense_shapes, context_dense_defaults),
        *context.ragged(keys_in(context_ragged_keys), context_ragged_value_types),
        *unzip(list(map(lists.sparse, keys_in(feature_list_sparse_keys), feature_list_sparse_types)), 3),
        *unzip([lists.dense(*feature) for feature in dense], 2),
        *unzip(list(map(lists.ragged, keys_in(feature_list_ragged_keys), feature_list_ragged_value_types)), 3),
    )


class _FeatureLists:
    """The feature lists of each record. A list is a sequence of steps, and a step is a row of values."""

    def __init__(self, records: list[Any], shape: Shape, names: Array) -> None:
        self._records = records
        self._shape = shape
        self._names = names

    def sparse(self, key: str, dtype: DType) -> tuple[Any, ...]:
        sequences = self._read(key, dtype)
        steps = list(chain.from_iterable(sequences))
        inner = positions(steps)
        indices = np.column_stack([positions(sequences)[inner[:, 0]], inner[:, 1]])
        shape = (*self._shape, longest(sequences), longest(steps))
        return indices[:, -len(shape) :], flatten(steps, dtype), shape

    def ragged(self, key: str, dtype: DType) -> tuple[Any, ...]:
        sequences = self._read(key, dtype)
        steps = list(chain.from_iterable(sequences))
        return flatten(steps, dtype), row_splits(sequences), row_splits(steps)

    def dense(self, key: str, dtype: DType, shape: Shape, optional: bool) -> tuple[Any, ...]:
        sequences, size = self._read(key, dtype), math.prod(shape)
        for at, steps in enumerate(sequences):
            if not optional and key not in self._records[at]:
                raise errors.InvalidArgumentError(f"{self._describe(key, at)} is required, but is missing")
            if wrong := set(map(len, steps)) - {size}:
                raise errors.InvalidArgumentError(
                    f"{self._describe(key, at)} has a step of {min(wrong)} values, but its shape needs {size}"
                )
        matrix = padded([list(chain.from_iterable(steps)) for steps in sequences], dtype, b"" if dtype is string else 0)
        lengths = np.reshape(list(map(len, sequences)), self._shape)
        return matrix.reshape(*self._shape, longest(sequences), *shape), lengths

    def _describe(self, key: str, at: int) -> str:
        return f"feature list {key!r} of {example_name(self._names, at)}"

    def _read(self, key: str, dtype: DType) -> list[Rows]:
        def steps_of(at: int) -> Rows:
            features = self._records[at][key].feature[:] if key in self._records[at] else []
            rows = read_values(features, dtype, lambda step: f"step {step} of {self._describe(key, at)}")
            return [row or [] for row in rows]

        return list(map(steps_of, range(len(self._records))))
