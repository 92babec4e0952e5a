"""Other calls made from a sample: in other types, in other sizes, and with mistakes in them."""

from __future__ import annotations

import reprlib
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

import oprack
from oprack import DType, Tensor
from oprack.pack import Array
from oprack.pack.runtime import adopt
from oprack_kit.testing._calls import HANDLES, Trial
from oprack_kit.testing._compare import is_inexact

Arguments = dict[str, Any]
Variant = tuple[str, Callable[[], Arguments]]  # Most are never drawn, so they are made on demand.

_ODD_SIZES = (1, 3, 37, 131)  # Around the lengths of vectors and tiles.
_LARGE = 70_000  # Elements; enough for kernels to use threads.
_MANY_STRINGS = 10_000  # Each may be a whole record, which a kernel in Python is slow to parse.
_OTHER_TYPES = ("float32", "float16", "complex64", "int32", "int64", "int8", "uint8", "uint64", "bool", "string")
_ATTR_VALUES: dict[str, tuple[Any, ...]] = {
    "int": (0, 1, -1, -7, 100, 2**31 - 1, 2**62, -(2**63)),
    "float": (0.0, -1.0, 1e30, float("inf"), float("nan")),
    "bool": (False, True),
    "string": ("", "nonsense"),
    "bytes": (b"", b"\xff("),
    "type": tuple(map(oprack.as_dtype, _OTHER_TYPES)),
    "shape": (None, [], [0], [-1, 3], [2**62, 2**62]),
}


def float_attrs(trial: Trial) -> list[str]:
    """Name the type attrs that the sample's float or complex inputs have."""
    attrs = trial.plan.attrs
    names = [argument.type for argument in trial.plan.op.signature.inputs if isinstance(argument.type, str)]
    return [name for name in dict.fromkeys(names) if isinstance(attrs[name], DType) and is_inexact(attrs[name])]


def retyped(trial: Trial, attr: str, dtype: DType, via: DType | None = None) -> Arguments:
    """Return the arguments with `attr` as `dtype`. Values are first rounded to `via`."""
    flat, signature = list(trial.inputs), trial.plan.op.signature
    for argument, place in zip(signature.inputs, trial.plan.input_places):
        if isinstance(argument.type, str) and argument.type == attr:
            for index in np.atleast_1d(np.arange(len(flat))[place]):
                flat[index] = _cast(_cast(flat[index], via or dtype), dtype)
    is_declared = any(declared.name == attr for declared in signature.attrs)
    return trial.with_inputs(flat, **({attr: dtype} if is_declared else {}))


def in_double(trial: Trial) -> Trial:
    for attr in float_attrs(trial):
        old = trial.plan.attrs[attr]
        for dtype in [oprack.complex128] if old.is_complex else [oprack.float64, oprack.float32]:
            if dtype.size > old.size and dtype in trial.plan.op.signature.allowed(attr):
                wider = Trial(trial.op, retyped(trial, attr, dtype), None)
                if not wider.error:
                    trial = wider
                    break
    return trial


def _cast(tensor: Tensor, dtype: DType) -> Tensor:
    array = np.asarray(tensor)
    if tensor.dtype is oprack.string or dtype is oprack.string:
        return adopt(np.full(array.shape, b"1" if dtype is oprack.string else 1, dtype.numpy), dtype)
    return adopt((array if dtype.is_complex else array.real).astype(dtype.numpy), dtype)


def strided(trial: Trial) -> Arguments:
    """Return the arguments as NumPy views with gaps, in Fortran order."""

    def view(tensor: Tensor) -> Any:
        if tensor.dtype in HANDLES or tensor.dtype.is_quantized or not tensor.shape:
            return tensor
        array = np.asarray(tensor)
        return np.asfortranarray(np.repeat(array, 2, 0))[::2]

    return trial.with_inputs([view(tensor) for tensor in trial.inputs])


def resizings(trial: Trial, names: Collection[str]) -> Iterator[Variant]:
    """Yield calls in which sizes that were equal change together, so that most of them are still valid."""
    shapes = [tuple(trial.inputs[index].shape) for index in _data_inputs(trial, names)]
    if any(shapes):
        yield "scalar inputs", partial(_resized, trial, names, None)
    for size in sorted({size for shape in shapes for size in shape}):
        for new in (0, *_ODD_SIZES):
            growth = max(np.prod(shape) * (new / max(size, 1)) ** shape.count(size) for shape in shapes)
            if new != size and growth <= _LARGE:
                yield f"each size {size} made {new}", partial(_resized, trial, names, {size: new})


def enlargements(trial: Trial, names: Collection[str]) -> Iterator[Variant]:
    inputs = [trial.inputs[index] for index in _data_inputs(trial, names)]
    shapes = [tuple(tensor.shape) for tensor in inputs]
    large = _MANY_STRINGS if any(tensor.dtype is oprack.string for tensor in inputs) else _LARGE
    for size in dict.fromkeys(shape[0] for shape in shapes if shape and all(shape)):
        factor = min((large / np.prod(shape)) ** (1 / shape.count(size)) for shape in shapes if size in shape)
        if 1 < factor < np.inf:
            new = int(size * factor) | 1
            yield f"each size {size} made {new}", partial(_resized, trial, names, {size: new})


def _data_inputs(trial: Trial, names: Collection[str]) -> list[int]:
    return [index for index in _chosen_inputs(trial, names) if index not in trial.plan.static_inputs]


def _chosen_inputs(trial: Trial, names: Collection[str]) -> list[int]:
    inputs = enumerate(zip(trial.input_names, trial.inputs))
    return [i for i, (name, tensor) in inputs if name.partition("[")[0] in names and tensor.dtype not in HANDLES]


def _resized(trial: Trial, names: Collection[str], sizes: Mapping[int, int] | None) -> Arguments:
    flat = list(trial.inputs)
    for index in _data_inputs(trial, names):
        shape = () if sizes is None else tuple(sizes.get(size, size) for size in flat[index].shape)
        flat[index] = _reshaped(flat[index], shape)
    return trial.with_inputs(flat)


def _reshaped(tensor: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Fill a shape with the tensor's own values, which are likely to be valid, in an order with no period."""
    values = np.asarray(tensor).ravel()
    if tuple(tensor.shape) == shape:
        return tensor
    if not values.size:
        values = np.full(1, b"" if tensor.dtype is oprack.string else 0, tensor.dtype.numpy)
    steps = np.arange(np.prod(shape, dtype=int))
    return adopt(values[(steps + steps * steps // 4099) % values.size].reshape(shape), tensor.dtype)


def mutations(trial: Trial, names: Collection[str], rng: np.random.Generator) -> Iterator[Variant]:
    """Yield calls with one thing changed, and most likely wrong."""
    signature, input_names = trial.plan.op.signature, trial.input_names

    def with_input(index: int, change: Callable[[Tensor], Tensor]) -> Arguments:
        return trial.with_inputs([change(x) if i == index else x for i, x in enumerate(trial.inputs)])

    for index in _chosen_inputs(trial, names):
        for label, change in _changes(trial.inputs[index], trial.plan.op.stateful, rng):
            yield f"{input_names[index]} {label}", partial(with_input, index, change)
    same = trial.with_inputs(list(trial.inputs))
    for argument in signature.inputs:
        items = same[argument.name]
        if argument.is_list and argument.name in names and isinstance(items, list):
            for changed in ([], items[:-1], items + items[-1:]):
                yield f"{len(changed)} tensors in {argument.name}", partial(dict, same, **{argument.name: changed})
    for attr in signature.attrs:
        if attr.name in names:
            for value in _attr_values(attr, trial.plan.attrs[attr.name], trial.plan.op.stateful, rng):
                yield f"{attr.name}={reprlib.repr(value)}", partial(dict, same, **{attr.name: value})


def _changes(tensor: Tensor, stateful: bool, rng: np.random.Generator) -> Iterator[tuple[str, Callable[..., Tensor]]]:
    shape, dtype = tuple(tensor.shape), tensor.dtype
    shapes = [(), (0,), (1, *shape), (*shape, 2), shape[1:]]
    for axis, size in enumerate(shape):
        shapes += [(*shape[:axis], new, *shape[axis + 1 :]) for new in (0, size + 1, max(size - 1, 0))]
    for new_shape in dict.fromkeys(shapes):
        if new_shape != shape:
            yield f"of shape {list(new_shape)}", partial(_reshaped, shape=new_shape)
    for choice in rng.choice(len(_OTHER_TYPES), 3, replace=False):
        if not stateful or _OTHER_TYPES[choice] != "string":
            yield f"as {_OTHER_TYPES[choice]}", partial(_cast, dtype=oprack.as_dtype(_OTHER_TYPES[choice]))
    if not all(shape):
        return
    at = int(rng.integers(np.prod(shape, dtype=int)))
    old = np.asarray(tensor).flat[at]
    values: list[Any] = []
    if dtype.is_integer:
        values = [v for v in (0, -1, -7, int(old) + 1, 100, dtype.max, dtype.min) if dtype.min <= v <= dtype.max]
    elif is_inexact(dtype):
        values = [np.nan, np.inf, -1e30, 0.0]
    elif dtype is oprack.string and not stateful:  # To a stateful op, a string may be a file's name.
        values = [b"", old[: len(old) // 2], b"\xff" + old[1:], old[: len(old) // 2] + b"\xff" * 9]
    for value in dict.fromkeys(values):
        yield f"with element {at} as {reprlib.repr(value)}", partial(_with_element, at=at, value=value)


def _with_element(tensor: Tensor, at: int, value: Any) -> Tensor:
    array: Array = np.array(tensor)
    array.flat[at] = value
    return adopt(array, tensor.dtype)


def _attr_values(attr: Any, old: Any, stateful: bool, rng: np.random.Generator) -> list[Any]:
    is_free_text = attr.kind in ("string", "bytes") and not attr.choices
    values = [] if is_free_text and stateful else list(attr.choices or _ATTR_VALUES.get(attr.kind, ()))
    if not attr.is_list:
        return [value for value in values if value != old]
    at = int(rng.integers(len(old) or 1))
    return [[], [*old[:-1]], [*old, *old[-1:]], *([*old[:at], value, *old[at + 1 :]] for value in values)]
