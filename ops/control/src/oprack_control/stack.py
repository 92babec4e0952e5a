"""Stacks of tensors. One is freed when the last handle to it goes."""

from dataclasses import dataclass, field

from oprack import DType, errors
from oprack.pack import Array, Trait, box, define, require, scalar
from oprack_control.elements import open_handle


@dataclass(eq=False, repr=False)
class Stack:
    limit: int
    dtype: DType
    items: list[Array] = field(default_factory=list)
    is_closed: bool = False


def open_stack(handle: Array, dtype: DType) -> Stack:
    stack = open_handle("handle", handle, Stack)
    require(not stack.is_closed, "handle is a stack that has been closed")
    if dtype is not stack.dtype:
        raise errors.InvalidArgumentError(f"handle holds {stack.dtype} tensors, not {dtype}")
    return stack


create = define(
    "StackV2(max_size: int32; elem_type: type, stack_name: string = '') -> handle: resource",
    "Makes a stack. A negative max_size sets no limit.",
    stateful=True,
)
create.declare(Trait.MAKES_HANDLES)
create.check(lambda: ())
create.kernel(lambda max_size, elem_type: box(Stack(scalar("max_size", max_size), elem_type)))

push = define(
    "StackPushV2(handle: resource, elem: T; swap_memory: bool = False) -> output: T",
    "Pushes a tensor, and returns it.",
    stateful=True,
)
push.check(lambda elem: elem.shape)


@push.kernel(widen=False)
def push_kernel(handle: Array, elem: Array, T: DType) -> Array:
    stack = open_stack(handle, T)
    require(len(stack.items) != stack.limit, f"the stack is full: its max_size is {stack.limit}")
    stack.items.append(elem)
    return elem


pop = define("StackPopV2(handle: resource; elem_type: type) -> elem: elem_type", "Pops a tensor.", stateful=True)


@pop.kernel
def pop_kernel(handle: Array, elem_type: DType) -> Array:
    stack = open_stack(handle, elem_type)
    require(stack.items, "handle is an empty stack")
    return stack.items.pop()


close = define("StackCloseV2(handle: resource)", "Frees a stack's tensors.", stateful=True)


@close.kernel
def close_kernel(handle: Array) -> None:
    stack = open_handle("handle", handle, Stack)
    stack.items, stack.is_closed = [], True
