"""Ops that make, read, assign and destroy whole variables."""

from typing import Any

import numpy as np

from oprack import DType, Tensor, errors
from oprack.pack import ANY, INDICES, NUMBERS, Array, Checked, Op, Trait, box, define, require, together
from oprack.pack.runtime import VariableState

_ANONYMOUS = ("", "cd2c89b7-88b7-44c8-ad83-06c2a9158347")  # The second is what TensorFlow writes for "no name".
_shared: dict[tuple[str, str], VariableState] = {}

var_handle = define(
    "VarHandleOp(; dtype: type, shape: shape, container: string = '', shared_name: string = '', "
    "debug_name: string = '', allowed_devices: list[string] = []) -> resource: resource",
    "Makes the handle of a variable with no value yet; handles with one container and shared name are one variable.",
    stateful=True,
)
var_handle.check(lambda: ())


@var_handle.kernel
def var_handle_kernel(dtype: DType, shape: Any, container: str, shared_name: str, debug_name: str) -> Array:
    if shared_name in _ANONYMOUS:
        return box(VariableState(dtype, shape, debug_name))
    fresh = VariableState(dtype, shape, shared_name)
    state = _shared.setdefault((container, shared_name), fresh)
    if state.dtype is not dtype and not state.is_initialized:
        state = _shared[container, shared_name] = fresh
    return box(state)


read = define("ReadVariableOp(resource: resource; dtype: type) -> value: dtype", "Reads a variable.", stateful=True)
read.reads_like(lambda attrs: ("Identity",))
read.check(lambda: Checked(None))


@read.kernel
def read_kernel(resource: Array, dtype: DType) -> Array:
    if resource.size == 1 and type(held := resource.item()) is not VariableState:
        raise errors.FailedPreconditionError(f"resource must be a variable's handle, not a {type(held).__name__}")
    return VariableState.of(resource, dtype).read()


@read.gradient("resource", sparse=True)
def read_gradient(grad: Tensor) -> Tensor:
    return grad


assign = define(
    "AssignVariableOp(resource: resource, value: dtype; validate_shape: bool = False)",
    "Replaces a variable's value.",
    stateful=True,
    dtype=ANY,
)
assign.declare(Trait.ASSIGNS)


@assign.kernel(widen=False)
def assign_kernel(resource: Array, value: Array, dtype: DType, validate_shape: bool) -> None:
    state = VariableState.of(resource, dtype)
    if validate_shape and state.is_initialized and state.shape != value.shape:
        raise _shape_mismatch(state.shape, value)
    state.assign(value)


def accumulation(name: str, doc: str, combine: np.ufunc) -> Op:
    op = define(f"{name}(resource: resource, value: dtype)", doc, stateful=True, dtype=NUMBERS)
    op.declare(Trait.KEEPS_SHAPES)

    @op.kernel(widen=False)  # One addition of halves is rounded once as it is.
    def accumulate(resource: Array, value: Array, dtype: DType) -> None:
        with VariableState.of(resource, dtype).update() as buffer:
            if buffer.shape != value.shape:
                raise _shape_mismatch(buffer.shape, value)
            combine(buffer, value, buffer)

    return op


assign_add = accumulation("AssignAddVariableOp", "Adds a value to a variable.", np.add)
assign_sub = accumulation("AssignSubVariableOp", "Subtracts a value from a variable.", np.subtract)


def _shape_mismatch(shape: Any, value: Array) -> errors.OpError:
    return errors.InvalidArgumentError(f"value has shape {list(value.shape)}, but the variable has {list(shape)}")


is_initialized = define(
    "VarIsInitializedOp(resource: resource) -> is_initialized: bool",
    "Says whether a variable has a value.",
    stateful=True,
)
is_initialized.declare(Trait.READS_ONLY)
is_initialized.check(lambda: ())


@is_initialized.kernel
def is_initialized_kernel(resource: Array) -> bool:
    return resource.size == 1 and isinstance(state := resource.item(), VariableState) and state.is_initialized


variable_shape = define(
    "VariableShape(input: resource; out_type: type = int32) -> output: out_type",
    "Returns the shape of a variable's value.",
    stateful=True,
    out_type=INDICES,
)
variable_shape.reads_like(lambda attrs: ("Shape",))
variable_shape.check(lambda: (None,))


@variable_shape.kernel
def variable_shape_kernel(input: Array, out_type: DType) -> Array:
    shape = VariableState.of(input, argument="input").peek(np.shape)
    require(max(shape, default=0) <= out_type.max, f"the shape {list(shape)} does not fit out_type {out_type}")
    return np.array(shape, out_type.numpy)


count_up_to = define(
    "ResourceCountUpTo(resource: resource; limit: int, T: type) -> output: T",
    "Returns a scalar variable and adds one to it, or fails if it has reached the limit.",
    stateful=True,
    T=INDICES,
)
count_up_to.declare(Trait.KEEPS_SHAPES)
count_up_to.check(lambda: ())


@count_up_to.kernel
def count_up_to_kernel(resource: Array, limit: int, T: DType) -> int:
    with VariableState.of(resource, T).update() as buffer:
        require(buffer.ndim == 0, f"resource must be a scalar variable, but has shape {list(buffer.shape)}")
        count = buffer.item()
        if count >= min(limit, T.max):
            raise errors.OutOfRangeError(f"the count has reached the limit of {min(limit, T.max)}")
        buffer += 1
    return count


destroy = define(
    "DestroyResourceOp(resource: resource; ignore_lookup_error: bool = True)",
    "Frees what a handle holds, so that later uses of it fail.",
    stateful=True,
)


@destroy.kernel
def destroy_kernel(resource: Array, ignore_lookup_error: bool) -> None:
    require(resource.size == 1, f"resource must be one handle, but has shape {list(resource.shape)}")
    held = resource.item()
    if isinstance(held, VariableState) and not held.is_initialized and not ignore_lookup_error:
        raise errors.NotFoundError(f"resource {held} has no value to destroy")
    if hasattr(held, "destroy"):  # Any other resource is freed with its last handle.
        held.destroy()


disable_copy_on_read = define(
    "DisableCopyOnRead(resource: resource)", "Does nothing, since reading a variable never copies.", stateful=True
)


@disable_copy_on_read.kernel
def disable_copy_on_read_kernel(resource: Array) -> None:
    VariableState.of(resource).read()


together(var_handle, assign, assign_add, assign_sub, is_initialized, variable_shape, count_up_to).not_differentiable()
