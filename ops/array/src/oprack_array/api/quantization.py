"""`oprack.quantization`: mapping floats to a few evenly spaced levels, really or only in their rounding."""

from oprack import Tensor, convert_to_tensor, float32, raw_ops
from oprack.pack.api import DTypeLike, Like, Name, constant_axis, public, rank_of, with_shape


def _axis(x: Tensor, axis: int | None, caller: str) -> int:
    """To the ops, -1 means one range for the whole tensor."""
    return -1 if axis is None else axis if axis >= 0 else constant_axis(axis, rank_of(x, caller))


@public("quantization")
def quantize(
    input: Like,
    min_range: Like,
    max_range: Like,
    T: DTypeLike,
    mode: str = "MIN_COMBINED",
    round_mode: str = "HALF_AWAY_FROM_ZERO",
    name: Name = None,
    narrow_range: bool = False,
    axis: int | None = None,
    ensure_minimum_range: float = 0.01,
) -> tuple[Tensor, Tensor, Tensor]:
    """Map floats in a range, or in one for each index of `axis`, to the quantized type `T`.

    Also return the ends of the ranges that it used.
    """
    x = convert_to_tensor(input, dtype_hint=float32)
    return raw_ops.QuantizeV2(
        input=x,
        min_range=min_range,
        max_range=max_range,
        T=T,
        mode=mode,
        round_mode=round_mode,
        narrow_range=narrow_range,
        axis=_axis(x, axis, "quantize"),
        ensure_minimum_range=ensure_minimum_range,
    )


@public("quantization")
def dequantize(
    input: Like,
    min_range: Like,
    max_range: Like,
    mode: str = "MIN_COMBINED",
    name: Name = None,
    axis: int | None = None,
    narrow_range: bool = False,
    dtype: DTypeLike = float32,
) -> Tensor:
    """Map a quantized tensor back to floats in the range that `quantize` returned."""
    x = convert_to_tensor(input)
    return raw_ops.Dequantize(
        input=x,
        min_range=min_range,
        max_range=max_range,
        mode=mode,
        narrow_range=narrow_range,
        axis=_axis(x, axis, "dequantize"),
        dtype=dtype,
    )


@public("quantization")
def quantize_and_dequantize(
    input: Like,
    input_min: Like,
    input_max: Like,
    signed_input: bool = True,
    num_bits: int = 8,
    range_given: bool = False,
    round_mode: str = "HALF_TO_EVEN",
    name: Name = None,
    narrow_range: bool = False,
    axis: int | None = None,
) -> Tensor:
    """Round to the levels of an integer of `num_bits`, over the input's range or, if `range_given`, this one."""
    x = convert_to_tensor(input)
    return raw_ops.QuantizeAndDequantizeV2(
        input=x,
        input_min=input_min,
        input_max=input_max,
        signed_input=signed_input,
        num_bits=num_bits,
        range_given=range_given,
        round_mode=round_mode,
        narrow_range=narrow_range,
        axis=_axis(x, axis, "quantize_and_dequantize"),
    )


@public("quantization")
def quantize_and_dequantize_v2(
    input: Like,
    input_min: Like,
    input_max: Like,
    signed_input: bool = True,
    num_bits: int = 8,
    range_given: bool = False,
    round_mode: str = "HALF_TO_EVEN",
    name: Name = None,
    narrow_range: bool = False,
    axis: int | None = None,
) -> Tensor:
    """Apply `quantize_and_dequantize`, but pass no gradient to the values outside the range."""
    x = convert_to_tensor(input)
    return raw_ops.QuantizeAndDequantizeV4(
        input=x,
        input_min=input_min,
        input_max=input_max,
        signed_input=signed_input,
        num_bits=num_bits,
        range_given=range_given,
        round_mode=round_mode,
        narrow_range=narrow_range,
        axis=_axis(x, axis, "quantize_and_dequantize_v2"),
    )


@public("quantization")
def fake_quant_with_min_max_args(
    inputs: Like, min: float = -6, max: float = 6, num_bits: int = 8, narrow_range: bool = False, name: Name = None
) -> Tensor:
    """Round to `2 ** num_bits` levels, of which 0 is one, between two constants."""
    return raw_ops.FakeQuantWithMinMaxArgs(
        inputs=inputs, min=min, max=max, num_bits=num_bits, narrow_range=narrow_range
    )


@public("quantization")
def fake_quant_with_min_max_args_gradient(
    gradients: Like,
    inputs: Like,
    min: float = -6,
    max: float = 6,
    num_bits: int = 8,
    narrow_range: bool = False,
    name: Name = None,
) -> Tensor:
    """Return the gradient of the inputs of `fake_quant_with_min_max_args`."""
    return raw_ops.FakeQuantWithMinMaxArgsGradient(
        gradients=gradients, inputs=inputs, min=min, max=max, num_bits=num_bits, narrow_range=narrow_range
    )


@public("quantization")
def fake_quant_with_min_max_vars(
    inputs: Like, min: Like, max: Like, num_bits: int = 8, narrow_range: bool = False, name: Name = None
) -> Tensor:
    """Round to `2 ** num_bits` levels, of which 0 is one, between two scalars that can be trained."""
    return raw_ops.FakeQuantWithMinMaxVars(
        inputs=inputs, min=min, max=max, num_bits=num_bits, narrow_range=narrow_range
    )


@public("quantization")
def fake_quant_with_min_max_vars_gradient(
    gradients: Like,
    inputs: Like,
    min: Like,
    max: Like,
    num_bits: int = 8,
    narrow_range: bool = False,
    name: Name = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the gradients of the inputs and the ends of `fake_quant_with_min_max_vars`."""
    result = raw_ops.FakeQuantWithMinMaxVarsGradient(
        gradients=gradients, inputs=inputs, min=min, max=max, num_bits=num_bits, narrow_range=narrow_range
    )
    return _with_ends(result, [])


@public("quantization")
def fake_quant_with_min_max_vars_per_channel(
    inputs: Like, min: Like, max: Like, num_bits: int = 8, narrow_range: bool = False, name: Name = None
) -> Tensor:
    """Round to `2 ** num_bits` levels, of which 0 is one, with two ends for each index of the last axis."""
    return raw_ops.FakeQuantWithMinMaxVarsPerChannel(
        inputs=inputs, min=min, max=max, num_bits=num_bits, narrow_range=narrow_range
    )


@public("quantization")
def fake_quant_with_min_max_vars_per_channel_gradient(
    gradients: Like,
    inputs: Like,
    min: Like,
    max: Like,
    num_bits: int = 8,
    narrow_range: bool = False,
    name: Name = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the gradients of the inputs and the ends of `fake_quant_with_min_max_vars_per_channel`."""
    result = raw_ops.FakeQuantWithMinMaxVarsPerChannelGradient(
        gradients=gradients, inputs=inputs, min=min, max=max, num_bits=num_bits, narrow_range=narrow_range
    )
    return _with_ends(result, [None])


def _with_ends(gradients: tuple[Tensor, Tensor, Tensor], shape: list[None]) -> tuple[Tensor, Tensor, Tensor]:
    """A trace cannot prove the rank of the ends' gradients from inputs of unknown rank."""
    for end in gradients[1:]:
        with_shape(end, shape)
    return gradients
