"""The object inside an iterator's handle."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Sequence
from typing import TypeAlias

from oprack import DType, errors
from oprack.pack import Array, require
from oprack.pack.process import is_from_signal, when_dropped
from oprack_data.runtime.encoding import decode, encode
from oprack_data.runtime.packing import Element
from oprack_data.runtime.pipeline import Cursor, Pipeline

Shape: TypeAlias = tuple[int | None, ...] | None

_alive: set[weakref.ref[IteratorState]] = set()


def fits(shape: Sequence[int], declared: Shape) -> bool:
    if declared is None or shape == declared:
        return True
    return len(shape) == len(declared) and all(wanted in (None, size) for size, wanted in zip(shape, declared))


def require_shapes(element: Element, shapes: Sequence[Shape]) -> Element:
    """See that an element has the shapes that were declared, which graphs rely on."""
    for array, shape in zip(element, shapes):
        if array.shape != shape and not fits(array.shape, shape):
            raise errors.InvalidArgumentError(
                f"a component has shape {list(array.shape)}, but {list(shape or ())} was declared"
            )
    return element


class _Pass:
    """Holds the cursor apart from its iterator, so that it can be closed when that is gone."""

    cursor: Cursor | None = None  # None at the end.

    def replace(self, cursor: Cursor | None = None) -> None:
        old, self.cursor = self.cursor, cursor
        if old is not None:
            try:
                old.close()
            except BaseException as error:
                if is_from_signal(error):  # Or some of its threads would stay.
                    old.close()
                raise


class IteratorState:
    """A pass over a pipeline, which threads may share. When it is dropped, so are its workers and files."""

    def __init__(self, dtypes: Sequence[DType], shapes: Sequence[Shape]) -> None:
        self.dtypes, self.shapes = list(dtypes), shapes
        self._pipeline: Pipeline | None = None
        self._pass = _Pass()
        self._closer = when_dropped(self._pass.replace)
        self._lock = threading.Lock()
        _alive.add(weakref.ref(self, _alive.discard))

    @staticmethod
    def of(handle: Array) -> IteratorState:
        held = handle.item() if handle.size == 1 else None
        if not isinstance(held, IteratorState):
            raise errors.InvalidArgumentError("the handle does not hold one iterator")
        return held

    def start(self, pipeline: Pipeline) -> None:
        require(list(pipeline.dtypes) == self.dtypes, f"an iterator of {self.dtypes} cannot walk {pipeline}")
        with self._lock:
            self._pipeline = pipeline
            self._pass.replace(pipeline.open())

    def next(self) -> Element | None:
        """Return the next element, or None at the end."""
        with self._lock:
            pipeline = self._pipeline or self._refuse()
            if (cursor := self._pass.cursor) is None:
                return None
            if items := cursor.pull(1):
                return require_shapes(pipeline.packing.element(items[0]), self.shapes)
            self._pass.replace()
            return None

    def save(self) -> bytes:
        with self._lock:
            stages = (self._pipeline or self._refuse()).walk()
            # Workers carry on meanwhile, and one that starts a shuffle's next pass takes seeds that the cursor lacks.
            before, seeds = None, _seeds_of(stages)
            while seeds != before:
                cursor = self._pass.cursor and self._pass.cursor.save()
                before, seeds = seeds, _seeds_of(stages)
        return encode({"ops": _ops_of(stages), "cursor": cursor, "seeds": seeds})

    def restore(self, data: bytes) -> None:
        state = decode(data, "the iterator's saved position")
        with self._lock:
            pipeline = self._pipeline or self._refuse()
            stages = pipeline.walk()
            cursor = None
            try:
                if state["ops"] != _ops_of(stages):
                    raise errors.FailedPreconditionError(
                        f"the position was saved in a pipeline of {state['ops']}, and this one has {_ops_of(stages)}"
                    )
                if state["cursor"] is not None:
                    cursor = pipeline.open()
                    cursor.restore(state["cursor"])
                for seeds, saved in zip([stage.seeds for stage in stages if stage.seeds], state["seeds"]):
                    seeds.restore(saved)
            except (KeyError, TypeError) as error:
                raise errors.FailedPreconditionError(
                    f"the position was saved in another pipeline ({error!r})"
                ) from None
            self._pass.replace(cursor)

    def destroy(self) -> None:
        with self._lock:
            self._pipeline = None
            self._pass.replace()

    def _refuse(self) -> Pipeline:
        raise errors.FailedPreconditionError(
            "the iterator has no dataset: it was never given one, was deleted, or was in use on another thread when "
            "the process forked"
        )

    def __repr__(self) -> str:
        return f"<iterator of {self.dtypes}>"


def _ops_of(stages: Sequence[Pipeline]) -> list[str]:
    return [stage.recipe.op for stage in stages if stage.recipe]


def _seeds_of(stages: Sequence[Pipeline]) -> list[list[int]]:
    return [stage.seeds.save() for stage in stages if stage.seeds]


def _after_fork() -> None:
    for reference in list(_alive):
        if (state := reference()) is not None and state._lock.locked():
            state._lock, state._pipeline = threading.Lock(), None
            state._pass.cursor = None  # A thread that has vanished was inside it.


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
