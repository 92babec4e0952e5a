import numpy as np


def test_interpolate(scalar, rng):
    """Any bits are a valid input, and a place past the table means its first page."""
    x = rng.integers(2**32, size=(3, 3000), dtype=np.uint32).view(np.float32)
    cubics = rng.normal(size=(5, 128, 4)) / 8192.0 ** np.arange(4)
    scalar.check("_Interpolate", tolerance=2e-7, x=x, places=rng.integers(7, size=4096, dtype=np.uint32), cubics=cubics)
