"""Ops that make iterators, step them, and save their positions."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from typing import Any

import oprack
from oprack import DType, errors, raw_ops
from oprack.pack import Array, Checked, Op, Trait, box, define, require, together
from oprack.pack.runtime import Call, adopt, array_of
from oprack_data.ops.definition import TYPES, require_described
from oprack_data.runtime.functions import Function
from oprack_data.runtime.iterator import IteratorState, Shape, require_shapes
from oprack_data.runtime.packing import Element
from oprack_data.runtime.pipeline import pipeline_in

Types = Sequence[DType]
Shapes = Sequence[Shape]

_named: dict[tuple[str, str], IteratorState] = {}
_one_shots: weakref.WeakKeyDictionary[Callable[..., Any], IteratorState] = weakref.WeakKeyDictionary()


def runs_pipeline(signature: str, doc: str) -> Op:
    """Define an op that may run a pipeline's functions, and so read or write any variable."""
    op = define(signature, doc, stateful=True)
    op.declare(Trait.RUNS_FUNCTIONS)
    op.not_differentiable()
    return op


def makes_iterator(signature: str, doc: str) -> Op:
    op = define(signature, doc, stateful=True)
    op.declare(Trait.MAKES_HANDLES)
    return op


def check_handle(call: Call) -> tuple[()]:
    require_described(call)
    return ()


def check_element(call: Call, output_shapes: Shapes) -> Checked:
    require_described(call)
    return Checked(list(output_shapes))


anonymous = together(
    makes_iterator(f"AnonymousIterator(; {TYPES}) -> handle: resource", "Makes an iterator with no dataset."),
    makes_iterator(f"AnonymousIteratorV3(; {TYPES}) -> handle: resource", "The same as AnonymousIterator."),
)
anonymous.check(check_handle)
anonymous.kernel(lambda output_types, output_shapes: box(IteratorState(output_types, output_shapes)))

with_deleter = makes_iterator(
    f"AnonymousIteratorV2(; {TYPES}) -> handle: resource, deleter: variant",
    "Like AnonymousIterator, with a token for DeleteIterator.",
)
with_deleter.check(lambda call: Checked(check_handle(call), ()))
with_deleter.kernel(lambda output_types, output_shapes: (box(IteratorState(output_types, output_shapes)), box(None)))

_SHARED = f"(; shared_name: string, container: string, {TYPES}) -> handle: resource"
shared = together(
    makes_iterator("Iterator" + _SHARED, "Returns the iterator with a name, making it if need be."),
    makes_iterator("IteratorV2" + _SHARED, "The same as Iterator."),
)
shared.check(check_handle)


@shared.kernel
def shared_kernel(shared_name: str, container: str, output_types: Types, output_shapes: Shapes) -> Array:
    new = IteratorState(output_types, output_shapes)
    state = _named.setdefault((container, shared_name), new) if shared_name else new
    require(state.dtypes == new.dtypes, f"shared_name {shared_name!r} belongs to {state}, and cannot also be {new}")
    return box(state)


one_shot = runs_pipeline(
    f"OneShotIterator(; dataset_factory: func, {TYPES}, container: string = '', shared_name: string = '')"
    " -> handle: resource",
    "Returns the one iterator over the dataset that a function makes.",
)
one_shot.check(check_handle)


@one_shot.kernel
def one_shot_kernel(dataset_factory: Callable[..., Any], output_types: Types, output_shapes: Shapes) -> Array:
    factory = Function("dataset_factory", dataset_factory, (), (), [oprack.variant])
    if dataset_factory not in _one_shots:
        state = IteratorState(output_types, output_shapes)
        state.start(factory.pipeline((), output_types))
        _one_shots.setdefault(dataset_factory, state)
    return box(_one_shots[dataset_factory])


make = runs_pipeline("MakeIterator(dataset: variant, iterator: resource)", "Starts an iterator on a new pass.")
make.kernel(lambda dataset, iterator: IteratorState.of(iterator).start(pipeline_in(dataset, "dataset")))

delete = runs_pipeline("DeleteIterator(handle: resource, deleter: variant)", "Ends an iterator's pass, for good.")
delete.kernel(lambda handle: IteratorState.of(handle).destroy())


def _next(iterator: Array, dtypes: Types, shapes: Shapes) -> Element | None:
    state = IteratorState.of(iterator)
    if state.dtypes != list(dtypes):
        raise errors.InvalidArgumentError(f"output_types is {list(dtypes)}, which does not suit {state}")
    element = state.next()
    return element if element is None or shapes == state.shapes else require_shapes(element, shapes)


_NEXT = f"(iterator: resource; {TYPES}) -> components: *output_types"
get_next = together(
    runs_pipeline("IteratorGetNext" + _NEXT, "Returns the next element; at the end, raises OutOfRangeError."),
    runs_pipeline("IteratorGetNextSync" + _NEXT, "The same as IteratorGetNext."),
)
get_next.check(check_element)


@get_next.kernel(widen=False)
def get_next_kernel(iterator: Array, output_types: Types, output_shapes: Shapes) -> list[Array]:
    if (element := _next(iterator, output_types, output_shapes)) is None:
        raise errors.OutOfRangeError("End of sequence")
    return list(element)


get_optional = runs_pipeline(
    f"IteratorGetNextAsOptional(iterator: resource; {TYPES}) -> optional: variant",
    "Returns an optional with the next element; at the end, an empty one.",
)
get_optional.check(check_handle)


@get_optional.kernel
def get_optional_kernel(iterator: Array, output_types: Types, output_shapes: Shapes) -> Array:
    if (element := _next(iterator, output_types, output_shapes)) is None:
        return array_of(raw_ops.OptionalNone())
    return array_of(raw_ops.OptionalFromValue(components=list(map(adopt, element, output_types))))


serialize = runs_pipeline(
    "SerializeIterator(resource_handle: resource; external_state_policy: int = 0) -> serialized: variant",
    "Returns an iterator's position, with the elements in its buffers.",
)
serialize.check(lambda: (1,))
serialize.kernel(lambda resource_handle: box(IteratorState.of(resource_handle).save()).reshape(1))

deserialize = runs_pipeline(
    "DeserializeIterator(resource_handle: resource, serialized: variant)", "Moves an iterator to a saved position."
)


@deserialize.kernel
def deserialize_kernel(resource_handle: Array, serialized: Array) -> None:
    require(serialized.size == 1 and isinstance(serialized.item(), bytes), "serialized is not from SerializeIterator")
    IteratorState.of(resource_handle).restore(serialized.item())
