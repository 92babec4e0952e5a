"""The nodes of a GraphDef or of a FunctionDef, each parsed when it is first reached."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from oprack import errors
from oprack.pack.process import cached_property
from oprack_savedmodel.formats.schema import Message
from oprack_savedmodel.formats.values import decode_attr

GRADIENT_ATTR = "_gradient_op_type"
_REQUIRED: Any = object()

# References flow through any node here, so their own versions of these ops are not needed.
_SAME = {f"Ref{op}": op for op in ("Switch", "Merge", "Exit", "NextIteration", "Identity")}
_NUMBERED = {"Switch", "Merge", "Enter", "RefEnter", "Exit", "NextIteration", "LoopCond", *_SAME}

# The outputs of the ops that become several nodes, and so have no signature to look their names up in.
_OUTPUTS = {
    "GRUBlockCell": ["r", "u", "c", "h"],
    **{op: ["i", "cs", "f", "o", "ci", "co", "h"] for op in ("LSTMBlockCell", "BlockLSTM", "BlockLSTMV2")},
}


class Port(NamedTuple):
    """A tensor. Functions count within one named `output` of the node, and graphs across all of them."""

    node: str
    position: int = 0
    output: str = ""

    def __str__(self) -> str:
        return f"{self.node}:{self.position}"


class FileNode(NamedTuple):
    """A node as the file has it. `controls` name the nodes that have to run before it."""

    name: str
    op: str
    inputs: Sequence[Port]
    controls: Sequence[str]
    attrs: Mapping[str, Message]

    def attr(self, name: str, default: Any = _REQUIRED) -> Any:
        if name in self.attrs:
            return decode_attr(self.attrs[name])
        if default is _REQUIRED:
            raise errors.InvalidArgumentError(f"{self.op}: the attr {name} is missing")
        return default

    def input(self, position: int) -> Port:
        if position >= len(self.inputs):
            raise errors.InvalidArgumentError(f"the node {self.name!r} ({self.op}) has too few inputs")
        return self.inputs[position]


class SavedGradient(NamedTuple):
    """A function from the gradients of an IdentityN's outputs, and from what it captured, to those of its inputs."""

    function: str
    results: Sequence[Any]  # A spec or None for each input.
    captures: Sequence[tuple[str, str] | Callable[[], Any]]  # A function and its tensor, or what gets an object.


class Body:
    """`functions` has the library's FunctionDefs by name, since a node may use one as its op."""

    def __init__(
        self,
        name: str,
        nodes: Iterable[Message],
        functions: Mapping[str, Message],
        gradients: Mapping[bytes, SavedGradient],
    ) -> None:
        self.name = name
        self.messages: dict[str, Message] = {}
        for node in nodes:
            if self.messages.setdefault(node.name, node) is not node:
                raise errors.InvalidArgumentError(f"two nodes are named {node.name!r}")
        self.functions = functions
        self._gradients = gradients
        self._sources: dict[str, FileNode] = {}

    def __getitem__(self, name: str) -> FileNode:
        if name not in self._sources:
            node = self._message(name)
            texts = list(node.input)
            inputs = [self.port(text) for text in texts if not text.startswith("^")]
            if node.op == "IdentityN" and (saved := self.gradient(name)):
                inputs += [self.port(item[1]) for item in saved.captures if isinstance(item, tuple)]
            controls = [text[1:] for text in texts if text.startswith("^")]
            self._sources[name] = FileNode(name, _SAME.get(node.op, node.op), inputs, controls, node.attr)
        return self._sources[name]

    def gradient(self, name: str) -> SavedGradient | None:
        """Return a node's custom gradient, if it was saved and the tensors that it captured come before the node."""
        node = self.messages[name]
        if node.op != "IdentityN" or GRADIENT_ATTR not in node.attr:
            return None
        saved = self._gradients.get(node.attr[GRADIENT_ATTR].s)
        for function, tensor in [item for item in saved.captures if isinstance(item, tuple)] if saved else []:
            if function != self.name or self._order.get(tensor.partition(":")[0], math.inf) >= self._order[name]:
                return None
        return saved

    @cached_property
    def _order(self) -> dict[str, int]:
        arguments = self.functions[self.name].signature.input_arg if self.name in self.functions else []
        return {name: at for at, name in enumerate([*[argument.name for argument in arguments], *self.messages])}

    def port(self, text: str) -> Port:
        """Parse `node`, `node:1` or, as functions have it, `node:output:1`."""
        name, *rest = text.split(":")
        if len(rest) > 2 or (rest and not (rest[-1].isdecimal() and len(rest[-1]) < 10)):
            raise errors.InvalidArgumentError(f"{text!r} is not the name of a tensor, such as 'scores:0'")
        if len(rest) < 2:
            return Port(name, *map(int, rest))  # type: ignore[arg-type]
        op = self._message(name).op
        if op in _NUMBERED:
            return Port(name, int(rest[0] in ("output_true", "value_index")))
        function = self.functions.get(op)
        names = [result.name for result in function.signature.output_arg] if function else _OUTPUTS.get(op, [])
        if rest[0] in names:
            return Port(name, names.index(rest[0]))
        return Port(name, int(rest[1]), rest[0])

    def _message(self, name: str) -> Message:
        if name not in self.messages:
            from difflib import get_close_matches

            nearest = get_close_matches(name[:200], list(self.messages)[:5000], 1)
            hint = f"; did you mean {nearest[0]!r}?" if nearest else ""
            raise errors.NotFoundError(f"{self.name or 'the graph'} has no node named {name!r}{hint}")
        return self.messages[name]
