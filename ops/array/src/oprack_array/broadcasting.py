"""Ops that repeat a tensor, and the shape arithmetic of broadcasting."""

import numpy as np

from oprack import Tensor, raw_ops
from oprack.pack import (
    INDICES,
    Array,
    Checked,
    Ints,
    Spec,
    broadcast_shapes,
    define,
    require,
    shape_from,
    smaller,
    unbroadcast,
)
from oprack_array._common import per_axis

broadcast_to = define(
    "BroadcastTo(input: T, shape: static Tidx) -> output: T",
    "Repeats a tensor along new leading axes and those of size 1.",
    Tidx=INDICES,
)


@broadcast_to.check
def check_broadcast_to(input: Spec, shape: Array) -> Ints:
    target = shape_from("shape", shape)
    fits = broadcast_shapes(input=input.shape, shape=target) == target
    require(fits, f"input has shape {list(input.shape)}, which does not broadcast to {list(target)}")
    return target


@broadcast_to.kernel(widen=False)
def broadcast_to_kernel(input: Array, output_shape: Ints) -> Array:
    if input.shape == output_shape:
        return input
    output = np.empty(output_shape, input.dtype)
    output[...] = input
    return output


@broadcast_to.gradient("input")
def broadcast_to_gradient(grad: Tensor, input_shape: Ints) -> Tensor:
    return unbroadcast(grad, input_shape)


tile = define(
    "Tile(input: T, multiples: static Tmultiples) -> output: T",
    "Lays copies of a tensor end to end along each axis.",
    Tmultiples=INDICES,
)


@tile.check
def check_tile(input: Spec, multiples: Array) -> Checked:
    copies = per_axis("multiples", multiples, input)
    require(all(count >= 0 for count in copies), f"multiples cannot be negative: {copies}")
    return Checked([n * size for n, size in zip(copies, input.shape)], copies=tuple(copies))


@tile.kernel(widen=False)
def tile_kernel(input: Array, copies: Ints, output_shape: Ints) -> Array:
    if 0 in output_shape:
        return np.empty(output_shape, input.dtype)
    # From the last axis to the first, so that the largest copies move the longest runs.
    run = 1
    for size, count in zip(input.shape[::-1], copies[::-1]):
        run *= size
        if count > 1:
            input = input.reshape(-1, run).repeat(count, 0)
            run *= count
    return input.reshape(output_shape)


@tile.gradient("input")
def tile_gradient(grad: Tensor, input_shape: Ints, copies: Ints) -> Tensor:
    split = raw_ops.Reshape(tensor=grad, shape=[n for pair in zip(copies, input_shape) for n in pair])
    return raw_ops.Sum(input=split, axis=list(range(0, 2 * len(copies), 2)))


broadcast_args = define(
    "BroadcastArgs(s0: static T, s1: static T) -> r0: T", "Returns the shape that two shapes broadcast to.", T=INDICES
)


@broadcast_args.check
def check_broadcast_args(s0: Array, s1: Array) -> Checked:
    shape = broadcast_shapes(s0=shape_from("s0", s0), s1=shape_from("s1", s1))
    return Checked([len(shape)], shape=shape)


@broadcast_args.on_sizes
@broadcast_args.kernel
def broadcast_args_kernel(shape: Ints) -> Ints:
    return shape


gradient_args = define(
    "BroadcastGradientArgs(s0: static T, s1: static T) -> r0: T, r1: T",
    "Returns, for each of two shapes, the axes over which to sum a gradient to undo their broadcast.",
    T=INDICES,
)
gradient_args.not_differentiable()


@gradient_args.check
def check_gradient_args(s0: Array, s1: Array) -> Checked:
    a, b = shape_from("s0", s0), shape_from("s1", s1)
    rank = len(broadcast_shapes(s0=a, s1=b))
    padded = [() if a == b else (1,) * (rank - len(shape)) + shape for shape in (a, b)]
    # Counts the ones with no branch, since a trace would try both ways for each unknown size.
    return Checked(*([sum(2 * smaller(n, 1) - smaller(n, 2) for n in shape)] for shape in padded), padded=padded)


@gradient_args.on_sizes
@gradient_args.kernel
def gradient_args_kernel(padded: list[Ints]) -> tuple[Ints, ...]:
    return tuple([at for at, n in enumerate(shape) if n == 1] for shape in padded)
