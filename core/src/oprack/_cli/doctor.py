"""`oprack doctor`."""

from __future__ import annotations

import argparse
import importlib
import multiprocessing
import os
import platform
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from importlib import metadata

import numpy as np

import oprack
from oprack import errors
from oprack._cli.table import print_table
from oprack._native import threads
from oprack._native.cpu import cpu_features
from oprack._registry.exports import provided, provided_names
from oprack._registry.index_file import entry_names
from oprack._registry.lookup import home_of, suggestion
from oprack._registry.packs import Pack, PackWarning, Problem
from oprack._registry.registry import registry

Findings = tuple[list[Problem], list[Problem]]  # What is broken, and what is only missing.


def main(argv: list[str]) -> int:
    """Load every pack, and say what is broken and how to mend it."""
    argparse.ArgumentParser(prog="oprack doctor", description=main.__doc__).parse_args(argv)
    print_table([*_describe_host(), *_diagnoses()])
    print()
    broken = []
    for name, (problems, notes) in _examine_all():
        pack = registry.packs[name]
        problems = [*problems, *_mismatches(pack)]
        state = "BROKEN" if problems else "switched off by OPRACK_DISABLE" if pack.disabled else "ok"
        print(f"{name} ({pack.distribution} {pack.version}): {state}")
        for label, (cause, remedy) in [*(("cause", p) for p in problems), *(("note", note) for note in notes)]:
            print(f"  {label + ':':<7} {cause}\n  remedy: {remedy}")
        broken += [name] * bool(problems)
    print(f"\nBroken packs: {', '.join(broken)}" if broken else "\nNo pack is broken.")
    return 1 if broken else 0


def _describe_host() -> Iterator[tuple[str, str]]:
    yield "oprack", f"{oprack.__version__} in {os.path.dirname(oprack.__file__)}"
    yield "Python", f"{platform.python_version()} on {platform.system()} {platform.machine()}, NumPy {np.__version__}"
    try:
        importlib.import_module("oprack._native.host")
    except errors.UnimplementedError as error:
        yield "C host", str(error)
    else:
        yield "C host", "loaded"
    if "cpu" not in registry.packs:
        yield "C kernels", "absent, so ops run on NumPy, often several times slower: pip install 'oprack[cpu]'"
    yield "CPU features", " ".join(sorted(cpu_features())) or "none known"
    yield "threads", f"{threads.thread_count()}, of {threads.available_cores()} available cores"
    blas = np.show_config("dicts").get("Build Dependencies", {}).get("blas", {}).get("name", "unknown")
    is_tuned = {"OPENBLAS_NUM_THREADS", "OPENBLAS_THREAD_TIMEOUT"} & os.environ.keys()
    may_spin = "openblas" in blas and threads.thread_count() > 1 and not is_tuned
    hint = "; its idle threads can slow C kernels that follow a NumPy product: try OPENBLAS_THREAD_TIMEOUT=4"
    yield "BLAS", blas + hint * may_spin


def _diagnoses() -> Iterator[tuple[str, str]]:
    """A pack adds rows with `@provide("diagnosis", name)` on a function that yields them."""
    for name in provided_names("diagnosis"):
        try:
            yield from provided("diagnosis", name)()
        except errors.OpError as error:
            yield name, str(error)


def _mismatches(pack: Pack) -> Iterator[Problem]:
    """Our own packs work only with the core of their version, and the bundle holds their files already."""
    own = f"oprack-{pack.name}"
    for found in list(metadata.distributions(name=own))[:1] if home_of("pack", pack.name) else ():
        if any(core.version.endswith("+full") for core in list(metadata.distributions(name="oprack"))[:1]):
            cause = f"{own} {found.version} is installed over the bundle, which has the same files"
            yield Problem(cause, f"pip uninstall {own}, and then reinstall the bundle")
        elif found.version.partition("+")[0] != oprack.__version__:
            cause = f"its version is {found.version}, and the core's is {oprack.__version__}"
            yield Problem(cause, f"pip install {own}=={oprack.__version__}")


def _examine_all() -> Iterator[tuple[str, Findings]]:
    """Packs load in another process, which is replaced if one of them kills it."""
    names = sorted(registry.packs, reverse=True)
    context = multiprocessing.get_context("fork" if hasattr(os, "fork") else None)
    while names:
        with ProcessPoolExecutor(1, context) as worker:
            try:
                while names:
                    name = names.pop()
                    yield name, worker.submit(_examine, name).result()
            except BrokenProcessPool:
                yield name, ([Problem("loading it crashes the process", registry.packs[name].reinstall)], [])


def _examine(name: str) -> Findings:
    pack = registry.packs[name]
    if pack.disabled or not pack.is_usable:
        return pack.problems, []
    listed = list(pack.index["modules"]) if pack.index else []
    with warnings.catch_warnings(action="ignore", category=PackWarning):
        sources = [registry.load_module(pack, module) for module in dict.fromkeys([*listed, *pack.modules()])]
    lacking = {source.failure.remedy: source.failure for source in sources if source.failure and source.lacks_library}
    notes = list(lacking.values())
    for offered in registry.describe(pack)["modules"].values():
        for op in set(entry_names(offered.get("kernel", []))):
            if not registry.providers("op", op) and not home_of("op", op) and not op.startswith("_"):
                cause = f"it has a kernel for {op}, which no installed pack defines"
                notes.append(Problem(cause, "install the pack that does" + suggestion(op, registry.names("op"))))
    return pack.problems, notes
