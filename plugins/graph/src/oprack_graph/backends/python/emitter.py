"""Writes a program's steps as one Python function over arrays. For a MatMul, a Relu and an ArgMax it reads:

def program(b, slots):
    v0 = slots[0]
    slots[0] = None
    arena = k0(k1, b[0])
    at = 0
    v1 = b[1]()
    while at := b[2](at, [k2, arena, k3(v0), k4(v1)]): k5(at)
    del v0
    v2 = k6(b[3][0](v1, b[3][2]), k7, 'C')
    if v2.shape != b[4]: k8(v2, b[4])
    del v1
    slots[3] = v2
    k9(arena)
    return 3

The names `k` are the same for all sizes. `b` holds what depends on them, which `binder.py` computes.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from operator import getitem
from sys import getrefcount
from time import perf_counter_ns
from typing import Any, NamedTuple, Protocol

import numpy as np

from oprack import string
from oprack.pack import runtime
from oprack.pack.runtime import Call, Plan, Slot, adopt, array_of, invoke, wrap
from oprack_graph.backends.python import support
from oprack_graph.backends.python.binder import Bind, Binder
from oprack_graph.backends.python.runs import FIRST_ARRAY, Runs
from oprack_graph.backends.python.source import FunctionWriter
from oprack_graph.flow import is_flow
from oprack_graph.ir import Node, Value
from oprack_graph.lowering.plans import Planned, Planner
from oprack_graph.lowering.program import Program, donors_in, nodes_of
from oprack_graph.lowering.schedule import Step, owner_of, prepared
from oprack_graph.lowering.values import Formula
from oprack_graph.symbolic.polynomials import Atom
from oprack_graph.symbolic.sizes import Dim
from oprack_graph.symbolic.structures import sizes_in, structure_key


class Host(Protocol):
    """What an emitted program needs of the runtime."""

    observed: bool  # Each call goes through the interceptors.
    report: Callable[..., None] | None  # If there is one, the clock is read between calls, and this hears of it.
    arenas: list[Any]  # The idle ones.

    def flow_step(self, call: Call) -> Callable[[list[Any]], list[Any]]: ...


class Emitted(NamedTuple):
    run: Callable[[tuple[Any, ...], list[Any]], int]  # Takes what `bind` gave, and the slots. Returns `stop`.
    bind: Bind


def emit(program: Program, host: Host, keep: object) -> Emitted:
    """`keep` lives as long as the result does."""
    emitter = _Emitter(program, host)
    emitter.code.name(keep)
    emitter.write()
    return Emitted(emitter.code.function("b, slots"), emitter.binder.function())


class _Emitter:
    def __init__(self, program: Program, host: Host) -> None:
        self.code, self.binder = FunctionWriter(), Binder(program)
        self._program, self._host = program, host
        self._culprits: dict[int, tuple[str, str]] = {}  # For a line, its node's name, and its op if errors lack that.
        self._names: dict[Value, str] = {}
        self._measured = 0
        self._runs = Runs(program, self.binder)

    def write(self) -> None:
        program, code, host = self._program, self.code, self._host
        for value, slot in program.loads.items():
            if value in program.last_steps and value.constant is None and not isinstance(value, Formula):
                code.line(f"{self._declare(value)} = slots[{slot}]")
        if program.spent:
            code.line("".join(f"slots[{slot}] = " for slot in program.spent) + "None")
        if program.buffers:
            runs = self._runs
            size = code.name(runs.offsets[-1]) if runs.is_layout_fixed else self._bound(getitem, runs.layout, -1)
            code.line(f"arena = {code.name(support.take_arena)}({code.name(host.arenas)}, {size})")
        if any(isinstance(step, list) for step in program.steps):
            code.line("at = 0")
        for position, step in enumerate(program.steps):
            if host.report:
                code.line(f"t{position} = {code.name(perf_counter_ns)}()")
            self._write_step(position, step)
        if host.report:
            self._write_timings(host.report)
        for slot, value in program.stores:
            code.line(f"slots[{slot}] = {self._held(value)}")
        if program.buffers:
            code.line(f"{code.name(host.arenas.append)}(arena)")
        code.line(f"return {program.stop}")
        code.on_error(partial(support.fail, self._culprits))

    def _bound(self, function: Callable[..., Any], *arguments: Dim | Atom) -> str:
        """Return the name of `function(*arguments)`, which is computed now if it depends on no symbolic size."""
        if all(type(argument) is int for argument in arguments):
            return self.code.name(function(*arguments))
        return self.binder.name(self.binder.atom(function, *arguments))

    def _declare(self, value: Value) -> str:
        return self._names.setdefault(value, f"v{len(self._names)}")

    def _held(self, value: Value) -> str:
        owner = owner_of(value)
        if isinstance(owner, Formula):
            name = self.binder.name(owner.atom)
        else:
            name = self._names[owner] if owner.constant is None else self.code.name(array_of(owner.constant))
        if owner is value:
            return name
        shape = self._bound(support.as_tuple, *value.shape or ())
        return (
            f"{self.code.name(support.reshape_strings)}({name}, {shape})"
            if value.dtype is string
            else f"{name}.reshape({shape})"
        )

    def _array(self, value: Value) -> str:
        return (
            f"{self.code.name(support.as_array)}({self._held(value)})" if value.dtype is string else self._held(value)
        )

    def _tensor(self, value: Value) -> str:
        code = self.code
        if value.constant is not None:  # It keeps its address, or its packed strings, from call to call.
            return code.name(adopt(array_of(value.constant), value.dtype))
        if value.shape is None or value.dtype is string:
            return f"{code.name(support.as_tensor)}({self._held(value)}, {code.name(value.dtype)})"
        return f"{code.name(wrap)}({self._held(value)}, {self._bound(support.Describer(value.dtype), *value.shape)})"

    def _write_step(self, position: int, step: Step) -> None:
        first = len(self.code.lines)
        if isinstance(step, list):
            self._write_run(position, step)
        else:
            plan = None if self._host.observed else prepared(step)
            bound = plan and plan.bound
            if is_direct := bound is not None:
                assert isinstance(step, Planned) and bound
                self._write_kernel(step, *bound)
            else:
                self._write_call(step)
            self._culprits.update(dict.fromkeys(range(first, len(self.code.lines)), (step.name, step.op * is_direct)))
        for value in _open_outputs(step) if self._host.report else ():
            self.code.line(f"s{self._measured} = {self._names[value]}.shape")
            self._measured += 1
        touched = dict.fromkeys(
            value for node in nodes_of(step) for value in (*map(owner_of, node.inputs), *node.outputs)
        )
        dead = [
            self._names[value]
            for value in touched
            if value in self._names and self._program.last_steps[value] == position
        ]
        if dead:
            self.code.line(f"del {', '.join(dead)}")

    def _write_timings(self, report: Callable[..., None]) -> None:
        code, steps = self.code, self._program.steps
        times = "".join(f"t{position}, " for position in range(len(steps))) + f"{code.name(perf_counter_ns)}(),"
        shapes = "".join(f"s{position}, " for position in range(self._measured))
        code.line(f"{code.name(report)}({code.name([*map(_timed_plan, steps)])}, ({times}), ({shapes}))")

    def _write_run(self, position: int, nodes: Sequence[Planned]) -> None:
        native, code = runtime.NativeSteps, self.code
        bases: dict[Value, int] = {}
        steps, resized = self._runs.prepare(nodes, lambda owner: bases.setdefault(owner, FIRST_ARRAY + len(bases)))
        donors = donors_in(self._program, position)
        for node in nodes:
            for value in node.outputs:
                if value not in self._program.places:
                    self._culprits[len(code.lines)] = node.name, node.op
                    self._write_allocation(value, donors.get(value))
        run = code.name(steps.resume) if resized is None else self.binder.name(resized)
        null = code.name(native.NULL)
        addresses = [f"{code.name(native.address_of)}({self._held(value)})" for value in bases]
        arguments = ", ".join([null, "arena" if self._program.buffers else null, *addresses])
        check = partial(support.check_run, steps, [node.name for node in nodes])
        code.line(f"while at := {run}(at, [{arguments}]): {code.name(check)}(at)")

    def _write_allocation(self, value: Value, donor: Value | None) -> None:
        """Take the donor's array if nothing else refers to it, as in a loop's later turns."""
        code, name = self.code, self._declare(value)
        array = f"{self._bound(support.Allocator(value.dtype), *value.shape or ())}()"
        if donor is None:
            code.line(f"{name} = {array}")
        else:  # What a lone variable's count is depends on the version of Python.
            old, count, owns = self._names[donor], code.name(getrefcount), code.name(runtime.NativeSteps.owns_memory)
            code.line(f"lone = []; {name} = {old} if {count}({old}) == {count}(lone) and {owns}({old}) else {array}")

    def _write_kernel(self, node: Planned, function: Callable[..., Any], template: Sequence[Any]) -> None:
        """Call a NumPy kernel directly, and hold its results to the types and shapes that were planned."""
        code, bound = self.code, ""
        if node.arguments is not None:
            template = node.arguments
        elif node.checked is not None:
            planner = (
                Planner(node.plan.general(), node.inputs, True) if _may_use_constants(node) else node.checked.planner
            )
            bound = self._bound(support.KernelArguments.like(template), self.binder.atom(planner, *planner.arguments))

        def argument(position: int, item: Any) -> str:
            if sizes := sizes_in(item):
                return self._bound(support.Substitution(structure_key(item), item), *sizes)
            if type(item) is not Slot:
                return f"{bound}[{position}]" if bound else code.name(item)
            if isinstance(item.where, slice):
                return f"[{', '.join(map(self._array, node.inputs[item.where]))}]"
            return self._array(node.inputs[item.where])

        callee, *arguments = [argument(position, item) for position, item in enumerate([function, *template])]
        result = f"{callee}({', '.join(arguments)})"
        names = list(map(self._declare, node.outputs))
        has_one_output = node.call.op.signature.has_one_output
        if not has_one_output:
            targets = [
                f"[{', '.join(names[at])}]" if isinstance(at, slice) else names[at] for at in node.call.output_places
            ]
            code.line(f"{', '.join(targets)} = {result}" if targets else result)
        for name, value in zip(names, node.outputs):
            item = result if has_one_output else name
            if not value.shape:  # NumPy would take None for a scalar.
                code.line(f"if ({name} := {item}) is None: {code.name(support.refuse_none)}()")
                item = name
            code.line(f"{name} = {code.name(np.asarray)}({item}, {code.name(value.dtype.numpy)}, 'C')")
            self._write_shape_check(name, node, value)

    def _write_call(self, node: Node) -> None:
        call, code = node.call, self.code
        if is_flow(call):
            step = f"{code.name(self._host.flow_step(call))}([{', '.join(map(self._held, node.inputs))}])"
        else:
            if isinstance(node, Planned) and node.checked is not None:
                planner = Planner(node.plan.general(), node.inputs, True)
                plan = self.binder.name(self.binder.atom(planner, *planner.arguments))
            else:
                plan = code.name(call)
            execute = invoke if self._host.observed else type(call).execute
            step = f"{code.name(execute)}({plan}, [{', '.join(map(self._tensor, node.inputs))}])"
        names = list(map(self._declare, node.outputs))
        code.line(f"[{', '.join(names)}] = {step}")
        for name, value in () if is_flow(call) else zip(names, node.outputs):
            if value.dtype is not string:
                code.line(f"{name} = {code.name(array_of)}({name})")
        if call.op.equivalent_read is not None:
            self._write_shape_check(names[0], node, node.outputs[0])

    def _write_shape_check(self, name: str, node: Node, value: Value) -> None:
        if value.shape is not None:
            refuse = self.code.name(partial(support.refuse_shape, node.call.op.equivalent_read is not None))
            shape = self._bound(support.as_tuple, *value.shape)
            self.code.line(f"if {name}.shape != {shape}: {refuse}({name}, {shape})")


def _may_use_constants(node: Planned) -> bool:
    """Say whether a kernel might have prepared something from the constants that are not static inputs."""
    plan = node.example
    return plan.kernel.language != "NumPy" and any(value is not None for value in plan.values)


def _timed_plan(step: Step) -> Plan | None:
    """Branches and loops have none: their own programs report."""
    node = nodes_of(step)[0]
    return node.plan if isinstance(node, Planned) else None


def _open_outputs(step: Step) -> list[Value]:
    plan = _timed_plan(step)
    return [value for value, spec in zip(nodes_of(step)[0].outputs, plan.output_specs) if spec is None] if plan else []
