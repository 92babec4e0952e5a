"""Pooling by a ratio that need not be whole, over cells of random sizes (Graham, 2014)."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from oprack import Tensor, errors, float32, float64, int64, raw_ops, uint32
from oprack.pack import INDICES, Array, Checked, Ints, Spec, define, require, require_rank, shape_from, together
from oprack_nn._windows import require_shape

TYPES = (INDICES | float32 | float64).defaulting_to(float32)
SEQUENCES = "row_pooling_sequence: int64, col_pooling_sequence: int64"
POOL = (
    "(value: T; pooling_ratio: list[float], pseudo_random: bool = False, overlapping: bool = False,"
    f" deterministic: bool = False, seed: int = 0, seed2: int = 0) -> output: T, {SEQUENCES}"
)
OVER_CELLS = f"{SEQUENCES}; overlapping: bool = False) -> output: T"

max_pool = define(
    f"FractionalMaxPool{POOL}", "Takes the largest value in each cell, and gives their edges.", stateful=True, T=TYPES
)
avg_pool = define(
    f"FractionalAvgPool{POOL}", "Takes the mean of each cell, and gives their edges.", stateful=True, T=TYPES
)
max_pool_grad = define(
    f"FractionalMaxPoolGrad(orig_input: T, orig_output: T, out_backprop: T, {OVER_CELLS}",
    "Gives the gradient of FractionalMaxPool's input.",
    T=TYPES,
)
avg_pool_grad = define(
    f"FractionalAvgPoolGrad(orig_input_tensor_shape: static int64, out_backprop: T, {OVER_CELLS}",
    "Gives the gradient of FractionalAvgPool's input.",
    T=TYPES,
)
max_pool_grad_grad = define(
    f"_FractionalMaxPoolGradGrad(orig_input: T, grad: T, {OVER_CELLS}",
    "Picks from grad where each cell of orig_input is largest.",
    T=TYPES,
)
avg_pool_grad_grad = define(f"_FractionalAvgPoolGradGrad(grad: T, {OVER_CELLS}", "Averages the given cells.", T=TYPES)


@together(max_pool, avg_pool).check
def check_pool(value: Spec, pooling_ratio: tuple[float, ...], deterministic: bool, seed: int, seed2: int) -> Checked:
    require_rank("value", value, 4)
    require(len(pooling_ratio) == 4, f"pooling_ratio must have 4 numbers, not {list(pooling_ratio)}")
    require(all(ratio >= 1 for ratio in pooling_ratio), f"pooling_ratio must be at least 1, not {list(pooling_ratio)}")
    if pooling_ratio[0] != 1 or pooling_ratio[3] != 1:
        raise errors.UnimplementedError(
            f"cannot pool the batch or the channels: pooling_ratio is {list(pooling_ratio)}"
        )
    require(deterministic or not (seed or seed2), "seed and seed2 must be 0 unless deterministic is set")
    batch, *sides, channels = value.shape
    # The division is in float32, as the ratio is: 11 / 1.1 is then 10.
    rows, columns = (int(np.float32(float(side) / ratio)) for side, ratio in zip(sides, pooling_ratio[1:]))
    require(rows > 0 and columns > 0, f"pooling_ratio {list(pooling_ratio)} leaves nothing of {list(value.shape)}")
    return Checked((batch, rows, columns, channels), (rows + 1,), (columns + 1,))


def draw_edges(sides: Ints, counts: Ints, pseudo_random: bool, seeds: Ints) -> Iterator[Array]:
    """Cut each side into cells of two neighbouring sizes. With seeds, every call cuts in the same places."""
    key, stream = (seed % 2**64 for seed in seeds) if any(seeds) else np.random.default_rng().integers(2**63, size=2)
    block = 0
    for side, count in zip(sides, counts):
        needed, small = 2 if pseudo_random else count, side // count
        state: dict[str, Any] = {"key": np.array([key], np.uint64), "counter": np.array([block, stream], np.uint64)}
        words = raw_ops.StatelessRandomUniformFullIntV2(shape=[needed], alg=1, dtype=uint32, **state).numpy().tolist()
        block += -(-needed // 4)
        if pseudo_random:
            ratio, unit = side / count, (words[0] << 32 | words[1]) % 2**52 / 2**52
            phase = unit * min((small + 2) / ratio - 1, (side + 1 - small) / ratio - (count - 1))
            yield np.array([0, *(math.ceil(ratio * (at + phase)) - 1 for at in range(1, count)), side])
        else:
            sizes = [small + (at < side % count) for at in range(count)]
            for at, word in enumerate(words):
                other = at + word % (count - at)
                sizes[at], sizes[other] = sizes[other], sizes[at]
            yield np.cumsum([0, *sizes])


def members(name: str, edges: Array, side: int, overlapping: bool) -> tuple[Array, Array]:
    """Return each cell's positions, padded by repeating its last, and a mask that is false on the padding."""
    starts, stops = edges[:-1], np.minimum(edges[1:], side - overlapping) + overlapping
    is_valid = (edges >= 0).all() and (edges <= side).all() and (starts < edges[1:]).all()
    require(is_valid, f"{name} must rise within [0, {side}], but is {edges}")
    positions = starts[:, None] + np.arange((stops - starts).max(initial=1))
    return np.minimum(positions, stops[:, None] - 1), positions < stops[:, None]


def cells(shape: Ints, rows: Array, columns: Array, overlapping: bool) -> tuple[Array, Array]:
    """Return each cell's flat positions in an image, [rows, columns, members], and which of them are no padding."""
    y, is_y = members("row_pooling_sequence", rows, shape[1], overlapping)
    x, is_x = members("col_pooling_sequence", columns, shape[2], overlapping)
    flat = (len(y), len(x), y.shape[1] * x.shape[1])
    at = y[:, None, :, None] * shape[2] + x[:, None]
    return at.reshape(flat), (is_y[:, None, :, None] & is_x[:, None]).reshape(flat)


def pixels(images: Array) -> Array:
    batch, height, width, channels = images.shape
    return images.reshape(batch, height * width, channels)


def reduce_cells(
    ufunc: np.ufunc, images: Array, rows: Array, columns: Array, overlapping: bool, dtype: np.dtype[Any]
) -> tuple[Array, Array]:
    """Reduce each cell, first down and then across. Also return how many pixels each has."""
    sizes = []
    for axis, name, edges in (1, "row_pooling_sequence", rows), (2, "col_pooling_sequence", columns):
        at, is_real = members(name, edges, images.shape[axis], overlapping)
        reduced = images.take(at[:, 0], axis).astype(dtype, copy=False)
        for places, are_real in zip(at.T[1:], is_real.T[1:]):
            part = images.take(places, axis)
            if ufunc is np.add:  # A repeated member changes no maximum.
                part.swapaxes(0, axis)[~are_real] = 0
            ufunc(reduced, part, out=reduced)
        images = reduced
        sizes.append(is_real.sum(1))
    return images, np.outer(*sizes)


def largest(images: Array, rows: Array, columns: Array, overlapping: bool) -> Array:
    return reduce_cells(np.maximum, images, rows, columns, overlapping, images.dtype)[0]


def means(images: Array, rows: Array, columns: Array, overlapping: bool) -> Array:
    totals, counts = reduce_cells(np.add, images, rows, columns, overlapping, np.dtype(np.float64))
    totals /= counts.astype(np.float64)[..., None].repeat(totals.shape[3], 2)
    return totals


def pool_kernel(reduce: Callable[[Array, Array, Array, bool], Array]) -> Callable[..., tuple[Array, ...]]:
    def kernel(
        value: Array,
        pseudo_random: bool,
        overlapping: bool,
        deterministic: bool,
        seed: int,
        seed2: int,
        output_shape: Ints,
    ) -> tuple[Array, ...]:
        seeds = (seed, seed2 if seed or seed2 else int(deterministic))
        rows, columns = draw_edges(value.shape[1:3], output_shape[1:3], pseudo_random, seeds)
        return reduce(value, rows, columns, overlapping), rows, columns

    return kernel


max_pool.kernel(pool_kernel(largest))
avg_pool.kernel(pool_kernel(means))


def pooled_shape(shape: Ints, rows: Spec, columns: Spec) -> Ints:
    require(len(shape) == 4, f"the original input must have rank 4, but has shape {list(shape)}")
    for name, edges in ("row_pooling_sequence", rows), ("col_pooling_sequence", columns):
        require(
            edges.rank == 1 and edges.size > 1, f"{name} must list 2 edges or more, but has shape {list(edges.shape)}"
        )
    return shape[0], rows.size - 1, columns.size - 1, shape[3]


@max_pool_grad.check
def check_max_pool_grad(orig_input: Spec, orig_output: Spec, out_backprop: Spec, rows: Spec, columns: Spec, /) -> Ints:
    require_shape("out_backprop", out_backprop.shape, pooled_shape(orig_input.shape, rows, columns))
    require_shape("orig_output", orig_output.shape, out_backprop.shape)
    return orig_input.shape


@avg_pool_grad.check
def check_avg_pool_grad(sizes: Array, out_backprop: Spec, rows: Spec, columns: Spec, /) -> Ints:
    shape = shape_from("orig_input_tensor_shape", sizes)
    require_shape("out_backprop", out_backprop.shape, pooled_shape(shape, rows, columns))
    return shape


@together(max_pool_grad_grad, avg_pool_grad_grad).check
def check_grad_grad(grad: Spec, row_pooling_sequence: Spec, col_pooling_sequence: Spec) -> Ints:
    return pooled_shape(grad.shape, row_pooling_sequence, col_pooling_sequence)


def winners(images: Array, rows: Array, columns: Array, overlapping: bool) -> tuple[Array, ...]:
    """Return an index into `pixels(images)` of the first largest value in each cell."""
    at = cells(images.shape, rows, columns, overlapping)[0]
    best = np.take_along_axis(at[None], pixels(images)[:, at].argmax(3), 3)
    return np.arange(len(images)).reshape(-1, 1, 1, 1), best, np.arange(images.shape[3])


@max_pool_grad.kernel
def max_pool_grad_kernel(
    images: Array, _: Array, grad: Array, rows: Array, columns: Array, /, overlapping: bool
) -> Array:
    result = np.zeros(images.shape, grad.dtype)
    np.add.at(pixels(result), winners(images, rows, columns, overlapping), grad)
    return result


@avg_pool_grad.kernel
def avg_pool_grad_kernel(
    _: Array, grad: Array, rows: Array, columns: Array, /, overlapping: bool, output_shape: Ints
) -> Array:
    at, is_real = cells(output_shape, rows, columns, overlapping)
    result, (y, x, _) = np.zeros(output_shape), np.nonzero(is_real)
    shares = (grad / is_real.sum(2)[..., None])[:, y, x]
    np.add.at(pixels(result).swapaxes(0, 1), at[is_real], shares.swapaxes(0, 1))
    return result


@max_pool_grad_grad.kernel
def max_pool_grad_grad_kernel(images: Array, grad: Array, rows: Array, columns: Array, /, overlapping: bool) -> Array:
    require_shape("grad", grad.shape, images.shape)
    return pixels(grad)[winners(images, rows, columns, overlapping)]


avg_pool_grad_grad.kernel(lambda grad, rows, columns, /, overlapping: means(grad, rows, columns, overlapping))


def cut(rows: Tensor, columns: Tensor, overlapping: bool) -> dict[str, Any]:
    return {"row_pooling_sequence": rows, "col_pooling_sequence": columns, "overlapping": overlapping}


@max_pool.gradient("value", fill=False)
def max_pool_gradient(grads: tuple[Tensor, ...], value: Tensor, all_outputs: list[Tensor], overlapping: bool) -> Tensor:
    output, rows, columns = all_outputs
    where = cut(rows, columns, overlapping)
    return raw_ops.FractionalMaxPoolGrad(orig_input=value, orig_output=output, out_backprop=grads[0], **where)


@avg_pool.gradient("value", fill=False)
def avg_pool_gradient(grads: tuple[Tensor, ...], value: Tensor, all_outputs: list[Tensor], overlapping: bool) -> Tensor:
    shape, where = raw_ops.Shape(input=value, out_type=int64), cut(all_outputs[1], all_outputs[2], overlapping)
    return raw_ops.FractionalAvgPoolGrad(orig_input_tensor_shape=shape, out_backprop=grads[0], **where)


@max_pool_grad.gradient()
def max_pool_grad_gradient(grad: Tensor, all_inputs: list[Tensor], overlapping: bool) -> list[Tensor | None]:
    images, _, _, rows, columns = all_inputs
    picked = raw_ops._FractionalMaxPoolGradGrad(orig_input=images, grad=grad, **cut(rows, columns, overlapping))
    return [None, None, picked, None, None]


@avg_pool_grad.gradient("out_backprop")
def avg_pool_grad_gradient(grad: Tensor, all_inputs: list[Tensor], overlapping: bool) -> Tensor:
    return raw_ops._FractionalAvgPoolGradGrad(grad=grad, **cut(all_inputs[2], all_inputs[3], overlapping))
