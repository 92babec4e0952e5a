"""Mutexes, and `CriticalSection`, which runs functions under one."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable
from typing import Any

import oprack
from oprack import Tensor, errors, raw_ops
from oprack.pack import Array, Trait, box, define, staging, structure, together
from oprack.pack.api import Name, public
from oprack.pack.tracking import Resource, Trackable
from oprack_control.elements import open_handle


class Mutex(Resource):
    has_state = False

    def __init__(self, container: str, shared_name: str) -> None:
        self.lock = threading.Lock()
        self.owner: int | None = None
        self._container, self._shared_name = container, shared_name

    def create(self) -> Tensor:
        return raw_ops.MutexV2(container=self._container, shared_name=self._shared_name)

    def release(self) -> None:
        self.owner = None
        self.lock.release()


class HeldLock:
    """Holds a mutex until it is consumed or dropped, so that an error on the way does not keep it."""

    def __init__(self, mutex: Mutex) -> None:
        if mutex.owner == threading.get_ident():
            raise errors.FailedPreconditionError("this thread holds the mutex already, and would wait for ever")
        mutex.lock.acquire()
        self.release = weakref.finalize(self, mutex.release)
        mutex.owner = threading.get_ident()


_shared: weakref.WeakValueDictionary[tuple[str, str], Mutex] = weakref.WeakValueDictionary()

make = define(
    "MutexV2(; container: string = '', shared_name: string = '') -> resource: resource",
    "Makes a mutex, or returns the one with this shared name.",
    stateful=True,
)
make.declare(Trait.MAKES_HANDLES)


@make.kernel
def mutex_kernel(container: str, shared_name: str) -> Array:
    mutex = Mutex(container, shared_name)
    return box(_shared.setdefault((container, shared_name), mutex) if shared_name else mutex)


lock = define(
    "MutexLock(mutex: resource) -> mutex_lock: variant",
    "Waits for a mutex, and holds it until the result is consumed or dropped.",
    stateful=True,
)
lock.kernel(lambda mutex: box(HeldLock(open_handle("mutex", mutex, Mutex))))
together(make, lock).check(lambda: ())
together(make, lock).not_differentiable()

consume = define("ConsumeMutexLock(mutex_lock: variant)", "Releases the mutex that MutexLock took.", stateful=True)


@consume.kernel
def consume_kernel(mutex_lock: Array) -> None:
    open_handle("mutex_lock", mutex_lock, HeldLock).release()


@public()
class CriticalSection(Trackable):
    """Runs functions one at a time, whichever threads and graphs call them. Those of one `shared_name` count as one."""

    def __init__(
        self, name: Name = None, shared_name: Name = None, critical_section_def: Any = None, import_scope: Name = None
    ) -> None:
        if critical_section_def is not None:
            raise ValueError("a CriticalSection cannot be made from a critical_section_def")
        self._name = name or "CriticalSection"
        self._users = threading.local()
        with oprack.init_scope():
            self._handle = raw_ops.MutexV2(shared_name=shared_name or "")

    @property
    def name(self) -> str:
        """The name that it was given."""
        return self._name

    def execute(self, fn: Callable[[], Any], exclusive_resource_access: bool = True, name: Name = None) -> Any:
        """Return `fn()`, which runs while no other function of this section does. Variables in it are read there."""
        if vars(self._users).get("is_inside"):
            raise ValueError(f"{self._name} is entered again from inside itself, which would wait for ever")
        held = raw_ops.MutexLock(mutex=self._handle)
        try:
            self._users.is_inside = True
            return structure.map_structure(lambda x: oprack.convert_to_tensor(x) if staging.is_variable(x) else x, fn())
        finally:
            self._users.is_inside = False
            raw_ops.ConsumeMutexLock(mutex_lock=held)
