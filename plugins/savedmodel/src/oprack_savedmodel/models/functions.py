"""TensorFlow 2's saved functions, which are called as their Python originals were."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from oprack import Tensor, TensorSpec, errors
from oprack.pack.process import cached_property
from oprack.pack.tracking import Trackable
from oprack_graph.ir import GraphFunction
from oprack_savedmodel.formats.schema import Message
from oprack_savedmodel.formats.structures import decode_structure, specs_of
from oprack_savedmodel.models.arguments import ArgumentError, as_input
from oprack_savedmodel.models.matching import Pattern, python_signature
from oprack_savedmodel.models.signature import Signature
from oprack_savedmodel.translation.access import FileAccess


class Trace(Signature):
    """One graph of a function. It takes the function's arguments, or the flat tensors, which `keywords` name."""

    def __init__(
        self,
        name: str,
        saved: Message,
        spec: Message,
        translate: Callable[[], GraphFunction],
        access: FileAccess,
        keywords: Sequence[str] = (),
        defaults: Mapping[str, Any] | None = None,
    ) -> None:
        arguments = decode_structure(saved.canonicalized_input_signature)
        if not (isinstance(arguments, tuple) and [*map(type, arguments)] in ([tuple, dict], [list, dict])):
            raise errors.DataLossError(f"the function {name} has no record of its arguments")
        specs = specs_of(arguments)
        names = keywords or [spec.name or "" for spec in specs]
        if len({*names} - {""}) != len(specs):
            names = [f"args_{at}" for at in range(len(specs))]
        outputs = decode_structure(saved.output_signature)
        super().__init__(name, dict(zip(names, specs)), outputs, translate, access, defaults)
        self.structured_input_signature = args, kwargs = arguments
        self._spec = spec
        self._is_flat = all(isinstance(item, TensorSpec) for item in (*args, *kwargs.values()))
        if self._is_flat:
            for key, own in zip(sorted(kwargs), names[len(args) :]):
                self._aliases |= {key: own, kwargs[key].name or key: own}

    @cached_property
    def __signature__(self) -> inspect.Signature:
        return python_signature(self._spec)

    @cached_property
    def _pattern(self) -> Pattern:
        return Pattern(self.name, self.__signature__, *self.structured_input_signature)

    def _flat_inputs(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Tensor]:
        ways = [super()._flat_inputs, self._structured_inputs]
        first, second = ways if self._is_flat else reversed(ways)
        try:
            return first(args, kwargs)
        except ArgumentError as error:
            try:
                return second(args, kwargs)
            except ArgumentError:
                raise error from None

    def _structured_inputs(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Tensor]:
        try:
            tensors = self._pattern.match(args, kwargs, exact=False, is_bound=True)
        except ArgumentError as error:
            raise ArgumentError(f"{self.name}{self._pattern}: {error.message}") from None
        return [as_input(tensor, None, self.name) for tensor in tensors]


class RestoredFunction(Trackable):
    """Runs the saved trace that fits its arguments. It cannot be traced again."""

    def __init__(self, name: str, spec: Message, traces: Callable[[], list[Trace]]) -> None:
        self.__name__ = name
        self._spec = spec
        self._load_traces = traces

    @cached_property
    def concrete_functions(self) -> list[Trace]:
        return self._load_traces()

    @property
    def input_signature(self) -> Any:
        return decode_structure(self._spec.input_signature)

    @cached_property
    def __signature__(self) -> inspect.Signature:
        return python_signature(self._spec)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        trace, tensors = self._choose(args, kwargs)
        return trace._run(trace.graph_function, [as_input(tensor, None, self.__name__) for tensor in tensors])

    def get_concrete_function(self, /, *args: Any, **kwargs: Any) -> Trace:
        """Return the trace for these tensors or specs."""
        if not args and not kwargs and len(self.concrete_functions) == 1:
            return self.concrete_functions[0]
        return self._choose(args, kwargs)[0]

    def _choose(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[Trace, list[Tensor]]:
        # A trace that takes the arguments as they are goes before one that has to convert them.
        for exact in (True, False)[len(self.concrete_functions) == 1 :]:
            reasons = []
            for trace in self.concrete_functions:
                try:
                    return trace, trace._pattern.match(args, kwargs, exact)
                except ArgumentError as error:
                    reasons.append(f"\n  {trace._pattern}: {error.message}")
        raise ArgumentError(
            f"{self.__name__} was not saved for these arguments. It takes:{''.join(reasons) or ' none'}"
        )

    def __repr__(self) -> str:
        return f"<saved function {self.__name__}{self.__signature__}>"
