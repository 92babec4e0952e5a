"""Which variables code reads and assigns, and which are live: read later before they are assigned again."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Sequence

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_CLOSED = frozenset([*FUNCTIONS, ast.ClassDef, ast.Name, ast.Constant])
_NAMED = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.ExceptHandler, ast.MatchAs, ast.MatchStar)
_STOPS = "stops"  # The attribute of a loop's node that lists the flags that end it.


def _children(node: ast.AST) -> list[ast.AST]:
    """Like `ast.iter_child_nodes`, in a third of the time, and without operators and contexts."""
    found: list[ast.AST] = []
    for field in node._fields:
        value = getattr(node, field, None)
        if type(value) is list:
            found += [item for item in value if isinstance(item, ast.AST)]
        elif isinstance(value, ast.AST) and value._fields:
            found.append(value)
    return found


def in_scope(nodes: Iterable[ast.AST]) -> list[ast.AST]:
    """Return the nodes and all below them, except what is inside another function or class."""
    found = list(nodes)
    for node in found:
        if type(node) is ast.comprehension:
            found += [node.iter, *node.ifs]
        elif type(node) not in _CLOSED:
            found += _children(node)
    return found


def statements_in(block: Iterable[ast.AST]) -> list[ast.stmt]:
    """Return the statements among `in_scope(block)`."""
    found = [node for node in block if isinstance(node, ast.stmt)]
    for node in found:
        found += [inner for each in blocks_of(node) for inner in each]
    return found


def assigned(nodes: Iterable[ast.AST]) -> set[str]:
    names: set[str | None] = set()
    for node in in_scope(nodes):
        if type(node) is ast.Name:
            names.add(None if type(node.ctx) is ast.Load else node.id)
        elif isinstance(node, _NAMED):
            names.add(node.name)
        elif type(node) is ast.alias:
            names.add(node.asname or node.name.partition(".")[0])
        elif type(node) is ast.MatchMapping:
            names.add(node.rest)
    return {name for name in names if name}


def declared(body: Sequence[ast.AST], kind: type[ast.Global] | type[ast.Nonlocal]) -> set[str]:
    return {name for node in statements_in(body) if isinstance(node, kind) for name in node.names}


def parameters_of(arguments: ast.arguments) -> list[str]:
    every = [*arguments.posonlyargs, *arguments.args, arguments.vararg, *arguments.kwonlyargs, arguments.kwarg]
    return [parameter.arg for parameter in every if parameter]


def read(*nodes: ast.AST | None) -> set[str]:
    """Return the variables of this scope that the nodes may read, in inner functions too."""
    names: set[str] = set()
    for node in filter(None, nodes):
        if isinstance(node, ast.Name):
            names |= set() if isinstance(node.ctx, ast.Store) else {node.id}
        elif isinstance(node, FUNCTIONS):
            body = node.body if isinstance(node.body, list) else [node.body]
            own = (assigned(body) | set(parameters_of(node.args))) - declared(body, ast.Nonlocal)
            names |= (read(*body) - own) | read(node.args, *getattr(node, "decorator_list", ()))
        elif isinstance(node, _COMPREHENSIONS):
            own = assigned(each.target for each in node.generators)
            names |= (read(*_children(node)) - own) | read(node.generators[0].iter)
        else:
            names |= read(*_children(node))
            if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
                names.add(node.target.id)
    return names


def blocks_of(statement: ast.stmt) -> list[list[ast.stmt]]:
    """Return the lists of statements directly inside one, unless it starts a scope."""
    if type(statement) in _CLOSED or not {"body", "cases"}.intersection(statement._fields):
        return []
    parts = [statement, *getattr(statement, "handlers", ()), *getattr(statement, "cases", ())]
    fields = [getattr(part, field, None) for part in parts for field in ("body", "orelse", "finalbody")]
    return [block for block in fields if isinstance(block, list)]


def stops_of(loop: ast.stmt) -> list[str]:
    return vars(loop).setdefault(_STOPS, [])


def live_before(block: Sequence[ast.stmt], after: set[str]) -> set[str]:
    """Return what is live before statements in which `break`, `continue` and inner `return`s have become flags."""
    live = after
    for node in reversed(block):
        match node:
            case ast.If():
                either = live_before(node.body, live) | live_before(node.orelse, live)
                live = (either - assigned([node.test])) | read(node.test)
            case ast.While():
                live = live_at_head(node, live)
            case ast.For():
                live = live_at_head(node, live) | read(node.iter)
            case ast.With():
                live = (live_before(node.body, live) - assigned(node.items)) | read(*node.items)
            case ast.Try() | ast.TryStar():
                live = live_before(node.finalbody, live)
                handled = [live_before(handler.body, live) | read(handler.type) for handler in node.handlers]
                live = live_before(node.body + node.orelse, live).union(*handled)
            case ast.Raise() | ast.Return():
                live = read(node)
            case _:
                live = (live if blocks_of(node) else live - assigned([node])) | read(node)
    return live


def live_at_head(loop: ast.For | ast.While, after: set[str]) -> set[str]:
    """Return what is live between two iterations."""
    inside = live_before(loop.body, set())
    if isinstance(loop, ast.For):
        return (inside - assigned([loop.target])) | read(loop.target) | after | set(stops_of(loop))
    return inside | read(loop.test) | after | set(stops_of(loop))
