"""Turns one formula into an op that updates whole variables, and one that updates some of their rows.

A formula takes the op's inputs and attrs by name, apart from `indices` and `use_locking`, and changes the variables'
arrays in place. It is given any part of them, in float32 if they are narrower.
"""

from collections.abc import Callable, Iterator
from functools import partial
from inspect import Parameter, Signature
from typing import Any, TypeAlias

import numpy as np

from oprack import DType
from oprack.pack import (
    COMPLEX,
    FLOATS,
    HALVES,
    INDICES,
    Array,
    Op,
    Spec,
    Trait,
    TypeSet,
    define,
    require,
    require_indices,
    require_rank,
)
from oprack.pack.runtime import VariableState
from oprack_train._buffers import require_shapes, with_buffers
from oprack_train._in_place import InPlace, Layout, define_twin

Formula: TypeAlias = Callable[..., None]

ALGEBRAIC = FLOATS | COMPLEX  # For the formulas that compare nothing.
_CHUNK = 1 << 15  # Elements at a time, so that a formula's temporaries stay in the cache.
_FIXED_TYPES = {"indices": "Tindices", "global_step": "int64"}
_GRADIENTS = ("grad", "delta")


def update(
    name: str,
    variables: str,
    inputs: str,
    attrs: str = "",
    *,
    types: TypeSet = ALGEBRAIC,
    validate: Formula | None = None,
) -> Callable[[Formula], Formula]:
    """Define an op from a formula, whose docstring is the op's. It is sparse if `inputs` has `indices`.

    `variables` and `inputs` are names. `validate` gets the scalars and attrs as keywords, before anything changes.
    The op takes C kernels too; see `_in_place`.
    """
    handles, tensors = variables.split(), inputs.split()
    arguments = [f"{handle}: resource" for handle in handles] + [f"{x}: {_FIXED_TYPES.get(x, 'T')}" for x in tensors]
    signature = f"{name}({', '.join(arguments)}; use_locking: bool = False, {attrs})"
    is_sparse = "indices" in tensors

    def register(formula: Formula) -> Formula:
        doc = f"{formula.__doc__} Only the rows that the indices name change." if is_sparse else str(formula.__doc__)
        limits: dict[str, Any] = {"T": types, "Tindices": INDICES} if is_sparse else {"T": types}
        op = define(signature, doc, stateful=True, **limits)
        op.declare(Trait.KEEPS_SHAPES)
        op.check(lambda *specs: _check(dict(zip(tensors, specs[len(handles) :]))))
        op.kernel(_kernel(op, handles, formula, validate))
        layout = Layout.of(op, handles, next(name for name in tensors if name in _GRADIENTS))
        if not is_sparse:
            define_twin(layout, formula, _step)
        InPlace(op, layout, validate).register()
        return formula

    return register


def _check(inputs: dict[str, Spec]) -> None:
    for name, spec in inputs.items():
        if name not in _GRADIENTS:
            require_rank(name, spec, 1 if name == "indices" else 0)
    if "indices" in inputs:
        shape, count = inputs["grad"].shape, inputs["indices"].size
        require(shape[:1] == (count,), f"grad has shape {list(shape)}, but needs a row for each of {count} indices")


def _kernel(op: Op, handles: list[str], formula: Formula, validate: Formula | None) -> Callable[..., None]:
    keywords = op.signature.keywords
    gradient = next(name for name in keywords if name in _GRADIENTS)
    others = [name for name in keywords if name not in (*handles, gradient, "indices", "use_locking")]

    def kernel(dtype: DType, grad: Array, indices: Array | None, *values: Any) -> None:
        states = [VariableState.of(value, dtype, name) for name, value in zip(handles, values)]
        scalars = {name: x if type(x) is bool else x[()] for name, x in zip(others, values[len(handles) :])}
        if validate:
            validate(**scalars)
        step = partial(_in_float32, formula, **scalars) if dtype in HALVES else partial(formula, **scalars)
        with_buffers(states, apply, step, grad, indices)

    def apply(buffers: list[Array], step: Formula, grad: Array, indices: Array | None) -> None:
        require_shapes(handles, buffers, gradient, grad, indices)
        _step(step, buffers, grad, indices)

    # The dispatcher passes what a kernel's signature names, in that order. A dense op's `indices` keeps its default.
    names = ["T", gradient, "indices", *handles, *others]
    parameters = [Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=None) for name in names]
    kernel.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    kernel.__qualname__ = formula.__name__
    return kernel


def _in_float32(formula: Formula, *parts: Array, **inputs: Any) -> None:
    wide = [part.astype(np.float32) for part in parts]
    formula(*wide, **inputs)
    for part, result in zip(parts, wide):
        part[...] = result


def _step(step: Formula, buffers: list[Array], grad: Array, indices: Array | None) -> None:
    if indices is None:
        _dense(step, buffers, grad)
    else:
        require_indices("indices", indices, len(buffers[0]))
        _sparse(step, buffers, grad, indices)


def _dense(step: Formula, buffers: list[Array], grad: Array) -> None:
    if grad.ndim and grad.size <= _CHUNK:
        step(*buffers, grad=grad)
        return
    flat, grad = [buffer.reshape(-1) for buffer in buffers], grad.reshape(-1)
    for start in range(0, grad.size, _CHUNK):
        step(*[buffer[start : start + _CHUNK] for buffer in flat], grad=grad[start : start + _CHUNK])


def _sparse(step: Formula, buffers: list[Array], grad: Array, indices: Array) -> None:
    if not grad.size:
        return
    height = max(_CHUNK * len(grad) // grad.size, 1)
    for rows, turns in _groups(indices, height):
        parts = [buffer.take(rows, 0) for buffer in buffers]
        for positions in turns:
            step(*[part[: len(positions)] for part in parts], grad=grad.take(positions, 0))
        for buffer, part in zip(buffers, parts):
            buffer[rows] = part


def _groups(indices: Array, height: int) -> Iterator[tuple[Array, list[Array]]]:
    """Yield some distinct rows, with the positions of their first occurrences, then of their second, and so on.

    A row takes its steps one by one. The most repeated come first, so that each turn is for a prefix of the rows.
    """
    ordered = np.sort(indices)
    is_first = np.concatenate([[True], ordered[1:] != ordered[:-1], [True]])
    if is_first.all():
        for at in range(0, len(indices), height):
            yield indices[at : at + height], [np.arange(at, min(at + height, len(indices)))]
        return
    order, bounds = np.argsort(indices, kind="stable"), np.flatnonzero(is_first)
    counts = np.diff(bounds)
    by_count = np.argsort(-counts)
    for at in range(0, len(by_count), height):
        group = by_count[at : at + height]
        starts, widths = bounds[group], len(group) - np.bincount(counts[group]).cumsum()[:-1]
        yield ordered[starts], [order[turn:][starts[:width]] for turn, width in enumerate(widths.tolist())]
