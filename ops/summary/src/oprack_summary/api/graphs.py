"""Graphs and profiles. A graph is written for people to look at: it has no weights, and cannot be run again."""

from __future__ import annotations

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

from google.protobuf.message import Message as Protobuf

import oprack
from oprack import Tensor, raw_ops
from oprack.pack.api import Like, public
from oprack.pack.staging import is_tracing
from oprack_graph.api import FunctionWatcher
from oprack_graph.ir import GraphFunction, Value
from oprack_summary.api.summaries import write_for
from oprack_summary.api.writers import record
from oprack_summary.messages import MESSAGES, Message


class _Drawing:
    """A GraphDef in which a function's nodes are in a scope under the node that calls it."""

    def __init__(self, function: GraphFunction) -> None:
        self.graph_def = MESSAGES["GraphDef"]()
        self._taken: set[str] = set()
        self._draw(function, "")

    def _draw(self, function: GraphFunction, scope: str) -> None:
        names = {x: self._add(scope + (x.name or "input"), "Placeholder", [], [x]) for x in function.inputs}
        for node in function.nodes:
            for value in node.inputs:
                if value not in names:
                    op = "VarHandleOp" if value.dtype is oprack.resource else "Const"
                    names[value] = self._add(f"{scope}{node.name}/{value.name or op}", op, [], [value])
            name = self._add(scope + node.name, node.op, [names[value] for value in node.inputs], node.outputs)
            names |= {value: f"{name}:{at}" if at else name for at, value in enumerate(node.outputs)}
            for at, inner in enumerate(node.functions()):
                if isinstance(inner, GraphFunction):
                    self._draw(inner, f"{name}/{inner.name}_{at}/")

    def _add(self, wanted: str, op: str, inputs: Sequence[str], outputs: Sequence[Value]) -> str:
        name = wanted.replace(":", "_")
        while name in self._taken:
            name += f"_{len(self._taken)}"
        self._taken.add(name)
        shapes = self.graph_def.node.add(name=name, op=op, input=inputs).attr["_output_shapes"].list.shape
        for value in outputs:
            sizes = [{"size": size if isinstance(size, int) else -1} for size in value.shape or ()]
            shapes.add(dim=sizes, unknown_rank=value.shape is None)
        return name


@public("summary")
def graph(graph_data: GraphFunction | Message) -> Tensor:
    """Log a concrete function's `graph`, a `Graph` or a `GraphDef`, and return whether summaries are on."""
    if is_tracing():
        raise ValueError("summary.graph cannot be called inside a function")
    if isinstance(graph_data, GraphFunction):
        graph_data = _Drawing(graph_data).graph_def
    elif not isinstance(graph_data, Protobuf) and isinstance(graph_data, oprack.Graph):
        graph_data = graph_data.as_graph_def()
    if not isinstance(graph_data, Protobuf) or graph_data.DESCRIPTOR.name != "GraphDef":
        raise ValueError(f"graph_data must be a graph or a GraphDef, not {graph_data!r:.80}")
    data = graph_data.SerializeToString()
    return record(lambda writer, step: raw_ops.WriteGraphSummary(writer=writer, step=step, tensor=data), 0)


@dataclass
class _Trace:
    watcher: FunctionWatcher | None
    has_profile: bool


_running: list[_Trace] = []


@public("summary")
def trace_on(graph: bool = True, profiler: bool = False, profiler_outdir: str | os.PathLike[str] | None = None) -> None:
    """Note the graphs of the functions that run from now on, and with `profiler` the time of each op.

    `trace_export` ends that. The profile is a file for Perfetto in `profiler_outdir`.
    """
    if is_tracing() or _running:
        warnings.warn("trace_on does nothing inside a function, or while a trace is on", stacklevel=2)
        return
    if profiler and profiler_outdir is None:
        warnings.warn("trace_on records no profile without a profiler_outdir", stacklevel=2)
    if has_profile := bool(profiler) and profiler_outdir is not None:
        oprack.profiler.experimental.start(profiler_outdir)
    _running.append(_Trace(FunctionWatcher().__enter__() if graph else None, has_profile))


def _end_trace(keeps_profile: bool) -> list[GraphFunction]:
    trace = _running.pop()
    if trace.watcher:
        trace.watcher.__exit__()
    if trace.has_profile:
        oprack.profiler.experimental.stop(keeps_profile)
    return list(trace.watcher.functions) if trace.watcher else []


@public("summary")
def trace_export(name: str, step: Like = None, profiler_outdir: object = None) -> None:
    """End the trace, log its graphs under `name`, and write its profile to the folder that `trace_on` was given."""
    if is_tracing():
        warnings.warn("trace_export does nothing inside a function", stacklevel=2)
        return
    if not _running:
        raise ValueError("there is no trace to export: call summary.trace_on first")
    if graphs := [{"pre_optimization_graph": _Drawing(function).graph_def} for function in _end_trace(True)]:
        serialize = MESSAGES["RunMetadata"](function_graphs=graphs).SerializeToString
        write_for("graph_run_metadata_graph", name, serialize, step, None, b"1")  # The version of the layout.


@public("summary")
def trace_off() -> None:
    """End the trace, if there is one, and throw it away."""
    if _running:
        _end_trace(False)
