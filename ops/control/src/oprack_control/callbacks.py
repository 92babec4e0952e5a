"""Python functions as ops: `py_function` on tensors, with gradients, and `numpy_function` on arrays."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import oprack
from oprack import DType, Tensor, errors, raw_ops
from oprack.pack import Array, Checked, Trait, box, define, export, require, structure, together
from oprack.pack.process import raise_if_signal
from oprack.pack.runtime import adopt, array_of
from oprack.pack.staging import is_tracing
from oprack.pack.structure import TensorSpec, TreeDef, TypeSpec

Function = Callable[..., Any]

ERROR_CLASSES = [
    (ValueError | TypeError, errors.InvalidArgumentError),
    (StopIteration, errors.OutOfRangeError),
    (MemoryError, errors.ResourceExhaustedError),
    (NotImplementedError, errors.UnimplementedError),
    (Exception, errors.UnknownError),
]


def call_back(function: Function, arguments: Sequence[Any], dtypes: Sequence[DType]) -> list[Tensor]:
    """Call a user's function, and return its results as tensors of these types."""
    require(callable(function), f"token must be a Python function, not {function!r}")
    try:
        returned = function(*arguments)
    except errors.OpError:
        raise
    except Exception as error:
        raise_if_signal(error)
        kind = next(kind for raised, kind in ERROR_CLASSES if isinstance(error, raised))
        raise kind(f"{type(error).__name__}: {error}") from error
    is_sequence = isinstance(returned, list | tuple)
    # For one output, a list is either the list of outputs or that output's value.
    is_one_value = not is_sequence or (len(dtypes) == 1 and not (len(returned) == 1 and hasattr(returned[0], "dtype")))
    results = [] if returned is None or not dtypes else [returned] if is_one_value else returned
    require(len(results) == len(dtypes), f"the function returned {len(results)} values, but Tout has {len(dtypes)}")
    return [oprack.convert_to_tensor(result, dtype) for result, dtype in zip(results, dtypes)]


py_func = define(
    "PyFunc(input: *Tin; token: func, Tout: list[type]) -> output: *Tout",
    "Calls the Python function `token` on NumPy arrays.",
    stateful=True,
)
py_func_stateless = define(
    "PyFuncStateless(input: *Tin; token: func, Tout: list[type]) -> output: *Tout",
    "Like PyFunc, for a function that has no effects, whose calls a graph may merge or drop.",
)
py_funcs = together(py_func, py_func_stateless)
py_funcs.not_differentiable()
py_funcs.declare(Trait.RUNS_PYTHON)


@py_funcs.kernel(widen=False)
def py_func_kernel(input: Sequence[Array], token: Function, Tout: Sequence[DType]) -> list[Array]:
    arguments = [x.item() if x.dtype == object and not x.ndim else x.copy() for x in input]
    return list(map(array_of, call_back(token, arguments, Tout)))


eager_py_func = define(
    "EagerPyFunc(input: *Tin; token: func, Tout: list[type], is_async: bool = False) -> output: *Tout",
    "Calls the Python function `token` on tensors.",
    stateful=True,
)
eager_py_func.declare(Trait.RUNS_PYTHON)
eager_py_func.check(lambda Tin: Checked(None, dtypes=Tin))


@eager_py_func.kernel(widen=False)
def eager_py_func_kernel(
    input: Sequence[Array], dtypes: Sequence[DType], token: Function, Tout: Sequence[DType]
) -> list[Array]:
    return list(map(array_of, call_back(token, list(map(adopt, input, dtypes)), Tout)))


class Taped:
    """Runs a function under a tape, which it returns as one more output. So the function never runs twice."""

    def __init__(self, function: Function, dtypes: Sequence[DType]) -> None:
        self.function, self.dtypes = function, dtypes

    def __call__(self, *inputs: Tensor) -> list[Tensor]:
        with oprack.GradientTape(persistent=True, watch_accessed_variables=False) as tape:
            tape.watch(inputs)
            outputs = call_back(self.function, inputs, self.dtypes)
        return [*outputs, adopt(box((tape, inputs, outputs)), oprack.variant)]

    def as_op(self, inputs: Sequence[Any]) -> list[Tensor]:
        return raw_ops.EagerPyFunc(input=inputs, token=self, Tout=[*self.dtypes, oprack.variant])


@eager_py_func.gradient(fill=False)
def eager_py_func_gradient(
    grads: Sequence[Any],
    input: Sequence[Tensor],
    output: Sequence[Tensor],
    token: Function,
    Tout: Sequence[DType],
    needed: Sequence[bool],
) -> list[Any]:
    reached = [at for at, grad in enumerate(grads) if grad is not None]
    wanted = [at for at, is_needed in enumerate(needed) if is_needed]

    def pull_back(record: Tensor, *upstream: Tensor) -> list[Tensor]:
        tape, inputs, outputs = array_of(record).item()
        return tape.gradient([outputs[at] for at in reached], [inputs[at] for at in wanted], upstream, "zero")

    record = (output if isinstance(token, Taped) else Taped(token, Tout).as_op(input))[-1]
    results = raw_ops._PyFuncGradient(
        input=[record, *(grads[at] for at in reached)], token=pull_back, Tout=[input[at].dtype for at in wanted]
    )
    return [dict(zip(wanted, results)).get(at) for at in range(len(needed))]


# An op of its own, with no gradient: a second derivative through the record would silently lack terms.
gradient_op = define(
    "_PyFuncGradient(input: *Tin; token: func, Tout: list[type]) -> output: *Tout",
    "Pulls gradients back through a recorded call of a Python function.",
    stateful=True,
)
gradient_op.declare(Trait.RUNS_PYTHON)
gradient_op.check(lambda Tin: Checked(None, dtypes=Tin))
gradient_op.kernel(eager_py_func_kernel, widen=False)


def call_or_decorate(
    run: Callable[[Function, list[Any], list[DType]], list[Tensor]], func: Any, inp: Any, Tout: Any
) -> Any:
    if Tout is None:
        raise TypeError("Tout is missing: give the dtype of the result, or a list of them")
    if func is None:
        return functools.partial(call_or_decorate, run, inp=inp, Tout=Tout)
    if inp is None:
        return functools.wraps(func)(
            lambda *args, **kwargs: call_or_decorate(run, functools.partial(func, **kwargs), args, Tout)
        )
    is_list = isinstance(Tout, list | tuple)
    specs = [x if isinstance(x, TypeSpec) else TensorSpec(None, x) for x in (Tout if is_list else [Tout])]
    parts, results = structure.flatten(specs, expand_composites=True)
    inputs = list(inp)
    if any(map(structure.is_composite, inputs)) or not all(isinstance(spec, TensorSpec) for spec in specs):
        values = [x if structure.is_composite(x) else oprack.convert_to_tensor(x) for x in inputs]
        inputs, arguments = structure.flatten(values, expand_composites=True)
        func = functools.partial(_call_on_components, func, arguments, specs)
    outputs = run(func, inputs, [part.dtype for part in parts])
    for output, part in zip(outputs, parts):
        if part.shape.rank is not None:  # To ask a queued tensor for its shape would wait for it.
            output.set_shape(part.shape)
    nested = results.unflatten(outputs)
    return nested if is_list else nested[0]


def _call_on_components(function: Function, arguments: TreeDef, specs: Sequence[TypeSpec], *tensors: Any) -> list[Any]:
    returned = function(*arguments.unflatten(tensors))
    results = returned if len(specs) > 1 or isinstance(returned, list | tuple) else [returned]
    require(len(results) == len(specs), f"the function returned {len(results)} values, but Tout has {len(specs)}")
    for spec, result in zip(specs, results):
        require(isinstance(spec, TensorSpec) or spec.is_compatible_with(result), f"Tout has {spec}, not {result!r}")
    return [part for spec, result in zip(specs, results) for part in spec.to_components(result)]


@export("py_function")
def py_function(func: Any = None, inp: Any = None, Tout: Any = None, name: str | None = None) -> Any:
    """Call `func(*inp)` on eager tensors, even inside a traced function. Without `inp`, this is a decorator.

    `Tout` is the dtype or the spec of the result, or a list of them. The call is differentiable with respect to `inp`.
    """

    def run(function: Function, inputs: list[Any], dtypes: list[DType]) -> list[Tensor]:
        if is_tracing():
            return Taped(function, dtypes).as_op(inputs)[:-1]
        return call_back(function, [oprack.convert_to_tensor(x) for x in inputs], dtypes)

    return call_or_decorate(run, func, inp, Tout)


@export("numpy_function")
def numpy_function(
    func: Any = None, inp: Any = None, Tout: Any = None, stateful: bool = True, name: str | None = None
) -> Any:
    """Like `py_function`, but `func` takes and returns NumPy arrays, and no gradient flows through it."""

    def run(function: Function, inputs: list[Any], dtypes: list[DType]) -> list[Tensor]:
        if not is_tracing():  # No graph has fixed a type for them, so Python's floats keep their precision.
            inputs = [np.array(x) if type(x) is float else x for x in inputs]
        return raw_ops.PyFunc(input=inputs, token=function, Tout=dtypes)

    return call_or_decorate(run, func, inp, Tout)
