"""`VariableState`: what a variable's handle holds, for the packs that read or update variables."""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextlib import suppress
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from oprack import errors
from oprack._process.forks import fork_safe_lock
from oprack._structure.trackable import Resource
from oprack._values.dtypes import DType
from oprack._values.tensor import Array


class _LockExit(property):
    """The lock's own `__exit__`. It is in C, so a signal handler cannot raise between the block and the release."""

    def __call__(self, state: VariableState, *exception: object) -> None:  # `ExitStack` takes it from the class.
        state._lock.release()


class VariableState(Resource):
    """A buffer, a lock and a version, which grows with every change. A handle is `box(state)`.

    Whoever refers to the buffer or to a view of it has a lease, and never sees it change: an update then moves the
    variable to a new buffer.
    """

    __slots__ = ("__weakref__", "_buffer", "_is_shared", "_lock", "declared_shape", "dtype", "name", "version")

    has_state = False  # A checkpoint keeps a variable by its `Variable`, not by a bare handle.

    def __init__(self, dtype: DType, shape: tuple[Any, ...] | None = None, name: str = "") -> None:
        self.dtype = dtype
        self.declared_shape = shape  # None, as a whole or as a size, is left open.
        self.name = name
        self.version = 0
        self._buffer: Any = None
        self._is_shared = False  # Whether the buffer has been outside since the last update.
        self._lock = fork_safe_lock()

    @staticmethod
    def of(handle: Array, dtype: DType | None = None, argument: str = "resource") -> VariableState:
        """Open a handle in a kernel. It must be a variable's, and one of type `dtype` if that is given."""
        state = handle.item() if handle.size == 1 else handle
        if type(state) is not VariableState:
            raise errors.InvalidArgumentError(f"{argument} must be one variable's handle, not a {type(state).__name__}")
        if dtype is not state.dtype and dtype is not None:
            raise errors.InvalidArgumentError(f"{argument} is a variable of type {state.dtype}, not {dtype}")
        return state

    @property
    def is_initialized(self) -> bool:
        return self._buffer is not None

    @property
    def shape(self) -> tuple[Any, ...] | None:
        """The shape of the value, or while there is none, the declared shape."""
        buffer = self._buffer
        return self.declared_shape if buffer is None else buffer.shape

    def read(self) -> Array:
        """Lease the buffer. Nothing may write to the result."""
        with self._lock:
            if self._buffer is None:
                raise errors.FailedPreconditionError(self._absence())
            self._is_shared = True
            return self._buffer

    def peek(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Return `function(buffer, *arguments)`, without a lease: the result must not be a view of the buffer."""
        with self._lock:
            if self._buffer is None:
                raise errors.NotFoundError(self._absence())
            return function(self._buffer, *arguments)

    def assign(self, array: Array) -> None:
        """Take an array that nothing will change, such as a tensor's or a read-only mapping, without a copy."""
        array = np.asarray(array, self.dtype.numpy, "C")
        self._replace(array if array.flags.aligned else array.copy())

    def destroy(self) -> None:
        """Free the value. The variable is uninitialised again."""
        self._replace(None)

    def update(self) -> VariableState:
        """Return a context manager that holds the lock and gives a buffer to write to, inside the block only."""
        return self

    def __enter__(self) -> Array:
        try:
            self._lock.acquire()
            if self._buffer is None:
                raise errors.NotFoundError(self._absence())
            if self._is_shared and self._is_leased():
                self._buffer = self._buffer.copy()
        except BaseException:
            with suppress(RuntimeError):  # A signal ended the wait for it.
                self._lock.release()
            raise
        self._is_shared = False
        self.version += 1
        return self._buffer

    if TYPE_CHECKING:

        def __exit__(self, *exception: object) -> None: ...

    else:
        __exit__ = _LockExit(attrgetter("_lock.__exit__"))

    def _is_leased(self) -> bool:
        # NumPy makes the owner of the memory the base of every view, so its count covers them all.
        # The two references that are no lease are the attribute and the argument.
        if sys.getrefcount(self._buffer) > 2:
            return True
        flags = self._buffer.flags
        return not (flags.owndata and flags.writeable)

    def _replace(self, buffer: Array | None) -> None:
        with self._lock:
            self._buffer, self._is_shared = buffer, True
            self.version += 1

    def _absence(self) -> str:
        return f"the variable {self.name or '(unnamed)'} has no value: it was never initialised, or was destroyed"

    def __repr__(self) -> str:
        return f"<variable {self.name!r}: {self.dtype}, shape {self.shape}>"
