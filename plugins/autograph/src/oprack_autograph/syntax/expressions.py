"""Rewrites calls, `and`, `or`, `not`, chained comparisons and conditional expressions."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from typing import Any

from oprack_autograph.syntax.build import PREFIX, load, run, thunk
from oprack_autograph.syntax.names import in_scope


class Expressions(ast.NodeTransformer):
    """Works on one function's body, and hands the functions inside it to `convert_inner`."""

    def __init__(
        self, guarded: frozenset[str], first_parameter: str | None, convert_inner: Callable[[ast.AST], None]
    ) -> None:
        self._guarded = guarded  # The variables that staged control flow may leave without a value.
        self._first_parameter = first_parameter
        self._convert_inner = convert_inner

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
            self._convert_inner(node)
            return node
        if isinstance(node, ast.ClassDef | ast.pattern):  # A class's methods are converted when they are called.
            return node
        result = super().visit(node)
        return ast.copy_location(result, node)

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return run("read", node) if isinstance(node.ctx, ast.Load) and node.id in self._guarded else node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        is_super = isinstance(node.func, ast.Name) and node.func.id == "super" and not node.args
        if is_super and self._first_parameter:  # Without arguments, it works only directly in the method.
            node.args = [load("__class__"), load(self._first_parameter)]
        self.generic_visit(node)
        node.func = ast.copy_location(run("callee", node.func), node.func)
        return node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        self.generic_visit(node)
        return run("not_", node.operand) if isinstance(node.op, ast.Not) else node

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        self.generic_visit(node)
        if not _can_wait(node.values[1:]):
            return node
        result = node.values[-1]
        for value in reversed(node.values[:-1]):
            result = ast.copy_location(
                run("and_" if isinstance(node.op, ast.And) else "or_", value, thunk(result)), node
            )
        return result

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        self.generic_visit(node)
        if not _can_wait([node.body, node.orelse]):
            return node
        return run("choose", node.test, thunk(node.body), thunk(node.orelse))

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        return _chain(node.left, node.ops, node.comparators) if _can_wait(node.comparators[1:]) else node


def _chain(left: ast.expr, operators: Sequence[ast.cmpop], operands: Sequence[ast.expr]) -> ast.expr:
    """Spell `a < b < c` with `and`, evaluating `b` once."""
    if len(operators) == 1:
        return ast.Compare(left, list(operators), list(operands))
    first, second = f"{PREFIX}left", f"{PREFIX}right"
    head = ast.Compare(load(first), [operators[0]], [load(second)])
    both = run("and_", head, thunk(_chain(load(second), operators[1:], operands[1:])))
    return ast.Call(thunk(both, first, second), [left, operands[0]], [])


def _can_wait(nodes: Sequence[ast.expr]) -> bool:
    """Say whether expressions mean the same inside a lambda."""
    kinds = (ast.NamedExpr, ast.Yield, ast.YieldFrom, ast.Await)
    return not any(isinstance(node, kinds) or getattr(node, "is_async", False) for node in in_scope(nodes))
