"""Ops that read, write or keep the diagonals of matrices."""

import math

import numpy as np

from oprack import DType, Tensor, int64, raw_ops
from oprack.pack import (
    INDICES,
    NUMBERS,
    VALUES,
    Array,
    Checked,
    Ints,
    Op,
    Spec,
    define,
    require,
    require_rank,
    scalar,
    together,
    unbroadcast,
)
from oprack_array._bands import ALIGN, Band, band_of, limits
from oprack_array._common import zeros

diag = define("Diag(diagonal: T) -> output: T", "Puts a tensor on the diagonal of one of twice its rank.", T=NUMBERS)


@diag.check
def check_diag(diagonal: Spec) -> Ints:
    require_rank("diagonal", diagonal, at_least=1)
    return diagonal.shape * 2


@diag.kernel(widen=False)
def diag_kernel(diagonal: Array) -> Array:
    return np.diagflat(diagonal).reshape(diagonal.shape * 2)


@diag.gradient("diagonal")
def diag_gradient(grad: Tensor) -> Tensor:
    return raw_ops.DiagPart(input=grad)


diag_part = define(
    "DiagPart(input: T) -> diagonal: T", "Returns the elements whose two halves of coordinates agree.", T=NUMBERS
)


@diag_part.check
def check_diag_part(input: Spec) -> Ints:
    half = input.shape[: input.rank // 2]
    require(half * 2 == input.shape, f"the shape of input must have two equal halves: {list(input.shape)}")
    return half


@diag_part.kernel(widen=False)
def diag_part_kernel(input: Array, output_shape: Ints) -> Array:
    return input.ravel()[:: math.prod(output_shape) + 1].reshape(output_shape)


@diag_part.gradient("input")
def diag_part_gradient(grad: Tensor, input_shape: Ints) -> Tensor:
    return raw_ops.Diag(diagonal=grad) if input_shape else grad


def versions(name: str, inputs: str, later_inputs: str, output: str, doc: str) -> list[Op]:
    """Define an op for the main diagonal, its V2 for a band, and its V3, which also chooses the alignment."""
    forms = {"": inputs, "V2": f"{inputs}, {later_inputs}", "V3": f"{inputs}, {later_inputs}; {ALIGN}"}
    return [define(f"{name}{version}({form}) -> {output}: T", doc, T=VALUES) for version, form in forms.items()]


def padded(shape: Ints, dtype: DType, padding_value: Array | None) -> Array:
    if padding_value is None or not any(padding_value.tobytes()):  # Zeros come cheaper, straight from the system.
        return zeros(shape, dtype.numpy)
    return np.full(shape, padding_value.reshape(()))


def padding_total(grad: Tensor, is_padding: Tensor) -> Tensor:
    return unbroadcast(raw_ops.SelectV2(condition=is_padding, t=grad, e=0), ())


def read_band(matrices: Tensor, band: Band) -> Tensor:
    return raw_ops.MatrixDiagPartV3(input=matrices, k=band.k, padding_value=0, align=band.align)


def matrices_of(diagonal: Tensor | Array, band: Band, padding_value: object) -> Tensor:
    return raw_ops.MatrixDiagV3(
        diagonal=diagonal,
        k=band.k,
        num_rows=band.rows,
        num_cols=band.columns,
        padding_value=padding_value,
        align=band.align,
    )


matrix_diag = versions(
    "MatrixDiag",
    "diagonal: T",
    "k: static int32, num_rows: static int32, num_cols: static int32, padding_value: T",
    "output",
    "Builds matrices from their diagonals.",
)


@together(*matrix_diag).check
def check_matrix_diag(
    diagonal: Spec,
    k: Array | None = None,
    num_rows: Array | None = None,
    num_cols: Array | None = None,
    padding_value: Spec | None = None,
    align: str = "LEFT_LEFT",
) -> Checked:
    lower, upper = limits(k)
    require_rank("diagonal", diagonal, at_least=1)
    if padding_value is not None:
        require_rank("padding_value", padding_value, 0)
    least = diagonal.shape[-1] - min(upper, 0), diagonal.shape[-1] + max(lower, 0)
    rows = -1 if num_rows is None else scalar("num_rows", num_rows)
    columns = -1 if num_cols is None else scalar("num_cols", num_cols)
    if rows == columns == -1:
        rows = columns = max(least)
    band = Band(lower, upper, least[0] if rows == -1 else rows, least[1] if columns == -1 else columns, align)
    batch, packed = diagonal.shape[: -len(band.packed_shape)], diagonal.shape[-len(band.packed_shape) :]
    require(
        packed == band.packed_shape,
        f"diagonal has shape {list(diagonal.shape)}, but the diagonals {lower} to {upper} of a matrix with "
        f"num_rows={band.rows} and num_cols={band.columns} have shape {list(band.packed_shape)}",
    )
    return Checked((*batch, band.rows, band.columns), band=band)


@together(*matrix_diag).kernel(widen=False)
def matrix_diag_kernel(
    diagonal: Array, band: Band, output_shape: Ints, T: DType, padding_value: Array | None = None
) -> Array:
    output = padded(output_shape, T, padding_value)
    for target, source in band.views(output, diagonal):
        target[...] = source
    return output


@together(*matrix_diag).gradient("diagonal")
def matrix_diag_gradient(grad: Tensor, band: Band, diagonal_shape: Ints) -> Tensor:
    if 0 in diagonal_shape:
        return raw_ops.Empty(shape=diagonal_shape, dtype=grad.dtype)
    inside = band.inside()
    if inside == band:
        return read_band(grad, band)
    batch = diagonal_shape[:-2]
    found = raw_ops.Reshape(tensor=read_band(grad, inside), shape=[*batch, -1, band.length])
    missing = [band.upper - inside.upper, inside.lower - band.lower]
    return raw_ops.Pad(input=found, paddings=[*[[0, 0]] * len(batch), missing, [0, 0]])


@together(*matrix_diag[1:]).gradient("padding_value")
def matrix_diag_padding_gradient(grad: Tensor, band: Band) -> Tensor:
    return padding_total(grad, matrices_of(np.zeros(band.packed_shape, bool), band, True))


matrix_diag_part = versions(
    "MatrixDiagPart", "input: T", "k: static int32, padding_value: T", "diagonal", "Returns diagonals of matrices."
)


@together(*matrix_diag_part).check
def check_matrix_diag_part(
    input: Spec, k: Array | None = None, padding_value: Spec | None = None, align: str = "LEFT_LEFT"
) -> Checked:
    if padding_value is not None:
        require(padding_value.size == 1, f"padding_value must be a single value, not {padding_value}")
    band = band_of(input, k, align)
    return Checked((*input.shape[:-2], *band.packed_shape), band=band)


@together(*matrix_diag_part).kernel(widen=False)
def matrix_diag_part_kernel(
    input: Array, band: Band, output_shape: Ints, T: DType, padding_value: Array | None = None
) -> Array:
    output = padded(output_shape, T, padding_value)
    for source, target in band.views(input, output):
        target[...] = source
    return output


@together(*matrix_diag_part).gradient("input")
def matrix_diag_part_gradient(grad: Tensor, band: Band) -> Tensor:
    return matrices_of(grad, band, 0)


@together(*matrix_diag_part[1:]).gradient("padding_value")
def matrix_diag_part_padding_gradient(grad: Tensor, band: Band, padding_value_shape: Ints) -> Tensor:
    blank = np.zeros((band.rows, band.columns), bool)
    is_padding = raw_ops.MatrixDiagPartV3(input=blank, k=band.k, padding_value=True, align=band.align)
    return raw_ops.Reshape(tensor=padding_total(grad, is_padding), shape=padding_value_shape)


set_diag = together(
    *versions("MatrixSetDiag", "input: T, diagonal: T", "k: static int32", "output", "Replaces diagonals of matrices.")
)


@set_diag.check
def check_set_diag(input: Spec, diagonal: Spec, k: Array | None = None, align: str = "LEFT_LEFT") -> Checked:
    band = band_of(input, k, align)
    wanted = (*input.shape[:-2], *band.packed_shape)
    require(diagonal.shape == wanted, f"diagonal must have shape {list(wanted)}, not {list(diagonal.shape)}")
    return Checked(input.shape, band=band)


@set_diag.kernel(widen=False)
def set_diag_kernel(input: Array, diagonal: Array, band: Band) -> Array:
    output = input.copy()
    for target, source in band.views(output, diagonal):
        target[...] = source
    return output


@set_diag.gradient("input")
def set_diag_input_gradient(grad: Tensor, band: Band, diagonal_shape: Ints) -> Tensor:
    blank = raw_ops.Empty(shape=diagonal_shape, dtype=grad.dtype, init=True)
    return raw_ops.MatrixSetDiagV3(input=grad, diagonal=blank, k=band.k, align=band.align)


set_diag.gradient("diagonal")(read_band)

band_part = define(
    "MatrixBandPart(input: T, num_lower: static Tindex, num_upper: static Tindex) -> band: T",
    "Zeros all but some diagonals below and above the main one; a negative number keeps that whole side.",
    T=VALUES,
    Tindex=INDICES.defaulting_to(int64),
)


@band_part.check
def check_band_part(input: Spec, num_lower: Array, num_upper: Array) -> Checked:
    require_rank("input", input, at_least=2)
    rows, columns = input.shape[-2:]
    below, above = scalar("num_lower", num_lower), scalar("num_upper", num_upper)
    require(below <= rows, f"num_lower is {below}, but the matrices have {rows} rows")
    require(above <= columns, f"num_upper is {above}, but the matrices have {columns} columns")
    return Checked(input.shape, below=rows if below < 0 else below, above=columns if above < 0 else above)


@band_part.kernel(widen=False)
def band_part_kernel(input: Array, below: int, above: int) -> Array:
    output = zeros(input.shape, input.dtype)
    if output.size:
        rows, columns = input.shape[-2:]
        np.copyto(output, input, where=np.tri(rows, columns, above, bool) ^ np.tri(rows, columns, -below - 1, bool))
    return output


@band_part.gradient("input")
def band_part_gradient(grad: Tensor, below: int, above: int) -> Tensor:
    return raw_ops.MatrixBandPart(input=grad, num_lower=below, num_upper=above)
