"""Checks each built wheel: its size, its tags, its symbols, and that it works when installed alone."""

import io
import json
import os
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import (
    BUNDLE,
    DIST,
    HERE,
    NATIVE,
    PACKS,
    ROOT,
    declared_libraries,
    download,
    install,
    project_of,
    run,
    wheel_of,
)
from elftools.elf.elffile import ELFFile

MEGABYTE = 1_000_000
LIMITS = {"+full": 10 * MEGABYTE, "oprack_cpu-": 5 * MEGABYTE, "": MEGABYTE}  # Unpacked; the first that matches.


def faults_of(wheel: Path) -> Iterator[str]:
    with zipfile.ZipFile(wheel) as archive:
        size = sum(item.file_size for item in archive.infolist())
        libraries = {name: archive.read(name) for name in archive.namelist() if name.endswith(".so")}
    limit = next(limit for part, limit in LIMITS.items() if part in wheel.name)
    if size > limit:
        yield f"it unpacks to {size} bytes, and may have {limit}"
    if wheel.name.endswith("-py3-none-any.whl") and not libraries:
        return
    print(f"{wheel.name}: {size / MEGABYTE:.2f} MB unpacked")
    _, is_tagged, machine = wheel.stem.partition("-cp311-abi3-manylinux2014_")
    if not is_tagged or not libraries:
        yield "it is neither pure nor an abi3 wheel for manylinux2014 that holds a library"
        return
    report = run(sys.executable, "-m", "auditwheel", "show", "--json", wheel)
    tag = json.loads(report[report.index("{") :])["overall_tag"]
    if tag not in [f"manylinux_2_{minor}_{machine}" for minor in (5, 12, 17)]:
        yield f"auditwheel finds it fit only for {tag}"
    for name, data in libraries.items():
        if unbound := _unbound_symbols(data):
            yield f"{name} needs {', '.join(unbound)}, which glibc 2.17 lacks"


def _unbound_symbols(library: bytes) -> list[str]:
    """The linker leaves what the old glibc lacks without a version, and auditwheel looks only at versions."""
    elf = ELFFile(io.BytesIO(library))
    symbols, versions = elf.get_section_by_name(".dynsym"), elf.get_section_by_name(".gnu.version")
    return [
        symbol.name
        for symbol, version in zip(symbols.iter_symbols(), versions.iter_symbols())
        if (symbol["st_shndx"], symbol["st_info"]["bind"]) == ("SHN_UNDEF", "STB_GLOBAL")
        and not isinstance(version["ndx"], int)
        and not symbol.name.startswith(("Py", "_Py"))
    ]


def try_alone(folders: list[Path], libraries: Path) -> None:
    """Install each project with only what it requires, and run it. The path repeats, so bytecode is reused."""
    with tempfile.TemporaryDirectory(dir=libraries.parent) as work:
        site = Path(work, "site")
        for folder in folders:
            shutil.rmtree(site, ignore_errors=True)
            install(site, libraries, wheel_of(folder, NATIVE))
            script = [ROOT / "examples/digits/train.py"] if folder == ROOT else [HERE / "smoke.py", folder.name]
            python = sys.executable, "-S", "-P", "-W", "error:oprack", "-X", f"pycache_prefix={work}/bytecode"
            output = run(*python, *script, cwd=Path(work), PYTHONPATH=str(site), PYTHONDONTWRITEBYTECODE="")
            print(f"{project_of(folder)['name']}{'+full' * (folder == ROOT)} alone: {output.splitlines()[-1]}")


def main() -> None:
    folders, workers = [ROOT / "core", *PACKS], os.cpu_count() or 1
    wheels = sorted([*DIST.glob("*.whl"), *BUNDLE.glob("*.whl")])
    with ThreadPoolExecutor(workers) as pool:
        fetching = pool.submit(download, declared_libraries(), NATIVE, "")
        faults = [f"{wheel.name}: {fault}" for wheel in wheels for fault in faults_of(wheel)]
        if faults:
            sys.exit("\n".join(f"FAILED: {fault}" for fault in faults))
        shares = [[ROOT, *folders][worker::workers] for worker in range(workers)]
        list(pool.map(try_alone, shares, [fetching.result()] * workers))


if __name__ == "__main__":
    main()
