"""Ops that a kernel library itself defines."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from oprack import errors
from oprack._dispatch.checked import Checked
from oprack._dispatch.slow_path import EagerPlan
from oprack._native.host import failure, lib, text
from oprack._native.kernel import NativeKernel, NativePlan
from oprack._native.marshal import take_shape
from oprack._registry.kernel import parse_types
from oprack._registry.op import Op, define
from oprack._registry.packs import USER
from oprack._registry.registry import registry
from oprack._registry.traits import Trait
from oprack._values.dtypes import ANY, TypeSet, resource

if TYPE_CHECKING:
    from oprack._dispatch.plan import Plan

_STATEFUL, _PARTIAL_SHAPES, _SHAPES_FOR_GRAPHS = 2, 8, 32

_defined: dict[tuple[Any, str], Op] = {}  # By library and name.


def define_op(definition: NativeKernel, siblings: Sequence[NativeKernel], library: Any) -> None:
    """Define the op of a row that has a signature. `siblings` are all the library's rows for that op."""
    row, name = definition._row, definition.op
    signature = text(row.signature)
    if signature.partition("(")[0].strip() != name:
        raise errors.InvalidArgumentError(f"a row for the op {name} has the signature `{signature}`")
    earlier = _defined.get((library, name))
    if earlier and earlier.provider == USER and earlier in registry.loaded("op", name):
        return  # The very same code was loaded again, and defining the op anew would drop its gradient.
    types = _types_of([definition] if definition._is_definition else siblings)
    for attr, (dtype, *_) in parse_types(text(row.default_types)).items():
        types[attr] = types.get(attr, ANY).defaulting_to(dtype)
    op = _defined[library, name] = define(signature, text(row.doc), stateful=bool(row.flags & _STATEFUL), **types)
    op.stateful |= any(argument.type is resource for argument in (*op.signature.inputs, *op.signature.outputs))
    if any(output.type is resource for output in op.signature.outputs):
        op.declare(Trait.MAKES_HANDLES)
    if row.flags & _SHAPES_FOR_GRAPHS:
        op.declare(Trait.SEES_CONSTANTS)
    if row.shape:
        op.check(lambda call: _check(definition, call))


def _types_of(rows: Sequence[NativeKernel]) -> dict[str, Any]:
    """Return, for each type attr that every row limits, the types that any of them takes."""
    limited = [name for name in rows[0].types if all(name in row.types for row in rows)]
    return {name: TypeSet(dtype for row in rows for dtype in row.types[name]) for name in limited}


def _check(definition: NativeKernel, plan: Plan) -> Checked:
    """Run the `shape` callback. It sees a size that only tracing knows as -2 less its place among such sizes."""
    symbols: list[Any] = []

    def number(size: Any) -> int:
        if isinstance(size, int) or size is None:
            return -1 if size is None else size
        if not any(size is known for known in symbols):
            symbols.append(size)
        return -2 - next(place for place, known in enumerate(symbols) if size is known)

    def size(number: int) -> Any:
        return number if number >= 0 else symbols[-2 - number] if 0 <= -2 - number < len(symbols) else None

    inputs = [spec.shape and [number(size) for size in spec.shape] for spec in plan.input_specs]
    is_partial = any(shape is None or min(shape, default=0) < 0 for shape in inputs)
    shapes: list[Any] = [None] * len(plan.output_dtypes)
    if not definition._unknown_type(plan) and (not is_partial or definition._row.flags & _PARTIAL_SHAPES):
        native = NativePlan(definition, plan, shapes, inputs)
        status = lib.host_infer_shapes(native._pointer)
        found = [take_shape(native._pointer.tensors[len(inputs) + index]) for index in range(len(shapes))]
        if status:
            raise failure(status)
        if not (isinstance(plan, EagerPlan) and definition._row.flags & _SHAPES_FOR_GRAPHS):
            shapes = [shape and tuple(map(size, shape)) for shape in found]
    return Checked(*[shapes[place] for place in plan.output_places])
