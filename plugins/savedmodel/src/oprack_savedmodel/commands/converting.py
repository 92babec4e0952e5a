"""Lets the commands take files that another pack can turn into a SavedModel."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from oprack.pack import provided, provided_names


@contextmanager
def readable(path: str) -> Iterator[str]:
    """Give the path, or that of a temporary SavedModel if a pack provides a converter for its suffix."""
    suffix = os.path.splitext(path)[1]
    if suffix not in provided_names("converter") or os.path.isfile(os.path.join(path, "saved_model.pb")):
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        provided("converter", suffix)(path, folder)
        yield folder
