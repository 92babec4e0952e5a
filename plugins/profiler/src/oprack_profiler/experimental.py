"""TensorFlow's names for `trace` and `span`. They write a trace for Perfetto, not TensorBoard's own format."""

import os
import tempfile
import time
from typing import Any, Self

from oprack import errors
from oprack.pack.api import public
from oprack_profiler import recording

_running: list[tuple[recording.Profile, str]] = []


@public("profiler.experimental")
def start(logdir: str | os.PathLike[str], options: Any = None) -> None:
    """Record until `stop`, for a file `oprack.<time>.<unique>.trace.json` in `logdir`. `options` has no effect."""
    if _running:
        raise errors.AlreadyExistsError("a profile is being recorded already")
    os.makedirs(logdir, exist_ok=True)
    handle, path = tempfile.mkstemp(".trace.json", time.strftime("oprack.%Y%m%d-%H%M%S."), logdir)
    os.close(handle)
    _running.append((recording.Profile(path, quiet=True).__enter__(), path))


@public("profiler.experimental")
def stop(save: bool = True) -> None:
    """End the recording that `start` began, and keep its file if `save`."""
    if not _running:
        raise errors.UnavailableError("no profile is being recorded")
    profile, path = _running.pop()
    profile.__exit__()
    if not save:
        os.remove(path)


@public("profiler.experimental")
class Profile:
    """Calls `start` and `stop` around a `with` block."""

    def __init__(self, logdir: str | os.PathLike[str], options: Any = None) -> None:
        self._logdir = logdir

    def __enter__(self) -> None:
        start(self._logdir)

    def __exit__(self, *exception: object) -> None:
        stop()


@public("profiler.experimental")
class Trace:
    """Names a `with` block in the profile. The keywords are shown with it."""

    def __init__(self, name: str, **kwargs: Any) -> None:
        self._name, self._details = name, kwargs

    def set_metadata(self, **kwargs: Any) -> None:
        """Add to the keywords, from inside the block."""
        self._details.update(kwargs)

    def __enter__(self) -> Self:
        self._span = recording.detailed_span(self._name, self._details)
        self._span.__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        self._span.__exit__(None, None, None)
