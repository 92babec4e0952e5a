"""`Example` and its relatives, the records that the parsing ops read."""

from typing import Any

from oprack.pack import export
from oprack_parsing.formats.schema import build_messages

_SCHEMA = {
    "BytesList": "1 value: list[bytes]",
    "FloatList": "1 value: list[float]",
    "Int64List": "1 value: list[int64]",
    "Feature": "1 bytes_list: BytesList in kind; 2 float_list: FloatList in kind; 3 int64_list: Int64List in kind",
    "Features": "1 feature: map[string, Feature]",
    "FeatureList": "1 feature: list[Feature]",
    "FeatureLists": "1 feature_list: map[string, FeatureList]",
    "Example": "1 features: Features",
    "SequenceExample": "1 context: Features; 2 feature_lists: FeatureLists",
}
_DOCS = {
    "BytesList": "A feature's strings, in `value`.",
    "FloatList": "A feature's float32 numbers, in `value`.",
    "Int64List": "A feature's integers, in `value`.",
    "Feature": "One of `bytes_list`, `float_list` and `int64_list`.",
    "Features": "Features by name, in the map `feature`.",
    "FeatureList": "A feature for each step of a sequence, in `feature`.",
    "FeatureLists": "Feature lists by name, in the map `feature_list`.",
    "Example": "A record of named `features`, whose bytes `io.parse_example` reads.",
    "SequenceExample": "A record of a `context` and `feature_lists`, whose bytes `io.parse_sequence_example` reads.",
}

MESSAGES: dict[str, Any] = build_messages("tensorflow", _SCHEMA)
for _name, _message in MESSAGES.items():
    _message.__module__ = "oprack_parsing.messages"  # With the name below, this lets pickle find the class.
    _message.__doc__ = _DOCS[_name]
    globals()[_name] = export(f"train.{_name}")(_message)
