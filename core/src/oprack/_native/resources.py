"""Objects that C kernels make, as Python holds them."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from oprack import errors, raw_ops
from oprack._native.host import failure, ffi, lib, text
from oprack._process.forks import fork_safe_lock
from oprack._registry.op import define
from oprack._registry.traits import Trait
from oprack._structure.trackable import Resource
from oprack._values.dtypes import string
from oprack._values.tensor import Array, Tensor

_Call = Callable[[list[Any], dict[Any, "NativeResource"]], Any]  # Gets the data, and the resources by address.

_blank_ops: dict[Any, str] = {}  # By resource type.


class NativeResource(Resource):
    """What the handle of a C object holds. The object lives while this does, or while a call is using it."""

    def __init__(self, kind: Any, address: Any = None) -> None:
        self.kind = kind
        self.name = text(kind.name)
        self.object = ffi.gc(address, kind.destroy) if address else None
        self.lock = fork_safe_lock()

    def destroy(self) -> None:
        self.object = None

    def save(self, handle: Tensor) -> Mapping[str, Any]:
        self._require_hooks()
        saved = ffi.new("oprack_string *")
        try:
            with self.lock:
                if (held := self.object) is None:
                    raise errors.FailedPreconditionError(f"cannot save a {self.name} that has been destroyed")
                if status := lib.host_save_resource(ffi.new("host_handle *", (held, self.kind)), saved):
                    raise failure(status, f"cannot save a {self.name}: ")
            state = ffi.unpack(saved.data, saved.size) if saved.size else b""
        finally:
            lib.host_free_saved(saved)
        return {"type": np.array(self.name.encode(), object), "bytes": np.array(state, object)}

    def restore(self, handle: Tensor, state: Mapping[str, Tensor]) -> None:
        self._require_hooks()
        parts = [state.get(key) for key in ("type", "bytes")]
        found = [part._array.item() for part in parts if part is not None and part.dtype is string and not part.shape]
        if len(found) != 2 or found[0] != self.name.encode():
            other = f"a {found[0]!r:.80}" if len(found) == 2 else "something else"
            raise errors.InvalidArgumentError(f"cannot restore a {self.name} from the state of {other}")
        made = ffi.new("host_handle *", (ffi.NULL, self.kind))
        status = lib.host_restore_resource(made, found[1], len(found[1]))
        error = failure(status, f"cannot restore a {self.name}: ") if status else None
        restored = ffi.gc(made.object, self.kind.destroy) if made.object else None
        if error:
            raise error
        with self.lock:
            self.object = restored

    def create(self) -> Tensor:
        self._require_hooks()
        if self.kind not in _blank_ops:
            raise errors.UnimplementedError(
                f"a saved model could not find the type {self.name}: name it as the `resource` of a kernel's row"
            )
        return getattr(raw_ops, _blank_ops[self.kind])()

    def _require_hooks(self) -> None:
        if not (self.kind.save and self.kind.restore):
            raise errors.UnimplementedError(
                f"the resource type {self.name} does not say how it is saved: it needs a `save` and a `restore`"
            )

    def __repr__(self) -> str:
        return f"<{'' if self.object else 'destroyed '}{self.name}>"


def register_type(kind: Any) -> None:
    """Define the op by which a saved model names a type. It gives a handle with no object, for `restore` to fill."""
    if kind.save and kind.restore:
        name = _blank_ops[kind] = "Resource>Blank_" + re.sub(r"\W", "_", text(kind.name), flags=re.A)
        op = define(f"{name}() -> handle: resource", stateful=True)
        op.declare(Trait.MAKES_HANDLES)
        op.check(lambda: ())
        op.kernel(lambda: np.array(NativeResource(kind), object))


def lend(inputs: Mapping[int, list[Any]], data: list[Any], call: _Call) -> Any:
    """Lend resources to one call. `inputs` has what the handles hold, by position; `data` gets their C form."""
    natives = [held for items in inputs.values() for held in items if type(held) is NativeResource]
    work = partial(_call_with_handles, inputs, data, call)
    for held in sorted(natives, key=id):  # One order for all threads, so that none waits for another for ever.
        if not held.kind.is_concurrent:
            work = partial(_holding, held.lock, work)
    return work()


def _call_with_handles(inputs: Mapping[int, list[Any]], data: list[Any], call: _Call) -> Any:
    lent = []
    for position, items in inputs.items():
        data[position] = handles = ffi.new("host_handle[]", len(items))
        for handle, held in zip(handles, items):
            if type(held) is NativeResource:
                handle.type = held.kind
                if (address := held.object) is not None:
                    handle.object = address
                    lent.append((handle, held, address))
    try:
        return call(data, {address: held for _, held, address in lent})
    finally:
        for handle, held, address in lent:
            if not handle.object and held.object is address:  # The kernel has destroyed it.
                held.destroy()


def _holding(lock: Any, work: Callable[[], Any]) -> Any:
    with lock:
        return work()


def take_handles(data: Any, shape: tuple[int, ...], known: dict[Any, NativeResource]) -> Array | None:
    """Take over the objects that a kernel set in an output, or return None if it left one out.

    `known` has those that Python owns already, by address, and learns the new ones.
    """
    array = np.empty(shape, object)
    handles = ffi.cast("host_handle *", data)
    for index in range(array.size):
        address = handles[index].object
        if not address:
            return None
        if address not in known:
            known[address] = NativeResource(handles[index].type, address)
        array.flat[index] = known[address]
    return array
