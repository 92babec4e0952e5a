"""What `shape` returns for a ragged tensor, and the functions that take that as a shape."""

from typing import Any

from oprack import DType, Tensor, as_dtype, int32, raw_ops
from oprack.pack.api import DTypeLike, Like, Name, Overloader, overload
from oprack_sparse.api._calls import Dense, leading
from oprack_sparse.api._vectors import as_index
from oprack_sparse.api.layout.broadcasting import broadcast
from oprack_sparse.api.layout.partition import Partition
from oprack_sparse.api.layout.rows import Rows
from oprack_sparse.api.ragged._base import rows_of
from oprack_sparse.api.ragged.tensor import wrap


class DynamicRaggedShape(Overloader):
    """The shape of a ragged tensor, with the length of every row. Index it for the size of an axis that has one."""

    def __init__(self, partitions: tuple[Partition, ...], inner_shape: Tensor) -> None:
        self._partitions = partitions
        self.inner_shape = inner_shape  # That of the flat values.

    @property
    def dtype(self) -> DType:
        """The type of the sizes."""
        return self.inner_shape.dtype

    @property
    def num_row_partitions(self) -> int:
        """The ragged rank."""
        return len(self._partitions)

    @property
    def rank(self) -> int | None:
        """The number of axes, if it is known."""
        inner = self.inner_shape.shape[0]
        return None if inner is None else inner + len(self._partitions)

    def __getitem__(self, axis: int | slice) -> Tensor:
        if self.rank is None and (isinstance(axis, slice) or axis < 0):
            raise ValueError(f"a shape of unknown rank cannot be indexed by {axis}")
        if isinstance(axis, slice):
            return as_index([self[at] for at in range(self.rank or 0)[axis]], self.dtype)
        axis = axis if self.rank is None else range(self.rank)[axis]
        if axis > len(self._partitions):
            return self.inner_shape[axis - len(self._partitions)]
        size = self._partitions[axis - 1].uniform if axis else self._partitions[0].nrows
        if size is None:
            raise ValueError(f"axis {axis} is ragged, so it has no one size; use `row_lengths`")
        return as_index(size, self.dtype)

    def __repr__(self) -> str:
        lengths = ", ".join(str(part.lengths()) for part in self._partitions)
        return f"<DynamicRaggedShape row_lengths=[{lengths}], inner_shape={self.inner_shape}>"


@overload("RaggedTensor", "shape")
def shape(dense: Dense, input: Like, out_type: DTypeLike = None, name: Name = None) -> DynamicRaggedShape:
    rows = rows_of(input).astype(as_dtype(out_type or int32))
    return DynamicRaggedShape(rows.partitions, dense(rows.flat, rows.index_dtype))


@overload("DynamicRaggedShape", "zeros", "ones", "fill")
def filled(dense: Dense, /, *args: Any, **kwargs: Any) -> Any:
    (shape,), function = leading(dense, 1, args, kwargs)
    return wrap(Rows(function(shape.inner_shape), shape._partitions))


@overload("RaggedTensor", "reshape")
@overload("DynamicRaggedShape", "reshape")
def reshape(dense: Dense, tensor: Like, shape: Like, name: Name = None) -> Any:
    flat = rows_of(tensor).flat
    if isinstance(shape, DynamicRaggedShape):
        return wrap(Rows(dense(flat, shape.inner_shape), shape._partitions))
    return dense(flat, shape)


def _model(shape: Like) -> Rows:
    """Return zeros of a ragged or dense shape."""
    if isinstance(shape, DynamicRaggedShape):
        return Rows(raw_ops.Fill(dims=shape.inner_shape, value=False), shape._partitions)
    return Rows(raw_ops.Fill(dims=shape, value=False))


@overload("DynamicRaggedShape", "broadcast_to")
def broadcast_to(dense: Dense, input: Like, shape: DynamicRaggedShape, name: Name = None) -> Any:
    model = _model(shape)
    (stretched, flat), partitions = broadcast([model, rows_of(input)])
    for ours, theirs in zip(partitions, model.partitions):
        ours.require_same(theirs, "input does not broadcast to this shape")
    return wrap(Rows(dense(flat, raw_ops.Shape(input=stretched)), partitions))


@overload("DynamicRaggedShape", "broadcast_dynamic_shape")
def broadcast_dynamic_shape(dense: Dense, shape_x: Like, shape_y: Like) -> DynamicRaggedShape:
    (x, y), partitions = broadcast([_model(shape_x), _model(shape_y)])
    return DynamicRaggedShape(partitions, raw_ops.Shape(input=x | y, out_type=partitions[0].dtype))
