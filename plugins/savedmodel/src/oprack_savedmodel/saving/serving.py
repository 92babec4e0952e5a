"""Writes the main graph, which is all that TensorFlow Serving and TensorFlow's C++ loader look at."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import oprack
from oprack import DType
from oprack.pack.runtime import VariableState
from oprack_graph.frontend.spec import TensorSpec
from oprack_savedmodel.formats.schema import MESSAGES, Message
from oprack_savedmodel.models.folder import INIT_SIGNATURE
from oprack_savedmodel.saving.encoding import attr_fields, shape_fields
from oprack_savedmodel.saving.library import constant_def, identifier, node_def
from oprack_savedmodel.saving.traces import Graphed

_CHECKPOINT_V2 = 2


class ServingWriter:
    def __init__(self, meta_graph: Message) -> None:
        self._meta_graph = meta_graph
        self._nodes = meta_graph.graph_def.node
        self._handles: dict[Any, tuple[str, DType]] = {}

    def add_variables(self, keys: Mapping[VariableState, str]) -> None:
        """Add the variables, and a saver that restores each from its key."""
        prefix = self._placeholder("saver_filename", TensorSpec((), oprack.string))
        slices = self._keep(constant_def("restore/slices", oprack.constant([""])))
        assignments = []
        for state, key in keys.items():
            name, dtype = f"variable_{len(self._handles)}", attr_fields("type", state.dtype)
            attrs = {"shape": attr_fields("shape", state.declared_shape), "shared_name": attr_fields("string", name)}
            self._handles[state] = self._keep(node_def(name, "VarHandleOp", dtype=dtype, **attrs)), oprack.resource
            inputs = [prefix, self._keep(constant_def(f"{name}/key", oprack.constant([key]))), slices]
            dtypes = attr_fields("type", [state.dtype], is_list=True)
            value = self._keep(node_def(f"{name}/saved", "RestoreV2", inputs, dtypes=dtypes))
            assignments.append(self._keep(node_def(f"{name}/assign", "AssignVariableOp", [name, value], dtype=dtype)))
        saver = self._meta_graph.saver_def
        saver.restore_op_name, saver.version = self._group("restore/all", assignments), _CHECKPOINT_V2
        saver.filename_tensor_name = saver.save_tensor_name = f"{prefix}:0"

    def add_tables(self, tables: Mapping[Any, Mapping[str, str]]) -> None:
        fills = []
        for table, functions in tables.items():
            made = self._call(functions["_create_resource"], [], [oprack.resource])
            self._handles[table] = made, oprack.resource
            fills.append(self._call(functions["_initialize"], [self._handles[table]], []))
        info = self._meta_graph.signature_def[INIT_SIGNATURE].outputs[INIT_SIGNATURE]
        info.name, info.tensor_shape.unknown_rank = self._group("initialize", fills), True

    def add_signature(self, key: str, function: str, trace: Graphed, held: Iterable[Any]) -> None:
        signature, inputs = self._meta_graph.signature_def[key], []
        signature.method_name = "tensorflow/serving/predict"
        for name, spec in sorted(trace.arguments[1].items()):
            node = self._placeholder(f"{identifier(f'{key}_{name}')}_{len(self._nodes)}", spec)
            signature.inputs[name].CopyFrom(_tensor_info(f"{node}:0", spec))
            inputs.append((node, spec.dtype))
        results = sorted(trace.results.items())
        call = self._call(function, inputs + [self._handles[item] for item in held], [s.dtype for _, s in results])
        for at, (name, spec) in enumerate(results):
            signature.outputs[name].CopyFrom(_tensor_info(f"{call}:{at}", spec))

    def _call(self, function: str, inputs: Sequence[tuple[str, DType]], outputs: Sequence[DType]) -> str:
        attrs = {
            "f": attr_fields("func", function),
            "Tin": attr_fields("type", [dtype for _, dtype in inputs], is_list=True),
            "Tout": attr_fields("type", outputs, is_list=True),
        }
        names = [name for name, _ in inputs]
        return self._keep(node_def(f"call_{len(self._nodes)}", "StatefulPartitionedCall", names, **attrs))

    def _placeholder(self, name: str, spec: TensorSpec) -> str:
        attrs = {"dtype": attr_fields("type", spec.dtype), "shape": attr_fields("shape", spec.shape)}
        return self._keep(node_def(name, "Placeholder", **attrs))

    def _group(self, name: str, nodes: Iterable[str]) -> str:
        return self._keep(node_def(name, "NoOp", [f"^{node}" for node in nodes]))

    def _keep(self, node: Message) -> str:
        self._nodes.append(node)
        return str(node.name)


def _tensor_info(name: str, spec: TensorSpec) -> Message:
    return MESSAGES["TensorInfo"](name=name, dtype=spec.dtype.as_datatype_enum, tensor_shape=shape_fields(spec.shape))
