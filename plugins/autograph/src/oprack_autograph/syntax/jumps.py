"""Replaces `break`, `continue` and `return` with flags, since a graph's branches and loops have one way out.

The statements after a jump run only if its flag is false, and a loop ends when one of its `stops` is true.
"""

from __future__ import annotations

import ast
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from oprack_autograph.syntax.build import FLAG_PREFIX, RESULT, RETURNED, assign, at, load, member
from oprack_autograph.syntax.names import blocks_of, statements_in, stops_of

_CONTROL = (ast.If, ast.For, ast.While)


class _Loop(NamedTuple):
    broke: str
    continued: str


def without_jumps(body: list[ast.stmt]) -> list[ast.stmt]:
    controlled = statements_in(node for node in statements_in(body) if isinstance(node, _CONTROL))
    lowering = _Lowering(lowers_return=any(isinstance(node, ast.Return) for node in controlled))
    if not lowering.lowers_return:
        return lowering.block(body, None)[0]
    first, last = body[0], body[-1]
    lowered, _ = lowering.block([*body, at(last, ast.Return())], None)
    start = [at(first, assign(RESULT, member("UNUSED"))), at(first, assign(RETURNED, False))]
    return [*start, *lowered, at(last, ast.Return(load(RESULT)))]


def has_jump_in_finally(body: Sequence[ast.stmt]) -> bool:
    """Such a jump drops an exception, which a flag would not."""
    final = [each for node in statements_in(body) if isinstance(node, ast.Try | ast.TryStar) for each in node.finalbody]
    return any(isinstance(node, ast.Return) for node in statements_in(final)) or _leaves_loop(final)


def _leaves_loop(block: Sequence[ast.stmt], kinds: tuple[type, ...] = (ast.Break, ast.Continue)) -> bool:
    """Say whether a block has a jump that belongs to the loop around it."""
    for node in block:
        inner = [node.orelse] if isinstance(node, ast.For | ast.While) else blocks_of(node)
        if isinstance(node, kinds) or any(_leaves_loop(each, kinds) for each in inner):
            return True
    return False


def _always_jumps(block: Sequence[ast.stmt]) -> bool:
    for node in block:
        match node:
            case ast.Return() | ast.Break() | ast.Continue() | ast.Raise():
                return True
            case ast.If() if _always_jumps(node.body) and _always_jumps(node.orelse):
                return True
            case ast.While(test=ast.Constant(value=value)) if value and not _leaves_loop(node.body, (ast.Break,)):
                return True
    return False


class _Lowering:
    def __init__(self, lowers_return: bool) -> None:
        self.lowers_return = lowers_return
        self._numbers = count()

    def block(self, statements: Sequence[ast.stmt], loop: _Loop | None) -> tuple[list[ast.stmt], set[str]]:
        """Return the new statements, and the flags that they may leave set."""
        done: list[ast.stmt] = []
        for position, node in enumerate(statements):
            rest = [] if _always_jumps([node]) else list(statements[position + 1 :])
            if isinstance(node, ast.If) and rest:
                # `if c: return a` and the rest make one branch, rather than a branch and a guard.
                for jumping, other in ((node.body, node.orelse), (node.orelse, node.body)):
                    if rest and _always_jumps(jumping) and not isinstance(jumping[-1], ast.Raise):
                        other += rest
                        rest = []
            lowered, flags = self._statement(node, loop)
            done += lowered
            if flags or not rest:
                guarded, more = self.block(rest, loop)
                return done + _unless(flags, guarded, node), flags | more
        return done, set()

    def _statement(self, node: ast.stmt, loop: _Loop | None) -> tuple[list[ast.stmt], set[str]]:
        if isinstance(node, ast.Return) and self.lowers_return:
            result = ast.copy_location(assign(RESULT, node.value or ast.Constant(None)), node)
            return [result, at(node, assign(RETURNED, True))], {RETURNED}
        if isinstance(node, ast.Break | ast.Continue) and loop:
            flag = loop.broke if isinstance(node, ast.Break) else loop.continued
            return [at(node, assign(flag, True))], {flag}
        if isinstance(node, ast.For | ast.While):
            return self._loop(node, loop)
        each_flags = []
        for block in blocks_of(node):
            block[:], flags = self.block(block, loop)
            each_flags.append(flags)
        if isinstance(node, ast.Try | ast.TryStar):
            node.orelse = _unless(each_flags[0], node.orelse, node)
            for handler in node.handlers:  # An exception on the way out cancels a jump.
                handler.body[:0] = [at(node, assign(flag, False)) for flag in sorted(each_flags[0])]
        return [node], set().union(*each_flags)

    def _loop(self, node: ast.For | ast.While, outer: _Loop | None) -> tuple[list[ast.stmt], set[str]]:
        number = next(self._numbers)
        loop = _Loop(f"{FLAG_PREFIX}break{number}", f"{FLAG_PREFIX}continue{number}")
        node.body, flags = self.block(node.body, loop)
        if loop.continued in flags:
            node.body.insert(0, at(node, assign(loop.continued, False)))
        stops_of(node).extend(sorted(flags - {loop.continued}))
        orelse, more = self.block(node.orelse, outer)
        node.orelse = []

        def cleared() -> list[ast.stmt]:
            return [at(node, assign(flag, False)) for flag in loop if flag in flags]

        lowered = [*cleared(), node, *_unless(flags - {loop.continued}, orelse, node), *cleared()]
        return lowered, (flags - set(loop)) | more


def _unless(flags: set[str], block: list[ast.stmt], model: ast.stmt) -> list[ast.stmt]:
    """Guard a block. Setting a flag that is true already tells the runtime that this path has jumped."""
    for flag in sorted(flags) if block else ():
        block = [at(model, ast.If(load(flag), [assign(flag, True)], block))]
    return block
