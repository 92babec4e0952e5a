"""The functions of `linalg` that only move elements about, and so need no LAPACK."""

from oprack import Tensor, convert_to_tensor, raw_ops
from oprack.pack.api import Like, Name, public, swapped_with_last


def _padding(value: Like, like: Tensor) -> Like:
    return bool(value) if like.dtype.is_bool and type(value) is int else value


@public("linalg")
def band_part(input: Like, num_lower: Like, num_upper: Like, name: Name = None) -> Tensor:
    """Zero each matrix outside a band of diagonals. A negative count keeps that whole triangle."""
    return raw_ops.MatrixBandPart(input=input, num_lower=num_lower, num_upper=num_upper)


@public("linalg")
def diag(
    diagonal: Like,
    name: Name = "diag",
    k: Like = 0,
    num_rows: Like = -1,
    num_cols: Like = -1,
    padding_value: Like = 0,
    align: str = "RIGHT_LEFT",
) -> Tensor:
    """Make matrices with each vector on diagonal `k`, which counts up from the main one.

    If `k` is a pair (lowest, highest), `diagonal` has a row for each diagonal, from the highest down. `align` says at
    which end of their rows the shorter upper and lower diagonals stand.
    """
    x = convert_to_tensor(diagonal)
    return raw_ops.MatrixDiagV3(
        diagonal=x, k=k, num_rows=num_rows, num_cols=num_cols, padding_value=_padding(padding_value, x), align=align
    )


@public("linalg")
def diag_part(
    input: Like, name: Name = "diag_part", k: Like = 0, padding_value: Like = 0, align: str = "RIGHT_LEFT"
) -> Tensor:
    """Return diagonal `k` of each matrix, or a band of diagonals laid out as `diag` takes them."""
    x = convert_to_tensor(input)
    return raw_ops.MatrixDiagPartV3(input=x, k=k, padding_value=_padding(padding_value, x), align=align)


@public("linalg")
def set_diag(input: Like, diagonal: Like, name: Name = "set_diag", k: Like = 0, align: str = "RIGHT_LEFT") -> Tensor:
    """Replace diagonal `k` of each matrix, or a band of diagonals laid out as `diag` takes them."""
    return raw_ops.MatrixSetDiagV3(input=input, diagonal=diagonal, k=k, align=align)


@public("linalg")
def tensor_diag(diagonal: Like, name: Name = None) -> Tensor:
    """Make a tensor of twice the rank, which is zero except where both halves of the index are equal."""
    return raw_ops.Diag(diagonal=diagonal)


@public("linalg")
def tensor_diag_part(input: Like, name: Name = None) -> Tensor:
    """Return the elements at which both halves of the index are equal."""
    return raw_ops.DiagPart(input=input)


@public("linalg")
def trace(x: Like, name: Name = None) -> Tensor:
    """Return the sum of each matrix's main diagonal."""
    return raw_ops.Sum(input=diag_part(x), axis=-1)


@public("linalg")
def matrix_transpose(a: Like, name: Name = "matrix_transpose", conjugate: bool = False) -> Tensor:
    """Exchange the last two axes, and conjugate the elements if asked."""
    a = convert_to_tensor(a)
    if a.shape.rank is not None and a.shape.rank < 2:
        raise ValueError(f"matrix_transpose needs at least 2 axes, but `a` has shape {a.shape}")
    transposed = swapped_with_last(a, -2)
    return raw_ops.Conj(input=transposed) if conjugate and a.dtype.is_complex else transposed


@public("linalg")
def adjoint(matrix: Like, name: Name = None) -> Tensor:
    """Return the conjugate transpose of each matrix."""
    return matrix_transpose(matrix, conjugate=True)
