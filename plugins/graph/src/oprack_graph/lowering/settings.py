"""What prepared graphs depend on apart from their own nodes: the kernels, and the rewrite rules that are on."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from oprack import errors
from oprack.pack import export, provided, provided_names
from oprack.pack.process import raise_if_signal
from oprack.pack.runtime import RewriteRule, on_registration

Rule = Callable[[Any, Any], Any]
Stage = dict[str | None, list[tuple[str, Rule]]]  # The rules for each op; under None, those for every op.

ALL = "all"
generation = 0  # Grows when prepared graphs go out of date.
planned_ops: set[str] = set()  # Those whose kernels are loaded, so that one more is news.
_disabled = [name.strip() for name in os.environ.get("OPRACK_NO_REWRITES", "").split(",")]
_stages: list[Stage] | None = None


def _invalidate() -> None:
    global generation, _stages
    generation, _stages = generation + 1, None


def _notice(kind: str, name: str) -> None:
    if (kind == "kernel" and name in planned_ops) or (kind == "rewrite" and _stages is not None):
        _invalidate()


on_registration(_notice)


@export("graph.without_rewrites")
@contextmanager
def without_rewrites(*names: str) -> Iterator[None]:
    """Switch these rewrite rules off, or with no names all of them, in every thread, inside a `with` block."""
    for name in set(names) - set(provided_names("rewrite")):
        raise errors.NotFoundError(f"there is no rewrite rule {name!r}; there are {provided_names('rewrite')}")
    _disabled.extend(names or [ALL])
    _invalidate()
    try:
        yield
    finally:
        for name in names or [ALL]:
            _disabled.remove(name)
        _invalidate()


def stages() -> list[Stage]:
    """Return the rules that are on, in the order of their stages and names."""
    global _stages
    if (loaded := _stages) is None:
        by_number: dict[int, Stage] = {}
        for name in [] if ALL in _disabled else provided_names("rewrite"):
            if name in _disabled:
                continue
            try:
                rule = provided("rewrite", name)
            except errors.OpError as error:
                raise_if_signal(error)
                continue  # Its pack has given a warning.
            rule = rule if isinstance(rule, RewriteRule) else RewriteRule(rule)
            stage = by_number.setdefault(rule.stage, {})
            for op in rule.ops or [None]:
                stage.setdefault(op, []).append((name, rule))
        loaded = _stages = [by_number[number] for number in sorted(by_number)]
    return loaded
