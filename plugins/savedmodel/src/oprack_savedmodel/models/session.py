"""TensorFlow 1's saved models: one graph, a saver to restore it, and signatures that name its tensors."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from types import MappingProxyType
from typing import Any

import oprack
from oprack import TensorShape, TensorSpec, errors
from oprack.pack import require
from oprack.pack.structure import leaves
from oprack_savedmodel.formats.files import parse
from oprack_savedmodel.formats.schema import Message
from oprack_savedmodel.formats.structures import Sparse, composite_spec, decode_composite, specs_of
from oprack_savedmodel.formats.values import decode_dtype, decode_shape, decode_tensor
from oprack_savedmodel.models.arguments import ArgumentError
from oprack_savedmodel.models.folder import INIT_SIGNATURE, Folder, signature_defs
from oprack_savedmodel.models.graph import PLACEHOLDERS, LoadedGraph
from oprack_savedmodel.models.restore import restore_by_name
from oprack_savedmodel.models.signature import Signature
from oprack_savedmodel.translation.access import FileAccess
from oprack_savedmodel.translation.rules.resources import VARIABLES, variable_of
from oprack_savedmodel.translation.selection import Selection
from oprack_savedmodel.translation.support import missing, require_ops


class Effect(str):
    """A signature's output that is a node to run, such as a training step, and gives None."""


class SessionModel(LoadedGraph):
    """A loaded model with `signatures` and `variables`. `run` and `prune` reach the rest of its graph."""

    def __init__(self, folder: Folder, meta_graph: Message, access: FileAccess) -> None:
        super().__init__(meta_graph.graph_def, folder.path, access)
        self.tensorflow_version = meta_graph.meta_info_def.tensorflow_version
        self._folder = folder
        self._meta_graph = meta_graph
        with self._translator.working():
            self._fixed = {self._body.port(name): path for name, path in folder.assets(meta_graph)}
            defs = signature_defs(meta_graph)
            for signature in defs.values():
                self._complete(signature)
            self.signatures = MappingProxyType({name: self._signature(name, defs[name]) for name in defs})
            self.variables = self._variables("variables", "local_variables")
            self.trainable_variables = self._variables("trainable_variables")
        for variable in self.trainable_variables:
            variable.trainable = True

    def prune(self, feeds: Any, fetches: Any) -> Any:
        """Return a function from the tensors named in `feeds` to those in `fetches`. Either may be nested."""
        names = leaves(feeds)

        def pruned(*args: Any) -> Any:
            if len(values := _up_to(feeds, args)) != len(names):
                raise ArgumentError(f"the function takes {names}, not {len(values)} arguments")
            return self.run(fetches, dict(zip(names, values)))

        return pruned

    def _selections(self) -> dict[str, list[Selection]]:
        """Return what each signature needs, followed by what loading does."""
        saver = self._meta_graph.saver_def
        restore = [f"^{saver.restore_op_name}"] if saver.restore_op_name in self._body.messages else []
        loading = self._select(restore + self._initializers(), [saver.filename_tensor_name] if restore else [])
        return {
            name: [self._select(_names(tensor_specs(each.outputs)), _names(tensor_specs(each.inputs))), loading]
            for name, each in signature_defs(self._meta_graph).items()
        }

    def _initialize(self) -> None:
        """Restore the variables, and then fill the tables."""
        saver, translator = self._meta_graph.saver_def, self._translator
        steps: list[tuple[list[str], dict[str, str]]] = [(self._initializers(), {})]
        if saver.restore_op_name:
            translator.checkpoint = self._folder.checkpoint()
            if translator.checkpoint:
                steps.insert(
                    0, ([f"^{saver.restore_op_name}"], {saver.filename_tensor_name: translator.checkpoint.prefix})
                )
            elif any(node.op in VARIABLES for node in self.graph_def.node):
                raise self._folder.lost_checkpoint()
        else:
            restore_by_name(self._folder, self._described("variables"))
        with translator.working():
            if missing({op for targets, given in steps for op in self._select(targets, list(given)).required}):
                require_ops(each for group in self._selections().values() for each in group)
            for targets, given in steps:
                translator.access.run_once(self._translate(targets, [], given))

    def _initializers(self) -> list[str]:
        signatures = self._meta_graph.signature_def
        if INIT_SIGNATURE in signatures:
            names = [info.name for info in signatures[INIT_SIGNATURE].outputs.values()]
        else:
            names = self._collection("saved_model_main_op") or self._collection("legacy_init_op")
        if not names:
            names = [variable.initializer_name for variable in self._variable_defs("local_variables")]
            names += self._collection("table_initializer")
        return [f"^{name.partition(':')[0]}" for name in names if name.partition(":")[0] in self._body.messages]

    def _collection(self, name: str) -> list[Any]:
        collections = self._meta_graph.collection_def
        return [*collections[name].node_list.value, *collections[name].bytes_list.value] if name in collections else []

    def _variable_defs(self, collection: str) -> list[Message]:
        items = [item for item in self._collection(collection) if isinstance(item, bytes)]
        return [parse("VariableDef", item, self._folder.path) for item in items]

    def _variables(self, *collections: str) -> list[Any]:
        return [variable for _, variable in self._described(*collections)]

    def _described(self, *collections: str) -> list[tuple[Message, Any]]:
        """Return each `VariableDef` with its variable."""
        defs = {item.variable_name.partition(":")[0]: item for key in collections for item in self._variable_defs(key)}
        nodes = [self._body[name] for name in defs if name in self._body.messages]
        found = []
        for node in nodes:
            if node.op in VARIABLES:
                with suppress(errors.UnimplementedError):  # One of an unknown type is refused only where it is used.
                    found.append((defs[node.name], variable_of(self._translator, node)))
        return found

    def _trackable_children(self, save_type: str = "checkpoint", **kwargs: Any) -> dict[str, Any]:
        return {name: item for name, item in vars(self).items() if not name.startswith("_") and name != "graph_def"}

    def _complete(self, signature: Message) -> None:
        """Early signatures left out types, and shapes, which then read as scalars. The graph knows better."""
        for info in (*signature.inputs.values(), *signature.outputs.values()):
            is_vague = not info.dtype or not info.tensor_shape.ByteSize()
            if is_vague and info.name.partition(":")[0] in self._body.messages and self.has_output(info.name):
                declared = self.spec(info.name) or TensorSpec(None)
                info.dtype = info.dtype or declared.dtype.as_datatype_enum
                if self._body[info.name.partition(":")[0]].op in PLACEHOLDERS or not info.HasField("tensor_shape"):
                    info.tensor_shape.unknown_rank = declared.shape.rank != 0

    def _signature(self, name: str, signature: Message) -> Signature:
        inputs: dict[str, TensorSpec] = {}
        for key, spec in tensor_specs(signature.inputs).items():
            require(not isinstance(spec, Effect), f"the input {key!r} of the signature {name!r} has no type")
            parts = {"": spec} if isinstance(spec, TensorSpec) else dict(zip(_suffixes(spec), leaves(spec)))
            inputs.update({key + suffix: part for suffix, part in parts.items()})
        fetches = tensor_specs(signature.outputs)
        outputs = {key: _result(signature.outputs[key], parts) for key, parts in fetches.items()}
        feeds = [(str(spec.name), spec.dtype) for spec in inputs.values()]
        translate = partial(self._translate, _names(fetches), feeds)
        defaults = {key: decode_tensor(value) for key, value in signature.defaults.items()}
        named = {key: TensorSpec(spec.shape, spec.dtype, key) for key, spec in inputs.items()}
        return Signature(name, named, outputs, translate, self._translator.access, defaults)


def tensor_specs(infos: Mapping[str, Message]) -> dict[str, Any]:
    return {key: _spec(infos[key]) for key in sorted(infos)}


def _spec(info: Message) -> Any:
    """Return a spec that is named after its tensor, or for a sparse or ragged tensor those of its parts."""
    if info.HasField("coo_sparse"):
        parts = info.coo_sparse
        return Sparse(
            TensorSpec([None, None], oprack.int64, parts.indices_tensor_name),
            TensorSpec([None], decode_dtype(info.dtype), parts.values_tensor_name),
            TensorSpec([None], oprack.int64, parts.dense_shape_tensor_name),
        )
    if info.HasField("composite_tensor"):
        return tuple(map(_spec, info.composite_tensor.components))
    if not info.dtype:
        return Effect(f"^{info.name.partition(':')[0]}")
    return TensorSpec(decode_shape(info.tensor_shape), decode_dtype(info.dtype), info.name)


def _result(info: Message, parts: Any) -> Any:
    """Return the spec of what a signature gives for an output, given those of its tensors."""
    if isinstance(parts, Sparse):
        shape = TensorShape(decode_shape(info.tensor_shape) or None)
        return composite_spec("SparseTensorSpec", (shape, parts.values.dtype))
    if info.HasField("composite_tensor"):
        whole = decode_composite(info.composite_tensor.type_spec)
        return whole if len(specs_of(whole)) == len(leaves(parts)) else parts
    return None if isinstance(parts, Effect) else parts


def _suffixes(spec: Any) -> list[str]:
    if isinstance(spec, Sparse):
        return [f"_{field}" for field in spec._fields]
    return [f"_component_{at}" for at in range(len(leaves(spec)))]


def _names(specs: Any) -> list[str]:
    return [spec if isinstance(spec, Effect) else str(spec.name) for spec in leaves(specs)]


def _up_to(feeds: Any, args: tuple[Any, ...]) -> list[Any]:
    """Flatten arguments that are given one for each feed, or as one structure like that of `feeds`."""
    if len(args) == 1 and isinstance(feeds, Mapping) and isinstance(args[0], Mapping):
        return [args[0][key] for key in sorted(feeds) if key in args[0]]
    return list(args)
