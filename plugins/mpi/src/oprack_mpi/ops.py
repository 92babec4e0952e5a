"""The collective ops, among the ranks of a job, the components of a ParallelDevice, or threads on logical devices."""

from collections.abc import Callable
from typing import Any

import numpy as np

from oprack import DType, Tensor, int32, int64, raw_ops, string
from oprack.pack import (
    FLOATS,
    INDICES,
    VALUES,
    Array,
    Checked,
    Ints,
    Op,
    Spec,
    TypeSet,
    define,
    require,
    scalar,
    shape_from,
)
from oprack.pack.runtime import Call
from oprack_mpi._groups.convene import EVERYONE, SENDER, convene
from oprack_mpi._groups.group import Group
from oprack_mpi._waiting import named

_GROUP = "group_size: static int32, group_key: int32, instance_key: int32"
_HINTS = "communication_hint: string = 'auto', timeout_seconds: float = 0"
_MERGE = "merge_op: 'Min' | 'Max' | 'Mul' | 'Add', final_op: 'Id' | 'Div', "
_MOVABLE = VALUES - string


def _collective(name: str, doc: str, merges: bool = False) -> Op:
    attrs = f"{_HINTS}, is_stateless: bool = False"
    attrs = f"{_MERGE}{attrs}, max_subdivs_per_device: int = -1" if merges else attrs
    types: TypeSet = FLOATS | int32 | int64 if merges else _MOVABLE
    signature = f"{name}(input: T, {_GROUP}, ordering_token: Nordering_token * resource; {attrs}) -> data: T"
    return define(signature, doc, stateful=True, T=types)


def _checked(op: Op, shape_for: Callable[[Ints, int], Any]) -> None:
    """Register a check. A bad shape is left to the kernel, which can tell the other members about it."""

    @op.check
    def check(input: Spec, group_size: Array, group_key: Spec, instance_key: Spec, timeout_seconds: float) -> Checked:
        return Checked(shape_for(input.shape, _check_group(group_size, group_key, instance_key, timeout_seconds)))


def _check_group(group_size: Array, group_key: Spec, instance_key: Spec, timeout_seconds: float) -> int:
    size = int(scalar("group_size", group_size))
    require(size > 0 or size == EVERYONE, f"group_size must be positive, or {EVERYONE} for everyone, not {size}")
    for name, key in ("group_key", group_key), ("instance_key", instance_key):
        require(key.rank == 0, f"{name} must be a scalar, but has shape {list(key.shape)}")
    require(timeout_seconds >= 0, f"timeout_seconds cannot be {timeout_seconds}")
    return size


def _parts(input: Array, group: Group) -> Array:
    count = len(group.names)
    is_even = input.ndim > 0 and len(input) % count == 0
    require(is_even, f"input has shape {list(input.shape)}, whose first axis does not split into {count} equal parts")
    return input.reshape(count, len(input) // count, *input.shape[1:])


def _merge(method: Callable[[Array, str], Array], array: Array, count: int, merge_op: str, final_op: str) -> Array:
    if final_op == "Id":
        return method(array, merge_op)
    if array.dtype.kind == "f":
        total = method(array, merge_op)
        return np.divide(total, count, total)
    total = method(array.astype(np.int64, copy=False), merge_op)
    return (total - np.fmod(total, count)) // count  # Towards zero.


def _same_group(call: Call, inputs: list[Tensor]) -> dict[str, Any]:
    """Return the arguments that put a gradient's collective in the group of the forward call."""
    keys = dict(zip(("group_size", "group_key", "instance_key"), inputs))
    return keys | {"ordering_token": [], "timeout_seconds": call.attrs["timeout_seconds"]}


def _shares(stacked: Tensor, merge_op: str, final_op: str) -> Tensor:
    """Return the derivative of a merge along the first axis for each element. Ties share it."""
    shares = ones = raw_ops.OnesLike(x=stacked)
    if merge_op == "Mul":
        before = raw_ops.Cumprod(x=stacked, axis=0, exclusive=True)
        shares = before * raw_ops.Cumprod(x=stacked, axis=0, exclusive=True, reverse=True)
    elif merge_op != "Add":
        shares = raw_ops.Cast(x=stacked == getattr(raw_ops, merge_op)(input=stacked, axis=0), DstT=stacked.dtype)
        shares = shares / raw_ops.Sum(input=shares, axis=0)
    return shares / raw_ops.Sum(input=ones, axis=0) if final_op == "Div" else shares


reduce = _collective("CollectiveReduceV2", "Gives every member of a group the merge of all members' tensors.", True)
_checked(reduce, lambda shape, count: shape)


@reduce.kernel
def reduce_kernel(
    input: Array, size: Array, key: Array, instance: Array, /, call: Call, merge_op: str, final_op: str
) -> Array:
    with convene(call, f"a reduce ({merge_op}, {final_op})", input.shape, size, key, instance) as (group, _):
        return _merge(group.reduce, input, len(group.names), merge_op, final_op)


@reduce.gradient("input")
def reduce_gradient(
    grad: Tensor,
    input: Tensor,
    size: Tensor,
    key: Tensor,
    instance: Tensor,
    /,
    call: Call,
    merge_op: str,
    final_op: str,
) -> Tensor:
    group = _same_group(call, [size, key, instance])
    if merge_op == "Add":
        return raw_ops.CollectiveReduceV2(input=grad, merge_op="Add", final_op=final_op, **group)
    parts = grad * _shares(raw_ops.CollectiveGatherV2(input=input[None], **group), merge_op, final_op)
    return raw_ops.CollectiveReduceScatterV2(input=parts, merge_op="Add", final_op="Id", **group)[0]


gather = _collective("CollectiveGatherV2", "Gives every member of a group all members' tensors, joined along axis 0.")
_checked(gather, lambda shape, count: (None if count == EVERYONE else shape[0] * count, *shape[1:]) if shape else None)


@gather.kernel(widen=False)
def gather_kernel(input: Array, size: Array, key: Array, instance: Array, /, call: Call) -> Array:
    with convene(call, "a gather", input.shape, size, key, instance) as (group, _):
        require(input.ndim > 0, "input must have a first axis to be joined along, but is a scalar")
        return group.gather(input).reshape(len(group.names) * len(input), *input.shape[1:])


@gather.gradient("input")
def gather_gradient(grad: Tensor, group_size: Tensor, group_key: Tensor, instance_key: Tensor, call: Call) -> Tensor:
    group = _same_group(call, [group_size, group_key, instance_key])
    return raw_ops.CollectiveReduceScatterV2(input=grad, merge_op="Add", final_op="Id", **group)


reduce_scatter = _collective(
    "CollectiveReduceScatterV2", "Merges all members' tensors, and gives each member its part along axis 0.", True
)
_checked(reduce_scatter, lambda shape, count: (None if count < 0 else shape[0] // count, *shape[1:]) if shape else None)


@reduce_scatter.kernel
def reduce_scatter_kernel(
    input: Array, size: Array, key: Array, instance: Array, /, call: Call, merge_op: str, final_op: str
) -> Array:
    with convene(call, f"a reduce-scatter ({merge_op}, {final_op})", input.shape, size, key, instance) as (group, _):
        return _merge(group.reduce_scatter, _parts(input, group), len(group.names), merge_op, final_op)


@reduce_scatter.gradient("input")
def reduce_scatter_gradient(
    grad: Tensor,
    input: Tensor,
    size: Tensor,
    key: Tensor,
    instance: Tensor,
    /,
    call: Call,
    merge_op: str,
    final_op: str,
) -> Tensor:
    group = _same_group(call, [size, key, instance])
    if (merge_op, final_op) == ("Add", "Id"):
        return raw_ops.CollectiveGatherV2(input=grad, **group)
    received = raw_ops.CollectiveAllToAllV2(input=input, **group)
    stacked = raw_ops.Reshape(
        tensor=received, shape=raw_ops.ConcatV2(values=[[size], raw_ops.Shape(input=grad)], axis=0)
    )
    parts = raw_ops.Reshape(tensor=grad * _shares(stacked, merge_op, final_op), shape=raw_ops.Shape(input=input))
    return raw_ops.CollectiveAllToAllV2(input=parts, **group)


all_to_all = _collective(
    "CollectiveAllToAllV2", "Splits each member's tensor along axis 0, and gives member i every member's i-th part."
)
_checked(all_to_all, lambda shape, count: shape)


@all_to_all.kernel(widen=False)
def all_to_all_kernel(input: Array, size: Array, key: Array, instance: Array, /, call: Call) -> Array:
    with convene(call, "an all-to-all", input.shape, size, key, instance) as (group, _):
        return group.all_to_all(_parts(input, group)).reshape(input.shape)


@all_to_all.gradient("input")
def all_to_all_gradient(
    grad: Tensor, group_size: Tensor, group_key: Tensor, instance_key: Tensor, call: Call
) -> Tensor:
    return raw_ops.CollectiveAllToAllV2(input=grad, **_same_group(call, [group_size, group_key, instance_key]))


send = define(
    f"CollectiveBcastSendV2(input: T, {_GROUP}; {_HINTS}) -> data: T",
    "Sends a tensor to the other members of a group, and returns it.",
    stateful=True,
    T=_MOVABLE,
)
_checked(send, lambda shape, count: shape)


@send.kernel(widen=False)
def send_kernel(input: Array, size: Array, key: Array, instance: Array, /, call: Call) -> Array:
    return _broadcast(call, SENDER, input, size, key, instance)


receive = define(
    f"CollectiveBcastRecvV2({_GROUP}, shape: static Tshape; T: type, {_HINTS}) -> data: T",
    "Receives the tensor that one member of a group sends.",
    stateful=True,
    T=_MOVABLE,
    Tshape=INDICES,
)


@receive.check
def check_receive(group_size: Array, group_key: Spec, instance_key: Spec, shape: Array, timeout_seconds: float) -> Ints:
    _check_group(group_size, group_key, instance_key, timeout_seconds)
    return shape_from("shape", shape)


@receive.kernel
def receive_kernel(size: Array, key: Array, instance: Array, /, call: Call, T: DType, output_shape: Ints) -> Array:
    return _broadcast(call, "", np.empty(output_shape, T.numpy), size, key, instance)


def _broadcast(call: Call, role: str, array: Array, *keys: Array) -> Array:
    with convene(call, f"{role}a broadcast", array.shape, *keys) as (group, intents):
        senders = [place for place, intent in enumerate(intents) if intent.startswith(SENDER)]
        who = named(group.noun, [group.names[place] for place in senders]) if senders else "none"
        require(len(senders) == 1, f"one {group.noun} must send, not {who}")
        return group.broadcast(array, senders[0])
