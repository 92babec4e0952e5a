"""Each op pack passes the checker with only what it declares, and every op has been through the checker."""

import re
import runpy
import sys
import tomllib
from itertools import chain

import pytest
from fresh import ROOT, run

from oprack.pack import provided_names
from oprack.pack.runtime import find_op

PROJECTS = {
    path.parent.name: tomllib.loads(path.read_text())["project"]
    for top in ("ops", "kernels", "plugins")
    for path in ROOT.glob(f"{top}/*/pyproject.toml")
}
OP_PACKS = sorted(path.parent.name for path in ROOT.glob("ops/*/pyproject.toml"))
# The packs whose ops make the inputs or expected values of another's tests.
FOR_REFERENCES = {"nn": {"image"}, "sparse": {"control", "parsing", "protobuf"}}
MODULES = {
    "scipy": "scipy",
    "pillow": "PIL",
    "google-re2": "re2",
    "protobuf": "google.protobuf",
    "fastcrc": "fastcrc",
}


def needs(pack):
    """Return the packs and libraries that this one declares, and those that they declare."""
    found = {pack}
    project = PROJECTS[pack]
    for requirement in chain(project["dependencies"], *project.get("optional-dependencies", {}).values()):
        name, extras = re.match(r"([\w-]+)(?:\[(.*)\])?", requirement.lower()).groups("")
        found.add(name)
        for extra in re.findall(r"\w+", extras):
            found |= needs(extra) if extra in PROJECTS else set()
    return found


@pytest.mark.slow
@pytest.mark.parametrize("pack", [pack for pack in OP_PACKS if pack != "data"])  # It has no `check_op`: see below.
def test_a_pack_passes_with_only_its_dependencies(pack):
    allowed = needs(pack) | {"array", "math", "kit"}  # Any gradient may use the first two.
    allowed |= FOR_REFERENCES.get(pack, set())
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "only_declared",
        "-p",
        "no:cacheprovider",
        f"tests/ops/{pack}",
    ]
    run(
        *command,
        cwd=ROOT,
        PYTHONPATH=str(ROOT / "tests/support"),
        OPRACK_DISABLE=",".join(PROJECTS.keys() - allowed),
        HIDDEN_LIBRARIES=" ".join(modules for library, modules in MODULES.items() if library not in allowed),
    )


def test_every_op_has_a_check_op():
    tests = [test for path in ROOT.glob("tests/ops/*/test_*.py") for test in runpy.run_path(str(path)).values()]
    checked = {test.op for test in tests if callable(test) and isinstance(getattr(test, "samples", None), tuple)}
    ops = {name for name in provided_names("op") if find_op(name).provider in OP_PACKS and name[0] != "_"}
    # A dataset op gives a pipeline, with no values for the checker to compare. tests/ops/data iterates over them.
    assert {name for name in ops - checked if find_op(name).provider != "data"} == set()
