"""Who may import whom: layers in the core, no circles anywhere, and no pack inside another's private modules."""

import ast
import json
import tomllib
from collections import defaultdict
from functools import cache
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name

import pytest
from fresh import ROOT

from oprack.pack.runtime import find_op

FILES = {
    ".".join(path.relative_to(source).with_suffix("").parts).removesuffix(".__init__"): path
    for source in [ROOT / "core/src", *ROOT.glob("[okp]*/*/src")]
    for path in source.rglob("*.py")
}
PACKAGES = sorted({module.partition(".")[0] for module in FILES})

# Each imports only itself and those before it.
LAYERS = [
    "errors", "_process", "_upcalls", "_sizes", "_ops", "_values", "_registry", "_dispatch", "raw_ops", "_structure",
    "_contracts", "_autodiff", "_native",
]  # fmt: skip

# What a pack offers to the plugins that require it, beside its top level.
OFFERED = {"oprack_graph.api", "oprack_graph.ir", "oprack_graph.tracing", "oprack_kit.testing"}


def statements(node, with_types):
    """Yield the statements at any depth, in functions too."""
    yield node
    is_for_types = isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING")
    for child in node.orelse if is_for_types and not with_types else ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield from statements(child, with_types)


@cache
def parsed(module):
    return ast.parse(FILES[module].read_bytes())


def imports(module, with_types=False):
    """Yield each module of ours that one imports, with the name that it takes from it, if any."""
    package = module if FILES[module].stem == "__init__" else module.rpartition(".")[0]
    for node in statements(parsed(module), with_types):
        if isinstance(node, ast.Import):
            yield from ((alias.name, "") for alias in node.names if alias.name in FILES)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                if f"{base}.{alias.name}" in FILES:
                    yield f"{base}.{alias.name}", ""
                elif base in FILES:
                    yield base, alias.name


def modules_of(package):
    return [module for module in FILES if module.partition(".")[0] == package]


@pytest.mark.parametrize("package", PACKAGES)
def test_no_imports_form_a_circle(package):
    graph = {module: {target for target, _ in imports(module)} - {module} for module in modules_of(package)}
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        pytest.fail(" imports ".join(reversed(error.args[1])), pytrace=False)


def test_each_layer_of_the_core_imports_only_those_before_it():
    def layer(module):
        name = f"{module}.".split(".")[1]
        return LAYERS.index(name) if name in LAYERS else len(LAYERS)

    upwards = [
        (module, target)
        for module in modules_of("oprack")
        for target, _ in imports(module)
        if layer(target) > layer(module)
    ]
    assert upwards == []


@pytest.mark.parametrize("package", PACKAGES)
def test_a_pack_imports_only_what_others_offer(package):
    trespasses = defaultdict(set)
    for module in modules_of(package):
        for target, name in imports(module, with_types=True):
            owner = target.partition(".")[0]
            is_offered = "._" not in target if owner == "oprack" else target in {owner, *OFFERED}
            if owner != package and (not is_offered or (name.startswith("_") and name != "__version__")):
                trespasses[target].add(module)
    assert dict(trespasses) == {}


@pytest.mark.parametrize("pack", sorted(path.parent.name for path in ROOT.glob("ops/*/pyproject.toml")))
def test_ops_need_only_array_math_and_declared_packs(pack):
    """An API function may call any op, since it only fails when that is absent. Kernels and gradients may not."""
    project = tomllib.loads((ROOT / "ops" / pack / "pyproject.toml").read_text())["project"]
    declared = str([project["dependencies"], project.get("optional-dependencies")])
    index = json.loads(FILES[f"oprack_{pack}"].with_name("index.json").read_text())
    modules = [module for module, kinds in index["modules"].items() if kinds.keys() & {"op", "kernel", "gradient"}]
    for module in modules:
        modules += {target for target, _ in imports(module) if target.startswith("oprack_")} - {*modules}
        for node in ast.walk(parsed(module)):
            if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == "raw_ops":
                home = find_op(node.attr).provider
                assert home in ("array", "math", pack) or home in declared, f"{module} calls {node.attr}"
