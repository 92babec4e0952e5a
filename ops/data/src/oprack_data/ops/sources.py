"""Datasets that start from tensors, numbers or functions."""

from __future__ import annotations

import oprack
from oprack import errors
from oprack.pack import require
from oprack.pack.process import is_from_signal
from oprack_data.ops.definition import META, TYPES, Arguments, dataset_op
from oprack_data.runtime.functions import Function
from oprack_data.runtime.packing import Element, Item, Rows, Scalars
from oprack_data.runtime.pipeline import INFINITE, Cursor, Listed, Pipeline, State

_COMPONENTS = "components: *Toutput_types; output_shapes: list[shape]"


@dataset_op(f"TensorDataset({_COMPONENTS}, {META})", "Has one element: the components.", stateful=True)
def tensor(args: Arguments) -> Pipeline:
    return Pipeline.of(args.dtypes, [args["components"]])


@dataset_op(
    f"TensorSliceDataset({_COMPONENTS}, is_files: bool = False, {META}, replicate_on_split: bool = False)",
    "Has an element for each row of the components.",
    stateful=True,
)
def slices(args: Arguments) -> Pipeline:
    columns = args["components"]
    rows = range(row_count(columns))
    return Pipeline(args.dtypes, lambda: Listed(rows), len(rows), Rows(columns))


def row_count(columns: Element) -> int:
    shapes = [list(column.shape) for column in columns]
    require(shapes and all(shapes), f"each component needs at least one axis, but their shapes are {shapes}")
    require(len({shape[0] for shape in shapes}) == 1, f"the components' first sizes must be equal: {shapes}")
    return shapes[0][0]


@dataset_op(
    f"ListDataset(tensors: *Tinput_types; {TYPES}, {META})",
    "Has the elements whose components are listed one after another.",
    stateful=True,
)
def listed(args: Arguments) -> Pipeline:
    tensors, width = args["tensors"], len(args.dtypes)
    require(
        width and list(args["Tinput_types"]) == list(args.dtypes) * (len(tensors) // width),
        "the types of tensors must be output_types, once for each element",
    )
    return Pipeline.of(args.dtypes, [tensors[at : at + width] for at in range(0, len(tensors), width)])


@dataset_op(
    f"RangeDataset(start: int64, stop: int64, step: int64; {TYPES}, {META}, replicate_on_split: bool = False)",
    "Counts from start up to, but without, stop.",
    stateful=True,
)
def numbers(args: Arguments) -> Pipeline:
    start, stop, step = map(args.integer, ("start", "stop", "step"))
    require(step, "step must not be 0")
    require(len(args.dtypes) == 1, f"output_types must hold one type, not {list(args.dtypes)}")
    (dtype,) = args.dtypes
    require(dtype.is_integer or dtype.is_floating, f"a range cannot be of {dtype}")
    values = range(start, stop, step)
    if values and dtype.is_integer:
        low, high = sorted([values[0], values[-1]])
        require(dtype.min <= low and high <= dtype.max, f"{dtype} cannot hold the numbers from {low} to {high}")
    count = max(-((start - stop) // step), 0)
    is_endless = count >= oprack.int64.max or (stop, step) == (oprack.int64.max, 1)  # As `enumerate` asks for.
    return Pipeline([dtype], lambda: Listed(values), INFINITE if is_endless else count, Scalars(dtype))


class Generated(Cursor):
    def __init__(self, start: Function, step: Function, finish: Function) -> None:
        self.start, self.step, self.finish = start, step, finish
        self.state: Element | None = None
        self.ended = self.was_interrupted = False

    def pull(self, most: int) -> list[Item]:
        if self.ended:
            return []
        if self.state is None:
            self.state = self.start(())
            self.step.takes = self.finish.takes = self.start.gives or ()
        try:
            element = self.step(self.state)
        except BaseException as error:
            if is_from_signal(error):
                self.was_interrupted = True
                raise
            if not isinstance(error, errors.OutOfRangeError):
                raise
            self.close()
            if self.was_interrupted:  # An exception ends a Python generator, which then looks used up.
                raise errors.AbortedError("a signal ended the generator early; make a new iterator") from None
            return []
        self.was_interrupted = False
        return [element]

    def close(self) -> None:
        state, self.state, self.ended = self.state, None, True
        if state is not None:
            self.finish(state)

    def save(self) -> State:
        raise errors.FailedPreconditionError("the position of a generator is inside Python, and cannot be saved")


@dataset_op(
    "GeneratorDataset(init_func_other_args: *Tinit_func_args, next_func_other_args: *Tnext_func_args,"
    " finalize_func_other_args: *Tfinalize_func_args; init_func: func, next_func: func, finalize_func: func,"
    f" {TYPES}, {META})",
    "Calls next_func on the result of init_func until it raises OutOfRangeError, and then finalize_func.",
    stateful=True,
)
def generated(args: Arguments) -> Pipeline:
    start = args.function("init_func", (), None, "init_func_other_args")
    step = args.function("next_func", start.gives or (), args.dtypes, "next_func_other_args")
    finish = args.function("finalize_func", start.gives or (), None, "finalize_func_other_args")
    return Pipeline(args.dtypes, lambda: Generated(start, step, finish))
