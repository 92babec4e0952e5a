"""`oprack build`."""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path

from oprack import errors
from oprack.pack import provide
from oprack_kit import index
from oprack_kit._manylinux import MACHINES, faults_of, libraries_in, toolchain
from oprack_kit.compiler import cache_folder

_TOOLS = ("auditwheel", "build", "setuptools", "ziglang")


@provide("command", "build")
def main(argv: list[str]) -> int:
    """Build a pack's sdist, and from it audited manylinux wheels."""
    parser = argparse.ArgumentParser(prog="oprack build", description=main.__doc__)
    parser.add_argument("project", nargs="?", type=Path, default=Path(), help="its folder (default: this one)")
    parser.add_argument("--machine", action="append", choices=MACHINES, help="build only for this (default: both)")
    parser.add_argument("--output", "-o", type=Path, help="where the files go (default: dist/ in the project)")
    arguments = parser.parse_args(argv)
    project = arguments.project.absolute()
    if not (project / "pyproject.toml").is_file():
        raise errors.NotFoundError(f"{project} has no pyproject.toml, so it is not a project")
    if absent := [name for name in _TOOLS if not find_spec(name)]:
        raise errors.NotFoundError(f"oprack build needs more tools: pip install {' '.join(absent)}")
    if index.main(["--check", str(project)]):
        return 1
    output = arguments.output or project / "dist"
    with tempfile.TemporaryDirectory() as work:  # Nothing is delivered unless all of it passes.
        files = _build_all(project, list(dict.fromkeys(arguments.machine or MACHINES)), Path(work))
        try:
            output.mkdir(parents=True, exist_ok=True)
            for file in files:
                os.replace(shutil.copyfile(file, output / f".{file.name}"), output / file.name)
                print(f"wrote {output / file.name}")
        except OSError as error:
            raise errors.PermissionDeniedError(f"cannot write to {output}: {error.strerror}") from None
    return 0


def _build_all(project: Path, machines: Sequence[str], work: Path) -> list[Path]:
    files = [sdist := _build("sdist", project, work / "sdist", {})]
    for machine in machines:
        with tarfile.open(sdist) as archive:  # From the sdist, so that a file that it lacks shows now.
            archive.extractall(work / machine, filter="data")
        [source] = (work / machine).iterdir()
        wheel = _build("wheel", source, work / f"wheel-{machine}", toolchain(machine, cache_folder("zig")))
        files.append(wheel)
        if wheel.stem.endswith("-any") and not libraries_in(wheel):
            break  # One wheel serves every machine.
        if faults := list(faults_of(wheel, machine)) if libraries_in(wheel) else ["its library was not built"]:
            raise errors.FailedPreconditionError(f"{wheel.name} fails its audit: {'; '.join(faults)}")
    return files


def _build(kind: str, source: Path, folder: Path, environment: Mapping[str, str]) -> Path:
    command = [sys.executable, "-P", "-m", "build", "--no-isolation", f"--{kind}", f"--outdir={folder}", str(source)]
    done = subprocess.run(
        command,
        env=os.environ | dict(environment),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    if done.returncode:
        raise errors.FailedPreconditionError(
            f"cannot build the {kind}:\n{done.stdout.decode(errors='replace')[-6000:]}"
        )
    [built] = folder.iterdir()
    return built
