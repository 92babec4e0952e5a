"""Adds to a selection what a run used, and what another run of the same program might."""

from __future__ import annotations

from pathlib import Path

from oprack.pack import provided
from oprack.pack.runtime import find_op
from oprack_slim import sources
from oprack_slim.inventory import Inventory, Key
from oprack_slim.reach import reach
from oprack_slim.runs import Run
from oprack_slim.selection import ANY, Job, Selection


def record(selection: Selection, job: Job, run: Run, inventory: Inventory) -> None:
    keys = run.looked_up | {("op", op) for op, _, _ in run.chosen}  # A module need not look up an op that it defined.
    keys &= inventory.providers.keys()  # A script's own ops are in no index.
    if job.kind == "script":
        for kind, name in _named_in_script(job, run, inventory) - keys:
            selection.add(kind, name, [ANY])
            keys.add((kind, name))
    ops = {name for kind, name in keys if kind == "op"}
    for kind, name in keys:
        if kind != "rewrite":
            selection.add(kind, name)
    for op, types, _ in run.chosen:
        if op in ops:
            selection.add("op", op, [types])

    # A branch that was not taken was never rewritten, so any of the graph's ops may run, or be fused.
    is_open = bool(run.unrun) or any(map(_has_branches, ops))
    for name in [name for kind, name in keys if kind == "rewrite"]:
        rule = provided("rewrite", name)
        fused = {op for kind, op in reach([rule], inventory)[0] if kind == "op" and op.startswith("_")}
        if ops.intersection(getattr(rule, "ops", ()) or ops) and (is_open or not fused or fused & ops):
            selection.add("rewrite", name)
            for op in fused if is_open else ():
                selection.add("op", op, [ANY])
    for op in ops if is_open else ():
        selection.add("op", op, [ANY])


def _has_branches(op: str) -> bool:
    functions = [attr for attr in find_op(op).signature.attrs if attr.kind == "func"]
    return len(functions) > 1 or any(attr.is_list for attr in functions)


def _named_in_script(job: Job, run: Run, inventory: Inventory) -> set[Key]:
    """Read the script, and the modules beside it that it imported."""
    paths = [Path(file) for module, file in run.modules.items() if module not in inventory.modules]
    local = [path for path in paths if path.is_relative_to(job.path.parent) and "site-packages" not in path.parts]
    keys: set[Key] = set()
    for path in job.path, *(path for path in local if path.suffix == ".py"):
        names = sources.attributes(path)
        keys |= {("name", name) for name in names} | {("op", name) for name in names if b"raw_ops" in path.read_bytes()}
    return keys & inventory.providers.keys()
