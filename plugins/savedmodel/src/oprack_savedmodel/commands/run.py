"""`oprack run`."""

from __future__ import annotations

import argparse
import os
from collections.abc import Callable, Sequence
from time import perf_counter_ns
from typing import Any, NamedTuple

from oprack import DType, errors
from oprack.pack import provide
from oprack.pack.structure import leaves
from oprack_savedmodel.commands.arrays import OUTPUT_SUFFIXES, checked_input, read_values, write_values
from oprack_savedmodel.commands.converting import readable
from oprack_savedmodel.commands.inspect import add_model_arguments
from oprack_savedmodel.commands.overview import choose, likely_outputs
from oprack_savedmodel.commands.profiling import add_profile_arguments, counts_of_calls, profiled
from oprack_savedmodel.formats.files import is_saved_model
from oprack_savedmodel.formats.structures import keyword_of
from oprack_savedmodel.models.folder import Folder
from oprack_savedmodel.models.graph import load_graph
from oprack_savedmodel.models.load import load


@provide("command", "run")
def main(argv: list[str]) -> int:
    """Run a model on arrays from files."""
    parser = argparse.ArgumentParser("oprack run", description=main.__doc__)
    add_model_arguments(parser)
    parser.add_argument(
        "-i",
        "--input",
        action="append",
        default=[],
        metavar="[NAME=]FILE",
        help=".npy, .npz or JSON (- for standard input); without a name, it holds inputs by name, or the only one",
    )
    parser.add_argument("-o", "--output", metavar="FILE", help=".npz or .json; by default, JSON is printed")
    parser.add_argument("--allow-read", action="append", default=[], metavar="PATH", help="let its ops read here")
    parser.add_argument("--allow-write", action="append", default=[], metavar="PATH", help="let its ops write here")
    add_profile_arguments(parser)
    args = parser.parse_args(argv)
    counts = counts_of_calls(parser, args)
    if args.output and not args.output.endswith(OUTPUT_SUFFIXES):
        parser.error(f"--output must end in {' or '.join(OUTPUT_SUFFIXES)}")
    start = perf_counter_ns()
    with readable(args.model) as path:
        names, dtype_of, call = _open(path, args)
        loading = perf_counter_ns() - start
        given = _inputs(args.input, names, args.signature)
        inputs = {name: checked_input(value, dtype_of(name), name) for name, value in given.items()}
        outputs = profiled(lambda: call(inputs), args.profile, *counts, loading) if args.profile else call(inputs)
    parts = {name: leaves(value, True) for name, value in outputs.items() if value is not None}
    flat = {name if len(each) == 1 else f"{name}[{at}]": x for name, each in parts.items() for at, x in enumerate(each)}
    write_values(args.output, flat)
    return 0


class _Model(NamedTuple):
    input_names: Sequence[str]
    dtype_of: Callable[[str], DType | None]  # None for a name whose type the model does not declare.
    call: Callable[[dict[str, Any]], dict[str, Any]]


def _open(path: str, args: argparse.Namespace) -> _Model:
    allowed = {"allow_read": args.allow_read, "allow_write": args.allow_write}
    if is_saved_model(path):
        if args.fetch:
            raise errors.InvalidArgumentError("--fetch is for frozen graphs; a SavedModel has --signature")
        signatures = load(path, args.tags or Folder(path).default_tags(), **allowed).signatures
        signature = signatures[choose(list(signatures), args.signature)]
        dtypes = {name: spec.dtype for name, spec in zip(signature.input_names, signature.inputs)}
        aliases = {keyword_of(name): dtype for name, dtype in dtypes.items()}
        return _Model(
            signature.input_names,
            lambda name: dtypes.get(name, aliases.get(keyword_of(name))),
            lambda inputs: signature(**inputs),
        )
    graph = load_graph(path, **allowed)
    fetches = {name: name for name in args.fetch or likely_outputs(graph)}
    placeholders = [node.name for node in graph.graph_def.node if node.op == "Placeholder"]
    return _Model(
        placeholders,
        lambda name: spec.dtype if (spec := graph.spec(name)) else None,
        lambda inputs: graph.run(fetches, inputs),
    )


def _inputs(options: Sequence[str], names: Sequence[str], signature: str | None) -> dict[str, Any]:
    inputs: dict[str, Any] = {}
    for option in options:
        name, _, path = option.partition("=") if "=" in option and not os.path.isfile(option) else ("", "", option)
        value = _unwrapped(read_values(path), names, signature)
        if name and isinstance(value, dict):
            if name not in value and len(value) != 1:
                raise errors.InvalidArgumentError(f"{path} has no array {name!r}, only {list(value)}")
            value = value[name] if name in value else value.popitem()[1]
        if not name and not isinstance(value, dict) and len(names) != 1:
            raise errors.InvalidArgumentError(f"say which of {list(names)} {path} is for: --input NAME={path}")
        found = value if isinstance(value, dict) else {name or names[0]: value}
        if twice := sorted(found.keys() & inputs.keys()):
            raise errors.InvalidArgumentError(f"the input {twice[0]!r} is given twice")
        inputs |= found
    return inputs


def _unwrapped(value: Any, names: Sequence[str], signature: str | None) -> Any:
    """Take the arrays out of a request for TensorFlow Serving, a list of records, or `numpy.savez(file, array)`."""
    keys = value.keys() - {"signature_name"} if isinstance(value, dict) else set()
    if len(keys) == 1 and keys <= {"instances", "inputs", "arr_0"} - {*names}:
        if (asked := value.get("signature_name")) and asked != (signature or "serving_default"):
            raise errors.InvalidArgumentError(f"the request is for {asked!r}: choose that with --signature")
        value = value[keys.pop()]
    if isinstance(value, list) and value and all(isinstance(row, dict) for row in value):
        if any(row.keys() != value[0].keys() for row in value):
            raise errors.InvalidArgumentError(f"every record must have the keys of the first, {list(value[0])}")
        return {key: [row[key] for row in value] for key in value[0]}
    return value
