"""`oprack needs`."""

from __future__ import annotations

import argparse
import ast
import sys
from collections.abc import Iterator
from pathlib import Path

from oprack import errors
from oprack._registry.catalogue import NOT_IMPLEMENTED, homes

_ALWAYS = {"array", "cpu", "math"}  # Operators and gradients use two of them, and the third makes all fast.
_STAND_IN = {"tensorflow": "tensorflow", "keras": "keras"}  # The extra that importing each of these takes.
_BESIDE = {"function": "autograph", "keras": "keras", "lite": "lite", "bfloat16": "bfloat16"}
_LOADERS = {"saved_model.load", "load_graph"}


def main(argv: list[str]) -> int:
    """Print the command that installs what a script needs. The script is read, not run."""
    parser = argparse.ArgumentParser(prog="oprack needs", description=main.__doc__)
    parser.add_argument("scripts", nargs="+", type=Path, metavar="SCRIPT")
    extras = set(_ALWAYS)
    for dotted in sorted(_names_in_program(parser.parse_args(argv).scripts)):
        top, _, name = dotted.partition(".")
        extras.update([_STAND_IN[top]] if top in _STAND_IN else [])
        if top in ("oprack", "tensorflow"):
            extras.update(_extras_for(name))
            if name in _LOADERS:
                print(f"{name} loads a model: `oprack inspect MODEL` names the packs for its ops", file=sys.stderr)
    if "keras" in extras:  # Keras chooses its ops as it runs.
        extras |= {"standard", "sparse"}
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
    paths, folders = list(scripts), {script.parent for script in scripts}
    for path in paths:
        for name in set(_names_in(path)) - names:
            names.add(name)
            parts = name.split(".")
            stems = [folder.joinpath(*parts[:count]) for folder in folders for count in range(1, len(parts) + 1)]
            stems += [path.parent / parts[0]]  # As after a relative import.
            for file in (file for stem in stems for file in (stem.with_suffix(".py"), stem / "__init__.py")):
                if file not in paths and file.is_file():
                    paths.append(file)
    return names


def _names_in(path: Path) -> Iterator[str]:
    try:
        nodes = list(ast.walk(ast.parse(path.read_bytes(), str(path))))
    except (FileNotFoundError, IsADirectoryError, PermissionError, SyntaxError, UnicodeError) as error:
        raise errors.InvalidArgumentError(f"{path} cannot be read as Python: {error}") from None
    bound, starred = {}, []
    for node in nodes:
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            module = f"{node.module}." if isinstance(node, ast.ImportFrom) and node.module else ""
            if alias.name == "*":
                starred.append(module)
                yield module.rstrip(".") or "__init__"
                continue
            yield module + alias.name
            name = alias.name if alias.asname else alias.name.partition(".")[0]
            bound[alias.asname or name] = module + name
    for node in nodes:
        match node:
            case ast.Assign(targets=[ast.Name(id=short)], value=ast.Attribute() as value) if short not in bound:
                top, _, rest = ast.unparse(value).partition(".")
                if top in bound and rest.replace(".", "").isidentifier():  # As in `ops = tf.raw_ops`.
                    bound[short] = f"{bound[top]}.{rest}"
    for node in nodes:
        if isinstance(node, ast.Attribute | ast.Name) and (text := ast.unparse(node)).replace(".", "").isidentifier():
            top, dot, rest = text.partition(".")
            yield from [bound[top] + dot + rest] if top in bound else (module + text for module in starred)
