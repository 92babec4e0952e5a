"""Evaluates a float64 function on float32, from a table of cubics that is fitted where it is first needed.

A float's bits are, from the top: the number of a page, of a cell in that page, and of a step into that cell.
"""

from collections.abc import Callable

import numpy as np

from oprack import raw_ops
from oprack.pack import Array, Ints, Spec, define, require
from oprack.pack.runtime import array_of

_CELL_BITS, _STEP_BITS = 7, 13
_PAGE_SHIFT = _CELL_BITS + _STEP_BITS
_PAGES, _CELLS, _STEPS = 1 << 32 - _PAGE_SHIFT, 1 << _CELL_BITS, 1 << _STEP_BITS
_NODES = np.array([0, 0.25, 0.75, 1])
_PROBES = np.sqrt([0.0113, 0.2417, 0.8011])  # Near the peaks of a cubic's error, and in step with no oscillation.
_TOLERANCE = 2.0**-29  # At most a thirtieth of an ulp.
_CHUNK = 1 << 13  # Elements at a time, so that the passes stay in the cache.

interpolate = define(
    "_Interpolate(x: float32, places: uint32, cubics: float64) -> y: float32",
    "Evaluates the cubic of each value's cell. `places` says where each page is in `cubics`.",
)


@interpolate.check
def check_interpolate(x: Spec, places: Spec, cubics: Spec) -> Ints:
    require(places.shape == (_PAGES,) and cubics.shape[1:] == (_CELLS, 4) and cubics.size, "the table is malformed")
    return x.shape


@interpolate.kernel
def interpolate_kernel(x: Array, places: Array, cubics: Array) -> Array:
    result, starts = np.empty(x.size, np.float32), np.where(places < len(cubics), places, 0).astype(np.intp) * _CELLS
    for at in range(0, x.size, _CHUNK):
        bits = x.ravel()[at : at + _CHUNK].view(np.uint32).astype(np.intp)
        a, b, c, d = (
            cubics.reshape(-1, 4).take(starts.take(bits >> _PAGE_SHIFT) + (bits >> _STEP_BITS & _CELLS - 1), 0).T
        )
        t = (bits & _STEPS - 1).astype(np.float64)
        result[at : at + _CHUNK] = a + t * (b + t * (c + t * d))
    return result.reshape(x.shape)


class Tabulated:
    """A function that, for float32, is within 0.6 ulp of the one it is given. Earlier calls change no result."""

    def __init__(self, function: Callable[[Array], Array]) -> None:
        self._function = function
        # A page that is not fitted yet is at place 0. The pair is replaced whole, so threads need no lock.
        self._table = np.zeros(_PAGES, np.uint32), np.zeros((1, _CELLS, 4))

    def __call__(self, x: Array) -> Array:
        if x.dtype != np.float32:
            return self._function(x)
        places, cubics = self._table
        result = array_of(raw_ops._Interpolate(x=x, places=places, cubics=cubics))
        gaps = np.flatnonzero(result == 0)
        if not gaps.size:
            return result
        values = x.take(gaps)
        pages = values.view(np.uint32) >> _PAGE_SHIFT
        if (new := np.unique(pages[places.take(pages) == 0])).size:
            places = places.copy()
            places[new] = len(cubics) + np.arange(len(new))
            self._table = places, np.concatenate([cubics, self._fit(new)])
            return self(x)
        result = result.copy()
        result.put(gaps, self._function(values.astype(np.float64)))
        return result

    def _fit(self, pages: Array) -> Array:
        """Return each cell's coefficients, the lowest order first, or zeros where no cubic is good enough."""
        firsts = (pages[:, None] << _PAGE_SHIFT) + (np.arange(_CELLS, dtype=np.uint32) << _STEP_BITS)
        low, high = (bits.view(np.float32).astype(np.float64)[..., None] for bits in (firsts, firsts + _STEPS))
        at_nodes, at_probes = (self._function(low + (high - low) * steps) for steps in (_NODES, _PROBES))
        first = at_nodes[..., :1]
        cubics = _applied(np.linalg.inv(np.vander(_NODES, increasing=True)), at_nodes - first)
        cubics[..., :1] = first
        error = abs(_applied(np.vander(_PROBES, 4, increasing=True), cubics) - at_probes).max(-1, keepdims=True)
        least = (at_nodes * np.sign(first)).min(-1, keepdims=True)  # Not positive if the cell holds a root.
        is_undefined = np.isnan(np.concatenate([at_nodes, at_probes], -1)).all(-1, keepdims=True) & np.isfinite(high)
        return np.where((error < _TOLERANCE * least) | is_undefined, cubics / float(_STEPS) ** np.arange(4), 0)


def _applied(matrix: Array, vectors: Array) -> Array:
    """Multiply without BLAS, whose rounding may depend on how many pages are fitted together."""
    return np.asarray((matrix * vectors[..., None, :]).sum(-1))
