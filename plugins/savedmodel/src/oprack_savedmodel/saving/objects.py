"""Writes the object graph: the tree of attributes that leads to variables and functions."""

from __future__ import annotations

import inspect
import types
from collections import deque
from collections.abc import Mapping
from typing import Any

from oprack import Tensor
from oprack.pack.runtime import BaseVariable, VariableState, array_of
from oprack_graph.frontend.function import Function
from oprack_savedmodel.formats.schema import Message
from oprack_savedmodel.saving.encoding import shape_fields, structure_fields
from oprack_savedmodel.saving.library import LibraryWriter
from oprack_savedmodel.saving.traces import (
    CONCRETE,
    POLYMORPHIC,
    Graphed,
    function_spec,
    graphed,
    table_functions,
    traces_of,
)

_CONTAINERS = {list: "trackable_list_wrapper", tuple: "trackable_tuple_wrapper", Mapping: "trackable_dict_wrapper"}
_SIGNATURES, _CAPTURED = _RESERVED = ("signatures", "_captured")  # The root's members that saving makes.
_OPAQUE = (type, types.ModuleType, types.FunctionType, types.MethodType, Tensor)


class ObjectWriter:
    def __init__(self, objects: Message, library: LibraryWriter) -> None:
        self.states: dict[Any, int] = {}  # The node of each variable's state, and of each table.
        self.tables: dict[Any, dict[str, str]] = {}  # The names of the functions that restore each.
        self._objects = objects
        self._library = library
        self._untracked: int | None = None

    def write(self, root: Any, signatures: Mapping[str, Graphed]) -> dict[str, str]:
        """Add the objects, and return the name of each signature's function."""
        members, items = _trace_members(root)
        numbers = {key: self._add_object(item) for key, item in items.items()}
        for key, item in items.items():
            for name, member in members[key].items():
                if member in numbers:
                    self._link(numbers[key], name, numbers[member])
            if isinstance(item, POLYMORPHIC + CONCRETE):
                self._fill_function(numbers[key], item)
        names, parent = {}, self._link(0, _SIGNATURES, self._add_user_object("signature_map"))
        for name, signature in signatures.items():
            names[name] = self._add_trace(signature)
            fields = {
                "concrete_function_name": names[name],
                "argument_keywords": sorted(signature.arguments[1]),
                "allowed_positional_arguments": int(len(signature.arguments[1]) == 1),
            }
            self._link(parent, name, self._add(bare_concrete_function=fields))
        return names

    def _add_object(self, item: Any) -> int:
        if isinstance(item, BaseVariable):
            return self._add_variable(VariableState.of(array_of(item.handle)), item.trainable)
        if isinstance(item, POLYMORPHIC + CONCRETE):
            return self._add()
        kinds = [identifier for kind, identifier in _CONTAINERS.items() if isinstance(item, kind)]
        is_plain = not kinds or not self._objects.nodes or hasattr(item, "_fields")
        return self._add_user_object("_generic_user_object" if is_plain else kinds[0])

    def _add_user_object(self, identifier: str) -> int:
        return self._add(user_object={"identifier": identifier, "version": {"producer": 1, "min_consumer": 1}})

    def _add_variable(self, state: VariableState, trainable: bool) -> int:
        if state not in self.states:
            fields = {"dtype": state.dtype.as_datatype_enum, "shape": shape_fields(state.declared_shape)}
            self.states[state] = self._add(
                variable={**fields, "name": state.name or "Variable", "trainable": trainable}
            )
        return self.states[state]

    def _fill_function(self, number: int, function: Any) -> None:
        traces = [*map(graphed, traces_of(function))]
        self._set_function(number, traces, function if isinstance(function, POLYMORPHIC) else _like(traces[0]))

    def _set_function(self, number: int, traces: list[Graphed], parameters: Any) -> int:
        saved = self._objects.nodes[number].function
        fields = {"concrete_functions": [*map(self._add_trace, traces)], "function_spec": function_spec(parameters)}
        saved.CopyFrom(type(saved)(**fields))
        return number

    def _add_trace(self, trace: Graphed) -> str:
        handles = self._library.handles(trace.function)
        frozen = {array_of(v.handle).item() for v in trace.function.variables if not v.trainable}
        for held, handle in handles.items():
            if held not in self.states:
                self._add_untracked(held, handle, held not in frozen)
        name = self._library.write(trace.function, list(handles))
        saved = self._objects.concrete_functions[name]
        fields = {
            "bound_inputs": [self.states[held] for held in handles],
            "canonicalized_input_signature": structure_fields(trace.arguments),
            "output_signature": structure_fields(trace.results),
        }
        saved.CopyFrom(type(saved)(**fields))
        return name

    def _add_untracked(self, held: Any, handle: Tensor, trainable: bool) -> None:
        """Keep what a function uses, but no attribute leads to, in a list of its own."""
        if self._untracked is None:
            self._untracked = self._link(0, _CAPTURED, self._add_user_object(_CONTAINERS[list]))
        if isinstance(held, VariableState):
            self._add_variable(held, trainable and held.dtype.is_floating)
        else:
            functions = table_functions(held, handle)
            self.states[held], self.tables[held] = self._add(resource={}), {}
            for name, trace in functions.items():
                number = self._link(self.states[held], name, self._set_function(self._add(), [trace], _like(trace)))
                self.tables[held][name] = self._objects.nodes[number].function.concrete_functions[0]
        self._link(self._untracked, str(len(self._objects.nodes[self._untracked].children)), self.states[held])

    def _add(self, **fields: Any) -> int:
        self._objects.nodes.add(**fields)
        return len(self._objects.nodes) - 1

    def _link(self, parent: int, name: str, child: int) -> int:
        self._objects.nodes[parent].children.add(node_id=child, local_name=name)
        return child


def _like(trace: Graphed) -> Any:
    """Return something with parameters that take a trace's arguments."""
    args, kwargs = trace.arguments
    names = [getattr(arg, "name", None) or f"arg_{at}" for at, arg in enumerate(args)] + list(kwargs)
    if len({*names}) < len(names) or not all(map(str.isidentifier, names)):
        return lambda *args, **kwargs: None
    parameters = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in names]
    function: Any = lambda: None  # noqa: E731
    function.__signature__ = inspect.Signature(parameters)
    return function


def members_of(item: Any) -> dict[str, Any]:
    if isinstance(item, (BaseVariable, *_OPAQUE, *POLYMORPHIC, *CONCRETE)) or hasattr(item, "resource_handle"):
        return {}
    if isinstance(item, Mapping):
        return {key: value for key, value in item.items() if isinstance(key, str)}
    if isinstance(item, list | tuple):
        return dict(zip(getattr(item, "_fields", map(str, range(len(item)))), item))
    methods = [name for kind in type(item).__mro__ for name, each in vars(kind).items() if isinstance(each, Function)]
    return {name: getattr(item, name) for name in methods} | getattr(item, "__dict__", {})


def _trace_members(root: Any) -> tuple[dict[int, dict[str, int]], dict[int, Any]]:
    """Return each object's members, and the objects that lead to a variable or to a function with a trace, by id."""
    items, members, owners = {id(root): root}, {}, dict[int, list[int]]()
    pending = deque([root])
    while pending:
        item = pending.popleft()
        found = {name: each for name, each in members_of(item).items() if item is not root or name not in _RESERVED}
        members[id(item)] = {name: id(member) for name, member in found.items()}
        for member in found.values():
            owners.setdefault(id(member), []).append(id(item))
            if id(member) not in items:
                items[id(member)] = member
                pending.append(member)
    kept = [key for key, item in items.items() if _is_saved(item)]
    seen = {id(root), *kept}
    for key in kept:
        fresh = {*owners.get(key, ())} - seen
        seen |= fresh
        kept += fresh
    return members, {key: item for key, item in items.items() if key in seen}


def _is_saved(item: Any) -> bool:
    return isinstance(item, BaseVariable) or (isinstance(item, POLYMORPHIC + CONCRETE) and bool(traces_of(item)))
