"""Datasets that gather elements into windows, or by key."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import oprack
from oprack import errors
from oprack.pack import box, require
from oprack.pack.process import raise_if_signal
from oprack_data.ops.definition import INPUT, META, TYPES, Arguments, dataset_op
from oprack_data.ops.interleaving import Interleave
from oprack_data.runtime.functions import Function
from oprack_data.runtime.packing import Element, Item
from oprack_data.runtime.pipeline import Cursor, Failure, Pipeline, Stage, State


class _Sliding(NamedTuple):
    span: int  # From a window's first element to its last.
    shift: int
    stride: int
    drops_remainder: bool


class Window(Stage):
    saved = ("buffer", "to_skip")

    def __init__(self, source: Pipeline, sliding: _Sliding) -> None:
        self.input, self.dtypes, self.sliding = source.open_as(), source.dtypes, sliding
        self.buffer: list[Element | Failure] = []
        self.to_skip = 0

    def pull(self, most: int) -> list[Item]:
        span, shift, stride, drops_remainder = self.sliding
        while len(self.buffer) < span:
            try:
                elements = self.pull_input(self.to_skip + span - len(self.buffer))
            except errors.CancelledError:
                raise
            except errors.OpError as error:
                raise_if_signal(error)
                elements = [Failure(error)]  # It keeps its place, and fails each window that holds it.
            if not elements:
                break
            self.buffer += elements[self.to_skip :]
            self.to_skip = max(self.to_skip - len(elements), 0)
        if len(self.buffer) < (span if drops_remainder else 1):
            return []
        window = self.buffer[::stride]
        self.to_skip = max(shift - len(self.buffer), 0)
        del self.buffer[:shift]
        for element in window:
            if isinstance(element, Failure):
                raise element.error
        columns = zip(self.dtypes, zip(*window))
        return [[box(Pipeline.of([dtype], [(array,) for array in column])) for dtype, column in columns]]


@dataset_op(
    f"WindowDataset({INPUT}, size: int64, shift: int64, stride: int64, drop_remainder: bool; {TYPES}, {META})",
    "Has sliding windows of its input: in each element, a small dataset for each component.",
)
def window(args: Arguments) -> Pipeline:
    source, drops = args.dataset(), args.flag("drop_remainder")
    size, shift, stride = (args.integer(name, 1) for name in ("size", "shift", "stride"))
    sliding, count = _Sliding((size - 1) * stride + 1, shift, stride, drops), source.cardinality
    windows = count if count < 0 else len(range(0, count - (sliding.span - 1 if drops else 0), shift))
    return Pipeline([oprack.variant] * len(source.dtypes), lambda: Window(source, sliding), windows)


def _key(key: int) -> Element:
    return [np.array(key, np.int64)]


class KeyedWindows(Stage):
    """Each element is a key and a window, as soon as that is full. At the end come the rest, by key."""

    saved = ("sizes",)

    def __init__(self, source: Pipeline, key_of: Function, size_of: Function) -> None:
        self.input, self.dtypes, self.key_of, self.size_of = source.open_as(), source.dtypes, key_of, size_of
        self.windows: dict[int, list[Element]] = {}
        self.sizes: dict[int, int] = {}
        self._leftovers: list[int] = []

    def pull(self, most: int) -> list[Item]:
        while keys := self.compute(self._add):
            if len(self.windows[key := keys[0]]) == self.sizes[key]:
                return self._release(key)
        self._leftovers = self._leftovers or sorted(self.windows, reverse=True)
        return self._release(self._leftovers.pop()) if self._leftovers else []

    def _add(self, element: Element) -> int:
        key: int = self.key_of.scalar(element)
        if key not in self.sizes:
            size = self.size_of.scalar(_key(key))
            require(size > 0, f"a window's size must be positive, but that of key {key} is {size}")
            self.sizes[key] = size
        self.windows.setdefault(key, []).append(element)
        return key

    def _release(self, key: int) -> list[Item]:
        del self.sizes[key]
        return [[*_key(key), box(Pipeline.of(self.dtypes, self.windows.pop(key)))]]

    def save(self) -> State:
        return super().save() | {"windows": {key: list(window) for key, window in self.windows.items()}}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.windows = state["windows"]


def _functions(*names: str) -> str:
    """Return the part of a signature with some functions and what each captured."""
    captures = ", ".join(f"{name}_func_other_arguments: *T{name}_func_other_arguments" for name in names)
    return f"{captures}; {', '.join(f'{name}_func: func' for name in names)}"


def _function(args: Arguments, name: str, takes: list[oprack.DType], gives: list[oprack.DType] | None) -> Function:
    return args.function(f"{name}_func", takes, gives, f"{name}_func_other_arguments")


@dataset_op(
    f"GroupByWindowDataset({INPUT}, {_functions('key', 'reduce', 'window_size')}, {TYPES}, {META})",
    "Gathers windows of elements with one key, and walks the dataset that reduce_func makes of each.",
)
def group_by_window(args: Arguments) -> Pipeline:
    source, dtypes = args.dataset(), args.dtypes
    key_of = _function(args, "key", list(source.dtypes), [oprack.int64])
    size_of = _function(args, "window_size", [oprack.int64], [oprack.int64])
    reduce = _function(args, "reduce", [oprack.int64, oprack.variant], [oprack.variant])

    def open_child(element: Element) -> Cursor:
        return reduce.pipeline(element, dtypes).open_as()

    return Pipeline(dtypes, lambda: Interleave(KeyedWindows(source, key_of, size_of), open_child, 1, oprack.int64.max))


class KeyedStates(Stage):
    saved = ("states",)

    def __init__(
        self, input: Cursor, key_of: Function, start: Function, step: Function, finish: Callable[[Element], Element]
    ) -> None:
        self.input, self.key_of, self.start, self.step, self.finish = input, key_of, start, step, finish
        self.states: dict[int, Element] = {}
        self._keys: list[int] = []

    def _add(self, element: Element) -> None:
        key = self.key_of.scalar(element)
        state = self.states[key] if key in self.states else self.start.within_range(_key(key))
        self.states[key] = self.step.within_range([*state, *element])

    def pull(self, most: int) -> list[Item]:
        while self.compute(self._add):
            pass
        self._keys = self._keys or sorted(self.states, reverse=True)
        return [self.finish(self.states.pop(self._keys.pop()))] if self._keys else []


@dataset_op(
    f"GroupByReducerDataset({INPUT}, {_functions('key', 'init', 'reduce', 'finalize')}, {TYPES})",
    "Folds the elements with each key into one, in the order of the keys.",
    stateful=True,
)
def group_by_reducer(args: Arguments) -> Pipeline:
    source = args.dataset()
    key_of = _function(args, "key", list(source.dtypes), [oprack.int64])
    start = _function(args, "init", [oprack.int64], None)
    if start.gives is None:  # Only a graph says what it returns before it is called.
        start(_key(0))
    state = start.gives or []
    step = _function(args, "reduce", [*state, *source.dtypes], state)
    finish = _function(args, "finalize", state, list(args.dtypes))
    return Pipeline(args.dtypes, lambda: KeyedStates(source.open_as(), key_of, start, step, finish.within_range))
