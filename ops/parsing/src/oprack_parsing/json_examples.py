"""The op that reads `Example` records in protobuf's JSON form."""

import binascii
import json
import re
from codecs import BOM_UTF8
from typing import Any

import numpy as np
from google.protobuf import json_format

from oprack.errors import InvalidArgumentError
from oprack.pack import Array, define
from oprack_parsing.messages import MESSAGES

# An object is a tuple of pairs. A bare NaN or Infinity is None, which no list takes.
_read_json = json.JSONDecoder(object_pairs_hook=tuple, parse_constant=lambda name: None).decode
_INTEGER = re.compile(r"-?[0-9]{1,18}").fullmatch
_BASE64 = re.compile(r"(?:[A-Za-z0-9+/]{4})*+(?:[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]=)?").fullmatch

decode = define(
    "DecodeJSONExample(json_examples: string) -> binary_examples: string",
    "Turns each Example from protobuf's JSON form into its binary form.",
)
decode.check(lambda json_examples: json_examples.shape)


def _fill(feature: Any, kind: str, values: list[Any]) -> bool:
    """Say whether the values are written as protobuf writes them, and so have been stored."""
    types = set(map(type, values))
    if kind in ("floatList", "float_list") and types <= {float, int} and max(map(abs, values)) < 3e38:
        feature.float_list.value.extend(values)
    elif kind in ("int64List", "int64_list") and types <= {str, int} and all(map(_INTEGER, map(str, values))):
        feature.int64_list.value.extend(map(int, values))
    elif kind in ("bytesList", "bytes_list") and types == {str} and all(map(_BASE64, values)):
        feature.bytes_list.value.extend(map(binascii.a2b_base64, values))
    else:
        return False
    return True


def _usual_example(text: str) -> Any:
    """Return the Example, or None if it needs protobuf's own parser, which takes every form and is far slower."""
    example = MESSAGES["Example"]()
    try:
        match _read_json(text):
            case tuple([("features", tuple([("feature", tuple(entries))]))]) if entries:
                features = example.features.feature
            case _:
                return None
        for key, feature in entries:
            match feature:
                case tuple([(kind, tuple([("value", list(values))]))]) if values:
                    if not _fill(features[key], kind, values):
                        return None
                case _:
                    return None
    except (ValueError, RecursionError):
        return None
    return example if len(features) == len(entries) else None


@decode.kernel
def decode_kernel(json_examples: Array) -> Array:
    records = []
    for at, text in enumerate(json_examples.ravel().tolist()):
        try:
            decoded = text.removeprefix(BOM_UTF8).decode()
            example = _usual_example(decoded) or json_format.Parse(decoded, MESSAGES["Example"]())
        except (json_format.ParseError, UnicodeDecodeError) as error:
            raise InvalidArgumentError(f"json_examples[{at}] is not an Example in JSON: {error}") from None
        records.append(example.SerializeToString(deterministic=True))
    return np.fromiter(records, object, len(records)).reshape(json_examples.shape)
