"""`RaggedTensor`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from oprack import DType, Tensor, TensorShape, convert_to_tensor, int64, raw_ops
from oprack.pack.api import DTypeLike, Like, Name, Overloader, cast, public, with_shape
from oprack_sparse.api._vectors import as_index, axis_from_front, check, pick
from oprack_sparse.api.layout import describing
from oprack_sparse.api.layout import padding as _padding
from oprack_sparse.api.layout.partition import Partition
from oprack_sparse.api.layout.rows import Rows
from oprack_sparse.api.ragged._base import RaggedBase, rows_of
from oprack_sparse.api.sparse.tensor import SparseTensor, as_sparse


def wrap(rows: Rows) -> Any:
    """Return a ragged tensor, or a dense one if there is no partition."""
    return RaggedTensor._of(rows) if rows.partitions else rows.flat


def _divided(values: Like, by: Callable[..., Partition], *arguments: Any) -> RaggedTensor:
    rows = rows_of(values)
    if rows.flat.shape.rank == 0:
        raise ValueError("values must have a rank of at least 1")
    return RaggedTensor._of(rows.under(by(rows, *arguments)))


def _levels(nested: Sequence[Like], name: str) -> Sequence[Like]:
    if isinstance(nested, Tensor):
        raise TypeError(f"{name} must be a list of tensors")
    return list(nested)[::-1]


@public()
class RaggedTensor(RaggedBase, Overloader):
    """A tensor in which the rows along some axes differ in length. Make one with `ragged.constant` or `from_...`.

    It is stored as `flat_values`, and for each ragged axis the `row_splits` at which its rows begin and end.
    With `validate`, a constructor checks that its description of the rows is in order and covers the values.
    """

    __slots__ = ()

    def __init__(self, values: Any = None, row_partition: Any = None, internal: bool = False) -> None:
        raise ValueError("make a RaggedTensor with `ragged.constant`, or a method such as `from_row_splits`")

    _wrap = staticmethod(wrap)

    @classmethod
    def from_row_splits(cls, values: Like, row_splits: Like, name: Name = None, validate: bool = True) -> RaggedTensor:
        """Make row `i` of `values[row_splits[i]:row_splits[i + 1]]`."""
        return _divided(values, describing.by_splits, row_splits, validate)

    @classmethod
    def from_row_lengths(
        cls, values: Like, row_lengths: Like, name: Name = None, validate: bool = True
    ) -> RaggedTensor:
        """Cut the values into rows of these lengths."""
        return _divided(values, describing.by_lengths, row_lengths, validate)

    @classmethod
    def from_row_starts(cls, values: Like, row_starts: Like, name: Name = None, validate: bool = True) -> RaggedTensor:
        """Begin a row at each of these positions in the values."""
        return _divided(values, describing.by_starts, row_starts, validate)

    @classmethod
    def from_row_limits(cls, values: Like, row_limits: Like, name: Name = None, validate: bool = True) -> RaggedTensor:
        """End a row before each of these positions in the values."""
        return _divided(values, describing.by_limits, row_limits, validate)

    @classmethod
    def from_value_rowids(
        cls, values: Like, value_rowids: Like, nrows: Like = None, name: Name = None, validate: bool = True
    ) -> RaggedTensor:
        """Put each value in the row that a sorted vector names. `nrows` allows empty rows at the end."""
        return _divided(values, describing.by_row_ids, value_rowids, nrows, validate)

    @classmethod
    def from_uniform_row_length(
        cls, values: Like, uniform_row_length: Like, nrows: Like = None, validate: bool = True, name: Name = None
    ) -> RaggedTensor:
        """Cut the values into rows of one length. `nrows` is needed only if that is 0."""
        return _divided(values, describing.by_uniform_length, uniform_row_length, nrows, validate)

    @classmethod
    def from_nested_row_splits(
        cls, flat_values: Like, nested_row_splits: Sequence[Like], name: Name = None, validate: bool = True
    ) -> Any:
        """Apply `from_row_splits` for each ragged axis. The outermost comes first."""
        for splits in _levels(nested_row_splits, "nested_row_splits"):
            flat_values = cls.from_row_splits(flat_values, splits, validate=validate)
        return flat_values

    @classmethod
    def from_nested_row_lengths(
        cls, flat_values: Like, nested_row_lengths: Sequence[Like], name: Name = None, validate: bool = True
    ) -> Any:
        """Apply `from_row_lengths` for each ragged axis. The outermost comes first."""
        for lengths in _levels(nested_row_lengths, "nested_row_lengths"):
            flat_values = cls.from_row_lengths(flat_values, lengths, validate=validate)
        return flat_values

    @classmethod
    def from_nested_value_rowids(
        cls,
        flat_values: Like,
        nested_value_rowids: Sequence[Like],
        nested_nrows: Sequence[Like] | None = None,
        name: Name = None,
        validate: bool = True,
    ) -> Any:
        """Apply `from_value_rowids` for each ragged axis. The outermost comes first."""
        levels = _levels(nested_value_rowids, "nested_value_rowids")
        counts = [None] * len(levels) if nested_nrows is None else _levels(nested_nrows, "nested_nrows")
        if len(counts) != len(levels):
            raise ValueError(f"nested_nrows has {len(counts)} items, but nested_value_rowids has {len(levels)}")
        for ids, nrows in zip(levels, counts):
            flat_values = cls.from_value_rowids(flat_values, ids, nrows, validate=validate)
        return flat_values

    @classmethod
    def from_tensor(
        cls,
        tensor: Like,
        lengths: Like = None,
        padding: Like = None,
        ragged_rank: int = 1,
        name: Name = None,
        row_splits_dtype: DTypeLike = int64,
    ) -> RaggedTensor:
        """Make the first `ragged_rank` inner axes of a dense tensor ragged.

        The rows on the last of them are cut to `lengths`, or lose the items at their end that equal `padding`.
        `lengths` may also be a list of vectors, one for each ragged axis.
        """
        dense, dtype = convert_to_tensor(tensor), describing.splits_dtype(row_splits_dtype)
        if lengths is not None and padding is not None:
            raise ValueError("give lengths or padding, not both")
        if ragged_rank < 1:
            raise ValueError(f"ragged_rank must be at least 1, not {ragged_rank}")
        if isinstance(lengths, list | tuple) and lengths and convert_to_tensor(lengths[0]).shape.rank:
            if ragged_rank not in (1, len(lengths)):
                raise ValueError(f"ragged_rank is {ragged_rank}, but lengths describes {len(lengths)} axes")
            return cls._of(_padding.unpad_nested(dense, lengths, dtype))
        return cls._of(_padding.unpad(dense, lengths, padding, ragged_rank, dtype))

    @classmethod
    def from_sparse(
        cls, st_input: SparseTensor, name: Name = None, row_splits_dtype: DTypeLike = int64
    ) -> RaggedTensor:
        """Make rows of a sparse matrix whose entries are in order, with no gaps before them in their row."""
        sparse, dtype = as_sparse(st_input, "st_input"), describing.splits_dtype(row_splits_dtype)
        if sparse.shape.rank not in (2, None):
            raise ValueError(f"st_input must have rank 2, but has shape {sparse.shape}")
        nrows = sparse.dense_shape[0] if sparse.shape[0] is None else sparse.shape[0]
        ragged = cls.from_value_rowids(sparse.values, cast(sparse.indices[:, 0], dtype), as_index(nrows, dtype))
        check(cast(ragged._rows.outer.offsets(), int64) == sparse.indices[:, 1], "st_input's rows cannot have gaps")
        return ragged

    @property
    def dtype(self) -> DType:
        """The type of the values."""
        return self._rows.flat.dtype

    @property
    def shape(self) -> TensorShape:
        """The sizes that are known without running anything. That of a ragged axis is None."""
        return self._rows.shape

    def get_shape(self) -> TensorShape:
        """Return `shape`."""
        return self.shape

    @property
    def ragged_rank(self) -> int:
        """The number of axes that are described by row splits."""
        return self._rows.depth

    @property
    def values(self) -> Any:
        """The items of all rows, end to end. They are ragged too if `ragged_rank` is more than 1."""
        return wrap(self._rows.values)

    @property
    def flat_values(self) -> Tensor:
        """The dense tensor that is left when the first axis and all ragged ones are merged."""
        return self._rows.flat

    @property
    def row_splits(self) -> Tensor:
        """Where in `values` each row begins, and then where the last one ends."""
        return self._rows.outer.splits

    @property
    def nested_row_splits(self) -> tuple[Tensor, ...]:
        """The row splits of each ragged axis, outermost first."""
        return tuple(part.splits for part in self._rows.partitions)

    @property
    def uniform_row_length(self) -> Tensor | None:
        """The length of every row if they were made uniform, or else None."""
        outer = self._rows.outer
        return None if outer.uniform is None else as_index(outer.uniform, outer.dtype)

    def nrows(self, out_type: DTypeLike = None, name: Name = None) -> Tensor:
        """Return the number of rows."""
        dtype = self._rows.index_dtype if out_type is None else describing.splits_dtype(out_type)
        return as_index(self._rows.nrows(dtype), dtype)

    def row_starts(self, name: Name = None) -> Tensor:
        """Return where in `values` each row begins."""
        return self.row_splits[:-1]

    def row_limits(self, name: Name = None) -> Tensor:
        """Return where in `values` each row ends."""
        return self.row_splits[1:]

    def row_lengths(self, axis: int = 1, name: Name = None) -> Any:
        """Return the length of each row along an axis, in the shape of the axes before it."""
        rows, axis = self._rows, axis_from_front(axis, self.shape.rank)
        if axis == 0:
            return self.nrows()
        if axis <= rows.depth:
            return wrap(Rows(rows.partitions[axis - 1].lengths(), rows.partitions[: axis - 1]))
        sizes, axis = raw_ops.Shape(input=rows.flat, out_type=rows.index_dtype), axis - rows.depth
        return wrap(
            rows.with_flat(with_shape(raw_ops.Fill(dims=sizes[:axis], value=sizes[axis]), rows.flat.shape[:axis]))
        )

    def nested_row_lengths(self, name: Name = None) -> tuple[Tensor, ...]:
        """Return a vector of row lengths for each ragged axis, outermost first."""
        return tuple(part.lengths() for part in self._rows.partitions)

    def value_rowids(self, name: Name = None) -> Tensor:
        """Return the row of each item of `values`."""
        return self._rows.outer.row_ids()

    def nested_value_rowids(self, name: Name = None) -> tuple[Tensor, ...]:
        """Return `value_rowids` for each ragged axis, outermost first."""
        return tuple(part.row_ids() for part in self._rows.partitions)

    def bounding_shape(self, axis: Like = None, name: Name = None, out_type: DTypeLike = None) -> Tensor:
        """Return the shape of the smallest dense tensor that would hold it, or the sizes of some of its axes."""
        rows = self._rows
        dtype = rows.index_dtype if out_type is None else describing.splits_dtype(out_type)
        shape = rows.bounds(dtype)
        if axis is None:
            return shape
        return shape[axis] if isinstance(axis, int) else pick(shape, axis)

    def with_values(self, new_values: Like) -> RaggedTensor:
        """Return the same outer rows over other `values`, of which there must be as many."""
        return RaggedTensor._of(_replacing(self._rows.values, new_values).under(self._rows.outer))

    def with_flat_values(self, new_values: Like) -> RaggedTensor:
        """Return the same rows over other `flat_values`, of which there must be as many."""
        return RaggedTensor._of(_replacing(Rows(self._rows.flat), new_values).under(*self._rows.partitions))

    def with_row_splits_dtype(self, dtype: DTypeLike) -> RaggedTensor:
        """Return the same tensor with row splits of the type int32 or int64."""
        return RaggedTensor._of(self._rows.astype(describing.splits_dtype(dtype)))

    def merge_dims(self, outer_axis: int, inner_axis: int) -> Any:
        """Make one axis of those from `outer_axis` to `inner_axis`, inclusive."""
        first = axis_from_front(outer_axis, self.shape.rank, "outer_axis")
        last = axis_from_front(inner_axis, self.shape.rank, "inner_axis")
        if first > last:
            raise ValueError(f"outer_axis ({first}) cannot come after inner_axis ({last})")
        return wrap(self._rows.merge_dims(first, last))

    def to_tensor(self, default_value: Like = None, name: Name = None, shape: Like = None) -> Tensor:
        """Pad the rows with `default_value`, or zeros. `shape` crops or pads further, except where it has None."""
        return _padding.pad(self._rows, default_value, shape)

    def to_sparse(self, name: Name = None) -> SparseTensor:
        """Return a sparse tensor with an entry for each value, in the bounding shape."""
        parts = raw_ops.RaggedTensorToSparse(
            rt_nested_splits=list(self.nested_row_splits), rt_dense_values=self.flat_values
        )
        rank = self.shape.rank
        return SparseTensor(with_shape(parts[0], [None, rank]), parts[1], with_shape(parts[2], [rank]))

    def consumers(self) -> list[Any]:
        """Return no ops: tensors here do not record what uses them."""
        return []


def _replacing(old: Rows, new_values: Like) -> Rows:
    new = rows_of(new_values)
    if new.flat.shape.rank == 0:
        raise ValueError("new_values must have a rank of at least 1")
    if not old.shape[:1].is_compatible_with(new.shape[:1]):
        raise ValueError(f"new_values has {new.shape[0]} items, but the rows hold {old.shape[0]}")
    return new
