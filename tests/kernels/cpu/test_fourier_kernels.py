import numpy as np
import pytest

from oprack import raw_ops
from oprack.pack import using


def signal(rng, shape):
    return (rng.normal(size=shape) + 1j * rng.normal(size=shape)).astype(np.complex64)


def assert_near(actual, expected, tolerance):
    assert np.abs(actual - expected).max() <= tolerance * np.abs(expected).max()


@pytest.mark.parametrize(("op", "exact"), [("FFT", np.fft.fftn), ("IFFT", np.fft.ifftn)])
def test_every_radix_on_every_axis(native, rng, op, exact):
    lines = [(int(rng.integers(8, 40)), length) for length in (*range(1, 33), 127, 254, 497, 729, 2048)]
    for rank, shapes in enumerate([lines, [(9, 14), (9, 1, 25), (2, 64, 33)], [(3, 4, 8), (2, 7, 1, 18)]], 1):
        for x in (signal(rng, shape) for shape in shapes):
            actual = native.run(op + ("", "2D", "3D")[rank - 1], input=x)
            assert_near(actual, exact(x.astype(complex), axes=range(-rank, 0)), 5e-7)


def test_what_is_left_to_scipy(native, rng):
    for x in signal(rng, (8, 131)), signal(rng, (7, 16)), signal(rng, (8, 0)):
        assert native.plan("FFT", input=x).plan.kernel.provider != "cpu"
    x = signal(rng, (9, 12))
    x[3, 0] = np.inf
    with using("numpy"):
        expected = raw_ops.FFT(input=x)
    np.testing.assert_array_equal(raw_ops.FFT(input=x)[3], expected[3])


@pytest.mark.parametrize("shape", [(1 << 15,), (1, 98 * 521), (32771,)])
def test_a_long_line(rng, shape):
    x = signal(rng, shape)
    for dtype, tolerance in (np.complex64, 1e-6), (np.complex128, 1e-14):
        assert_near(raw_ops.FFT(input=x.astype(dtype)).numpy(), np.fft.fft(x.astype(complex)), tolerance)
        assert_near(raw_ops.IFFT(input=x.astype(dtype)).numpy(), np.fft.ifft(x.astype(complex)), tolerance)
