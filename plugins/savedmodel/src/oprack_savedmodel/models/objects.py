"""TensorFlow 2's saved models: a graph of objects that hold variables, tables, assets and functions."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from types import MappingProxyType
from typing import Any

import oprack
from oprack import errors
from oprack.pack.runtime import flatten, unobserved
from oprack_graph.frontend.spec import TensorSpec
from oprack_graph.ir import Graph, GraphFunction
from oprack_savedmodel.formats.schema import Message
from oprack_savedmodel.formats.structures import decode_structure
from oprack_savedmodel.formats.values import decode_dtype, decode_shape, decode_tensor
from oprack_savedmodel.models.folder import Folder, signature_defs
from oprack_savedmodel.models.functions import RestoredFunction, Trace
from oprack_savedmodel.models.restore import restore
from oprack_savedmodel.translation.access import FileAccess
from oprack_savedmodel.translation.body import SavedGradient
from oprack_savedmodel.translation.rules.resources import new_variable
from oprack_savedmodel.translation.selection import Selection
from oprack_savedmodel.translation.support import missing, require_ops
from oprack_savedmodel.translation.translator import Translator

_LIST, _TUPLE, _DICT = "trackable_list_wrapper", "trackable_tuple_wrapper", "trackable_dict_wrapper"
_OF_KERAS = ("predict", "predict_on_batch", "fit", "evaluate", "compile", "summary", "get_layer", "input_shape")
_MAX_GAP = 100_000  # A saved list lacks the items that TensorFlow does not track, and gets None for each.


class LoadedObject:
    """Its attributes are those that were saved."""

    def __getattr__(self, name: str) -> Any:
        advice = ": it is not a Keras model, so call it or one of its `signatures`" if name in _OF_KERAS else ""
        raise AttributeError(f"the loaded object has no attribute {name!r}{advice}")

    def __repr__(self) -> str:
        return f"<loaded object with {', '.join(name for name in vars(self) if not name.startswith('_'))}>"


class CallableObject(LoadedObject):
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return vars(self)["__call__"](*args, **kwargs)


class ObjectLoader:
    def __init__(self, folder: Folder, meta_graph: Message, access: FileAccess) -> None:
        self._folder = folder
        self._meta_graph = meta_graph
        self._translator = Translator(meta_graph.graph_def, folder.path, access)
        self._nodes = list(meta_graph.object_graph_def.nodes)
        self._children = [{child.local_name: child.node_id for child in node.children} for node in self._nodes]
        self._kinds = [node.WhichOneof("kind") for node in self._nodes]
        self._held: dict[int, Any] = {}  # The variable, handle, path or tensor that functions capture of each node.
        for children in self._children:
            self._require_nodes(children.values())
        self._translator.library.gradients.update(self._gradients())

    def load(self) -> Any:
        with self._translator.working(), unobserved():
            self._make_state()
            root = self._make_objects()
        if not isinstance(root, LoadedObject):
            raise self._corrupt("its root is not an object")
        slots = {slot.slot_variable_node_id for node in self._nodes for slot in node.slot_variables}
        variables = [self._held[at] for at in self._of_kind("variable") if at not in slots]
        attributes = vars(root)
        attributes.setdefault("signatures", MappingProxyType({}))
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
                results = flatten(decode_structure(saved.output_signature))
                if all(spec is None or isinstance(spec, TensorSpec) for spec in results):
                    gradient = SavedGradient(entry.gradient_func, results, [*map(self._capture, saved.bound_inputs)])
                    yield entry.registered_op_type.encode(), gradient

    def _capture(self, at: int) -> Any:
        tensor = self._nodes[at].captured_tensor
        return (tensor.concrete_function, tensor.name) if tensor.name else partial(self._captured, at)

    def _make_state(self) -> None:
        assets = self._folder.assets(self._meta_graph)
        for at in self._of_kind("asset"):
            if not 0 <= (index := self._nodes[at].asset.asset_file_def_index) < len(assets):
                raise self._corrupt("an asset is not listed")
            self._held[at] = oprack.constant(assets[index][1])
        for at in self._of_kind("variable"):
            saved = self._nodes[at].variable
            dtype, shape = decode_dtype(saved.dtype), decode_shape(saved.shape)
            self._held[at] = new_variable(dtype, shape, saved.name or "Variable", saved.trainable)
        # A resource that lacks ops is reported by the functions that use it, along with what else they lack.
        resources = [
            at
            for at in self._of_kind("resource")
            if not missing({op for selection in self._select_resource(at) for op in selection.ops})
        ]
        for at in resources:
            if len(handles := self._run_member(at, "_create_resource")) != 1:
                raise self._corrupt("a resource has no function that makes it")
            self._held[at] = handles[0]
        restore(self._folder, self._nodes, {at: self._held[at] for at in (*self._of_kind("variable"), *resources)})
        for at in resources:
            self._run_member(at, "_initialize")

    def _make_objects(self) -> Any:
        names = {at: name for children in reversed(self._children) for name, at in children.items()}
        objects = [self._make_object(at, names.get(at, "model")) for at in range(len(self._nodes))]
        for at in reversed(range(len(objects))):  # A tuple cannot be filled later, and its items mostly follow it.
            if self._nodes[at].user_object.identifier == _TUPLE and isinstance(objects[at], list):
                objects[at] = tuple(self._items(at, objects))
        for at, item in enumerate(objects):
            members = {name: objects[child] for name, child in self._children[at].items()}
            if isinstance(item, list):
                item += self._items(at, objects)
            elif isinstance(item, dict | LoadedObject):
                (item if isinstance(item, dict) else vars(item)).update(members)
        return objects[0]

    def _make_object(self, at: int, name: str) -> Any:
        node, children = self._nodes[at], self._children[at]
        match self._kinds[at], node.user_object.identifier:
            case "variable" | "constant", _:
                return self._captured(at)
            case "function", _:
                traces = self._trace_names(at)
                return RestoredFunction(
                    name, node.function.function_spec, lambda: [self._trace(name, t) for t in traces]
                )
            case "bare_concrete_function", _:
                saved = node.bare_concrete_function
                signature = signature_defs(self._meta_graph).get(name)
                defaults = {key: decode_tensor(value) for key, value in signature.defaults.items()} if signature else {}
                return self._trace(name, saved.concrete_function_name, list(saved.argument_keywords), defaults)
            case _, identifier if identifier in (_LIST, _TUPLE) and all(map(str.isdecimal, children)):
                return []
            case _, identifier if identifier in (_DICT, "signature_map"):
                return {}
        item = CallableObject() if "__call__" in children else LoadedObject()
        if at in self._held:
            vars(item)["asset_path" if self._kinds[at] == "asset" else "resource_handle"] = self._held[at]
        return item

    def _items(self, at: int, objects: Sequence[Any]) -> list[Any]:
        items = {int(name[:18]): objects[child] for name, child in self._children[at].items()}
        length = max(items, default=-1) + 1
        if length > len(items) + _MAX_GAP:
            raise self._corrupt(f"a list of {len(items)} items has one at {length - 1}")
        return [items.get(position) for position in range(length)]

    def _trace(self, name: str, function: str, *flat: Any) -> Trace:
        with self._translator.working():
            return Trace(name, self._saved(function), partial(self._bind, function), self._translator.access, *flat)

    def _bind(self, name: str) -> GraphFunction:
        """Translate a function, and give it what it captured as constants."""
        with self._translator.working(), unobserved():
            selections = self._select(name)
            require_ops(selections)
            function, graph = self._translator.function(selections[0]), Graph(name)
            captured = [graph.constant(self._captured(at)) for at in self._saved(name).bound_inputs]
            free = function.inputs[: max(len(function.inputs) - len(captured), 0)]
            inputs = [graph.input(value.dtype, None, value.name) for value in free]
            return graph.function(graph.call(function, inputs + captured, name).outputs)

    def _captured(self, at: int) -> Any:
        if at not in self._held:
            if self._kinds[at] != "constant":
                raise errors.UnimplementedError(f"a function captures an object of the kind {self._kinds[at]}")
            node = self._translator.library.main[self._nodes[at].constant.operation]
            self._held[at] = self._translator.constant(node.attrs["value"].tensor)
        return self._held[at]

    def _select(self, function: str) -> list[Selection]:
        """Select a function, and then those that make the resources that it captures."""
        resources = [at for at in self._saved(function).bound_inputs if self._kinds[at] == "resource"]
        own = self._translator.library.select_function(function)
        return [own, *[selection for at in resources for selection in self._select_resource(at)]]

    def _select_resource(self, at: int) -> list[Selection]:
        names = [name for member in ("_create_resource", "_initialize") for name in self._member_traces(at, member)]
        return [*map(self._translator.library.select_function, names)]

    def _run_member(self, at: int, member: str) -> list[Any]:
        functions = [*map(self._bind, self._member_traces(at, member))]
        if any(function.inputs for function in functions):
            raise self._corrupt(f"a resource's {member} takes arguments")
        return [result for function in functions for result in self._translator.access.run_once(function)]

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
