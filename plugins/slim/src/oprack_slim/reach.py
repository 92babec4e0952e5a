"""Finds what a kernel, a gradient or a rule may use on a path that no run has taken."""

from __future__ import annotations

import dis
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

from oprack_slim.inventory import Inventory, Key


def reach(roots: list[Any], inventory: Inventory, with_methods: bool = False) -> tuple[set[Key], set[str]]:
    """Return the entries of indexes that these functions or classes name, and the modules that they may import.

    It follows the functions that they name in turn, in packs. The core names its own ops, and is read apart.
    `with_methods`, it also follows each method that they name, of each class or object that they name.
    """
    keys: set[Key] = set()
    imported: set[str] = set()
    seen, pending = set(), [member for root in roots for member in _members(root)]
    classes: set[type] = set()
    attributes = {"__init__", "__call__"}
    while pending or (pending := [method for method in _methods(classes, attributes) if method not in seen]):
        value = pending.pop()
        if isinstance(value, partial):
            pending += [value.func, *value.args, *value.keywords.values()]
        elif type(value).__module__ == "functools" and hasattr(value, "__wrapped__"):
            pending.append(value.__wrapped__)
        elif with_methods and not isinstance(value, FunctionType):
            bases = (value if isinstance(value, type) else type(value)).__mro__
            classes.update(base for base in bases if _is_in_pack(base.__module__, inventory))
        elif isinstance(value, FunctionType) and value not in seen:
            seen.add(value)
            if not _is_in_pack(value.__module__, inventory):
                continue
            codes = list(_nested(value.__code__))
            names = {name for code in codes for name in code.co_names}
            attributes |= names
            captured = [*_captured(value), *(value.__defaults__ or ())]
            constants = [*captured, *(constant for code in codes for constant in code.co_consts)]
            texts = {constant for constant in constants if isinstance(constant, str)}
            keys |= {("op", name) for name in (texts | names if "raw_ops" in names else texts)}
            if "provided" in names:
                keys |= {(kind, name) for kind in texts for name in texts}
            steps = [step for code in codes for step in dis.get_instructions(code)]
            keys |= {("name", name) for name in _exported_names(steps)}
            imported |= {step.argval for step in steps if step.opname == "IMPORT_NAME"}
            if "import_module" in names:
                imported |= texts
            pending += [*captured, *_globals(value, names, inventory)]
    return keys & inventory.providers.keys(), imported


def _members(root: Any) -> list[Any]:
    members = [member for base in root.__mro__ for member in vars(base).values()] if isinstance(root, type) else [root]
    return [*map(_unwrapped, members)]


def _methods(classes: set[type], names: set[str]) -> Iterator[FunctionType]:
    members = (_unwrapped(vars(owner)[name]) for owner in classes for name in names & vars(owner).keys())
    return (member for member in members if isinstance(member, FunctionType))


def _unwrapped(member: object) -> object:
    return getattr(member, "fget", getattr(member, "__func__", member))


def _exported_names(steps: list[dis.Instruction]) -> Iterator[str]:
    """Yield "io" and "io.gfile" for `oprack.io.gfile`."""
    path = ""
    for step in steps:
        path = f"{path}.{step.argval}" if step.opname in ("LOAD_ATTR", "LOAD_METHOD") else str(step.argval)
        if path.startswith("oprack."):
            yield path.removeprefix("oprack.")


def _is_in_pack(module: str, inventory: Inventory) -> bool:
    return module in inventory.modules and inventory.modules[module][0] is not inventory.core


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _captured(function: FunctionType) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # It is not assigned yet.
            yield cell.cell_contents


def _globals(function: FunctionType, names: set[str], inventory: Inventory) -> Iterator[Any]:
    for name in names & function.__globals__.keys():
        value = function.__globals__[name]
        if isinstance(value, ModuleType) and _is_in_pack(value.__name__, inventory):
            yield from (vars(value)[inner] for inner in names & vars(value).keys())
        elif isinstance(value, dict):
            yield from value.values()
        else:
            yield value
