"""`oprack slim`."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from oprack import errors
from oprack.pack import provide, provided, provided_names
from oprack.pack.runtime import rules_of
from oprack_slim.checking import check, lay_out
from oprack_slim.contents import Contents, recipes
from oprack_slim.inventory import Inventory
from oprack_slim.needs import Needs
from oprack_slim.recording import record
from oprack_slim.requirements import required
from oprack_slim.runs import run_job, run_task
from oprack_slim.selection import ANY, Job, Selection, format_selection, read_selection
from oprack_slim.wheel import make_wheel

SELECTION_FILE = "selection.toml"


@provide("command", "slim")
def main(argv: list[str]) -> int:
    """Build a wheel with only the ops and kernels that some models or scripts use."""
    options = _parse(argv)
    selection, new_jobs = _select(options)
    inventory = Inventory()
    environment = _without_dropped_features(selection, inventory)
    runs = {job: run_job(job, environment) for job in selection.jobs}
    for job in new_jobs:
        record(selection, job, runs[job], inventory)
        for reason in runs[job].unrun:
            _notify(f"a part of {job.path.name} is kept but not checked; --inputs would run it. {reason}")

    needs = Needs(selection, inventory)
    contents = Contents(needs, selection.instruction_sets)
    for notice in contents.notices:
        _notify(notice)
    used = {module for run in runs.values() for module in run.modules} | (needs.imported & sys.modules.keys())
    requirements = required(contents.files, inventory, needs.imported, used)
    name, wheel = make_wheel(contents, requirements)

    with tempfile.TemporaryDirectory() as folder:
        lay_out(site := Path(folder), wheel, inventory, requirements, used)
        run_task({"kind": "load", "keys": sorted(selection.keys())}, "loading the selection", environment, site)
        verdicts = [check(job, run, site, environment) for job, run in runs.items()]
    _write(options.output / SELECTION_FILE, format_selection(selection, options.output.resolve()).encode())
    _write(options.output / name, wheel)
    _print_sizes(inventory, contents)
    print(f"\nrequires {', '.join(requirements)}", *verdicts, sep="\n")
    print(f"wrote {options.output / name} ({len(wheel) / 1000:,.0f} kB) and {SELECTION_FILE}")
    return 0


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "oprack slim", description=main.__doc__, epilog="Arguments after -- go to scripts."
    )
    paths = {"type": Path, "action": "append", "default": []}
    names = {"type": lambda text: text.replace(",", " ").split(), "action": "extend", "default": [], "metavar": "A,B"}
    arguments: dict[str, dict[str, object]] = {
        "--script": {**paths, "help": "a Python program, which is run to record what it uses"},
        "--ops": {**names, "help": "ops to keep, with all of their kernels"},
        "--gradients": {**names, "help": "ops to keep with their gradients"},
        "--selection": {"type": Path, "metavar": "FILE", "help": f"start from the {SELECTION_FILE} of a build"},
        "--inputs": {**paths, "metavar": "FILE.npz", "help": "inputs for the models by name, in place of made-up ones"},
        "--instruction-sets": {**names, "help": "keep only these, such as avx2,portable; by default all"},
    }
    parser.add_argument("models", nargs="*", type=Path, metavar="MODEL", help="a saved model, graph or Keras file")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR", help="where the wheel goes")
    for flag, settings in arguments.items():
        parser.add_argument(flag, **settings)  # type: ignore[arg-type]
    end = argv.index("--") if "--" in argv else len(argv)
    options = parser.parse_intermixed_args(argv[:end], argparse.Namespace(arguments=tuple(argv[end + 1 :])))
    if not (options.models or options.script or options.ops or options.gradients or options.selection):
        parser.error("give a model, --script, --ops, --gradients or --selection")
    if (options.arguments and not options.script) or (options.inputs and not options.models):
        parser.error("--inputs needs a model, and arguments after -- need --script")
    return options


def _select(options: argparse.Namespace) -> tuple[Selection, list[Job]]:
    """Return the selection as far as it is stated, and the jobs whose runs will add to it."""
    selection = read_selection(options.selection) if options.selection else Selection()
    selection.instruction_sets = options.instruction_sets or selection.instruction_sets
    for kind, ops in ("op", options.ops), ("gradient", options.gradients):
        for op in ops:
            selection.add(kind, op, [ANY])
    for kind, name in sorted(selection.keys()):
        provided("op" if kind == "gradient" else kind, name)
    for op in options.gradients:
        if not rules_of(op):
            raise errors.NotFoundError(f"{op} has no gradient")
    inputs = tuple(str(path.resolve()) for path in options.inputs)
    if options.output.exists() and not options.output.is_dir():
        raise errors.InvalidArgumentError(f"the output {options.output} is not a folder")
    jobs = [Job("model", path.resolve(), inputs) for path in _exported(options.models, options.output)]
    jobs += [Job("script", path.resolve(), options.arguments) for path in options.script]
    selection.jobs = list(dict.fromkeys([*selection.jobs, *jobs]))
    for job in selection.jobs:
        if not job.path.exists():
            raise errors.NotFoundError(f"there is no {job.kind} {job.path}")
    return selection, jobs


def _exported(models: list[Path], output: Path) -> list[Path]:
    """Replace each Keras file by a SavedModel beside the wheel, so that the build needs no Keras."""
    files = [path for path in models if path.suffix in provided_names("converter")]
    folders = {path: output / path.name.replace(".", "_") for path in files if not (path / "saved_model.pb").exists()}
    if len({*folders.values()}) < len(folders):
        raise errors.InvalidArgumentError("two Keras files have one name, and so would their SavedModels: rename one")
    for path, folder in folders.items():
        # Modules that are loaded here count as needed, so Keras stays in a process of its own.
        command = [sys.executable, "-P", "-m", "oprack", "export", f"--output={folder}", "--", str(path)]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise errors.InvalidArgumentError(done.stderr.rpartition("oprack export: ")[2].strip())
        _notify(f"the build runs {path.name} as the SavedModel {folder}, and needs no Keras for it")
    return [folders.get(path, path) for path in models]


def _without_dropped_features(selection: Selection, inventory: Inventory) -> dict[str, str]:
    """Return the environment in which the whole of oprack picks the instruction set that the slim build will."""
    known = {name: feature for recipe in recipes(inventory) for name, feature in recipe.instruction_sets.items()}
    for name in set(selection.instruction_sets) - known.keys():
        raise errors.InvalidArgumentError(f"there is no instruction set {name!r}; there are {', '.join(known)}")
    hidden = [known[name] for name in known.keys() - (selection.instruction_sets or known)]
    return {"OPRACK_DISABLE_FEATURES": " ".join([os.environ.get("OPRACK_DISABLE_FEATURES", ""), *hidden])}


def _write(path: Path, data: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            Path(folder, path.name).write_bytes(data)
            os.replace(Path(folder, path.name), path)
    except OSError as error:
        raise errors.PermissionDeniedError(f"cannot write {path}: {error.strerror}") from None


def _notify(message: str) -> None:
    print(f"oprack slim: {message}", file=sys.stderr)


def _print_sizes(inventory: Inventory, contents: Contents) -> None:
    before = {part: sum(path.stat().st_size for path in part.files.values()) for part in inventory.parts}
    after = {part: sum(map(len, files.values())) for part, files in contents.files.items()}
    rows = [(part.name, size, after.get(part, 0)) for part, size in before.items()]
    width = max(len(name) for name, _, _ in [*rows, ("total", 0, 0)])
    print(f"{'pack':<{width}} {'before':>10} {'after':>10}")
    for name, *sizes in *rows, ("total", sum(before.values()), sum(after.values())):
        print(f"{name:<{width}}", *(f"{f'{size / 1000:,.0f} kB' if size else '-':>10}" for size in sizes))
