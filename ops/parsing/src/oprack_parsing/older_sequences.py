"""The earlier ops that parse `SequenceExample` records. They know no ragged features, and name keys in other ways."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from oprack import DType
from oprack.pack import Array, Checked, Spec, define, require, require_rank, together
from oprack_parsing._features import (
    FEATURE_TYPES,
    Shape,
    check_batch,
    check_dense,
    feature_shapes,
    keys_in,
    require_same_count,
)
from oprack_parsing.sequences import list_shapes, parse_kernel

Types = Sequence[DType]

_ATTRS = """context_sparse_types: list[type] = [], feature_list_dense_types: list[type] = [],
    context_dense_shapes: list[shape] = [], feature_list_sparse_types: list[type] = [],
    feature_list_dense_shapes: list[shape] = []"""
_OUTPUTS = """context_sparse_indices: Ncontext_sparse * int64, context_sparse_values: *context_sparse_types,
    context_sparse_shapes: Ncontext_sparse * int64, context_dense_values: *Tcontext_dense,
    feature_list_sparse_indices: Nfeature_list_sparse * int64, feature_list_sparse_values: *feature_list_sparse_types,
    feature_list_sparse_shapes: Nfeature_list_sparse * int64, feature_list_dense_values: *feature_list_dense_types"""
_TYPES: dict[str, Any] = dict.fromkeys(
    ("Tcontext_dense", "context_sparse_types", "feature_list_dense_types", "feature_list_sparse_types"), FEATURE_TYPES
)

parse = define(
    f"""ParseSequenceExample(serialized: string, debug_name: string, context_dense_defaults: *Tcontext_dense;
        feature_list_dense_missing_assumed_empty: list[string], context_sparse_keys: list[string],
        context_dense_keys: list[string], feature_list_sparse_keys: list[string], feature_list_dense_keys: list[string],
        Ncontext_sparse: int >= 0 = 0, Ncontext_dense: int >= 0 = 0, Nfeature_list_sparse: int >= 0 = 0,
        Nfeature_list_dense: int >= 0 = 0, {_ATTRS}
    ) -> {_OUTPUTS}, feature_list_dense_lengths: Nfeature_list_dense * int64""",
    "Reads sparse and dense context features and feature lists from a vector of serialized SequenceExamples.",
    **_TYPES,
)
parse_single = define(
    f"""ParseSingleSequenceExample(serialized: string, feature_list_dense_missing_assumed_empty: string,
        context_sparse_keys: Ncontext_sparse * string, context_dense_keys: Ncontext_dense * string,
        feature_list_sparse_keys: Nfeature_list_sparse * string, feature_list_dense_keys: Nfeature_list_dense * string,
        context_dense_defaults: *Tcontext_dense, debug_name: string; {_ATTRS}) -> {_OUTPUTS}""",
    "Reads sparse and dense context features and feature lists from one serialized SequenceExample.",
    **_TYPES,
)

# Each list of keys, and the attrs that describe its features.
_DESCRIBED_BY = {
    "context_sparse": ("context_sparse_types",),
    "context_dense": ("Tcontext_dense", "context_dense_shapes"),
    "feature_list_sparse": ("feature_list_sparse_types",),
    "feature_list_dense": ("feature_list_dense_types", "feature_list_dense_shapes"),
}


def _shapes(serialized: Spec, keys: Sequence[Sequence[Any]], defaults: list[Spec], attrs: Any) -> list[Any]:
    for (kind, names), given in zip(_DESCRIBED_BY.items(), keys):
        counts = {f"{kind}_keys": len(given), f"N{kind}": attrs[f"N{kind}"]}
        require_same_count(**counts, **{name: len(attrs[name]) for name in names})
    check_dense("context_dense", defaults, attrs["context_dense_shapes"], may_pad=False)
    context = feature_shapes(serialized.shape, len(keys[0]), attrs["context_dense_shapes"], 0)[:4]
    return [*context, *list_shapes(serialized, len(keys[2]), attrs["feature_list_dense_shapes"])]


@parse.check
def check_parse(serialized: Spec, debug_name: Spec, context_dense_defaults: list[Spec], call: Any) -> Checked:
    require_rank("serialized", serialized, 1)
    check_batch(serialized, "debug_name", debug_name)
    keys = [call.attrs[f"{kind}_keys"] for kind in _DESCRIBED_BY]
    return Checked(*_shapes(serialized, keys, context_dense_defaults, call.attrs))


@parse_single.check
def check_parse_single(
    serialized: Spec,
    feature_list_dense_missing_assumed_empty: Spec,
    context_sparse_keys: list[Spec],
    context_dense_keys: list[Spec],
    feature_list_sparse_keys: list[Spec],
    feature_list_dense_keys: list[Spec],
    context_dense_defaults: list[Spec],
    debug_name: Spec,
    call: Any,
) -> Checked:
    require_rank("serialized", serialized, 0)
    require_rank("feature_list_dense_missing_assumed_empty", feature_list_dense_missing_assumed_empty, 1)
    require(debug_name.size <= 1, f"debug_name must be empty or one string, but has shape {list(debug_name.shape)}")
    keys = [context_sparse_keys, context_dense_keys, feature_list_sparse_keys, feature_list_dense_keys]
    require(all(key.rank == 0 for kind in keys for key in kind), "each key must be a scalar")
    return Checked(*_shapes(serialized, keys, context_dense_defaults, call.attrs)[:-1])


@together(parse, parse_single).kernel
def older_kernel(
    serialized: Array,
    debug_name: Array,
    context_sparse_keys: Any,
    context_dense_keys: Any,
    feature_list_sparse_keys: Any,
    feature_list_dense_keys: Any,
    feature_list_dense_missing_assumed_empty: Any,
    context_dense_defaults: list[Array],
    context_sparse_types: Types,
    Tcontext_dense: Types,
    context_dense_shapes: Sequence[Shape],
    feature_list_dense_types: Types,
    feature_list_sparse_types: Types,
    feature_list_dense_shapes: Sequence[Shape],
) -> tuple[Any, ...]:
    optional, nothing = keys_in(feature_list_dense_missing_assumed_empty), np.empty(0, object)
    results = parse_kernel(
        serialized,
        debug_name,
        context_sparse_keys,
        context_dense_keys,
        nothing,
        feature_list_sparse_keys,
        feature_list_dense_keys,
        nothing,
        np.array([key in optional for key in keys_in(feature_list_dense_keys)]),
        context_dense_defaults,
        context_sparse_types,
        Tcontext_dense,
        (),
        context_dense_shapes,
        feature_list_dense_types,
        feature_list_sparse_types,
        (),
        feature_list_dense_shapes,
    )
    return (*results[:4], *results[6 : 11 if serialized.ndim else 10])  # Only a batch has lengths.


for op in (parse, parse_single):
    op.not_differentiable()
