"""Short ways to make syntax. New nodes take the line of the statement that they stand for."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Sequence
from typing import TypeVar

PREFIX = "ag__"  # Of every generated name. By itself it is the runtime.
RESULT, RETURNED = f"{PREFIX}result", f"{PREFIX}jump_return"
FLAG_PREFIX = f"{PREFIX}jump_"

_Node = TypeVar("_Node", bound=ast.AST)


def load(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def member(name: str) -> ast.Attribute:
    return ast.Attribute(load(PREFIX), name, ast.Load())


def run(name: str, *arguments: ast.expr) -> ast.Call:
    """Call the runtime."""
    return ast.Call(member(name), list(arguments), [])


def assign(name: str, value: ast.expr | bool) -> ast.Assign:
    return ast.Assign([ast.Name(name, ast.Store())], ast.Constant(value) if isinstance(value, bool) else value)


def pack(items: Iterable[ast.expr]) -> ast.Tuple:
    return ast.Tuple(list(items), ast.Load())


def parameters(names: Iterable[str]) -> ast.arguments:
    return ast.arguments([], [ast.arg(name) for name in names], None, [], [], None, [])


def thunk(body: ast.expr, *names: str) -> ast.Lambda:
    return ast.copy_location(ast.Lambda(parameters(names), body), body)


def define(name: str, arguments: ast.arguments, body: Sequence[ast.stmt]) -> ast.FunctionDef:
    node = ast.parse(f"def {name}(): pass").body[0]  # Its fields depend on Python's version.
    assert isinstance(node, ast.FunctionDef)
    node.args, node.body = arguments, list(body) or [ast.Pass()]
    return node


def at(model: ast.stmt | ast.expr, node: _Node) -> _Node:
    """Put a node on the first line of another, so that a traceback shows that line alone."""
    vars(node).update(lineno=model.lineno, end_lineno=model.lineno, col_offset=0, end_col_offset=0)
    return node
