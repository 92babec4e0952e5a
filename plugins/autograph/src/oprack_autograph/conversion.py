"""Decides which callables are converted, and makes their converted forms."""

from __future__ import annotations

import ast
import logging
import os
import re
import sys
import warnings
import weakref
from collections.abc import Callable
from functools import lru_cache, partial
from types import CellType, CodeType, FunctionType, MethodType, SimpleNamespace
from typing import Any

from oprack.pack import provide
from oprack.pack.staging import UNUSED
from oprack_autograph.runtime import branches, loops, overloads, state
from oprack_autograph.source import NoSourceError, StaleSourceError, codes_in, definition_of, future_flags
from oprack_autograph.syntax.build import PREFIX, at, define, parameters
from oprack_autograph.syntax.statements import convert_function

# Their code is written for tensors as they are, or never sees one. What they call is not converted either.
LIBRARIES = frozenset(
    "PIL absl h5py keras matplotlib numpy oprack optree pandas scipy tensorflow tensorflow_probability tf_keras".split()  # noqa: SIM905
)
_STANDARD_LIBRARY = (os.path.dirname(ast.__file__), "<frozen ")
_GENERATED_SCOPE = re.compile(rf"(?:^|(?<=\.)){PREFIX}\w*\.<locals>\.")

log = logging.getLogger("oprack.autograph")

# By file, since equal code objects may be of different ones. None stands for code that runs as it is.
_converted: dict[str, weakref.WeakKeyDictionary[CodeType, CodeType | None]] = {}
_generated: weakref.WeakSet[CodeType] = weakref.WeakSet()


@provide("staging", "autograph")
def converted(function: Any) -> Any:
    """Return a callable that acts alike and stages its control flow, or else the callable itself."""
    kind = type(function)
    if kind is FunctionType:
        return _converted_function(function)
    if kind is MethodType:
        inner = converted(function.__func__)
        return function if inner is function.__func__ else MethodType(inner, function.__self__)
    if kind is partial:
        return partial(converted(function.func), *function.args, **function.keywords)
    call = next((vars(base)["__call__"] for base in kind.__mro__ if "__call__" in vars(base)), None)
    if type(call) is FunctionType and (inner := converted(call)) is not call:
        return MethodType(inner, function)
    return function


def converted_strictly(function: Any, recursive: bool) -> Any:
    """Convert a function or a method whatever its module, or raise `NoSourceError`."""
    if type(function) is MethodType:
        return MethodType(converted_strictly(function.__func__, recursive), function.__self__)
    if PREFIX in function.__code__.co_freevars:
        return function
    return _bind(_convert(function), function, _RECURSIVE if recursive else _SHALLOW)


def _callee(function: Any) -> Any:
    return overloads.OVERLOADS.get(id(function)) or converted(function)


def _converted_function(function: FunctionType) -> FunctionType:
    code = function.__code__
    if PREFIX in code.co_freevars or _is_library(function.__globals__.get("__name__"), code.co_filename):
        return function
    cache = _converted.setdefault(code.co_filename, weakref.WeakKeyDictionary())
    if code not in cache:
        try:
            cache[code] = _convert(function)
        except (NoSourceError, RecursionError) as error:  # Hundreds of early returns nest too deeply.
            cache[code] = None
            message = f"{function.__qualname__} runs without AutoGraph: {error}"
            log.info(message)
            if isinstance(error, StaleSourceError | RecursionError):
                warnings.warn(message, stacklevel=4)
    new = cache[code]
    return function if new is None else _bind(new, function, _RECURSIVE)


@lru_cache(maxsize=4096)
def _is_library(module: str | None, filename: str) -> bool:
    package = str(module).partition(".")[0]
    is_standard = package in sys.stdlib_module_names and filename.startswith(_STANDARD_LIBRARY)
    return is_standard or package in LIBRARIES or package.startswith("oprack_")


def _convert(function: FunctionType) -> CodeType:
    code = function.__code__
    node, class_name = definition_of(function, is_verified=code in _generated)
    # The new function gets its defaults from the old one, so only the parameters' names count.
    signature = node.args
    signature.defaults, signature.kw_defaults = [], [None] * len(signature.kwonlyargs)
    for part in ast.walk(signature):
        if isinstance(part, ast.arg):
            part.annotation = None
    if isinstance(node, ast.Lambda):
        node = at(node, define("function", signature, [ast.copy_location(ast.Return(node.body), node.body)]))
    vars(node).update(name=f"{PREFIX}function", decorator_list=[], returns=None, type_params=[])
    convert_function(node, class_name)
    # Nothing runs these. The function around it makes the free variables free, and the class prefixes private names.
    outer: ast.stmt = at(node, define(f"{PREFIX}closure", parameters([*code.co_freevars, PREFIX]), [node]))
    if class_name:
        holder = ast.parse(f"class {class_name}: pass").body[0]
        vars(holder).update(body=[outer])
        outer = holder
    tree = ast.fix_missing_locations(ast.Module([outer], []))
    if log.isEnabledFor(logging.INFO):
        log.info("converted %s:\n%s", function.__qualname__, ast.unparse(node))
    with warnings.catch_warnings(action="ignore"):  # The import has given them already.
        module = compile(tree, code.co_filename, "exec", future_flags(code), dont_inherit=True)
    new = next(each for each in codes_in(module) if each.co_name == f"{PREFIX}function")
    new = _renamed(new, new.co_qualname, code)
    _generated.update(codes_in(new))
    return new


def _renamed(code: CodeType, root: str, owner: CodeType, qualified_root: str = "") -> CodeType:
    """Give generated functions the name of the user's function that they are part of, for tracebacks."""
    qualified_root = qualified_root or owner.co_qualname
    if code.co_name.startswith(PREFIX):
        owner = code = code.replace(co_name=owner.co_name, co_qualname=owner.co_qualname)
    else:
        path = _GENERATED_SCOPE.sub("", code.co_qualname.replace(root, qualified_root, 1))
        owner = code = code.replace(co_qualname=path)
    constants = [_renamed(c, root, owner, qualified_root) if isinstance(c, CodeType) else c for c in code.co_consts]
    return code.replace(co_consts=tuple(constants))


def _bind(code: CodeType, original: FunctionType, runtime: CellType) -> FunctionType:
    """Make a function that shares the original's globals, cells and defaults."""
    cells = dict(zip(original.__code__.co_freevars, original.__closure__ or ()), **{PREFIX: runtime})
    closure = tuple(cells[name] for name in code.co_freevars)
    function = FunctionType(code, original.__globals__, original.__name__, original.__defaults__, closure)
    function.__kwdefaults__ = original.__kwdefaults__
    return function


def _runtime(callee: Callable[[Any], Any]) -> CellType:
    """Return the cell in which converted code finds what it calls."""
    functions = [branches.if_, branches.choose, branches.and_, branches.or_, branches.not_, loops.while_, loops.for_]
    others = [state.read, state.State, state.Item, state.Attribute, state.candidates, overloads.iterated_callee]
    members = {member.__name__: member for member in (*functions, *others)}  # type: ignore[attr-defined]
    return CellType(SimpleNamespace(callee=callee, UNUSED=UNUSED, **members))


_RECURSIVE = _runtime(_callee)
_SHALLOW = _runtime(lambda function: overloads.OVERLOADS.get(id(function), function))
