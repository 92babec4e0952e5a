"""The layer of `Dataset` that works on elements one by one."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

import oprack
from oprack import Tensor, raw_ops
from oprack.pack import cast
from oprack.pack.api import Like, Name
from oprack.pack.structure import TensorSpec
from oprack_data.api.base import DatasetSpec, int64, require_dataset, seeds
from oprack_data.api.sources import Sources
from oprack_data.api.structure import (
    Nest,
    Structure,
    Traced,
    UserFunction,
    as_arguments,
    encoded,
    trace,
    trace_fold,
    trace_scalar,
)
from oprack_data.runtime.pipeline import AUTOTUNE

if TYPE_CHECKING:
    from oprack_data.api.dataset import Dataset

_PRIOR_COUNT = 10.0  # How often each class counts as seen before the first element, so that no share is 0.


def ordering(deterministic: bool | None) -> str:
    return "default" if deterministic is None else "true" if deterministic else "false"


def trace_dataset(function: UserFunction, takes: Structure, name: str) -> tuple[Traced, Structure]:
    """Trace a function that must return a dataset, and return the structure of that one's elements too."""
    traced = trace(function, takes, lambda returned: encoded(require_dataset(returned, f"the result of {name}")))
    spec: DatasetSpec = traced.results.spec
    return traced, Structure(spec.element_spec)


class Transforms(Sources):
    def map(
        self,
        map_func: UserFunction,
        num_parallel_calls: Like = None,
        deterministic: bool | None = None,
        synchronous: bool | None = None,
        use_unbounded_threadpool: bool = False,
        name: Name = None,
    ) -> Dataset:
        """Apply a function, which is traced once, to each element. A tuple's items are separate arguments.

        With `num_parallel_calls`, a number or `AUTOTUNE`, calls overlap. They keep their order unless `deterministic`
        is False.
        """
        if synchronous and num_parallel_calls is not None:
            raise ValueError("a map that is synchronous cannot have num_parallel_calls")
        return self._map(trace(map_func, self._structure), num_parallel_calls, deterministic)

    def _map(self, traced: Traced, calls: Like = None, deterministic: bool | None = None) -> Dataset:
        arguments: dict[str, Any] = {"f": traced.function, "other_arguments": traced.captures}
        op: Any = raw_ops.MapDataset if calls is None else raw_ops.ParallelMapDatasetV2
        if calls is not None:
            arguments |= {"num_parallel_calls": int64(calls), "deterministic": ordering(deterministic)}
        return self._then(op, traced.results, preserve_cardinality=True, **arguments)

    def flat_map(self, map_func: UserFunction, name: Name = None) -> Dataset:
        """Make a dataset of each element with `map_func`, and walk those one after another."""
        traced, gives = trace_dataset(map_func, self._structure, "map_func")
        return self._then(raw_ops.FlatMapDataset, gives, f=traced.function, other_arguments=traced.captures)

    def interleave(
        self,
        map_func: UserFunction,
        cycle_length: Like = None,
        block_length: Like = None,
        num_parallel_calls: Like = None,
        deterministic: bool | None = None,
        name: Name = None,
    ) -> Dataset:
        """Make a dataset of each element, and take `block_length` elements from each of `cycle_length` in turn.

        By default blocks have one element, and the cycle's length follows the number of cores. With
        `num_parallel_calls`, that many of the datasets are read at a time, ahead of need.
        """
        traced, gives = trace_dataset(map_func, self._structure, "map_func")
        arguments = {
            "f": traced.function,
            "other_arguments": traced.captures,
            "cycle_length": int64(AUTOTUNE if cycle_length is None else cycle_length),
            "block_length": int64(1 if block_length is None else block_length),
        }
        if num_parallel_calls is None:
            return self._then(raw_ops.InterleaveDataset, gives, **arguments)
        return self._then(
            raw_ops.ParallelInterleaveDatasetV4,
            gives,
            **arguments,
            buffer_output_elements=int64(AUTOTUNE),
            prefetch_input_elements=int64(AUTOTUNE),
            num_parallel_calls=int64(num_parallel_calls),
            deterministic=ordering(deterministic),
        )

    def scan(self, initial_state: Nest, scan_func: UserFunction, name: Name = None) -> Dataset:
        """Map with a state: `scan_func(state, element)` returns the next state and the new element."""
        state, initial = encoded(initial_state)
        step, _ = trace_fold(scan_func, state, self._structure, "scan_func", has_output=True)
        return self._then(
            raw_ops.ScanDataset,
            Structure(step.results.spec[1]),
            initial_state=initial,
            f=step.function,
            other_arguments=step.captures,
            preserve_cardinality=True,
        )

    def filter(self, predicate: UserFunction, name: Name = None) -> Dataset:
        """Keep the elements for which `predicate` returns a true scalar."""
        test = trace_scalar(predicate, self._structure, oprack.bool, "predicate")
        return self._then(raw_ops.FilterDataset, predicate=test.function, other_arguments=test.captures)

    def take_while(self, predicate: UserFunction, name: Name = None) -> Dataset:
        """End before the first element for which `predicate` returns a false scalar."""
        test = trace_scalar(predicate, self._structure, oprack.bool, "predicate")
        return self._then(raw_ops.TakeWhileDataset, predicate=test.function, other_arguments=test.captures)

    def take(self, count: Like, name: Name = None) -> Dataset:
        """Keep the first `count` elements, or with -1 all."""
        return self._then(raw_ops.TakeDataset, count=int64(count))

    def skip(self, count: Like, name: Name = None) -> Dataset:
        """Drop the first `count` elements, or with -1 all."""
        return self._then(raw_ops.SkipDataset, count=int64(count))

    def shard(self, num_shards: Like, index: Like, name: Name = None) -> Dataset:
        """Keep each element whose position is `index`, modulo `num_shards`."""
        return self._then(raw_ops.ShardDataset, num_shards=int64(num_shards), index=int64(index))

    def repeat(self, count: Like = None, name: Name = None) -> Dataset:
        """Walk the dataset `count` times, or for ever."""
        return self._then(raw_ops.RepeatDataset, count=int64(-1 if count is None else count))

    def enumerate(self, start: Like = 0, name: Name = None) -> Dataset:
        """Pair each element with its int64 position, counted from `start`."""
        return Sources.zip(Sources.range(start, oprack.int64.max), self)

    def unique(self, name: Name = None) -> Dataset:
        """Drop each element that has come before. An element must be one int32, int64 or string tensor."""
        spec = self.element_spec
        if not isinstance(spec, TensorSpec) or spec.dtype not in (oprack.int32, oprack.int64, oprack.string):
            raise TypeError(f"unique needs elements that are one int32, int64 or string tensor, not {spec}")
        return self._then(raw_ops.UniqueDataset)

    def ignore_errors(self, log_warning: bool = False, name: Name = None) -> Dataset:
        """Drop the elements that fail, and with `log_warning` log each."""
        return self._then(raw_ops.IgnoreErrorsDataset, log_warning=log_warning)

    def shuffle(
        self, buffer_size: Like, seed: Like = None, reshuffle_each_iteration: bool | None = True, name: Name = None
    ) -> Dataset:
        """Draw each element at random from a buffer of the next `buffer_size`. As large as the dataset, it is uniform.

        Each pass has another order unless `reshuffle_each_iteration` is False. With a seed, the orders repeat from
        run to run.
        """
        return self._then(
            raw_ops.ShuffleDatasetV3,
            buffer_size=int64(buffer_size),
            **seeds(seed),
            seed_generator=raw_ops.DummySeedGenerator(),
            reshuffle_each_iteration=reshuffle_each_iteration is None or bool(reshuffle_each_iteration),
        )

    def prefetch(self, buffer_size: Like, name: Name = None) -> Dataset:
        """Prepare up to `buffer_size` elements on another thread, while the consumer works."""
        return self._then(raw_ops.PrefetchDataset, buffer_size=int64(AUTOTUNE if buffer_size is None else buffer_size))

    def cache(self, filename: Like = "", name: Name = None) -> Dataset:
        """Keep the elements of the first whole pass for all later ones: in memory, or in the file `filename`.cache."""
        filename = os.fsencode(filename) if isinstance(filename, os.PathLike) else filename
        return self._then(raw_ops.CacheDatasetV2, filename=filename, cache=raw_ops.DummyMemoryCache())

    def rejection_resample(
        self,
        class_func: UserFunction,
        target_dist: Like,
        initial_dist: Like = None,
        seed: Like = None,
        name: Name = None,
    ) -> Dataset:
        """Drop elements at random until their classes have the shares `target_dist`, and give (class, element) pairs.

        `class_func` returns an element's class, an int32 scalar. Without `initial_dist`, the shares that the classes
        have are counted on the way.
        """
        target = cast(oprack.convert_to_tensor(target_dist), oprack.float64)
        is_counted = initial_dist is None
        shares = target * 0 + (
            _PRIOR_COUNT if is_counted else cast(oprack.convert_to_tensor(initial_dist), target.dtype)
        )

        def judge(shares: Tensor, pair: tuple[Nest, Tensor]) -> tuple[Tensor, tuple[Tensor, Nest, Tensor]]:
            element, noise = pair
            label = oprack.convert_to_tensor(class_func(*as_arguments(element)))
            if is_counted:
                index = raw_ops.Reshape(tensor=label, shape=[1, 1])
                shares = raw_ops.TensorScatterAdd(
                    tensor=shares, indices=index, updates=oprack.constant([1], shares.dtype)
                )
            ratios = raw_ops.DivNoNan(x=target, y=shares)
            chance = raw_ops.GatherV2(params=ratios, indices=label, axis=0) / raw_ops.Max(input=ratios, axis=0)
            return shares, (label, element, cast(noise, oprack.float64) / 2**32 < chance)

        judged = Sources.zip(self, Sources.random(seed, True)).scan(shares, judge)
        return judged.filter(lambda _, __, is_kept: is_kept).map(lambda label, element, _: (label, element))
