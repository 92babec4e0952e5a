"""The functions that allocate a C kernel's outputs and call it."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from oprack import errors
from oprack._dispatch.failures import reraise
from oprack._dispatch.selection import kernel_after
from oprack._native import buffers
from oprack._native.host import failure, ffi, lib
from oprack._native.marshal import take_shape
from oprack._native.resources import NativeResource, lend, take_handles
from oprack._native.strings import pack
from oprack._values.dtypes import DType, resource, string
from oprack._values.spec import Spec, spec_of
from oprack._values.tensor import Array, Tensor, wrap

if TYPE_CHECKING:
    from oprack._dispatch.plan import Plan
    from oprack._native.kernel import NativePlan

_MAX_GENERATED_INPUTS = 8
_DECLINED = -1
_NOT_NUMBERS = frozenset([string, resource])

# How an output is allocated, by its greatest size. `room` is a C array type, or the capacity of a pooled block.
_TINY = 1024, "array, pointer = None, new(room)"
_SMALL = buffers.SMALLEST_POOLED - 1, "pointer = from_buffer(array := empty(shape, storage))"
_LARGE = math.inf, "array, pointer = lease(shape, storage, room)"


def make_runner(plan: Plan, native: NativePlan) -> Callable[..., Any]:
    varying = tuple([value is None for value in plan.values])
    spec = plan.output_specs[0] if plan.op.signature.has_one_output else None
    if spec is None or len(varying) > _MAX_GENERATED_INPUTS or not native.takes_addresses:
        return _general_runner(plan, native, varying)
    nbytes = spec.size * spec.dtype.size
    allocation = next(way for way in (_TINY, _SMALL, _LARGE) if nbytes <= way[0])
    room = ffi.typeof(f"double[{nbytes // 8 + 1}]") if allocation is _TINY else buffers.capacity_for(nbytes)
    make = _simple_runner(varying, allocation[1])
    return make(plan.op.name, native, native._pointer, spec, spec.shape, spec.dtype.numpy, room)


def takes_addresses(plan: Plan) -> bool:
    """Say whether a C kernel can run on memory that its caller gives it: no handles, and outputs that are numbers."""
    return resource not in plan.input_dtypes and _NOT_NUMBERS.isdisjoint(plan.output_dtypes)


def address_of(tensor: Tensor) -> Any:
    """Return where C finds the elements, which for strings is their packed form. It is valid while the tensor lives."""
    if tensor._pointer is None:
        tensor._pointer = (pack if tensor._spec.dtype is string else ffi.from_buffer)(tensor._array)
    return tensor._pointer


@lru_cache(maxsize=256)
def _simple_runner(varying: tuple[bool, ...], allocate: str) -> Callable[..., Callable[..., Tensor]]:
    """Generate the runner for one output of known shape. With no loop or call to spare, it halves a small op's time."""
    inputs = [f"x{index}" for index in range(len(varying))]
    data = [f"{x}._pointer or address_of({x})" if varies else "NULL" for x, varies in zip(inputs, varying)] + [
        "pointer"
    ]
    call = (
        f"run_few(plan, {', '.join([*data, 'NULL', 'NULL'][:3])})"
        if len(data) <= 3
        else f"run_many(plan, [{', '.join(data)}])"
    )
    source = f"""
def make(op, native, plan, spec, shape, storage, room):
    def run({", ".join(inputs)}):
        try:
            {allocate}
        except MemoryError as error:
            reraise(op, error)
        if status := {call}:
            raise failure(status, native.kernel.op + ": ")
        tensor = Tensor()
        tensor._data = array
        tensor._spec = spec
        tensor._pointer = pointer
        tensor._id = 0
        return tensor
    return run
"""
    scope = {"new": ffi.new, "from_buffer": ffi.from_buffer, "empty": np.empty, "lease": buffers.lease}
    scope |= {"run_few": lib.host_run_few, "run_many": lib.host_run, "NULL": ffi.NULL, "address_of": address_of}
    scope |= {"Tensor": Tensor, "failure": failure, "reraise": reraise}
    exec(compile(source, "<native runner>", "exec"), scope)
    return scope["make"]


def _general_runner(plan: Plan, native: NativePlan, varying: tuple[bool, ...]) -> Callable[..., Any]:
    """Return a runner for any number of outputs, strings, resources, and shapes that depend on the data."""
    op, dtypes, specs = plan.op.name, plan.output_dtypes, plan.output_specs
    has_one_output = plan.op.signature.has_one_output
    handles = [index for index, dtype in enumerate(plan.input_dtypes) if dtype is resource]
    varying = tuple([varies and dtype is not resource for varies, dtype in zip(varying, plan.input_dtypes)])
    results_type, no_results = ffi.typeof(f"oprack_tensor[{len(specs)}]"), [{"rank": -1}] * len(specs)
    null, run_allocating = ffi.NULL, lib.host_run_allocating
    successor: list[Callable[..., Any]] = []  # Prepared when the kernel first declines some data.

    def call(data: list[Any], resources: dict[Any, NativeResource]) -> Any:
        outputs = list(map(_allocate, specs))
        results = ffi.new(results_type, no_results)
        status = run_allocating(native._pointer, data + [pointer for _, pointer in outputs], results)
        error = failure(status) if status else None
        tensors = [_collect(*output, resources) for output in zip(dtypes, specs, outputs, results)]
        if status == _DECLINED and native.kernel._may_decline:
            return None
        if error:
            try:
                raise error
            finally:
                del error  # This frame is in its traceback, and that cycle would keep the outputs alive.
        for index, tensor in enumerate(tensors):
            if tensor is None:
                raise errors.InternalError(f"the kernel did not allocate or set output {index}")
        return tensors

    def run(*inputs: Tensor) -> Any:
        try:
            data = [x._pointer or address_of(x) if varies else null for x, varies in zip(inputs, varying)]
            if handles:
                tensors = lend({index: inputs[index]._array.ravel().tolist() for index in handles}, data, call)
            else:
                tensors = call(data, {})
            if tensors is None and not successor:
                successor.append(kernel_after(native.kernel, plan))
        except Exception as error:
            reraise(op, error)
        if tensors is None:
            return successor[0](*inputs)
        return tensors[0] if has_one_output else tensors

    return run


def _allocate(spec: Spec | None) -> tuple[Any, Any]:
    """Return an output's array and its address, or None and NULL if the host has to allocate it."""
    if spec is None or spec.dtype in _NOT_NUMBERS:
        return None, ffi.NULL
    nbytes = spec.size * spec.dtype.size
    if nbytes >= buffers.SMALLEST_POOLED:
        return buffers.lease(spec.shape, spec.dtype.numpy, buffers.capacity_for(nbytes))
    array = np.empty(spec.shape, spec.dtype.numpy)
    return array, ffi.from_buffer(array)


def _collect(
    dtype: DType, spec: Spec | None, allocated: tuple[Array | None, Any], result: Any, resources: dict[Any, Any]
) -> Tensor | None:
    """Make a tensor of one output, and take over the memory that the host allocated for it."""
    array, pointer = allocated
    if array is None:
        shape = take_shape(result) if spec is None else spec.shape
        if shape is None or not result.data:
            return None
        spec = spec or spec_of(dtype, shape)
        pointer = ffi.gc(result.data, lib.host_free_strings if dtype is string else lib.host_free)
        if dtype is resource:
            array = take_handles(pointer, shape, resources)
            return None if array is None else wrap(array, spec)
        if dtype is not string:
            array = np.ndarray(shape, dtype.numpy, ffi.buffer(pointer, spec.size * dtype.size))
    tensor = wrap(array, spec)  # type: ignore[arg-type]
    tensor._pointer = pointer
    return tensor
