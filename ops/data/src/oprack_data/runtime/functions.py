"""Calls the function in a dataset op's attr, on elements."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import oprack
from oprack import DType, Tensor, errors
from oprack.pack import current_file_access, require, restrict_file_access
from oprack.pack.runtime import adopt, array_of, flatten
from oprack_data.runtime.packing import Element
from oprack_data.runtime.pipeline import Pipeline, pipeline_in
from oprack_graph.ir import GraphFunction


class Function:
    """A function with the tensors that it captured. It takes arrays of the types `takes`, and gives `gives`."""

    def __init__(
        self,
        name: str,
        function: Callable[..., Any],
        captures: Sequence[Tensor],
        takes: Sequence[DType],
        gives: Sequence[DType] | None,
    ) -> None:
        require(callable(function), f"{name} must be a function, not {function!r}")
        self.name, self.function, self.captures, self.takes = name, function, list(captures), takes
        self.gives = None if gives is None else list(gives)
        self._run: Callable[[list[Tensor]], Sequence[Tensor]] = self._call_python
        if isinstance(function, GraphFunction):
            given, taken = [*takes, *(x.dtype for x in captures)], [value.dtype for value in function.inputs]
            require(given == taken, f"{name} takes {taken}, but would get {given}")
            self._require_results([value.dtype for value in function.outputs])
            self._run = function.run
        # It runs later and on other threads, where a loaded model's limits must still hold.
        self._allows = current_file_access()

    @property
    def has_effects(self) -> bool:
        return not isinstance(self.function, GraphFunction) or self.function.has_effects

    def __call__(self, element: Element) -> Element:
        inputs = [*map(adopt, element, self.takes), *self.captures]
        if self._allows is None:
            return [*map(array_of, self._run(inputs))]
        with restrict_file_access(self._allows):
            return [*map(array_of, self._run(inputs))]

    def within_range(self, element: Element) -> Element:
        """Call it where an `OutOfRangeError` would be mistaken for the end of the data."""
        try:
            return self(element)
        except errors.OutOfRangeError as error:
            raise errors.InvalidArgumentError(f"{self.name} raised OutOfRangeError: {error}") from error

    def scalar(self, element: Element) -> Any:
        (result,) = self.within_range(element)
        require(not result.ndim, f"{self.name} must return a scalar, not shape {list(result.shape)}")
        return result.item()

    def pipeline(self, element: Element, dtypes: Sequence[DType]) -> Pipeline:
        pipeline = pipeline_in(self.within_range(element)[0], f"the result of {self.name}")
        require(list(pipeline.dtypes) == list(dtypes), f"{self.name} returned {pipeline}, not one of {list(dtypes)}")
        return pipeline

    def _call_python(self, inputs: list[Tensor]) -> Sequence[Tensor]:
        results = [oprack.convert_to_tensor(x) for x in flatten(self.function(*inputs)) if x is not None]
        self._require_results([result.dtype for result in results])
        return results

    def _require_results(self, dtypes: list[DType]) -> None:
        if self.gives is None:
            self.gives = dtypes
        if dtypes != self.gives:
            raise errors.InvalidArgumentError(f"{self.name} returns {dtypes}, but {self.gives} was declared")
