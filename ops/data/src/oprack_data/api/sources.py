"""The layer of `Dataset` that starts pipelines, or joins several."""

from __future__ import annotations

import builtins
import functools
import os
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import oprack
from oprack import raw_ops
from oprack.pack import cast, structure
from oprack.pack.api import DTypeLike, Like, Name, known
from oprack.pack.structure import TensorSpec
from oprack_data.api.base import DatasetBase, int64, require_dataset, seeds, wrap
from oprack_data.api.generator import Generating, signature_of
from oprack_data.api.structure import Nest, Structure, encoded

if TYPE_CHECKING:
    from oprack_data.api.dataset import Dataset


def as_paths(paths: Like) -> oprack.Tensor:
    """Convert a path, or a list of them, to a vector of strings."""
    plain = structure.map_structure(lambda path: os.fsencode(path) if isinstance(path, os.PathLike) else path, paths)
    tensor = oprack.convert_to_tensor(plain, dtype_hint=oprack.string)
    if tensor.dtype != oprack.string:
        raise TypeError(f"file names must be strings, not {tensor.dtype.name}")
    return raw_ops.Reshape(tensor=tensor, shape=[-1])


class Sources(DatasetBase):
    @staticmethod
    def from_tensors(tensors: Nest, name: Name = None) -> Dataset:
        """Return a dataset whose one element is a nest of tensors."""
        gives, components = encoded(tensors)
        return wrap(raw_ops.TensorDataset(components=components, output_shapes=gives.shapes), gives)

    @staticmethod
    def from_tensor_slices(tensors: Nest, name: Name = None) -> Dataset:
        """Return a dataset with an element for each row of a nest of tensors, whose first sizes must be equal."""
        whole, leaves = Structure.of(tensors)
        gives, components = whole.unbatched(), whole.encode_rows(leaves)
        if not components:
            raise ValueError("there must be at least one tensor to slice")
        if len(sizes := {tensor.shape[0] for tensor in components} - {None}) > 1:
            raise ValueError(f"the tensors to slice must have the same first size, but have {sorted(sizes)}")
        return wrap(raw_ops.TensorSliceDataset(components=components, output_shapes=gives.shapes), gives)

    @staticmethod
    def from_generator(
        generator: Callable[..., Iterable[Any]],
        output_types: Nest = None,
        output_shapes: Nest = None,
        args: Sequence[Like] | None = None,
        output_signature: Nest = None,
        name: Name = None,
    ) -> Dataset:
        """Return a dataset of what `generator(*args)` yields, called anew for each pass with NumPy arguments.

        Describe the elements with `output_signature`, a nest of specs, or with nests of dtypes and shapes.
        """
        walk = Generating(generator, signature_of(output_types, output_shapes, output_signature))
        handle = raw_ops.GeneratorDataset(
            init_func_other_args=[oprack.convert_to_tensor(arg) for arg in (() if args is None else args)],
            next_func_other_args=[],
            finalize_func_other_args=[],
            init_func=walk.start,
            next_func=walk.step,
            finalize_func=walk.finish,
            **walk.gives.attrs,
        )
        return wrap(handle, walk.gives)

    @staticmethod
    def range(*args: Like, output_type: DTypeLike = oprack.int64, name: Name = None) -> Dataset:
        """Return the numbers that Python's `range` has for these arguments."""
        if not 1 <= len(args) <= 3:
            raise ValueError(f"range takes a stop, or a start, a stop and perhaps a step, not {len(args)} numbers")
        start, stop, step = map(int64, (0, *args, 1) if len(args) == 1 else (*args, 1)[:3])
        gives = Structure(TensorSpec((), output_type))
        return wrap(raw_ops.RangeDataset(start=start, stop=stop, step=step, **gives.attrs), gives)

    @staticmethod
    def counter(start: Like = 0, step: Like = 1, dtype: DTypeLike = oprack.int64, name: Name = None) -> Dataset:
        """Count from `start` for ever."""
        start, step = (oprack.convert_to_tensor(value, dtype) for value in (start, step))
        return Sources.from_tensors(0).repeat().scan(start, lambda count, _: (count + step, count))

    @staticmethod
    def random(seed: Like = None, rerandomize_each_iteration: bool | None = None, name: Name = None) -> Dataset:
        """Return endless random int64 numbers below 2**32: the same in each pass, unless they are rerandomized."""
        gives = Structure(TensorSpec((), oprack.int64))
        handle = raw_ops.RandomDatasetV2(
            **seeds(seed),
            seed_generator=raw_ops.DummySeedGenerator(),
            rerandomize_each_iteration=bool(rerandomize_each_iteration),
            **gives.attrs,
        )
        return wrap(handle, gives)

    @staticmethod
    def list_files(file_pattern: Like, shuffle: bool | None = None, seed: Like = None, name: Name = None) -> Dataset:
        """Return the paths that match one or more patterns: shuffled, unless `shuffle` is False. There must be some."""
        patterns = as_paths(file_pattern)
        paths = raw_ops.MatchingFiles(pattern=patterns)
        count = raw_ops.Size(input=paths, out_type=oprack.int64)
        raw_ops.Assert(condition=count > 0, data=["No files matched pattern:", patterns], summarize=10)
        dataset = Sources.from_tensor_slices(paths)
        return dataset.shuffle(count, seed) if shuffle or shuffle is None else dataset

    @staticmethod
    def zip(*args: Nest, datasets: Nest = None, name: Name = None) -> Dataset:
        """Join an element of each dataset into one, nested as the datasets are, until the shortest ends."""
        if bool(args) == (datasets is not None):
            raise TypeError("zip takes some datasets, or one nest of them")
        nest = datasets if not args else args[0] if len(args) == 1 else args
        leaves, treedef = structure.flatten(nest, is_leaf=lambda item: isinstance(item, list))
        inputs = [require_dataset(leaf, "each input of zip (in a tuple or a dict, not a list)") for leaf in leaves]
        gives = Structure(treedef.unflatten([each.element_spec for each in inputs]))
        return wrap(raw_ops.ZipDataset(input_datasets=[each._handle for each in inputs], **gives.attrs), gives, inputs)

    def concatenate(self, dataset: Dataset, name: Name = None) -> Dataset:
        """Return these elements and then another dataset's, which must have the same structure and types."""
        gives = self._structure.widened(require_dataset(dataset, "dataset")._structure, "concatenated datasets")
        handle = raw_ops.ConcatenateDataset(input_dataset=self._handle, another_dataset=dataset._handle, **gives.attrs)
        return wrap(handle, gives, [self, dataset])

    @staticmethod
    def choose_from_datasets(
        datasets: Sequence[Dataset], choice_dataset: Dataset, stop_on_empty_dataset: bool = True
    ) -> Dataset:
        """Take each element from the dataset whose index `choice_dataset` gives, as an int64 scalar.

        When a chosen dataset is used up, it stops or else skips that choice.
        """
        inputs = [require_dataset(each, "each of datasets") for each in datasets]
        if not inputs:
            raise ValueError("datasets must not be empty")
        choices = require_dataset(choice_dataset, "choice_dataset").element_spec
        if not isinstance(choices, TensorSpec) or not choices.is_compatible_with(TensorSpec((), oprack.int64)):
            raise TypeError(f"choice_dataset must have int64 scalars, not {choices}")
        gives = functools.reduce(lambda a, b: a.widened(b, "the datasets"), [each._structure for each in inputs])
        handle = raw_ops.DirectedInterleaveDataset(
            selector_input_dataset=choice_dataset._handle,
            data_input_datasets=[each._handle for each in inputs],
            stop_on_empty_dataset=stop_on_empty_dataset,
            **gives.attrs,
        )
        return wrap(handle, gives, [choice_dataset, *inputs])

    @staticmethod
    def sample_from_datasets(
        datasets: Sequence[Dataset],
        weights: Like = None,
        seed: Like = None,
        stop_on_empty_dataset: bool = False,
        rerandomize_each_iteration: bool | None = None,
    ) -> Dataset:
        """Take each element from a dataset chosen at random, by `weights`: a vector, or a dataset of vectors."""
        datasets = list(datasets)
        if not isinstance(weights, DatasetBase):
            weights = oprack.convert_to_tensor([1.0] * len(datasets) if weights is None else weights)
            if not datasets or not weights.shape.is_compatible_with([len(datasets)]):
                raise ValueError(f"there are {len(datasets)} datasets, and weights has shape {weights.shape}")
            if not weights.dtype.is_floating:
                raise TypeError(f"weights must be floats, not {weights.dtype.name}")
            if (values := known(weights)) is not None:
                if not (any(values) and all(0 <= value < float("inf") for value in values)):
                    raise ValueError(f"weights must be finite and not negative, and not all 0: {values}")
                # One that is never chosen would never be used up, and a pass would wait for it for ever.
                datasets = [dataset for dataset, value in builtins.zip(datasets, values) if value]
                weights = oprack.constant([value for value in values if value], weights.dtype)
            if len(datasets) == 1:
                return datasets[0]
            weights = Sources.from_tensors(weights).repeat()

        def choose(weights: oprack.Tensor, seed: oprack.Tensor) -> oprack.Tensor:
            logits = raw_ops.Reshape(tensor=raw_ops.Log(x=weights), shape=[1, -1])
            choice = raw_ops.StatelessMultinomial(logits=logits, num_samples=1, seed=seed)
            return raw_ops.Reshape(tensor=cast(choice, oprack.int64), shape=oprack.constant([], oprack.int32))

        choices = Sources.zip(weights, Sources.random(seed, rerandomize_each_iteration).batch(2)).map(choose)
        return Sources.choose_from_datasets(datasets, choices, stop_on_empty_dataset)
