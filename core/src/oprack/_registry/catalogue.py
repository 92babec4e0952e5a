"""Which first-party pack has each op, name and command, whether or not that pack is installed."""

from __future__ import annotations

import json
import os
from functools import cache
from typing import Any

from oprack._registry.index_file import read_bytes

NOT_IMPLEMENTED = "later"  # The pack of those ops of TensorFlow's that oprack does not have.


def homes(kind: str) -> dict[str, str]:
    """Return the pack of each thing of a kind. The kind "pack" lists the packs themselves."""
    return _catalogue().get(kind, {})


def home_of(kind: str, name: str) -> str | None:
    """Name the first-party pack that has this op, name or command, whether or not it is installed."""
    known = homes(kind)
    return known.get(name) or next((pack for other, pack in known.items() if other.startswith(name + ".")), None)


def dropped(kind: str) -> list[str]:
    """Return the names of a kind that `oprack slim` left out, if it made this installation."""
    groups = _catalogue().get("dropped", {}).get(kind, {})
    return [prefix + name for prefix, names in groups.items() for name in names.split()]


@cache
def _catalogue() -> dict[str, dict[str, Any]]:
    return json.loads(read_bytes(os.path.join(os.path.dirname(__file__), "catalogue.json")))
