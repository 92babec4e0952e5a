"""Runs a fixed part of the tests on the `lowest` libraries, the `newest` Python, or its `free-threaded` build.

Run `make setup` first. The core is built anew for the other Python; the packs are used where they lie in the checkout.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from common import CACHE, NEWEST_PYTHON, PACKS, ROOT, declared_libraries, run, skip

# Where versions have made a difference: conversion, annotations, threads, file formats and each library's own pack.
TESTS = """
core/test_tensor.py core/test_dlpack.py core/test_raw_ops.py core/test_tape.py core/test_structure.py
core/test_threads.py core/test_signals_and_forks.py formats ops/control ops/image ops/io ops/linalg ops/parsing
ops/special ops/strings plugins/autograph plugins/fsspec plugins/savedmodel plugins/mpi/test_one_process.py
"""
TEST_TOOLS = ["pytest", "pytest-xdist", "gcp-storage-emulator", "mpich"]
CONDA = {
    "newest": [f"python={NEWEST_PYTHON}", "python-gil"],
    "free-threaded": [f"python-freethreading={NEWEST_PYTHON}"],
}
# These libraries have no wheels for the free-threaded build, and here are the tests that need them.
NOT_FREE_THREADED = {"google-re2": "ops/strings", "gcsfs": "plugins/fsspec", "gcp-storage-emulator": "plugins/fsspec"}


def find_python(kind: str) -> Path | None:
    if kind == "lowest":
        return ROOT / ".venv/bin/python"
    found = shutil.which(f"python{NEWEST_PYTHON}{'t' * (kind == 'free-threaded')}")
    if found and not subprocess.run([found, "-c", ""], capture_output=True).returncode:  # pyenv leaves stubs that fail.
        return Path(found)
    python = CACHE / f"python-{kind}/bin/python"
    if not python.exists() and shutil.which("micromamba"):
        options = "--yes", "--quiet", "--channel=conda-forge", f"--prefix={python.parents[1]}"
        subprocess.run(["micromamba", "create", *options, *CONDA[kind]])
    return python if python.exists() else None


def make_environment(folder: Path, base: Path, libraries: list[str]) -> Path:
    python = folder / "bin/python"
    uv, cache = (sys.executable, "-m", "uv", "--no-config"), {"UV_CACHE_DIR": str(CACHE / "uv")}
    run(*uv, "venv", "--clear", f"--python={base}", folder, **cache)
    with tempfile.TemporaryDirectory() as work:
        built = shutil.ignore_patterns("build", "*.egg-info", "__pycache__", "*.so")
        core = shutil.copytree(ROOT / "core", Path(work, "core"), ignore=built)
        run(*uv, "pip", "install", f"--python={python}", "--only-binary=numpy,scipy", core, *libraries, **cache)
    run(python, "-c", "import oprack._native._host")  # To setuptools it is optional.
    [site], [developed] = folder.glob("lib/python*/site-packages"), ROOT.glob(".venv/lib/python*/site-packages")
    (site / "packs.pth").write_text("".join(f"{pack / 'src'}\n" for pack in PACKS))
    for metadata in developed.glob("oprack_*.dist-info"):
        shutil.copytree(metadata, site / metadata.name)
    return python


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["lowest", *CONDA])
    parser.add_argument("pytest", nargs=argparse.REMAINDER, help="arguments for pytest, in place of the fixed part")
    arguments = parser.parse_args()
    kind = arguments.kind
    if not (base := find_python(kind)):
        skip(
            f"the tests on the {kind} Python",
            f"there is no Python {NEWEST_PYTHON} of that kind, and micromamba got none",
        )
        return 0
    libraries = [line.replace(">=", "==") if kind == "lowest" else line for line in declared_libraries()] + TEST_TOOLS
    tests = TESTS.split()
    for library, folder in NOT_FREE_THREADED.items() if kind == "free-threaded" else ():
        libraries = [line for line in libraries if not line.startswith(library)]
        tests = [test for test in tests if test != folder]
        skip(f"tests/{folder} on the free-threaded Python", f"{library} is left out, for want of wheels")
    python = make_environment(CACHE / f"environment-{kind}", base, libraries)
    chosen = arguments.pytest or ["-n", "auto", "--dist", "loadgroup", *(f"tests/{test}" for test in tests)]
    command = [python, "-m", "pytest", "--quiet", "-p", "no:cacheprovider", "-m", "not slow", *chosen]
    return subprocess.run(command, cwd=ROOT, env=os.environ | {"SKIP_CONTEXT": f" ({kind})"}).returncode


if __name__ == "__main__":
    sys.exit(main())
