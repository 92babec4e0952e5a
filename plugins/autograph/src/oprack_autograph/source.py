"""Finds the syntax tree of a function, and sees that it is the one that was compiled."""

from __future__ import annotations
import __future__

import ast
import dis
import linecache
import os
import pickle
import warnings
from collections.abc import Iterator
from functools import lru_cache
from importlib.machinery import SourceFileLoader
from types import CodeType, FunctionType
from typing import NamedTuple

from oprack.pack.process import defer_signals

_FRAMING = ("RESUME", "RETURN_VALUE", "COPY_FREE_VARS", "MAKE_CELL")  # Their positions are not the body's.


class Definition(NamedTuple):
    node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
    class_name: str | None  # Of the innermost class around it, which private names are prefixed with.


class NoSourceError(Exception):
    """A function's source is not to be had."""


class StaleSourceError(NoSourceError):
    """A function's file has changed since it was imported."""


def future_flags(code: CodeType) -> int:
    return code.co_flags & __future__.annotations.compiler_flag


def definition_of(function: FunctionType, is_verified: bool) -> Definition:
    """Return a copy of a function's tree, with the lines and columns that it has in its file."""
    code = function.__code__
    linecache.checkcache(code.co_filename)
    text = "".join(linecache.getlines(code.co_filename, function.__globals__))
    try:
        tree, module = _parse(text, future_flags(code))
    except (SyntaxError, ValueError) as error:
        raise NoSourceError(f"{code.co_filename} does not parse: {error}") from None
    found = [each for each in _definitions(tree, code.co_firstlineno, None) if _is_for(each.node, code)]
    if len(found) > 1:
        found = _spanning(found, code)
    if not found:
        raise NoSourceError(f"{code.co_filename} has no source for it")
    if not is_verified and not any(_is_same(each, function) for each in codes_in(module)):
        raise StaleSourceError(f"{code.co_filename} has changed since it was imported")
    return Definition(pickle.loads(pickle.dumps(found[0].node)), found[0].class_name)  # Faster than `deepcopy`.


def codes_in(code: CodeType) -> Iterator[CodeType]:
    """Yield a code object and all that are inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_in(constant)


@lru_cache(maxsize=8)
def _parse(text: str, flags: int) -> tuple[ast.Module, CodeType]:
    with warnings.catch_warnings(action="ignore"):  # The import has given them already.
        return ast.parse(text), compile(text, "", "exec", flags | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)


def _first_line(node: ast.stmt | ast.expr) -> int:
    return min(each.lineno for each in [node, *getattr(node, "decorator_list", ())])


def _definitions(parent: ast.AST, line: int, class_name: str | None) -> Iterator[Definition]:
    for node in ast.iter_child_nodes(parent):
        if not isinstance(node, ast.stmt) or _first_line(node) <= line <= (node.end_lineno or line):
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
                yield Definition(node, class_name)
            yield from _definitions(node, line, node.name if isinstance(node, ast.ClassDef) else class_name)


def _is_for(node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda, code: CodeType) -> bool:
    name = "<lambda>" if isinstance(node, ast.Lambda) else node.name
    return name == code.co_name and _first_line(node) == code.co_firstlineno


def _spanning(lambdas: list[Definition], code: CodeType) -> list[Definition]:
    """Of the lambdas on one line, return the innermost whose body holds all the instructions, if that is certain."""
    places = [each.positions for each in dis.get_instructions(code) if each.opname not in _FRAMING]
    spans = [((p.lineno, p.col_offset), (p.end_lineno, p.end_col_offset)) for p in places if p and p.end_col_offset]

    def holds_all(body: object) -> bool:
        assert isinstance(body, ast.expr)
        start, end = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
        return bool(spans) and all(start <= first and last <= end for first, last in spans)

    return [each for each in lambdas if holds_all(each.node.body)][-1:]


def _is_same(compiled: CodeType, function: FunctionType) -> bool:
    code = function.__code__
    if (compiled.co_name, compiled.co_firstlineno) != (code.co_name, code.co_firstlineno):
        return False
    is_imported = type(function.__globals__.get("__loader__")) is SourceFileLoader
    if is_imported and defer_signals(os.path.exists, code.co_filename):
        instructions = [[each.co_code for each in codes_in(whole)] for whole in (compiled, code)]
        return instructions[0] == instructions[1] and _words(compiled) == _words(code)
    # Notebooks compile a statement at a time, and import hooks such as pytest's add code.
    return {word for word in _words(compiled) if not isinstance(word, tuple)} <= set(_words(code))


def _words(whole: CodeType) -> list[object]:
    """Return the names, and each constant in a tuple."""
    words: list[object] = []
    for code in codes_in(whole):
        words += [*code.co_names, *code.co_varnames, *code.co_cellvars, *code.co_freevars]
        words += [(constant,) for constant in code.co_consts if not isinstance(constant, CodeType)]
    return words
