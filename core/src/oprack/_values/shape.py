"""`TensorShape`: a tuple that also answers to TensorFlow's methods."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Iterable
from typing import Any

import numpy as np


class _Dimension(int):
    @property
    def value(self) -> int:
        return int(self)

    def merge_with(self, other: int | None) -> _Dimension:
        if other is not None and other != self:
            raise ValueError(f"the sizes {self} and {other} differ")
        return self


class TensorShape(tuple[Any, ...]):
    """A tensor's dimensions. In a traced function a dimension may be None, and `TensorShape(None)` has no rank."""

    __slots__ = ()

    def __new__(cls, dims: Iterable[Any] | int | None = ()) -> TensorShape:
        if dims is None or dims is _UNKNOWN:
            return _UNKNOWN
        sizes: Iterable[Any] = dims if isinstance(dims, Iterable) and getattr(dims, "ndim", 1) != 0 else [dims]
        return super().__new__(cls, [None if size is None else operator.index(size) for size in sizes])

    @property
    def rank(self) -> int | None:
        """The number of axes, or None if that is unknown."""
        return len(self)

    @property
    def ndims(self) -> int | None:
        """Another name for `rank`."""
        return self.rank

    @property
    def dims(self) -> list[Any] | None:
        """The sizes, or None if the rank is unknown. Those that are known are ints that also have a `value`."""
        return None if self.rank is None else [size if size is None else _Dimension(size) for size in self]

    def as_list(self) -> list[Any]:
        """Return the sizes, or raise `ValueError` if the rank is unknown."""
        return list(self)

    def is_fully_defined(self) -> bool:
        """Say whether every size is known."""
        return self.rank is not None and None not in self

    def num_elements(self) -> int | None:
        """Return the product of the sizes, or None if one is unknown."""
        return math.prod(self) if self.is_fully_defined() else None

    def is_compatible_with(self, other: Any) -> bool:
        """Say whether one tensor could have both shapes."""
        other = TensorShape(other)
        if self.rank is None or other.rank is None:
            return True
        return len(self) == len(other) and all(a is None or b is None or a == b for a, b in zip(self, other))

    def with_rank(self, rank: int) -> TensorShape:
        """Return this shape, or for an unknown rank that many unknown sizes. Raise `ValueError` if it has another."""
        if self.rank not in (None, rank):
            raise ValueError(f"the shape {self} does not have rank {rank}")
        return TensorShape([None] * rank) if self.rank is None else self

    def with_rank_at_least(self, rank: int) -> TensorShape:
        """Return this shape, or raise `ValueError` if it has fewer axes."""
        if self.rank is not None and self.rank < rank:
            raise ValueError(f"the shape {self} must have rank at least {rank}")
        return self

    def with_rank_at_most(self, rank: int) -> TensorShape:
        """Return this shape, or raise `ValueError` if it has more axes."""
        if self.rank is not None and self.rank > rank:
            raise ValueError(f"the shape {self} must have rank at most {rank}")
        return self

    def assert_has_rank(self, rank: int) -> None:
        """Raise `ValueError` if the rank is known to be another."""
        self.with_rank(rank)

    def assert_same_rank(self, other: Any) -> None:
        """Raise `ValueError` if the ranks are known to differ."""
        if (rank := TensorShape(other).rank) is not None:
            self.with_rank(rank)

    def assert_is_compatible_with(self, other: Any) -> None:
        """Raise `ValueError` unless one tensor could have both shapes."""
        if not self.is_compatible_with(other):
            raise ValueError(f"the shapes {self} and {TensorShape(other)} are incompatible")

    def assert_is_fully_defined(self) -> None:
        """Raise `ValueError` if a size is unknown."""
        if not self.is_fully_defined():
            raise ValueError(f"the shape {self} is not fully defined")

    def merge_with(self, other: Any) -> TensorShape:
        """Return all that either shape knows, or raise `ValueError` if they contradict each other."""
        self.assert_is_compatible_with(other := TensorShape(other))
        if self.rank is None or other.rank is None:
            return other if self.rank is None else self
        return TensorShape([b if a is None else a for a, b in zip(self, other)])

    def most_specific_compatible_shape(self, other: Any) -> TensorShape:
        """Return only what both shapes agree on."""
        other = TensorShape(other)
        if self.rank is None or self.rank != other.rank:
            return _UNKNOWN
        return TensorShape([a if a == b else None for a, b in zip(self, other)])

    def most_specific_common_supertype(self, others: Iterable[Any]) -> TensorShape:
        """Return only what this shape and all the others agree on."""
        return functools.reduce(TensorShape.most_specific_compatible_shape, others, self)

    def is_subtype_of(self, other: Any) -> bool:
        """Say whether this shape knows all that the other does."""
        return isinstance(other, TensorShape) and self.most_specific_compatible_shape(other) == other

    def concatenate(self, other: Any) -> TensorShape:
        """Return the sizes of this shape, and then those of the other."""
        other = TensorShape(other)
        return _UNKNOWN if self.rank is None or other.rank is None else tuple.__new__(TensorShape, [*self, *other])

    def __getitem__(self, index: Any) -> Any:
        item = super().__getitem__(index)
        return TensorShape(item) if isinstance(index, slice) else item

    def __add__(self, other: Any) -> TensorShape:
        return self.concatenate(other)

    def __radd__(self, other: Any) -> TensorShape:
        return TensorShape(other).concatenate(self)

    def __eq__(self, other: object) -> bool:
        if self is _UNKNOWN or other is _UNKNOWN:
            return other is self or other is None
        if isinstance(other, np.ndarray) and other.ndim == 1:
            other = other.tolist()
        return isinstance(other, list | tuple) and tuple(self) == tuple(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = tuple.__hash__

    def __reduce__(self) -> tuple[Any, ...]:
        return TensorShape, (None if self.rank is None else tuple(self),)

    def __repr__(self) -> str:
        return f"TensorShape({None if self.rank is None else list(self)})"

    def __str__(self) -> str:
        return "<unknown>" if self.rank is None else str(tuple(self))


class _UnknownShape(TensorShape):
    __slots__ = ()

    @property
    def rank(self) -> None:
        return None

    def __len__(self) -> int:
        raise ValueError("the shape's rank is not known")

    def __iter__(self) -> Any:
        raise ValueError("the shape's rank is not known")

    def __bool__(self) -> bool:
        return False

    def __getitem__(self, index: Any) -> Any:
        return self if isinstance(index, slice) else None


_UNKNOWN: TensorShape = tuple.__new__(_UnknownShape)
