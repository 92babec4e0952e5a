"""Works out which nodes some fetches need, and in what order, before any op is looked up."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from oprack import errors
from oprack_savedmodel.formats.schema import Message
from oprack_savedmodel.translation.body import Body, FileNode, Port, SavedGradient
from oprack_savedmodel.translation.frames import LOOP, SWITCHES, Frames, Loop
from oprack_savedmodel.translation.limits import require_depth, require_size

# As files spell them. A file is read before any op is loaded.
CALLS = frozenset({"PartitionedCall", "StatefulPartitionedCall"})
BRANCHES = frozenset({"If", "StatelessIf", "Case", "StatelessCase"})


@dataclass(eq=False)
class Selection:
    """A part of a body. A fetch of None is a function's result that its caller does not use."""

    body: Body
    fetches: Sequence[Port | None]
    signature: Message = None  # If it is a function.
    nodes: list[FileNode] = field(default_factory=list)
    used: set[Port] = field(default_factory=set)  # All that these nodes and the fetches read, fed or not.
    inner: dict[str, dict[str, list[Selection]]] = field(default_factory=dict)  # By node, and then by attr.
    loops: dict[str, Loop] = field(default_factory=dict)
    ops: Counter[str] = field(default_factory=Counter)  # With those of the inner selections.
    required: set[str] = field(default_factory=set)  # Those of `ops` that run whichever branches are taken.
    conditional: set[str] = field(default_factory=set)  # The nodes that are in TensorFlow 1's branches.
    depth: int = 0

    def required_by(self, node: FileNode) -> set[str]:
        """Return the ops that run whenever a node does."""
        inner = [function.required for group in self.inner.get(node.name, {}).values() for function in group]
        if node.op in BRANCHES:
            return {node.op, *(set.intersection(*inner) if inner else ())}
        return {"PartitionedCall" if node.op in self.body.functions else node.op}.union(*inner)


class Library:
    """A GraphDef's main body and its functions."""

    def __init__(self, graph_def: Message) -> None:
        self.functions = {function.signature.name: function for function in graph_def.library.function}
        self.gradients: dict[bytes, SavedGradient] = {}  # Only an object graph says what they captured.
        self.main = Body("", graph_def.node, self.functions, self.gradients)
        self._selected: dict[tuple[str, frozenset[int] | None], Selection] = {}

    def select_function(self, name: str, wanted: frozenset[int] | None = None, depth: int = 0) -> Selection:
        """Select a function's effects, and the results at the positions `wanted`, or all."""
        if (name, wanted) not in self._selected:
            if name not in self.functions:
                raise errors.NotFoundError(f"the function {name!r} is called, but is not in the file")
            function = self.functions[name]
            body, signature = Body(name, function.node_def, self.functions, self.gradients), function.signature
            fetches = [
                body.port(function.ret.get(result.name, result.name)) if wanted is None or at in wanted else None
                for at, result in enumerate(signature.output_arg)
            ]
            fed = {Port(argument.name) for argument in signature.input_arg}
            selection = self.select(body, fed, fetches, sorted(function.control_ret.values()), depth)
            selection.signature = signature
            self._selected[name, wanted] = selection
        return self._selected[name, wanted]

    def select(
        self,
        body: Body,
        fed: Collection[Port],
        fetches: Sequence[Port | None],
        targets: Sequence[str] = (),
        depth: int = 0,
    ) -> Selection:
        require_depth(depth)
        fed_nodes = {port.node for port in fed}
        roots = [port.node for port in fetches if port and port not in fed]
        roots += [name for name in targets if name not in fed_nodes]
        frames = Frames(body, fed, roots)
        selection = Selection(body, fetches, used={port for port in fetches if port}, loops=frames.loops)

        # Backwards, so that a call knows which of its results are used, and then which arguments it needs.
        wanted: dict[str, set[int]] = defaultdict(set, {name: set() for name in roots})
        for port in selection.used:
            wanted[port.node].add(port.position)
        for node in reversed(_in_order(frames, roots)):
            if node.name in wanted:
                selection.nodes.append(node)
                inputs = self._look_inside(selection, node, frozenset(wanted[node.name]), depth + 1)
                selection.used.update(inputs)
                for port in inputs:
                    if port not in fed:
                        wanted[port.node].add(port.position)
                for name in node.controls:
                    if name not in fed_nodes:
                        wanted.setdefault(name, set())
        selection.nodes.reverse()
        selection.ops.update(node.op for node in selection.nodes if node.op not in self.functions)
        require_size(selection.ops.total())
        _find_required(selection, fed)
        require_depth(selection.depth)
        return selection

    def _look_inside(self, selection: Selection, node: FileNode, wanted: frozenset[int], depth: int) -> Sequence[Port]:
        """Select the node's functions, and return the inputs that it needs."""
        is_call = node.op in CALLS or node.op in BRANCHES or node.op in self.functions
        if node.op == LOOP:
            loop = selection.loops[node.name]
            parts = {"cond": [loop.condition], "body": loop.results}
            inner = {key: [self.select(selection.body, loop.arguments, parts[key], (), depth)] for key in parts}
        elif node.op in self.functions:
            inner = {"f": [self.select_function(node.op, wanted, depth)]}
        else:
            inner = {
                key: [self.select_function(name, wanted if is_call else None, depth) for name in names]
                for key in node.attrs
                if key[:1] != "_" and key != "T" and (names := _function_names(node.attrs[key]))
            }
        if not inner:
            return node.inputs
        selection.inner[node.name] = inner
        functions = [function for group in inner.values() for function in group]
        for function in functions:
            selection.ops.update(function.ops)
            selection.ops["PartitionedCall"] += node.op in self.functions
            selection.depth = max(selection.depth, function.depth + 1)
        if not is_call:
            return node.inputs
        skip = int(node.op in BRANCHES)
        needed = {at for f in functions for at, a in enumerate(f.signature.input_arg, skip) if Port(a.name) in f.used}
        return [port for at, port in enumerate(node.inputs) if at < skip or at in needed]


def _function_names(attr: Message) -> list[str]:
    kind = attr.WhichOneof("value")
    functions = [attr.func] if kind == "func" else attr.list.func if kind == "list" else ()
    return [function.name for function in functions if function.name]


def _find_required(selection: Selection, fed: Collection[Port]) -> None:
    conditional, has_switches = selection.conditional, any(op in selection.ops for op in SWITCHES)
    for node in selection.nodes:
        if has_switches and node.op != "Merge":
            before = [*node.controls, *(port.node for port in node.inputs if port not in fed)]
            if node.op in SWITCHES or not conditional.isdisjoint(before):
                conditional.add(node.name)
        if node.name in conditional and node.op not in SWITCHES:
            continue
        if node.name in selection.inner:
            selection.required |= selection.required_by(node)
        else:
            selection.required.add(node.op)


def _in_order(frames: Frames, roots: Iterable[str]) -> list[FileNode]:
    """Sort what the roots reach so that each node follows those that it needs. Graphs are too deep to recurse."""
    done: dict[str, FileNode] = {}
    path: set[str] = set()
    stack = [("", iter(roots))]
    while stack:
        name, remaining = stack[-1]
        following = next((other for other in remaining if other not in done), None)
        if following is None:
            stack.pop()
            if stack:
                done[name] = frames[name]
        elif following in path:
            raise errors.InvalidArgumentError(
                f"the node {following!r} depends on itself, or is inside a loop and cannot be fetched"
            )
        else:
            path.add(following)
            stack.append((following, iter(frames.before(frames[following]))))
    return list(done.values())
