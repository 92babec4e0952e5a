"""Ops that choose each element from one of their inputs."""

from collections.abc import Callable

import numpy as np

from oprack import Tensor, raw_ops
from oprack.pack import (
    ANY,
    NUMBERS,
    REALS,
    Array,
    Checked,
    Ints,
    Spec,
    broadcast_shapes,
    define,
    elementwise,
    larger,
    require,
    require_same_shape,
    smaller,
)
from oprack_math._numerics import LARGEST, SMALLEST, bits_of, complex_from
from oprack_math._rules import masked


def choose(condition: Array, t: Array, e: Array) -> Array:
    if condition.size < 4096 or t.dtype.kind in "Oc":
        return np.where(condition, t, e)
    # np.where branches on each element, which is several times slower on a mask with no pattern.
    t_bits, e_bits = bits_of(t), bits_of(e)
    bits = (t_bits ^ e_bits) * condition
    bits ^= e_bits
    return bits.view(t.dtype)


def _unless(condition: Tensor, grad: Tensor) -> Tensor:
    return raw_ops.SelectV2(condition=condition, t=0, e=grad)


select_v2 = define(
    "SelectV2(condition: bool, t: T, e: T) -> output: T",
    "Takes t where the condition holds and e elsewhere; all three broadcast.",
    broadcasts=True,
    T=ANY,
)
select_v2.check(lambda condition, t, e: broadcast_shapes(condition=condition.shape, t=t.shape, e=e.shape))
select_v2.kernel(choose, widen=False)
select_v2.on_sizes(lambda condition, t, e: np.where(condition, t, e))
select_v2.gradient("t")(lambda grad, condition: _share(condition, grad, True))
select_v2.gradient("e")(lambda grad, condition: _share(condition, grad, False))

select = define(
    "Select(condition: bool, x: T, y: T) -> output: T",
    "Takes x where the condition holds and y elsewhere; a vector condition chooses whole rows.",
    T=ANY,
)
select.kernel(lambda condition, x, y, aligned: choose(condition.reshape(aligned), x, y), widen=False)
select.gradient("x")(lambda grad, condition: raw_ops.Select(condition=condition, x=grad, y=raw_ops.ZerosLike(x=grad)))
select.gradient("y")(lambda grad, condition: raw_ops.Select(condition=condition, x=raw_ops.ZerosLike(x=grad), y=grad))


def _share(condition: Tensor, grad: Tensor, side: bool) -> Tensor:
    zero = 0 if grad.dtype.is_floating or grad.dtype.is_complex else raw_ops.ZerosLike(x=grad)
    return raw_ops.SelectV2(condition=condition, t=grad if side else zero, e=zero if side else grad)


@select.check
def check_select(condition: Spec, x: Spec, y: Spec) -> Checked:
    shape = require_same_shape(x=x, y=y)
    require(
        condition.shape in ((), shape[:1], shape),
        f"condition must be a scalar, or match x's shape {list(shape)} or its first size, not {list(condition.shape)}",
    )
    return Checked(shape, aligned=condition.shape + (1,) * (x.rank - condition.rank))


maximum = elementwise("Maximum(x: T, y: T) -> z: T", "Takes the larger, or NaN if either is.", LARGEST.of_two, T=REALS)
maximum.on_sizes(lambda x, y: np.frompyfunc(larger, 2, 1)(x, y))
maximum.gradient("x")(lambda grad, x, y: masked(x >= y, grad))
maximum.gradient("y")(lambda grad, x, y: _unless(x >= y, grad))

minimum = elementwise(
    "Minimum(x: T, y: T) -> z: T", "Takes the smaller, or NaN if either is.", SMALLEST.of_two, T=REALS
)
minimum.on_sizes(lambda x, y: np.frompyfunc(smaller, 2, 1)(x, y))
minimum.gradient("x")(lambda grad, x, y: masked(x <= y, grad))
minimum.gradient("y")(lambda grad, x, y: _unless(x <= y, grad))

clip = define(
    "ClipByValue(t: T, clip_value_min: T, clip_value_max: T) -> output: T",
    "Limits each element, or each part of a complex one, to a range; the lower bound wins if they cross.",
    broadcasts=True,
    T=NUMBERS,
)


@clip.check
def check_clip(t: Spec, clip_value_min: Spec, clip_value_max: Spec) -> Ints:
    for name, bound in (("clip_value_min", clip_value_min), ("clip_value_max", clip_value_max)):
        require(
            bound.shape in ((), t.shape),
            f"{name} must be a scalar or have t's shape {list(t.shape)}, not {list(bound.shape)}",
        )
    return t.shape


@clip.kernel
def clip_kernel(t: Array, low: Array, high: Array, /) -> Array:
    if t.dtype.kind == "c":
        return complex_from(clip_kernel(t.real, low.real, high.real), clip_kernel(t.imag, low.imag, high.imag))
    if low.ndim or high.ndim or not low <= high:
        return LARGEST.of_two(SMALLEST.of_two(t, high), low)
    clipped = t.clip(low, high)
    if low == 0:
        clipped += low  # Raises -0 to a bound of +0.
    return clipped


def _clip_gradient(rule: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def gradient(*tensors: Tensor) -> Tensor:
        dtype = tensors[0].dtype
        if not dtype.is_complex:
            return rule(*tensors)
        real, imag = (
            rule(*(part(input=z, Tout=dtype.real_dtype) for z in tensors)) for part in (raw_ops.Real, raw_ops.Imag)
        )
        return raw_ops.Complex(real=real, imag=imag, Tout=dtype)

    return gradient


clip.gradient("t")(_clip_gradient(lambda grad, t, low, high: _unless((t < low) | (t > high), grad)))
clip.gradient("clip_value_min")(_clip_gradient(lambda grad, t, low, high: masked((t < low) | (high < low), grad)))
clip.gradient("clip_value_max")(_clip_gradient(lambda grad, t, low, high: masked((t > high) & (high >= low), grad)))
