"""`function`: a Python function that runs as a graph, traced once for each kind of arguments."""

from __future__ import annotations

import functools
import inspect
import threading
import weakref
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from types import MethodType
from typing import Any

from oprack import IndexedSlices, Tensor
from oprack.pack import export
from oprack.pack.runtime import flatten, map_leaves
from oprack_graph.frontend.arguments import SlicesSpec, as_spec, conform, key_of
from oprack_graph.frontend.spec import TensorSpec
from oprack_graph.frontend.structure import join, split
from oprack_graph.frontend.tensor import shape_of
from oprack_graph.frontend.tracer import Tracer

MAX_TRACES = 128  # For each function. The least recently used one goes first.


@export("function")
def function(
    func: Callable[..., Any] | None = None,
    input_signature: Sequence[Any] | None = None,
    autograph: bool = True,
    jit_compile: bool | None = None,
    reduce_retracing: bool = False,
) -> Any:
    """Decorate a function or a method, so that it is traced into a graph and runs as one.

    It is traced for each combination of tensor types and shapes and of other arguments' values; with an
    `input_signature` of `TensorSpec`s, once. Python's `if` and `while` run while tracing: for tensors, use `cond` and
    `while_loop`. The other options are TensorFlow's, and change nothing.
    """
    if func is None:
        return functools.partial(function, input_signature=input_signature)
    return Function(func, input_signature)


class _Parameters:
    """Gives each call's arguments one form: a value for each parameter, in order."""

    def __init__(self, python_function: Callable[..., Any]) -> None:
        try:
            self.signature = inspect.signature(python_function)
        except ValueError:
            self.signature = inspect.signature(lambda *args, **kwargs: None)
        self.names = list(self.signature.parameters)
        is_plain = all(p.kind <= p.POSITIONAL_OR_KEYWORD for p in self.signature.parameters.values())
        self.positional = len(self.names) if is_plain else -1

    def values(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Sequence[Any]:
        if len(args) == self.positional and not kwargs:
            return args
        bound = self.signature.bind(*args, **kwargs)
        bound.apply_defaults()
        return tuple(bound.arguments.values())

    def bound(self, values: Sequence[Any]) -> inspect.BoundArguments:
        return inspect.BoundArguments(self.signature, OrderedDict(zip(self.names, values)))


class ConcreteFunction:
    """One trace. `graph_function` takes the tensors among the arguments, and returns those among the results."""

    def __init__(self, python_function: Callable[..., Any], parameters: _Parameters, values: Sequence[Any]) -> None:
        self.name = getattr(python_function, "__name__", type(python_function).__name__)
        self._parameters = parameters
        self._specs = [map_leaves(functools.partial(_named_spec, name), v) for name, v in zip(parameters.names, values)]
        with Tracer(self.name).tracing() as tracer:
            inputs: list[Tensor] = []

            def stand_in(leaf: Any) -> Any:
                if isinstance(leaf, SlicesSpec):
                    return IndexedSlices(*map(stand_in, leaf.parts))
                if not isinstance(leaf, TensorSpec):
                    return leaf
                inputs.append(tracer.parameter(leaf.dtype, shape_of(leaf), leaf.name or ""))  # type: ignore[arg-type]
                return inputs[-1]

            bound = parameters.bound(map_leaves(stand_in, self._specs))
            self._form, results = split(python_function(*bound.args, **bound.kwargs))
            outputs = [tracer.value_of(tensor) for tensor in results]
        self.graph_function = tracer.function(inputs, outputs)
        self._captures = tracer.captures  # Tensors of an enclosing trace, which are its last inputs.

    @property
    def structured_input_signature(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        bound = self._parameters.bound(self._specs)
        return bound.args, bound.kwargs

    @property
    def structured_outputs(self) -> Any:
        specs = iter([TensorSpec(value.shape, value.dtype) for value in self.graph_function.outputs])
        return map_leaves(lambda n: n and (next(specs) if n == 1 else tuple(next(specs) for _ in range(n))), self._form)

    @property
    def variables(self) -> tuple[Any, ...]:
        return tuple(self.graph_function.variables)

    @property
    def trainable_variables(self) -> tuple[Any, ...]:
        return tuple(variable for variable in self.variables if variable.trainable)

    @property
    def has_effects(self) -> bool:
        return self.graph_function.has_effects

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Arguments that were not tensors in the trace may be left out."""
        parameters = self._parameters
        tensors: list[Tensor] = []
        if len(args) == parameters.positional and not kwargs:
            given: dict[str, Any] = dict(zip(parameters.names, args))
        else:
            given = parameters.signature.bind_partial(*args, **kwargs).arguments
        for name, specs in zip(parameters.names, self._specs):
            if name in given:
                conform(specs, given[name], f"{self.name}: {name}", tensors)
            elif any(isinstance(leaf, TensorSpec | SlicesSpec) for leaf in flatten(specs)):
                default = parameters.signature.parameters[name].default
                if default is inspect.Parameter.empty:
                    raise TypeError(f"{self.name}: the argument {name} is missing")
                conform(specs, default, f"{self.name}: {name}", tensors)
        return self._call_flat(tensors)

    def _call_flat(self, tensors: list[Tensor]) -> Any:
        return join(self._form, self.graph_function.run(tensors + self._captures))

    def __repr__(self) -> str:
        return f"<concrete function {self.name}{self.structured_input_signature[0]}>"


def _named_spec(name: str, leaf: Any) -> Any:
    spec = as_spec(leaf)
    return TensorSpec.from_spec(spec, spec.name or name) if isinstance(spec, TensorSpec) else spec


class _Traces:
    """A function's cache. Each instance has its own for a method."""

    def __init__(self, python_function: Callable[..., Any]) -> None:
        self.parameters = _Parameters(python_function)
        self.by_key: OrderedDict[Hashable, ConcreteFunction] = OrderedDict()
        self.lock = threading.RLock()
        self.count = 0


class Function:
    def __init__(self, python_function: Callable[..., Any], input_signature: Sequence[Any] | None = None) -> None:
        if not callable(python_function):
            raise TypeError(f"function takes a callable, not {python_function!r}")
        if input_signature is not None and not (
            isinstance(input_signature, list | tuple) and all(type(x) is TensorSpec for x in flatten(input_signature))
        ):
            raise TypeError(f"input_signature must be a list of TensorSpecs, or of nests of them: {input_signature!r}")
        functools.update_wrapper(self, python_function, updated=())
        self.python_function = python_function
        self.input_signature = None if input_signature is None else tuple(input_signature)
        self._traces = _Traces(python_function)
        self._of_instances: dict[int, _Traces] = {}

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if self.input_signature is not None:
            return self._trace_for(None, ())(*args, **kwargs)
        values = self._traces.parameters.values(args, kwargs)
        tensors: list[Any] = []
        key = tuple([key_of(value, tensors) for value in values])
        for tensor in tensors:
            if type(tensor) is TensorSpec:
                raise TypeError("a TensorSpec is for get_concrete_function and input_signature; a call needs a tensor")
        return self._trace_for(key, values)._call_flat(tensors)

    def get_concrete_function(self, /, *args: Any, **kwargs: Any) -> ConcreteFunction:
        """Return the trace for these arguments, in which a `TensorSpec` may stand for a tensor."""
        if self.input_signature is not None:
            return self._trace_for(None, ())
        values = self._traces.parameters.values(args, kwargs)
        return self._trace_for(tuple([key_of(value, []) for value in values]), values)

    @property
    def concrete_functions(self) -> list[ConcreteFunction]:
        """The traces that it has now."""
        return list(self._traces.by_key.values())

    def experimental_get_tracing_count(self) -> int:
        return self._traces.count

    def _trace_for(self, key: Hashable, values: Sequence[Any]) -> ConcreteFunction:
        traces = self._traces
        try:
            traces.by_key.move_to_end(key)
            return traces.by_key[key]
        except KeyError:
            pass
        with traces.lock:
            trace = traces.by_key.get(key)
            if trace is None:
                trace = ConcreteFunction(self.python_function, traces.parameters, self._declared() or values)
                traces.count += 1
                if not trace._captures:  # With them, it is good only inside the trace that they belong to.
                    traces.by_key[key] = trace
                if len(traces.by_key) > MAX_TRACES:
                    traces.by_key.popitem(last=False)
            return trace

    def _declared(self) -> Sequence[Any]:
        try:
            return () if self.input_signature is None else self._traces.parameters.values(self.input_signature, {})
        except TypeError as error:
            raise TypeError(f"input_signature does not fit {self.python_function!r}: {error}") from None

    def __get__(self, instance: Any, owner: Any = None) -> Function:
        if instance is None or isinstance(self.python_function, MethodType):
            return self
        method = object.__new__(Function)
        vars(method).update(vars(self), python_function=MethodType(self.python_function, instance))
        method.__wrapped__ = method.python_function  # type: ignore[attr-defined]
        traces = self._of_instances.get(id(instance))
        if traces is None:
            weakref.finalize(instance, self._of_instances.pop, id(instance), None)
            traces = self._of_instances.setdefault(id(instance), _Traces(method.python_function))
        method._traces = traces
        return method

    def __repr__(self) -> str:
        return f"<oprack.function of {self.python_function!r}>"
