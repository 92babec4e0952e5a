"""Variables and tables. Each is made once for a loaded model, and is a constant in its graphs."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import oprack
from oprack import DType, Tensor, errors, raw_ops
from oprack.pack import box, require
from oprack.pack.runtime import VariableState, adopt, find_op, unobserved
from oprack_graph.ir import Node
from oprack_savedmodel.formats.values import Shape
from oprack_savedmodel.translation.body import FileNode
from oprack_savedmodel.translation.context import Context
from oprack_savedmodel.translation.step import Absent, Item, Ref, Step, rule

VARIABLES = ("VarHandleOp", "VariableV2", "Variable")
_ANONYMOUS = b"cd2c89b7-88b7-44c8-ad83-06c2a9158347"  # The shared name that asks for a new resource at each run.
_TABLES = ("HashTable", "MutableHashTable", "MutableHashTableOfTensors")


def new_variable(dtype: DType, shape: Shape, name: str, trainable: bool) -> Any:
    """Return a `Variable` with no value yet."""
    handle = adopt(box(VariableState(dtype, shape, name)), oprack.resource)
    return oprack.Variable.from_handle(handle, dtype, shape, name, trainable)


def variable_of(translator: Context, source: FileNode, scope: str = "") -> Any:
    """Return the `Variable` that a node stands for."""

    def make() -> Any:
        shape = source.attr("shape", None)
        is_vague = source.op == "Variable" and not shape  # That op wrote an unknown shape as a scalar's.
        require(isinstance(dtype := source.attr("dtype"), DType), f"the variable {source.name!r} has no type")
        return new_variable(dtype, None if is_vague else shape, source.name, trainable=False)

    return translator.once(_key("variable", source, scope), make)


def _key(kind: str, source: FileNode, scope: str) -> Hashable:
    container, shared_name = (
        source.attrs[key].s if key in source.attrs else b"" for key in ("container", "shared_name")
    )
    own_name = (scope, source.name) if scope else source.name.encode()
    return kind, container, own_name if shared_name in (b"", _ANONYMOUS) else shared_name


@rule(*VARIABLES, needs=["ReadVariableOp"])
def variable(step: Step) -> Node | Sequence[Item]:
    if step.scope and step.source.attr("shared_name", b"") == _ANONYMOUS:
        return step.add_as("VarHandleOp")
    try:
        held = variable_of(step.translator, step.source, step.scope)
    except errors.UnimplementedError as error:
        return [Absent(errors.UnimplementedError(f"the variable {step.source.name!r}: {error.message}"))]
    handle = step.graph.constant(held, step.source.name)
    return [handle if step.source.op == "VarHandleOp" else Ref(handle, held.dtype)]


@rule("TemporaryVariable", needs=["VarHandleOp"])
def temporary_variable(step: Step) -> Sequence[Item]:
    return [Ref(step.add_as("VarHandleOp", shape=None).outputs[0], step.source.attr("dtype"))]


@rule("DestroyTemporaryVariable")
def last_value(step: Step) -> Sequence[Item]:
    return step.values(1)


@rule(*_TABLES, *[f"{op}V2" for op in _TABLES], needs=["HashTableV2"])
def table(step: Step) -> Sequence[Item]:
    source, op = step.source, step.source.op.removesuffix("V2") + "V2"

    def make() -> Any:
        names = {attr.name for attr in find_op(op).signature.attrs} & {"key_dtype", "value_dtype", "value_shape"}
        with unobserved():
            return getattr(raw_ops, op)(**{name: source.attr(name, ()) for name in names})

    return [step.graph.constant(step.translator.once(_key("table", source, step.scope), make), source.name)]


@rule("MutableDenseHashTable", "MutableDenseHashTableV2", needs=["AnonymousMutableDenseHashTable"])
def dense_table(step: Step) -> Node | Sequence[Item]:
    source, translator, key = step.source, step.translator, _key("table", step.source, step.scope)
    names = ("value_dtype", "value_shape", "initial_num_buckets", "max_load_factor")
    attrs = {name: source.attr(name) for name in names if name in source.attrs}

    def find(empty_key: Tensor, deleted_key: Tensor) -> list[Tensor]:
        make = partial(raw_ops.AnonymousMutableDenseHashTable, empty_key=empty_key, deleted_key=deleted_key, **attrs)
        with translator.working(), unobserved():
            return [translator.once(key, make)]

    marks = step.values(2)
    if len(known := [mark.constant for mark in marks if mark.constant is not None]) == 2:
        return [step.graph.constant(find(*known)[0], source.name)]
    return step.graph.add("StatefulPartitionedCall", [marks], {"f": find, "Tout": [oprack.resource]}, source.name)
