"""Python values as the structs of oprack.h."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from oprack._dispatch.keys import freeze, remember
from oprack._native.host import ffi, lib
from oprack._native.strings import pack
from oprack._process.signals import raise_if_signal
from oprack._registry.signature import Signature
from oprack._values import dtypes
from oprack._values.dtypes import DType
from oprack._values.tensor import Array, Tensor

_INT, _FLOAT, _BOOL, _STRING, _TYPE, _SHAPE, _TENSOR = range(1, 8)
_FAMILIES: dict[int, Iterable[DType]] = {
    1: [dtypes.bool_],
    2: dtypes.SIGNED,
    3: dtypes.UNSIGNED,
    4: dtypes.FLOATS - dtypes.bfloat16,
    5: [dtypes.bfloat16],
    6: dtypes.COMPLEX,
    8: [dtypes.qint8, dtypes.qint16, dtypes.qint32],
    9: [dtypes.quint8, dtypes.quint16],
}
TYPE_CODES: dict[DType, int] = {dtype: n << 8 | dtype.size for n, family in _FAMILIES.items() for dtype in family}
TYPE_CODES |= {dtypes.string: 0x710, dtypes.resource: 0xA10}

_DECLARED_KINDS = {"int": _INT, "float": _FLOAT, "bool": _BOOL, "string": _STRING, "bytes": _STRING}
_DECLARED_KINDS |= {"type": _TYPE, "shape": _SHAPE, "tensor": _TENSOR}
_DERIVED_KINDS: tuple[tuple[Any, int], ...] = (
    (bool | np.bool_, _BOOL),
    (int | np.integer, _INT),
    (float | np.floating, _FLOAT),
    (str | bytes, _STRING),
    (DType, _TYPE),
    (Tensor, _TENSOR),
)

# Attrs seldom change from one plan to the next, and building them would be a third of its cost.
_built_attrs: dict[Any, tuple[Structs, Any]] = {}


class Structs:
    """Builds structs, and keeps alive all that they point to."""

    def __init__(self) -> None:
        self._owned: list[Any] = []

    def new(self, declaration: str, contents: Any) -> Any:
        self._owned.append(ffi.new(declaration, contents))
        return self._owned[-1]

    def data(self, array: Array) -> Any:
        self._owned += [array, pack(array) if array.dtype.hasobject else ffi.from_buffer(array)]
        return self._owned[-1]

    def tensor(self, dtype: DType | None, shape: Sequence[int] | None, value: Array | None = None) -> tuple[Any, ...]:
        """Return the fields of an `oprack_tensor`."""
        code = TYPE_CODES[dtype] if dtype else 0
        if shape is None:
            return ffi.NULL, ffi.NULL, 0, -1, code
        data = ffi.NULL if value is None or dtype is dtypes.resource else self.data(value)
        return (
            data,
            self.new("int64_t[]", shape),
            math.prod(shape) if dtype and min(shape, default=0) >= 0 else 0,
            len(shape),
            code,
        )

    def attrs(self, signature: Signature, attrs: Mapping[str, Any], derived: Mapping[str, Any]) -> Any:
        """Return an array of `oprack_attr`. What C has no form for, such as a function, is left out."""
        declared = {attr.name: (_DECLARED_KINDS.get(attr.kind, 0), attr.is_list) for attr in signature.attrs}
        rows = []
        for name, value in {**attrs, **derived}.items():
            form = None if name in derived else declared.get(name)
            try:
                key = name, form, freeze(value)
            except TypeError as error:
                raise_if_signal(error)
                key = None
            built = _built_attrs.get(key)
            if built is None:
                owner = Structs()
                built = owner, owner._attr(name, value, form)
                if key:
                    remember(_built_attrs, key, built)
            if built[1]:
                self._owned.append(built)
                rows.append(built[1][0])
        return self.new("oprack_attr[]", rows)

    def _attr(self, name: str, value: Any, form: tuple[int, bool] | None) -> Any:
        is_list = form[1] if form else isinstance(value, list | tuple)
        items = list(value) if is_list else [value]
        kind = form[0] if form else _kind_of(items)
        if not kind:
            return None
        row = {"name": self.new("char[]", name.encode()), "kind": kind, "is_list": is_list, "count": len(items)}
        return self.new("oprack_attr *", row | self._items(kind, items))

    def _items(self, kind: int, items: list[Any]) -> dict[str, Any]:
        if kind == _FLOAT:
            return {"floats": self.new("double[]", [float(item) for item in items])}
        if kind == _STRING:
            encoded = [item.encode(errors="surrogateescape") if isinstance(item, str) else item for item in items]
            return {"strings": self.data(np.array(encoded, object))}
        if kind == _SHAPE:
            tensors = [self.tensor(None, shape and [-1 if n is None else n for n in shape]) for shape in items]
        elif kind == _TENSOR:
            tensors = [self.tensor(item.dtype, item._spec.shape, item._array) for item in items]
        else:
            numbers = [TYPE_CODES.get(item, 0) if kind == _TYPE else int(item) for item in items]
            return {"ints": self.new("int64_t[]", numbers)}
        return {"tensors": self.new("oprack_tensor *[]", [self.new("oprack_tensor *", item) for item in tensors])}


def _kind_of(items: list[Any]) -> int | None:
    if not items:
        return _INT
    return next((kind for types, kind in _DERIVED_KINDS if all(isinstance(item, types) for item in items)), None)


def take_shape(tensor: Any) -> tuple[int, ...] | None:
    """Return and free a shape that the host allocated."""
    if tensor.rank < 0:
        return None
    shape = tuple(ffi.unpack(tensor.shape, tensor.rank))
    lib.host_free(ffi.cast("void *", tensor.shape))
    return shape
