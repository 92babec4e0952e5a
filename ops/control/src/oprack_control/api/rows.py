"""Functions that run over the rows of tensors: `map_fn`, `vectorized_map`, `scan` and the folds."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import oprack
from oprack import Tensor, TensorShape, raw_ops
from oprack.pack import staging, structure
from oprack.pack.api import Name, Size, public, size_along, with_shape
from oprack.pack.structure import BatchableTypeSpec, TensorSpec, TypeSpec
from oprack_control.api.control_flow import while_loop, without_gradient
from oprack_control.api.tensor_array import TensorArray

Function = Callable[..., Any]
_Spec = TypeVar("_Spec", bound=TypeSpec)


class _Rows:
    """The rows of a nest of tensors or composite tensors, which all have the same number."""

    def __init__(self, caller: str, fn: Function, elems: Any) -> None:
        if not callable(fn):
            raise TypeError(f"{caller}: fn must be a function, not {fn!r}")
        leaves, self.treedef = structure.flatten(elems)
        if not leaves:
            raise ValueError(f"{caller}: elems must hold at least one tensor")
        values = [x if structure.is_composite(x) else oprack.convert_to_tensor(x) for x in leaves]
        specs = [_batchable(caller, structure.type_spec_from_value(value)) for value in values]
        if any(value.shape.rank == 0 for value in values):
            raise ValueError(f"{caller}: elems must have rows, but holds a scalar; a Python list counts as a nest")
        self.specs = [spec.unbatch() for spec in specs]
        lists = [spec.to_batched_tensor_list(value) for spec, value in zip(specs, values)]
        if len(counts := {value.shape[0] for value in values} - {None}) > 1:
            raise ValueError(f"{caller}: all of elems must have the same number of rows, not {sorted(counts)}")
        self.known_count = next(iter(counts), None)
        self.count: Size = size_along(lists[0][0], 0) if self.known_count is None else self.known_count
        for value, tensors in zip(values, lists) if len(values) > 1 else ():
            if value.shape[0] is None:
                is_equal = raw_ops.Equal(x=size_along(tensors[0], 0), y=self.count)
                raw_ops.Assert(condition=is_equal, data=[f"{caller}: all of elems must have the same number of rows"])
        self._arrays = [[TensorArray(x.dtype, 0).unstack(x) for x in tensors] for tensors in lists]

    def at(self, index: Size) -> Any:
        lists = [[array.read(index) for array in arrays] for arrays in self._arrays]
        return self.treedef.unflatten(spec.from_tensor_list(tensors) for spec, tensors in zip(self.specs, lists))


class _Results:
    """Collects one nest for each row, and stacks them. The loop carries the arrays.

    With None for `signature`, the results are of the same kinds as the rows, in any shapes.
    """

    def __init__(self, caller: str, signature: Any, rows: _Rows, infer_shape: bool) -> None:
        self._caller, self._rows = caller, rows
        self._is_inferred = signature is None
        self._shapes: dict[int, TensorShape] = {}  # What the results so far have in common, if that is to be inferred.
        if signature is None:
            signature = rows.treedef.unflatten(_reshaped(spec, TensorShape(None)) for spec in rows.specs)
        leaves, self._treedef = structure.flatten(signature)
        self._specs = [_batchable(caller, x if isinstance(x, TypeSpec) else TensorSpec(None, x)) for x in leaves]
        self.empty = [
            [
                TensorArray(part.dtype, rows.count, infer_shape=infer_shape, element_shape=part.shape)
                for part in spec.tensor_list_specs
            ]
            for spec in self._specs
        ]

    def written(self, arrays: Sequence[Sequence[TensorArray]], index: Size, result: Any) -> list[list[TensorArray]]:
        values = self._treedef.flatten_up_to(result, name=f"{self._caller}: the result of fn")
        for at, value in enumerate(values if self._is_inferred else ()):
            if isinstance(value, Tensor) or structure.is_composite(value):
                self._shapes[at] = value.shape.most_specific_compatible_shape(self._shapes.get(at, value.shape))
        return [
            [array.write(index, x) for array, x in zip(own, self._encode(spec, value))]
            for own, spec, value in zip(arrays, self._specs, values)
        ]

    def _encode(self, spec: TypeSpec, value: Any) -> list[Tensor]:
        if isinstance(spec, TensorSpec) and not structure.is_composite(value):
            value = oprack.convert_to_tensor(value, dtype_hint=spec.dtype)
        if not spec.is_compatible_with(value):
            found = structure.type_spec_from_value(value)
            raise _SignatureError(f"{self._caller}: fn must return {spec}, not {found}; see fn_output_signature")
        return spec.to_tensor_list(value)

    def stacked(self, arrays: Sequence[Sequence[TensorArray]]) -> Any:
        count = self._rows.known_count
        lists = [[array.stack() for array in own] for own in arrays]
        lists = [[with_shape(x, TensorShape([count]).concatenate(x.shape[1:]) or None) for x in xs] for xs in lists]
        return self._treedef.unflatten(
            tensors[0] if isinstance(spec, TensorSpec) else self._found(at).batch(count).from_tensor_list(tensors)
            for at, (spec, tensors) in enumerate(zip(self._specs, lists))
        )

    def _found(self, at: int) -> BatchableTypeSpec:
        """Return a composite result's spec. Rows that happen to be of one length are still ragged."""
        if at not in self._shapes:
            return _batchable(self._caller, self._rows.specs[at]) if self._is_inferred else self._specs[at]
        shape = self._shapes[at]
        return _reshaped(self._specs[at], TensorShape([None]).concatenate(shape[1:]) if shape.rank else shape)


class _SignatureError(oprack.errors.InvalidArgumentError, ValueError):
    """TensorFlow raises one class eagerly, and the other while tracing."""


def _batchable(caller: str, spec: TypeSpec) -> BatchableTypeSpec:
    if not isinstance(spec, BatchableTypeSpec):
        raise TypeError(f"{caller}: values of {spec} cannot be split into rows or stacked")
    return spec


def _without_shape(spec: TypeSpec) -> TypeSpec:
    return TensorSpec(None, spec.dtype) if isinstance(spec, TensorSpec) else spec


def _reshaped(spec: _Spec, shape: TensorShape) -> _Spec:
    return spec.deserialize([shape if isinstance(part, TensorShape) else part for part in spec.serialize()])


def _loop(start: Size, stop: Size, step: Callable[[Size, Any], Any], state: Any) -> Any:
    """Replace `state` with `step(index, state)` for each index from `start` up to `stop`."""
    if staging.is_tracing():
        return while_loop(lambda i, _: i < stop, lambda i, state: (i + 1, step(i, state)), (start, state))[1]
    for index in range(start, stop):
        state = step(index, state)
    return state


def _map(caller: str, fn: Function, rows: _Rows, signature: Any, infer_shape: bool, first: Sequence[Any] = ()) -> Any:
    results = _Results(caller, signature, rows, infer_shape)
    arrays = results.written(results.empty, 0, *first) if first else results.empty
    return results.stacked(_loop(len(first), rows.count, lambda i, xs: results.written(xs, i, fn(rows.at(i))), arrays))


def _converted(fn: Function) -> Function:
    return staging.converted(fn) if staging.is_tracing() else fn


@public()
def map_fn(
    fn: Function,
    elems: Any,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    name: Name = None,
    fn_output_signature: Any = None,
) -> Any:
    """Call `fn` on each row of `elems`, a tensor or a nest of them, and stack the results.

    Ragged and sparse tensors have rows too. If `fn` returns another structure or type than it takes,
    `fn_output_signature` (or `dtype`) must give a dtype or a spec for each result.
    """
    rows = _Rows("map_fn", fn, elems)
    signature = dtype if fn_output_signature is None else fn_output_signature
    result = _map("map_fn", _converted(fn), rows, signature, infer_shape)
    return result if back_prop else without_gradient(result)


@public()
def vectorized_map(fn: Function, elems: Any, fallback_to_while_loop: bool = True, warn: bool = True) -> Any:
    """Call `fn` on each row of `elems`, a tensor or a nest of them, and stack the results, whatever their types.

    A tensor with one row is repeated to match the others. The rows are computed one after another, in a loop.
    """
    rows = _Rows("vectorized_map", fn, _broadcast_rows(elems))
    if not staging.is_tracing() and rows.count:
        first = fn(rows.at(0))
        return _map("vectorized_map", fn, rows, structure.map_structure(_spec_of_result, first), True, [first])
    trace = oprack.function(fn).get_concrete_function(rows.treedef.unflatten(rows.specs))
    signature = structure.map_structure(lambda spec: spec or _spec_of_result(None), trace.structured_outputs)
    return _map("vectorized_map", trace, rows, signature, True)


def _spec_of_result(value: Any) -> TypeSpec:
    is_dense = value is not None and (isinstance(value, oprack.IndexedSlices) or not structure.is_composite(value))
    return structure.type_spec_from_value(oprack.convert_to_tensor(value) if is_dense else value)


def _broadcast_rows(elems: Any) -> Any:
    leaves, treedef = structure.flatten(elems)
    values = [x if structure.is_composite(x) else oprack.convert_to_tensor(x) for x in leaves]
    dense = [at for at, x in enumerate(values) if isinstance(x, Tensor) and x.shape.rank != 0]
    if len(dense) < 2 or not any(values[at].shape[0] in (1, None) for at in dense):
        return treedef.unflatten(values)
    shapes = {at: raw_ops.Shape(input=values[at]) for at in dense}
    count = oprack.constant([1])
    for shape in shapes.values():
        count = raw_ops.BroadcastArgs(s0=count, s1=shape[:1])
    known = next((values[at].shape[0] for at in dense if values[at].shape[0] not in (1, None)), None)
    for at, shape in shapes.items():
        repeated = raw_ops.BroadcastTo(input=values[at], shape=raw_ops.ConcatV2(values=[count, shape[1:]], axis=0))
        values[at] = with_shape(repeated, TensorShape([known]).concatenate(values[at].shape[1:]) or None)
    return treedef.unflatten(values)


def _start(caller: str, rows: _Rows, initializer: Any, reverse: bool) -> tuple[Callable[[Size], Size], int, Any]:
    """Return the row for each step, the first step that is left to take, and the accumulator before it."""

    def place(step: Size) -> Size:
        return rows.count - 1 - step if reverse else step

    if initializer is not None:
        return place, 0, structure.map_structure(_as_value, initializer)
    if rows.known_count == 0:
        raise oprack.errors.InvalidArgumentError(f"{caller}: elems has no rows, so it needs an initializer")
    return place, 1, rows.at(place(0))


def _as_value(leaf: Any) -> Any:
    return leaf if structure.is_composite(leaf) else oprack.convert_to_tensor(leaf)


@public()
def scan(
    fn: Function,
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    reverse: bool = False,
    name: Name = None,
) -> Any:
    """Compute `a = fn(a, row)` for each row of `elems`, and return all the values of `a`, stacked.

    `a` starts as `initializer`, or else as the first row. With `reverse`, the rows are taken from the last.
    """
    rows, fn = _Rows("scan", fn, elems), _converted(fn)
    place, start, accumulator = _start("scan", rows, initializer, reverse)
    specs = structure.map_structure(structure.type_spec_from_value, accumulator)
    results = _Results(
        "scan", specs if rows.known_count == 0 else structure.map_structure(_without_shape, specs), rows, infer_shape
    )
    arrays = results.written(results.empty, place(0), accumulator) if start else results.empty

    def step(index: Size, state: Any) -> Any:
        following = fn(state[0], rows.at(place(index)))
        return following, results.written(state[1], place(index), following)

    result = results.stacked(_loop(start, rows.count, step, (accumulator, arrays))[1])
    return result if back_prop else without_gradient(result)


def _fold(caller: str, fn: Function, elems: Any, initializer: Any, back_prop: bool, reverse: bool) -> Any:
    rows, fn = _Rows(caller, fn, elems), _converted(fn)
    place, start, accumulator = _start(caller, rows, initializer, reverse)
    result = _loop(start, rows.count, lambda index, a: fn(a, rows.at(place(index))), accumulator)
    result = structure.map_structure(_as_value, result)
    return result if back_prop else without_gradient(result)


@public()
def foldl(
    fn: Function,
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: Name = None,
) -> Any:
    """Compute `a = fn(a, row)` for each row of `elems`, and return the last `a`.

    `a` starts as `initializer`, or else as the first row.
    """
    return _fold("foldl", fn, elems, initializer, back_prop, reverse=False)


@public()
def foldr(
    fn: Function,
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: Name = None,
) -> Any:
    """Compute `a = fn(a, row)` for each row of `elems` from the last to the first, and return the final `a`.

    `a` starts as `initializer`, or else as the last row.
    """
    return _fold("foldr", fn, elems, initializer, back_prop, reverse=True)
