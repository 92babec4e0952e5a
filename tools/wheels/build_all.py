"""Builds an sdist of every distribution into dist/ and of the bundle into dist-bundle/, and from each sdist its wheels.

GCC compiles, so the kernels are those that are tested and timed. Zig only links: it knows the symbols of glibc 2.17.
"""

import os
import shlex
import shutil
import sys
import tarfile
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import BUNDLE, CACHE, DIST, HERE, NATIVE, PACKS, ROOT, run, skip
from sysroot import SYSROOT, arm64_python, can_unpack

BACKEND = "import sys, setuptools.build_meta as backend; print(getattr(backend, sys.argv[1])(sys.argv[2]))"


def toolchain(machine: str) -> dict[str, str]:
    """Return the environment in which setuptools builds for a machine."""
    compiler = ["gcc" if machine == NATIVE else f"{machine}-linux-gnu-gcc"]
    if machine != NATIVE:
        compiler += [f"-I{SYSROOT}/usr/include/{arm64_python().name}", f"-idirafter{SYSROOT}/usr/include"]
    linker = [sys.executable, "-m", "ziglang", "cc", f"--target={machine}-linux-gnu.2.17", "-shared", "-O2"]
    linker.append(run(compiler[0], "-print-libgcc-file-name").strip())  # Zig's own helpers would add a megabyte.
    return {
        "CC": shlex.join([sys.executable, str(HERE / "compile_once.py"), *compiler]),
        "CFLAGS": "-DNDEBUG -Werror",
        "LDSHARED": shlex.join(linker),
        "LDFLAGS": "",
        "ZIG_GLOBAL_CACHE_DIR": str(CACHE / "zig"),
        "_PYTHON_HOST_PLATFORM": f"manylinux2014_{machine}",
    }


def copy_tree(target: Path) -> None:
    """Copy the checkout without what was built in it, since setuptools would pack and reuse that."""
    built = "build", "dist", "dist-bundle", ".*", "*.egg-info", "__pycache__", "*.so", "*.o", "target"
    shutil.copytree(ROOT, target, ignore=shutil.ignore_patterns(*built), symlinks=True)


def build_sdist(folder: Path, place: Path = DIST) -> Path:
    return place / run(sys.executable, "-c", BACKEND, "build_sdist", place, cwd=folder).splitlines()[-1]


def build_wheel(sdist: Path, environment: dict[str, str]) -> None:
    with tempfile.TemporaryDirectory() as work, tarfile.open(sdist) as archive:
        archive.extractall(work, filter="data")
        [folder] = Path(work).iterdir()
        log = run(sys.executable, "-c", BACKEND, "build_wheel", sdist.parent, cwd=folder, **environment)
    if 'building extension "' in log:  # Extensions are optional, so that users without a compiler can install.
        sys.exit(f"{log}\nFAILED: the C code of {sdist.name} did not build")


def remove_earlier_wheels() -> None:
    """pip and uv would take their copy of an earlier wheel for the new one, which has the same name."""
    for place in DIST, BUNDLE, CACHE / "uv":
        shutil.rmtree(place, ignore_errors=True)
    for wheel in CACHE.glob("libraries-*/oprack*"):
        wheel.unlink()


def main() -> None:
    machines = [NATIVE]
    if NATIVE != "aarch64":
        if shutil.which("aarch64-linux-gnu-gcc") and can_unpack():
            machines.append("aarch64")
        else:
            skip("the aarch64 wheels", "they need apt-get and Debian's gcc-aarch64-linux-gnu")
    remove_earlier_wheels()
    with tempfile.TemporaryDirectory() as work, ThreadPoolExecutor(os.cpu_count()) as pool:
        toolchains = pool.map(toolchain, machines)
        copy_tree(tree := Path(work, "tree"))
        folders = [tree / folder.relative_to(ROOT) for folder in (ROOT / "core", *PACKS)]
        bundle = build_sdist(tree, BUNDLE)  # First, before the others leave their metadata in the tree.
        sdists = dict(zip(folders, pool.map(build_sdist, folders)))
        environments = list(toolchains)
        jobs = [(sdists.pop(f), environments) for f in folders if (f / "setup.py").exists()]
        jobs += [*((sdist, [{}]) for sdist in sdists.values()), (bundle, environments)]
        for job in [pool.submit(build_wheel, sdist, each) for sdist, settings in jobs for each in settings]:
            job.result()
    for place in DIST, BUNDLE:
        print(f"{place.name}/ has {len(list(place.glob('*.whl')))} wheels and {len(list(place.glob('*.gz')))} sdists")


if __name__ == "__main__":
    main()
