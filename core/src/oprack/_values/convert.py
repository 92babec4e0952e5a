"""From Python and NumPy values to tensors."""

from __future__ import annotations

import reprlib
from contextlib import suppress
from typing import Any

import numpy as np

from oprack import _ops, errors
from oprack._process.signals import raise_if_signal
from oprack._values import dtypes
from oprack._values.active import innermost, scoped_device
from oprack._values.dtypes import DType, as_dtype
from oprack._values.foreign import conversions_of, convert_foreign
from oprack._values.operand import Operand
from oprack._values.quiet import quiet_context
from oprack._values.shape import TensorShape
from oprack._values.spec import on_device, spec_of
from oprack._values.tensor import Array, Tensor, adopt, wrap

_MAX_DEPTH = 64  # NumPy's greatest rank.
_MAX_CACHED_SCALARS = 1024
_CACHE_LINE = 64
_SEQUENCES = (list, tuple)
_SCALARS = frozenset([int, float, bool, complex, str, bytes])
_PYTHON = (*_SCALARS, *_SEQUENCES, range)
_scalars: dict[tuple[Any, ...], Tensor] = {}


class ArgumentTypeError(errors.InvalidArgumentError, TypeError):
    """A value of the wrong kind. TensorFlow raises either base class, depending on the path taken."""


class ArgumentValueError(errors.InvalidArgumentError, ValueError):
    """A value that no tensor can hold."""


def constant(value: Any, dtype: Any = None, shape: Any = None, name: str | None = None) -> Tensor:
    """Return a tensor with a copy of `value`. With `shape`, a scalar is repeated and an array is reshaped."""
    tensor = convert_to_tensor(value, dtype)
    if shape is not None:
        tensor = _fill(tensor, shape)
    if innermost.get() and tensor is not value and type(tensor) is Tensor and (device := scoped_device()):
        tensor._spec = on_device(tensor._spec, device)
    return tensor


def _fill(tensor: Tensor, shape: Any) -> Tensor:
    array, shape = tensor._array, tuple(np.ravel(shape).astype(int).tolist())
    if min(shape, default=0) < 0 or array.size not in (1, np.prod(shape)):
        raise ArgumentTypeError(f"{array.size} values cannot fill the shape {list(shape)}")
    return adopt(np.broadcast_to(array.reshape(()) if array.size == 1 else array.reshape(shape), shape), tensor.dtype)


def convert_to_tensor(value: Any, dtype: Any = None, dtype_hint: Any = None, name: str | None = None) -> Tensor:
    """Return `value` as a tensor: of type `dtype`, or of type `dtype_hint` if it fits. A tensor is never cast."""
    if dtype is None:
        if dtype_hint is not None and not isinstance(value, Operand) and not _holds_tensors(value):
            try:
                return convert(value, as_dtype(dtype_hint))
            except errors.InvalidArgumentError:
                pass
        return convert(value)
    dtype = as_dtype(dtype)
    if isinstance(value, np.ndarray | np.generic) and dtypes.string not in (dtype, dtypes.of_array(value.dtype)):
        # Naming a type for an array asks for a cast.
        return adopt(quiet_context().run(_copy, np.asarray(value), dtype.numpy), dtype)
    tensor = convert(value, dtype)
    if tensor.dtype is not dtype:
        raise ArgumentValueError(f"expected a {dtype} tensor, not a {tensor.dtype} one; cast it first")
    return tensor


def from_dlpack(source: Any) -> Tensor:
    """Return a tensor that shares memory with an object that has `__dlpack__`, or with a DLPack capsule.

    The producer must not change the memory afterwards. Data that is not contiguous is copied.
    """
    from oprack._values.dlpack import shared_array  # It imports ctypes.

    return adopt(shared_array(source))


def like(value: Any, dtype: DType) -> Tensor:
    """Convert the partner of a tensor of type `dtype`. Python numbers are cached, since formulas repeat them."""
    kind = type(value)
    if kind is not int and kind is not float:
        return convert(value, dtype)
    key = (value or str(value), kind, dtype)  # The text tells 0.0 from -0.0.
    tensor = _scalars.get(key)
    if tensor is None:
        if len(_scalars) >= _MAX_CACHED_SCALARS:
            _scalars.clear()
        tensor = _scalars[key] = convert(value, dtype)
        tensor._array.flags.writeable = False  # A kernel that wrote to it would change that number everywhere.
    return tensor


def convert(value: Any, dtype: DType | None = None, borrow: bool = False) -> Tensor:
    """Convert what is not a tensor yet, to `dtype` if given. With `borrow`, the result may share an array's memory."""
    kind = type(value)
    if kind is float and (dtype or dtypes.float32) is dtypes.float32 and abs(value) < 1e38:
        return wrap(np.array(value, np.float32), spec_of(dtypes.float32, ()))
    if kind is int and (dtype or dtypes.int32) is dtypes.int32 and abs(value) < 2**31:
        return wrap(np.array(value, np.int32), spec_of(dtypes.int32, ()))
    if kind is np.ndarray:
        array, natural = _from_array(value, borrow)
    elif isinstance(value, Operand):
        return value.as_tensor()
    elif conversions_of(kind):
        return convert_foreign(value, dtype)
    elif not is_python(value):
        array, natural = _from_array(value, borrow)
    elif first_operand(value) is None:
        array, natural = _from_python(value, dtype)
    else:
        return _pack(value, dtype)
    if dtype is None or dtype is natural:
        dtype = natural
    elif array.size == 0 and is_python(value):
        array = np.empty(array.shape, dtype.numpy)
    else:
        _check_fits(value, array, natural, dtype)
    if array.dtype != dtype.numpy:
        array = quiet_context().run(array.astype, dtype.numpy)
    return adopt(array, dtype)


def is_python(value: Any) -> bool:
    """Say whether a value is a Python scalar or sequence, whose type is still open."""
    return isinstance(value, _PYTHON) and not isinstance(value, np.generic)


def first_operand(value: Any, depth: int = 0) -> Operand | None:
    """Return the first tensor or variable in a nested list."""
    if isinstance(value, Operand):
        return value
    if not isinstance(value, _SEQUENCES):
        return convert_foreign(value) if conversions_of(type(value)) else None
    if _SCALARS.issuperset(map(type, value)):
        return None
    if depth >= _MAX_DEPTH:
        raise ArgumentValueError(f"lists are nested more than {_MAX_DEPTH} deep")
    return next((found for item in value if (found := first_operand(item, depth + 1)) is not None), None)


def _pack(items: Any, dtype: DType | None) -> Tensor:
    """Stack with an op, so that gradients and tracing see the tensors in the list."""
    operand = first_operand(items)
    if dtype is None or (operand is not None and not _may_cast(operand.dtype, dtype)):
        return _ops.stack([convert(item, dtype if operand is None else operand.dtype) for item in items])
    tensors = [convert(item, dtype) for item in items]
    return _ops.stack([_ops.cast(x, dtype) if _may_cast(x.dtype, dtype) else x for x in tensors])


def _may_cast(source: DType, target: DType) -> bool:
    """A list has no type of its own, so the tensors in it convert as Python numbers would: never to a lesser kind."""
    is_fractional = target.is_floating or target.is_complex
    return (source.is_integer and target.is_integer) or ((source.is_integer or source.is_floating) and is_fractional)


def _holds_tensors(value: Any) -> bool:
    return isinstance(value, _SEQUENCES) and first_operand(value) is not None


def _copy(array: Array, storage: np.dtype[Any]) -> Array:
    """A large copy starts on a cache line, which makes kernels that are bound by memory up to a fifth faster."""
    if array.size < 4096 or storage.kind not in "fiuc":
        return array.astype(storage, order="C")
    copy = aligned_bytes(array.size * storage.itemsize).view(storage).reshape(array.shape)
    copy[...] = array
    return copy


def aligned_bytes(count: int) -> Array:
    """Return uninitialised memory that starts on a cache line."""
    memory = np.empty(count + _CACHE_LINE, np.uint8)
    start = -memory.__array_interface__["data"][0] % _CACHE_LINE
    return memory[start : start + count]


def _from_array(value: Any, borrow: bool) -> tuple[Array, DType]:
    array = np.asarray(value)
    array = array if borrow else _copy(array, array.dtype)
    if array.dtype.kind in "OSUT":
        if array.dtype.kind == "O" and array.ndim and array.size and not isinstance(array.flat[0], str | bytes):
            return _from_python(array.tolist())
        return _encode(array), dtypes.string
    try:
        dtype = dtypes.of_array(array.dtype)
    except TypeError as error:
        raise_if_signal(error)
        raise ArgumentTypeError(str(error)) from None
    return (array.view(dtype.numpy) if dtype.is_quantized else array), dtype


def _from_python(value: Any, dtype: DType | None = None) -> tuple[Array, DType]:
    """Return the values at full precision, and the type that TensorFlow would give them."""
    leaf = value
    for _ in range(_MAX_DEPTH):
        if not (isinstance(leaf, _SEQUENCES) and leaf):
            break
        leaf = leaf[0]
    try:
        # NumPy's own string types would drop trailing zero bytes.
        array = np.array(value, object if isinstance(leaf, (str, bytes)) else None)
    except ValueError as error:
        raise_if_signal(error)
        raise ArgumentValueError(f"the rows of {reprlib.repr(value)} differ in length") from None
    kind = array.dtype.kind
    if kind in "OSU" and isinstance(leaf, str | bytes | np.ndarray):
        return _encode(array), dtypes.string
    if kind == "O" and all(isinstance(item, int | float) for item in array.flat):
        return _from_wide(value, array, dtype)
    if kind in "OSU":
        raise ArgumentValueError(f"{reprlib.repr(value)} mixes types, or holds something that no tensor can")
    if kind not in "iuf" or (isinstance(leaf, (np.ndarray, np.generic)) and leaf.dtype.type is array.dtype.type):
        return array, dtypes.of_array(array.dtype)
    if kind == "f":
        if isinstance(leaf, (int, np.integer, TensorShape)):  # NumPy takes a mix of int64 and uint64 for floats.
            exact = np.array(value, object)
            if all(isinstance(item, int | np.integer) for item in exact.flat):
                return _from_wide(value, exact, dtype)
        return array, dtypes.float32
    if _in_range(array, dtypes.int32):
        return array, dtypes.int32
    return array, dtypes.int64 if _in_range(array, dtypes.int64) else dtypes.uint64


def _from_wide(value: Any, numbers: Array, dtype: DType | None) -> tuple[Array, DType]:
    """Find a type for an object array of numbers, where NumPy has none that is exact."""
    is_float = dtype in dtypes.FLOATS | dtypes.COMPLEX or any(isinstance(item, float) for item in numbers.flat)
    items = [item if is_float else int(item) for item in numbers.flat]  # Only Python's ints refuse to wrap.
    for natural in [dtypes.float32] if is_float else [dtypes.int32, dtypes.int64, dtypes.uint64]:
        with suppress(OverflowError):
            return np.array(items, np.float64 if is_float else natural.numpy).reshape(numbers.shape), natural
    raise ArgumentValueError(f"{reprlib.repr(value)} is out of range for {'floats' if is_float else '64-bit integers'}")


def _encode(array: Array) -> Array:
    items = array.ravel().tolist()
    kinds = set(map(type, items))
    if not kinds <= {bytes}:
        for item in items:
            if not isinstance(item, str | bytes):
                raise ArgumentValueError(f"{reprlib.repr(item)} cannot be an element of a tensor here")
        try:
            items = [item.encode() if isinstance(item, str) else bytes(item) for item in items]
        except UnicodeEncodeError as error:
            raise ArgumentValueError(f"{reprlib.repr(error.object)} is not valid Unicode") from None
    return np.fromiter(items, object, len(items)).reshape(array.shape)


def _in_range(array: Array, dtype: DType) -> bool:
    bits = 8 * dtype.size
    low = 0 if dtype.numpy.kind == "u" else -(1 << bits - 1)
    items = array.ravel().tolist() if array.size <= 32 else [int(array.min()), int(array.max())]
    return not items or (low <= min(items) and max(items) < low + (1 << bits))


def _check_fits(value: Any, array: Array, natural: DType, dtype: DType) -> None:
    """Allow bools and integers to become any number and floats to become complex, but never the other way."""
    if natural.is_integer and (dtype.is_integer or dtype.is_quantized):
        if not _in_range(array, dtype):
            raise ArgumentValueError(f"{reprlib.repr(value)} is out of range for {dtype}")
    elif not (
        (dtype.is_floating and (natural.is_integer or natural.is_floating))
        or (dtype.is_complex and natural in dtypes.NUMBERS)
        or (natural.is_bool and dtype in dtypes.NUMBERS)
    ):
        raise ArgumentTypeError(f"cannot convert {reprlib.repr(value)} to {dtype}")
