"""Where things are, and how these scripts run commands."""

import os
import platform
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
DIST = ROOT / "dist"  # What is published.
BUNDLE = ROOT / "dist-bundle"  # It is named oprack too, and its version would win over the core's in any index.
NEWEST_PYTHON = "3.14"
CACHE = ROOT / ".venv-wheels/cache"  # Objects, downloads and the arm64 sysroot go with the environment.
NATIVE = platform.machine()
PACKS = sorted(path.parent for top in ("ops", "kernels", "plugins") for path in ROOT.glob(f"{top}/*/pyproject.toml"))


def run(*command: object, cwd: Path | None = None, **environment: str) -> str:
    """Return what a command prints. If it fails, so does the script."""
    words = [str(word) for word in command]
    done = subprocess.run(
        words, cwd=cwd, env=os.environ | environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    if done.returncode:
        sys.exit(f"{done.stdout}\nFAILED with status {done.returncode}: {' '.join(words)}")
    return done.stdout


def skip(what: str, why: str) -> None:
    print(f"\n{'!' * 100}\n!! SKIPPED {what}: {why}\n{'!' * 100}\n", flush=True)
    if log := os.environ.get("SKIP_LOG"):
        with open(log, "a") as file:
            print(f"{what}: {why}", file=file)


def project_of(folder: Path) -> dict[str, Any]:
    return tomllib.loads((folder / "pyproject.toml").read_text())["project"]


def declared_libraries() -> list[str]:
    """Return what the core and the packs require of other projects, with the library for bfloat16."""
    core = project_of(ROOT / "core")
    lines = [line for folder in (ROOT / "core", *PACKS) for line in project_of(folder)["dependencies"]]
    return sorted(
        {line for line in [*lines, *core["optional-dependencies"]["bfloat16"]] if not line.startswith("oprack")}
    )


def wheel_of(folder: Path, machine: str) -> Path:
    """Find the built wheel of the project in a folder."""
    version = project_of(ROOT / "core")["version"] + "+full" * (folder == ROOT)
    stem = f"{project_of(folder)['name'].replace('-', '_')}-{version}"
    place = BUNDLE if folder == ROOT else DIST
    [wheel] = [*place.glob(f"{stem}-*-any.whl"), *place.glob(f"{stem}-*_{machine}.whl")]
    return wheel


def download(requirements: list[str], machine: str, python: str) -> Path:
    """Fetch libraries into a folder, so that installing needs no index, where `oprack` may be a stranger's."""
    folder = CACHE / f"libraries-{machine}"
    glibcs = [f"--platform=manylinux_2_{minor}_{machine}" for minor in range(17, 37)]
    foreign = [*glibcs, f"--platform=manylinux2014_{machine}", f"--python-version={python}"] * (machine != NATIVE)
    run(sys.executable, "-m", "pip", "download", "--only-binary=:all:", f"--dest={folder}", *foreign, *requirements)
    return folder


def install(target: Path, libraries: Path, *arguments: object) -> None:
    """Install into a folder, from dist/ and `libraries` alone. uv links files, which is much faster than pip."""
    sources = "--no-config", "--no-index", f"--find-links={DIST}", f"--find-links={libraries}"
    command = sys.executable, "-m", "uv", "pip", "install", f"--python={sys.executable}", f"--target={target}"
    run(*command, *sources, *arguments, UV_CACHE_DIR=str(CACHE / "uv"))
