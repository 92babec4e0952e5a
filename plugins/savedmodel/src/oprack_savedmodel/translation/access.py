"""Which files a model's ops may touch."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from oprack import Tensor
from oprack.pack import restrict_file_access
from oprack.pack.process import defer_signals
from oprack_graph.api import replay
from oprack_graph.ir import GraphFunction
from oprack_savedmodel.formats.files import MODEL_FILES, as_path

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


class FileAccess:
    """Files and folders to read, and those to write as well."""

    def __init__(self, read: Paths = (), write: Paths = (), folder: str | None = None) -> None:
        self._writable = _resolve_all(write)
        self._readable = _resolve_all(read) + _resolve_all(folder or ()) + self._writable
        self._readable += _resolve_all(defer_signals(_blobs_of, folder) if folder else ())

    def allows(self, path: str, write: bool) -> bool:
        if "\0" in path or (_is_remote(path) and ".." in path.split("/")):
            return False
        return _resolve(path).startswith(self._writable if write else self._readable)

    def run(self, function: GraphFunction, inputs: Sequence[Tensor]) -> list[Tensor]:
        with restrict_file_access(self.allows):
            return function.run(inputs)

    def run_once(self, function: GraphFunction, inputs: Sequence[Tensor] = ()) -> list[Tensor]:
        """Run a function op by op, which is quicker than preparing it for many calls."""
        with restrict_file_access(self.allows):
            return replay(function, inputs)


@dataclass(frozen=True, eq=False)
class Confined:
    """A function that graphs cannot look into, so that the limits hold in a caller's own trace too."""

    access: FileAccess
    function: GraphFunction

    def __call__(self, *inputs: Tensor) -> list[Tensor]:
        return self.access.run_once(self.function, inputs)


def _blobs_of(folder: str) -> list[str]:
    """Return the files that a folder in a Hugging Face cache links to: blobs, next to that of its saved_model.pb."""
    folder = folder.removeprefix("file://")
    blobs = os.path.dirname(os.path.realpath(os.path.join(folder, MODEL_FILES[0])))
    if os.path.basename(blobs) != "blobs":
        return []
    targets = [os.path.realpath(os.path.join(parent, name)) for parent, _, names in os.walk(folder) for name in names]
    return [target for target in targets if os.path.dirname(target) == blobs]


def _is_remote(path: str) -> bool:
    scheme, separator, _ = path.partition("://")
    return bool(separator) and scheme != "file" and "/" not in scheme


def _resolve(path: str) -> str:
    """Follow links and `..`, and end in a separator, so that `/models/a` does not cover `/models/ab`."""
    if _is_remote(path):
        return path.rstrip("/") + "/"
    return os.path.join(defer_signals(os.path.realpath, path.removeprefix("file://")), "")


def _resolve_all(paths: Paths) -> tuple[str, ...]:
    return tuple(_resolve(as_path(path)) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths))
