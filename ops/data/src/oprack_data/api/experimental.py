"""The functions of `data.experimental`. Most return a function for `Dataset.apply`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import oprack
from oprack import Tensor, raw_ops
from oprack.pack.api import Like, Name, public
from oprack.pack.structure import TensorSpec
from oprack_data.api.base import int64, wrap
from oprack_data.api.batching import KEY
from oprack_data.api.dataset import Dataset
from oprack_data.api.readers import TFRecordDataset
from oprack_data.api.structure import Nest, Structure, UserFunction, encoded, trace, trace_fold, trace_scalar
from oprack_data.runtime.pipeline import AUTOTUNE

Transformation = Callable[[Dataset], Dataset]

experimental = public("data.experimental")


@experimental
def cardinality(dataset: Dataset) -> Tensor:
    """The same as `dataset.cardinality()`."""
    return dataset.cardinality()


@experimental
def assert_cardinality(expected_cardinality: Like) -> Transformation:
    """State a dataset's number of elements. A pass that finds another raises `FailedPreconditionError`."""
    return lambda dataset: dataset._then(raw_ops.AssertCardinalityDataset, cardinality=int64(expected_cardinality))


@experimental
def ignore_errors(log_warning: bool = False) -> Transformation:
    """Drop the elements that fail, as `Dataset.ignore_errors` does."""
    return lambda dataset: dataset.ignore_errors(log_warning)


@experimental
def from_list(elements: Sequence[Nest], name: Name = None) -> Dataset:
    """Return a dataset of these elements, whose shapes may differ."""
    if not isinstance(elements, list) or not elements:
        raise ValueError("elements must be a list that is not empty")
    structures, components = zip(*map(encoded, elements))
    gives = functools.reduce(lambda a, b: a if a.spec == b.spec else a.widened(b, "the elements"), structures)
    return wrap(raw_ops.ListDataset(tensors=[tensor for each in components for tensor in each], **gives.attrs), gives)


@experimental
class Reducer(NamedTuple):
    """How to fold a group: `init_func(key)` gives a state, `reduce_func(state, element)` the next, and
    `finalize_func(state)` the result."""

    init_func: UserFunction
    reduce_func: UserFunction
    finalize_func: UserFunction


@experimental
def group_by_reducer(key_func: UserFunction, reducer: Reducer) -> Transformation:
    """Fold the elements that have the same int64 key into one. The results come in the order of their keys."""

    def apply(dataset: Dataset) -> Dataset:
        traced = {
            "key": trace_scalar(key_func, dataset._structure, oprack.int64, "key_func"),
            "init": trace(reducer.init_func, KEY),
        }
        traced["reduce"], state = trace_fold(
            reducer.reduce_func, traced["init"].results, dataset._structure, "reduce_func"
        )
        traced["finalize"] = trace(reducer.finalize_func, state)
        return dataset._then(
            raw_ops.GroupByReducerDataset,
            traced["finalize"].results,
            **{f"{name}_func": each.function for name, each in traced.items()},
            **{f"{name}_func_other_arguments": each.captures for name, each in traced.items()},
        )

    return apply


@experimental
def parse_example_dataset(
    features: Mapping[str, Any], num_parallel_calls: Like = 1, deterministic: bool | None = None
) -> Transformation:
    """Parse vectors of serialized `Example`s into dicts of features, as `io.parse_example` does."""
    if not features:
        raise ValueError("features must not be empty")

    def apply(dataset: Dataset) -> Dataset:
        spec = dataset.element_spec
        if not isinstance(spec, TensorSpec) or not spec.is_compatible_with(TensorSpec([None], oprack.string)):
            raise TypeError(f"the elements must be vectors of strings, not {spec}")
        return dataset.map(lambda x: oprack.io.parse_example(x, features), num_parallel_calls, deterministic)

    return apply


def epochs(dataset: Dataset, count: int | None, shuffle: bool, buffer_size: int, seed: int | None) -> Dataset:
    dataset = dataset.shuffle(buffer_size, seed) if shuffle else dataset
    return dataset if count == 1 else dataset.repeat(count)


def with_label(features: dict[str, Any], label: str | None) -> Nest:
    if label is None:
        return features
    features = features.copy()
    value = features.pop(label)
    return features, value


@experimental
def make_batched_features_dataset(
    file_pattern: Like,
    batch_size: int,
    features: Mapping[str, Any],
    reader: Callable[..., Dataset] | None = None,
    label_key: str | None = None,
    reader_args: Sequence[Any] | None = None,
    num_epochs: int | None = None,
    shuffle: bool = True,
    shuffle_buffer_size: int = 10000,
    shuffle_seed: int | None = None,
    prefetch_buffer_size: int | None = None,
    reader_num_threads: int | None = None,
    parser_num_threads: int | None = None,
    sloppy_ordering: bool = False,
    drop_final_batch: bool = False,
) -> Dataset:
    """Read, shuffle, batch and parse the `Example`s in the files that match a pattern: by default, for ever.

    Each element is a dict of features, or with `label_key`, a pair of the others and that one.
    """
    if label_key is not None and label_key not in features:
        raise ValueError(f"label_key is {label_key!r}, but the features are {list(features)}")
    files, readers = Dataset.list_files(file_pattern, shuffle, shuffle_seed), reader_num_threads or 1
    read, ordered = reader or TFRecordDataset, not sloppy_ordering
    records = files.interleave(lambda path: read(path, *(reader_args or ())), readers, 1, readers, ordered)
    if records._structure.specs == Structure((TensorSpec((), oprack.string),) * 2).specs:
        records = records.map(lambda _, record: record)  # The reader gives keys too.
    records = epochs(records, num_epochs, shuffle, shuffle_buffer_size, shuffle_seed)
    batches = records.batch(batch_size, drop_final_batch or num_epochs is None)
    parsed = batches.map(
        lambda batch: with_label(oprack.io.parse_example(batch, features), label_key), parser_num_threads or 2, ordered
    )
    return parsed.prefetch(AUTOTUNE if prefetch_buffer_size is None else prefetch_buffer_size)
