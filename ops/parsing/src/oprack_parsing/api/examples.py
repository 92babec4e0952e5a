"""Parsing `Example` and `SequenceExample` records."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import oprack
from oprack import DType, Tensor, TensorShape, as_dtype, convert_to_tensor, int32, int64, raw_ops, string
from oprack.pack.api import Like, Name, cast, public
from oprack_parsing.api._assembly import index_keys, ragged_feature, sparse_feature
from oprack_parsing.api.features import (
    FixedLenFeature,
    FixedLenSequenceFeature,
    RaggedFeature,
    SparseFeature,
    UniformRowLength,
    VarLenFeature,
)

Features = Mapping[str, Any]
_OF_EXAMPLES = (FixedLenFeature, FixedLenSequenceFeature, VarLenFeature, SparseFeature, RaggedFeature)
_OF_CONTEXTS = (FixedLenFeature, VarLenFeature, SparseFeature, RaggedFeature)
_OF_LISTS = (FixedLenSequenceFeature, VarLenFeature, RaggedFeature)


class _Request:
    """The lists that an op must read for some features, by key, in the three forms that it can return."""

    def __init__(self, features: Features | None, allowed: tuple[type, ...]) -> None:
        self.features = dict(sorted((features or {}).items()))
        self.dense: dict[str, Any] = {}
        self.sparse: dict[str, DType] = {}
        self.ragged: dict[str, DType] = {}
        for key, feature in self.features.items():
            if not isinstance(feature, allowed):
                kinds = ", ".join(kind.__name__ for kind in allowed)
                raise ValueError(f"the feature {key!r} must be one of {kinds}, not {feature!r}")
            self._add(key, feature)
        wide = any(
            feature.row_splits_dtype is int64
            for feature in self.features.values()
            if isinstance(feature, RaggedFeature)
        )
        self.split_types = [int64 if wide else int32] * len(self.ragged)

    def _add(self, key: str, feature: Any) -> None:
        if feature.dtype is None:
            raise ValueError(f"the feature {key!r} needs a dtype")
        dtype = as_dtype(feature.dtype)
        if isinstance(feature, VarLenFeature):
            _ask(self.sparse, [key], dtype)
        elif isinstance(feature, SparseFeature):
            _ask(self.sparse, index_keys(feature), int64)
            _ask(self.sparse, [feature.value_key], dtype)
        elif isinstance(feature, RaggedFeature):
            _ask(self.ragged, [feature.value_key or key], dtype)
            _ask(
                self.ragged, [part.key for part in feature.partitions if not isinstance(part, UniformRowLength)], int64
            )
        elif not (shape := TensorShape(feature.shape)).is_fully_defined():
            raise ValueError(f"the feature {key!r} needs a known shape, not {shape}; see FixedLenSequenceFeature")
        else:
            self.dense[key] = feature._replace(shape=shape.as_list(), dtype=dtype)

    def defaults(self) -> list[Tensor]:
        return [_default(key, feature) for key, feature in self.dense.items()]

    def results(
        self,
        dense: Sequence[Tensor],
        sparse: Sequence[Sequence[Tensor]],
        ragged: Sequence[Any],
        outer: Sequence[Tensor] = (),
    ) -> dict[str, Any]:
        """`ragged` has a matrix for each key. In feature lists, `outer` says which of its rows each record has."""
        lists = {key: oprack.SparseTensor(*parts) for key, *parts in zip(self.sparse, *sparse)}
        matrices, steps = dict(zip(self.ragged, ragged)), dict(zip(self.ragged, outer))
        found: dict[str, Any] = dict(zip(self.dense, dense))
        for key, feature in self.features.items():
            if isinstance(feature, VarLenFeature):
                found[key] = lists[key]
            elif isinstance(feature, SparseFeature):
                found[key] = sparse_feature(feature, lists)
            elif isinstance(feature, RaggedFeature):
                found[key] = ragged_feature(key, feature, matrices)
                if steps:
                    splits = cast(steps[feature.value_key or key], feature.row_splits_dtype)
                    found[key] = oprack.RaggedTensor.from_row_splits(found[key], splits, validate=False)
        return {key: found[key] for key in self.features}

    def unbatched(self, found: dict[str, Any], serialized: Tensor) -> dict[str, Any]:
        """The ragged features of a single record were put together as a batch of one."""
        if not self.ragged or serialized.shape.rank:
            return found
        if serialized.shape.rank is None:
            raise ValueError("parsing a RaggedFeature needs to know the rank of serialized")
        return {
            key: value.values if isinstance(self.features[key], RaggedFeature) else value
            for key, value in found.items()
        }


def _ask(wanted: dict[str, DType], keys: Iterable[str], dtype: DType) -> None:
    for key in keys:
        if wanted.setdefault(key, dtype) is not dtype:
            raise ValueError(f"the feature {key!r} is asked for as both {wanted[key].name} and {dtype.name}")


def _default(key: str, feature: Any) -> Tensor:
    value = feature.default_value
    if isinstance(feature, FixedLenSequenceFeature):
        if not feature.allow_missing:
            raise ValueError(f"the FixedLenSequenceFeature {key!r} needs allow_missing=True in an Example")
        padding = ("" if feature.dtype is string else 0) if value is None else value
        return raw_ops.Reshape(tensor=convert_to_tensor(padding, feature.dtype), shape=convert_to_tensor([], int32))
    if value is None:
        return convert_to_tensor([], feature.dtype)
    return raw_ops.Reshape(
        tensor=convert_to_tensor(value, feature.dtype), shape=convert_to_tensor(feature.shape, int32)
    )


def _texts(texts: Like) -> Tensor:
    return convert_to_tensor([] if texts is None else list(texts) if isinstance(texts, dict) else texts, string)


def _matrices(values: Sequence[Tensor], splits: Sequence[Like], is_one_row: bool = False) -> list[Any]:
    if is_one_row:  # The ops give no splits for a single record.
        splits = [[0, raw_ops.Size(input=row, out_type=old.dtype)] for row, old in zip(values, splits)]
    return [oprack.RaggedTensor.from_row_splits(*parts, validate=False) for parts in zip(values, splits)]


def _one(serialized: Like, caller: str) -> Tensor:
    record = convert_to_tensor(serialized)
    if record.shape.rank:
        raise ValueError(f"{caller} takes one string, not {record.shape}; use {caller.replace('single_', '')}")
    return record if record.shape.rank == 0 else raw_ops.EnsureShape(input=record, shape=[])


@public("io")
def parse_example(
    serialized: Like, features: Features, example_names: Like = None, name: Name = None
) -> dict[str, Any]:
    """Read features from a vector of serialized `Example`s, or from one. `example_names` serve in error messages.

    `features` maps each name to a `FixedLenFeature`, `FixedLenSequenceFeature`, `VarLenFeature`, `SparseFeature` or
    `RaggedFeature`.
    """
    if not features:
        raise ValueError(f"features must map names to descriptions such as FixedLenFeature, not be {features!r}")
    records, request = convert_to_tensor(serialized, string), _Request(features, _OF_EXAMPLES)
    *sparse, dense, values, splits = raw_ops.ParseExampleV2(
        serialized=records,
        names=_texts(example_names),
        sparse_keys=_texts(request.sparse),
        dense_keys=_texts(request.dense),
        ragged_keys=_texts(request.ragged),
        dense_defaults=request.defaults(),
        num_sparse=len(request.sparse),
        sparse_types=list(request.sparse.values()),
        ragged_value_types=list(request.ragged.values()),
        ragged_split_types=request.split_types,
        dense_shapes=[
            [None, *feature.shape] if isinstance(feature, FixedLenSequenceFeature) else feature.shape
            for feature in request.dense.values()
        ],
    )
    return request.unbatched(
        request.results(dense, sparse, _matrices(values, splits, records.shape.rank == 0)), records
    )


@public("io")
def parse_single_example(
    serialized: Like, features: Features, example_names: Like = None, name: Name = None
) -> dict[str, Any]:
    """Read features from one serialized `Example`. The results have no batch axis."""
    return parse_example(_one(serialized, "parse_single_example"), features, example_names)


@public("io")
def parse_sequence_example(
    serialized: Like,
    context_features: Features | None = None,
    sequence_features: Features | None = None,
    example_names: Like = None,
    name: Name = None,
) -> tuple[dict[str, Any], dict[str, Any], dict[str, Tensor]]:
    """Read serialized `SequenceExample`s. Return their context, their feature lists, and the dense lists' lengths."""
    if not context_features and not sequence_features:
        raise ValueError("give context_features, sequence_features or both")
    records = convert_to_tensor(serialized, string)
    context, lists = _Request(context_features, _OF_CONTEXTS), _Request(sequence_features, _OF_LISTS)
    for key, feature in lists.dense.items():
        if feature.default_value is not None:
            raise ValueError(f"the feature list {key!r} cannot have a default_value")
    parsed = raw_ops.ParseSequenceExampleV2(
        serialized=records,
        debug_name=_texts(example_names),
        context_sparse_keys=_texts(context.sparse),
        context_dense_keys=_texts(context.dense),
        context_ragged_keys=_texts(context.ragged),
        feature_list_sparse_keys=_texts(lists.sparse),
        feature_list_dense_keys=_texts(lists.dense),
        feature_list_ragged_keys=_texts(lists.ragged),
        feature_list_dense_missing_assumed_empty=convert_to_tensor(
            [bool(feature.allow_missing) for feature in lists.dense.values()], oprack.bool
        ),
        context_dense_defaults=context.defaults(),
        Ncontext_sparse=len(context.sparse),
        context_sparse_types=list(context.sparse.values()),
        context_ragged_value_types=list(context.ragged.values()),
        context_ragged_split_types=context.split_types,
        context_dense_shapes=[feature.shape for feature in context.dense.values()],
        Nfeature_list_sparse=len(lists.sparse),
        Nfeature_list_dense=len(lists.dense),
        feature_list_dense_types=[feature.dtype for feature in lists.dense.values()],
        feature_list_sparse_types=list(lists.sparse.values()),
        feature_list_ragged_value_types=list(lists.ragged.values()),
        feature_list_ragged_split_types=lists.split_types,
        feature_list_dense_shapes=[feature.shape for feature in lists.dense.values()],
    )
    *sparse, dense, values, splits = parsed[:6]
    found = context.results(dense, sparse, _matrices(values, splits, records.shape.rank == 0))
    *sparse, dense, lengths, values, outer, inner = parsed[6:]
    sequences = lists.results(dense, sparse, _matrices(values, inner), outer)
    return context.unbatched(found, records), lists.unbatched(sequences, records), dict(zip(lists.dense, lengths))


@public("io")
def parse_single_sequence_example(
    serialized: Like,
    context_features: Features | None = None,
    sequence_features: Features | None = None,
    example_name: Like = None,
    name: Name = None,
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Read one serialized `SequenceExample`. Return its context and its feature lists, with no batch axis."""
    record = _one(serialized, "parse_single_sequence_example")
    return parse_sequence_example(record, context_features, sequence_features, example_name)[:2]
