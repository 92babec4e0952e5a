"""The graph IR: values, nodes, a builder, and the finished function. docs/graphs.md is the guide."""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from oprack import DType, Tensor, convert_to_tensor, errors, resource
from oprack.pack import Trait, provided
from oprack.pack.process import cached_property
from oprack.pack.runtime import BaseVariable, Call, make_call
from oprack_graph.failures import blame
from oprack_graph.traits import has, is_branch, is_control

__all__ = ["Graph", "GraphFunction", "Node", "Value"]

Shape = tuple[Any, ...] | None  # None, as a whole or as a dimension, is unknown.


class Value:
    """An edge: an input, a constant, or the output `index` of `node`."""

    __slots__ = ("constant", "dtype", "index", "name", "node", "shape")

    def __init__(
        self, dtype: DType, shape: Shape = None, node: Node | None = None, index: int = 0, name: str = ""
    ) -> None:
        self.dtype = dtype
        self.shape = shape
        self.node = node
        self.index = index
        self.name = name
        self.constant: Tensor | None = None

    def __repr__(self) -> str:
        name = f"{self.node.name}:{self.index}" if self.node else self.name or "constant"
        return f"<value {name} {self.dtype}{'' if self.shape is None else list(self.shape)}>"


def constant(tensor: Tensor, name: str = "") -> Value:
    value = Value(tensor.dtype, tuple(tensor.shape), name=name)
    value.constant = tensor
    return value


def functions_of(call: Call) -> Iterator[Any]:
    for attr in call.op.signature.attrs:
        if attr.kind == "func":
            yield from call.attrs[attr.name] if attr.is_list else [call.attrs[attr.name]]


def keeps_own_state(call: Call) -> bool:
    """Say whether it is stateful with no handle to hold the state, as a seeded random op is."""
    return call.op.stateful and not is_control(call) and resource not in call.input_dtypes


def at_site(call: Call, site: Hashable) -> Call:
    call = copy.copy(call)
    call.site = site
    return call


class Node:
    """One call. It runs after the nodes that make its inputs, and after those in `after`."""

    __slots__ = ("after", "call", "inputs", "name", "op", "outputs")
    is_planned = False  # Only the nodes of a graph that is being compiled are.

    def __init__(self, name: str, call: Call, inputs: Sequence[Value], after: Sequence[Node] = ()) -> None:
        self.name = name
        self.call = call
        self.op = call.op.name
        self.inputs = inputs
        self.after = after
        self.outputs = [Value(dtype, None, self, index) for index, dtype in enumerate(call.output_dtypes)]

    def _become(self, call: Call, inputs: Sequence[Value]) -> None:
        """Change a node of a graph that is still being built, into a call with the same outputs and maybe more."""
        self.call, self.op, self.inputs = call, call.op.name, inputs
        self.outputs += [Value(dtype, None, self, at) for at, dtype in enumerate(call.output_dtypes)][
            len(self.outputs) :
        ]

    def output(self, name: str) -> list[Value]:
        """Return the values of the output with this name in the op's signature."""
        for argument, place in zip(self.call.op.signature.outputs, self.call.output_places):
            if argument.name == name:
                return self.outputs[place] if isinstance(place, slice) else [self.outputs[place]]
        raise errors.InvalidArgumentError(f"the node {self.name!r} ({self.op}) has no output {name!r}")

    def functions(self) -> Iterator[Any]:
        """Return what its `func` attrs hold."""
        return functions_of(self.call)

    @property
    def attrs(self) -> Mapping[str, Any]:
        """The call's attrs, and in a specialised graph those that its check derived."""
        return self.call.attrs

    @property
    def is_stateful(self) -> bool:
        """Whether it has effects or reads state, and so is never folded, merged or reordered."""
        if is_control(self.call):
            return any(not isinstance(function, Body) or function.is_stateful for function in self.functions())
        return self.call.op.stateful

    @property
    def has_effects(self) -> bool:
        """Whether it has to run even if nothing uses its outputs."""
        if is_control(self.call):
            return any(not isinstance(function, Body) or function.has_effects for function in self.functions())
        return self.call.op.stateful and not has(self.call, Trait.READS_ONLY)

    def __repr__(self) -> str:
        return f"<node {self.name!r} ({self.op})>"


class Graph:
    """Collects nodes. They run in the order in which they were added."""

    def __init__(self, name: str = "graph") -> None:
        self.name = name
        self.inputs: list[Value] = []
        self.nodes: list[Node] = []
        self.variables: dict[int, BaseVariable] = {}  # By id. Tapes hear of them when the function is called.

    def input(self, dtype: DType, shape: Iterable[int | None] | None = None, name: str = "") -> Value:
        """Add a placeholder. Its shape is a note for readers: the runtime goes by the tensors that arrive."""
        self.inputs.append(Value(dtype, None if shape is None else tuple(shape), name=name))
        return self.inputs[-1]

    def constant(self, value: Any, name: str = "") -> Value:
        """Hold a tensor, without copying it. For a variable, hold its handle."""
        if isinstance(value, BaseVariable):
            self.variables[id(value)] = value
            value = value.handle
        return constant(convert_to_tensor(value), name)

    def add(
        self,
        op: str,
        inputs: Sequence[Value | Sequence[Value]] = (),
        attrs: Mapping[str, Any] | None = None,
        name: str = "",
        after: Sequence[Node] = (),
    ) -> Node:
        """Add a call of an op. `inputs` has a value, or a list of them, for each input in its signature."""
        try:
            call = make_call(op, inputs, attrs or {})  # type: ignore[arg-type]  # It needs only their dtypes.
            if is_control(call) and all(isinstance(function, GraphFunction) for function in functions_of(call)):
                _require_matching_types(call)
        except errors.OpError as error:
            raise blame(error, name or op) from None
        flat = [value for item in inputs for value in ([item] if isinstance(item, Value) else item)]
        return self.add_call(call, flat, name, after)

    def add_call(self, call: Call, inputs: Sequence[Value], name: str = "", after: Sequence[Node] = ()) -> Node:
        """Add a call that is made already. `inputs` is flat."""
        if call.site is None and keeps_own_state(call):
            call = at_site(call, object())
        self.nodes.append(Node(name or f"{call.op.name}_{len(self.nodes)}", call, inputs, after))
        return self.nodes[-1]

    def call(self, function: GraphFunction, inputs: Sequence[Value], name: str = "") -> Node:
        """Add a call of another function."""
        op = "StatefulPartitionedCall" if function.is_stateful else "PartitionedCall"
        return self.add(op, [inputs], {"f": function, "Tout": [value.dtype for value in function.outputs]}, name)

    def function(
        self, outputs: Sequence[Value], inputs: Sequence[Value] | None = None, targets: Iterable[Node] | None = None
    ) -> GraphFunction:
        """Return a copy of what `outputs` and `targets` need, given `inputs`, which may be any of the values.

        By default, the inputs are the placeholders, and the targets are the nodes that have effects.
        """
        inputs = self.inputs if inputs is None else inputs
        copies = {value: Value(value.dtype, value.shape, name=value.name) for value in inputs}
        if len(copies) != len(inputs):
            raise errors.InvalidArgumentError(f"{self.name}: a value is fed twice")

        def copy_of(value: Value) -> Value:
            if value not in copies and value.constant is None:
                raise errors.InvalidArgumentError(f"{self.name}: the placeholder {value.name!r} must be fed a value")
            return copies.get(value, value)

        nodes: dict[Node, Node] = {}
        for node in needed_nodes(self.nodes, outputs, targets, fed=copies):
            after = [nodes[other] for other in node.after if other in nodes]
            nodes[node] = Node(node.name, node.call, [copy_of(value) for value in node.inputs], after)
            for old, new in zip(node.outputs, nodes[node].outputs):
                new.shape = old.shape
                copies.setdefault(old, new)
        parameters, results = [copies[value] for value in inputs], [copy_of(value) for value in outputs]
        return GraphFunction(self.name, parameters, list(nodes.values()), results, self.variables.values())


def _require_matching_types(call: Call) -> None:
    """See that the functions take and return what the node gives and expects. C kernels rely on it."""

    def require(function: GraphFunction, verb: str, values: Sequence[Value], dtypes: Sequence[DType]) -> None:
        if (found := [value.dtype for value in values]) != list(dtypes):
            raise errors.InvalidArgumentError(f"{call.op.name}: {function.name} {verb} {found}, not {list(dtypes)}")

    if call.attrs.get("branches") == ():
        raise errors.InvalidArgumentError(f"{call.op.name}: branches must hold at least one function")
    for function in functions_of(call):
        require(function, "takes", function.inputs, call.input_dtypes[is_branch(call) :])
        if "cond" not in call.attrs or function is not call.attrs["cond"]:
            require(function, "returns", function.outputs, call.output_dtypes)
        elif len(function.outputs) != 1:
            raise errors.InvalidArgumentError(f"{call.op.name}: {function.name} must return one tensor")


def needed_nodes(
    nodes: Sequence[Node], outputs: Iterable[Value], targets: Iterable[Node] | None = None, fed: Any = ()
) -> list[Node]:
    """Return, in order, the nodes that the outputs and the targets depend on."""
    needed = {node for node in nodes if node.has_effects} if targets is None else set(targets)
    needed.update(value.node for value in outputs if value.node and value not in fed)
    for node in reversed(nodes):
        if node in needed:
            needed.update([value.node for value in node.inputs if value.node and value not in fed])
            for other in node.after:
                if not (other.outputs and all(value in fed for value in other.outputs)):
                    needed.add(other)
    return [node for node in nodes if node in needed]


class Body:
    """What a `func` attr holds, if a graph can know something of it. Any other callable may do anything."""

    is_stateful = True
    has_effects = True

    def _expand(self, inputs: Sequence[Value]) -> GraphFunction | None:
        """Return a graph that does the same for inputs with these whole shapes and constants, if there is one."""
        return None


class GraphFunction(Body):
    """A finished graph, from flat inputs to flat outputs. Nothing changes it, so threads may share it."""

    def __init__(
        self,
        name: str,
        inputs: Sequence[Value],
        nodes: Sequence[Node],
        outputs: Sequence[Value],
        variables: Iterable[BaseVariable] = (),
    ) -> None:
        self.name = name
        self.inputs = inputs
        self.nodes = nodes
        self.outputs = outputs
        self.variables = list(variables)

    @cached_property
    def is_stateful(self) -> bool:  # type: ignore[override]
        return any(node.is_stateful for node in self.nodes)

    @cached_property
    def has_effects(self) -> bool:  # type: ignore[override]
        return any(node.has_effects for node in self.nodes)

    @cached_property
    def _last_uses(self) -> dict[Value, int]:
        """The position of the last node that makes or uses each value. For outputs it is past the end."""
        uses = {value: at for at, node in enumerate(self.nodes) for value in (*node.outputs, *node.inputs)}
        return uses | dict.fromkeys(self.outputs, len(self.nodes))

    @cached_property
    def _run(self) -> Callable[[Sequence[Tensor]], list[Tensor]]:
        return provided("graph", "runtime")(self)  # By the registry, so that the IR imports no runtime.

    def __call__(self, *inputs: Any) -> list[Tensor]:
        """Run the function: eagerly, under a tape, or inside a trace."""
        if len(inputs) != len(self.inputs):
            raise errors.InvalidArgumentError(f"{self.name} takes {len(self.inputs)} tensors, not {len(inputs)}")
        tensors = [
            item if type(item) is Tensor and item.dtype is value.dtype else self._convert(item, value)
            for item, value in zip(inputs, self.inputs)
        ]
        return self.run(tensors)

    def run(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        """The same, for tensors that are known to be of the right number and types."""
        return self._run(inputs)

    def _convert(self, item: Any, value: Value) -> Tensor:
        if isinstance(item, BaseVariable) and item.handle.dtype is value.dtype:
            return item.handle
        try:
            return convert_to_tensor(item, value.dtype)
        except errors.InvalidArgumentError as error:
            raise type(error)(f"{self.name}: the input {value.name or self.inputs.index(value)!r}: {error}") from None

    def __repr__(self) -> str:
        return f"<graph function {self.name!r} with {len(self.nodes)} nodes>"
