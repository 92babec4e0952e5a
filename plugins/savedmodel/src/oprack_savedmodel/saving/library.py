"""Writes graph functions as FunctionDefs. The handles and assets that they hold become their last arguments."""

from __future__ import annotations

import re
import uuid
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import oprack
from oprack import DType, Tensor, TensorSpec, errors
from oprack.pack import Trait, provided, provided_names
from oprack.pack.runtime import Call, VariableState, array_of
from oprack_graph.api import DEFERRED, GradientMarker, is_control
from oprack_graph.ir import GraphFunction, Node, Value
from oprack_savedmodel.formats.schema import MESSAGES, Message
from oprack_savedmodel.formats.values import stored_name
from oprack_savedmodel.names import SaveOptions
from oprack_savedmodel.saving.encoding import attr_fields, shape_fields
from oprack_savedmodel.saving.gradients import gradient_of
from oprack_savedmodel.saving.traces import Graphed, traced
from oprack_savedmodel.translation.access import Confined
from oprack_savedmodel.translation.body import GRADIENT_ATTR

Held = dict[int, Tensor]  # Handles and the paths of assets, by `key_of`.
Variables = Sequence[VariableState | None]  # For each input of a function, the variable that its caller passes.

# TensorFlow's gradient of a loop takes its first two variables for the count of turns and the limit on that.
_COUNTERS = (0, -1)


def key_of(tensor: Tensor) -> int:
    """Two handles of one resource have one key."""
    return id(array_of(tensor).item() if tensor.dtype is oprack.resource else tensor)


def node_def(name: str, op: str, inputs: Iterable[str] = (), **attrs: Mapping[str, Any]) -> Message:
    values = {key: MESSAGES["AttrValue"](**fields) for key, fields in attrs.items()}
    return MESSAGES["NodeDef"](name=name, op=op, input=inputs, attr=values)


def constant_def(name: str, tensor: Tensor) -> Message:
    return node_def(name, "Const", dtype=attr_fields("type", tensor.dtype), value=attr_fields("tensor", tensor))


def identifier(text: str) -> str:
    """Return a name that TensorFlow takes for a node or a function."""
    return re.sub(r"[^A-Za-z0-9_]", "_", text).strip("_") or "unnamed"


class WrittenGradient(NamedTuple):
    """A custom gradient, for the object graph to describe. `captures` name tensors of the function `owner`."""

    name: str
    trace: Graphed
    owner: str
    captures: Sequence[str]


class LibraryWriter:
    def __init__(self, library: Message, assets: Collection[int], options: SaveOptions) -> None:
        self.gradients: list[WrittenGradient] = []
        self.options = options
        self._library = library
        self._assets = assets
        self._suffix = uuid.uuid4().hex[:8]  # TensorFlow keeps the functions of all the models in one table.
        self._held: dict[GraphFunction, Held] = {}
        self._names: dict[Any, str] = {}

    def held_by(self, function: GraphFunction) -> Held:
        """Return what a function holds, with what the functions inside it do."""
        if function not in self._held:
            values = [*function.outputs, *[value for node in function.nodes for value in node.inputs]]
            found = {key_of(x): x for x in (value.constant for value in values) if x is not None and self.is_held(x)}
            for node in function.nodes:
                found |= self.held_inside(node)
            self._held[function] = found
        return self._held[function]

    def is_held(self, tensor: Tensor) -> bool:
        return array_of(tensor).item() is not None if tensor.dtype is oprack.resource else id(tensor) in self._assets

    def held_inside(self, node: Node) -> Held:
        self._require_savable(node)
        return {
            key: tensor for function in map(_graph, node.functions()) for key, tensor in self.held_by(function).items()
        }

    def write(self, function: GraphFunction, held: Held, role: str = "", given: Variables = ()) -> str:
        """Add a function that also takes `held`, and return its name. `role` is "cond" or "body" for a loop's."""
        key = (function, *held, role, *given)
        if key not in self._names:
            name = self._names[key] = f"{identifier(function.name)}_{len(self._names)}_{self._suffix}"
            self._library.function.append(_FunctionWriter(self, name, function, held, role, given).finish())
        return self._names[key]

    def register(self, trace: Graphed, owner: str, captures: Sequence[str]) -> str:
        """Add a custom gradient, and return the name by which its node asks for it."""
        name = self.write(trace.function, self.held_by(trace.function))
        self.gradients.append(WrittenGradient(name, trace, owner, captures))
        op_type = f"CustomGradient-{self._suffix}-{len(self.gradients)}"
        self._library.registered_gradients.add(gradient_func=name, registered_op_type=op_type)
        return op_type

    def _require_savable(self, node: Node) -> None:
        if node.op == DEFERRED:
            raise errors.UnimplementedError(
                f"the node {node.name!r} is a gradient whose shapes are unknown: save a trace with fixed shapes"
            )
        is_graph = all(isinstance(function, GraphFunction | Confined) for function in node.functions())
        if Trait.RUNS_PYTHON in node.call.op.traits or not is_graph:
            raise errors.UnimplementedError(f"the node {node.name!r} ({node.op}) runs Python, which cannot be saved")
        if node.op.startswith("_") and node.op not in provided_names("saved_as"):
            raise errors.UnimplementedError(f"the node {node.name!r} ({node.op}) has no equivalent in TensorFlow")
        namespace, allowed = node.op.rpartition(">")[0], self.options.namespace_whitelist
        if namespace and allowed is not None and namespace not in allowed:
            raise ValueError(f"the model uses {node.op}, but {namespace!r} is not in the namespace_whitelist")


class _FunctionWriter:
    def __init__(
        self, library: LibraryWriter, name: str, function: GraphFunction, held: Held, role: str, given: Variables
    ) -> None:
        self._library = library
        self._function = function
        self._role = role
        self._message = MESSAGES["FunctionDef"](signature={"name": name, "is_stateful": function.is_stateful})
        self._counters = [self._argument(oprack.int32) for _ in _COUNTERS if role]
        self._variables = dict(zip(function.inputs, given))
        self._tensors = {value: self._argument(value.dtype, self._variables.get(value)) for value in function.inputs}
        self._held = {key: (self._argument(x.dtype, _variable_in(x)), x.dtype) for key, x in held.items()}

    def finish(self) -> Message:
        message, previous = self._message, list[str]()
        for node in self._function.nodes:
            if node.op in provided_names("saved_as"):
                self._substitute(node)
                continue
            # TensorFlow runs nodes in any order that their edges allow.
            written = self._node(node, previous if node.is_stateful else [])
            if node.is_stateful:
                previous = [f"^{written}"]
                message.signature.control_output.append(written)
                message.control_ret[written] = written
        results = [(self._tensor(value), value.dtype) for value in self._function.outputs]
        if self._role == "body":
            count, limit = self._counters
            step = self._add("Count", "AddV2", [count, self._constant(oprack.constant(1))], oprack.int32)
            results = [(f"{step}:z:0", oprack.int32), (limit, oprack.int32), *results, *self._held.values()]
        for at, (tensor, dtype) in enumerate(results):
            message.signature.output_arg.add(name=f"result_{at}", type=dtype.as_datatype_enum)
            if dtype is not oprack.resource:  # An Identity would hide a variable's type from TensorFlow's gradients.
                tensor = f"{self._add('Result', 'Identity', [tensor], dtype)}:output:0"
            message.ret[f"result_{at}"] = tensor
        return message

    def _argument(self, dtype: DType, variable: VariableState | None = None) -> str:
        arguments = self._message.signature.input_arg
        argument = arguments.add(name=f"arg_{len(arguments)}", type=dtype.as_datatype_enum)
        if variable:  # TensorFlow needs this to make zeros for its gradient.
            argument.handle_data.add(dtype=variable.dtype.as_datatype_enum, shape=shape_fields(variable.declared_shape))
        return str(argument.name)

    def _name(self, stem: str) -> str:
        return f"{stem}/{len(self._message.node_def)}"

    def _add(self, stem: str, op: str, inputs: Sequence[str], dtype: DType) -> str:
        self._message.node_def.append(node_def(name := self._name(stem), op, inputs, T=attr_fields("type", dtype)))
        return name

    def _constant(self, tensor: Tensor) -> str:
        name = self._name("Const")
        if tensor.dtype in (oprack.resource, oprack.variant) and not tensor.shape and array_of(tensor).item() is None:
            attrs = {"dtype": attr_fields("type", tensor.dtype), "shape": attr_fields("shape", ())}
            self._message.node_def.append(node_def(name, "FakeParam", **attrs))  # A dead branch's stand-in.
        elif tensor.dtype is oprack.variant:
            raise errors.UnimplementedError(
                f"{self._function.name} uses a dataset, a list or another variant that was made outside it, "
                "which cannot be saved; make it inside the function"
            )
        else:
            self._message.node_def.append(constant_def(name, tensor))
        return f"{name}:output:0"

    def _tensor(self, value: Value) -> str:
        if value not in self._tensors and (tensor := value.constant) is not None:
            is_held = self._library.is_held(tensor)
            self._tensors[value] = self._held[key_of(tensor)][0] if is_held else self._constant(tensor)
        return self._tensors[value]

    def _substitute(self, node: Node) -> None:
        """Write a stateless op that TensorFlow lacks as the ops that its pack gives for it."""
        equivalent = provided("saved_as", node.op)
        attrs = {attr.name: node.call.attrs[attr.name] for attr in node.call.op.signature.attrs}
        specs = [TensorSpec(value.shape, value.dtype) for value in node.inputs]
        function = traced(lambda inputs: equivalent(*inputs, **attrs), specs).function
        self._tensors.update(zip(function.inputs, [*map(self._tensor, node.inputs)]))
        for inner in function.nodes:
            self._node(inner, [])
        self._tensors.update(zip(node.outputs, [*map(self._tensor, function.outputs)]))

    def _node(self, node: Node, controls: list[str]) -> str:
        call, signature = node.call, node.call.op.signature
        flat, values = [*map(self._tensor, node.inputs)], dict(call.attrs)
        inputs = {
            argument.name: flat[place] if isinstance(place, slice) else [flat[place]]
            for argument, place in zip(signature.inputs, call.input_places)
        }
        is_loop = Trait.LOOP in call.op.traits
        self._pass_functions(node, inputs, values, is_loop)
        attrs = _attrs(call, values)
        if isinstance(call, GradientMarker):
            attrs |= self._gradient(node)
        name, arguments = self._name(identifier(node.name)), [tensor for group in inputs.values() for tensor in group]
        self._message.node_def.append(node_def(name, node.op, arguments + controls, **attrs))
        for output in signature.outputs:
            for at, value in enumerate(node.output(output.name), len(_COUNTERS) if is_loop else 0):
                self._tensors[value] = f"{name}:{output.name}:{at}"
        return name

    def _pass_functions(self, node: Node, inputs: dict[str, list[str]], values: dict[str, Any], is_loop: bool) -> None:
        """Write the node's functions, and add what they hold to the inputs that it hands them."""
        signature = node.call.op.signature
        lists = [argument for argument in signature.inputs if argument.is_list and not argument.count_attr]
        groups: dict[Any, list[Any]] = {}
        for attr in signature.attrs:
            if attr.kind == "func":
                # A dataset op has a list for each function, named after it, or one for all, which is its last.
                own = [argument for argument in lists if argument.name.startswith(f"{attr.name}_other_")]
                groups.setdefault(next(iter(own or lists[-1:]), None), []).append(attr)
        for argument, attrs in groups.items():
            functions = {a.name: [*map(_graph, values[a.name] if a.is_list else [values[a.name]])] for a in attrs}
            held = {k: x for group in functions.values() for f in group for k, x in self._library.held_by(f).items()}
            for attr in attrs:
                role = attr.name if is_loop else ""
                names = [self._library.write(f, held, role, self._given(node, f)) for f in functions[attr.name]]
                values[attr.name] = names if attr.is_list else names[0]
            if held and argument is None:
                raise errors.UnimplementedError(f"{node.op} cannot hand its function a variable, so it cannot be saved")
            if held or is_loop:
                counters = [self._constant(oprack.constant(first)) for first in _COUNTERS if is_loop]
                inputs[argument.name] = [*counters, *inputs[argument.name], *(self._held[key][0] for key in held)]
                extra = [tensor.dtype for tensor in held.values()]
                values[argument.type] = (*[oprack.int32] * len(counters), *values[argument.type], *extra)
        if is_loop:
            values.pop("output_shapes", None)

    def _given(self, node: Node, function: GraphFunction) -> Variables:
        if not is_control(node.call):
            return ()
        passed = node.inputs[len(node.inputs) - len(function.inputs) :]
        return [self._variables.get(value) or _variable_in(value.constant) for value in passed]

    def _gradient(self, node: Node) -> dict[str, Any]:
        if not self._library.options.experimental_custom_gradients or not (gradient := gradient_of(node)):
            return {}
        captures = [f"{self._add('Capture', 'Identity', [self._tensor(v)], v.dtype)}:0" for v in gradient.captures]
        op_type = self._library.register(gradient.trace, self._message.signature.name, captures)
        return {GRADIENT_ATTR: attr_fields("string", op_type)}


def _variable_in(tensor: Tensor | None) -> VariableState | None:
    held = array_of(tensor).item() if tensor is not None and tensor.dtype is oprack.resource else None
    return held if isinstance(held, VariableState) else None


def _graph(function: GraphFunction | Confined) -> GraphFunction:
    """A loaded model's file op is saved as it came, and whoever loads it confines it again."""
    return function.function if isinstance(function, Confined) else function


def _attrs(call: Call, values: Mapping[str, Any]) -> dict[str, Any]:
    declared = {attr.name: attr for attr in call.op.signature.attrs}
    attrs = {}
    for key, value in values.items():
        attr = declared.get(key)
        if attr is None:  # It was inferred from the inputs.
            attrs[key] = attr_fields("int" if isinstance(value, int) else "type", value, isinstance(value, tuple))
        elif attr.kind in ("tensor", "type", "func") or value != attr.default:  # Older versions lack the newer attrs.
            name = "squeeze_dims" if call.op.name == "Squeeze" else stored_name(key)
            attrs[name] = attr_fields(attr.kind, value, attr.is_list)
    return attrs
