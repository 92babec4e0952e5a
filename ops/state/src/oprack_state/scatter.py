"""Ops that update a part of a variable in place. One that refuses a call has changed nothing."""

import math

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
    require_rank,
    slice_index,
)
from oprack.pack.runtime import VariableState
from oprack_state._in_place import InPlace, require_fit, scatter_into


def scatter(name: str, effect: str, types: TypeSet) -> Op:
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
            require_fit(buffer, indices, updates, by_rows=True)
            scatter_into(buffer, indices, updates, name, by_rows=True, skips_bad=False)

    InPlace(op, "dtype", name, by_rows=True).register()
    return op


scatter("Update", "Replaces", ANY)
scatter("Add", "Adds to", NUMBERS)
scatter("Sub", "Subtracts from", NUMBERS)
scatter("Mul", "Multiplies", NUMBERS)
scatter("Div", "Divides", NUMBERS)
scatter("Min", "Lowers to the updates", REALS)
scatter("Max", "Raises to the updates", REALS)


def scatter_nd(name: str, effect: str, types: TypeSet) -> Op:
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
        with VariableState.of(ref, T, "ref").update() as buffer:
            require_fit(buffer, indices, updates, by_rows=False)
            scatter_into(buffer, indices, updates, name, by_rows=False, skips_bad=bad_indices_policy == "IGNORE")

    InPlace(op, "T", name, by_rows=False).register()
    return op


def check_scatter_nd(indices: Spec, updates: Spec) -> None:
    require_rank("indices", indices, at_least=1)
    batch = indices.shape[:-1] or indices.shape
    require(updates.shape[: len(batch)] == batch, f"updates has shape {list(updates.shape)}, not {list(batch)} first")
    require(indices.shape[-1] or not math.prod(batch), f"indices of shape {list(indices.shape)} hold no coordinates")


scatter_nd("Update", "Replaces", ANY)
scatter_nd("Add", "Adds to", NUMBERS)
scatter_nd("Sub", "Subtracts from", NUMBERS)
scatter_nd("Min", "Lowers to the updates", REALS)
scatter_nd("Max", "Raises to the updates", REALS)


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
