"""Writes the object graph: the tree of attributes that leads to variables, resources, assets and functions."""

from __future__ import annotations

import inspect
import os
from collections import deque
from collections.abc import Mapping
from typing import Any, NamedTuple

import oprack
from oprack import TensorSpec, errors
from oprack.pack.runtime import BaseVariable, VariableState, array_of
from oprack.pack.tracking import (
    SAVED_MODEL,
    Asset,
    Node,
    Resource,
    Trackable,
    TrackableResource,
    attributes_of,
    handle_of,
    state_of,
    walk,
)
from oprack_graph.tracing import Function
from oprack_savedmodel.formats.schema import Message
from oprack_savedmodel.formats.structures import specs_of
from oprack_savedmodel.models import loaded
from oprack_savedmodel.names import SaveOptions
from oprack_savedmodel.saving.encoding import shape_fields, structure_fields
from oprack_savedmodel.saving.library import Held, LibraryWriter, key_of
from oprack_savedmodel.saving.traces import (
    FUNCTIONS,
    Graphed,
    callable_traces,
    function_spec,
    parameters_of,
    traced,
    traces_of,
)

SIGNATURES, _CAPTURED = "signatures", "_captured"  # The root's members that saving makes.
_CONTAINERS = {list: loaded.LIST, deque: loaded.LIST, tuple: loaded.TUPLE, Mapping: loaded.DICT}


class Written(NamedTuple):
    """A function of the library, and the objects that it takes after its own arguments."""

    name: str
    bound: list[int]
    trace: Graphed


class ObjectWriter:
    """`nodes` runs parallel to the file's objects, and is also the graph of its checkpoint."""

    def __init__(self, meta_graph: Message, root: Any, options: SaveOptions) -> None:
        self.nodes = walk(root, _is_saved, SAVED_MODEL, lambda item: _more_members(item, root))
        self.assets: dict[int, tuple[str, str]] = {}  # By node, each file's path and its name in the model.
        self.resources: dict[int, dict[str, Written]] = {}  # By node, the functions that make and restore each.
        self._objects = meta_graph.object_graph_def
        paths = {id(node.value.asset_path) for node in self.nodes if isinstance(node.value, Asset)}
        self._library = LibraryWriter(meta_graph.graph_def.library, paths, options)
        self._numbers: dict[int, int] = {}  # The node of what functions hold, by `key_of`.

    def write(self, signatures: Mapping[str, Graphed]) -> dict[str, Written]:
        """Add the objects, and return each signature's function."""
        walked = len(self.nodes)
        for at in range(walked):
            self._objects.nodes.add()
            self._describe(at)
        for at in range(walked):
            if isinstance(function := self.nodes[at].value, FUNCTIONS):
                self._set_function(at, callable_traces(function), parameters_of(function))
        written, parent = {}, self._add(0, SIGNATURES, **_user_object("signature_map"))
        for name, signature in signatures.items():
            written[name] = self._add_trace(signature)
            fields = {
                "concrete_function_name": written[name].name,
                "argument_keywords": signature.keywords,
                "allowed_positional_arguments": int(len(signature.keywords) == 1),
            }
            self._add(parent, name, bare_concrete_function=fields)
        # Either of these may bring more of both.
        while self._library.gradients or not all(self.resources.values()):
            for at in [at for at, functions in self.resources.items() if not functions]:
                self._add_resource_functions(at)
            while self._library.gradients:
                name, trace, owner, captures = self._library.gradients.pop()
                bound = [self._add(captured_tensor={"name": each, "concrete_function": owner}) for each in captures]
                self._describe_trace(name, trace, bound + self._bind(trace))
        for node, saved in zip(self.nodes, self._objects.nodes):
            for name, child in node.children.items():
                saved.children.add(node_id=child, local_name=name)
        return written

    def _describe(self, at: int) -> None:
        item, fields = self.nodes[at].value, dict[str, Any]()
        if isinstance(item, BaseVariable):
            state = VariableState.of(array_of(item.handle))
            self._numbers.setdefault(key_of(item.handle), at)
            described = {"dtype": state.dtype.as_datatype_enum, "shape": shape_fields(state.declared_shape)}
            fields["variable"] = {**described, "name": state.name or "Variable", "trainable": item.trainable}
        elif isinstance(item, Asset):
            self._numbers[key_of(item.asset_path)] = at
            fields["asset"] = {"asset_file_def_index": len(self.assets)}
            self.assets[at] = self._asset_file(os.fsdecode(item.asset_path.numpy()))
        elif (handle := _resource_of(item)) is not None and key_of(handle) not in self._numbers:
            self._numbers[key_of(handle)], self.resources[at], fields["resource"] = at, {}, {}
        elif not isinstance(item, FUNCTIONS):
            fields = _user_object(_identifier(item) if at else "")
        saved = self._objects.nodes[at]
        saved.CopyFrom(type(saved)(**fields))

    def _asset_file(self, path: str) -> tuple[str, str]:
        names = dict(self.assets.values())
        name = stem = os.path.basename(path.rstrip("/"))
        count = 0
        while path not in names and name in names.values():
            name = f"{stem}{(count := count + 1)}"
        return path, names.get(path, name)

    def _add_resource_functions(self, at: int) -> None:
        """The owner of a handle says how it is made, or else the resource in it does."""
        item = self.nodes[at].value
        handle: Any = handle_of(item)
        held = array_of(handle).item()
        if isinstance(item, TrackableResource):
            create, fill = item._create_resource, item._initialize
        elif isinstance(held, Resource):
            create, fill = held.create, lambda: held.fill(handle)
        else:
            raise errors.UnimplementedError(
                f"the resource {held!r:.80} does not say how it is saved: its type must derive from "
                "oprack.pack.tracking.Resource, or a TrackableResource must own its handle"
            )

        def initialize() -> None:
            fill()

        functions = self.resources[at]
        for name, code in zip(loaded.RESOURCE_FUNCTIONS, (create, initialize)):
            (functions[name],) = self._set_function(self._add(at, name), [traced(code)], inspect.Signature())
        # TensorFlow has no Python class for the resource, so it restores the state by these.
        if (state := state_of(item)) and state.is_traceable:
            save = traced(lambda: dict(state.save()))
            specs = {name: TensorSpec(None, spec.dtype) for name, spec in save.results.items()}
            pair = self._objects.nodes[at].saveable_objects[loaded.STATE]
            pair.save_function = self._add_concrete(self._add_trace(save), inspect.Signature())

            def restore(tensors: Mapping[str, Any]) -> None:
                state.restore(tensors)

            functions["restore"] = self._add_trace(traced(restore, specs))
            pair.restore_function = self._add_concrete(functions["restore"], inspect.signature(restore))

    def _add_concrete(self, function: Written, parameters: inspect.Signature) -> int:
        keywords = [f"args_{at}" for at in range(len(specs_of(function.trace.arguments)))]
        fields = {"argument_keywords": keywords, "allowed_positional_arguments": len(keywords)}
        spec = function_spec(parameters)
        return self._add(
            bare_concrete_function={"concrete_function_name": function.name, "function_spec": spec, **fields}
        )

    def _set_function(self, at: int, traces: list[Graphed], parameters: inspect.Signature) -> list[Written]:
        written = [*map(self._add_trace, traces)]
        saved = self._objects.nodes[at].function
        names = [function.name for function in written]
        saved.CopyFrom(type(saved)(concrete_functions=names, function_spec=function_spec(parameters)))
        return written

    def _add_trace(self, trace: Graphed) -> Written:
        bound = self._bind(trace)
        name = self._library.write(trace.function, self._library.held_by(trace.function))
        self._describe_trace(name, trace, bound)
        return Written(name, bound, trace)

    def _describe_trace(self, name: str, trace: Graphed, bound: list[int]) -> None:
        saved = self._objects.concrete_functions[name]
        fields = {
            "bound_inputs": bound,
            "canonicalized_input_signature": structure_fields(trace.arguments),
            "output_signature": structure_fields(trace.results),
        }
        saved.CopyFrom(type(saved)(**fields))

    def _bind(self, trace: Graphed) -> list[int]:
        """Return the nodes of what a trace holds. What no attribute leads to is kept in a list of its own."""
        held: Held = self._library.held_by(trace.function)
        variables = {key_of(variable.handle): variable for variable in trace.function.variables}
        for key, handle in held.items():
            if key not in self._numbers:
                item: Any = variables.get(key, handle)
                if item is handle and isinstance(state := array_of(handle).item(), VariableState):
                    trains = state.dtype.is_floating
                    item = oprack.Variable.from_handle(handle, state.dtype, state.declared_shape, state.name, trains)
                root = self.nodes[0].children
                parent = root.get(_CAPTURED) or self._add(0, _CAPTURED, **_user_object(loaded.LIST))
                at = self._add(parent, str(len(self.nodes[parent].children)))
                self.nodes[at].value = item
                self._describe(at)
        return [self._numbers[key] for key in held]

    def _add(self, parent: int | None = None, name: str = "", **fields: Any) -> int:
        at = len(self.nodes)
        self._objects.nodes.add(**fields)
        self.nodes.append(Node())
        if parent is not None:
            self.nodes[parent].children[name] = at
            self.nodes[at].path = f"{self.nodes[parent].path}/{name}".removeprefix("/")
        return at


def _user_object(identifier: str) -> dict[str, Any]:
    version = {"producer": 1, "min_consumer": 1}
    return {"user_object": {"identifier": identifier or "_generic_user_object", "version": version}}


def _identifier(item: Any) -> str:
    if isinstance(item, tuple) and hasattr(item, "_fields"):
        return loaded.NAMED_TUPLE
    kinds = [identifier for kind, identifier in _CONTAINERS.items() if isinstance(item, kind)]
    return kinds[0] if kinds and not isinstance(item, Trackable) else ""


def _more_members(item: Any, root: Any) -> dict[str, Any]:
    """A class's functions are members of its objects. None hides the root's attributes that saving makes anew."""
    names = [name for kind in type(item).__mro__ for name, each in vars(kind).items() if isinstance(each, Function)]
    methods = {name: method for name in names if isinstance(method := getattr(item, name), Function)}
    for member in (*methods.values(), *attributes_of(item).values()):
        if isinstance(member, Function):
            traces_of(member)  # It may make variables, which the walk has to see.
    return methods | (dict.fromkeys([SIGNATURES, _CAPTURED]) if item is root else {})


def _resource_of(item: Any) -> Any:
    """A variable's bare handle does not count: it is saved as a variable if a function uses it."""
    handle = handle_of(item)
    return None if handle is None or isinstance(array_of(handle).item(), VariableState) else handle


def _is_saved(item: Any) -> bool:
    if isinstance(item, FUNCTIONS):
        return bool(traces_of(item))
    return isinstance(item, BaseVariable | Asset) or _resource_of(item) is not None
