"""Finds TensorFlow 1's loops, so that each can stand in its graph as a single node.

A loop variable goes Enter -> Merge -> Switch, and from there to an Exit, or through the body to a NextIteration
and back to the Merge. All the Switches of one loop test one LoopCond.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

from oprack import errors
from oprack_savedmodel.translation.body import Body, FileNode, Port
from oprack_savedmodel.translation.limits import require_depth

LOOP = "<loop>"  # The op of a node that stands for a loop. No file can name it, since nothing else is called so.
ENTERS = ("Enter", "RefEnter")
SWITCHES = ("Switch", "_SwitchN")
STRUCTURAL = {*SWITCHES, *ENTERS, "Merge", LOOP}


class Loop(NamedTuple):
    """The loop variables come first in `enters`, and then the values that stay the same."""

    node: FileNode
    enters: list[FileNode]
    arguments: dict[Port, int]  # The tensors inside the loop that hold each of those.
    condition: Port
    results: list[Port]


class Frames:
    """A view of a body in which each Exit that the roots reach takes its value from a loop's node."""

    def __init__(self, body: Body, fed: Collection[Port], roots: Iterable[str]) -> None:
        self.loops: dict[str, Loop] = {}
        self._body = body
        self._fed = fed
        self._fed_nodes = {port.node for port in fed}
        self._roots = list(roots)
        self._exits: dict[str, list[FileNode]] = defaultdict(list)  # By LoopCond.
        self._replaced: dict[str, FileNode] = {}
        self._depth = 0

    def __getitem__(self, name: str) -> FileNode:
        if name not in self._replaced and (node := self._body[name]).op == "Exit":
            self._collapse(self._switch_of(node).input(1).node)
        return self._replaced.get(name) or self._body[name]

    def before(self, node: FileNode) -> list[str]:
        """Name the nodes that have to run before this one."""
        inputs = [port.node for port in node.inputs if port not in self._fed]
        return [name for name in node.controls if name not in self._fed_nodes] + inputs

    def _reach(
        self, roots: Iterable[str], find: Callable[[str], FileNode], stop: Collection[str]
    ) -> Iterator[FileNode]:
        seen, pending = set(), list(roots)
        while pending:
            if (name := pending.pop()) not in seen:
                seen.add(name)
                yield (node := find(name))
                if node.op not in stop:
                    pending += self.before(node)

    def _switch_of(self, exit: FileNode) -> FileNode:
        switch = self._body[exit.input(0).node]
        if switch.op == "Identity":
            switch = self._body[switch.input(0).node]
        if switch.op != "Switch" or self._body[switch.input(1).node].op != "LoopCond":
            raise _malformed(exit, "does not follow a Switch on a LoopCond")
        return switch

    def _collapse(self, condition: str) -> None:
        if not self._exits:
            for node in self._reach(self._roots, self._body.__getitem__, ()):
                if node.op == "Exit":
                    self._exits[self._switch_of(node).input(1).node].append(node)
        self._depth += 1
        require_depth(self._depth)
        switches = {exit.name: self._switch_of(exit) for exit in self._exits[condition]}
        members = list(self._reach([switch.name for switch in switches.values()], self.__getitem__, ENTERS))
        self._depth -= 1
        loop = self._describe(condition, members)
        self.loops[loop.node.name] = loop
        self._replaced[loop.node.name] = loop.node
        for name, switch in switches.items():
            if (position := loop.arguments.get(switch.input(0))) is None:
                raise _malformed(switch, "does not follow a loop variable's Merge")
            self._replaced[name] = FileNode(name, "Identity", [Port(loop.node.name, position)], [], {})

    def _describe(self, condition: str, members: list[FileNode]) -> Loop:
        enters: list[FileNode] = []
        results: list[Port] = []
        arguments: dict[Port, int] = {}
        for node in members:
            sides = {self._body[port.node].op: port for port in node.inputs} if node.op == "Merge" else {}
            if result := sides.pop("NextIteration", None):
                if len(sides) != 1 or not sides.keys() & ENTERS:
                    raise _malformed(node, "does not join an Enter and a NextIteration")
                arguments[Port(node.name)] = len(enters)
                enters.append(self._body[sides.popitem()[1].node])
                results.append(result)
        for node in members:
            if node.op == "Switch" and node.input(1).node == condition and node.input(0) in arguments:
                arguments[Port(node.name, 1)] = arguments[node.input(0)]
        variables = {enter.name for enter in enters}
        for node in members:
            if node.op in ENTERS and node.name not in variables:
                arguments[Port(node.name)] = len(enters)
                enters.append(node)
        controls = [name for enter in enters for name in enter.controls]
        node = FileNode(f"{condition}:loop", LOOP, [enter.input(0) for enter in enters], controls, {})
        return Loop(node, enters, arguments, Port(condition), results)


def _malformed(node: FileNode, cause: str) -> errors.OpError:
    return errors.InvalidArgumentError(f"a loop is malformed: the {node.op} node {node.name!r} {cause}")
