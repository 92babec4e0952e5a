import itertools

import numpy as np
import pytest

from oprack import errors


def test_tridiagonal_products(native, whole):
    for batch, size, width in ((), 1, 3), ((2,), 2, 16), ((2, 3), 7, 21), ((3,), 300, 50):
        diagonals = {name: whole(*batch, 1, size) for name in ("superdiag", "maindiag", "subdiag")}
        diagonals["superdiag"][..., -1] = diagonals["subdiag"][..., 0] = np.nan
        native.check("TridiagonalMatMul", rhs=whole(*batch, size, width), **diagonals)


def test_banded_systems(native, rng, whole, pick):
    for lower, adjoint, (bands, size) in itertools.product([False, True], [False, True], [(1, 1), (3, 9), (6, 6)]):
        matrix = rng.uniform(-0.3, 0.3, (*pick((), (2,)), bands, size)).astype(np.float32)
        matrix[..., 0 if lower else -1, :] += 2
        rhs = whole(2, size, pick(3, 16, 21))
        native.check("BandedTriangularSolve", tolerance=1e-6, matrix=matrix, rhs=rhs, lower=lower, adjoint=adjoint)


def test_a_singular_system_is_refused(native, whole):
    with pytest.raises(errors.InvalidArgumentError, match="not invertible"):
        native.run("BandedTriangularSolve", matrix=np.float32([[1, 0]]), rhs=whole(2, 4))
