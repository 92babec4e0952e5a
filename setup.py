"""Builds the bundle from the core's and the packs' own project files."""

import re
import runpy
import sysconfig
import tomllib
from collections import defaultdict
from pathlib import Path

from setuptools import find_namespace_packages, find_packages, setup

# What reading a model needs is always installed. The libraries of any other pack are an extra with its name.
ESSENTIAL = {"core", "io", "savedmodel"}
# The free-threaded build has no stable ABI.
WHEEL = {} if sysconfig.get_config_var("Py_GIL_DISABLED") else {"py_limited_api": "cp311"}


def libraries(requirements: list[str]) -> set[str]:
    """Replace each requirement of oprack's own by the libraries that it would bring."""
    found, pending = set(), list(requirements)
    while pending:
        if (line := pending.pop()) not in found and (own := re.match(r"(oprack[\w-]*)(?:\[(.*)\])?", line)):
            project = projects.get(own[1], {})
            pending += project.get("dependencies", []) if own[1] != "oprack" else []
            pending += [
                each for extra in re.findall(r"\w+", own[2] or "") for each in project["optional-dependencies"][extra]
            ]
        found.add(line)
    return {line for line in found if not line.startswith("oprack")}


folders = [
    Path("core"),
    *sorted(p.parent for top in ("ops", "kernels", "plugins") for p in Path(top).glob("*/pyproject.toml")),
]
files = {folder: tomllib.loads((folder / "pyproject.toml").read_text()) for folder in folders}
projects = {settings["project"]["name"]: settings["project"] for settings in files.values()}
required: set[str] = set()
extras: dict[str, set[str]] = defaultdict(set)
entry_points: dict[str, list[str]] = defaultdict(list)
package_dir: dict[str, str] = {}
package_data: dict[str, list[str]] = {}
extensions = []

for folder, settings in files.items():
    project = settings["project"]
    (required if folder.name in ESSENTIAL else extras[folder.name]).update(libraries(project["dependencies"]))
    for extra, requirements in project.get("optional-dependencies", {}).items():
        extras[extra] |= libraries(requirements)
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
    install_requires=sorted(required),
    extras_require={extra: sorted(lines - required) for extra, lines in extras.items()},
    entry_points=dict(entry_points),
    packages=list(package_dir),
    package_dir=package_dir,
    package_data=package_data,
    include_package_data=False,
    ext_modules=extensions,
    cmdclass={"build_ext": runpy.run_path("kernels/cpu/setup.py")["BuildInParallel"]},
    options={"bdist_wheel": WHEEL},
)
