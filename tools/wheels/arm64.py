"""Runs the kernel tests and a training step on the aarch64 bundle in dist/, under qemu-user unless this is arm64."""

import os
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import CACHE, DIST, HERE, NATIVE, ROOT, download, install, run, skip, wheel_of
from spills import check_tiles
from sysroot import SYSROOT, arm64_python

FOR_TESTS = "pytest", "scipy", "ml_dtypes"
SITE = CACHE / "arm64-site"
KERNEL_TESTS = ROOT / "tests/kernels/cpu"
# qemu's default CPU has extensions that are slow to emulate, and that no kernel may rely on.
BASE_CPU, CPU_WITH_DOT_PRODUCT = "cortex-a72", "cortex-a76"


def interpreter() -> tuple[Path, str]:
    """Return a command that is an arm64 Python which sees only SITE, and its version."""
    command, version = [sys.executable], "{}.{}".format(*sys.version_info)
    launcher, limit = SITE / "python", ""
    if NATIVE != "aarch64":
        os.environ["QEMU_CPU"] = BASE_CPU
        command = ["qemu-aarch64", "-L", str(SYSROOT), "-E", f"PYTHONHOME={SYSROOT}/usr"]
        command += ["-0", str(launcher), str(arm64_python())]  # So that tests can start `sys.executable`.
        version = arm64_python().name.removeprefix("python")
        limit = "ulimit -v 6000000"  # The op checker limits its own memory, but qemu ignores that.
        # qemu 7 aborts when a forked child starts threads. The tests of threads set their own number.
        os.environ.update(OPRACK_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    SITE.mkdir()
    start = f'PYTHONPATH={shlex.quote(str(SITE))}${{PYTHONPATH:+:$PYTHONPATH}} exec {shlex.join(command)} -S -P "$@"'
    launcher.write_text(f"#!/bin/sh\n{limit}\n{start}\n")
    launcher.chmod(0o755)
    return launcher, version


def kernel_tests() -> list[tuple[str, list[str]]]:
    """Return a CPU and pytest's arguments for each process."""
    # The op checker forks, which qemu 7 survives only in a process that has never had threads.
    # So the checks in this file stand before its tests that use threads.
    forking = KERNEL_TESTS / "test_fused_ops.py"
    rest = [str(path) for path in sorted(KERNEL_TESTS.glob("test_*.py")) if path != forking]
    chosen = ["-m", "not slow", "-k", "not avx and not portable and not quads"]
    runs = [(BASE_CPU, [*files, *chosen]) for files in (rest[::2], rest[1::2], [str(forking)])]
    return [*runs, (CPU_WITH_DOT_PRODUCT, [str(KERNEL_TESTS / "test_matmul_types.py"), "-k", "neon and quads"])]


def run_tests(python: Path, cpu: str, arguments: list[str]) -> int:
    command = [python, "-m", "pytest", "--quiet", "-p", "no:cacheprovider", *arguments]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | {"QEMU_CPU": cpu}, stdout=subprocess.PIPE, text=True)
    print(done.stdout, end="", flush=True)
    return done.returncode


def main(arguments: list[str]) -> None:
    if not any(DIST.glob("*_aarch64.whl")) or not (NATIVE == "aarch64" or shutil.which("qemu-aarch64")):
        skip("the arm64 tests", "they need apt-get, and Debian's gcc-aarch64-linux-gnu and qemu-user")
        return
    shutil.rmtree(SITE, ignore_errors=True)
    python, version = interpreter()
    bundle = wheel_of(ROOT, "aarch64")
    libraries = download([str(bundle), *FOR_TESTS], "aarch64", version)
    target = "--python-platform=aarch64-manylinux_2_36", f"--python-version={version}"
    install(SITE, libraries, *target, bundle, *FOR_TESTS)
    print(check_tiles(SITE / "oprack_cpu/kernels.abi3.so"), flush=True)

    os.environ.pop("OPENBLAS_CORETYPE", None)  # It names a core of this machine.
    os.environ["PYTHONDONTWRITEBYTECODE"] = ""
    print(run(python, HERE / "training_step.py"), end="", flush=True)
    runs = [(BASE_CPU, arguments)] if arguments else kernel_tests()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        sys.exit(any(list(pool.map(lambda each: run_tests(python, *each), runs))))


if __name__ == "__main__":
    main(sys.argv[1:])
