"""What a slim build keeps, and the TOML file that records it."""

from __future__ import annotations

import json
import os
import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import oprack
from oprack import errors
from oprack.pack import decode_text

FORMAT = 1
ANY = "any"  # In place of a combination of types.


@dataclass(frozen=True)
class Job:
    """A model or a script to run, with its sample inputs or its arguments."""

    kind: str
    path: Path
    arguments: tuple[str, ...] = ()


@dataclass
class Selection:
    # Each op has the types, such as "T=float32, Tidx=int32", for which its tuned kernels are kept too.
    ops: dict[str, set[str]] = field(default_factory=dict)
    gradients: set[str] = field(default_factory=set)
    provided: dict[str, set[str]] = field(default_factory=dict)  # Names of every other kind.
    instruction_sets: list[str] = field(default_factory=list)  # All, if empty.
    jobs: list[Job] = field(default_factory=list)

    def add(self, kind: str, name: str, types: Iterable[str] = ()) -> None:
        if kind not in ("op", "kernel", "gradient"):
            self.provided.setdefault(kind, set()).add(name)
            return
        kept = self.ops.setdefault(name, set())
        kept.update(types)
        if ANY in kept:
            kept.intersection_update({ANY})
        if kind == "gradient":
            self.gradients.add(name)

    def keys(self) -> set[tuple[str, str]]:
        kinds = {**self.provided, "op": self.ops, "gradient": self.gradients}
        return {(kind, name) for kind, names in kinds.items() for name in names}

    def takes(self, op: str, types: str) -> bool:
        """Say whether a kernel that is limited to these types serves a selected call."""
        allowed = parse_types(types)
        calls = [{} if call == ANY else parse_types(call) for call in self.ops.get(op, ())]
        return any(all(call[attr] & allowed[attr] for attr in call.keys() & allowed.keys()) for call in calls)


def parse_types(text: str) -> dict[str, set[oprack.DType]]:
    pairs = [item.split("=") for item in text.split(",") if item.strip()]
    return {attr.strip(): {oprack.as_dtype(name.strip()) for name in names.split("|")} for attr, names in pairs}


def format_selection(selection: Selection, folder: Path) -> str:
    """Return the text of a file in `folder`, which its paths are relative to."""
    lines = [
        "# What a slim build of oprack keeps. After an edit: oprack slim --selection THIS_FILE -o FOLDER",
        f"format = {FORMAT}",
        f"instruction_sets = {_quote(selection.instruction_sets)}  # All, if empty.",
        f"gradients = {_quote(sorted(selection.gradients))}",
        "",
        f'# Each op runs on NumPy. Its tuned kernels are kept for the types that it lists, or for ["{ANY}"].',
        "[ops]",
        *(f"{_key(op)} = {_quote(sorted(types))}" for op, types in sorted(selection.ops.items())),
        "",
        "# What else packs provide: a `name` in oprack, a `command`, a `filesystem`, a `rewrite` rule.",
        "[provided]",
        *(f"{_key(kind)} = {_quote(sorted(names))}" for kind, names in sorted(selection.provided.items())),
    ]
    for job in selection.jobs:
        lines += ["", "[[check]]", f"{job.kind} = {_quote(os.path.relpath(job.path, folder))}"]
        if job.kind == "model":
            lines.append(f"inputs = {_quote([os.path.relpath(path, folder) for path in job.arguments])}")
        else:
            lines.append(f"arguments = {_quote(job.arguments)}")
    return "\n".join(lines) + "\n"


def read_selection(path: Path) -> Selection:
    try:
        return _parse(tomllib.loads(decode_text(path.read_bytes())), path.resolve().parent)
    except OSError as error:
        raise errors.NotFoundError(f"cannot read the selection {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise errors.InvalidArgumentError(f"{path} is not a selection: {error}") from None


def _parse(table: dict[str, Any], folder: Path) -> Selection:
    if table.get("format") != FORMAT:
        raise ValueError(f"its format is {table.get('format')!r}, and this oprack reads format {FORMAT}")
    _table(table, "it", {"format", "instruction_sets", "gradients", "ops", "provided", "check"})
    selection = Selection(instruction_sets=_strings(table, "instruction_sets"))
    for op in (ops := _table(table.get("ops", {}), "ops")):
        for types in set(_strings(ops, op)) - {ANY}:
            try:
                parse_types(types)
            except (TypeError, ValueError):
                raise ValueError(f'the types of {op} should read like "T=float32" or "{ANY}", not {types!r}') from None
        selection.add("op", op, ops[op])
    for op in _strings(table, "gradients"):
        selection.add("gradient", op)
    for kind in (provided := _table(table.get("provided", {}), "provided")):
        for name in _strings(provided, kind):
            selection.add(kind, name)
    checks = table.get("check", [])
    selection.jobs = [_job(check, folder) for check in (checks if isinstance(checks, list) else [checks])]
    return selection


def _job(check: Any, folder: Path) -> Job:
    kind = "model" if "model" in _table(check, "a check") else "script"
    _table(check, "a check", {"model", "inputs"} if kind == "model" else {"script", "arguments"})
    if not isinstance(check.get(kind), str):
        raise ValueError("each check needs the path of a model or of a script")
    inputs = [str((folder / path).resolve()) for path in _strings(check, "inputs")]
    return Job(kind, (folder / check[kind]).resolve(), (*inputs, *_strings(check, "arguments")))


def _table(value: Any, name: str, keys: set[str] | None = None) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f"{name} must be a table")
    if unknown := sorted(value.keys() - (keys or value.keys())):
        raise ValueError(f"{name} has the unknown key {unknown[0]!r}")
    return value


def _strings(table: dict[str, Any], key: str) -> list[str]:
    value = table.get(key, [])
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise ValueError(f"{key} must be a list of strings")
    return value


def _quote(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.A) else _quote(name)
