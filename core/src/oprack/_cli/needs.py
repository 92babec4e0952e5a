"""`oprack needs`."""

from __future__ import annotations

import argparse
import ast
import sys
from collections import defaultdict
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from oprack import errors
from oprack._registry.catalogue import NOT_IMPLEMENTED, homes

_ALWAYS = {"array", "cpu", "math"}  # Operators and gradients use two of them, and the third makes all fast.
_STAND_IN = {"tensorflow": "tensorflow", "keras": "keras"}  # The extra that importing each of these takes.
_FRAMEWORKS = {"oprack", *_STAND_IN}
_FOR_KERAS = {"standard", "linalg", "signal", "sparse", "special", "summary"}  # It chooses its ops as it runs.
_BESIDE = {"function": "autograph", "data": "autograph", "keras": "keras", "lite": "lite", "bfloat16": "bfloat16"}
_LOADERS = {"saved_model.load", "load_graph"}

Bindings = dict[str, set[str]]  # The dotted names that each name of a module may stand for.


def main(argv: list[str]) -> int:
    """Print the command that installs what a script needs. The script is read, not run."""
    parser = argparse.ArgumentParser(prog="oprack needs", description=main.__doc__)
    parser.add_argument("scripts", nargs="+", type=Path, metavar="SCRIPT")
    scripts = parser.parse_args(argv).scripts
    names = _names_in_program(scripts)
    tops = {name.partition(".")[0] for name in names}
    if not tops & _FRAMEWORKS:
        raise errors.InvalidArgumentError(
            f"found no import of oprack, tensorflow or keras in {', '.join(map(str, scripts))} or the modules beside"
            " it; name the Python files that have one (export a notebook to a script first)"
        )
    extras = _ALWAYS | (tops & {"bfloat16"})
    for dotted in sorted(names):
        top, _, name = dotted.partition(".")
        extras.update([_STAND_IN[top]] if top in _STAND_IN else [])
        if top in ("oprack", "tensorflow"):
            extras.update(_extras_for(name))
            if name.removeprefix("compat.v1.").removeprefix("compat.v2.") in _LOADERS:
                print(f"{name} loads a model: `oprack inspect MODEL` names the packs for its ops", file=sys.stderr)
    if "keras" in extras:
        extras |= _FOR_KERAS
    if tops & _STAND_IN.keys():
        print("`import tensorflow` finds oprack only under `oprack exec` or `oprack stand-in`", file=sys.stderr)
    print(f"pip install 'oprack[{','.join(sorted(extras))}]'")
    return 0


def _extras_for(name: str) -> Iterator[str]:
    parts = name.removeprefix("compat.v2.").split(".")
    if parts[0] in _BESIDE:
        yield _BESIDE[parts[0]]
    if parts[:2] == ["compat", "v1"]:
        yield "compat"
        yield from _extras_for(".".join(parts[2:]) or "compat")
    kind, parts = ("op", parts[1:2]) if parts[0] == "raw_ops" else ("name", parts)
    for prefix in (".".join(parts[:count]) for count in range(1, len(parts) + 1)):
        if (home := homes(kind).get(prefix)) == NOT_IMPLEMENTED:
            print(f"oprack does not implement {prefix}", file=sys.stderr)
        elif home:
            yield from (home, *homes("also").get(prefix, "").split())


def _names_in_program(scripts: list[Path]) -> set[str]:
    """Return the dotted names that the scripts use of what they import, following the modules beside them."""
    names: set[str] = set()
    local: set[str] = set()  # Those that lead into a module of the program.
    exported: Bindings = defaultdict(set)
    paths = [script.resolve() for script in scripts]
    roots = {folder for path in paths for folder in _folders(path)}
    for path in paths:
        nodes, folders = _parse(path), roots | _folders(path)
        bound = _bindings(nodes)
        for short, meanings in bound.items():
            exported[short] |= {meaning for meaning in meanings if meaning.partition(".")[0] in _FRAMEWORKS}
        for name in set(_names_in(nodes, bound)):
            names.add(name)
            parts = name.split(".")
            stems = [folder.joinpath(*parts[:count]) for folder in folders for count in range(1, len(parts) + 1)]
            for file in (file for stem in stems for file in (stem.with_suffix(".py"), stem / "__init__.py")):
                if file.is_file():
                    local.add(name)
                    paths += [file] * (file not in paths)
    for parts in (name.split(".") for name in local):  # As after `from common import tf`.
        names |= {".".join([full, *parts[at + 1 :]]) for at, part in enumerate(parts) for full in exported[part]}
    return names


def _folders(path: Path) -> set[Path]:
    """Return where a module's imports may start: its folder, and the folder of each package that it is in."""
    packages = takewhile(lambda folder: (folder / "__init__.py").is_file(), path.parents)
    return {path.parent, *(package.parent for package in packages)}


def _parse(path: Path) -> list[ast.AST]:
    try:
        return list(ast.walk(ast.parse(path.read_bytes(), str(path))))
    except (FileNotFoundError, IsADirectoryError, PermissionError, SyntaxError, UnicodeError) as error:
        raise errors.InvalidArgumentError(f"{path} cannot be read as Python: {error}") from None


def _imports(nodes: list[ast.AST]) -> Iterator[tuple[str, ast.alias]]:
    """Yield each imported name, after its module and a dot if it is imported from one."""
    for node in nodes:
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            yield f"{node.module}." if isinstance(node, ast.ImportFrom) and node.module else "", alias


def _bindings(nodes: list[ast.AST]) -> Bindings:
    """Return all that each name may stand for: scopes and branches are not told apart."""
    bound: Bindings = defaultdict(set)
    for module, alias in _imports(nodes):
        name = alias.name if alias.asname else alias.name.partition(".")[0]
        bound[alias.asname or name].add(module + name)
    for short, value in (pair for node in nodes for pair in _assignments(node)):  # As in `ops = tf.raw_ops`.
        bound[short] |= {name for name in _meanings(value, bound) if name.partition(".")[0] in _FRAMEWORKS}
    return bound


def _assignments(node: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    match node:
        case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=values)):
            pairs = list(zip(targets, values))
        case ast.Assign(targets=targets, value=value):
            pairs = [(target, value) for target in targets]
        case ast.AnnAssign(target=target, value=ast.expr() as value):
            pairs = [(target, value)]
        case _:
            return
    yield from ((target.id, value) for target, value in pairs if isinstance(target, ast.Name))


def _meanings(node: ast.AST, bound: Bindings) -> set[str]:
    match node:
        case ast.Name(id=name):
            return bound.get(name) or {star.removesuffix("*") + name for star in bound.get("*", ())}
        case ast.Attribute(value=value, attr=attr):
            return {f"{name}.{attr}" for name in _meanings(value, bound)}
    return set()


def _names_in(nodes: list[ast.AST], bound: Bindings) -> Iterator[str]:
    for module, alias in _imports(nodes):
        yield (module.rstrip(".") or "__init__") if alias.name == "*" else module + alias.name
    for node in nodes:
        yield from _meanings(node, bound)
        match node:
            case ast.Constant(value="bfloat16") | ast.Attribute(attr="bfloat16"):
                yield "bfloat16"
