"""What a `RaggedTensor` holds, and Python's protocols on it."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NoReturn, Self

import numpy as np

from oprack import Tensor, convert_to_tensor
from oprack.pack.api import DTypeLike, Like
from oprack.pack.runtime import BaseVariable, SymbolicTensor
from oprack_sparse.api._vectors import MismatchError
from oprack_sparse.api.layout.broadcasting import broadcast
from oprack_sparse.api.layout.indexing import get_item
from oprack_sparse.api.layout.rows import Rows


def rows_of(value: Like, dtype_hint: DTypeLike = None) -> Rows:
    """Open a ragged tensor, or convert anything else to a dense one."""
    if isinstance(value, Rows):
        return value
    return value._rows if isinstance(value, RaggedBase) else Rows(convert_to_tensor(value, dtype_hint=dtype_hint))


def alike(values: Sequence[Like]) -> list[Rows]:
    """Open operands. Python values take the type of the first that has one."""
    hint = next((rows_of(value).flat.dtype for value in values if isinstance(value, RaggedBase | Tensor)), None)
    return [rows_of(value, hint) for value in values]


def elementwise(function: Callable[..., Any], values: Sequence[Like]) -> Rows:
    """Call a function of dense tensors on broadcast values. Scalars reach it as they were given."""
    operands = alike(values)
    flats, partitions = broadcast(operands)
    given = [value if np.isscalar(value) else flat for value, flat in zip(values, flats)]
    return Rows(function(*given), partitions)


def _binary(function: Callable[[Any, Any], Any]) -> tuple[Callable[..., Any], Callable[..., Any]]:
    def forward(self: RaggedBase, other: Like) -> Any:
        return self._wrap(elementwise(function, [self, other]))

    def reflected(self: RaggedBase, other: Like) -> Any:
        return self._wrap(elementwise(lambda y, x: function(x, y), [self, other]))

    return forward, reflected


def _unary(function: Callable[[Any], Any]) -> Callable[..., Any]:
    return lambda self: self._wrap(self._rows.with_flat(function(self._rows.flat)))


class RaggedBase:
    __slots__ = ("__dict__", "__weakref__", "_rows")
    _rows: Rows

    @classmethod
    def _of(cls, rows: Rows) -> Self:
        ragged = object.__new__(cls)
        ragged._rows = rows
        return ragged

    @classmethod
    def _wrap(cls, rows: Rows) -> Any:
        raise NotImplementedError

    __add__, __radd__ = _binary(operator.add)
    __sub__, __rsub__ = _binary(operator.sub)
    __mul__, __rmul__ = _binary(operator.mul)
    __truediv__, __rtruediv__ = _binary(operator.truediv)
    __floordiv__, __rfloordiv__ = _binary(operator.floordiv)
    __mod__, __rmod__ = _binary(operator.mod)
    __pow__, __rpow__ = _binary(operator.pow)
    __and__, __rand__ = _binary(operator.and_)
    __or__, __ror__ = _binary(operator.or_)
    __xor__, __rxor__ = _binary(operator.xor)
    __lt__, __gt__ = _binary(operator.lt)
    __le__, __ge__ = _binary(operator.le)
    __neg__, __abs__, __invert__ = _unary(operator.neg), _unary(operator.abs), _unary(operator.invert)
    __hash__ = None  # type: ignore[assignment]

    def __eq__(self, other: object) -> Any:
        return self._compare(operator.eq, other, False)

    def __ne__(self, other: object) -> Any:
        return self._compare(operator.ne, other, True)

    def _compare(self, function: Callable[[Any, Any], Any], other: object, if_unlike: bool) -> Any:
        if not (
            np.isscalar(other) or isinstance(other, RaggedBase | Tensor | BaseVariable | np.ndarray | list | tuple)
        ):
            return NotImplemented
        try:
            rows = elementwise(function, [self, other])
        except MismatchError:
            return if_unlike
        return if_unlike if rows.flat.shape.rank == 0 else self._wrap(rows)

    def __bool__(self) -> NoReturn:
        raise TypeError("a RaggedTensor is neither true nor false; use reduce_any, reduce_all or `is not None`")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NoReturn:
        raise ValueError("this takes no RaggedTensor; give it `.to_tensor()`, or use `ragged.map_flat_values`")

    def __getitem__(self, key: Any) -> Any:
        return self._wrap(get_item(self._rows, key))

    def __iter__(self) -> Iterator[Any]:
        nrows = self._rows.nrows()
        if not isinstance(nrows, int):
            raise TypeError("the number of rows is not known while tracing; loop over `range(ragged.nrows())`")
        return (self[row] for row in range(nrows))

    def _is_traced(self) -> bool:
        parts = self._rows.flat, *(part.splits for part in self._rows.partitions)
        return any(isinstance(part, SymbolicTensor) for part in parts)

    def _nested(self, items: Any, join: Callable[[list[Any], list[int]], Any]) -> Any:
        """Divide the flat items into rows, from the innermost partition outwards."""
        for part in reversed(self._rows.partitions):
            splits = part.splits.numpy().tolist()
            items = join([items[start:stop] for start, stop in pairwise(splits)], splits)
        return items

    def _flat_array(self, caller: str) -> Any:
        if self._is_traced():
            raise ValueError(f"RaggedTensor.{caller} needs values, and a traced function has none yet")
        return self._rows.flat.numpy()

    def to_list(self) -> list[Any]:
        """Return the values as nested Python lists."""
        nested: list[Any] = self._nested(self._flat_array("to_list").tolist(), lambda rows, _: rows)
        return nested

    def numpy(self) -> Any:
        """Return an array. An axis whose rows differ in length becomes an object array of arrays."""
        flat = self._flat_array("numpy")

        def join(rows: list[Any], splits: list[int]) -> Any:
            if not rows:
                return np.zeros((0, 0, *flat.shape[1:]), flat.dtype)
            return np.stack(rows) if len(set(np.diff(splits))) == 1 else np.fromiter(rows, object, len(rows))

        return self._nested(flat, join)

    def __repr__(self) -> str:
        if self._is_traced():
            return f"<oprack.RaggedTensor: shape={self._rows.shape}, dtype={self._rows.flat.dtype}>"
        return f"<oprack.RaggedTensor {_abridged(self.to_list(), (self._rows.flat.shape.num_elements() or 0) > 1000)}>"


def _abridged(items: Any, is_long: bool) -> str:
    if not is_long or not isinstance(items, list):
        return repr(items)
    shown = [*items[:3], ..., *items[-3:]] if len(items) > 6 else items
    return f"[{', '.join('...' if item is ... else _abridged(item, True) for item in shown)}]"
