"""Reading, writing, decoding and encoding."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from oprack import Tensor, convert_to_tensor, raw_ops, string
from oprack_compat._naming import forward, public
from oprack_compat._tensors import Like, Name

forward("DecodeBase64", "decode_base64(input)", "io")
forward("EncodeBase64", "encode_base64(input, pad=False)", "io")
forward("ParseTensor", "parse_tensor(serialized, out_type)", "io")
forward("SerializeTensor", "serialize_tensor(tensor)", "io")
forward("DecodeWav", "decode_wav(contents, desired_channels=-1, desired_samples=-1)", "audio")
forward("EncodeWav", "encode_wav(audio, sample_rate)", "audio")


@public("io")
def decode_raw(
    input_bytes: Like, out_type: Any, little_endian: bool = True, fixed_length: Like = None, name: Name = None
) -> Tensor:
    if fixed_length is None:
        return raw_ops.DecodeRaw(bytes=input_bytes, out_type=out_type, little_endian=little_endian)
    return raw_ops.DecodePaddedRaw(
        input_bytes=input_bytes, fixed_length=fixed_length, out_type=out_type, little_endian=little_endian
    )


@public("io")
class FixedLenFeature(NamedTuple):
    """A feature of an `Example` that has one shape, and must be there unless it has a default."""

    shape: Any
    dtype: Any
    default_value: Any = None


@public("io")
def parse_example(
    serialized: Like, features: Mapping[str, FixedLenFeature], example_names: Like = None, name: Name = None
) -> dict[str, Tensor]:
    if not features or not all(isinstance(feature, FixedLenFeature) for feature in features.values()):
        raise ValueError(f"features must map names to FixedLenFeature, not be {features!r}")
    keys, nothing = sorted(features), convert_to_tensor([], string)
    parsed = raw_ops.ParseExampleV2(
        serialized=serialized,
        names=nothing if example_names is None else example_names,
        sparse_keys=nothing,
        dense_keys=keys,
        ragged_keys=nothing,
        dense_defaults=[_default(*features[key]) for key in keys],
        num_sparse=0,
        sparse_types=[],
        ragged_value_types=[],
        ragged_split_types=[],
        dense_shapes=[features[key].shape for key in keys],
    )
    return dict(zip(keys, parsed.dense_values))


def _default(shape: Any, dtype: Any, value: Any) -> Tensor:
    if value is None:
        return convert_to_tensor([], dtype)
    return raw_ops.Reshape(tensor=convert_to_tensor(value, dtype), shape=shape)


@public("io")
def parse_single_example(
    serialized: Like, features: Mapping[str, FixedLenFeature], example_names: Like = None, name: Name = None
) -> dict[str, Tensor]:
    serialized = convert_to_tensor(serialized)
    if serialized.ndim:
        raise ValueError(f"parse_single_example takes one string, not {serialized.shape}; use parse_example")
    return parse_example(serialized, features, example_names)
