"""The op that reads `Example` records in protobuf's JSON form."""

import numpy as np
from google.protobuf import json_format

from oprack.errors import InvalidArgumentError
from oprack.pack import Array, define
from oprack_parsing.messages import MESSAGES

decode = define(
    "DecodeJSONExample(json_examples: string) -> binary_examples: string",
    "Turns each Example from protobuf's JSON form into its binary form.",
)
decode.check(lambda json_examples: json_examples.shape)


@decode.kernel
def decode_kernel(json_examples: Array) -> Array:
    records = []
    for at, text in enumerate(json_examples.ravel().tolist()):
        try:
            example = json_format.Parse(text.decode("utf-8-sig"), MESSAGES["Example"]())
        except (json_format.ParseError, UnicodeDecodeError) as error:
            raise InvalidArgumentError(f"json_examples[{at}] is not an Example in JSON: {error}") from None
        records.append(example.SerializeToString(deterministic=True))
    return np.fromiter(records, object, len(records)).reshape(json_examples.shape)
