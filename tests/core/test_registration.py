"""Discovery, laziness, and the rules that keep packs apart."""

import ast
import json
import shutil
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
from fresh import ROOT, python, run

import oprack

PACKS = sorted(path.parent for top in ("ops", "kernels", "plugins") for path in ROOT.glob(f"{top}/*/pyproject.toml"))
LOADED = "sorted(name for name in sys.modules if name.startswith('oprack_'))"


def test_import_loads_no_pack_and_no_library():
    code = f"""
        import sys, oprack
        assert len(dir(oprack.raw_ops)) > 200
        print({LOADED}, [name for name in ("_cffi_backend", "ml_dtypes", "scipy") if name in sys.modules])
    """
    assert python(code) == "[] []"


def test_a_first_matmul_loads_at_most_four_pack_modules():
    loaded = ast.literal_eval(python(f"import sys, oprack; oprack.raw_ops.MatMul(a=[[1.]], b=[[2.]]); print({LOADED})"))
    assert "oprack_cpu" in loaded
    assert len(loaded) <= 4


@pytest.mark.slow
def test_v1_and_v2_register_the_same_things():
    code = """
        import json, sys, warnings
        warnings.simplefilter("error")
        import oprack
        from oprack.pack import provided_names
        from oprack.pack.runtime import find_op, kernels_of
        is_eager = "oprack_math.reduction" in sys.modules
        names = {kind: provided_names(kind) for kind in ("op", "kernel", "gradient", "name", "command")}
        ops = {op: [find_op(op).signature.text, *map(str, kernels_of(op))] for op in names["op"]}
        print(json.dumps([is_eager, names, ops]))
    """
    (v1_is_eager, *v1), (v2_is_eager, *v2) = (json.loads(python(code, OPRACK_REGISTRATION=v)) for v in ("v1", "v2"))
    assert v1_is_eager and not v2_is_eager
    assert v1 == v2


@pytest.mark.slow
def test_committed_indexes_are_current():
    run(sys.executable, "-m", "oprack", "index", "--check", *PACKS)


def test_committed_indexes_have_no_digest():
    """Checking one reads all of the pack's sources at each import. Write them with `oprack index --no-digest`."""
    indexes = ROOT.glob("[okp]*/*/src/*/index.json")
    assert [path.parent.name for path in indexes if "digest" in json.loads(path.read_text())] == []


def test_without_the_native_pack_everything_runs_on_numpy():
    code = """
        import sys, oprack
        print(float(oprack.raw_ops.MatMul(a=[[3.]], b=[[2.]])), "oprack_cpu" in sys.modules)
        try:
            oprack.raw_ops.Softmax
        except oprack.errors.NotFoundError as error:
            print(error)
    """
    result, message = python(code, OPRACK_DISABLE="cpu, nn").splitlines()
    assert result == "6.0 False"
    assert "'nn', which OPRACK_DISABLE has switched off" in message


def test_threads_may_race_to_load_an_op():
    code = """
        from concurrent.futures import ThreadPoolExecutor
        import sys, oprack
        sys.setswitchinterval(1e-6)
        names = ["Exp", "Relu", "Softmax", "Tanh", "Identity", "Neg"] * 3
        with ThreadPoolExecutor(len(names)) as pool:
            calls = [{"Relu": "features", "Softmax": "logits", "Identity": "input"}.get(n, "x") for n in names]
            print(sum(pool.map(lambda n, k: float(getattr(oprack.raw_ops, n)(**{k: [0.0]})), names, calls)))
    """
    assert python(code, PYTHONWARNINGS="error") == "6.0"


def imports_of(folder):
    for path in (folder / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("pack", PACKS, ids=lambda pack: pack.name)
def test_packs_import_only_the_public_api(pack):
    project = tomllib.loads((pack / "pyproject.toml").read_text())["project"]
    assert project["version"] == oprack.__version__
    requirements = " ".join(project["dependencies"])
    for name in imports_of(pack):
        top, *parts = name.split(".")
        if top == "oprack":
            assert not any(part.startswith("_") and part != "__version__" for part in parts), name
        elif top.startswith("oprack_") and top != f"oprack_{pack.name}":
            may_import = pack.parent.name == "plugins" or top == "oprack_graph"  # Dataset ops hold graph functions.
            assert may_import and top.removeprefix("oprack_") in requirements, name


def test_the_core_imports_no_pack():
    assert not [name for name in imports_of(ROOT / "core") if name.startswith("oprack_")]


@pytest.mark.parametrize("is_zipped", [False, True])
def test_our_packs_are_found_without_their_metadata(tmp_path, is_zipped):
    site = tmp_path / "site"
    for source in (ROOT / "core/src/oprack", ROOT / "ops/math/src/oprack_math"):
        shutil.copytree(source, site / source.name, ignore=shutil.ignore_patterns("__pycache__", "*.so"))
    (site / "oprack_nn/__pycache__").mkdir(parents=True)  # What uninstalling a pack can leave.
    for library in [np]:
        for folder in Path(library.__file__).parents[1].glob(f"{library.__name__}*"):
            (tmp_path / folder.name).symlink_to(folder)
    path = [str(tmp_path), shutil.make_archive(site, "zip", site) if is_zipped else str(site)]
    code = f"import sys; sys.path += {path}; import oprack as tf; "
    code += "print(float(tf.constant(1.0) + 1), 'Relu' in dir(tf.raw_ops))"
    assert run(sys.executable, "-I", "-S", "-B", "-W", "error", "-c", code).stdout == "2.0 False\n"


def test_a_namespace_lists_what_is_exported_later():
    python(
        """
        import oprack
        assert "late" not in dir(oprack.nest)
        oprack.pack.export("nest.late.value")(7)
        assert "late" in dir(oprack.nest) and oprack.nest.late.value == 7
        """
    )
