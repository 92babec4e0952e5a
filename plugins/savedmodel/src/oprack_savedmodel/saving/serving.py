"""Writes the main graph, which is all that TensorFlow Serving and TensorFlow's C++ loader look at."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import oprack
from oprack import DType, TensorSpec, TypeSpec, errors
from oprack.pack.runtime import BaseVariable
from oprack.pack.tracking import VARIABLE_VALUE
from oprack_savedmodel.formats.schema import Message
from oprack_savedmodel.formats.structures import SPEC_NUMBERS, specs_of
from oprack_savedmodel.models.folder import INIT_SIGNATURE
from oprack_savedmodel.saving.encoding import attr_fields, shape_fields, type_spec_fields
from oprack_savedmodel.saving.library import constant_def, identifier, node_def
from oprack_savedmodel.saving.objects import ObjectWriter, Written

_CHECKPOINT_V2 = 2
_Input = tuple[str, DType]


class ServingWriter:
    """A loader runs the saver, then the initializer, and feeds both the paths of the assets."""

    def __init__(self, meta_graph: Message, objects: ObjectWriter) -> None:
        self._meta_graph = meta_graph
        self._objects = objects
        self._nodes = meta_graph.graph_def.node
        self._tensors: dict[int, _Input | None] = {}  # What stands for each object that functions hold.

    def write(self, signatures: Mapping[str, Written]) -> None:
        """The nodes of the objects must have their attributes by now."""
        paths = {at: self._asset(name) for at, (_, name) in self._objects.assets.items()}
        self._tensors |= paths
        self._add_saver()
        steps = [self._call(functions["_initialize"]) for functions in self._objects.resources.values()]
        for at, (path, dtype) in paths.items():  # A signature is not fed them, so it finds them in variables.
            handle, attr = self._variable(f"asset_{at}", dtype, ()), attr_fields("type", dtype)
            steps.append(self._keep(node_def(f"{handle}/assign", "AssignVariableOp", [handle, path], dtype=attr)))
            self._tensors[at] = self._keep(node_def(f"{handle}/read", "ReadVariableOp", [handle], dtype=attr)), dtype
        info = self._meta_graph.signature_def[INIT_SIGNATURE].outputs[INIT_SIGNATURE]
        info.name, info.tensor_shape.unknown_rank = self._group("initialize", steps), True
        for key, function in signatures.items():
            self._add_signature(key, function)

    def _asset(self, filename: str) -> _Input:
        default = self._keep(constant_def(f"asset_name_{len(self._nodes)}", oprack.constant(filename)))
        attrs = {"dtype": attr_fields("type", oprack.string), "shape": attr_fields("shape", ())}
        path = self._keep(node_def(f"asset_path_{len(self._nodes)}", "PlaceholderWithDefault", [default], **attrs))
        self._meta_graph.asset_file_def.add(tensor_info={"name": f"{path}:0"}, filename=filename)
        return path, oprack.string

    def _add_saver(self) -> None:
        prefix = self._placeholder("saver_filename", TensorSpec((), oprack.string))
        slices = self._keep(constant_def("restore/slices", oprack.constant([""])))

        def saved(key: str, dtype: DType) -> str:
            name = f"restore/{len(self._nodes)}"
            inputs = [prefix, self._keep(constant_def(f"{name}/key", oprack.constant([key]))), slices]
            return self._keep(node_def(name, "RestoreV2", inputs, dtypes=attr_fields("type", [dtype], is_list=True)))

        steps = []
        for at, node in enumerate(self._objects.nodes):
            if isinstance(node.value, BaseVariable):
                handle, dtype = self._tensor(at)[0], node.value.dtype
                inputs, attr = [handle, saved(node.attributes[VARIABLE_VALUE], dtype)], attr_fields("type", dtype)
                steps.append(self._keep(node_def(f"{handle}/assign", "AssignVariableOp", inputs, dtype=attr)))
            elif restore := self._objects.resources.get(at, {}).get("restore"):
                specs = sorted(restore.trace.arguments[0][0].items())
                steps.append(self._call(restore, [(saved(node.attributes[k], s.dtype), s.dtype) for k, s in specs]))
        saver = self._meta_graph.saver_def
        saver.restore_op_name, saver.version = self._group("restore/all", steps), _CHECKPOINT_V2
        saver.filename_tensor_name = saver.save_tensor_name = f"{prefix}:0"

    def _add_signature(self, key: str, function: Written) -> None:
        signature, inputs = self._meta_graph.signature_def[key], []
        signature.method_name = "tensorflow/serving/predict"
        for _, spec in sorted(function.trace.arguments[1].items()):
            node = self._placeholder(f"{identifier(f'{key}_{spec.name}')}_{len(self._nodes)}", spec)
            _copy(signature.inputs[spec.name], _tensor_info([f"{node}:0"], spec))
            inputs.append((node, spec.dtype))
        call, positions = self._call(function, inputs), itertools.count()
        for name, spec in sorted(function.trace.results.items()):
            tensors = [f"{call}:{next(positions)}" for _ in spec.component_specs]
            _copy(signature.outputs[name], _tensor_info(tensors, spec))

    def _tensor(self, at: int) -> _Input:
        if at not in self._tensors:
            self._tensors[at], item = None, self._objects.nodes[at].value
            if isinstance(item, BaseVariable):
                handle = self._variable(f"variable_{at}", item.dtype, item.shape)
            else:
                handle = self._call(self._objects.resources[at]["_create_resource"])
            self._tensors[at] = handle, oprack.resource
        if (found := self._tensors[at]) is None:
            raise errors.InvalidArgumentError(
                f"the _create_resource of {self._objects.nodes[at].path} must make a new resource, not use its own"
            )
        return found

    def _variable(self, name: str, dtype: DType, shape: Any) -> str:
        attrs = {"shape": attr_fields("shape", shape), "shared_name": attr_fields("string", name)}
        return self._keep(node_def(name, "VarHandleOp", dtype=attr_fields("type", dtype), **attrs))

    def _call(self, function: Written, arguments: Sequence[_Input] = ()) -> str:
        inputs = [*arguments, *map(self._tensor, function.bound)]
        attrs = {
            "f": attr_fields("func", function.name),
            "Tin": attr_fields("type", [dtype for _, dtype in inputs], is_list=True),
            "Tout": attr_fields("type", [spec.dtype for spec in specs_of(function.trace.results)], is_list=True),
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


def _tensor_info(names: Sequence[str], spec: TypeSpec) -> dict[str, Any]:
    if isinstance(spec, TensorSpec):
        return {"name": names[0], "dtype": spec.dtype.as_datatype_enum, "tensor_shape": shape_fields(spec.shape)}
    if (fields := type_spec_fields(spec))["type_spec_class"] == SPEC_NUMBERS["SparseTensorSpec"]:
        shape, dtype = spec.serialize()
        parts = dict(zip(("indices_tensor_name", "values_tensor_name", "dense_shape_tensor_name"), names))
        return {"coo_sparse": parts, "dtype": dtype.as_datatype_enum, "tensor_shape": shape_fields(shape)}
    components = [_tensor_info([name], part) for name, part in zip(names, spec.component_specs)]
    return {"composite_tensor": {"type_spec": fields, "components": components}}


def _copy(message: Message, fields: Mapping[str, Any]) -> None:
    message.CopyFrom(type(message)(**fields))
