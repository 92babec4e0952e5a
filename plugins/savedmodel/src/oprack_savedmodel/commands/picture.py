"""Draws a graph in Graphviz's DOT language."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from oprack_savedmodel.commands.overview import Entry
from oprack_savedmodel.translation.body import Port
from oprack_savedmodel.translation.selection import CALLS, Selection

_HIDDEN = ("Const", "NoOp")


def draw(title: str, entry: Entry) -> str:
    """Calls are drawn as their functions. Constants, and the reading of variables, are left out."""
    picture, selection = _Picture(), entry.selections[0]
    captured = selection.signature.input_arg[len(entry.inputs) :] if selection.signature and entry.outputs else ()
    for port, source in zip(selection.fetches, picture.add(selection, {Port(a.name): None for a in captured})):
        picture.node(str(port), "ellipse", [source])
    return "\n".join([f"digraph {_quoted(title)} {{", '  node [fontname="sans-serif"];', *picture.lines, "}"])


class _Picture:
    def __init__(self) -> None:
        self.lines: list[str] = []

    def node(self, label: str, shape: str, sources: Sequence[str | None]) -> str:
        name = f"n{len(self.lines)}"
        self.lines.append(f"  {name} [label={_quoted(label)}, shape={shape}];")
        self.lines += [f"  {source} -> {name};" for source in dict.fromkeys(sources) if source]
        return name

    def add(self, selection: Selection, given: Mapping[Port, str | None]) -> list[str | None]:
        """Draw the nodes, and return the one that makes each fetch."""
        ports = dict(given)
        drawn: dict[str, str | None] = {}

        def source_of(port: Port) -> str | None:
            key = Port(port.node, port.position)
            if key not in ports and port.node not in drawn:
                ports[key] = self.node(port.node, "ellipse", []) if port in selection.used else None
            return ports[key] if key in ports else drawn[port.node]

        for node in selection.nodes:
            sources = [source_of(port) for port in node.inputs]
            drawn[node.name] = None
            if node.op in CALLS and "f" in selection.inner.get(node.name, {}):
                function = selection.inner[node.name]["f"][0]
                parameters = [Port(argument.name) for argument in function.signature.input_arg]
                results = self.add(function, dict(zip(parameters, sources)))
                ports.update({Port(node.name, at): result for at, result in enumerate(results)})
            elif node.op in ("Identity", "ReadVariableOp"):
                drawn[node.name] = next(iter(sources), None)
            elif node.op not in _HIDDEN:
                drawn[node.name] = self.node(f"{node.op}\n{node.name}", "box", sources)
        return [port and source_of(port) for port in selection.fetches]


def _quoted(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return '"' + "".join(filter(str.isprintable, escaped)) + '"'
