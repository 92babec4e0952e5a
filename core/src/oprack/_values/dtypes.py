"""Element types, and the sets of them that signatures use."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from oprack import errors
from oprack._process.caching import cached_property
from oprack._process.signals import defer_signals

_BY_NAME: dict[str, DType] = {}
_BY_NUMBER: dict[int, DType] = {}


class DType:
    """The type of a tensor's elements. There is one instance for each, such as `oprack.float32`."""

    def __init__(self, name: str, number: int, kind: str, size: int, storage: str | None = None) -> None:
        self.name = name
        self.as_datatype_enum = number
        self.size = size
        self.is_bool = kind == "bool"
        self.is_integer = kind in ("signed", "unsigned")
        self.is_unsigned = kind == "unsigned"
        self.is_floating = kind == "float"
        self.is_complex = kind == "complex"
        self.is_quantized = kind == "quantized"
        self.is_numeric = kind not in ("bool", "string", "handle")
        self.is_numpy_compatible = kind != "handle"
        self._is_differentiable = kind in ("float", "complex", "handle")
        self._storage = storage or name
        _BY_NAME[name] = _BY_NUMBER[number] = self

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        """The dtype of the arrays that hold such a tensor."""
        return defer_signals(_bfloat16_storage) if self is bfloat16 else np.dtype(self._storage)

    @property
    def as_numpy_dtype(self) -> Any:
        """NumPy's scalar type for it, which for strings is `object`."""
        return object if self._storage == "object" else self.numpy.type

    @property
    def base_dtype(self) -> DType:
        """This type itself, since there are no reference types."""
        return self

    @property
    def real_dtype(self) -> DType:
        """The type of the parts of a complex type, and otherwise this type."""
        return float32 if self is complex64 else float64 if self is complex128 else self

    @property
    def min(self) -> Any:
        """The least finite value."""
        return self._limits().min

    @property
    def max(self) -> Any:
        """The greatest finite value."""
        return self._limits().max

    @property
    def limits(self) -> tuple[Any, Any]:
        """The range of an image's intensities: from 0 to `max` for integers, and to 1 for floats and bools."""
        if self.is_bool:
            return False, True
        return 0, 1 if self.is_floating else self.max

    def _limits(self) -> Any:
        if self.is_integer or self.is_quantized:
            return np.iinfo(self.numpy)
        if not self.is_floating:
            raise TypeError(f"{self.name} has no least or greatest value")
        storage = self.numpy
        return __import__("ml_dtypes").finfo(storage) if self is bfloat16 else np.finfo(storage)

    def is_compatible_with(self, other: Any) -> bool:
        """Say whether `other` names this type."""
        return self is as_dtype(other)

    def is_subtype_of(self, other: object) -> bool:
        """Say whether `other` is this type."""
        return self == other

    def most_specific_common_supertype(self, types: Iterable[object]) -> DType | None:
        """Return this type if all the others are it too, and otherwise None."""
        return self if all(self == other for other in types) else None

    def __eq__(self, other: object) -> bool:
        if isinstance(other, DType):
            return self is other
        try:
            return self is as_dtype(other)
        except TypeError:
            return False

    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return f"oprack.{self.name}"

    def __str__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return as_dtype, (self.name,)


# The numbers are TensorFlow's, as saved models and checkpoints store them.
float16 = DType("float16", 19, "float", 2)
bfloat16 = DType("bfloat16", 14, "float", 2)
float32 = DType("float32", 1, "float", 4)
float64 = DType("float64", 2, "float", 8)
complex64 = DType("complex64", 8, "complex", 8)
complex128 = DType("complex128", 18, "complex", 16)
int8 = DType("int8", 6, "signed", 1)
int16 = DType("int16", 5, "signed", 2)
int32 = DType("int32", 3, "signed", 4)
int64 = DType("int64", 9, "signed", 8)
uint8 = DType("uint8", 4, "unsigned", 1)
uint16 = DType("uint16", 17, "unsigned", 2)
uint32 = DType("uint32", 22, "unsigned", 4)
uint64 = DType("uint64", 23, "unsigned", 8)
qint8 = DType("qint8", 11, "quantized", 1, "int8")
qint16 = DType("qint16", 15, "quantized", 2, "int16")
qint32 = DType("qint32", 13, "quantized", 4, "int32")
quint8 = DType("quint8", 12, "quantized", 1, "uint8")
quint16 = DType("quint16", 16, "quantized", 2, "uint16")
bool_ = DType("bool", 10, "bool", 1)
string = DType("string", 7, "string", 8, "object")
resource = DType("resource", 20, "handle", 8, "object")
variant = DType("variant", 21, "handle", 8, "object")

_ALIASES = {"half": float16, "float": float32, "double": float64}
_PYTHON_TYPES = {float: float32, int: int32, bool: bool_, complex: complex128, str: string, bytes: string}
_BY_NUMPY: dict[np.dtype[Any], DType] = {}


def named(name: str) -> DType | None:
    """Return the type with exactly this name, if there is one."""
    return _BY_NAME.get(name)


def of_array(storage: np.dtype[Any]) -> DType:
    """Return the type of a tensor made from an array with this dtype."""
    dtype = _BY_NUMPY.get(storage)
    if dtype is None:
        if storage.kind in "OSUT":
            return string
        # TensorFlow spells a quantized type as a struct with one field.
        dtype = _BY_NAME.get(storage.names[0] if storage.names and len(storage.names) == 1 else storage.name)
        if dtype is None or bool(storage.names) != dtype.is_quantized:
            raise TypeError(f"NumPy's {storage} is not a tensor type")
        _BY_NUMPY[storage] = dtype
    return dtype


def _bfloat16_storage() -> np.dtype[Any]:
    try:
        import ml_dtypes
    except ImportError:
        raise errors.UnimplementedError("bfloat16 needs ml_dtypes: pip install 'oprack[bfloat16]'") from None
    return np.dtype(ml_dtypes.bfloat16)


def as_dtype(type_value: Any) -> DType:
    """Return the `DType` for a name, a NumPy or Python type, or TensorFlow's number for it."""
    dtype: DType | None = None
    if isinstance(type_value, DType):
        dtype = type_value
    elif isinstance(type_value, str):
        dtype = _BY_NAME.get(type_value) or _ALIASES.get(type_value)
    elif isinstance(type_value, int) and not isinstance(type_value, bool):
        dtype = _BY_NUMBER.get(type_value)
    elif isinstance(type_value, type) and type_value in _PYTHON_TYPES:
        dtype = _PYTHON_TYPES[type_value]
    elif isinstance(type_value, np.dtype):
        dtype = of_array(type_value)
    elif type_value is object or (isinstance(type_value, type) and issubclass(type_value, np.generic)):
        dtype = of_array(np.dtype(type_value))
    elif hasattr(type_value, "as_datatype_enum"):
        dtype = _BY_NUMBER.get(type_value.as_datatype_enum)
    if dtype is None:
        raise TypeError(f"{type_value!r} is not a tensor type")
    return dtype


class TypeSet:
    """The types that a type attr allows. Combine sets and dtypes with `|` and `-`."""

    def __init__(self, members: DType | Iterable[DType], default: DType | None = None) -> None:
        self._members = frozenset([members] if isinstance(members, DType) else members)
        self._default = default
        self._insists = True  # On the default, even for Python numbers whose usual type is in the set.

    def preferring(self, default: DType) -> TypeSet:
        """Return this set with the type that Python numbers take when no tensor decides."""
        return TypeSet(self, default)

    def defaulting_to(self, default: DType) -> TypeSet:
        """Return this set with the type that Python numbers take if the op refuses their usual one, as in an OpDef."""
        result = TypeSet(self, default)
        result._insists = False
        return result

    def _with(self, members: Iterable[DType]) -> TypeSet:
        result = TypeSet(members, self._default)
        result._insists = self._insists
        return result

    def __or__(self, other: DType | Iterable[DType]) -> TypeSet:
        return self._with(self._members | TypeSet(other)._members)

    def __sub__(self, other: DType | Iterable[DType]) -> TypeSet:
        return self._with(self._members - TypeSet(other)._members)

    def __contains__(self, dtype: object) -> bool:
        return dtype in self._members

    def __iter__(self) -> Any:
        return (dtype for dtype in _BY_NAME.values() if dtype in self._members)

    def __str__(self) -> str:
        return "any type" if len(self._members) == len(_BY_NAME) else ", ".join(map(str, self))


HALVES = TypeSet([float16, bfloat16])
FLOATS = HALVES | [float32, float64]
COMPLEX = TypeSet([complex64, complex128])
SIGNED = TypeSet([int8, int16, int32, int64])
UNSIGNED = TypeSet([uint8, uint16, uint32, uint64])
INTEGERS = SIGNED | UNSIGNED
INDICES = TypeSet([int32, int64])
REALS = FLOATS | INTEGERS
NUMBERS = REALS | COMPLEX
QUANTIZED = TypeSet([qint8, qint16, qint32, quint8, quint16])
VALUES = NUMBERS | QUANTIZED | [bool_, string]
ANY = VALUES | [resource, variant]
