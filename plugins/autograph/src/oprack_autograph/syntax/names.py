"""Which variables code reads and assigns, and which are live: read later before they are assigned again."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Sequence

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_STOPS = "stops"  # The attribute of a loop's node that lists the flags that end it.


def in_scope(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Yield the nodes and all below them, except what is inside another function or class."""
    pending = list(nodes)
    while pending:
        yield (node := pending.pop())
        if isinstance(node, ast.comprehension):
            pending += [node.iter, *node.ifs]
        elif not isinstance(node, (*FUNCTIONS, ast.ClassDef)):
            pending += ast.iter_child_nodes(node)


def assigned(nodes: Iterable[ast.AST]) -> set[str]:
    names: set[str | None] = set()
    for node in in_scope(nodes):
        match node:
            case ast.Name(id=name, ctx=ast.Store() | ast.Del()) | ast.MatchMapping(rest=name):
                names.add(name)
            case ast.alias():
                names.add(node.asname or node.name.partition(".")[0])
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                names.add(node.name)
            case ast.ExceptHandler() | ast.MatchAs() | ast.MatchStar():
                names.add(node.name)
    return {name for name in names if name}


def declared(body: Sequence[ast.AST], kind: type[ast.Global] | type[ast.Nonlocal]) -> set[str]:
    return {
        name
        for node in in_scope(body)
        if isinstance(node, ast.Global | ast.Nonlocal) and type(node) is kind
        for name in node.names
    }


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
            names |= (read(*ast.iter_child_nodes(node)) - own) | read(node.generators[0].iter)
        else:
            names |= read(*ast.iter_child_nodes(node))
            if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
                names.add(node.target.id)
    return names


def blocks_of(statement: ast.stmt) -> list[list[ast.stmt]]:
    """Return the lists of statements directly inside one, unless it starts a scope."""
    if isinstance(statement, (*FUNCTIONS, ast.ClassDef)):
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
