"""Turns the blocks of `if`, `while` and `for` into inner functions, which the runtime runs or traces.

if x > 0:           def body():
    y = x               nonlocal y
                        y = x
                    if_(x > 0, body, orelse, State(body, ...))
"""

from __future__ import annotations

import ast
from collections.abc import Sequence
from itertools import count

from oprack_autograph.syntax import names
from oprack_autograph.syntax.build import PREFIX, RESULT, at, define, load, pack, parameters, run, thunk
from oprack_autograph.syntax.expressions import Expressions
from oprack_autograph.syntax.jumps import has_jump_in_finally, without_jumps

_CONTROL = (ast.If, ast.For, ast.While)
_INTROSPECTION = {"locals", "vars", "dir", "eval", "exec"}  # They would see the generated functions' variables.


def convert_function(node: ast.AST, class_name: str | None, outer_guarded: frozenset[str] = frozenset()) -> None:
    """Rewrite a function in place, and those inside it."""
    assert isinstance(node, names.FUNCTIONS)
    body = node.body if isinstance(node.body, list) else [node.body]
    inside = names.in_scope(body)
    if any(map(_looks_at_its_frame, inside)) or any(map(_opts_out, getattr(node, "decorator_list", ()))):
        return
    outermost = [each for each in body if any(isinstance(inner, _CONTROL) for inner in names.statements_in([each]))]
    guarded = outer_guarded | names.assigned(outermost)
    first = next((parameter.arg for parameter in node.args.posonlyargs + node.args.args), None)
    expressions = Expressions(guarded, first, lambda inner: convert_function(inner, class_name, guarded))
    if isinstance(node, ast.Lambda):
        node.body = expressions.visit(node.body)
        return
    suspends = isinstance(node, ast.AsyncFunctionDef) or any(isinstance(x, ast.Yield | ast.YieldFrom) for x in inside)
    if suspends or not outermost or has_jump_in_finally(node.body):
        node.body = list(map(expressions.visit, node.body))
    else:
        node.body = _Statements(node, class_name, expressions).function_body()


def _looks_at_its_frame(node: ast.AST) -> bool:
    match node:
        case ast.Call(func=ast.Name(id=name)) if name in _INTROSPECTION:
            return len(node.args) == (name in ("eval", "exec"))
    return False


def _opts_out(decorator: ast.expr) -> bool:
    return _last_name(decorator.func if isinstance(decorator, ast.Call) else decorator) == "do_not_convert"


def _last_name(node: ast.expr) -> str | None:
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else None


class _Statements:
    def __init__(
        self, function: ast.FunctionDef | ast.AsyncFunctionDef, class_name: str | None, expressions: Expressions
    ) -> None:
        self._function = function
        self._class_name = (class_name or "").lstrip("_")
        self._expressions = expressions
        self._globals = names.declared(function.body, ast.Global)
        self._nonlocals = names.declared(function.body, ast.Nonlocal)
        inner = [node for node in names.in_scope(function.body) if isinstance(node, names.FUNCTIONS)]
        self._closures = [(node.lineno, names.read(node)) for node in inner]
        self._numbers = count()

    def function_body(self) -> list[ast.stmt]:
        function = self._function
        start = 0 if ast.get_docstring(function, clean=False) is None else 1
        body = without_jumps(function.body[start:])
        variables = sorted(names.assigned(body) - self._globals - self._nonlocals)
        # An annotation alone makes a variable local, as the inner functions' `nonlocal` needs, and gives it no value.
        own = [ast.AnnAssign(ast.Name(name, ast.Store()), ast.Constant(0), None, 1) for name in variables]
        header = [at(function, node) for node in (*_declarations(self._globals, self._nonlocals), *own)]
        return [*function.body[:start], *header, *self._block(body, set(), set())]

    def _block(self, block: Sequence[ast.stmt], after: set[str], on_error: set[str]) -> list[ast.stmt]:
        """`after` has what is live after the block, and `on_error` what handlers around it may read."""
        lives = [after]
        for node in reversed(block[1:]):
            lives.append(names.live_before([node], lives[-1]))
        return [new for node in block for new in self._statement(node, lives.pop(), on_error)]

    def _statement(self, node: ast.stmt, after: set[str], on_error: set[str]) -> list[ast.stmt]:
        visit = self._expressions.visit
        match node:
            case ast.If():
                return self._if(node, after, on_error)
            case ast.For() | ast.While():
                return self._loop(node, after, on_error)
            case ast.Global() | ast.Nonlocal() | ast.AnnAssign(value=None):
                return [at(node, ast.Pass())]
            case ast.AnnAssign(target=target, value=ast.expr() as value):  # A nonlocal name takes no annotation.
                return [visit(ast.copy_location(ast.Assign([target], value), node))]
            case ast.AugAssign(target=ast.Name(id=name)):
                return [at(node, ast.Expr(visit(at(node, load(name))))), visit(node)]
            case ast.Try() | ast.TryStar():
                on_error = on_error | names.read(*node.handlers, *node.orelse, *node.finalbody)
        blocks = names.blocks_of(node)
        contents = [self._block(block, after, on_error) for block in blocks]
        for block in blocks:
            block.clear()
        visit(node)
        for block, content in zip(blocks, contents):
            block += content
        return [node]

    def _if(self, node: ast.If, after: set[str], on_error: set[str]) -> list[ast.stmt]:
        number, changed = next(self._numbers), names.assigned(node.body + node.orelse)
        body, orelse = f"{PREFIX}body{number}", f"{PREFIX}else{number}"
        state = self._state(node, body, changed, after | on_error, after)
        call = run("if_", self._expressions.visit(node.test), load(body), load(orelse), state)
        return [
            self._inner(node, body, changed, self._block(node.body, after, on_error)),
            self._inner(node, orelse, changed, self._block(node.orelse, after, on_error)),
            at(node, ast.Expr(call)),
        ]

    def _loop(self, node: ast.For | ast.While, after: set[str], on_error: set[str]) -> list[ast.stmt]:
        number, visit = next(self._numbers), self._expressions.visit
        body, test, item = f"{PREFIX}body{number}", f"{PREFIX}test{number}", f"{PREFIX}item"
        head = names.live_at_head(node, after)
        changed = names.assigned([node.target if isinstance(node, ast.For) else node.test, *node.body])
        common = [load(body), self._state(node, body, changed, head | on_error, after)]
        common += [self._names(names.stops_of(node)), self._options(node)]
        if isinstance(node, ast.While):
            return [
                self._inner(node, test, changed, [at(node, ast.Return(visit(node.test)))]),
                self._inner(node, body, changed, self._block(node.body, head, on_error)),
                at(node, ast.Expr(run("while_", load(test), *common))),
            ]
        take = visit(at(node, ast.Assign([node.target], load(item))))
        is_call, iterable = isinstance(node.iter, ast.Call), visit(node.iter)
        if is_call:
            iterable.func = run("iterated_callee", iterable.func)
        return [
            self._inner(node, body, changed, [take, *self._block(node.body, head, on_error)], item),
            at(node, ast.Expr(run("for_", iterable, *common))),
        ]

    def _options(self, loop: ast.For | ast.While) -> ast.expr:
        """Take a call of `set_loop_options` out of a loop's body."""
        for node in loop.body[:2]:
            match node:
                case ast.Expr(value=ast.Call(func=func) as call) if _last_name(func) == "set_loop_options":
                    loop.body.remove(node)
                    return thunk(call)
        return ast.Constant(None)

    def _inner(self, model: ast.stmt, name: str, changed: set[str], body: list[ast.stmt], *taken: str) -> ast.stmt:
        header = _declarations(self._globals, changed - self._globals)
        return at(model, define(name, parameters(taken), [*header, *body]))

    def _state(self, node: ast.stmt, body: str, changed: set[str], live: set[str], after: set[str]) -> ast.expr:
        shared = changed & {*self._globals, *self._nonlocals, RESULT}
        captured = [free for line, free in self._closures if line < node.lineno]
        lists = map(self._names, [changed, changed & live.union(shared, *captured), changed & after, shared])
        targets = _targets(node)
        fixed = [self._place(target) for target in targets if _is_fixed(target, changed)]
        varying = [self._candidates(target, changed) for target in targets if not _is_fixed(target, changed)]
        return run("State", load(body), *lists, thunk(pack(fixed)), thunk(pack(filter(None, varying))))

    def _place(self, target: ast.Attribute | ast.Subscript) -> ast.expr:
        key = target.slice if isinstance(target, ast.Subscript) else ast.Constant(self._mangled(target.attr))
        kind = "Item" if isinstance(target, ast.Subscript) else "Attribute"
        return run(kind, ast.Constant(ast.unparse(target)), thunk(pack([target.value, key])))

    def _candidates(self, target: ast.expr, changed: set[str]) -> ast.expr | None:
        """For a target such as `totals[key]`, whose key or owner changes, list all the places that it may be."""
        steps: list[ast.expr] = []
        while isinstance(target, ast.Attribute | ast.Subscript) and not _is_fixed(target, changed):
            steps.insert(0, ast.Constant(self._mangled(target.attr) if isinstance(target, ast.Attribute) else None))
            target = target.value
        if not _is_path(target):
            return None
        return ast.Starred(run("candidates", ast.Constant(ast.unparse(target)), thunk(target), *steps), ast.Load())

    def _names(self, variables: Sequence[str] | set[str]) -> ast.expr:
        return pack(ast.Constant(self._mangled(name)) for name in sorted(variables))

    def _mangled(self, name: str) -> str:
        is_private = self._class_name and name.startswith("__") and not name.endswith("__")
        return f"_{self._class_name}{name}" if is_private else name


def _declarations(globals_: set[str], nonlocals: set[str]) -> list[ast.stmt]:
    return [kind(sorted(each)) for kind, each in ((ast.Global, globals_), (ast.Nonlocal, nonlocals)) if each]


def _targets(statement: ast.stmt) -> list[ast.Attribute | ast.Subscript]:
    """Return copies of the attributes and items that a statement assigns."""
    found = {
        ast.unparse(node)
        for node in names.in_scope([statement])
        if isinstance(node, ast.Attribute | ast.Subscript) and isinstance(node.ctx, ast.Store)
    }
    copies = [ast.parse(text, mode="eval").body for text in sorted(found)]
    for part in (part for copy in copies for part in ast.walk(copy)):
        at(statement, part)
    return [copy for copy in copies if isinstance(copy, ast.Attribute | ast.Subscript)]


def _is_fixed(target: ast.expr, changed: set[str]) -> bool:
    """Say whether it is the same place throughout a statement that assigns the variables in `changed`."""
    return _is_path(target) and not names.read(target) & changed


def _is_path(node: ast.expr) -> bool:
    """Say whether it is made of names and constants, so that evaluating it again does no harm."""
    match node:
        case ast.Attribute(value=inner) | ast.UnaryOp(operand=inner):
            return _is_path(inner)
        case ast.Subscript(value=left, slice=right) | ast.BinOp(left=left, right=right):
            return _is_path(left) and _is_path(right)
        case ast.Tuple(elts=items):
            return all(map(_is_path, items))
    return isinstance(node, ast.Name | ast.Constant)
