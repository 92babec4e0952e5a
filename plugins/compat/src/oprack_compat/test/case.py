"""`TestCase`: unittest's, with assertions on tensors."""

import os
import sys
import tempfile
import unittest
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np

import oprack
from oprack import TensorShape, errors
from oprack.pack import structure
from oprack.pack.api import DTypeLike, Like, public


def _array(value: Like) -> Any:
    """Return an array in which all text is bytes, so that "a" equals b"a"."""
    if not isinstance(value, np.ndarray) and any(map(oprack.is_tensor, structure.leaves(value))):
        value = oprack.convert_to_tensor(value)
    array = np.asarray(value)
    return np.asarray(oprack.constant(value)) if array.dtype.kind in "SU" else array


def _pairs(a: Any, b: Any) -> Iterator[tuple[Any, Any]]:
    """Yield the arrays that correspond, inside dictionaries, composite tensors and lists with uneven rows."""
    if structure.is_composite(a) or structure.is_composite(b):
        if isinstance(a, list) or isinstance(b, list):
            a, b = (x if isinstance(x, list) else x.to_list() for x in (a, b))
        else:
            a, b = ([type(x).__name__, *structure.leaves(x, expand_composites=True)] for x in (a, b))
            assert a.pop(0) == b.pop(0), "the kinds of tensor differ"
    if isinstance(a, Mapping) or isinstance(b, Mapping):
        assert isinstance(a, Mapping) and isinstance(b, Mapping) and a.keys() == b.keys(), "the keys differ"
        a, b = list(a.values()), [b[key] for key in a]
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        assert len(a) == len(b), f"the lengths differ: {len(a)} and {len(b)}"
        for pair in zip(a, b):
            yield from _pairs(*pair)
    else:
        x, y = _array(a), _array(b)
        assert x.shape == y.shape, f"the shapes differ: {x.shape} and {y.shape}"
        yield x, y


@public("test")
class TestCase(unittest.TestCase):
    """A test case that compares tensors, arrays and nests of them. Each test starts from the same random seed."""

    def setUp(self) -> None:
        """Seed the random numbers."""
        super().setUp()
        oprack.random.set_seed(87654321)
        np.random.seed(87654321)

    def evaluate(self, tensors: Any) -> Any:
        """Return a nest with each dense tensor or variable as its NumPy value."""

        def value_of(x: Any) -> Any:
            return oprack.convert_to_tensor(x).numpy() if oprack.is_tensor(x) and not structure.is_composite(x) else x

        return structure.map_structure(value_of, tensors)

    def get_temp_dir(self) -> str:
        """Return a folder of this test's own, which is removed after it."""
        if "_folder" not in vars(self):
            self._folder = self.enterContext(tempfile.TemporaryDirectory())
        return os.fspath(self._folder)

    @contextmanager
    def session(self, graph: None = None, config: Any = None, use_gpu: bool = True) -> Iterator[None]:
        """Do nothing around a block, since ops run at once."""
        yield

    cached_session = test_session = session

    def assertAllEqual(self, a: Any, b: Any, msg: str | None = None) -> None:
        """Check that shapes and elements are equal, where NaN equals NaN."""
        for x, y in _pairs(a, b):
            np.testing.assert_array_equal(x, y, msg or "")

    def assertAllClose(self, a: Any, b: Any, rtol: float = 1e-6, atol: float = 1e-6, msg: str | None = None) -> None:
        """Check that shapes are equal, and that `abs(a - b) <= atol + rtol * abs(b)`."""
        for pair in _pairs(a, b):
            x, y = (each.astype(np.float32) if each.dtype.kind == "V" else each for each in pair)  # bfloat16
            np.testing.assert_allclose(x, y, rtol, atol, err_msg=msg or "")

    def assertAllCloseAccordingToType(
        self,
        a: Like,
        b: Like,
        rtol: float = 1e-6,
        atol: float = 1e-6,
        float_rtol: float = 1e-6,
        float_atol: float = 1e-6,
        half_rtol: float = 1e-3,
        half_atol: float = 1e-3,
        bfloat16_rtol: float = 1e-2,
        bfloat16_atol: float = 1e-2,
        msg: str | None = None,
    ) -> None:
        """Check as `assertAllClose` does, with the tolerances of the coarser type."""
        by_type = {"float16": (half_rtol, half_atol), "bfloat16": (bfloat16_rtol, bfloat16_atol)}
        by_type |= dict.fromkeys(["float32", "complex64"], (float_rtol, float_atol))
        rtol, atol = np.max([(rtol, atol), *(by_type.get(_array(x).dtype.name, (0, 0)) for x in (a, b))], 0)
        self.assertAllClose(a, b, rtol, atol, msg)

    def assertNotAllEqual(self, a: Any, b: Any, msg: str | None = None) -> None:
        """Check that `assertAllEqual` fails."""
        with self.assertRaises(AssertionError, msg=msg or "the values are all equal"):
            self.assertAllEqual(a, b)

    def assertNotAllClose(self, a: Any, b: Any, rtol: float = 1e-6, atol: float = 1e-6, msg: str | None = None) -> None:
        """Check that `assertAllClose` fails."""
        with self.assertRaises(AssertionError, msg=msg or "the values are all close"):
            self.assertAllClose(a, b, rtol, atol)

    def assertNear(self, f1: Like, f2: Like, err: float, msg: str | None = None) -> None:
        """Check that two numbers differ by at most `err`."""
        self.assertAllClose(f1, f2, 0, err, msg)

    def assertArrayNear(self, farray1: Like, farray2: Like, err: float, msg: str | None = None) -> None:
        """Check that elements differ by at most `err`."""
        self.assertAllClose(farray1, farray2, 0, err, msg)

    def assertNDArrayNear(self, ndarray1: Like, ndarray2: Like, err: float, msg: str | None = None) -> None:
        """Check that the Euclidean distance is less than `err`."""
        self.assertLess(np.linalg.norm(_array(ndarray1) - _array(ndarray2)), err, msg)

    def assertAllGreater(self, a: Like, comparison_target: Like) -> None:
        """Check that every element is greater than the target."""
        self.assertGreater(_array(a).min(), _array(comparison_target))

    def assertAllGreaterEqual(self, a: Like, comparison_target: Like) -> None:
        """Check that every element is at least the target."""
        self.assertGreaterEqual(_array(a).min(), _array(comparison_target))

    def assertAllLess(self, a: Like, comparison_target: Like) -> None:
        """Check that every element is less than the target."""
        self.assertLess(_array(a).max(), _array(comparison_target))

    def assertAllLessEqual(self, a: Like, comparison_target: Like) -> None:
        """Check that every element is at most the target."""
        self.assertLessEqual(_array(a).max(), _array(comparison_target))

    def assertAllInRange(
        self,
        target: Like,
        lower_bound: Like,
        upper_bound: Like,
        open_lower_bound: bool = False,
        open_upper_bound: bool = False,
    ) -> None:
        """Check that every element lies between the bounds, or on one that is not open."""
        (self.assertAllGreater if open_lower_bound else self.assertAllGreaterEqual)(target, lower_bound)
        (self.assertAllLess if open_upper_bound else self.assertAllLessEqual)(target, upper_bound)

    def assertAllInSet(self, target: Like, expected_set: Iterable[Any]) -> None:
        """Check that every element is one of these."""
        self.assertEmpty(np.setdiff1d(_array(target), _array(list(expected_set))))

    def assertDTypeEqual(self, target: Like, expected_dtype: DTypeLike) -> None:
        """Check a tensor's type."""
        self.assertEqual(oprack.convert_to_tensor(target).dtype, oprack.as_dtype(expected_dtype))

    def assertShapeEqual(self, input_a: Any, input_b: Any, msg: str | None = None) -> None:
        """Check that two tensors or arrays have the same shape."""
        self.assertEqual(TensorShape(input_a.shape), TensorShape(input_b.shape), msg)

    def assertLen(self, container: Sized, expected_len: int, msg: str | None = None) -> None:
        """Check a container's length."""
        self.assertEqual(len(container), expected_len, msg or f"it is {container!r}")

    def assertEmpty(self, container: Sized, msg: str | None = None) -> None:
        """Check that a container has no items."""
        self.assertLen(container, 0, msg)

    def assertNotEmpty(self, container: Sized, msg: str | None = None) -> None:
        """Check that a container has items."""
        self.assertGreater(len(container), 0, msg)

    def assertBetween(self, value: Any, minv: Any, maxv: Any, msg: str | None = None) -> None:
        """Check that `minv <= value <= maxv`."""
        self.assertTrue(minv <= value <= maxv, msg or f"{value!r} is not between {minv!r} and {maxv!r}")

    @contextmanager
    def assertRaisesWithPredicateMatch(
        self, exception_type: type[Exception], expected_err_re_or_predicate: str | Callable[[Any], bool]
    ) -> Iterator[None]:
        """Check that a block raises an error whose text matches a pattern, or that a function accepts."""
        with self.assertRaises(exception_type) as caught:
            yield
        if callable(expected_err_re_or_predicate):
            self.assertTrue(expected_err_re_or_predicate(caught.exception), caught.exception)
        else:
            self.assertRegex(str(caught.exception), expected_err_re_or_predicate)

    def assertRaisesOpError(
        self, expected_err_re_or_predicate: str | Callable[[Any], bool]
    ) -> AbstractContextManager[None]:
        """Check that a block raises such an `OpError`."""
        return self.assertRaisesWithPredicateMatch(errors.OpError, expected_err_re_or_predicate)


@public("test")
def main(argv: Sequence[str] | None = None) -> None:
    """Run the tests of the main module, and exit."""
    unittest.main(argv=list(argv or sys.argv))
