"""`python _worker.py TASK.json` runs a model or a script, and reports what it used and what it computed.

It also runs on the slim build, which lacks this package, so it imports only oprack and NumPy.
"""

from __future__ import annotations

import json
import os
import pickle
import re
import runpy
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

import oprack
from oprack import errors
from oprack.pack import provided, provided_names
from oprack.pack.runtime import flatten, kernels_of, on_use, rules_of

Arrays = dict[str, Any]
BATCHES = 1, 3  # Graphs are rewritten differently for a single row.
SIZES = 8, 96, 224, 1024, 1  # Tried in turn for other unknown sizes.
PLACEHOLDERS = "Placeholder", "PlaceholderV2"

looked_up: set[tuple[str, str]] = set()
chosen: set[tuple[str, str, str]] = set()
unrun: list[str] = []


def watch(kind: str, name: str, choice: Any) -> None:
    looked_up.add((kind, name))
    if choice:
        plan, kernel = choice
        attrs = {key: value if isinstance(value, tuple) else (value,) for key, value in sorted(plan.attrs.items())}
        types = {key: {v.name for v in values if isinstance(v, oprack.DType)} for key, values in attrs.items()}
        text = ", ".join(f"{key}={'|'.join(sorted(names))}" for key, names in types.items() if names)
        chosen.add((name, text or "any", str(kernel)))


def made_up(spec: Any, batch: int, size: int) -> Any:
    declared = [None] if spec.shape.rank is None else list(spec.shape)
    shape: list[int] = [(size if axis else batch) if known is None else known for axis, known in enumerate(declared)]
    if spec.dtype is oprack.string:
        return np.full(shape, b"", object)
    if spec.dtype.is_floating:
        return np.random.default_rng(0).random(shape).astype(spec.dtype.numpy)
    return np.ones(shape, spec.dtype.numpy)


def guess(specs: Mapping[str, Any], batch: int) -> Iterator[Arrays]:
    return ({key: made_up(spec, batch, size) for key, spec in specs.items()} for size in SIZES)


def entries(path: Path) -> Iterator[tuple[str, Callable[[Arrays], Any], Mapping[str, Any]]]:
    """Yield the name, the function and the inputs' specs of each way into a model."""
    if path.is_dir() or path.name.startswith("saved_model."):
        load = partial(oprack.saved_model.load, str(path if path.is_dir() else path.parent))
        try:
            model = load(tags="serve")
        except errors.OpError:  # Its one graph may have other tags.
            model = load()
        for name, signature in model.signatures.items():
            yield name, partial(lambda f, inputs: f(**inputs), signature), signature.structured_input_signature[1]
        return
    graph = oprack.load_graph(str(path))
    nodes = graph.graph_def.node
    used = {name.lstrip("^").partition(":")[0] for node in nodes for name in node.input}
    specs = {node.name: graph.spec(node.name) for node in nodes if node.op in PLACEHOLDERS and node.name in used}
    for node in nodes:
        if node.name not in used and node.input and node.op != "NoOp":
            yield node.name, partial(graph.run, node.name), specs


def read_sample(path: str) -> Arrays:
    try:
        with np.load(path) as archive:
            return {key.removesuffix(":0"): archive[key] for key in archive}
    except Exception as error:
        raise errors.InvalidArgumentError(f"{path} is not an .npz file of plain arrays: {error}") from None


def run_model(path: Path, sample_files: list[str]) -> Arrays:
    samples = [read_sample(file) for file in sample_files]
    results: Arrays = {}
    ways = list(entries(path))
    if samples and ways and not any(specs.keys() <= sample.keys() for _, _, specs in ways for sample in samples):
        raise errors.InvalidArgumentError(f"{ways[0][0]} needs the inputs {', '.join(ways[0][2])}, in one of --inputs")
    for name, function, specs in ways:
        given: list[Iterable[Arrays]]
        given = [[{key: sample[key] for key in specs}] for sample in samples if specs.keys() <= sample.keys()]
        guesses = [guess(specs, batch) for batch in BATCHES]
        failures = []
        for number, candidates in enumerate(given or guesses):
            for inputs in candidates:
                try:
                    outputs = flatten(function(inputs))
                except (errors.OpError, TypeError, ValueError) as error:
                    if given or "slim build" in str(error):
                        raise
                    failures.append(f"{name}: {error}")
                    continue
                results |= {f"{name}, run {number}, output {at}": np.array(x) for at, x in enumerate(outputs)}
                break
        if not any(key.startswith(f"{name}, run ") for key in results):
            unrun.extend(failures[:1])
    if not results:
        cause = f"made-up inputs fail, so give real ones with --inputs\n{unrun[0]}" if unrun else "it has no signature"
        raise errors.InvalidArgumentError(f"{cause}\nA script that calls the model, given with --script, works too.")
    return results


def _has_real_tensorflow() -> bool:
    return (spec := find_spec("tensorflow")) is not None and spec.submodule_search_locations is not None


class StandInOnImport:
    """Starts the stand-in when TensorFlow is imported, so that only the builds of such programs have it."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name == "tensorflow" else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        del sys.modules["tensorflow"]
        oprack.stand_in()
        looked_up.update([("command", "exec"), ("command", "stand-in")])  # The ways to start it on the slim build.


def keep_namespaces(module: Any) -> None:
    """A namespace exists only while a name is in it, and a program may import one without using it."""
    for child in [*vars(module).values()]:
        if type(child) is type(module) and child.__name__.startswith(f"{module.__name__}."):
            keep_namespaces(child)
    prefix = f"{module.__name__}.".removeprefix("tensorflow.").removeprefix("compat.v2.")
    inside = [(kind, n) for kind in ("name", "tensorflow_name") for n in provided_names(kind) if n.startswith(prefix)]
    if looked_up.isdisjoint(inside):
        looked_up.update(inside[:1])


def run_script(path: Path, arguments: list[str]) -> Arrays:
    if "stand_in" in provided_names("name"):
        # A script that imports oprack itself may mean the real TensorFlow, if that is installed.
        is_explicit = re.search(rb"^\s*(import|from) oprack\b", path.read_bytes(), re.M) and _has_real_tensorflow()
        if not is_explicit:
            sys.meta_path.insert(0, StandInOnImport())
    sys.argv = [str(path), *arguments]
    sys.path.insert(0, str(path.parent))
    try:
        names = runpy.run_path(str(path), run_name="__main__")
    except SystemExit as exit:
        if exit.code:
            raise
        names = {}
    if ("command", "exec") in looked_up:
        keep_namespaces(sys.modules["tensorflow"])
    return {name: np.array(value) for name, value in names.items() if type(value) is oprack.Tensor}


def load_all(keys: list[list[str]]) -> Arrays:
    """Load all that is selected, whether or not a run would."""
    for kind, name in keys:
        provided("op" if kind == "gradient" else kind, name)
        if kind in ("op", "gradient"):
            (kernels_of if kind == "op" else rules_of)(name)
    return {}


def main(task_file: Path) -> None:
    task = json.loads(task_file.read_bytes())
    on_use(watch)
    if task["kind"] == "script":
        results = run_script(Path(task["path"]), task["arguments"])
    else:
        try:
            results = (
                load_all(task["keys"]) if task["kind"] == "load" else run_model(Path(task["path"]), task["arguments"])
            )
        except errors.OpError as error:
            sys.exit(str(error))
    plain = {key: x.astype(np.float32) if x.dtype.name == "bfloat16" else x for key, x in results.items()}
    plain = {key: x for key, x in plain.items() if x.dtype != object or all(type(v) is bytes for v in x.flat)}
    files = {name: getattr(module, "__dict__", {}).get("__file__") for name, module in list(sys.modules.items())}
    modules = {name: os.path.abspath(file) for name, file in files.items() if isinstance(file, str)}
    task_file.with_suffix(".pickle").write_bytes(pickle.dumps((looked_up, chosen, modules, plain, unrun)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
