"""Ops that update a part of a variable in place. One that refuses a call has changed nothing."""

import math

import numpy as np

from oprack import DType
from oprack.pack import (
    ANY,
    INDICES,
    NUMBERS,
    REALS,
    Array,
    Op,
    Spec,
    Trait,
    TypeSet,
    define,
    require,
    require_indices,
    require_rank,
    slice_index,
)
from oprack.pack.runtime import VariableState
from oprack_state._rows import Scatter, as_matrix, combining, divide, replace, rows_at


def scatter(name: str, effect: str, apply: Scatter, types: TypeSet) -> Op:
    op = define(
        f"ResourceScatter{name}(resource: resource, indices: Tindices, updates: dtype)",
        f"{effect} the rows of a variable that the indices name.",
        stateful=True,
        dtype=types,
        Tindices=INDICES,
    )
    op.declare(Trait.KEEPS_SHAPES)

    @op.check
    def check_scatter(indices: Spec, updates: Spec) -> None:
        require(
            not updates.rank or updates.shape[: indices.rank] == indices.shape,
            f"updates has shape {list(updates.shape)}, which must start with that of indices, {list(indices.shape)}",
        )

    @op.kernel(widen=False)
    def scatter_kernel(resource: Array, indices: Array, updates: Array, dtype: DType) -> None:
        with VariableState.of(resource, dtype).update() as buffer:
            require_rank("the variable", buffer, at_least=1)
            shape = indices.shape + buffer.shape[1:]
            if updates.ndim:
                _require_updates(updates, shape, buffer)
            require_indices("indices", indices, len(buffer))
            rows = as_matrix(updates if updates.ndim else np.broadcast_to(updates, shape), indices.ndim)
            apply(as_matrix(buffer, 1), indices.ravel(), rows)

    return op


scatter("Update", "Replaces", replace, ANY)
scatter("Add", "Adds to", combining(np.add), NUMBERS)
scatter("Sub", "Subtracts from", combining(np.subtract), NUMBERS)
scatter("Mul", "Multiplies", combining(np.multiply), NUMBERS)
scatter("Div", "Divides", divide, NUMBERS)
scatter("Min", "Lowers to the updates", combining(np.minimum), REALS)
scatter("Max", "Raises to the updates", combining(np.maximum), REALS)


def scatter_nd(name: str, effect: str, apply: Scatter, types: TypeSet) -> Op:
    op = define(
        f"ResourceScatterNd{name}(ref: resource, indices: Tindices, updates: T; use_locking: bool = True, "
        "bad_indices_policy: '' | 'DEFAULT' | 'ERROR' | 'IGNORE' = '')",
        f"{effect} the elements or slices of a variable at the coordinates in the last axis of the indices.",
        stateful=True,
        T=types,
        Tindices=INDICES,
    )
    op.declare(Trait.KEEPS_SHAPES)
    op.check(check_scatter_nd)

    @op.kernel(widen=False)
    def scatter_nd_kernel(ref: Array, indices: Array, updates: Array, bad_indices_policy: str, T: DType) -> None:
        coordinates = indices[:, None] if indices.ndim == 1 else indices
        depth = coordinates.shape[-1]
        with VariableState.of(ref, T, "ref").update() as buffer:
            _require_updates(updates, coordinates.shape[:-1] + buffer.shape[depth:], buffer)
            rows, kept = rows_at(coordinates, buffer.shape, bad_indices_policy == "IGNORE")
            apply(as_matrix(buffer, depth), rows, as_matrix(updates, coordinates.ndim - 1)[kept])

    return op


def check_scatter_nd(indices: Spec, updates: Spec) -> None:
    require_rank("indices", indices, at_least=1)
    batch = indices.shape[:-1] or indices.shape
    require(updates.shape[: len(batch)] == batch, f"updates has shape {list(updates.shape)}, not {list(batch)} first")
    require(indices.shape[-1] or not math.prod(batch), f"indices of shape {list(indices.shape)} hold no coordinates")


scatter_nd("Update", "Replaces", replace, ANY)
scatter_nd("Add", "Adds to", combining(np.add), NUMBERS)
scatter_nd("Sub", "Subtracts from", combining(np.subtract), NUMBERS)
scatter_nd("Min", "Lowers to the updates", combining(np.minimum), REALS)
scatter_nd("Max", "Raises to the updates", combining(np.maximum), REALS)


def _require_updates(updates: Array, shape: tuple[int, ...], buffer: Array) -> None:
    require(
        updates.shape == shape,
        f"updates has shape {list(updates.shape)}, but these indices into a variable of shape {list(buffer.shape)} "
        f"need {list(shape)}",
    )


slice_assign = define(
    "ResourceStridedSliceAssign(ref: resource, begin: Index, end: Index, strides: Index, value: T; "
    "begin_mask: int = 0, end_mask: int = 0, ellipsis_mask: int = 0, new_axis_mask: int = 0, "
    "shrink_axis_mask: int = 0)",
    "Replaces the part of a variable that StridedSlice would read, broadcasting the value to it.",
    stateful=True,
    Index=INDICES,
)
slice_assign.declare(Trait.KEEPS_SHAPES)


@slice_assign.kernel(widen=False)
def slice_assign_kernel(
    ref: Array,
    begin: Array,
    end: Array,
    strides: Array,
    value: Array,
    begin_mask: int,
    end_mask: int,
    ellipsis_mask: int,
    new_axis_mask: int,
    shrink_axis_mask: int,
    T: DType,
) -> None:
    masks = begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
    with VariableState.of(ref, T, "ref").update() as buffer:
        part = buffer[slice_index(buffer.shape, begin, end, strides, *masks)]
        padded = (1,) * value.ndim + part.shape
        require(
            all(size in (1, wanted) for size, wanted in zip(value.shape[::-1], padded[::-1])),
            f"value has shape {list(value.shape)}, which does not broadcast to the slice's {list(part.shape)}",
        )
        part[...] = value.reshape(value.shape[max(value.ndim - part.ndim, 0) :])
