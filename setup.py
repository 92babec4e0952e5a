"""Builds the bundle from the core's and the packs' own project files."""

import runpy
import tomllib
from collections import defaultdict
from pathlib import Path

from setuptools import find_namespace_packages, find_packages, setup

# What reading a model needs is always installed. The libraries of any other pack are an extra with its name.
ESSENTIAL = {"core", "io", "savedmodel"}


def libraries(requirements: list[str]) -> list[str]:
    return [requirement for requirement in requirements if not requirement.startswith("oprack")]


folders = [
    Path("core"),
    *sorted(p.parent for top in ("ops", "kernels", "plugins") for p in Path(top).glob("*/pyproject.toml")),
]
required: list[str] = []
extras: dict[str, list[str]] = defaultdict(list)
entry_points: dict[str, list[str]] = defaultdict(list)
package_dir: dict[str, str] = {}
package_data: dict[str, list[str]] = {}
extensions = []

for folder in folders:
    settings = tomllib.loads((folder / "pyproject.toml").read_text())
    project = settings["project"]
    (required if folder.name in ESSENTIAL else extras[folder.name]).extend(libraries(project["dependencies"]))
    for extra, requirements in project.get("optional-dependencies", {}).items():
        extras[extra] += libraries(requirements)
    for group, entries in {"console_scripts": project.get("scripts", {}), **project.get("entry-points", {})}.items():
        entry_points[group] += [f"{name} = {target}" for name, target in entries.items()]
    data = settings["tool"]["setuptools"]["package-data"]
    stubs = find_namespace_packages(str(folder / "src"), include=["*-stubs", "*-stubs.*"])
    for package in [*find_packages(str(folder / "src")), *stubs]:
        package_dir[package] = (folder / "src" / package.replace(".", "/")).as_posix()
        package_data[package] = data.get("*", []) + data.get(package, [])
    if (folder / "setup.py").exists():
        extensions += runpy.run_path(str(folder / "setup.py"))["extensions"](folder.as_posix())

setup(
    version=project["version"] + "+full",
    install_requires=sorted(set(required)),
    extras_require={**extras, "all": sorted({library for extra in extras.values() for library in extra})},
    entry_points=dict(entry_points),
    packages=list(package_dir),
    package_dir=package_dir,
    package_data=package_data,
    include_package_data=False,
    ext_modules=extensions,
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
