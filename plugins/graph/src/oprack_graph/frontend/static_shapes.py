"""What Python may know of a traced tensor: the sizes that are proven, and the values of shape arithmetic."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

import numpy as np

import oprack
from oprack import Tensor, errors
from oprack.pack import INTEGERS, Array, Trait, export
from oprack.pack.process import raise_if_signal
from oprack.pack.runtime import Call, SymbolicTensor, Undecided, adopt, array_of
from oprack_graph.frontend.tensor import Origin, TracedTensor, is_constant, shape_of, sizes_of, variable_of
from oprack_graph.ir import functions_of
from oprack_graph.shapes import is_known, merged, read_as_call
from oprack_graph.symbolic.calls import MAX_CONTENT, as_integers, can_hold_sizes, contents_after, fits, follows_sizes
from oprack_graph.symbolic.facts import Facts
from oprack_graph.symbolic.polynomials import UNBOUNDED, bounds_of
from oprack_graph.symbolic.proofs import Proof, prove
from oprack_graph.symbolic.sizes import Size, free, free_atoms, key_of
from oprack_graph.symbolic.structures import object_array, sizes_in, structure_key
from oprack_graph.traits import has

Proofs = dict[Hashable, Proof]  # A trace's cache: layers repeat their calls on the same sizes.


class ShapeError(errors.InvalidArgumentError, ValueError):
    """A traced call that is wrong for every size. TensorFlow raises `ValueError` for it."""


class _Held(SymbolicTensor):
    """Stands for the value of a variable."""

    def __init__(self, dtype: oprack.DType, shape: Any) -> None:
        super().__init__()
        self._dtype, self._shape = dtype, oprack.TensorShape(shape)

    @property
    def dtype(self) -> oprack.DType:
        return self._dtype

    @property
    def shape(self) -> oprack.TensorShape:
        return self._shape


def infer(call: Call, inputs: Sequence[Tensor], outputs: Sequence[TracedTensor], proofs: Proofs) -> None:
    """Check a call as far as is possible yet, and give its outputs what is proven of them."""
    if has(call, Trait.IDENTITY):
        for output, source in zip(outputs, inputs):
            output.expect_shape(sizes_of(source))
            output.variable = variable_of(source)
            output.content = source.content if isinstance(source, TracedTensor) else None
        return
    try:
        proof = proof_of(call, inputs, proofs)
        if call.op.equivalent_read is not None and (variable := variable_of(inputs[0])) is not None:
            inputs = [_Held(variable.dtype, variable.declared_shape), *inputs[1:]]
            call, extra = read_as_call(call, inputs)
            inputs += extra
            proof = proof_of(call, inputs, proofs)
    except errors.InvalidArgumentError as error:
        raise_if_signal(error)
        raise ShapeError(error.message).with_traceback(error.__traceback__) from error.__cause__
    for output, shape in zip(outputs, proof.shapes):
        output.expect_shape(shape and tuple([None if _may_be_negative(size) else size for size in shape]))
    if proof.plan is not None and follows_sizes(call) and not proof.unsure:
        _follow_contents(proof, inputs, outputs)


def proof_of(call: Call, inputs: Sequence[Tensor], proofs: Proofs) -> Proof:
    shapes = [sizes_of(tensor) for tensor in inputs]
    if has(call, Trait.SEES_CONSTANTS):
        shapes = [shape and tuple([free((0, math.inf)) if n is None else n for n in shape]) for shape in shapes]
        return prove(Call(call.op, {**call.attrs, "_is_traced": True}), shapes, list(map(_small_constant, inputs)))
    if all(is_known(shape_of(tensor)) for tensor in inputs) and (plan := call.specialise(inputs)) is not None:
        return Proof(plan.output_shapes, plan)
    values = [_static_value(tensor) if at in call.static_inputs else None for at, tensor in enumerate(inputs)]
    key = call, call.op.checker, structure_key(shapes), structure_key(values)
    if None in shapes and not sizes_in((shapes, values)) and not any(shape and None in shape for shape in shapes):
        return _unranked_proof(_Question(key, call, shapes, values))
    if key not in proofs or any(shape and None in shape for shape in shapes):
        shapes = [shape and tuple([free((0, math.inf)) if n is None else n for n in shape]) for shape in shapes]
        try:
            proofs[key] = prove(call, shapes, values)
        except errors.InvalidArgumentError as error:
            raise_if_signal(error)
            if not sizes_in(values):
                raise
            # No index fits an empty axis, but a loop over that axis takes no turn. So that error waits for the run.
            shapes = [shape and tuple(map(_unless_zero, shape)) for shape in shapes]
            values = [
                x if x is None else object_array([*map(_unless_zero, x.ravel().tolist())], x.shape) for x in values
            ]
            proofs[key] = Proof(prove(call, shapes, values).shapes)
    return proofs[key]


def _unless_zero(size: object) -> object:
    return free((0, math.inf)) if type(size) is int and not size else size


@dataclass(frozen=True)
class _Question:
    key: Hashable
    call: Call = field(compare=False)
    shapes: Sequence[Any] = field(compare=False)
    values: Sequence[Array | None] = field(compare=False)


@lru_cache(maxsize=256)
def _unranked_proof(question: _Question) -> Proof:
    """Trying every rank takes milliseconds, and with no symbol in the question, the answer holds in every trace."""
    return prove(question.call, question.shapes, question.values)


def infer_flow(call: Call, inputs: Sequence[Tensor], outputs: Sequence[TracedTensor]) -> None:
    """Give the outputs of a call, a branch or a loop the shapes that its functions return, or that it declares."""
    functions = [call.attrs["body"]] if has(call, Trait.LOOP) else list(functions_of(call))
    declared = call.attrs.get("output_shapes", ())
    for at, output in enumerate(outputs):
        shape = shape_of(inputs[at]) if has(call, Trait.LOOP) else functions[0].outputs[at].shape
        for function in functions:
            shape = merged(shape, function.outputs[at].shape)
        output.expect_shape(shape)
        if len(declared) == len(outputs):
            output.expect_shape(declared[at])


def _may_be_negative(size: Any) -> bool:
    """A size that is computed from data gets a symbol of its own, of which more is known."""
    return type(size) is Size and bounds_of(size.polynomial)[0] < 0


def _small_constant(tensor: Tensor) -> Array | None:
    shape = shape_of(tensor)
    if shape is None or not is_known(shape) or math.prod(shape) > MAX_CONTENT or tensor.dtype is oprack.resource:
        return None
    return tensor.known_value() if isinstance(tensor, SymbolicTensor) else array_of(tensor)


def _static_value(tensor: Tensor) -> Array | None:
    value = tensor.known_value() if isinstance(tensor, SymbolicTensor) else array_of(tensor)
    if value is not None or not isinstance(tensor, TracedTensor):
        return value
    shape = tensor.value.shape
    if tensor.content is None and shape is not None and is_known(shape) and math.prod(shape) <= MAX_CONTENT:
        if not math.prod(shape):
            return np.zeros(shape, tensor.dtype.numpy)
        if tensor.dtype in INTEGERS:
            tensor.content = object_array([_element(tensor, at) for at in range(math.prod(shape))], shape)
    return tensor.content


def _element(tensor: TracedTensor, position: int) -> Size:
    return free(UNBOUNDED, origin=Origin(tensor, position, is_element=True))


def _follow_contents(proof: Proof, inputs: Sequence[Tensor], outputs: Sequence[TracedTensor]) -> None:
    plan = proof.plan
    assert plan is not None
    if not all(can_hold_sizes(output.dtype, output.value.shape) for output in outputs):
        return
    contents: list[Array | None] = []
    if has(plan, Trait.SHAPE_ONLY):
        if any(shape_of(tensor) is None for tensor in inputs):
            return
    elif not all(map(is_constant, inputs)):
        values = [_static_value(x) if can_hold_sizes(x.dtype, shape_of(x)) else None for x in inputs]
        contents = [None if value is None else value.astype(object) for value in values]
    else:
        return
    try:
        results = Facts().run(partial(contents_after, plan, contents))
    except Undecided:
        return
    for output, content in zip(outputs, results or ()):
        if not fits(np.array([item for item in content.flat if type(item) is not Size], object), output.dtype):
            continue
        if (value := as_integers(content, output.dtype)) is not None:
            output.known = adopt(value, output.dtype)
        elif output.dtype in INTEGERS:
            items = [_element(output, at) if _may_wrap(item) else item for at, item in enumerate(content.flat)]
            output.content = object_array(items, content.shape)


def _may_wrap(item: Any) -> bool:
    """Arithmetic on data, such as a hash, may overflow where a formula does not."""
    if type(item) is not Size:
        return False
    atoms = list(free_atoms(item))
    is_data = any(not isinstance(atom.origin, Origin) or atom.origin.is_element for atom in atoms)
    return is_data and key_of(item) != key_of(Size({(atoms[0],): 1}))


@export("get_static_value")
def get_static_value(tensor: Any, partial: bool = False) -> Any:
    """Return a tensor's value as NumPy has it, or None if it has none until its graph runs.

    With `partial`, a shape of which some sizes are known gives an array with None for the others. What is not a tensor
    is returned as it is.
    """
    if not oprack.is_tensor(tensor):
        return tensor
    if type(tensor) is Tensor:
        return tensor.numpy()
    if not isinstance(tensor, SymbolicTensor):
        return None
    if (value := tensor.known_value()) is not None:
        return value.copy()[()]
    if partial and isinstance(tensor, TracedTensor) and (content := tensor.content) is not None and content.ndim:
        return object_array([None if type(item) is Size else item for item in content.flat], content.shape)
    return None
