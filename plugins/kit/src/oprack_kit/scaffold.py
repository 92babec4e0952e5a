"""`oprack new`."""

from __future__ import annotations

import argparse
import keyword
import os
import re
import shlex
import shutil
import sys
import tempfile
from importlib.metadata import distributions, entry_points
from importlib.util import find_spec
from pathlib import Path

from oprack import errors, raw_ops
from oprack.pack import provide
from oprack.pack.runtime import home_of
from oprack_kit import _simd
from oprack_kit._projects import Package
from oprack_kit.compiler import CPP_HEADER, HEADER
from oprack_kit.index import generate

_TEMPLATE = Path(__file__).with_name("template")
_C_ONLY = "@C "  # Starts a template's lines that `--python` leaves out.
_RESERVED = {"numpy", "user", "test", "tests", "src", "build"}  # Providers, and folders of every project.

# From each template to its place in the project.
_FILES = {
    "pyproject.toml": "pyproject.toml",
    "setup.py": "setup.py",
    "README.md": "README.md",
    "gitignore": ".gitignore",
    "init.py": "src/${name}/__init__.py",
    "ops.py": "src/${name}/ops.py",
    "test.py": "tests/test_${name}.py",
}
_C_FILES = {"native.py": "src/${name}/native.py", "${kernels}": "src/${name}/${kernels}", "MANIFEST.in": "MANIFEST.in"}

# What the templates say of the compiled kernel, for each kind of pack.
_C = {"kernels": "kernels.c", "compiled": "*.c", "sources": "*.[ch]", "flags": '"-std=c11"', "language": "C"}
_KINDS = {
    "python": {},
    "c": _C,
    "cpp": {
        "kernels": "kernels.cc",
        "compiled": "*.cc",
        "sources": "*.[ch]*",
        "flags": '"-std=c++17"',
        "language": "C++",
    },
    "simd": _C | {"kernels": "kernels.h", "compiled": "**/*.c", "sources": "**/*.[ch]", "flags": '"-std=gnu11"'},
}


@provide("command", "new")
def main(argv: list[str]) -> int:
    """Start a pack: a project with one op, its kernels, its gradient and its tests."""
    parser = argparse.ArgumentParser(prog="oprack new", description=main.__doc__)
    parser.add_argument("folder", help="its last part names the pack: my_pack gives the op MyPack")
    kinds = parser.add_mutually_exclusive_group()
    for kind, meaning in [
        ("python", "leave the C kernel out"),
        ("cpp", "write the kernel in C++"),
        ("simd", "write the kernel over the SIMD layer, and build it for each instruction set"),
    ]:
        kinds.add_argument(f"--{kind}", dest="kind", action="store_const", const=kind, default="c", help=meaning)
    arguments = parser.parse_args(argv)
    folder = Path(arguments.folder)
    name = os.path.basename(os.path.abspath(folder))
    op = "".join(word.capitalize() for word in name.split("_"))
    if os.path.lexists(folder) and (not folder.is_dir() or any(folder.iterdir())):
        raise errors.AlreadyExistsError(f"{folder} exists, and is not an empty folder")
    _require_free(name, op)
    try:
        with tempfile.TemporaryDirectory() as work:  # If a step fails, nothing is left behind.
            _write(Path(work), name, op, arguments.kind)
            folder.mkdir(parents=True, exist_ok=True)
            for item in Path(work).iterdir():
                shutil.move(item, folder)
    except OSError as error:
        raise errors.PermissionDeniedError(f"cannot write {folder}: {error.strerror}") from None
    except errors.FailedPreconditionError as error:
        raise errors.FailedPreconditionError(f"{error}\nWith --python, no compiler is needed.") from None
    shown = os.path.join(os.curdir, folder)
    quoted = shlex.quote(shown)
    print(f"Wrote {shown}, with the op {op}. Next:\n\n  pip install {quoted}\n  pytest {quoted}")
    return 0


def _require_free(name: str, op: str) -> None:
    if not re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", name) or len(name) > 64 or keyword.iskeyword(name):
        raise errors.InvalidArgumentError(
            f"{name!r} cannot name a pack; use a Python name of up to 64 lower-case letters, digits and single "
            "underscores, such as my_pack"
        )
    if name in _RESERVED or keyword.iskeyword(op) or name in sys.stdlib_module_names or home_of("pack", name):
        raise errors.AlreadyExistsError(f"the name {name} is taken by Python or by oprack; choose another")
    if any(entry_points(group="oprack", name=name, value=name)):
        return  # An earlier try is still installed, and this one will replace it.
    spec = find_spec(name)
    if (spec and spec.origin) or any(distributions(name=name)):
        raise errors.AlreadyExistsError(f"something called {name} is installed; uninstall it, or choose another name")
    if op in dir(raw_ops) or home_of("op", op) not in (None, "later"):
        raise errors.AlreadyExistsError(f"the pack's op would be {op}, which exists already; choose another name")


def _write(project: Path, name: str, op: str, kind: str) -> None:
    package, with_c = project / "src" / name, kind != "python"
    words = {"name": name, "Op": op, **_KINDS[kind]}

    def filled(text: str) -> str:
        return re.sub(r"\$\{(\w+)\}", lambda match: words[match[1]], text)

    for template, place in (_FILES | _C_FILES if with_c else _FILES).items():
        lines = (_TEMPLATE / f"{filled(template)}.txt").read_text("utf-8").splitlines(keepends=True)
        text = "".join(line.removeprefix(_C_ONLY) for line in lines if with_c or not line.startswith(_C_ONLY))
        path = project / filled(place)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(filled(text), "utf-8")
    (package / "py.typed").touch()
    for header in {"c": [HEADER], "cpp": [HEADER, CPP_HEADER]}.get(kind, []):
        shutil.copyfile(header, package / header.name)
    if kind == "simd":
        _simd.write_layer(package)
    (package / "index.json").write_text(generate(Package(name, package), digest=True), "utf-8")
    shutil.rmtree(package / "__pycache__", ignore_errors=True)
