"""`ParallelDevice`: runs each op on several devices at once."""

from __future__ import annotations

import contextlib
import itertools
import operator
import sys
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Self

import oprack
from oprack import Tensor, errors, raw_ops
from oprack.pack import Ints, export, staging, structure
from oprack.pack.process import always_exits, is_from_signal
from oprack.pack.runtime import (
    Backward,
    BaseVariable,
    Call,
    Interceptor,
    Placement,
    freeze,
    interceptors,
    unobserved,
)
from oprack_parallel._mirrors import Mirrors
from oprack_parallel._tensor import ParallelTensor, part_of
from oprack_parallel._uneven import backward_of
from oprack_parallel.executor import Component, Executor

_MAX_CACHED_CALLS = 4096
_numbers = itertools.count()


@export("ParallelDevice")
@always_exits
class ParallelDevice:
    """Inside `with device:`, each op runs once on each of `components`, such as ["CPU:0", "CPU:1"], in its own thread.

    A tensor then has a value for each component, and so has a variable. If `asynchronous`, a call returns once its op
    is queued, unless `in_flight_limit` ops are unfinished; errors then surface at the next `synchronize`.
    """

    def __init__(self, components: Iterable[Any], asynchronous: bool = False, in_flight_limit: int = 64) -> None:
        if isinstance(components, str):
            raise TypeError(f"components must be a list of devices, not {components!r}")
        self.components = tuple(str(oprack.device(component).device) for component in components)
        if not self.components or len(set(self.components)) < len(self.components):
            raise ValueError(f"components must be one or more different devices, not {list(self.components)}")
        if operator.index(in_flight_limit) < 1:
            raise ValueError(f"in_flight_limit must be at least 1, not {in_flight_limit}")
        self.name = f"/job:localhost/replica:0/task:0/device:PARALLEL:{next(_numbers)}"
        self._is_asynchronous = asynchronous
        self._executor = Executor(self.components, in_flight_limit)
        self._mirrors = Mirrors(len(self.components))
        self._calls: dict[Hashable, list[Call]] = {}

    def pack(self, tensors: Sequence[Any]) -> Any:
        """Make one tensor of a value for each component, or one dict or tuple of tensors from several."""
        if len(tensors) != len(self.components):
            raise ValueError(f"pack takes a value for each of {len(self.components)} components, not {len(tensors)}")
        first = tensors[0]
        if isinstance(first, dict | tuple):
            flat, treedefs = zip(*map(structure.flatten, tensors))
            if len(set(treedefs)) > 1:
                raise ValueError(f"pack takes values of one structure, and the first has {treedefs[0]}")
            return treedefs[0].unflatten(map(self.pack, zip(*flat)))
        parts = list(map(_copy_to, self.components, tensors))
        if len({part.dtype for part in parts}) > 1:
            raise errors.InvalidArgumentError(f"pack takes values of one type, not {[part.dtype for part in parts]}")
        task = self._executor.submit("pack", lambda component: [parts[component.place]])
        shapes = {tuple(part.shape) for part in parts}
        return ParallelTensor(self, task, 0, parts[0].dtype, shapes.pop() if len(shapes) == 1 else None)

    def unpack(self, value: Any) -> list[Any]:
        """Synchronise, and return each component's value of a tensor or a variable, or of a nest of them."""
        flat, treedef = structure.flatten(value, expand_composites=True)
        leaves = list(map(self._unpack_leaf, flat))
        self.synchronize()
        return [treedef.unflatten([leaf[place] for leaf in leaves]) for place in range(len(self.components))]

    def synchronize(self) -> None:
        """Wait for every queued op, and raise the first error that has not been raised yet."""
        self._executor.synchronize()

    def __enter__(self) -> Self:
        active = list(interceptors())
        if staging.is_tracing():
            raise errors.UnimplementedError("a function cannot enter a ParallelDevice; call it inside the `with` block")
        if any(isinstance(other, _Scope) and other.owner is not self for other in active):
            raise errors.UnimplementedError("one ParallelDevice cannot be entered inside another")
        scope = _Scope(self)
        if active:  # The scope goes outermost, so that tapes see each call once, wherever they were entered.
            active[-1].outer = scope
        else:
            scope.__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        error = sys.exception()
        scopes = [scope for scope in interceptors() if isinstance(scope, _Scope)]
        if not scopes or (error is not None and id(error) == scopes[-1].survived):
            return  # A signal has made `always_exits` call again.
        scope = scopes.pop()
        scope.__exit__()
        error = None if error is scope.handled_outside else error
        try:
            if error is None or (isinstance(error, Exception) and not is_from_signal(error)):  # A signal does not wait.
                self.synchronize()
        except BaseException as later:
            if scopes:
                scopes[-1].survived = id(later)
            if error is None or is_from_signal(later):
                raise
            error.add_note(f"An op that was queued before this failed too: {later}")

    def __repr__(self) -> str:
        return f"<oprack.ParallelDevice of {', '.join(self.components)}>"

    def _unpack_leaf(self, leaf: Any) -> list[Any]:
        if isinstance(leaf, BaseVariable):
            with unobserved(), self:
                leaf = leaf.as_tensor()
        self._require_own("unpack", [leaf])
        return leaf.components() if isinstance(leaf, ParallelTensor) else [leaf] * len(self.components)

    def _execute(self, call: Call, inputs: Sequence[Tensor], waits: bool = False) -> Sequence[Tensor]:
        self._require_own(call.op.name, inputs)
        calls, mirrors = self._placed(call.general()), self._mirrors

        def run(component: Component) -> Sequence[Tensor]:
            own, parts = calls[component.place], [part_of(tensor, component.place) for tensor in inputs]
            return mirrors.execute(component, own, parts) if own.op.stateful else own.execute(parts)

        waits |= not self._is_asynchronous
        shapes = itertools.repeat(None) if waits else _shapes_ahead(calls[0], inputs)
        task = self._executor.submit(call.op.name, run)
        if waits:
            self.synchronize()
        return [ParallelTensor(self, task, at, *output) for at, output in enumerate(zip(call.output_dtypes, shapes))]

    def _backward(self, call: Call, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Backward:
        return backward_of(self, call, inputs, outputs)

    def _placed(self, call: Call) -> list[Call]:
        """Return the call for each component. Equal calls get the same ones, and so share their plans."""
        key = None
        if type(call) is Call:
            with contextlib.suppress(TypeError):
                key = call.op, call.placement, freeze(tuple(call.attrs.values()))
        calls = self._calls.get(key) or [call.placed(Placement(device)) for device in self.components]
        if key is not None:
            if len(self._calls) > _MAX_CACHED_CALLS:
                self._calls.clear()
            self._calls[key] = calls
        return calls

    def _require_own(self, what: str, tensors: Sequence[Any]) -> None:
        for tensor in tensors:
            if isinstance(tensor, ParallelTensor) and tensor.owner is not self:
                raise errors.InvalidArgumentError(
                    f"{what}: a tensor is on {tensor.device}, not on {self.name}; unpack it there and pack it here"
                )


class _Scope(Interceptor):
    def __init__(self, owner: ParallelDevice) -> None:
        self.owner = owner
        self.handled_outside = sys.exception()  # So it is not what ends the block.
        self.survived = 0  # The id of an exception with which a block inside this one has ended.

    def intercept(self, call: Call, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        return self.owner._execute(call, inputs)


def _copy_to(device: str, value: Any) -> Tensor:
    if isinstance(value, ParallelTensor):
        raise errors.InvalidArgumentError(f"pack takes ordinary tensors, but one is on {value.device}; unpack it first")
    with unobserved(), oprack.device(device):
        return raw_ops.Identity(input=value)


def _shapes_ahead(call: Call, inputs: Sequence[Tensor]) -> Iterable[Ints | None]:
    """Return the outputs' shapes, where the check can give them without waiting for an input."""
    parallel = {at: tensor for at, tensor in enumerate(inputs) if isinstance(tensor, ParallelTensor)}
    if all(tensor.is_ready if at in call.static_inputs else tensor.has_shape for at, tensor in parallel.items()):
        with contextlib.suppress(errors.OpError):  # The components will raise it, in its turn.
            if plan := call.specialise(inputs):
                return [spec.shape if spec else None for spec in plan.output_specs]
    return itertools.repeat(None)
