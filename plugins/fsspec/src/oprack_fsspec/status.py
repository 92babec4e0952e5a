"""Turns what fsspec's backends raise into status codes."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from oprack import errors
from oprack.pack.process import raise_if_signal

_BY_HTTP_STATUS: dict[object, type[errors.OpError]] = {
    400: errors.InvalidArgumentError,
    401: errors.UnauthenticatedError,
    403: errors.PermissionDeniedError,
    404: errors.NotFoundError,
    408: errors.DeadlineExceededError,
    409: errors.AbortedError,
    410: errors.NotFoundError,
    412: errors.FailedPreconditionError,
    416: errors.OutOfRangeError,
    429: errors.UnavailableError,
    500: errors.UnavailableError,
    501: errors.UnimplementedError,
    502: errors.UnavailableError,
    503: errors.UnavailableError,
    504: errors.UnavailableError,
}

# By name, since each class belongs to a library that may not be installed.
_BY_CLASS_NAME = {
    "GoogleAuthError": errors.UnauthenticatedError,
    "NoCredentialsError": errors.UnauthenticatedError,
    "TimeoutError": errors.DeadlineExceededError,
    "ClientConnectionError": errors.UnavailableError,
    "ClientPayloadError": errors.UnavailableError,
    "ConnectionError": errors.UnavailableError,
    "ChecksumError": errors.DataLossError,
    "NotImplementedError": errors.UnimplementedError,
    "ValueError": errors.InvalidArgumentError,
}


@contextlib.contextmanager
def reporting(path: str) -> Iterator[None]:
    try:
        yield
    except (errors.OpError, MemoryError):
        raise
    except Exception as error:
        raise_if_signal(error)
        status = _status(error)
        if status is None and isinstance(error, OSError):
            raise  # The io pack knows these.
        raise (status or errors.UnknownError)(f"{path}: {str(error) or type(error).__name__}") from error


def _status(error: Exception) -> type[errors.OpError] | None:
    if isinstance(error, OSError) and str(error).startswith("Forbidden"):  # gcsfs's way to say 403.
        return errors.PermissionDeniedError
    code = getattr(error, "status", None) or getattr(error, "code", None)
    if isinstance(code, int) and code in _BY_HTTP_STATUS:
        return _BY_HTTP_STATUS[code]
    names = (kind.__name__ for kind in type(error).__mro__)
    return next((_BY_CLASS_NAME[name] for name in names if name in _BY_CLASS_NAME), None)
