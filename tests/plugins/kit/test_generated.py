import sys

import pytest
from fresh import ROOT, run


def test_the_catalogue_the_stubs_and_the_reference_are_current():
    run(sys.executable, ROOT / "tools/generate_tables.py", "--check", OPRACK_DISABLE="")


def test_every_distribution_is_typed():
    packages = [path.parent for top in ("core", "*/*") for path in ROOT.glob(f"{top}/src/oprack*/__init__.py")]
    assert len(packages) > 20 and all((package / "py.typed").exists() for package in packages)


@pytest.mark.slow
def test_mypy_knows_our_ops_and_lets_others_pass(tmp_path):
    (tmp_path / "use.py").write_text(
        "import oprack\n"
        "from oprack import raw_ops\n"
        "y: oprack.Tensor = raw_ops.Conv2D(input=1, filter=2, strides=[1, 1, 1, 1], padding='SAME')\n"
        "y = raw_ops.TopKV2(input=y, k=1).indices\n"
        "y = raw_ops.SomeoneElses(anything=y)\n"
        "y = oprack.raw_ops.MatMul(a=y, b=y, transpose_aa=True)\n"
    )
    lines = run(sys.executable, "-m", "mypy", "--strict", "use.py", cwd=tmp_path, check=False).stdout.splitlines()
    [error] = [line for line in lines if ": error:" in line]
    assert error.startswith('use.py:6: error: Unexpected keyword argument "transpose_aa"')


@pytest.mark.slow
@pytest.mark.parametrize("checker", ["mypy", "pyright"])
def test_type_checkers_know_the_names_that_packs_add(tmp_path, checker):
    (tmp_path / "use.py").write_text(
        "from typing import assert_type\n"
        "import oprack as tf\n"
        "import oprack.compat.v1 as v1\n"
        "from oprack.io import gfile\n"
        "from oprack.linalg import svd\n"
        "s, u, v = tf.linalg.svd(tf.range(4, dtype=tf.dtypes.float32), full_matrices=True)\n"
        "assert_type(u, tf.Tensor)\n"
        "assert_type(svd(s, compute_uv=False), tf.Tensor)\n"
        "assert_type(gfile.exists('a'), bool)\n"
        "assert_type(tf.config.list_physical_devices()[0].name, str)\n"
        "assert_type(tf.linalg.LinearOperatorDiag(s).to_dense(), tf.Tensor)\n"
        "print(tf.someone_elses.name, v1.gfile, tf.config.experimental.list_logical_devices())\n"
        "tf.nn.softmax(s, axes=1)\n"
    )
    options = ["--pythonpath", sys.executable] if checker == "pyright" else ["--strict"]
    result = run(
        sys.executable, "-m", checker, *options, "use.py", cwd=tmp_path, check=False, PYRIGHT_PYTHON_IGNORE_WARNINGS="1"
    )
    [error] = [line for line in result.stdout.splitlines() if " error:" in line]
    assert "use.py:13:" in error and '"axes"' in error
