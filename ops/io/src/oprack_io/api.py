"""The functions of `io` that touch files. They are ops, so they also work inside a traced function."""

import os

from oprack import Tensor, raw_ops
from oprack.pack.api import Like, Name, public


def _path(path: Like) -> Like:
    return os.fsencode(path) if isinstance(path, os.PathLike) else path


@public("io")
def read_file(filename: Like, name: Name = None) -> Tensor:
    """Return all of a file's bytes, as a string scalar."""
    return raw_ops.ReadFile(filename=_path(filename))


@public("io")
def write_file(filename: Like, contents: Like, name: Name = None) -> None:
    """Replace a file with a string scalar in one step, making its folders if need be."""
    raw_ops.WriteFile(filename=_path(filename), contents=contents)


@public("io")
def matching_files(pattern: Like, name: Name = None) -> Tensor:
    """Return the sorted paths that match a pattern, or any of a vector of them."""
    return raw_ops.MatchingFiles(pattern=_path(pattern))
