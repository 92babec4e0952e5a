"""Changes case and normalises in C, by tables that learn from the NumPy kernels what each character becomes alone.

That is also what it becomes in a text, unless it may combine with the character before it or change places with it.
Strings in which that could happen, and those that are not UTF-8, go to the NumPy kernel.
"""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Hashable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from oprack import Tensor, string
from oprack.pack import Array
from oprack.pack.runtime import DeclinedError, Plan, adopt, array_of, spec_of
from oprack_cpu.strings._front import PrivateCall, Run, front, reference_for

_ENTRY = np.dtype([("offset", "u4"), ("size", "u1"), ("first_class", "u1"), ("last_class", "u1"), ("is_known", "u1")])
_MOST_LEARNED = 4096  # In one call, so that a text of all characters costs little more than on NumPy.

# For a character and what it becomes alone: the combining classes at the two ends, or None if its neighbours matter.
Classify = Callable[[str, str], tuple[int, int] | None]


class _Table(NamedTuple):
    entries: Tensor
    replacements: Tensor
    seen: frozenset[str]


_EMPTY = _Table(adopt(np.zeros(0, np.uint64)), adopt(np.array(b"", object), string), frozenset())
_tables: dict[Hashable, _Table] = {}  # A table never changes. Of two that threads learn at once, one is forgotten.


def _extended(table: _Table, results: dict[str, bytes], classify: Classify) -> _Table:
    entries = np.zeros(max(table.entries.shape[0], 1 << ord(max(results)).bit_length()), np.uint64)
    entries[: table.entries.shape[0]] = array_of(table.entries)
    replacements, rows = bytearray(array_of(table.replacements).item()), entries.view(_ENTRY)
    for character, result in results.items():
        if len(result) < 256 and (classes := classify(character, result.decode())):
            rows[ord(character)] = len(replacements), len(result), *classes, True
            replacements += result
    return _Table(adopt(entries), adopt(np.array(bytes(replacements), object), string), table.seen.union(results))


def _mapping(plan: Plan, classify: Classify) -> Run:
    key, call = (plan.op.name, *plan.attrs.values()), PrivateCall("_MapCharacters")

    def on_numpy(texts: list[bytes]) -> list[bytes]:
        run = reference_for(Plan(plan.general(), [spec_of(string, (len(texts),))], [None]))
        results: list[bytes] = array_of(run(adopt(np.array(texts, object), string))).tolist()
        return results

    def run(input: Tensor) -> Any:
        table = _tables.get(key, _EMPTY)
        output, positions = call(table.entries.shape[0], input, table.entries, table.replacements)
        if not positions.shape[0]:
            return output
        results: Array = array_of(output).copy()
        texts = results.ravel()[array_of(positions)].tolist()
        if new := [*set(b" ".join(texts).decode(errors="ignore")) - table.seen][:_MOST_LEARNED]:
            _tables[key] = _extended(table, dict(zip(new, on_numpy([*map(str.encode, new)]))), classify)
        results.ravel()[array_of(positions)] = np.array(on_numpy(texts), object)
        return adopt(results, string)

    return run


@front("StringLower", "StringUpper")
def recase(plan: Plan) -> Run:
    if not plan.attrs["encoding"]:
        raise DeclinedError("ASCII needs no table")
    return _mapping(plan, lambda character, _: None if character == "\N{GREEK CAPITAL LETTER SIGMA}" else (0, 0))


def _decomposed_classes(_: str, result: str) -> tuple[int, int]:
    parts = unicodedata.normalize("NFD", result) or " "
    return unicodedata.combining(parts[0]), unicodedata.combining(parts[-1])


@cache
def _second_parts() -> set[str]:
    """Return the characters that may compose with an earlier one. The planes from 2 on have none."""
    pairs = [parts.split() for parts in map(unicodedata.decomposition, map(chr, range(0x20000))) if parts[:1].isalnum()]
    return {*(chr(int(pair[1], 16)) for pair in pairs if len(pair) == 2), *map(chr, range(0x1161, 0x11C3))}


def _composed_classes(character: str, result: str) -> tuple[int, int] | None:
    parts = unicodedata.normalize("NFD", result)
    if parts[:1].isascii():
        return _decomposed_classes(character, result)
    may_compose = parts[0] in _second_parts() or (unicodedata.combining(parts[0]) and len(parts) > 1)
    return None if may_compose else _decomposed_classes(character, result)


@front("NormalizeUTF8")
def normalize(plan: Plan) -> Run:
    return _mapping(plan, _composed_classes if plan.derived["form"].endswith("C") else _decomposed_classes)


@front("CaseFoldUTF8")
def case_fold(plan: Plan) -> Run:
    return _mapping(plan, _composed_classes)
