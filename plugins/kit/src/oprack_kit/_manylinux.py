"""Compiles for any Linux since 2014, and checks that a wheel keeps to that."""

from __future__ import annotations

import io
import json
import platform
import shlex
import shutil
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

MACHINES = ("x86_64", "aarch64")
_OLDEST_GLIBCS = (5, 12, 17)


def toolchain(machine: str, cache: Path) -> dict[str, str]:
    """Return the environment in which setuptools builds for a machine.

    Zig links, since it knows the symbols of glibc 2.17. GCC compiles C where there is one for the machine. Zig
    compiles C++, whose library it links in, because the system's is newer than many users have.
    """
    zig, target = [sys.executable, "-m", "ziglang"], f"--target={machine}-linux-gnu.2.17"
    compiler, helpers = [*zig, "cc", target], []
    is_native = sys.platform == "linux" and machine == platform.machine()
    if gcc := shutil.which("gcc" if is_native else f"{machine}-linux-gnu-gcc"):
        compiler = [gcc]  # Zig's own helper functions would add a megabyte.
        helpers = [subprocess.run([gcc, "-print-libgcc-file-name"], capture_output=True, text=True).stdout.strip()]
    return {
        "CC": shlex.join(compiler),
        "CXX": shlex.join([*zig, "c++", target]),
        "CFLAGS": "-O2 -g0 -DNDEBUG",
        "CXXFLAGS": "-O2 -g0 -DNDEBUG",
        "LDSHARED": shlex.join([*zig, "cc", target, "-shared", "-O2", "-s", *helpers]),
        "LDCXXSHARED": shlex.join([*zig, "c++", target, "-shared", "-O2", "-s"]),
        "LDFLAGS": "",
        "ZIG_GLOBAL_CACHE_DIR": str(cache),
        "_PYTHON_HOST_PLATFORM": f"manylinux2014_{machine}",
    }


def libraries_in(wheel: Path) -> dict[str, bytes]:
    with zipfile.ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist() if name.endswith(".so")}


def faults_of(wheel: Path, machine: str) -> Iterator[str]:
    """Say why a wheel that has libraries would not work on some manylinux2014 system."""
    if not wheel.stem.endswith(f"manylinux2014_{machine}"):
        yield "it holds a library, but its name does not say for which machine"
        return
    done = subprocess.run([sys.executable, "-m", "auditwheel", "show", "--json", wheel], capture_output=True, text=True)
    report = json.loads(done.stdout[done.stdout.index("{") :]) if "{" in done.stdout else {}
    tag = report.get("overall_tag")
    if tag is None:
        yield f"auditwheel cannot read it: {report.get('error') or done.stderr.strip()}"
    elif tag not in [f"manylinux_2_{minor}_{machine}" for minor in _OLDEST_GLIBCS]:
        yield f"auditwheel finds it fit only for {tag}; link other libraries statically"
    for name, data in libraries_in(wheel).items():
        if unbound := _unbound_symbols(data):
            yield f"{name} needs {', '.join(unbound)}, which glibc 2.17 lacks"


def _unbound_symbols(library: bytes) -> list[str]:
    """The linker leaves what the old glibc lacks without a version, and auditwheel looks only at versions."""
    from elftools.elf.elffile import ELFFile

    elf: Any = ELFFile(io.BytesIO(library))
    symbols, versions = elf.get_section_by_name(".dynsym"), elf.get_section_by_name(".gnu.version")
    return [
        symbol.name
        for index, symbol in enumerate(symbols.iter_symbols())
        if (symbol["st_shndx"], symbol["st_info"]["bind"]) == ("SHN_UNDEF", "STB_GLOBAL")
        and not (versions and isinstance(versions.get_symbol(index)["ndx"], int))
        and not symbol.name.startswith(("Py", "_Py"))
    ]
