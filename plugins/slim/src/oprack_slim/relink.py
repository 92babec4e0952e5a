"""Builds a kernel library again with fewer rows in its table, so that the linker drops the other kernels."""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from oprack import errors

RECIPE = ".recipe.json"  # After the library's name. docs/slim.md describes it.
_ROW = re.compile(r"^KERNEL\(\s*(\w+)\s*,.*?\)[ \t]*(?:/[/*][^\n]*)?$", re.M | re.S)


class BuildError(Exception):
    """The library stays whole. The message says why."""


@dataclass
class Recipe:
    folder: Path
    list_file: str
    flags: list[str]
    libraries: list[str]
    instruction_sets: dict[str, str]  # Each with a CPU feature that it alone needs.
    types: list[str]  # Those whose code a build can leave out.

    @classmethod
    def read(cls, path: Path) -> Recipe:
        try:
            table = json.loads(path.read_bytes())
            if table["format"] != 1:
                raise ValueError(f"its format is {table['format']}")
            optional = table.get("libraries", []), table.get("instruction_sets", {}), table.get("types", [])
            return cls(path.parent / table["sources"], table["list"], table["flags"], *optional)
        except (ValueError, KeyError, TypeError) as error:
            raise errors.InvalidArgumentError(f"{path} is not a recipe of format 1: {error}") from None

    def build(self, ops: Collection[str], instruction_sets: Collection[str], unused_types: Collection[str]) -> bytes:
        name, *options = shlex.split(os.environ.get("CC", "")) or ["cc"]
        if shutil.which(name) is None:
            raise BuildError(f"there is no C compiler called {name!r}")
        dropped = self.instruction_sets.keys() - (instruction_sets or self.instruction_sets)
        flags = [
            *self.flags,
            "-w",
            "-fPIC",
            "-ffunction-sections",
            "-fdata-sections",
            "-fno-asynchronous-unwind-tables",
        ]
        flags += [f"-DWITHOUT_{name.upper()}" for name in sorted([*dropped, *unused_types])]
        with tempfile.TemporaryDirectory() as work, ThreadPoolExecutor(os.cpu_count()) as pool:
            folder = Path(work, "sources")
            shutil.copytree(self.folder, folder, copy_function=shutil.copyfile)
            rows = folder / self.list_file
            rows.write_text(_ROW.sub(lambda row: row[0] if row[1] in ops else "", rows.read_text()))
            sources = [str(path.relative_to(work)) for path in sorted(folder.rglob("*.c")) if path.stem not in dropped]
            commands = [[name, *options, *flags, "-c", source, "-o", f"{source}.o"] for source in sources]
            list(pool.map(lambda command: _run(command, work), commands))
            collect = "-Wl,-dead_strip" if sys.platform == "darwin" else "-Wl,--gc-sections,-z,noseparate-code"
            inputs = [*(f"{source}.o" for source in sources), *(f"-l{library}" for library in self.libraries)]
            _run([name, *options, "-shared", collect, "-Wl,-x", *inputs, "-o", "library"], work)
            return Path(work, "library").read_bytes()


def _run(command: list[str], folder: str) -> None:
    program = os.path.abspath(shutil.which(command[0]) or command[0])
    done = subprocess.run(
        [program, *command[1:]], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
    )
    if done.returncode:
        cause = next((line for line in done.stderr.splitlines() if "error" in line), f"status {done.returncode}")
        raise BuildError(f"the compiler {command[0]!r} failed ({cause})")
