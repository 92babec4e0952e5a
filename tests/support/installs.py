"""Builds and installs things away from the environment that runs the tests."""

import os
import shlex
import shutil
import site
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

from fresh import run

import oprack

INCLUDE = Path(oprack.__file__).parent / "include"


def compile_c(source, library, *flags, include=INCLUDE, compiler=None):
    code = library.with_suffix(".c")
    code.write_text(source)
    strict = "-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Werror"
    run(
        compiler or os.environ.get("CC", "cc"), *strict, "-shared", "-fPIC", f"-I{include}", code, "-o", library, *flags
    )
    return library


def unoptimised_cpp(folder):
    """Return an environment in which C++ is compiled with -O0, whatever a build asks for, since that is far quicker."""
    name, *options = shlex.split(os.environ.get("CXX", "c++"))
    (compiler := folder / "unoptimised" / "c++").parent.mkdir()
    compiler.write_text(f'#!/bin/sh\nexec {shlex.join([shutil.which(name) or name, *options])} "$@" -O0 -g0\n')
    compiler.chmod(0o755)
    return {"CXX": str(compiler), "PATH": f"{compiler.parent}{os.pathsep}{os.environ['PATH']}"}


def make_wheel(folder, name, files):
    """Return a wheel of the pack `name`, with these files in its package."""
    info, path = f"{name}-1.0.dist-info", folder / f"{name}-1.0-py3-none-any.whl"
    contents = {f"{name}/{file}": data for file, data in files.items()} | {
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[oprack]\n{name} = {name}\n",
        f"{info}/RECORD": "",
    }
    with zipfile.ZipFile(path, "w") as wheel:
        for file, data in contents.items():
            wheel.writestr(file, data)
    return path


def make_environment(folder):
    """Return the Python of an environment that sees this one's packages, but installs into itself."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder, "platbase": folder}))
    lines = [f"import site; site.addsitedir({outer!r})\n" for outer in site.getsitepackages()]
    (packages / "outer.pth").write_text("".join(lines))
    for command in ("oprack", "pytest", "pip"):
        (folder / "bin" / command).write_text(f'#!/bin/sh\nexec "{folder}/bin/python" -P -m {command} "$@"\n')
        (folder / "bin" / command).chmod(0o755)
    return folder / "bin" / "python"


def oprack_command(*arguments, **options):
    return run(sys.executable, "-m", "oprack", *arguments, **{"check": False} | options)
