"""Matrix products and their generalisations."""

from math import prod
from numbers import Integral
from typing import Any

import numpy as np

from oprack import Tensor, convert_to_tensor, raw_ops
from oprack.pack.api import Like, Name, common, constant_axis, known, public, sizes, with_shape


@public("", "linalg")
def matmul(
    a: Like,
    b: Like,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    output_type: Any = None,
    grad_a: bool = False,
    grad_b: bool = False,
    name: Name = None,
) -> Tensor:
    """Multiply the matrices in the last two axes. Earlier axes broadcast.

    The `is_sparse` and `grad` arguments are hints, which have no effect.
    """
    if (transpose_a and adjoint_a) or (transpose_b and adjoint_b):
        raise ValueError("matmul can transpose a matrix or take its adjoint, but not both")
    if type(a) is not Tensor or type(b) is not Tensor:
        a, b = common(a, b)
    flip_a, flip_b = bool(transpose_a or adjoint_a), bool(transpose_b or adjoint_b)
    # MatMul transposes and the batched ops take adjoints; a conjugate turns one into the other.
    if a.ndim == b.ndim == 2 and output_type is None:
        a, b = _conjugate(a, adjoint_a), _conjugate(b, adjoint_b)
        return raw_ops.MatMul(a=a, b=b, transpose_a=flip_a, transpose_b=flip_b)
    a, b = _conjugate(a, transpose_a), _conjugate(b, transpose_b)
    if output_type is None:
        return raw_ops.BatchMatMulV2(x=a, y=b, adj_x=flip_a, adj_y=flip_b)
    return raw_ops.BatchMatMulV3(x=a, y=b, Tout=output_type, adj_x=flip_a, adj_y=flip_b)


def _conjugate(x: Tensor, wanted: bool) -> Tensor:
    return raw_ops.Conj(input=x) if wanted and x.dtype.is_complex else x


@public("", "linalg")
def tensordot(a: Like, b: Like, axes: Any, name: Name = None) -> Tensor:
    """Sum products over the last `axes` axes of `a` and the first of `b`, or over a pair of lists of axes."""
    a, b = common(a, b)
    if not isinstance(axes, list | tuple):
        axes = known(axes)
    if isinstance(axes, Integral) and int(axes) >= 0:
        axes = range(-int(axes), 0), range(int(axes))
    if axes is None or np.isscalar(axes) or len(axes) != 2 or np.size(axes[0]) != np.size(axes[1]):
        raise ValueError(f"tensordot: axes must be constant: a count, or as many axes of `a` as of `b`, not {axes!r}")
    (left, left_shape), (right, right_shape) = _as_matrix(a, axes[0]), _as_matrix(b, axes[1])
    product = raw_ops.MatMul(a=left, b=right, transpose_b=True)
    return raw_ops.Reshape(tensor=product, shape=[*left_shape, *right_shape])


def _as_matrix(x: Tensor, summed: Any) -> tuple[Tensor, list[Any]]:
    """Return `x` with the summed axes as its columns, and the sizes that make up its rows."""
    shape = sizes(x, "tensordot")
    summed = [constant_axis(axis, len(shape)) for axis in np.ravel(summed).tolist()]
    free = [axis for axis in range(len(shape)) if axis not in summed]
    rows, columns = [shape[axis] for axis in free], [shape[axis] for axis in summed]
    return raw_ops.Reshape(tensor=raw_ops.Transpose(x=x, perm=free + summed), shape=[prod(rows), prod(columns)]), rows


@public("", "linalg")
def einsum(equation: str, *inputs: Like, optimize: str = "greedy", name: Name = None) -> Tensor:
    """Sum products as an equation such as "ij,jk->ik" says.

    Inputs are contracted two at a time, first the pair with the smallest result.
    """
    left, arrow, output = "".join(equation.split()).replace("...", "…").partition("->")
    terms = left.split(",")
    if len(terms) != len(inputs):
        raise ValueError(f"einsum: {equation!r} has {len(terms)} operands, but was given {len(inputs)}")
    if not arrow:
        output = "…" * ("…" in left) + "".join(sorted(c for c in left if c.isalpha() and left.count(c) == 1))
    tensors = list(inputs)
    while len(terms) > 2:
        tensors = [convert_to_tensor(x) for x in tensors]
        i, j, kept = _cheapest_pair(terms, tensors, output)
        product = _contract([terms[i], terms[j]], kept, [tensors[i], tensors[j]])
        terms[i], tensors[i] = kept, product
        del terms[j], tensors[j]
    return _contract(terms, output, tensors)


def _contract(terms: list[str], output: str, tensors: list[Like]) -> Tensor:
    result = raw_ops.Einsum(inputs=tensors, equation=f"{','.join(terms)}->{output}".replace("…", "..."))
    return result if "…" in output else with_shape(result, [None] * len(output))


def _cheapest_pair(terms: list[str], tensors: list[Tensor], output: str) -> tuple[int, int, str]:
    """Return the places of two terms, and the labels of theirs that are needed afterwards."""
    size: dict[str, int | None] = {}
    for term, x in zip(terms, tensors):
        before, _, after = term.partition("…")
        if x.ndim is not None:
            size |= {**dict(zip(before, x.shape)), **dict(zip(after[::-1], x.shape[::-1]))}

    def pair(i: int, j: int) -> tuple[int, int, str]:
        later = output + "…" + "".join(term for k, term in enumerate(terms) if k not in (i, j))
        return i, j, "".join(label for label in dict.fromkeys(terms[i] + terms[j]) if label in later)

    pairs = (pair(i, j) for j in range(len(terms)) for i in range(j))
    return min(pairs, key=lambda pair: np.prod([size.get(label) or 8 for label in pair[2]], dtype=float))
