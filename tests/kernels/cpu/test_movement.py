import numpy as np
import pytest

from oprack import errors
from oprack.pack import slice_arguments


@pytest.fixture(params=[np.uint8, np.float16, np.float32, np.int64, np.complex128])
def values(request, rng):
    return lambda *shape: np.asarray(rng.integers(0, 250, shape), request.param)


def test_transpose(native, values, pick, rng):
    for _ in range(12):
        shape = [pick(1, 2, 3, 8, 17) for _ in range(pick(1, 2, 3, 4))]
        native.check("Transpose", x=values(*shape), perm=rng.permutation(len(shape)))
    for shape in [(300, 133), (3, 9001), (9001, 3)]:
        native.check("Transpose", x=values(*shape), perm=[1, 0])


def test_transpose_keeps_every_bit(native, rng):
    x = rng.integers(0x7F800001, 0x7FC00000, (37, 21), np.uint32)  # Signalling NaNs, were they floats.
    assert np.array_equal(native.run("Transpose", x=x, perm=[1, 0]), x.T)


def test_gather(scalar, values, pick, rng):
    for _ in range(12):
        shape = [pick(1, 2, 5, 19) for _ in range(pick(1, 2, 3))]
        axis = int(rng.integers(len(shape)))
        batch_dims = int(rng.integers(axis + 1))
        picks = (*shape[:batch_dims], *pick((), (3,), (2, 700)))
        indices = np.asarray(rng.integers(0, shape[axis], picks), pick(np.int32, np.int64))
        scalar.check("GatherV2", params=values(*shape), indices=indices, axis=axis, batch_dims=batch_dims)


@pytest.mark.parametrize("index", [-1, 4, 2**40])
def test_an_index_out_of_range_is_refused(scalar, whole, index):
    with pytest.raises(errors.InvalidArgumentError, match=rf"indices\[1, 0\] = {index} is not in \[0, 4\)"):
        scalar.run("GatherV2", params=whole(4, 2), indices=np.int64([[0, 1], [index, 2]]), axis=0)


def test_concat_and_split(scalar, values):
    for before, sizes, after in [
        ((), [3, 0, 5], ()),
        ((7,), [1, 2], (3,)),
        ((301,), [250, 9, 200], ()),
        ((0,), [1, 2], ()),
    ]:
        scalar.check("ConcatV2", values=[values(*before, size, *after) for size in sizes], axis=len(before))
        scalar.check("Concat", values=[values(*before, size, *after) for size in sizes], concat_dim=len(before))
        scalar.check(
            "SplitV",
            value=values(*before, sum(sizes), *after),
            size_splits=sizes,
            axis=len(before),
            num_split=len(sizes),
        )
    scalar.check("ConcatV2", values=[values(2, size) for size in (9001, 1, 20_003)], axis=1)


def test_pad(scalar, values, pick):
    for _ in range(10):
        shape = [pick(1, 3, 9) for _ in range(pick(0, 1, 2, 3))] + [pick(1, 70)]
        paddings = [pick((0, 0), (0, 0), (1, 2), (0, 3)) for _ in shape]
        scalar.check("Pad", input=values(*shape), paddings=paddings)
        scalar.check("PadV2", input=values(*shape), paddings=paddings, constant_values=values())
    scalar.check("Pad", input=values(3, 50, 40, 30), paddings=[(0, 0), (1, 1), (2, 1), (0, 0)])


@pytest.fixture
def any_shape(pick):
    return lambda: [pick(0, 1, 1, 2, 3, 3, 9, 9, 17) for _ in range(pick(0, 1, 2, 3, 3))]


def test_pack_and_unpack(scalar, values, any_shape, pick):
    for _ in range(12):
        shape, count = any_shape(), pick(1, 2, 5)
        axis = pick(*range(len(shape) + 1))
        scalar.check("Pack", values=[values(*shape) for _ in range(count)], axis=axis)
        scalar.check("Unpack", value=values(*shape[:axis], count, *shape[axis:]), num=count, axis=axis)
        scalar.check("Split", value=values(*shape[:axis], 2 * count, *shape[axis:]), num_split=count, axis=axis)


def test_strided_slices(scalar, values, any_shape, pick):
    def item(size):
        start, stop = (pick(None, None, 0, 1, -1, -2, 5, 99, -99) for _ in range(2))
        return pick(*range(-size, size)) if size and pick(0, 0, 1) else slice(start, stop, pick(1, 1, 2, -1, -3, 2**30))

    for _ in range(25):
        x = values(*any_shape())
        index = [item(size) for size in x.shape]
        at = pick(*range(x.ndim + 1))
        index[at : at + pick(0, 1, 2)] = [...]
        index.insert(pick(*range(len(index) + 1)), None)
        bounds, part = slice_arguments(tuple(index)), x[tuple(index)]
        np.testing.assert_array_equal(scalar.run("StridedSlice", input=x, **bounds), part, strict=True)
        scalar.check(
            "StridedSliceGrad", shape=np.array(x.shape, np.asarray(bounds["begin"]).dtype).tolist(), dy=part, **bounds
        )
        value = values(*[pick(1, size) for size in part.shape][pick(0, 1) :])
        scalar.check("TensorStridedSliceUpdate", input=x, value=value, **bounds)


def test_blocks(scalar, values, any_shape, pick):
    for _ in range(12):
        x = values(*any_shape())
        sizes = np.int32([pick(size, size // 2) for size in x.shape])
        start = np.int32([pick(-1, 0, 1, 99) for _ in x.shape])
        scalar.check("Slice", input=x, begin=np.int32(x.shape) - sizes, size=sizes)
        scalar.check("XlaDynamicSlice", input=x, start_indices=start, size_indices=sizes)
        scalar.check("XlaDynamicUpdateSlice", input=x, update=values(*sizes), indices=start)


def test_repeats_and_reversals(scalar, values, any_shape, pick):
    for shape in [*(any_shape() for _ in range(12)), [9000, 3]]:
        x = values(*shape)
        scalar.check("Fill", dims=np.int32(shape), value=values())
        scalar.check("Tile", input=x, multiples=np.int32([pick(0, 1, 2, 2, 3) for _ in shape]))
        scalar.check("BroadcastTo", input=values(*[pick(1, size) for size in shape]), shape=[2, *shape])
        scalar.check("ReverseV2", tensor=x, axis=np.int32([axis for axis in range(x.ndim) if pick(0, 1)]))


def test_space_batch_and_depth(scalar, values, pick):
    for _ in range(8):
        block = [pick(1, 2, 3) for _ in range(pick(1, 2, 3))]
        margins, inner = [(pick(0, 1, 4), pick(0, 2)) for _ in block], pick((), (1,), (5,))
        counts = [sum(pair) // step + pick(1, 3) for pair, step in zip(margins, block)]
        sizes = [count * step - sum(pair) for count, step, pair in zip(counts, block, margins)]
        scalar.check("SpaceToBatchND", input=values(2, *sizes, *inner), block_shape=block, paddings=margins)
        scalar.check(
            "BatchToSpaceND", input=values(2 * np.prod(block), *counts, *inner), block_shape=block, crops=margins
        )
    scalar.check("SpaceToDepth", input=values(2, 6, 12, 5), block_size=3)
    scalar.check("DepthToSpace", input=values(2, 3, 5, 12), block_size=2)


def test_an_update_may_be_written_over_either_input(scalar, whole):
    x, value = whole(5, 3), whole(5, 3)
    bounds = slice_arguments((slice(None, None, -1),))
    planned = scalar.plan("TensorStridedSliceUpdate", input=x, value=value, **bounds)
    for reused in (0, 4):
        arrays = [np.array(tensor) for tensor in planned.inputs]
        planned.plan.native.run_on([*arrays, arrays[reused]])
        np.testing.assert_array_equal(arrays[reused], value[::-1])
