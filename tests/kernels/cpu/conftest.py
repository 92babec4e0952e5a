import ctypes
import mmap
from functools import cache

import numpy as np
import pytest

import oprack
from oprack import raw_ops
from oprack.pack import using
from oprack.pack.runtime import Interceptor, Plan, adopt

FEATURES = {
    "avx512": "avx512f, avx512dq, avx512bw, avx512vl",
    "avx2": "avx2, f16c, fma",
    "neon": "neon",
    "portable": "",
}
GUARDED_BYTES = 16 << 20


@cache
def guarded_memory(slot):
    """Memory that a forbidden page follows, so that a kernel that reads past an input's end crashes."""
    memory = np.frombuffer(mmap.mmap(-1, GUARDED_BYTES + mmap.PAGESIZE), np.uint8)
    guard = ctypes.c_void_p(memory.ctypes.data + GUARDED_BYTES)
    assert ctypes.CDLL(None).mprotect(guard, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    return memory[:GUARDED_BYTES]


def guarded(tensor, slot):
    array = np.asarray(tensor)
    copy = guarded_memory(slot)[GUARDED_BYTES - array.nbytes :].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return adopt(copy)


class Planner(Interceptor):
    """Runs one call from a fresh plan, and notes which kernel took it."""

    def __init__(self, constant):
        self.constant = constant

    def intercept(self, call, inputs):
        self.inputs = [guarded(tensor, slot) for slot, tensor in enumerate(inputs)]
        arrays = [np.array(tensor) for tensor in inputs]
        values = [array if self.constant or at in call.static_inputs else None for at, array in enumerate(arrays)]
        self.plan = Plan(call, call.specialise(inputs).input_specs, values)
        return self.plan.execute(self.inputs)


class Native:
    """Calls the kernels of one instruction set."""

    def __init__(self, features):
        self.features = features

    def plan(self, op, constant=False, **arguments):
        with Planner(constant) as planner, using("cpu", self.features):
            planner.result = getattr(raw_ops, op)(**arguments)
        return planner

    def run(self, op, constant=False, **arguments):
        """Return the op's outputs as arrays. `constant` shows the inputs to `prepare`, as a graph would."""
        planner = self.plan(op, constant, **arguments)
        assert planner.plan.kernel.provider == "cpu", f"the native kernel declined {op}"
        return as_arrays(planner.result)

    def check(self, op, constant=False, tolerance=0, **arguments):
        """Compare with the NumPy kernel: exactly, unless there is a tolerance."""
        actual = self.run(op, constant, **arguments)
        with using("numpy"):
            expected = as_arrays(getattr(raw_ops, op)(**arguments))
        described = {name: value.shape if hasattr(value, "shape") else value for name, value in arguments.items()}
        for got, wanted in zip(actual, expected) if isinstance(actual, list) else [(actual, expected)]:
            np.testing.assert_allclose(got, wanted, tolerance, tolerance, err_msg=f"{op} {described}", strict=True)


def as_arrays(result):
    return [*map(np.array, oprack.nest.flatten(result))] if isinstance(result, tuple | list) else np.array(result)


@pytest.fixture(params=FEATURES)
def native(request):
    native = Native(FEATURES[request.param])
    if request.param != "portable" and native.plan("Neg", x=np.float32([1])).plan.kernel.provider != "cpu":
        pytest.skip(f"this CPU has no {request.param}")
    return native


@pytest.fixture
def scalar():
    """Calls the kernels that are built once, for any CPU."""
    return Native("")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def whole(rng):
    """Makes arrays of small whole numbers, whose sums and products are exact in any order."""
    return lambda *shape: np.asarray(rng.integers(-3, 4, shape), np.float32)


@pytest.fixture
def pick(rng):
    return lambda *choices: choices[rng.integers(len(choices))]


@pytest.fixture
def set_threads():
    before = oprack.config.threading.get_intra_op_parallelism_threads()
    yield oprack.config.threading.set_intra_op_parallelism_threads
    oprack.config.threading.set_intra_op_parallelism_threads(before)
