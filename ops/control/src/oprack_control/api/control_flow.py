"""`cond`, `case`, `switch_case` and `while_loop`. Eagerly they are Python's own; while tracing they become nodes."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import oprack
from oprack import Tensor, errors, raw_ops
from oprack.pack import staging, structure
from oprack.pack.api import Like, Name, cast, public
from oprack.pack.runtime import SymbolicTensor
from oprack.pack.staging import Conflict, NamedNests

Branch = Callable[[], Any]


@public()
def cond(pred: Like, true_fn: Branch | None = None, false_fn: Branch | None = None, name: Name = None) -> Any:
    """Return `true_fn()` if `pred` holds, and otherwise `false_fn()`. Only the chosen one's effects happen.

    Inside a `function`, both are traced, and must return the same structure and types.
    """
    if not callable(true_fn) or not callable(false_fn):
        raise TypeError(f"cond: true_fn and false_fn must be functions, not {true_fn!r} and {false_fn!r}")
    predicate = _as_scalar(pred, "cond: pred")
    if not _is_traced(predicate):
        return true_fn() if predicate else false_fn()
    return _stage_choice("cond", _as_bool(predicate), [true_fn, false_fn])


@public()
def case(
    pred_fn_pairs: Sequence[tuple[Like, Branch]],
    default: Branch | None = None,
    exclusive: bool = False,
    strict: bool = False,
    name: Name = "case",
) -> Any:
    """Call the function of the first pair whose predicate holds, or else `default`, and return its result.

    It is an error if none holds and there is no default, or if several hold and `exclusive` is set. Unless `strict`,
    a result that is a list of one item is replaced by the item.
    """
    if not isinstance(pred_fn_pairs, list | tuple) or not all(
        isinstance(pair, tuple) and len(pair) == 2 and callable(pair[1]) for pair in pred_fn_pairs
    ):
        raise TypeError(f"case: pred_fn_pairs must be a list of (predicate, function) tuples, not {pred_fn_pairs!r}")
    if not (default is None or callable(default)):
        raise TypeError(f"case: default must be a function, not {default!r}")
    if not pred_fn_pairs and default is None:
        raise ValueError("case needs a pair or a default")
    holds = [_as_scalar(predicate, "case: a predicate") for predicate, _ in pred_fn_pairs]
    if wrong := [predicate.dtype for predicate in holds if not predicate.dtype.is_bool]:
        raise TypeError(f"case: a predicate must be a bool, not {wrong[0].name}")
    flags = cast(raw_ops.Pack(values=[*holds, True]), oprack.int32)
    count = raw_ops.Sum(input=flags, axis=0) - 1
    if exclusive:
        raw_ops.Assert(condition=count <= 1, data=["case: more than one predicate holds:", flags[:-1]])
    if default is None:
        raw_ops.Assert(condition=count >= 1, data=["case: no predicate holds, and there is no default"])
    branches = [branch for _, branch in pred_fn_pairs] + ([] if default is None else [default])
    result = switch_case(raw_ops.ArgMax(input=flags, dimension=0, output_type=oprack.int32), branches)
    return result[0] if not strict and type(result) in (list, tuple) and len(result) == 1 else result


@public()
def switch_case(
    branch_index: Like,
    branch_fns: Mapping[int, Branch] | Sequence[Branch] | Sequence[tuple[int, Branch]],
    default: Branch | None = None,
    name: Name = "switch_case",
) -> Any:
    """Call the function at an index, and return its result. An index out of range calls `default`, or else the last.

    `branch_fns` is a list of functions, or a dict or pairs whose keys are 0, 1 and so on.
    """
    items: list[Any] = list(branch_fns.items() if isinstance(branch_fns, Mapping) else branch_fns)
    pairs = list(enumerate(items)) if all(map(callable, items)) else items
    if not all(isinstance(pair, tuple) and len(pair) == 2 and callable(pair[1]) for pair in pairs):
        raise TypeError(f"switch_case: branch_fns must hold functions, or (index, function) pairs: {branch_fns!r}")
    if not pairs or sorted(key for key, _ in pairs) != list(range(len(pairs))):
        raise ValueError(f"switch_case: the indices must be 0, 1 and so on, not {[key for key, _ in pairs]}")
    branches = [*map(dict(pairs).__getitem__, range(len(pairs))), *([] if default is None else [default])]
    index = _as_scalar(branch_index, "switch_case: branch_index")
    if not index.dtype.is_integer:
        raise TypeError(f"switch_case: branch_index must be an integer, not {index.dtype.name}")
    if not _is_traced(index):
        return branches[int(index) if 0 <= int(index) < len(branches) else -1]()
    if index.dtype is not oprack.int32:  # A large index must not wrap around into the range.
        index = cast(
            raw_ops.Maximum(x=raw_ops.Minimum(x=cast(index, oprack.int64), y=len(branches)), y=-1), oprack.int32
        )
    return _stage_choice("switch_case", index, branches)


def _stage_choice(caller: str, selector: Tensor, branches: Sequence[Branch]) -> Any:
    label = f"{caller}: the result"

    def run(branch: Branch) -> NamedNests:
        return {label: structure.map_structure(_as_value, branch())}

    result = staging.stager().branch(selector, [functools.partial(run, branch) for branch in branches])[label]
    if isinstance(result, Conflict):
        raise result.error
    return result


@public()
def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Sequence[Any],
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    maximum_iterations: Like = None,
    name: Name = None,
) -> Any:
    """Replace `loop_vars` with `body(*loop_vars)` while `cond(*loop_vars)` holds, and return them.

    They are nests of tensors and composite tensors, which keep their structure and types. Their shapes may change.
    `shape_invariants`, a shape or a spec for each, says which sizes the body must not rely on.
    """
    if not callable(cond) or not callable(body):
        raise TypeError(f"while_loop: cond and body must be functions, not {cond!r} and {body!r}")
    if not isinstance(loop_vars, list | tuple) or not loop_vars:
        raise ValueError(f"while_loop: loop_vars must be a list or a tuple with at least one item, not {loop_vars!r}")
    initial = {"loop_vars": structure.map_structure(lambda x: x if staging.is_variable(x) else _as_value(x), loop_vars)}
    limit = None
    if maximum_iterations is not None:
        limit = _as_scalar(maximum_iterations, "while_loop: maximum_iterations")
        initial["count"] = oprack.constant(0, limit.dtype)

    def test(state: NamedNests) -> Tensor:
        verdict = _as_bool(_as_scalar(cond(*state["loop_vars"]), "while_loop: the result of cond"))
        return verdict if limit is None else (state["count"] < limit) & verdict

    def step(state: NamedNests) -> NamedNests:
        following = {"loop_vars": _next_state(body(*state["loop_vars"]), state["loop_vars"])}
        return following if limit is None else following | {"count": state["count"] + 1}

    state: NamedNests = initial
    if staging.is_tracing():
        state = staging.stager().loop(test, step, initial, {"loop_vars": _invariants(shape_invariants, loop_vars)})
    else:
        while test(state):
            state = step(state)
    return state["loop_vars"] if back_prop else without_gradient(state["loop_vars"])


def without_gradient(nest: Any) -> Any:
    return structure.map_structure(lambda x: x if x is None else oprack.stop_gradient(x), nest, expand_composites=True)


def _invariants(shape_invariants: Any, loop_vars: Sequence[Any]) -> Any:
    is_bare = len(loop_vars) == 1 and shape_invariants is not None and not structure.is_nested(shape_invariants)
    return [shape_invariants] if is_bare else shape_invariants


def _next_state(results: Any, before: Sequence[Any]) -> Any:
    """Return what the body gave, in the structure and the types of the loop variables."""
    olds, treedef = structure.flatten(before)
    for candidate in ([results], results) if len(before) == 1 else (results,):
        try:
            news = treedef.flatten_up_to(candidate)
        except ValueError:
            continue
        if not any(structure.is_nested(new) or (old is None) != (new is None) for old, new in zip(olds, news)):
            return treedef.unflatten(map(_next_value, range(len(olds)), olds, news))
    raise ValueError(f"while_loop: body must return {treedef}, like loop_vars, not {structure.flatten(results)[1]}")


def _next_value(position: int, old: Any, new: Any) -> Any:
    if new is old or not (isinstance(old, Tensor) or staging.is_variable(old)):
        return _as_value(new) if new is not old else new
    dtype = oprack.as_dtype(old.dtype)
    tensor = oprack.convert_to_tensor(new, dtype_hint=dtype)
    if tensor.dtype is not dtype:
        raise TypeError(f"while_loop: body turns loop variable {position} from {dtype.name} into {tensor.dtype.name}")
    return tensor


def _as_value(leaf: Any) -> Any:
    return leaf if leaf is None or structure.is_composite(leaf) else oprack.convert_to_tensor(leaf)


def _is_traced(tensor: Tensor) -> bool:
    return isinstance(tensor, SymbolicTensor) and staging.is_tracing()


def _as_bool(scalar: Tensor) -> Tensor:
    return scalar if scalar.dtype.is_bool else raw_ops.ToBool(input=scalar)


def _as_scalar(value: Like, what: str) -> Tensor:
    tensor = oprack.convert_to_tensor(value)
    if tensor.shape.num_elements() not in (None, 1):
        raise errors.InvalidArgumentError(f"{what} must be one value, but has shape {tensor.shape}")
    return tensor if tensor.shape.rank == 0 else raw_ops.Reshape(tensor=tensor, shape=oprack.constant([], oprack.int32))
