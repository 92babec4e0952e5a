"""The protobuf messages that TensorBoard reads. An event holds a summary, which is a list of tagged values."""

from typing import Any, TypeAlias

from google.protobuf.message import DecodeError

from oprack import errors
from oprack.pack import export, provided

Message: TypeAlias = Any  # The classes are made at run time.

# Tags are declared as bytes, since a string tensor need not hold UTF-8. So are the messages that are only passed on.
_SCHEMA = {
    "Event": """
        1 wall_time: double; 2 step: int64; 3 file_version: string in what; 4 graph_def: bytes in what;
        5 summary: Summary in what
    """,
    "Summary": "1 value: list[Value]",
    "Value": """
        1 tag: bytes; 9 metadata: SummaryMetadata; 2 simple_value: float in value; 4 image: Image in value;
        5 histo: Histogram in value; 6 audio: Audio in value; 8 tensor: bytes in value
    """,
    "SummaryMetadata": """
        1 plugin_data: PluginData; 2 display_name: string; 3 summary_description: string; 4 data_class: int32
    """,
    "PluginData": "1 plugin_name: string; 2 content: bytes",
    "Image": "1 height: int32; 2 width: int32; 3 colorspace: int32; 4 encoded_image_string: bytes",
    "Audio": """
        1 sample_rate: float; 2 num_channels: int64; 3 length_frames: int64; 4 encoded_audio_string: bytes;
        5 content_type: string
    """,
    "Histogram": """
        1 min: double; 2 max: double; 3 num: double; 4 sum: double; 5 sum_squares: double;
        6 bucket_limit: list[double]; 7 bucket: list[double]
    """,
    "RunMetadata": "4 function_graphs: list[FunctionGraphs]",
    "FunctionGraphs": "2 pre_optimization_graph: GraphDef",
    "GraphDef": "1 node: list[NodeDef]",
    "NodeDef": "1 name: string; 2 op: string; 3 input: list[string]; 5 attr: map[string, AttrValue]",
    "AttrValue": "1 list: ListValue in value; 2 s: bytes in value",
    "ListValue": "7 shape: list[Shape]",
    "Shape": "2 dim: list[Dim]; 3 unknown_rank: bool",
    "Dim": "1 size: int64",
}
MESSAGES: dict[str, Any] = provided("format", "protobuf_schema")("tensorflow", _SCHEMA)
Event, Summary, Value = MESSAGES["Event"], MESSAGES["Summary"], MESSAGES["Value"]
SummaryMetadata = export("compat.v1.SummaryMetadata")(MESSAGES["SummaryMetadata"])


def parse(kind: str, data: bytes, argument: str, error: type[errors.OpError] = errors.InvalidArgumentError) -> Message:
    try:
        return MESSAGES[kind].FromString(data)
    except DecodeError:
        raise error(f"{argument} holds {data[:40]!r}, which is not a serialized {kind}") from None
