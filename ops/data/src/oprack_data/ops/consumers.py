"""Ops that turn a dataset into tensors, a file or a table."""

from __future__ import annotations

from contextlib import closing
from itertools import islice
from typing import Any

import numpy as np

import oprack
from oprack import raw_ops
from oprack.pack import Array, define, require
from oprack.pack.runtime import Call, adopt
from oprack_data.ops.definition import CAPTURES, INPUT, META, TYPES, Arguments
from oprack_data.ops.iterators import check_element, runs_pipeline
from oprack_data.runtime.files import PartialFile
from oprack_data.runtime.iterator import require_shapes
from oprack_data.runtime.packing import PLAIN, Scalars
from oprack_data.runtime.pipeline import MOST_ITEMS, pipeline_in

cardinality = define(
    f"DatasetCardinality({INPUT}; cardinality_options: bytes = '') -> cardinality: int64",
    "Returns the number of elements without reading them: -1 if it is endless, and -2 if it is unknown.",
)
cardinality.check(lambda: ())
cardinality.kernel(lambda input_dataset: pipeline_in(input_dataset, "input_dataset").cardinality)
cardinality.not_differentiable()

reduce = runs_pipeline(
    f"ReduceDataset({INPUT}, initial_state: *Tstate, {CAPTURES}; f: func, {TYPES},"
    f" use_inter_op_parallelism: bool = True, {META}) -> components: *output_types",
    "Replaces a state with a function of it and each element, and returns the last.",
)
reduce.check(check_element)


@reduce.kernel(widen=False)
def reduce_kernel(*inputs: Any, call: Call) -> list[Array]:
    args = Arguments(call, inputs)
    source, state = args.dataset(), args["initial_state"]
    require(list(args["Tstate"]) == list(args.dtypes), f"the state is {list(args['Tstate'])}, unlike output_types")
    step = args.function("f", [*args.dtypes, *source.dtypes], args.dtypes)
    with closing(iter(source)) as elements:
        for element in elements:
            state = step([*state, *element])
    return list(require_shapes(state, args.shapes))


single = runs_pipeline(
    f"DatasetToSingleElement(dataset: variant; {TYPES}, {META}) -> components: *output_types",
    "Returns the element of a dataset that has exactly one.",
)
single.check(check_element)


@single.kernel(widen=False)
def single_kernel(*inputs: Any, call: Call) -> list[Array]:
    args = Arguments(call, inputs)
    source = args.dataset("dataset")
    require(list(source.dtypes) == list(args.dtypes), f"output_types is {list(args.dtypes)}, but it is {source}")
    with closing(iter(source)) as elements:
        found = list(islice(elements, 2))
    require(len(found) == 1, f"the dataset must have one element, but has {'more' if found else 'none'}")
    return list(require_shapes(found[0], args.shapes))


to_records = runs_pipeline(
    f"DatasetToTFRecord({INPUT}, filename: string, compression_type: string)",
    "Writes a dataset of strings as a TFRecord file.",
)


@to_records.kernel
def to_records_kernel(*inputs: Any, call: Call) -> None:
    args = Arguments(call, inputs)
    source, _ = args.dataset(), args.scalar("filename")
    require(list(source.dtypes) == [oprack.string], f"the input must give strings, but is {source}")
    (path,), compression = args.paths("filename", write=True), args.compression()
    with closing(source.open_as(Scalars(oprack.string))) as cursor, closing(PartialFile(path, compression)) as file:
        while records := cursor.pull(MOST_ITEMS):
            for record in records:
                file.write(record)
        file.commit()


to_table = runs_pipeline(
    "InitializeTableFromDataset(table_handle: resource, dataset: variant)",
    "Fills a lookup table from a dataset of scalar keys and values.",
)


@to_table.kernel
def to_table_kernel(table_handle: Array, dataset: Array) -> None:
    source = pipeline_in(dataset, "dataset")
    require(len(source.dtypes) == 2, f"each element must be a key and a value, but the input is {source}")
    pairs = [require_shapes(element, [(), ()]) for element in source]
    keys, values = map(adopt, PLAIN.batch(pairs) or [np.empty(0)] * 2, source.dtypes)
    raw_ops.InitializeTableV2(table_handle=adopt(table_handle, oprack.resource), keys=keys, values=values)
