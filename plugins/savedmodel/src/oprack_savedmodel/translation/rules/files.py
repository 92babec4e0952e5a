"""The ops that touch files."""

from collections.abc import Sequence

import numpy as np

from oprack import errors
from oprack.pack import require
from oprack.pack.runtime import adopt
from oprack_graph.ir import Graph, Node, Value
from oprack_savedmodel.formats.values import decode_dtype
from oprack_savedmodel.translation.access import Confined
from oprack_savedmodel.translation.step import Absent, Item, Step, rule

_FILE_OPS = {
    **{op: op for op in ("ReadFile", "WriteFile", "MatchingFiles", "SaveV2", "MergeV2Checkpoints", "PrintV2")},
    **{op: op for op in ("RestoreV2", "TextLineDataset", "CreateSummaryFileWriter")},
    **{op + v: op + v for op in ("TFRecordDataset", "FixedLengthRecordDataset", "CacheDataset") for v in ("", "V2")},
    **{op: op for op in ("CSVDataset", "CSVDatasetV2", "MatchingFilesDataset", "DatasetToTFRecord")},
    "InitializeTableFromTextFile": "InitializeTableFromTextFileV2",
    "InitializeTableFromTextFileV2": "InitializeTableFromTextFileV2",
}


def confined(step: Step) -> Node:
    """Run the op under the model's limits on files, whoever ends up running the graph."""
    values, inner = step.values(len(step.inputs)), Graph(step.source.name)
    inputs = [inner.input(value.dtype) for value in values]
    node = step._replace(graph=inner, inputs=inputs).add_as(_FILE_OPS[step.source.op])
    function = Confined(step.translator.access, inner.function(node.outputs, targets=[node]))
    attrs = {"f": function, "Tout": [value.dtype for value in node.outputs]}
    return step.graph.add("StatefulPartitionedCall", [values], attrs, step.source.name)


for _op, _current in _FILE_OPS.items():
    rule(_op, needs=[_current])(confined)


@rule("RestoreV2", needs=["RestoreV2"])
def restore(step: Step) -> Node | Sequence[Item]:
    """Take the model's own weights from its reader, which has the index open and may map them."""
    reader = step.translator.checkpoint
    prefix, keys, slices = map(_known_strings, step.values(3))
    if reader is None or keys is None or slices is None or prefix != [reader.prefix]:
        return confined(step)
    numbers = step.source.attrs["dtypes"].list.type if "dtypes" in step.source.attrs else []
    require(len(keys) == len(slices) == len(numbers), "RestoreV2: it needs one slice and one type for each name")

    def saved(key: str, part: str, number: int) -> Item:
        try:
            if reader.dtype(key) is not (dtype := decode_dtype(number)):
                raise errors.InvalidArgumentError(f"{reader.prefix}: {key!r} is {reader.dtype(key)}, not {dtype}")
            return step.graph.constant(adopt(reader.read(key, part), dtype))
        except errors.UnimplementedError as error:
            return Absent(error)

    return [*map(saved, keys, slices, numbers)]


def _known_strings(value: Value) -> list[str] | None:
    if value.constant is None or value.dtype.name != "string":
        return None
    return [text.decode(errors="surrogateescape") for text in np.asarray(value.constant).flat]
