"""Builds that relink the kernels, install with pip, or fail their check."""

import re
import sys
import tomllib
import zipfile
from pathlib import Path

import numpy as np
import pytest
from fresh import run
from installs import make_wheel, oprack_command

pytestmark = pytest.mark.slow

FLOAT = "attr { key: 'T' value { type: DT_FLOAT } }"
WEIGHTS = "dtype: DT_FLOAT tensor_shape { dim { size: 16 } dim { size: 16 } } float_val: 0.5"
GRAPH = f"""
node {{ name: 'x' op: 'Placeholder' attr {{ key: 'dtype' value {{ type: DT_FLOAT }} }}
       attr {{ key: 'shape' value {{ shape {{ dim {{ size: -1 }} dim {{ size: 16 }} }} }} }} }}
node {{ name: 'w' op: 'Const' attr {{ key: 'dtype' value {{ type: DT_FLOAT }} }}
       attr {{ key: 'value' value {{ tensor {{ {WEIGHTS} }} }} }} }}
node {{ name: 'product' op: 'MatMul' input: 'x' input: 'w' {FLOAT} }}
node {{ name: 'y' op: 'Relu' input: 'product' {FLOAT} }}
"""
BRANCHES = """
import sys
import oprack as tf

ops = vars(tf)["raw_" + "ops"]  # Reading the source finds no op.
f = tf.function(lambda p, x: tf.cond(p, lambda: ops.Exp(x=x), lambda: ops.Softmax(logits=x)))
print(f(tf.constant(len(sys.argv) == 1), tf.constant([0.0, 0.0])).numpy())
"""
LOOP = """
import sys
import oprack as tf

@tf.function(input_signature=[tf.TensorSpec([None])], autograph=False)
def sums(x):
    def body(i, total, items):
        return i + 1, total + x[i], items.write(i, total + x[i])

    start = 0, 0.0, tf.TensorArray(tf.float32, 0, dynamic_size=True, element_shape=[])
    return tf.while_loop(lambda i, *_: i < tf.size(x), body, start)[2].stack()

print(sums(tf.ones([int(sys.argv[-1]) if sys.argv[1:] else 3])).numpy().tolist())
"""
HIDDEN_OPS = """
import oprack as tf

rows = tf.random.stateless_categorical([[0.0, 1.0]], 5, [1, 2])[0]
print(tf.Variable([0.0, 0.0]).scatter_add(tf.IndexedSlices(1.0, rows)).numpy())
"""


def kernels_in(site):
    """Read the library's symbol table: each op that it has code for, with the instruction sets."""
    [library] = site.glob("oprack_cpu/kernels*.so")
    found = {}
    for op, target in re.findall(r" (\w+)_run_([a-z0-9]+)$", run("nm", library).stdout, re.M):
        found.setdefault(op, set()).add(target)
    return found


def failure(*arguments, folder):
    done = oprack_command("slim", "-o", folder / "out", *arguments, CC="false")
    assert done.returncode == 1 and not (folder / "out").exists()
    return done.stderr


def test_a_model_keeps_its_fused_kernel_alone_and_installs_with_pip(slim, tmp_path):
    (model := tmp_path / "dense.pbtxt").write_text(GRAPH)
    build = slim(model, CC="cc")
    assert "2 results identical, on the same kernels" in build.stdout and not build.stderr
    kernels = kernels_in(build.site)
    assert kernels.keys() == {"_MatMulLayer"}
    assert kernels["_MatMulLayer"] in ({"avx512", "avx2", "portable"}, {"neon", "portable"})
    assert "float64" not in run("nm", *build.site.glob("oprack_cpu/kernels*.so")).stdout
    assert sum(path.stat().st_size for path in build.site.glob("oprack*/**/*") if path.is_file()) < 1_000_000

    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    python = tmp_path / "venv/bin/python"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "--no-compile", build.wheel)
    code = f"import oprack; print(oprack.load_graph({str(model)!r}).run('y', {{'x': [[1.0] * 16] * 7}}).numpy().sum())"
    assert run(python, "-W", "error", "-c", code).stdout == f"{7 * 16 * 8.0}\n"
    assert "MatMul" in run(python.with_name("oprack"), "ops").stdout


def test_a_saved_selection_chooses_kernels_by_type_and_instruction_set(slim):
    build = slim("--selection", Path(__file__).with_name("selection_v1.toml"), CC="cc")
    kernels = kernels_in(build.site)
    assert {"Exp", "Log", "Tanh", "TanhGrad"} <= kernels.keys() and not {"Sigmoid", "MatMul"} & kernels.keys()
    assert all(targets == {"portable"} for targets in kernels.values())
    code = """
import oprack as tf
x = tf.Variable(0.0)
with tf.GradientTape() as tape:
    y = tf.raw_ops.Tanh(x=x)
print(float(tape.gradient(y, x)), float(tf.raw_ops.Sigmoid(x=x)), float(tf.raw_ops.Log(x=1.0)))
"""
    assert build.python("-c", code).stdout == "1.0 0.5 0.0\n"
    assert slim("--selection", build.folder / "selection.toml", CC="cc").wheel.read_bytes() == build.wheel.read_bytes()


def test_a_kernel_leaves_the_types_that_were_dropped_to_numpy(slim, tmp_path):
    ops = 'ops = {Exp = ["T=float32"], Log = ["T=complex64"]}'
    (path := tmp_path / "exp.toml").write_text(f'format = 1\ninstruction_sets = ["portable"]\n{ops}')
    build = slim("--selection", path, CC="cc")
    assert kernels_in(build.site).keys() == {"Exp"}
    code = "import oprack as tf, numpy as np; print(*(float(tf.raw_ops.Exp(x=np.zeros((), t))) for t in 'efd'))"
    assert build.python("-c", code).stdout == "1.0 1.0 1.0\n"


def test_kernels_stay_for_ops_that_no_name_finds_and_for_types_that_no_attr_gives(slim, tmp_path):
    (script := tmp_path / "hidden.py").write_text(HIDDEN_OPS)
    build = slim("--script", script, "--instruction-sets", "portable", CC="cc")
    assert {"_Scatter", "_Categories"} <= kernels_in(build.site).keys()
    assert "_Scatter" not in build.stdout and "_Categories" not in build.stdout  # Neither went to another kernel.


def test_both_branches_are_kept_and_an_edit_that_drops_one_fails_the_check(slim, tmp_path):
    (script := tmp_path / "branches.py").write_text(BRANCHES)
    build = slim("--script", script)
    selection = build.folder / "selection.toml"
    assert tomllib.loads(selection.read_text())["ops"]["Softmax"] == ["any"]
    assert build.python(script, "other").stdout == "[0.5 0.5]\n"

    selection.write_text(selection.read_text().replace('Softmax = ["any"]\n', ""))
    message = failure("--selection", selection, folder=tmp_path)
    assert "failed on the slim build" in message and "--ops Softmax" in message


def test_a_loop_runs_for_other_lengths_than_the_recorded_one(slim, tmp_path):
    (script := tmp_path / "loop.py").write_text(LOOP)
    build = slim("--script", script)
    assert build.python(script, "40").stdout == f"{np.arange(1.0, 41).tolist()}\n"
    assert (build.site / "oprack_graph/loops/driver.py").exists()


def test_saved_models_of_both_generations_combine(slim):
    fixtures = Path(__file__).parents[1] / "savedmodel/fixtures"
    build = slim(fixtures / "keras_2", fixtures / "session")
    assert build.stdout.count("identical, on the same kernels") == 2


def test_a_pack_that_cannot_load_is_left_out(slim, tmp_path):
    index = '{"format": 1, "modules": {"unbuilt": {"kernel": [{"op": "Neg", "priority": 300}]}}}'
    files = {"__init__.py": "import oprack.pack\noprack.pack.load_library(__file__, 'kernels')", "index.json": index}
    zipfile.ZipFile(make_wheel(tmp_path, "unbuilt", files)).extractall(tmp_path)
    build = slim("--ops", "Neg", PYTHONPATH=str(tmp_path))
    assert "needs a compiler" in build.stderr and not (build.site / "unbuilt").exists()
    assert build.python("-c", "import oprack; print(int(oprack.raw_ops.Neg(x=1)))").stdout == "-1\n"


def test_another_result_fails_the_check(tmp_path):
    (script := tmp_path / "count.py").write_text("import oprack; print(len(dir(oprack.raw_ops)))")
    assert "another result on the slim build, at printed line 1" in failure("--script", script, folder=tmp_path)


def test_inputs_that_do_not_fit_are_refused(tmp_path):
    (model := tmp_path / "dense.pbtxt").write_text(GRAPH)
    np.savez(tmp_path / "narrow.npz", x=np.ones((2, 3), np.float32))
    np.savez(tmp_path / "other.npz", z=np.ones((2, 16), np.float32))
    assert "must have shape" in failure(model, "--inputs", tmp_path / "narrow.npz", folder=tmp_path)
    assert "needs the inputs x" in failure(model, "--inputs", tmp_path / "other.npz", folder=tmp_path)
