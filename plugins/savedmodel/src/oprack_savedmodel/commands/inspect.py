"""`oprack inspect`."""

from __future__ import annotations

import argparse
import json
import textwrap
from collections import Counter
from collections.abc import Iterator
from typing import Any

from oprack import TensorSpec
from oprack.pack import provide
from oprack_savedmodel.commands.converting import readable
from oprack_savedmodel.commands.overview import LIKELY, Overview, choose, overview
from oprack_savedmodel.commands.picture import draw
from oprack_savedmodel.models.arguments import describe
from oprack_savedmodel.translation.frames import LOOP
from oprack_savedmodel.translation.support import install_line, missing, other_packs_of, packs_of


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="a SavedModel's folder, a frozen graph's file, or a .keras or .h5 file")
    parser.add_argument("--signature", metavar="NAME", help="one signature of a SavedModel")
    parser.add_argument("--tags", type=lambda text: text.split(","), metavar="A,B", help="one graph of a SavedModel")
    parser.add_argument(
        "--fetch", action="append", default=[], metavar="TENSOR", help="an output of a frozen graph; may be repeated"
    )


@provide("command", "inspect")
def main(argv: list[str]) -> int:
    """Show a model's signatures and ops, and the packs that it needs."""
    parser = argparse.ArgumentParser("oprack inspect", description=main.__doc__)
    add_model_arguments(parser)
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print JSON")
    form.add_argument("--dot", action="store_true", help="print a signature's graph for Graphviz: | dot -Tsvg")
    args = parser.parse_args(argv)
    with readable(args.model) as path:
        found = overview(path, args.tags, args.fetch)
    if path != args.model:
        found = Overview({"kind": "model that `oprack export` turns into this SavedModel"}, found.entries)
    if args.signature or args.dot:
        name = choose(list(found.entries), args.signature)
        found = Overview(found.facts, {name: found.entries[name]})
    if args.dot:
        print(draw(name, found.entries[name]))
    elif args.json:
        print(json.dumps(_report(found), indent=2))
    else:
        print("\n".join(map(_printable, _lines(args.model, found))))
    return 0


def _report(found: Overview) -> dict[str, Any]:
    ops: Counter[str] = Counter()
    for entry in found.entries.values():
        for selection in entry.selections:
            ops |= selection.ops  # Signatures share most of their nodes, so this keeps the largest count.
    if LOOP in ops:
        ops["While"] += ops.pop(LOOP)
    signatures = {
        name: {
            "inputs": {key: _spec(spec) for key, spec in entry.inputs.items()},
            "outputs": {key: _spec(spec) for key, spec in entry.outputs.items()},
        }
        for name, entry in found.entries.items()
    }
    packs = packs_of(ops)
    return found.facts | {
        "signatures": signatures,
        "ops": dict(sorted(ops.items())),
        "packs": packs,
        "install": install_line({*packs, "cpu", "savedmodel"}),
        "other_packs": other_packs_of(ops),
        "missing": missing(ops),
    }


def _spec(spec: TensorSpec | None) -> dict[str, Any]:
    shape = None if spec is None or spec.shape.rank is None else list(spec.shape)
    return {"dtype": spec and spec.dtype.name, "shape": shape}


def _lines(path: str, found: Overview) -> Iterator[str]:
    report = _report(found)
    version = f", written by TensorFlow {report['tensorflow_version']}" if report.get("tensorflow_version") else ""
    yield f"{path}: a {report['kind']}{version}"
    if "tags" in report:
        others = [",".join(tags) for tags in report["tag_sets"] if tags != report["tags"]]
        yield f"tags: {','.join(report['tags'])}" + "".join(f" (or --tags {tags})" for tags in others)
    for name, entry in found.entries.items():
        yield ""
        yield "likely inputs and outputs" if name == LIKELY else f"signature {name}"
        width = max(map(len, [*entry.inputs, *entry.outputs]), default=0)
        for side, specs in (("input ", entry.inputs), ("output", entry.outputs)):
            yield from (f"  {side}  {key:{width}}  {describe(spec) if spec else '?'}" for key, spec in specs.items())
    yield ""
    counts = ", ".join(f"{op}:{count}" for op, count in report["ops"].items())
    yield from textwrap.wrap(f"ops: {counts}", 100, subsequent_indent="  ")
    yield f"packs: {report['install']}"
    if report["other_packs"]:
        yield f"other packs, not oprack's own: {', '.join(report['other_packs'])}"
    yield "missing:" if report["missing"] else "missing: nothing"
    yield from (f"  {op}: {reason}" for op, reason in report["missing"].items())


def _printable(line: str) -> str:
    """A file's names must not send commands to the terminal."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in line)
