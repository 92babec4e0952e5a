"""The object graph as a checkpoint stores it: TensorFlow's `TrackableObjectGraph` message."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from typing import Any

import oprack
from oprack import Tensor, errors, raw_ops
from oprack.pack import VALUES, provide
from oprack.pack.runtime import BaseVariable, SymbolicTensor
from oprack.pack.tracking import Node, State, state_of

from .wire import Corrupt, Message, message_field, number_field

GRAPH_KEY = "_CHECKPOINTABLE_OBJECT_GRAPH"

# TensorFlow lists a table's or an iterator's tensors as one attribute, whose key starts each of theirs.
_GROUPS = {"table": ("-keys", "-values"), "ITERATOR": ("_STATE",)}


@provide("format", "object_graph")
def snapshot(nodes: Sequence[Node]) -> dict[str, Tensor]:
    """Fill in the attributes of a graph that was walked, and return all that its checkpoint holds, by key.

    Later updates do not change the tensors, and no variable is copied.
    """
    tensors: dict[str, Tensor] = {}
    for node in nodes:
        if state := state_of(node.value):
            saved = _saved(node, state)
            node.attributes = {name: node.key(name) for name in saved}
            tensors |= {node.key(name): tensor for name, tensor in saved.items()}
    return {GRAPH_KEY: oprack.constant(encode(nodes))} | tensors


def _saved(node: Node, state: State) -> dict[str, Tensor]:
    where = node.path or "the root"
    try:
        saved = {name: oprack.convert_to_tensor(value) for name, value in state.save().items()}
    except errors.UnimplementedError as error:
        raise errors.UnimplementedError(f"{where} cannot be saved: {error.message}") from None
    if not state.is_traceable and isinstance(raw_ops.StopGradient(input=0), SymbolicTensor):
        raise NotImplementedError(f"the state of {where} would be read only once, while tracing; save it outside")
    for name, tensor in saved.items():
        if tensor.dtype not in VALUES:
            raise errors.UnimplementedError(f"{where} cannot be saved: its {name} is a {tensor.dtype}, not plain data")
    return saved


def encode(nodes: Sequence[Node]) -> bytes:
    def one(node: Node) -> bytes:
        variable: Any = node.value
        own_name = variable.name.removesuffix(":0") if isinstance(node.value, BaseVariable) else ""
        children = [message_field(1, number_field(1, at), _text(2, name)) for name, at in node.children.items()]
        attributes = [
            message_field(2, _text(1, name), _text(2, own_name), _text(3, key))
            for name, key in _grouped(node.attributes).items()
        ]
        return message_field(1, *children, *attributes, message_field(5, number_field(1, 1)))  # It leads to a value.

    return b"".join(map(one, nodes))


def decode(data: bytes, keys: Container[str]) -> list[Node]:
    """`keys` are those of the checkpoint's tensors."""
    nodes = [
        Node(
            children={child.text(2): child.number(1) for child in message.messages(1)},
            attributes=_ungrouped({item.text(1): item.text(3) for item in message.messages(2)}, keys),
            slots={(slot.number(1), slot.text(2)): slot.number(3) for slot in message.messages(3)},
        )
        for message in Message(data).messages(1)
    ]
    if not nodes or any(at >= len(nodes) for node in nodes for at in (*node.children.values(), *node.slots.values())):
        raise Corrupt("it refers to an object that it does not have")
    return nodes


def _grouped(attributes: Mapping[str, str]) -> Mapping[str, str]:
    for name, suffixes in _GROUPS.items():
        if attributes.keys() == {name + suffix for suffix in suffixes}:
            return {name: attributes[name + suffixes[0]].removesuffix(suffixes[0])}
    return attributes


def _ungrouped(attributes: Mapping[str, str], keys: Container[str]) -> dict[str, str]:
    return {
        name + suffix: key + suffix
        for name, key in attributes.items()
        for suffix in (_GROUPS[name] if name in _GROUPS and key not in keys else ("",))
    }


def _text(field: int, text: str) -> bytes:
    return message_field(field, text.encode())
