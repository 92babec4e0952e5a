"""Ops that pass their input on unchanged."""

from typing import Any

import numpy as np

from oprack import Tensor, errors, raw_ops, resource
from oprack.pack import ANY, FLOATS, Array, Checked, Ints, Op, Spec, Trait, define, require, together

PartialShape = tuple[int | None, ...] | None


def same_shape(input: Spec, /) -> Ints:
    return input.shape


def passing(signature: str, doc: str, **types: Any) -> Op:
    op = define(signature, doc, view=True, **types)
    op.check(same_shape)
    return op


identity = passing("Identity(input: T) -> output: T", "Returns its input.")
# Tensors never change, so a copy could not be told from the original.
snapshot = passing("Snapshot(input: T) -> output: T", "Returns the value that its input has now.")
deep_copy = passing("DeepCopy(x: T) -> y: T", "Returns a tensor equal to its input.")
guarantee_const = passing(
    "GuaranteeConst(input: T) -> output: T", "Returns its input, which is promised to be constant.", T=ANY - resource
)
with_default = passing(
    "PlaceholderWithDefault(input: dtype; shape: shape) -> output: dtype",
    "Returns its input, unless a graph is fed another value in its place.",
    dtype=ANY,
)
ensure_shape = passing("EnsureShape(input: T; shape: shape) -> output: T", "Returns its input, if that fits a shape.")


@ensure_shape.check
def check_ensure_shape(input: Spec, shape: PartialShape) -> Ints:
    if shape is not None:
        fits = len(shape) == input.rank and all(wanted in (None, size) for wanted, size in zip(shape, input.shape))
        require(fits, f"input has shape {list(input.shape)}, which is not compatible with {list(shape)}")
    return input.shape


@together(identity, snapshot, deep_copy, guarantee_const, with_default, ensure_shape).gradient(sparse=True)
def identity_gradient(grad: Any) -> list[Any]:
    return [grad]


identity_n = define("IdentityN(input: *T) -> output: *T", "Returns its inputs, which may differ in type.")


@identity_n.check
def check_identity_n(input: list[Spec]) -> Checked:
    return Checked([item.shape for item in input])


@identity_n.kernel(widen=False)
def identity_n_kernel(input: list[Array]) -> list[Array]:
    return input


@identity_n.gradient("input", sparse=True, fill=False)
def identity_n_gradient(grads: list[Any]) -> list[Any]:
    return grads


stop_gradient = passing("StopGradient(input: T) -> output: T", "Returns its input, and lets no gradient through.")
stop_gradient.not_differentiable()

prevent_gradient = passing(
    "PreventGradient(input: T; message: string = '') -> output: T",
    "Returns its input, and makes it an error to ask for the gradient.",
)
together(identity, snapshot, identity_n, stop_gradient, prevent_gradient).declare(Trait.IDENTITY)
together(stop_gradient, prevent_gradient).declare(Trait.BLOCKS_GRADIENT)


@prevent_gradient.gradient("input")
def refuse_gradient(grad: Tensor, message: str) -> Tensor:
    raise LookupError(f"PreventGradient forbids this gradient: {message}")


check_numerics = together(
    *[
        define(
            f"{name}(tensor: T; message: string) -> output: T",
            "Returns its input, or fails if that holds a NaN or an infinity.",
            T=FLOATS,
            stateful=True,
        )
        for name in ("CheckNumerics", "CheckNumericsV2")
    ]
)
check_numerics.check(same_shape)


@check_numerics.kernel(widen=False)
def check_numerics_kernel(tensor: Array, message: str) -> Array:
    if not np.isfinite(tensor).all():
        kinds = {"-Inf": tensor == -np.inf, "+Inf": tensor == np.inf, "NaN": np.isnan(tensor)}
        found = " and ".join(kind for kind, where in kinds.items() if where.any())
        raise errors.InvalidArgumentError(f"{message} : Tensor had {found} values")
    return tensor


@check_numerics.gradient("tensor")
def check_numerics_gradient(grad: Tensor, message: str) -> Tensor:
    return raw_ops.CheckNumericsV2(tensor=grad, message=f"in the gradient: {message}")
