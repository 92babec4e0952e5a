"""Turns a filesystem's `OSError` into the status code that TensorFlow gives it."""

from __future__ import annotations

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from oprack import errors
from oprack.pack.process import raise_if_signal

_ERRNO_NAMES = {
    errors.InvalidArgumentError: "EINVAL ENAMETOOLONG EILSEQ ESPIPE",
    errors.NotFoundError: "ENOENT ENODEV ENXIO",
    errors.PermissionDeniedError: "EROFS",
    errors.FailedPreconditionError: "ENOTEMPTY ELOOP EBADF EBUSY ETXTBSY",
    errors.ResourceExhaustedError: "ENOSPC EDQUOT EFBIG EMFILE ENFILE EMLINK ENOMEM",
    errors.OutOfRangeError: "EOVERFLOW ERANGE",
    errors.UnimplementedError: "ENOSYS ENOTSUP EXDEV",
    errors.UnavailableError: "EAGAIN EHOSTUNREACH ENETDOWN ENETUNREACH",
    errors.AbortedError: "EDEADLK ESTALE",
}
_BY_ERRNO = {getattr(errno, name): status for status, names in _ERRNO_NAMES.items() for name in names.split()}

# Libraries raise these without an errno.
_BY_CLASS: dict[type[BaseException], type[errors.OpError]] = {
    FileNotFoundError: errors.NotFoundError,
    FileExistsError: errors.AlreadyExistsError,
    PermissionError: errors.PermissionDeniedError,
    IsADirectoryError: errors.FailedPreconditionError,
    NotADirectoryError: errors.FailedPreconditionError,
    TimeoutError: errors.DeadlineExceededError,
    ConnectionError: errors.UnavailableError,
}


class Reporting:
    """A reusable `with` block that raises an `OSError` again as an `OpError` naming `subject`."""

    def __init__(self, subject: str) -> None:
        self._subject = subject

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, MemoryError):
            raise errors.ResourceExhaustedError(f"{self._subject}: too large for memory") from None
        if isinstance(error, OSError) and not isinstance(error, errors.OpError):
            raise_if_signal(error)
            by_class = (status for known, status in _BY_CLASS.items() if isinstance(error, known))
            status = next(by_class, None) or _BY_ERRNO.get(error.errno, errors.UnknownError)
            raise status(f"{self._subject}: {error.strerror or repr(error)}") from error


@contextmanager
def if_supported(*others: type[Exception]) -> Iterator[None]:
    """Ignore the failure of a step that not every filesystem has, or that is only a favour."""
    ignored: tuple[type[Exception], ...] = (OSError, *others)
    try:
        yield
    except ignored as error:
        raise_if_signal(error)
