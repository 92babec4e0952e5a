"""TensorFlow 2's saved models: a graph of objects that hold variables, tables, assets and functions."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from types import MappingProxyType
from typing import Any

import oprack
from oprack import Tensor, TensorSpec, errors
from oprack.pack import structure
from oprack.pack.runtime import array_of, unobserved
from oprack.pack.tracking import Asset, Resource, Trackable
from oprack_graph.ir import Graph, GraphFunction
from oprack_savedmodel.formats.schema import Message
from oprack_savedmodel.formats.structures import decode_structure
from oprack_savedmodel.formats.values import decode_dtype, decode_shape, decode_tensor
from oprack_savedmodel.models import loaded
from oprack_savedmodel.models.folder import Folder, signature_defs
from oprack_savedmodel.models.functions import RestoredFunction, Trace
from oprack_savedmodel.models.loaded import RESOURCE_FUNCTIONS, LoadedObject
from oprack_savedmodel.models.restore import SavedState
from oprack_savedmodel.names import LoadOptions
from oprack_savedmodel.translation.access import FileAccess
from oprack_savedmodel.translation.body import SavedGradient
from oprack_savedmodel.translation.rules.resources import new_variable
from oprack_savedmodel.translation.selection import Selection
from oprack_savedmodel.translation.support import missing
from oprack_savedmodel.translation.translator import Translator

_MAX_GAP = 100_000  # A saved list lacks the items that TensorFlow does not track, and gets None for each.


class ObjectLoader:
    def __init__(self, folder: Folder, meta_graph: Message, access: FileAccess) -> None:
        self._folder = folder
        self._meta_graph = meta_graph
        self._translator = Translator(meta_graph.graph_def, folder.path, access)
        self._nodes = list(meta_graph.object_graph_def.nodes)
        self._children = [{child.local_name: child.node_id for child in node.children} for node in self._nodes]
        self._kinds = [node.WhichOneof("kind") for node in self._nodes]
        self._held: dict[int, Any] = {}  # The variable, handle, path or tensor that functions capture of each node.
        self._assets: dict[int, Asset] = {}
        self._unusable: dict[int, str] = {}  # Why a node has none, which matters only to the functions that use it.
        for children in self._children:
            self._require_nodes(children.values())
        self._translator.library.gradients.update(self._gradients())

    def load(self, options: LoadOptions) -> Any:
        with self._translator.working(), unobserved():
            self._make_state(options)
            root = self._make_objects()
        if not isinstance(root, Trackable):
            raise self._corrupt("its root is not an object")
        slots = {slot.slot_variable_node_id for node in self._nodes for slot in node.slot_variables}
        variables = [self._held[at] for at in self._of_kind("variable") if at not in slots and at in self._held]
        attributes = vars(root)
        attributes.setdefault("signatures", MappingProxyType({}))
        if isinstance(root, LoadedObject):
            attributes.setdefault("variables", variables)
            attributes.setdefault("trainable_variables", [variable for variable in variables if variable.trainable])
        attributes["tensorflow_version"] = self._meta_graph.meta_info_def.tensorflow_version
        return root

    def _selections(self) -> dict[str, list[Selection]]:
        """Return what each signature needs, or for a model without any, each function of its root."""
        root = self._children[0]
        members = (self._children[root["signatures"]] if "signatures" in root else {}) or root
        with self._translator.working():
            found = {name: [s for t in self._trace_names(at) for s in self._select(t)] for name, at in members.items()}
        return {name: selections for name, selections in found.items() if selections}

    def _gradients(self) -> Iterator[tuple[bytes, SavedGradient]]:
        for entry in self._meta_graph.graph_def.library.registered_gradients:
            if entry.gradient_func in self._meta_graph.object_graph_def.concrete_functions:
                saved = self._saved(entry.gradient_func)
                results = structure.leaves(decode_structure(saved.output_signature))
                if all(spec is None or isinstance(spec, TensorSpec) for spec in results):
                    gradient = SavedGradient(entry.gradient_func, results, [*map(self._capture, saved.bound_inputs)])
                    yield entry.registered_op_type.encode(), gradient

    def _capture(self, at: int) -> Any:
        tensor = self._nodes[at].captured_tensor
        return (tensor.concrete_function, tensor.name) if tensor.name else partial(self._captured, at)

    def _make_state(self, options: LoadOptions) -> None:
        assets = self._folder.assets(self._meta_graph)
        for at in self._of_kind("asset"):
            if not 0 <= (index := self._nodes[at].asset.asset_file_def_index) < len(assets):
                raise self._corrupt("an asset is not listed")
            self._assets[at] = Asset(assets[index][1])
            self._held[at] = self._assets[at].asset_path
        variables = {at: variable for at in self._of_kind("variable") if (variable := self._variable(at)) is not None}
        self._held |= variables
        reader = None if options.experimental_skip_checkpoint else self._folder.checkpoint()
        if reader is None and variables and not options.experimental_skip_checkpoint:
            raise self._folder.lost_checkpoint()
        if state := reader and SavedState(reader, self._nodes):
            state.restore_variables(variables, options.allow_partial_checkpoint)
        # A resource that lacks ops is reported by the functions that use it, along with what else they lack.
        resources = [
            at
            for at in self._of_kind("resource")
            if not missing({op for selection in self._select_resource(at) for op in selection.required})
        ]
        for at in resources:
            if handles := self._run_member(at, "_create_resource"):  # A table that only hashes has none.
                self._held[at] = handles[0]
        for at in resources:
            if state and at in self._held:
                self._restore_resource(at, state)
            if at in self._held:
                self._run_member(at, "_initialize")

    def _variable(self, at: int) -> Any:
        saved = self._nodes[at].variable
        try:
            if (dtype := decode_dtype(saved.dtype)) is oprack.variant:
                raise errors.UnimplementedError("oprack cannot read a variant from a checkpoint")
        except errors.UnimplementedError as error:
            self._unusable[at] = f"the variable {saved.name!r}: {error.message}"
            return None
        return new_variable(dtype, decode_shape(saved.shape), saved.name or "Variable", saved.trainable)

    def _restore_resource(self, at: int, state: SavedState) -> None:
        handle, savers = self._held[at], self._nodes[at].saveable_objects
        try:
            if not (tensors := state.tensors(at)):
                return
            if isinstance(held := array_of(handle).item(), Resource) and held.has_state:
                return held.restore(handle, tensors)
            if loaded.STATE not in savers:
                raise errors.UnimplementedError(f"nothing says how to restore {held!r:.60}")
            self._require_nodes([savers[loaded.STATE].restore_function])
            for name in self._trace_names(savers[loaded.STATE].restore_function)[:1]:
                self._translator.access.run_once(self._bind(name), structure.leaves(tensors))
        except errors.UnimplementedError as error:
            del self._held[at]
            self._unusable[at] = f"a resource: {error.message}"

    def _make_objects(self) -> Any:
        names = {at: name for children in reversed(self._children) for name, at in children.items()}
        objects = [self._make_object(at, names.get(at, "model")) for at in range(len(self._nodes))]
        for at in reversed(range(len(objects))):  # A tuple cannot be filled later, and its items mostly follow it.
            if self._nodes[at].user_object.identifier != loaded.LIST and isinstance(objects[at], list):
                objects[at] = loaded.as_tuple(self._items(at, objects), self._children[at])
        for at, item in enumerate(objects):
            members = {name: objects[child] for name, child in self._children[at].items()}
            if isinstance(item, list):
                item += self._items(at, objects)
            elif isinstance(item, dict):
                item.update(members)
            elif isinstance(item, LoadedObject):
                hidden = (*RESOURCE_FUNCTIONS, "_destroy_resource") if self._kinds[at] == "resource" else ()
                vars(item).update({name: member for name, member in members.items() if name not in hidden})
            elif not at and isinstance(item, Trackable) and "signatures" in members:
                vars(item)["signatures"] = members["signatures"]
        return objects[0]

    def _make_object(self, at: int, name: str) -> Any:
        node, children = self._nodes[at], self._children[at]
        match self._kinds[at], node.user_object.identifier:
            case "variable" | "constant", _ if at not in self._unusable:
                return self._captured(at)
            case "asset", _:
                return self._assets[at]
            case "resource", _ if at in self._held:
                kind = loaded.CallableResource if "__call__" in children else loaded.LoadedResource
                return kind(self._held[at], partial(self._call_member, at))
            case "function", _:
                traces, spec = self._trace_names(at), node.function.function_spec
                return RestoredFunction(name, spec, lambda: [self._trace(name, trace, spec) for trace in traces])
            case "bare_concrete_function", _:
                saved = node.bare_concrete_function
                signature = signature_defs(self._meta_graph).get(name)
                defaults = {key: decode_tensor(value) for key, value in signature.defaults.items()} if signature else {}
                keywords = list(saved.argument_keywords)
                return self._trace(name, saved.concrete_function_name, saved.function_spec, keywords, defaults)
            case _, loaded.LIST if all(map(str.isdecimal, children)):
                return []
            case _, loaded.TUPLE | loaded.NAMED_TUPLE if at and _are_items(children):
                return []
            case _, loaded.DICT | "signature_map" if at:
                return {}
        return loaded.CallableObject() if "__call__" in children else LoadedObject()

    def _items(self, at: int, objects: Sequence[Any]) -> list[Any]:
        items = {int(name[:18]): objects[child] for name, child in self._children[at].items() if name.isdecimal()}
        length = max(items, default=-1) + 1
        if length > len(items) + _MAX_GAP:
            raise self._corrupt(f"a list of {len(items)} items has one at {length - 1}")
        return [items.get(position) for position in range(length)]

    def _trace(self, name: str, function: str, spec: Message, *flat: Any) -> Trace:
        with self._translator.working():
            translate = partial(self._bind, function)
            return Trace(name, self._saved(function), spec, translate, self._translator.access, *flat)

    def _bind(self, name: str) -> GraphFunction:
        """Translate a function, and give it what it captured as constants."""
        with self._translator.working(), unobserved():
            selections = self._select(name)
            self._translator.admit(selections)
            function, graph = self._translator.function(selections[0]), Graph(name)
            captured = [graph.constant(self._captured(at)) for at in self._saved(name).bound_inputs]
            free = function.inputs[: max(len(function.inputs) - len(captured), 0)]
            inputs = [graph.input(value.dtype, None, value.name) for value in free]
            return graph.function(graph.call(function, inputs + captured, name).outputs)

    def _captured(self, at: int) -> Any:
        if at not in self._held:
            if self._kinds[at] != "constant":
                what = self._unusable.get(at, f"an object of the kind {self._kinds[at]}")
                raise errors.UnimplementedError(f"a function uses {what}")
            node = self._translator.library.main[self._nodes[at].constant.operation]
            self._held[at] = self._translator.constant("", node.name, node.attrs["value"].tensor)
        return self._held[at]

    def _select(self, function: str) -> list[Selection]:
        """Select a function, and then those that make the resources that it captures."""
        resources = [at for at in self._saved(function).bound_inputs if self._kinds[at] == "resource"]
        own = self._translator.library.select_function(function)
        return [own, *[selection for at in resources for selection in self._select_resource(at)]]

    def _select_resource(self, at: int) -> list[Selection]:
        names = [name for member in RESOURCE_FUNCTIONS for name in self._member_traces(at, member)]
        return [*map(self._translator.library.select_function, names)]

    def _run_member(self, at: int, member: str) -> list[Any]:
        functions = [*map(self._bind, self._member_traces(at, member))]
        if any(function.inputs for function in functions):
            raise self._corrupt(f"a resource's {member} takes arguments")
        return [result for function in functions for result in self._translator.access.run_once(function)]

    def _call_member(self, at: int, member: str) -> list[Tensor]:
        return [result for name in self._member_traces(at, member) for result in self._bind(name)()]

    def _member_traces(self, at: int, member: str) -> list[str]:
        return self._trace_names(self._children[at][member])[:1] if member in self._children[at] else []

    def _trace_names(self, at: int) -> list[str]:
        node = self._nodes[at]
        bare = node.bare_concrete_function.concrete_function_name
        return [bare] if bare else list(node.function.concrete_functions)

    def _saved(self, function: str) -> Message:
        functions: Mapping[str, Message] = self._meta_graph.object_graph_def.concrete_functions
        if function not in functions:
            raise self._corrupt(f"the function {function!r} is not described")
        self._require_nodes(functions[function].bound_inputs)
        return functions[function]

    def _of_kind(self, kind: str) -> Iterator[int]:
        return (at for at, found in enumerate(self._kinds) if found == kind)

    def _require_nodes(self, numbers: Any) -> None:
        if not all(0 <= at < len(self._nodes) for at in numbers):
            raise self._corrupt("it refers to an object that it does not have")

    def _corrupt(self, cause: str) -> errors.OpError:
        return errors.DataLossError(f"{self._folder.path} is corrupt: {cause}")


def _are_items(children: Mapping[str, int]) -> bool:
    """Say whether each child has a position, whatever other name it has."""
    return {*children.values()} == {at for name, at in children.items() if name.isdecimal()}
