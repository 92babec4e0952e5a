"""Writes graph functions as FunctionDefs. The variables and tables that they hold become their last arguments."""

from __future__ import annotations

import re
import uuid
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import oprack
from oprack import DType, Tensor, errors
from oprack.pack import Trait
from oprack.pack.runtime import array_of
from oprack_graph.api import DEFERRED
from oprack_graph.ir import GraphFunction, Node, Value
from oprack_savedmodel.formats.schema import MESSAGES, Message
from oprack_savedmodel.saving.encoding import attr_fields

Handles = dict[Any, Tensor]  # By what each one holds.


def node_def(name: str, op: str, inputs: Iterable[str] = (), **attrs: Mapping[str, Any]) -> Message:
    values = {key: MESSAGES["AttrValue"](**fields) for key, fields in attrs.items()}
    return MESSAGES["NodeDef"](name=name, op=op, input=inputs, attr=values)


def constant_def(name: str, tensor: Tensor) -> Message:
    return node_def(name, "Const", dtype=attr_fields("type", tensor.dtype), value=attr_fields("tensor", tensor))


def identifier(text: str) -> str:
    """Return a name that TensorFlow takes for a node or a function."""
    return re.sub(r"[^A-Za-z0-9_]", "_", text).strip("_") or "unnamed"


class LibraryWriter:
    def __init__(self, library: Message) -> None:
        self._library = library
        self._suffix = uuid.uuid4().hex[:8]  # TensorFlow keeps the functions of all the models in one table.
        self._handles: dict[GraphFunction, Handles] = {}
        self._names: dict[Any, str] = {}

    def handles(self, function: GraphFunction) -> Handles:
        """Return the handles that a function holds, with those of the functions inside it."""
        if function not in self._handles:
            found: Handles = {}
            for value in [*function.outputs, *[value for node in function.nodes for value in node.inputs]]:
                if value.constant is not None and value.dtype is oprack.resource:
                    found[array_of(value.constant).item()] = value.constant
            for node in function.nodes:
                found |= self.handles_inside(node)
            found.pop(None, None)
            self._handles[function] = found
        return self._handles[function]

    def write(self, function: GraphFunction, held: Sequence[Any], returns_held: bool = False) -> str:
        """Add a function that also takes the handles of `held`, and return its name. A loop's body returns them."""
        key = (function, *held, returns_held)
        if key not in self._names:
            name = self._names[key] = f"{identifier(function.name)}_{len(self._names)}_{self._suffix}"
            self._library.function.append(_FunctionWriter(self, function, held).finish(name, returns_held))
        return self._names[key]

    def handles_inside(self, node: Node) -> Handles:
        if node.op == DEFERRED:
            raise errors.UnimplementedError(
                f"the node {node.name!r} is a gradient whose shapes are unknown: save a trace with fixed shapes"
            )
        functions = list(node.functions())
        if Trait.RUNS_PYTHON in node.call.op.traits or not all(
            isinstance(function, GraphFunction) for function in functions
        ):
            raise errors.UnimplementedError(f"the node {node.name!r} ({node.op}) runs Python, which cannot be saved")
        if node.op.startswith("_"):
            raise errors.UnimplementedError(f"the node {node.name!r} ({node.op}) has no equivalent in TensorFlow")
        return {held: handle for function in functions for held, handle in self.handles(function).items()}


class _FunctionWriter:
    def __init__(self, library: LibraryWriter, function: GraphFunction, held: Sequence[Any]) -> None:
        self._library = library
        self._function = function
        self._message = MESSAGES["FunctionDef"]()
        self._tensors = {value: self._argument(value.dtype) for value in function.inputs}
        self._held = {item: self._argument(oprack.resource) for item in held}

    def finish(self, name: str, returns_held: bool) -> Message:
        message, previous = self._message, list[str]()
        message.signature.name, message.signature.is_stateful = name, self._function.is_stateful
        for node in self._function.nodes:
            # TensorFlow runs nodes in any order that their edges allow.
            written = self._node(node, previous if node.is_stateful else [])
            if node.is_stateful:
                previous = [f"^{written}"]
                message.signature.control_output.append(written)
                message.control_ret[written] = written
        results = [(self._tensor(value), value.dtype) for value in self._function.outputs]
        results += [(argument, oprack.resource) for argument in self._held.values() if returns_held]
        for at, (tensor, dtype) in enumerate(results):
            message.node_def.append(node_def(f"Result_{at}", "Identity", [tensor], T=attr_fields("type", dtype)))
            message.signature.output_arg.add(name=f"result_{at}", type=dtype.as_datatype_enum)
            message.ret[f"result_{at}"] = f"Result_{at}:output:0"
        return message

    def _argument(self, dtype: DType) -> str:
        arguments = self._message.signature.input_arg
        return str(arguments.add(name=f"arg_{len(arguments)}", type=dtype.as_datatype_enum).name)

    def _tensor(self, value: Value) -> str:
        if value not in self._tensors and value.constant is not None:
            if value.dtype is oprack.resource and (held := array_of(value.constant).item()) in self._held:
                return self._held[held]
            name = f"Const/{len(self._message.node_def)}"
            if value.dtype in (oprack.resource, oprack.variant) and array_of(value.constant).item() is None:
                attrs = {"dtype": attr_fields("type", value.dtype), "shape": attr_fields("shape", ())}
                self._message.node_def.append(node_def(name, "FakeParam", **attrs))  # A dead branch's stand-in.
            else:
                self._message.node_def.append(constant_def(name, value.constant))
            self._tensors[value] = f"{name}:output:0"
        return self._tensors[value]

    def _node(self, node: Node, controls: list[str]) -> str:
        held = list(self._library.handles_inside(node))
        inputs = [*map(self._tensor, node.inputs), *[self._held[item] for item in held]]
        name = f"{identifier(node.name)}/{len(self._message.node_def)}"
        self._message.node_def.append(node_def(name, node.op, inputs + controls, **self._attrs(node, held)))
        for output in node.call.op.signature.outputs:
            for at, value in enumerate(node.output(output.name)):
                self._tensors[value] = f"{name}:{output.name}:{at}"
        return name

    def _attrs(self, node: Node, held: Sequence[Any]) -> dict[str, Any]:
        signature, values = node.call.op.signature, dict(node.call.attrs)
        if held:
            types = "T" if Trait.LOOP in node.call.op.traits else "Tin"
            values[types] = (*values[types], *[oprack.resource] * len(held))
            values.pop("output_shapes", None)
        declared = {attr.name: attr for attr in signature.attrs}
        attrs = {}
        for key, value in values.items():
            attr = declared.get(key)
            if attr is None:  # It was inferred from the inputs.
                attrs[key] = attr_fields("int" if isinstance(value, int) else "type", value, isinstance(value, tuple))
            elif attr.kind == "func":
                names = [self._library.write(f, held, key == "body") for f in (value if attr.is_list else [value])]
                attrs[key] = attr_fields("func", names if attr.is_list else names[0], attr.is_list)
            elif attr.kind in ("tensor", "type") or value != attr.default:  # Older versions lack the newer attrs.
                attrs["squeeze_dims" if node.op == "Squeeze" else key] = attr_fields(attr.kind, value, attr.is_list)
        return attrs
