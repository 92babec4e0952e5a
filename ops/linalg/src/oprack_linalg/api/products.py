"""Products with vectors, and lengths."""

import oprack
from oprack import Tensor, convert_to_tensor, raw_ops
from oprack.pack.api import Like, Name, cast, common, public


@public("linalg")
def matvec(
    a: Like,
    b: Like,
    transpose_a: bool = False,
    adjoint_a: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: Name = None,
) -> Tensor:
    """Multiply each matrix of `a` by a vector of `b`. The hints about sparsity have no effect."""
    a, b = common(a, b)
    product = oprack.linalg.matmul(a, b[..., None], transpose_a=transpose_a, adjoint_a=adjoint_a)
    return raw_ops.Squeeze(input=product, axis=[-1])


@public("linalg")
def cross(a: Like, b: Like, name: Name = None) -> Tensor:
    """Return the cross products of vectors of three elements, which lie along the last axis."""
    return raw_ops.Cross(a=a, b=b)


@public("linalg")
def normalize(tensor: Like, ord: Like = "euclidean", axis: Like = None, name: Name = None) -> tuple[Tensor, Tensor]:
    """Return the tensor divided by its `norm`, and that norm with its axes kept."""
    x = convert_to_tensor(tensor)
    norm = cast(oprack.linalg.norm(x, ord, axis, keepdims=True), x.dtype)
    return x / norm, norm
