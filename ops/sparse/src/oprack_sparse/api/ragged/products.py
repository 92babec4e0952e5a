"""Matrix products of ragged tensors, and resizing a ragged batch of images."""

from typing import Any

import oprack
from oprack import Tensor, float32, raw_ops
from oprack.pack.api import known, overload, with_shape
from oprack.pack.staging import signature_of
from oprack_sparse.api._calls import Dense, leading
from oprack_sparse.api._vectors import check, filled
from oprack_sparse.api.layout.padding import pad, unpad
from oprack_sparse.api.layout.rows import Rows, shared_index_dtype
from oprack_sparse.api.ragged._base import alike
from oprack_sparse.api.ragged.tensor import wrap


@overload("RaggedTensor", "matmul", "linalg.matmul")
def matmul(dense: Dense, /, *args: Any, **kwargs: Any) -> Any:
    options = signature_of(dense).bind(*args, **kwargs).arguments
    flips = [bool(options.get(f"transpose_{name}") or options.get(f"adjoint_{name}")) for name in "ab"]
    operands, multiply = leading(dense, 2, args, kwargs)
    a, b = alike(operands)
    if a.rank > 2 and b.rank == 2 and not flips[0]:  # One matrix for every row.
        rows = a if a.rank > a.depth + 1 else Rows(_matrix(Rows(a.flat, a.partitions[-1:])), a.partitions[:-1])
        return wrap(rows.with_flat(multiply(rows.flat, _matrix(b))))
    if a.rank != b.rank or a.rank < 2:
        raise ValueError(f"matmul needs ragged tensors of one rank, of at least 2, not {a.shape} and {b.shape}")
    return wrap(_product(a, b, multiply, flips))


def _matrix(rows: Rows) -> Tensor:
    if rows.partitions:
        lengths = rows.outer.lengths()
        check(lengths[1:] == lengths[:-1], "the rows of a matrix to multiply must have one length")
    return pad(rows)


def _product(a: Rows, b: Rows, multiply: Dense, flips: list[bool]) -> Rows:
    if a.rank == 2 or not (a.partitions or b.partitions):
        return Rows(multiply(_matrix(a), _matrix(b)))
    dtype = shared_index_dtype([a, b])
    if a.rank > 3:
        a, b = a.deepened(1, dtype), b.deepened(1, dtype)
        a.outer.require_same(b.outer, "the tensors to multiply must have the same batch axes")
        return _product(a.values, b.values, multiply, flips).under(a.outer)
    check(a.nrows(dtype) == b.nrows(dtype), "the tensors to multiply must have the same batch axes")
    (height, inner), (other, width) = (
        _matrix_sizes(rows.deepened(2, dtype))[:: -1 if flip else 1] for rows, flip in zip((a, b), flips)
    )
    check((inner == other) | (height == 0) | (width == 0), "the matrices to multiply differ in their inner sizes")
    shared = raw_ops.Max(input=raw_ops.ConcatV2(values=[inner, other, [0]], axis=0), axis=0)
    padded_a = pad(a, shape=[None, shared, None] if flips[0] else [None, None, shared])
    padded_b = pad(b, shape=[None, None, shared] if flips[1] else [None, shared, None])
    product = unpad(multiply(padded_a, padded_b), height, None, 1, dtype)
    if a.depth == 1 and not flips[0]:  # It has a row for each of a's.
        with_shape(product.flat, [a.flat.shape[0], None])
    if b.shape[1 if flips[1] else 2] is not None:
        return product
    return unpad(product.flat, product.outer.spread(width), None, 1, dtype).under(product.outer)


def _matrix_sizes(batch: Rows) -> tuple[Tensor, Tensor]:
    """Return the height and the width of each matrix."""
    matrices, rows = batch.partitions
    if rows.uniform is not None:
        return matrices.lengths(), filled(matrices.nrows, rows.uniform, rows.dtype)
    ids, lengths = matrices.row_ids(), rows.lengths()
    widths = raw_ops.Maximum(
        x=raw_ops.UnsortedSegmentMax(data=lengths, segment_ids=ids, num_segments=matrices.nrows), y=0
    )
    check(lengths == matrices.spread(widths), "the rows of a matrix to multiply must have one length")
    return matrices.lengths(), widths


@overload("RaggedTensor", "image.resize")
def resize(dense: Dense, /, *args: Any, **kwargs: Any) -> Any:
    options = signature_of(dense).bind(*args, **kwargs).arguments
    (images,), resize_one = leading(dense, 1, args, kwargs)
    if images.shape.rank != 4 or options.get("preserve_aspect_ratio"):
        raise ValueError("a ragged batch of images must have rank 4, and cannot preserve aspect ratios")
    dtype = images.dtype if options.get("method") == "nearest" else float32
    spec = oprack.TensorSpec([*(known(options["size"]) or [None, None]), images.shape[3]], dtype)
    return oprack.map_fn(lambda image: resize_one(pad(alike([image])[0])), images, fn_output_signature=spec)
