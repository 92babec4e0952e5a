"""The core's catalogue, which says what pack has each op, name and command."""

import json
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from oprack import pack
from oprack_slim.inventory import Inventory
from oprack_slim.reach import reach

ROOT = Path(__file__).resolve().parents[2]
CATALOGUE = ROOT / "core/src/oprack/_registry/catalogue.json"
UNIMPLEMENTED = ROOT / "tools/unimplemented_ops.txt"


def indexes() -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield the name and the index of each pack in this repository."""
    for project in sorted(ROOT.glob("[okp]*/*/pyproject.toml")):
        for name, package in tomllib.loads(project.read_text())["project"]["entry-points"]["oprack"].items():
            yield name, json.loads((project.parent / "src" / package / "index.json").read_text())


def homes() -> dict[str, dict[str, str]]:
    table: dict[str, dict[str, str]] = {"op": {}, "name": {}, "command": {}, "pack": {}}
    for name, index in indexes():
        table["pack"][name] = name
        for provided in index["modules"].values():
            for kind in table.keys() & provided.keys():
                table[kind] |= {entry: name for entry in provided[kind] if not entry.startswith("_")}
    return table


def catalogue(table: dict[str, dict[str, str]]) -> str:
    """An op that has a home but is not written yet keeps its entry."""
    planned = {op: home for op, home in json.loads(CATALOGUE.read_text())["op"].items() if home != "later"}
    later = {line: "later" for line in UNIMPLEMENTED.read_text().splitlines() if line and not line.startswith("#")}
    whole = table | {"op": planned | later | table["op"], "also": further_packs(table)}
    return json.dumps(whole, indent=0, sort_keys=True) + "\n"


def further_packs(table: dict[str, dict[str, str]]) -> dict[str, str]:
    """For `oprack needs`: the packs that each name's code calls on, besides its own and those that all code may use."""
    inventory = Inventory()
    calls = {name: reach([pack.provided("name", name)], inventory)[0] for name in table["name"]}
    found = {}
    for name, keys in calls.items():
        deeper = {key for kind, other in keys if kind == "name" for key in calls.get(other, ())}
        packs = {table[kind].get(other, "array") for kind, other in keys | deeper if kind in ("op", "name")}
        if packs := packs - {table["name"][name], "array", "math"}:
            found[name] = " ".join(sorted(packs))
    return found
