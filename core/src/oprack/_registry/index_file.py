"""A pack's index: which module provides what. docs/architecture.md describes the format."""

from __future__ import annotations

import json
from typing import Any

from oprack._registry.packs import INDEX_FORMAT


def read_index(path: str) -> dict[str, Any] | None:
    """Return the index, or None if the pack has none. Raises ValueError unless it is well formed."""
    try:
        with open(path, "rb") as file:
            index = json.loads(file.read())
    except FileNotFoundError:
        return None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not JSON ({error})") from None
    version = index.get("format") if isinstance(index, dict) else None
    if isinstance(version, int) and version > INDEX_FORMAT:
        raise ValueError(f"{path} has format {version}, which needs a newer oprack")
    try:
        well_formed = version == INDEX_FORMAT and all(
            type(entries) is list and {str}.issuperset(map(type, entry_names(entries)))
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
