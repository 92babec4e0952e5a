"""Writes a segment's steps as one Python function over arrays. For a MatMul, a Relu and an ArgMax it reads:

def program(slots):
    v0 = slots[0]
    slots[0] = None
    arena = k0(k1, k2)
    v1 = k3()
    if status := k4([k5, arena, k6(v0), k7(v1)], k8): k9(status)
    del v0
    v2 = k10(k11(v1, k12), k13, 'C')
    if v2.shape != k14: k15(v2, k16)
    del v1
    slots[3] = v2
    k17(arena)
    return 3
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from functools import partial
from time import perf_counter_ns
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from oprack import errors
from oprack.pack import Array, Trait, runtime
from oprack.pack.runtime import Call, Plan, Slot, adopt, array_of, invoke, reraise, spec_of
from oprack_graph.failures import blame
from oprack_graph.flow import is_flow
from oprack_graph.ir import Node, Shape, Value
from oprack_graph.runtime.control import flow_step
from oprack_graph.runtime.memory import Use, plan_memory
from oprack_graph.runtime.schedule import Step, is_native, owner_of, prepared, schedule
from oprack_graph.runtime.source import FIRST_LINE, Source
from oprack_graph.traits import has

if TYPE_CHECKING:
    from oprack_graph.runtime.executable import Build

Program = Callable[[list[Any]], int]  # Takes the slots. Returns the position of the node that comes next.
timekeeper: ContextVar[Callable[..., None]] = ContextVar("oprack_timekeeper")  # An interceptor's `on_laps`.


def write_program(
    build: Build,
    nodes: Sequence[Node],
    loads: Mapping[Value, int],
    spent: Sequence[int],
    stores: Sequence[tuple[int, Value]],
    stop: int,
    keep: object,
) -> Program:
    """Return the program that loads values from slots, empties the `spent` ones, runs nodes and stores results."""
    steps = schedule(nodes, allow_runs=not build.observed)
    if build.timed:
        steps = [part for step in steps for part in ([[node] for node in step] if isinstance(step, list) else [step])]
    writer = _Writer(build, steps, [value for _, value in stores])
    source = writer.source
    source.name(keep)
    for value, slot in loads.items():
        if value in writer.last_steps:
            source.line(f"{writer.declare(value)} = slots[{slot}]")
    if spent:
        source.line("".join(f"slots[{slot}] = " for slot in spent) + "None")
    if writer.arena_size:
        source.line(
            f"arena = {source.name(_take_arena)}({source.name(build.arenas)}, {source.name(writer.arena_size)})"
        )
    for position, step in enumerate(steps):
        if build.timed:
            source.line(f"t{position} = {source.name(perf_counter_ns)}()")
        writer.write(position, step)
    if build.timed:
        writer.write_laps(steps)
    for slot, value in stores:
        source.line(f"slots[{slot}] = {writer.array(value)}")
    if writer.arena_size:
        source.line(f"{source.name(build.arenas.append)}(arena)")
    source.line(f"return {stop}")
    source.on_error(partial(_fail, writer.culprits))
    return source.function("slots")


class _Writer:
    def __init__(self, build: Build, steps: Sequence[Step], results: Sequence[Value]) -> None:
        self.build = build
        self.source = Source()
        self.culprits: dict[int, tuple[str, str]] = {}  # For a line, its node's name, and its op if errors lack that.
        self.last_steps: dict[Value, int] = {}
        self._names: dict[Value, str] = {}
        self._measured = 0
        uses: list[Use] = []
        seen_by_python = set(map(owner_of, results))
        for position, step in enumerate(steps):
            for node in step if isinstance(step, list) else [step]:
                owners = list(map(owner_of, node.inputs))
                self.last_steps.update(dict.fromkeys([*owners, *node.outputs], position))
                if isinstance(step, list):
                    uses.append(Use(owners, node.outputs, _overwritable(node, owners)))
                else:
                    seen_by_python.update(owners)
        self.last_steps.update(dict.fromkeys(map(owner_of, results), len(steps)))
        private = {value for use in uses for value in use.outputs} - seen_by_python
        self._offsets, self.arena_size = plan_memory(uses, private)

    def declare(self, value: Value) -> str:
        return self._names.setdefault(value, f"v{len(self._names)}")

    def array(self, value: Value) -> str:
        owner = owner_of(value)
        name = self._names[owner] if owner.constant is None else self.source.name(array_of(owner.constant))
        return name if owner is value else f"{name}.reshape({self.source.name(value.shape)})"

    def write(self, position: int, step: Step) -> None:
        first = len(self.source.lines)
        if isinstance(step, list):
            self._write_run(step)
            culprit = ""
        elif not self.build.observed and (bound := getattr(prepared(step), "bound", None)) is not None:
            self._write_kernel(step, *bound)
            culprit = step.op
        else:
            self._write_call(step)
            culprit = ""
        nodes = step if isinstance(step, list) else [step]
        for value in _open_outputs(step) if self.build.timed else ():
            self.source.line(f"s{self._measured} = {self._names[value]}.shape")
            self._measured += 1
        if not isinstance(step, list):
            self.culprits.update(dict.fromkeys(range(first, len(self.source.lines)), (step.name, culprit)))
        touched = dict.fromkeys(value for node in nodes for value in (*map(owner_of, node.inputs), *node.outputs))
        dead = [self._names[value] for value in touched if value in self._names and self.last_steps[value] == position]
        if dead:
            self.source.line(f"del {', '.join(dead)}")

    def write_laps(self, steps: Sequence[Step]) -> None:
        source, plans = self.source, tuple(map(_timed_plan, steps))
        times = "".join(f"t{position}, " for position in range(len(steps))) + f"{source.name(perf_counter_ns)}(),"
        shapes = "".join(f"s{position}, " for position in range(self._measured))
        source.line(f"{source.name(timekeeper.get)}()({source.name(plans)}, ({times}), ({shapes}))")

    def _write_run(self, nodes: Sequence[Node]) -> None:
        native, source = runtime.NativeSteps, self.source
        bases: dict[Value, int] = {}

        def operand(value: Value, is_constant: bool = False) -> tuple[int, int]:
            if is_constant:
                return 0, 0
            owner = owner_of(value)
            return (1, self._offsets[owner]) if owner in self._offsets else (bases.setdefault(owner, len(bases) + 2), 0)

        rows = []
        for node in nodes:
            operands = [operand(value, value.constant is not None) for value in node.inputs]
            rows.append((prepared(node).native, operands + [operand(value) for value in node.outputs]))
            for value in node.outputs:
                if value not in self._offsets:
                    allocate = native.allocator(spec_of(value.dtype, value.shape or ()))
                    self.culprits[len(source.lines)] = node.name, node.op
                    source.line(f"{self.declare(value)} = {source.name(allocate)}()")
        steps, null = native(rows), source.name(native.NULL)
        addresses = [f"{source.name(native.address_of)}({self.array(value)})" for value in bases]
        arguments = (
            f"[{', '.join([null, 'arena' if self.arena_size else null, *addresses])}], {source.name(steps.failed)}"
        )
        fail = partial(_fail_in_run, steps, [node.name for node in nodes])
        source.line(f"if status := {source.name(steps.run)}({arguments}): {source.name(fail)}(status)")

    def _write_kernel(self, node: Node, function: Callable[..., Any], template: Sequence[Any]) -> None:
        """Call a NumPy kernel directly, and hold its results to the types and shapes that were planned."""
        source = self.source

        def argument(item: Any) -> str:
            if type(item) is not Slot:
                return source.name(item)
            if isinstance(item.where, slice):
                return f"[{', '.join(map(self.array, node.inputs[item.where]))}]"
            return self.array(node.inputs[item.where])

        result = f"{source.name(function)}({', '.join(map(argument, template))})"
        names = list(map(self.declare, node.outputs))
        if not node.call.op.signature.has_one_output:
            targets = [
                f"[{', '.join(names[at])}]" if isinstance(at, slice) else names[at] for at in node.call.output_places
            ]
            source.line(f"{', '.join(targets)} = {result}" if targets else result)
        for name, value in zip(names, node.outputs):
            item = result if node.call.op.signature.has_one_output else name
            if node.op == "ReadVariableOp":  # Its buffer is as a tensor's must be.
                source.line(f"{name} = {item}")
            else:
                if not value.shape:  # NumPy would take None for a scalar.
                    source.line(f"if ({name} := {item}) is None: {source.name(_refuse_none)}()")
                    item = name
                source.line(f"{name} = {source.name(np.asarray)}({item}, {source.name(value.dtype.numpy)}, 'C')")
            self._write_shape_check(name, node, value)

    def _write_call(self, node: Node) -> None:
        call = node.call
        if is_flow(call):
            step = flow_step(self.build, call)
        else:
            step = partial(_call_on_arrays, call, invoke if self.build.observed else type(call).execute)
        arguments = f"[{', '.join(map(self.array, node.inputs))}]"
        names = list(map(self.declare, node.outputs))
        self.source.line(f"[{', '.join(names)}] = {self.source.name(step)}({arguments})")
        if has(node.call, Trait.READS_ONLY):
            self._write_shape_check(names[0], node, node.outputs[0])

    def _write_shape_check(self, name: str, node: Node, value: Value) -> None:
        if value.shape is not None:
            refuse = self.source.name(partial(_refuse_shape, node.op, value.shape))
            self.source.line(f"if {name}.shape != {self.source.name(value.shape)}: {refuse}({name})")


def _timed_plan(step: Step) -> Plan | None:
    """Branches and loops have none: their own programs report."""
    call = (step[0] if isinstance(step, list) else step).call
    return call if isinstance(call, Plan) and not is_flow(call) else None


def _open_outputs(step: Step) -> list[Value]:
    plan, node = _timed_plan(step), step[0] if isinstance(step, list) else step
    return [value for value, spec in zip(node.outputs, plan.output_specs) if spec is None] if plan else []


def _overwritable(node: Node, owners: Sequence[Value]) -> list[Value]:
    """Return the inputs that a kernel may write its first output over: those it sees only in the output's form."""
    if not node.outputs or not is_native(node) or not prepared(node).native.kernel.may_alias:
        return []
    form = node.outputs[0].dtype, node.outputs[0].shape
    unlike = [owner for owner, value in zip(owners, node.inputs) if (value.dtype, value.shape) != form]
    return [owner for owner in owners if owner not in unlike]


def _take_arena(idle: list[Any], size: int) -> Any:
    try:
        if len(arena := idle.pop()) >= size:
            return arena
        del arena
    except IndexError:
        pass
    try:
        return runtime.NativeSteps.arena(size)
    except MemoryError:
        raise errors.ResourceExhaustedError(f"the graph needs {size:,} bytes for its intermediate results") from None


def _call_on_arrays(call: Call, execute: Callable[..., Any], arrays: Sequence[Array]) -> list[Array]:
    return [*map(array_of, execute(call, [*map(adopt, arrays, call.input_dtypes)]))]


def _refuse_none() -> NoReturn:
    raise errors.InternalError("the kernel returned None")


def _refuse_shape(op: str, shape: Shape, array: Array) -> NoReturn:
    if Trait.READS_ONLY in runtime.find_op(op).traits:
        raise errors.AbortedError("another thread gave the variable a new shape while the function was running")
    raise errors.InternalError(f"the kernel's result has shape {array.shape}, but the check said {shape}")


def _fail_in_run(steps: Any, names: Sequence[str], status: int) -> NoReturn:
    position, error = steps.failure(status)
    raise blame(error, names[position])


def _fail(culprits: Mapping[int, tuple[str, str]], error: Exception) -> NoReturn:
    """Raise an error again, with the names of the op and the node whose line it came from."""
    assert error.__traceback__ is not None
    name, op = culprits.get(error.__traceback__.tb_lineno - FIRST_LINE, ("", ""))
    try:
        if op:
            reraise(op, error)
        raise error
    except Exception as named:
        if name:
            blame(named, name)
        raise
