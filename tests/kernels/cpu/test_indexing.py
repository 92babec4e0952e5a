from itertools import product

import numpy as np
import pytest

from oprack import errors, raw_ops
from oprack.pack import using


@pytest.fixture(params=[np.float32, np.float64, np.int32, np.int64])
def values(request, rng):
    return lambda *shape: np.asarray(rng.integers(-9, 10, shape), request.param)


@pytest.fixture
def splits(rng, pick):
    """Makes the nested splits of some rows, and gives the number of values too."""

    def make(rows, levels):
        nested, dtype = [], pick(np.int32, np.int64)
        for _ in range(levels):
            nested.append(np.cumsum([0, *rng.integers(0, 4, rows)], dtype=dtype))
            rows = nested[-1][-1]
        return nested, rows

    return make


def test_gathers_and_scatters_by_coordinates(scalar, values, pick, rng):
    for _ in range(10):
        shape = [pick(1, 3, 20) for _ in range(pick(1, 2, 3))]
        depth, outer, policy = pick(*range(len(shape) + 1)), pick((), (0,), (5,), (2, 30)), pick("", "IGNORE")
        indices = rng.integers(-bool(policy), np.int64(shape[:depth]) + bool(policy), (*outer, depth))
        common = {"indices": indices.astype(pick(np.int32, np.int64)), "bad_indices_policy": policy}
        updates = values(*outer, *shape[depth:])
        scalar.check("GatherNd", params=values(*shape), **common)
        scalar.check("ScatterNd", updates=updates, shape=shape, **common)
        for name in ("Update", "Add", "Sub", "Min", "Max"):
            scalar.check(f"TensorScatter{name}", tensor=values(*shape), updates=updates, **common)


@pytest.mark.parametrize(("rows", "width"), [(3, 1), (3, 600), (100_000, 1)])
def test_a_row_is_rounded_once(scalar, rows, width):
    indices, updates = np.tile([[2], [0]], (50, 1)), np.ones((100, width), "f")
    total = scalar.run("TensorScatterAdd", tensor=np.full((rows, width), 2**24, "f"), indices=indices, updates=updates)
    assert (total[:3].T - 2**24 == [50, 0, 50]).all()


def test_a_scatter_may_be_written_over_either_input(scalar, whole):
    x, updates = whole(3, 2), whole(3, 2)
    planned = scalar.plan("TensorScatterAdd", tensor=x, indices=[[2], [1], [0]], updates=updates)
    for reused in (0, 2):
        arrays = [np.array(tensor) for tensor in planned.inputs]
        planned.plan.native.run_on([*arrays, arrays[reused]])
        np.testing.assert_array_equal(arrays[reused], x + updates[::-1])


@pytest.mark.parametrize("how", ["Update", "Add", "Sub", "Mul", "Div", "Min", "Max"])
def test_the_scatters_of_variables(scalar, values, pick, rng, how):
    for shape in [(5,), (5, 3), (300, 2, 20)]:
        variable, rows = values(*shape), rng.integers(0, shape[0], pick((), (9,), (2, 3)))
        if how == "Div" and variable.dtype.kind == "i":
            variable = variable.astype("f")
        updates = np.asarray(2 ** rng.integers(0, 3, pick((), rows.shape + shape[1:])), variable.dtype)
        scalar.check("_Scatter", variable=variable, indices=rows, updates=updates, how=how)
        points = rng.integers(-1, shape, (9, len(shape)))
        updates = np.asarray(2 ** rng.integers(0, 3, 9), variable.dtype)
        scalar.check(
            "_Scatter", variable=variable, indices=points, updates=updates, how=how, by_rows=False, skips_bad=True
        )


@pytest.mark.parametrize("item", [(), (0,), (3,), (2, 19), (530,)])
def test_segment_reductions(native, scalar, values, pick, rng, item):
    count, limit = pick(0, 7, 90, 90), pick(1, 12, 3000 if len(item) == 0 else 40)
    data, ids, indices = (
        values(count, *item),
        rng.integers(0, limit, count, pick(np.int32, np.int64)),
        rng.permutation(count),
    )
    is_float = data.dtype.kind == "f"
    if is_float:
        data.ravel()[:3] = [np.nan, np.inf, -np.inf][: data.size]
    for name in ["Sum", "Min", "Max", "Prod"]:
        native.check(f"Segment{name}", tolerance=1e-6 * (name == "Prod"), data=data, segment_ids=np.sort(ids))
        scalar.check(
            f"UnsortedSegment{name}",
            tolerance=1e-6 * (name == "Prod"),
            data=data,
            segment_ids=ids - 1,
            num_segments=limit,
        )
    picks = {"indices": indices // 2, "segment_ids": np.sort(ids), "tolerance": 1e-6}
    for name in ["Sum", "Mean", "SqrtN"] if is_float else ["Sum"]:
        native.check(f"SparseSegment{name}", data=data, **picks)
        native.check(f"SparseSegment{name}WithNumSegments", data=data, num_segments=limit + 1, **picks)
        if is_float:
            scalar.check(f"SparseSegment{name}Grad", grad=values(limit, *item), output_dim0=count, **picks)
            scalar.check(f"SparseSegment{name}GradV2", grad=values(limit, *item), dense_output_dim0=count, **picks)


def test_threads_share_no_segment(native, scalar, whole, rng, set_threads):
    set_threads(3)
    ids = np.minimum(rng.integers(0, 6000, 20_000), 3000)
    scalar.check("UnsortedSegmentSum", data=whole(20_000, 16), segment_ids=ids, num_segments=3001)
    native.check("SegmentMean", tolerance=1e-7, data=whole(20_000), segment_ids=np.sort(ids))


def test_where_and_sparse_to_dense(scalar, values, pick, rng):
    for _ in range(8):
        mask = rng.random([pick(0, 1, 3, 37) for _ in range(pick(1, 2, 3))]) < pick(0.02, 0.5, 1)
        scalar.check("Where", condition=mask)
        indices, shape = np.argwhere(mask), np.int64(mask.shape)
        entries = values(*pick((), (len(indices),)))
        scalar.check(
            "SparseToDense", sparse_indices=indices, output_shape=shape, sparse_values=entries, default_value=values()
        )
        twice = np.concatenate([indices, indices])
        scalar.check(
            "SparseTensorDenseAdd", a_indices=twice, a_values=values(len(twice)), a_shape=shape, b=values(*shape)
        )


def test_one_hot_and_ranges(scalar, values, pick, rng):
    for _ in range(8):
        indices = rng.integers(-1, 6, pick((), (0,), (7,), (3, 2)), pick(np.int32, np.int64))
        axis = pick(-1, *range(indices.ndim))
        scalar.check("OneHot", indices=indices, depth=pick(0, 5, 70), on_value=values(), off_value=values(), axis=axis)
        start, delta = values(), values() * 2 + 1
        scalar.check("Range", start=start, limit=start + delta * pick(0, 1, 30), delta=delta)


def test_bincounts(scalar, values, splits, pick, rng):
    for _ in range(8):
        ids = rng.integers(0, 7, pick((0,), (40,), (3, 0), (5, 9)), np.int32)
        weights, size = values(*pick((0,), ids.shape)), pick(0, 5, 3000)
        common = {"size": size, "binary_output": pick(False, True)}
        scalar.check("Bincount", arr=ids, size=size, weights=weights)
        scalar.check("DenseBincount", input=ids, weights=weights, **common)
        entries = {"indices": np.argwhere(ids >= 0), "values": ids.ravel(), "dense_shape": ids.shape}
        scalar.check("SparseBincount", **entries, weights=weights.ravel(), **common)
        [rows], count = splits(6, 1)
        scalar.check(
            "RaggedBincount", splits=np.int64(rows), values=rng.integers(0, 7, count), weights=values(count), **common
        )


def test_ragged_ops(scalar, values, splits, pick, rng):
    for _ in range(12):
        rows, item = pick(0, 1, 5), pick((), (2,))
        nested, count = splits(rows, pick(1, 2, 3))
        flat = values(count, *item)
        scalar.check("RaggedTensorToSparse", rt_nested_splits=nested, rt_dense_values=values(count))
        kinds = [pick("ROW_SPLITS", "VALUE_ROWIDS") for _ in nested]
        parts = [
            s if kind == "ROW_SPLITS" else np.arange(len(s) - 1, dtype=s.dtype).repeat(np.diff(s))
            for s, kind in zip(nested, kinds)
        ]
        if kinds[0] == "VALUE_ROWIDS":
            kinds, parts = ["FIRST_DIM_SIZE", *kinds], [np.array(rows, parts[0].dtype), *parts]
        shape = pick(-1, [*(pick(-1, 2, 6) for _ in range(len(nested) + 1)), *item])
        padding = values(*pick((), item))
        scalar.check(
            "RaggedTensorToTensor",
            shape=shape,
            values=flat,
            default_value=padding,
            row_partition_tensors=parts,
            row_partition_types=kinds,
        )
        picks = rng.integers(0, max(rows, 1), pick((4,), (2, 3)) if rows else (0,))
        rank = picks.ndim + len(nested) - 1
        scalar.check(
            "RaggedGather",
            params_nested_splits=nested,
            params_dense_values=flat,
            indices=picks,
            OUTPUT_RAGGED_RANK=rank,
        )
        starts, limits, deltas = (rng.integers(-9, 9, pick((), (rows,)), nested[0].dtype) for _ in range(3))
        scalar.check("RaggedRange", starts=starts, limits=limits, deltas=deltas | 1, Tsplits=pick("int32", "int64"))


def test_ragged_ranges_of_floats(scalar, rng):
    for real in (np.float32, np.float64):
        starts, limits, deltas = real(rng.normal(size=(3, 20)))
        scalar.check("RaggedRange", tolerance=np.finfo(real).eps * 4, starts=starts, limits=limits, deltas=deltas)


def test_lin_space(scalar):
    for real in (np.float32, np.float64):
        largest = np.finfo(real).max
        for (start, stop), num in product([(1, 2), (0.3, -7), (-largest, largest), (1, np.inf)], [1, 2, 3, 40]):
            scalar.check("LinSpace", tolerance=np.finfo(real).eps * 32, start=real(start), stop=real(stop), num=num)


def with_oddities(x):
    if x.dtype.kind == "f":
        x[x == 9], x[x == 8] = np.nan, -0.0
    return x


def test_unique_and_searches(scalar, values, pick):
    for shape in [(1,), (300,), (40, 1), (2, 30), (2, 25, 1), (9, 3)]:
        x = with_oddities(values(*shape) // pick(1, 8))
        scalar.check("UniqueWithCountsV2", x=x, axis=[np.argmax(shape)], out_idx=pick("int32", "int64"))
        rows, wanted = np.sort(with_oddities(values(3, pick(0, 1, 2, 21)))), with_oddities(values(3, pick(0, 1, 19)))
        scalar.check(pick("LowerBound", "UpperBound"), sorted_inputs=rows, values=wanted)
    scalar.check(
        "HistogramFixedWidth", values=np.float32([*values(50), np.inf, -np.inf]), value_range=[-7.0, 5], nbins=6
    )


def test_stitches_and_bands(scalar, values, pick, rng):
    for _ in range(8):
        item, rows = pick((), (0,), (4,)), [rng.integers(0, 9, pick((), (0,), (2, 3)), np.int32) for _ in range(3)]
        scalar.check("DynamicStitch", indices=rows, data=[values(*each.shape, *item) for each in rows])
        scalar.check(
            "MatrixBandPart",
            input=values(2, pick(2, 7), pick(2, 5)),
            num_lower=pick(-1, 0, 2),
            num_upper=pick(-1, 0, 1),
        )


def test_sparse_ops(scalar, values, pick, rng):
    for _ in range(8):
        shape = np.int64([pick(1, 4, 3000), *pick([7], [2, 5])])
        indices = rng.integers(0, shape, (pick(0, 1, 60), len(shape)))
        indices = np.unique(indices, axis=0) if pick(False, True) else indices
        entries = values(len(indices))
        scalar.check("SparseReorder", input_indices=indices, input_values=entries, input_shape=shape)
        wild = rng.choice([-(2**63), -1, 0, 2**32, 2**32 + 5, 2**63 - 1], indices.shape)
        scalar.check("SparseReorder", input_indices=wild, input_values=entries, input_shape=shape)
        scalar.check("SparseFillEmptyRows", indices=indices, values=entries, dense_shape=shape, default_value=values())
        scalar.check(
            "RaggedFillEmptyRows", value_rowids=indices[:, 0], values=entries, nrows=shape[0], default_value=values()
        )


def test_dense_sets(scalar, pick, rng):
    for operation in ["a-b", "b-a", "intersection", "union"] * 3:
        outer, dtype = pick((1,), (4,), (2, 3)), pick(np.int32, np.int64)
        symbols = np.array([np.iinfo(dtype).min, np.iinfo(dtype).max, *range(-3, pick(0, 200))], dtype)
        a, b = (rng.choice(symbols, (*outer, pick(1, 3, 90))) for _ in range(2))
        scalar.check("DenseToDenseSetOperation", set1=a, set2=b, set_operation=operation)


def test_deserialized_sparse_tensors_even_damaged_ones(values, rng):
    def outcome(texts):
        try:
            return [part.numpy() for part in raw_ops.DeserializeSparse(serialized_sparse=texts, dtype=entries.dtype)]
        except errors.OpError as error:
            return type(error)

    indices, entries = rng.integers(0, 6, (9, 3)), values(9)
    texts = raw_ops.SerializeManySparse(sparse_indices=indices, sparse_values=entries, sparse_shape=[6, 6, 7]).numpy()
    for trial in range(25):
        damaged = texts.reshape(2, 3, 3).copy()
        text = bytearray(damaged.flat[at := rng.integers(18)])
        text[rng.integers(min(len(text), 14))] ^= trial % 5
        damaged.flat[at] = bytes(text)
        with using("numpy"):
            expected = outcome(damaged)
        np.testing.assert_equal(outcome(damaged), expected)


def padded(*parts, kinds=("ROW_SPLITS",)):
    return {
        "shape": -1,
        "values": [1, 2],
        "default_value": 0,
        "row_partition_tensors": [*map(np.int64, parts)],
        "row_partition_types": kinds,
    }


BY_IDS = ("FIRST_DIM_SIZE", "VALUE_ROWIDS")
DENSE = {"output_shape": [3], "sparse_values": 1, "default_value": 0}
PICKED = {"params_dense_values": [1, 2], "OUTPUT_RAGGED_RANK": 1}
BAD_DATA = [
    ("GatherNd", {"params": [[1, 2]], "indices": [[0, 2]]}),
    ("ScatterNd", {"indices": [[-1]], "updates": [1], "shape": [2]}),
    ("TensorScatterUpdate", {"tensor": [1], "indices": np.int64([[2**32]]), "updates": [1]}),
    *[("SparseToDense", {"sparse_indices": indices, **DENSE}) for indices in (3, [1, 1], [[2], [1]])],
    *[("SegmentSum", {"data": [1, 2], "segment_ids": np.int64(ids)}) for ids in ([-1, 0], [1, 0], [0, 2**63 - 1])],
    ("UnsortedSegmentMax", {"data": [1], "segment_ids": [1], "num_segments": 1}),
    ("SparseSegmentSum", {"data": [1], "indices": [1], "segment_ids": [0]}),
    ("SparseSegmentSumWithNumSegments", {"data": [1], "indices": [0], "segment_ids": [1], "num_segments": 1}),
    ("SparseSegmentMeanGrad", {"grad": [1.0], "indices": [0], "segment_ids": [1], "output_dim0": 1}),
    ("SparseSegmentSumGradV2", {"grad": [1.0], "indices": [-1], "segment_ids": [0], "dense_output_dim0": 1}),
    ("DynamicStitch", {"indices": [[0, -1]], "data": [[1, 2]]}),
    ("SparseFillEmptyRows", {"indices": [[2]], "values": [1], "dense_shape": [2], "default_value": 0}),
    ("HistogramFixedWidth", {"values": [np.nan], "value_range": [0.0, 1], "nbins": 2}),
    ("DenseBincount", {"input": [-1], "size": 2, "weights": []}),
    ("SparseBincount", {"indices": [[2, 0]], "values": [1], "dense_shape": [2, 1], "size": 2, "weights": []}),
    ("RaggedBincount", {"splits": [0, 2, 1], "values": [1], "size": 2, "weights": []}),
    *[("RaggedTensorToTensor", padded(splits)) for splits in ([0, 3], [1, 2], [0, 9, 2])],
    *[
        ("RaggedTensorToTensor", padded(rows, ids, kinds=BY_IDS))
        for rows, ids in [(2, [1, 0]), (2, [0, 2]), (2, [0]), (-1, [])]
    ],
    ("RaggedTensorToTensor", padded([0, 2], [0, 2], kinds=["ROW_SPLITS"] * 2)),
    ("RaggedTensorToTensor", padded(2**61, [0, 0], kinds=BY_IDS)),
    ("RaggedTensorToSparse", {"rt_nested_splits": [[0, 2], [0, 1]], "rt_dense_values": [1]}),
    ("RaggedGather", {"params_nested_splits": [[0, 2]], "indices": [1], **PICKED}),
    ("RaggedGather", {"params_nested_splits": [[0, 3]], "indices": [0], **PICKED}),
    ("RaggedRange", {"starts": 0, "limits": 1, "deltas": 0}),
    ("RaggedRange", {"starts": np.int64(-(2**63)), "limits": 2**63 - 1, "deltas": 1}),
    ("RaggedRange", {"starts": np.int64(0), "limits": 2**50, "deltas": 1}),
]


@pytest.mark.parametrize(("op", "arguments"), BAD_DATA)
def test_bad_data_is_refused_as_by_numpy(scalar, op, arguments):
    with using("numpy"), pytest.raises(errors.OpError) as expected:
        getattr(raw_ops, op)(**arguments)
    with pytest.raises(expected.type, match=op):
        scalar.run(op, **arguments)
