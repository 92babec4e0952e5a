"""Ops that call functions: the objects in their `func` attrs, which take tensors and return a nest of them.

The graph plugin runs and differentiates these ops itself. What is here serves direct calls through `raw_ops`.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import oprack
from oprack import DType, Tensor, errors
from oprack.pack import Array, Checked, Op, Spec, Trait, define, require, scalar, together
from oprack.pack.runtime import Call, adopt, flatten

Function = Callable[..., Any]

_CALL = (
    "(args: *Tin; Tout: list[type], f: func, config: string = '', config_proto: bytes = '', executor_type: string = '')"
    " -> output: *Tout"
)
_IF = (
    "(cond: Tcond, input: *Tin; Tout: list[type], then_branch: func, else_branch: func,"
    " output_shapes: list[shape] = []) -> output: *Tout"
)
_CASE = (
    "(branch_index: int32, input: *Tin; Tout: list[type], branches: list[func], output_shapes: list[shape] = [])"
    " -> output: *Tout"
)
_WHILE = (
    "(input: *T; cond: func, body: func, output_shapes: list[shape] = [], parallel_iterations: int = 10) -> output: *T"
)

calls = (
    define("StatefulPartitionedCall" + _CALL, "Calls a function.", stateful=True),
    define("PartitionedCall" + _CALL, "Calls a function that has no effects."),
)
ifs = (
    define(
        "If" + _IF,
        "Calls one of two functions. A scalar is true unless zero or '', others unless empty.",
        stateful=True,
    ),
    define("StatelessIf" + _IF, "Like If, for functions that have no effects."),
)
cases = (
    define("Case" + _CASE, "Calls the function at an index, or the last one if it is out of range.", stateful=True),
    define("StatelessCase" + _CASE, "Like Case, for functions that have no effects."),
)
loops = (
    define("While" + _WHILE, "Replaces the inputs with `body` of them, for as long as `cond` holds.", stateful=True),
    define("StatelessWhile" + _WHILE, "Like While, for functions that have no effects."),
)


def is_true(predicate: Any) -> bool:
    array = np.asarray(predicate)
    return bool(array.size if array.ndim else array.item())


def apply(function: Function, inputs: Sequence[Tensor], dtypes: Sequence[DType]) -> list[Tensor]:
    """Call a function, and see that it returns tensors of these types."""
    results = [result for result in flatten(function(*inputs)) if result is not None]
    outputs = [oprack.convert_to_tensor(result, dtype_hint=dtype) for result, dtype in zip(results, dtypes)]
    found = [oprack.convert_to_tensor(result).dtype for result in outputs + results[len(outputs) :]]
    require(found == list(dtypes), f"the function returns {found}, but {list(dtypes)} was declared")
    return outputs


def run_call(call: Call, inputs: Sequence[Tensor]) -> list[Tensor]:
    return apply(call.attrs["f"], inputs, call.output_dtypes)


def run_if(call: Call, inputs: Sequence[Tensor]) -> list[Tensor]:
    return apply(call.attrs["then_branch" if is_true(inputs[0]) else "else_branch"], inputs[1:], call.output_dtypes)


def run_case(call: Call, inputs: Sequence[Tensor]) -> list[Tensor]:
    branches = call.attrs["branches"]
    require(len(branches) > 0, "branches must hold at least one function")
    require(inputs[0].shape.rank == 0, f"branch_index must be a scalar, not of shape {inputs[0].shape}")
    index = int(inputs[0])
    return apply(branches[index if 0 <= index < len(branches) else -1], inputs[1:], call.output_dtypes)


def run_loop(call: Call, inputs: Sequence[Tensor]) -> list[Tensor]:
    state = list(inputs)
    while True:
        verdict = flatten(call.attrs["cond"](*state))
        require(len(verdict) == 1, f"cond must return one tensor, not {len(verdict)}")
        if not is_true(verdict[0]):
            return state
        state = apply(call.attrs["body"], state, call.output_dtypes)


def _register(ops: Sequence[Op], trait: Trait, run: Callable[[Call, Sequence[Tensor]], list[Tensor]]) -> None:
    together(*ops).declare(trait)

    @together(*ops).check
    def check(call: Call) -> Checked:
        return Checked(None, this=call.general())

    @together(*ops).kernel(widen=False)
    def kernel(
        this: Call, input: Sequence[Array] = (), args: Sequence[Array] = (), cond: Any = None, branch_index: Any = None
    ) -> list[Array]:
        chooser = [array for array in (cond, branch_index) if isinstance(array, np.ndarray)]
        inputs = list(map(adopt, [*chooser, *input, *args], this.input_dtypes))
        return [np.asarray(tensor) for tensor in run(this, inputs)]

    @together(*ops).gradient(fill=False)
    def gradient(grads: Sequence[Any], call: Call, all_inputs: Sequence[Tensor]) -> list[Any]:
        """Run the functions again under a tape, which is right only if they have no effects."""
        functions = flatten([call.attrs[attr.name] for attr in call.op.signature.attrs if attr.kind == "func"])
        if any(getattr(function, "has_effects", False) for function in functions):
            raise errors.UnimplementedError(
                f"{call.op.name}: a function with effects is differentiated only through cond, while_loop or function"
            )
        inputs = [oprack.raw_ops.Identity(input=tensor) for tensor in all_inputs]  # One tensor may be passed twice.
        with oprack.GradientTape() as tape:
            tape.watch(inputs)
            outputs = run(call, inputs)
        reached = [(output, grad) for output, grad in zip(outputs, grads) if grad is not None]
        return list(tape.gradient([output for output, _ in reached], inputs, [grad for _, grad in reached]))


_register(calls, Trait.CALL, run_call)
_register(ifs, Trait.IF, run_if)
_register(cases, Trait.CASE, run_case)
_register(loops, Trait.LOOP, run_loop)


for_loop = define(
    "For(start: int32, limit: int32, delta: int32, input: *T; body: func) -> output: *T",
    "Replaces the inputs with `body` of an index and them, for each index of a range.",
)
for_loop.check(lambda T: Checked(None, dtypes=T))


@for_loop.kernel(widen=False)
def for_kernel(
    start: Array, limit: Array, delta: Array, input: Sequence[Array], body: Function, dtypes: Sequence[DType]
) -> list[Array]:
    first, end, step = scalar("start", start), scalar("limit", limit), scalar("delta", delta)
    require(first == end or (end - first) * step > 0, f"a delta of {step} does not lead from {first} to {end}")
    state = list(map(adopt, input, dtypes))
    for index in range(first, end, step or 1):
        state = apply(body, [oprack.constant(index), *state], dtypes)
    return [np.asarray(tensor) for tensor in state]


symbolic_gradient = define(
    "SymbolicGradient(input: *Tin; Tout: list[type], f: func) -> output: *Tout",
    "Takes the arguments of `f` and then the gradients of its results, and returns those of the arguments.",
)


@symbolic_gradient.check
def check_symbolic_gradient(input: Sequence[Spec], Tin: Sequence[DType], Tout: Sequence[DType]) -> Checked:
    require(tuple(Tin[: len(Tout)]) == tuple(Tout), f"Tout must be the types of the first inputs, not {list(Tout)}")
    return Checked([x.shape for x in input[: len(Tout)]], dtypes=Tin)


@symbolic_gradient.kernel(widen=False)
def symbolic_gradient_kernel(
    input: Sequence[Array], f: Function, dtypes: Sequence[DType], Tout: Sequence[DType]
) -> list[Array]:
    tensors = list(map(adopt, input, dtypes))
    arguments, upstream = tensors[: len(Tout)], tensors[len(Tout) :]
    with oprack.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(arguments)
        results = apply(f, arguments, dtypes[len(Tout) :])
    return [np.asarray(grad) for grad in tape.gradient(results, arguments, upstream, "zero")]
