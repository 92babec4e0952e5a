"""A pack's index: which module provides what. docs/architecture.md describes the format."""

from __future__ import annotations

import json
import os
from typing import Any

from oprack._process.signals import raise_if_signal

INDEX_FORMAT = 1
INDEX_FILE = "index.json"

_STRINGS = frozenset([str])


def read_bytes(path: str) -> bytes:
    """Read a file of a package, which may be in a zip on `sys.path`."""
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except NotADirectoryError:
        from zipimport import ZipImportError, zipimporter

        try:
            return zipimporter(os.path.dirname(path)).get_data(path)
        except (ZipImportError, OSError) as error:
            raise_if_signal(error)
            raise FileNotFoundError(path) from None


def exists(path: str) -> bool:
    try:
        read_bytes(path)
    except FileNotFoundError:
        return False
    return True


def read_index(path: str) -> dict[str, Any] | None:
    """Return the index, or None if the pack has none. Raises ValueError unless it is well formed."""
    try:
        index = json.loads(read_bytes(path))
    except FileNotFoundError:
        return None
    except (ValueError, RecursionError) as error:
        raise_if_signal(error)
        raise ValueError(f"{path} is not JSON ({error})") from None
    version = index.get("format") if isinstance(index, dict) else None
    if isinstance(version, int) and version > INDEX_FORMAT:
        raise ValueError(f"{path} has format {version}, which needs a newer oprack")
    try:
        well_formed = version == INDEX_FORMAT and all(
            type(entries) is list and _STRINGS.issuperset(map(type, entry_names(entries)))
            for provided in index["modules"].values()
            for entries in provided.values()
        )
    except (KeyError, AttributeError, TypeError):
        well_formed = False
    if not well_formed:
        raise ValueError(f"{path} is not an oprack index")
    return index


def entry_names(entries: list[Any]) -> list[str]:
    """An entry is a name, or an object with the name of an op and more about it."""
    if _STRINGS.issuperset(map(type, entries)):  # As most are, and this needs no loop in Python.
        return entries
    return [entry if type(entry) is str else entry["op"] for entry in entries]


def format_index(index: dict[str, Any]) -> str:
    """Lay an index out with one entry a line, so that diffs are easy to read."""

    def lay_out(value: Any, indent: str) -> str:
        inner = indent + " "
        if isinstance(value, dict) and value:
            lines = [f"{inner}{json.dumps(key)}: {lay_out(item, inner)}" for key, item in value.items()]
            return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
        if isinstance(value, list) and value:
            return "[\n" + ",\n".join(inner + json.dumps(item) for item in value) + f"\n{indent}]"
        return json.dumps(value)

    return lay_out(index, "") + "\n"
