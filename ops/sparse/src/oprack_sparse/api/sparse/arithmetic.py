"""The functions of `oprack.sparse` that compute with the values, and what ordinary functions do with sparse tensors."""

from typing import Any

from oprack import Tensor, as_dtype, convert_to_tensor, float32, int32, raw_ops
from oprack.pack.api import DTypeLike, Like, Name, cast, known, overload, public, with_shape
from oprack_sparse.api._calls import Dense, leading
from oprack_sparse.api._vectors import arange, as_index, axis_from_front, check, check_same, join, length
from oprack_sparse.api.sparse.tensor import SparseTensor, as_sparse, shaped


@public("sparse")
def add(a: Any, b: Any, threshold: Like = 0) -> Any:
    """Add two tensors of one shape, of which at least one is sparse. The sum of two sparse tensors is sparse.

    Where both have an entry, it is dropped if its magnitude is below `threshold`.
    """
    if not isinstance(a, SparseTensor):
        a, b = as_sparse(b, "a or b"), a
    if not isinstance(b, SparseTensor):
        b = convert_to_tensor(b, dtype_hint=a.dtype)
        total = raw_ops.SparseTensorDenseAdd(a_indices=a.indices, a_values=a.values, a_shape=a.dense_shape, b=b)
        return with_shape(with_shape(total, a.shape), b.shape)
    if not a.shape.is_compatible_with(b.shape):
        raise ValueError(f"sparse tensors of the shapes {a.shape} and {b.shape} cannot be added")
    indices, values, shape = raw_ops.SparseAdd(**_both(a, b), thresh=convert_to_tensor(threshold, a.dtype.real_dtype))
    return shaped(indices, values, shape, a.shape)


def _both(a: SparseTensor, b: SparseTensor) -> dict[str, Any]:
    names = "a_indices", "a_values", "a_shape", "b_indices", "b_values", "b_shape"
    return dict(zip(names, [*as_sparse(a, "sp_a"), *as_sparse(b, "sp_b")]))


@public("sparse")
def maximum(sp_a: SparseTensor, sp_b: SparseTensor, name: Name = None) -> SparseTensor:
    """Take the larger of two sparse tensors of one shape, wherever either has an entry."""
    indices, values = raw_ops.SparseSparseMaximum(**_both(sp_a, sp_b))
    return shaped(indices, values, sp_a.dense_shape, sp_a.shape)


@public("sparse")
def minimum(sp_a: SparseTensor, sp_b: SparseTensor, name: Name = None) -> SparseTensor:
    """Take the smaller of two sparse tensors of one shape, wherever either has an entry."""
    indices, values = raw_ops.SparseSparseMinimum(**_both(sp_a, sp_b))
    return shaped(indices, values, sp_a.dense_shape, sp_a.shape)


def _reduce(op: Dense, sp_input: SparseTensor, axis: Like, keepdims: bool | None, is_sparse: bool) -> Any:
    indices, values, shape = sparse = as_sparse(sp_input)
    axes = arange(length(shape), int32) if axis is None else as_index(axis, int32)
    result = op(
        input_indices=indices, input_values=values, input_shape=shape, reduction_axes=axes, keep_dims=bool(keepdims)
    )
    static, given = None, known(axes)
    if sparse.shape.rank is not None and given is not None:
        gone = {axis_from_front(item, sparse.shape.rank) for item in (given if isinstance(given, list) else [given])}
        static = [1 if at in gone else size for at, size in enumerate(sparse.shape) if keepdims or at not in gone]
    return shaped(result[0], result[1], result[2], static) if is_sparse else with_shape(result, static)


@public("sparse")
def reduce_sum(
    sp_input: SparseTensor,
    axis: Like = None,
    keepdims: bool | None = None,
    output_is_sparse: bool = False,
    name: Name = None,
) -> Any:
    """Add up the entries along some axes, or all, into a dense tensor or with `output_is_sparse` a sparse one."""
    op = raw_ops.SparseReduceSumSparse if output_is_sparse else raw_ops.SparseReduceSum
    return _reduce(op, sp_input, axis, keepdims, output_is_sparse)


@public("sparse")
def reduce_max(
    sp_input: SparseTensor,
    axis: Like = None,
    keepdims: bool | None = None,
    output_is_sparse: bool = False,
    name: Name = None,
) -> Any:
    """Take the largest entry along some axes, or all. What is absent takes no part, and no entry at all gives 0."""
    op = raw_ops.SparseReduceMaxSparse if output_is_sparse else raw_ops.SparseReduceMax
    return _reduce(op, sp_input, axis, keepdims, output_is_sparse)


@public("sparse")
def softmax(sp_input: SparseTensor, name: Name = None) -> SparseTensor:
    """Take the softmax of the entries in each innermost row. What is absent takes no part."""
    indices, values, shape = sparse = as_sparse(sp_input)
    return sparse.with_values(raw_ops.SparseSoftmax(sp_indices=indices, sp_values=values, sp_shape=shape))


@public("sparse")
def sparse_dense_matmul(
    sp_a: Any, b: Any, adjoint_a: bool = False, adjoint_b: bool = False, name: Name = None
) -> Tensor:
    """Multiply a sparse matrix and a dense one, in either order. Each may first be conjugated and transposed."""
    if isinstance(b, SparseTensor) and not isinstance(sp_a, SparseTensor):
        product = sparse_dense_matmul(b, sp_a, not adjoint_b, not adjoint_a)
        return raw_ops.ConjugateTranspose(x=product, perm=[1, 0])
    indices, values, shape = sparse = as_sparse(sp_a, "sp_a or b")
    product = raw_ops.SparseTensorDenseMatMul(
        a_indices=indices, a_values=values, a_shape=shape, b=b, adjoint_a=adjoint_a, adjoint_b=adjoint_b
    )
    return with_shape(product, [sparse.shape[int(adjoint_a)], None])


@public("sparse")
def sampled_addmm(
    indices: Like,
    values: Like,
    dense_shape: Like,
    mat1: Like,
    mat2: Like,
    beta: float = 1.0,
    alpha: float = 1.0,
    output_type: DTypeLike = float32,
) -> tuple[Tensor, Tensor, Tensor]:
    """Compute `alpha * mat1 @ mat2 + beta * values` only at `indices`. Return the indices, the result and the shape.

    `indices` has a row and a column on its last axis. All but `dense_shape` may have leading batch axes.
    """
    dtype = as_dtype(output_type)
    places, shape = convert_to_tensor(indices), convert_to_tensor(dense_shape, dtype_hint=int32)
    values, left, right = (cast(convert_to_tensor(x, dtype_hint=dtype), dtype) for x in (values, mat1, mat2))
    left_shape, right_shape = raw_ops.Shape(input=left), raw_ops.Shape(input=right)
    check_same(cast(shape, int32), join([left_shape[-2:-1], right_shape[-1:]]), "dense_shape must be the product's")
    check(left_shape[-1] == right_shape[-2], "mat1 and mat2 differ in their inner sizes")
    if left.shape.rank is None:
        raise ValueError("sampled_addmm needs to know the rank of mat1")
    batch = left.shape.rank - 2
    columns = raw_ops.Transpose(x=right, perm=[*range(batch), batch + 1, batch])
    rows, columns = (
        raw_ops.GatherV2(params=matrix, indices=places[..., side], axis=batch, batch_dims=batch)
        for side, matrix in enumerate((left, columns))
    )
    return places, alpha * raw_ops.Sum(input=rows * columns, axis=-1) + beta * values, shape


def _segments(plain: Dense, counted: Dense, count: Like, **arguments: Any) -> Tensor:
    result: Tensor = plain(**arguments) if count is None else counted(num_segments=count, **arguments)
    return result


@public("sparse")
def segment_sum(
    data: Like,
    indices: Like,
    segment_ids: Like,
    num_segments: Like = None,
    name: Name = None,
    sparse_gradient: bool = False,
) -> Tensor:
    """Add up the rows `data[indices]` that share one of the sorted `segment_ids`."""
    ops = raw_ops.SparseSegmentSum, raw_ops.SparseSegmentSumWithNumSegments
    return _segments(
        *ops, num_segments, data=data, indices=indices, segment_ids=segment_ids, sparse_gradient=sparse_gradient
    )


@public("sparse")
def segment_mean(
    data: Like,
    indices: Like,
    segment_ids: Like,
    num_segments: Like = None,
    name: Name = None,
    sparse_gradient: bool = False,
) -> Tensor:
    """Average the rows `data[indices]` that share one of the sorted `segment_ids`."""
    ops = raw_ops.SparseSegmentMean, raw_ops.SparseSegmentMeanWithNumSegments
    return _segments(
        *ops, num_segments, data=data, indices=indices, segment_ids=segment_ids, sparse_gradient=sparse_gradient
    )


@public("sparse")
def segment_sqrt_n(
    data: Like,
    indices: Like,
    segment_ids: Like,
    num_segments: Like = None,
    name: Name = None,
    sparse_gradient: bool = False,
) -> Tensor:
    """Add up the rows `data[indices]` that share one of the sorted `segment_ids`, over the root of their number."""
    ops = raw_ops.SparseSegmentSqrtN, raw_ops.SparseSegmentSqrtNWithNumSegments
    return _segments(
        *ops, num_segments, data=data, indices=indices, segment_ids=segment_ids, sparse_gradient=sparse_gradient
    )


# Each of these maps 0 to 0, or only changes the type.
@overload(
    "SparseTensor",
    *(
        f"{namespace}{name}"
        for name in [
            "abs",
            "asin",
            "asinh",
            "atan",
            "atanh",
            "negative",
            "sign",
            "sin",
            "sqrt",
            "square",
            "tan",
            "tanh",
        ]
        for namespace in ("", "math.")
    ),
    *(f"math.{namespace}{name}" for name in ("bessel_i0e", "bessel_i1e") for namespace in ("", "special.")),
    *("cast", "dtypes.cast", "identity", "math.erf", "nn.tanh", "stop_gradient"),
)
def on_values(dense: Dense, /, *args: Any, **kwargs: Any) -> Any:
    (x,), function = leading(dense, 1, args, kwargs)
    return x.with_values(function(x.values)) if isinstance(x, SparseTensor) else NotImplemented


@overload("SparseTensor", "shape")
def shape_of(dense: Dense, input: SparseTensor, out_type: DTypeLike = None, name: Name = None) -> Tensor:
    return cast(input.dense_shape, as_dtype(out_type or int32))


@overload("SparseTensor", "size")
def size_of(dense: Dense, input: SparseTensor, out_type: DTypeLike = None, name: Name = None) -> Tensor:
    return cast(raw_ops.Prod(input=input.dense_shape, axis=0), as_dtype(out_type or int32))


@overload("SparseTensor", "rank")
def rank_of(dense: Dense, input: SparseTensor, name: Name = None) -> Tensor:
    return raw_ops.Size(input=input.dense_shape)
