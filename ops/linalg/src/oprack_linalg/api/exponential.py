"""The matrix exponential, by scaling and squaring a Padé approximant (Higham, 2005)."""

import math

import oprack
from oprack import Tensor, float64, int32, raw_ops
from oprack.pack import wide
from oprack.pack.api import Like, Name, cast, known, public
from oprack_linalg.api._shared import as_matrices, identity_for

# A degree, and the largest 1-norm up to which it is exact to rounding.
_SINGLE, _DOUBLE = (7, 3.925724783138660), (13, 5.371920351148152)


def _pade(x: Tensor, degree: int) -> Tensor:
    weights = [math.comb(degree, j) / math.perm(2 * degree, j) for j in range(degree + 1)]
    powers = [identity_for(x), x @ x]
    while len(powers) <= degree // 2:
        powers.append(powers[-1] @ powers[1])
    even, odd = (sum(weight * power for weight, power in zip(weights[first::2], powers)) for first in (0, 1))
    odd = x @ odd
    return raw_ops.MatrixSolve(matrix=even - odd, rhs=even + odd)


@public("linalg")
def expm(input: Like, name: Name = None) -> Tensor:
    """Return the exponential of each square matrix, which is NaN for one that is not finite."""
    matrices = as_matrices(input, "expm")
    x = wide(matrices)
    degree, limit = _DOUBLE if x.dtype.real_dtype is float64 else _SINGLE
    sums = raw_ops.Sum(input=abs(raw_ops.StopGradient(input=x)), axis=-2, keep_dims=True)
    norm = raw_ops.Maximum(x=raw_ops.Max(input=sums, axis=-1, keep_dims=True), y=limit)
    is_finite = raw_ops.IsFinite(x=norm)
    halvings = raw_ops.SelectV2(condition=is_finite, t=raw_ops.Ceil(x=raw_ops.Log(x=norm / limit) / math.log(2)), e=0)
    result = _pade(raw_ops.SelectV2(condition=is_finite, t=x, e=0) * cast(0.5**halvings, x.dtype), degree)
    counts = cast(halvings, int32)

    def square(done: Like, power: Tensor) -> tuple[Like, Tensor]:
        # A matrix that is done is not squared even in passing: an overflow there would spoil its gradient.
        active = raw_ops.SelectV2(condition=done < counts, t=power, e=0)
        return done + 1, raw_ops.SelectV2(condition=done < counts, t=active @ active, e=power)

    most = oprack.reduce_max(counts)
    if known(most) is None:
        _, result = oprack.while_loop(lambda done, _: done < most, square, (0, result))
    else:
        for done in range(known(most)):
            _, result = square(done, result)
    return cast(raw_ops.SelectV2(condition=is_finite, t=result, e=math.nan), matrices.dtype)
