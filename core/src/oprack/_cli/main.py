"""Finds a subcommand and runs it. A pack adds one with `@provide("command", name)` on `function(argv) -> int`."""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Callable, Sequence

import oprack
from oprack import errors
from oprack._registry.catalogue import dropped
from oprack._registry.exports import provided, provided_names
from oprack._registry.lookup import home_of, suggestion

_BUILT_IN = ("packs", "ops", "explain", "doctor", "needs")


def main(argv: Sequence[str] | None = None) -> int:
    name, *rest = (sys.argv[1:] if argv is None else argv) or ["--help"]
    try:
        if name in ("-h", "--help"):
            print(_usage())
            return 0
        if name == "--version":
            print(f"oprack {oprack.__version__}")
            return 0
        status = _command(name)(rest)
        sys.stdout.flush()
        return status
    except errors.OpError as error:
        print(f"oprack {name}: {error}", file=sys.stderr)
        return 1
    except BrokenPipeError:  # As in `oprack ops | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0


def _command(name: str) -> Callable[[list[str]], int]:
    if name in _BUILT_IN:
        return importlib.import_module(f"oprack._cli.{name}").main
    known = [*_BUILT_IN, *provided_names("command"), *dropped("command")]
    if name not in known and not home_of("command", name):
        raise errors.NotFoundError(f"there is no such command{suggestion(name, known) or '; see oprack --help'}")
    return provided("command", name)


def _usage() -> str:
    lines = ["usage: oprack COMMAND [--help] ...", ""]
    for name in (*_BUILT_IN, *provided_names("command")):
        try:
            summary = (_command(name).__doc__ or "").strip().partition("\n")[0]
        except errors.OpError as error:
            summary = f"({error})"
        lines.append(f"  {name:<9} {summary}")
    if dropped("command"):
        lines += ["", f"This slim build leaves out: {', '.join(dropped('command'))}"]
    return "\n".join(lines)
