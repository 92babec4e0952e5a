"""`function`: a Python function that runs as a graph, traced once for each kind of arguments."""

from __future__ import annotations

import functools
import os
import threading
import weakref
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from types import MethodType
from typing import Any

from oprack import Tensor, errors
from oprack.pack import export, structure
from oprack.pack.process import raise_if_signal
from oprack.pack.staging import converted, inlining, is_tracing
from oprack.pack.structure import TypeSpec
from oprack.pack.tracking import Trackable
from oprack_graph.frontend.arguments import Parameters, Pattern, key_of
from oprack_graph.frontend.concrete import ConcreteFunction

MAX_TRACES = 128  # For each function. The least recently used one goes first.

_runs_eagerly = False

# A lock for each trace that is being made, so that only the callers who need that one wait.
_in_progress: dict[tuple[_Traces, Hashable], threading.RLock] = {}
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_in_progress.clear)


@export("function")
def function(
    func: Callable[..., Any] | None = None,
    input_signature: Sequence[Any] | None = None,
    autograph: bool = True,
    jit_compile: bool | None = None,
    reduce_retracing: bool = False,
    experimental_implements: Any = None,
    experimental_autograph_options: Any = None,
    experimental_attributes: Any = None,
    experimental_relax_shapes: bool | None = None,
    experimental_compile: bool | None = None,
    experimental_follow_type_hints: bool | None = None,
) -> Any:
    """Decorate a function or a method, so that it is traced into a graph and runs as one.

    It is traced for each combination of tensor types and shapes and of other arguments' values; with an
    `input_signature` of specs, once. With `reduce_retracing` (or `experimental_relax_shapes`), a call that differs from
    an earlier one only in sizes is traced with those sizes unknown. With `autograph`, Python's `if`, `while` and `for`
    on tensors become part of the graph. The other options change nothing: every graph is compiled.
    """
    relaxes = bool(reduce_retracing or experimental_relax_shapes)
    if func is None:
        return functools.partial(Function, input_signature=input_signature, autograph=autograph, relaxes=relaxes)
    return Function(func, input_signature, autograph, relaxes)


@export("config.run_functions_eagerly")
@export("config.experimental_run_functions_eagerly")
def run_functions_eagerly(run_eagerly: bool) -> None:
    """Make every `function` call its Python code rather than a graph, for debugging; or undo that."""
    global _runs_eagerly
    _runs_eagerly = bool(run_eagerly)


@export("config.functions_run_eagerly")
@export("config.experimental_functions_run_eagerly")
def functions_run_eagerly() -> bool:
    """Return what `run_functions_eagerly` set."""
    return _runs_eagerly


class _Traces:
    """A function's cache. Each instance has its own for a method."""

    def __init__(self, python_function: Callable[..., Any]) -> None:
        self.parameters = Parameters(python_function)
        self.by_key: OrderedDict[Hashable, ConcreteFunction] = OrderedDict()
        self.count = 0

    def find(self, key: Hashable) -> ConcreteFunction | None:
        try:
            self.by_key.move_to_end(key)
            return self.by_key[key]
        except KeyError:
            return None

    def add(self, key: Hashable, trace: ConcreteFunction) -> None:
        if not trace._captures:  # With them, it is good only inside the trace that they belong to.
            self.by_key[key] = trace
        if len(self.by_key) > MAX_TRACES:
            self.by_key.popitem(last=False)

    def all(self) -> list[ConcreteFunction]:
        # The plain dict's view is copied in one step, in the order of tracing, whatever other threads call meanwhile.
        return list(dict.fromkeys(list(dict.values(self.by_key))))


class Function(Trackable):
    """What `function` returns."""

    def __init__(
        self,
        python_function: Callable[..., Any],
        input_signature: Sequence[Any] | None = None,
        autograph: bool = True,
        relaxes: bool = False,
    ) -> None:
        if not callable(python_function):
            raise TypeError(f"function takes a callable, not {python_function!r}")
        if input_signature is not None and not (
            isinstance(input_signature, list | tuple)
            and all(leaf is None or isinstance(leaf, TypeSpec) for leaf in structure.leaves(input_signature))
        ):
            raise TypeError(f"input_signature must be a list of TensorSpecs, or of nests of them: {input_signature!r}")
        functools.update_wrapper(self, python_function, updated=())
        self.python_function = python_function
        self.input_signature = None if input_signature is None else tuple(input_signature)
        self._name: str = getattr(python_function, "__name__", type(python_function).__name__)
        self._autograph = autograph
        self._relaxes = relaxes
        self._traces = _Traces(python_function)
        self._of_instances: dict[int, _Traces] = {}

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if (_runs_eagerly and not is_tracing()) or inlining.get():
            return self._call_inline(args, kwargs)
        traces = self._traces
        if self.input_signature is not None:
            if (trace := traces.by_key.get(None)) is not None:
                return trace._call_flat(trace._conform(args, kwargs))
            patterns = self._declared()
            tensors = self._conform(patterns, args, kwargs)
            return self._trace_for(None, patterns, tensors)._call_flat(tensors)
        values = traces.parameters.values(args, kwargs)
        tensors = []
        key = tuple([key_of(value, tensors) for value in values])
        for tensor in tensors:
            if tensor is None:
                raise TypeError("a TensorSpec is for get_concrete_function and input_signature; a call needs a tensor")
        return (traces.find(key) or self._trace_for(key, self._patterns(values), tensors))._call_flat(tensors)

    def get_concrete_function(self, /, *args: Any, **kwargs: Any) -> ConcreteFunction:
        """Return the trace for these arguments, in which a spec may stand for a tensor."""
        if self.input_signature is not None:
            return self._traces.find(None) or self._trace_for(None, self._declared(), None)
        values = self._traces.parameters.values(args, kwargs)
        tensors: list[Any] = []
        key = tuple([key_of(value, tensors) for value in values])
        arguments = None if any(tensor is None for tensor in tensors) else tensors
        return self._traces.find(key) or self._trace_for(key, self._patterns(values), arguments, is_call=False)

    @property
    def concrete_functions(self) -> list[ConcreteFunction]:
        """The traces that it has now."""
        return self._traces.all()

    def experimental_get_tracing_count(self) -> int:
        """Return for how many kinds of arguments it has been traced."""
        return self._traces.count

    def pretty_printed_concrete_signatures(self, verbose: bool = True) -> str:
        """Describe the arguments and the result of each trace."""
        return "\n\n".join(trace.pretty_printed_signature(verbose) for trace in self.concrete_functions)

    def _patterns(self, values: Sequence[Any]) -> list[Pattern]:
        return list(map(Pattern.of, values, self._traces.parameters.names))

    def _declared(self) -> list[Pattern]:
        try:
            return self._patterns(self._traces.parameters.values(self.input_signature or (), {}))
        except TypeError as error:
            raise TypeError(f"input_signature does not fit {self.python_function!r}: {error}") from None

    def _conform(self, patterns: Sequence[Pattern], args: Sequence[Any], kwargs: dict[str, Any]) -> list[Tensor]:
        parameters = self._traces.parameters
        tensors: list[Tensor] = []
        for name, pattern, value in zip(parameters.names, patterns, parameters.values(args, kwargs)):
            pattern.conform(value, f"{self._name}: {name}", tensors)
        return tensors

    def _call_inline(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        code = converted(self.python_function) if self._autograph and is_tracing() else self.python_function
        if self.input_signature is None:
            return code(*args, **kwargs)
        patterns = self._declared()
        tensors = iter(self._conform(patterns, args, kwargs))

        def fill(leaf: Any) -> Any:
            is_input = isinstance(leaf, TypeSpec)
            return leaf.from_components([next(tensors) for _ in leaf.component_specs]) if is_input else leaf

        bound = self._traces.parameters.bound([p.treedef.unflatten(map(fill, p.leaves)) for p in patterns])
        return code(*bound.args, **bound.kwargs)

    def _trace_for(
        self, key: Hashable, patterns: list[Pattern], arguments: Sequence[Tensor] | None, is_call: bool = True
    ) -> ConcreteFunction:
        """Fill the cache for a key, and return the trace that this call runs."""
        traces = self._traces
        with _in_progress.setdefault((traces, key), threading.RLock()):
            try:
                if (trace := traces.find(key)) is not None:
                    return trace
                relaxed = self._relaxed(patterns, arguments) if self._relaxes and is_call else None
                first = trace = relaxed or self._trace(patterns, arguments)
                if first._made_variables and first not in traces.all():
                    # Code that makes variables takes another path from then on, and what it did besides must not recur.
                    traces.count -= 1
                    trace = self._trace(first._patterns, arguments)
                traces.add(key, trace)
            finally:
                _in_progress.pop((traces, key), None)
        does_more = len(first.graph_function.nodes) != len(trace.graph_function.nodes) and not trace._made_variables
        return first if does_more and is_call and arguments is not None else trace

    def _trace(self, patterns: Sequence[Pattern], arguments: Sequence[Tensor] | None) -> ConcreteFunction:
        code = converted(self.python_function) if self._autograph else self.python_function
        trace = ConcreteFunction(self._name, code, self._traces.parameters, patterns, arguments)
        self._traces.count += 1
        return trace

    def _relaxed(self, patterns: list[Pattern], arguments: Sequence[Tensor] | None) -> ConcreteFunction | None:
        """Return a trace that also covers the earlier calls that differ from this one only in sizes, if any do."""
        family, widest = [pattern.family() for pattern in patterns], patterns
        for trace in reversed(self._traces.all()):
            if [pattern.family() for pattern in trace._patterns] == family:
                if all(map(Pattern.covers, trace._patterns, patterns)):
                    return trace
                widened = [wider for wider in map(Pattern.widened, widest, trace._patterns) if wider]
                widest = widened if len(widened) == len(patterns) else widest
        try:
            return None if widest is patterns else self._trace(widest, arguments)
        except (TypeError, ValueError, errors.InvalidArgumentError) as error:
            raise_if_signal(error)
            return None  # The code may need the sizes. If the fault is another, the exact trace raises it again.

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
