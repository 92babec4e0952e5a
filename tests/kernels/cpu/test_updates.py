import contextlib
import itertools
import threading

import numpy as np
import pytest

import oprack
from oprack import errors, raw_ops
from oprack.pack import using
from oprack.pack.runtime import find_op

NAMES = (
    "GradientDescent Momentum KerasMomentum Adagrad AdagradV2 RMSProp CenteredRMSProp Adam AdamWithAmsgrad Ftrl FtrlV2"
    " AddSign PowerSign Adadelta AdaMax ProximalGradientDescent ProximalAdagrad AdagradDA"
)


def arguments(name, rng, size, lr_power=-0.5, real=np.float32):
    """Return the variables' values and the other inputs."""
    variables, others = {}, {}
    for argument, kind, *_ in find_op(f"ResourceApply{name}").signature.inputs:
        if kind is oprack.resource:
            offset = 3 * (argument in ("accum", "v", "vhat", "ms", "accum_update", "gradient_squared_accumulator"))
            variables[argument] = real(rng.uniform(-1, 1, size) + offset)
        elif kind is oprack.int64:
            others[argument] = 2
        else:
            is_gradient = argument in ("grad", "delta")
            others[argument] = real(rng.normal(size=size) if is_gradient else rng.uniform(0.1, 0.9))
    return variables, others | ({"lr_power": real(lr_power)} if "lr_power" in others else {})


@pytest.mark.parametrize("name", NAMES.split())
def test_updates_agree_with_numpy(native, rng, name):
    has_flag = len(find_op(f"ResourceApply{name}").signature.attrs) > 2
    cases = [
        ((), True, -0.3),
        (0, False, -0.5),
        (17, False, 0),
        ((3, 11), True, -0.5),
        (17_000, False, -0.5),
    ]
    for (size, flag, lr_power), (real, tolerance) in itertools.product(
        cases, [(np.float32, 1e-5), (np.float64, 1e-13)]
    ):
        variables, others = arguments(name, rng, size, lr_power, real)
        if np.size(variables["var"]) > 9:
            others["grad" if "grad" in others else "delta"].flat[:3] = 0, np.nan, np.inf
        native.check(f"_Apply{name}", tolerance=tolerance, indices=[], flag=flag and has_flag, **variables, **others)


@pytest.mark.parametrize("name", NAMES.split())
def test_a_repeated_row_takes_its_steps_one_by_one(native, rng, name):
    for size, real in [((40,), np.float64), ((9, 19), np.float32)]:
        variables, others = arguments(name, rng, size, real=real)
        indices = rng.integers(0, size[0], 12)
        others["grad" if "grad" in others else "delta"] = real(rng.normal(size=(12, *size[1:])))
        native.check(f"_Apply{name}", tolerance=1e-5, indices=[indices], **variables, **others)


def test_a_sparse_update_runs_in_c_and_changes_nothing_if_an_index_is_bad(set_threads, rng):
    set_threads(3)
    var, accum = (oprack.Variable(np.ones((500, 40), "f")) for _ in range(2))
    indices = rng.integers(0, 500, 3000, np.int32)
    inputs = {"var": var.handle, "accum": accum.handle, "lr": 1.0, "momentum": 0.0, "grad": np.ones((3000, 40), "f")}
    with oprack.profiler.trace(quiet=True) as profile:
        raw_ops.ResourceSparseApplyMomentum(indices=indices, **inputs)
    assert "NumPy" not in profile.events[-1].details["kernel"]
    with pytest.raises(errors.InvalidArgumentError, match=r"^ResourceSparseApplyMomentum: indices.2999. = 500 is not"):
        raw_ops.ResourceSparseApplyMomentum(indices=[*indices[1:], 500], **inputs)
    assert (1 - np.bincount(indices, minlength=500) == var.numpy().T).all()


@pytest.mark.parametrize("wrap", [lambda f: f, oprack.function], ids=["eager", "graph"])
@pytest.mark.parametrize("name", NAMES.split())
def test_variables_are_updated_in_place_unless_they_are_leased(rng, name, wrap):
    values, others = arguments(name, rng, 37)
    op = f"ResourceApply{name}"
    flags = {attr.name: True for attr in find_op(op).signature.attrs if attr.name != "T"}
    ours, reference = ({key: oprack.Variable(value) for key, value in values.items()} for _ in range(2))

    def step(variables):
        getattr(raw_ops, op)(**{key: v.handle for key, v in variables.items()}, **others, **flags)

    update, leased = wrap(lambda: step(ours)), ours["var"].value()
    update()
    address = np.asarray(ours["var"].value()).ctypes.data
    update()
    assert np.asarray(ours["var"].value()).ctypes.data == address
    np.testing.assert_array_equal(leased, values["var"])
    with oprack.profiler.trace(quiet=True) as profile:
        update()
        with using("numpy"):
            step(reference), step(reference), step(reference)
    assert ["NumPy" in event.details["kernel"] for event in profile.events] == [False, True, True, True]
    for key, variable in ours.items():
        np.testing.assert_allclose(variable, reference[key], 1e-5, 1e-5)


def test_a_misfit_is_refused_before_c_sees_it():
    var, short, wide = (oprack.Variable(np.ones(n, t)) for n, t in [(99, "f"), (3, "f"), (99, "d")])
    for accum, size, text in [(short, 99, "accum has shape"), (wide, 99, "float64"), (var, 200, "grad has shape")]:
        with pytest.raises(errors.InvalidArgumentError, match=f"ResourceApplyAdagrad.*{text}"):
            raw_ops.ResourceApplyAdagrad(var=var.handle, accum=accum.handle, lr=1.0, grad=np.ones(size, "f"))
    assert (var.numpy() == 1).all()


@pytest.mark.parametrize("pack", ["cpu", "numpy"])
def test_a_variable_that_is_its_own_slot_ends_as_the_slot(pack):
    var, grad = oprack.Variable(np.full((2, 20), 2, "f")), np.ones((2, 20), "f")
    arguments = {"var": var.handle, "accum": var.handle, "lr": 0.5, "grad": grad}
    with oprack.pack.using("numpy") if pack == "numpy" else contextlib.nullcontext():
        raw_ops.ResourceApplyAdagrad(**arguments)
        raw_ops.ResourceSparseApplyAdagrad(**arguments, indices=[1, 1])
    assert (var.numpy() == [[3], [5]]).all()


def test_threads_lose_no_update():
    var, ones = oprack.Variable(np.zeros(50_000, "f")), oprack.constant(np.ones(50_000, "f"))

    def work():
        for _ in range(50):
            raw_ops.ResourceApplyGradientDescent(var=var.handle, alpha=1.0, delta=ones)

    threads = [threading.Thread(target=work) for _ in range(3)]
    for action in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            action(thread)
    assert (var.numpy() == -150).all()
