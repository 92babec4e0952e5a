"""The commands on Keras files, and slim builds of programs that import tensorflow."""

import json
import sys
import sysconfig
import zipfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from fresh import run

import oprack

pytestmark = [
    pytest.mark.slow,
    pytest.mark.xdist_group("keras_files"),
    pytest.mark.skipif(find_spec("keras") is None, reason="Keras is not installed"),
]
OPRACK = sys.executable, "-m", "oprack"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("keras_files")


@pytest.fixture(scope="module")
def printed(folder):
    return json.loads(run(*OPRACK, "exec", Path(__file__).with_name("jobs") / "keras_files.py", cwd=folder).stdout)


@pytest.mark.parametrize("name", ["dense.keras", "dense.h5", "stateful.keras"])
def test_run_gives_the_answer_of_the_model(folder, printed, name):
    np.testing.assert_allclose(json.loads(printed[name])["output_0"], np.load(folder / f"{name}.npy"), atol=1e-6)


def test_inspect_shows_the_signature(printed):
    report = json.loads(printed["inspect"])
    assert report["signatures"]["serving_default"]["inputs"] == {"x": {"dtype": "float32", "shape": [None, 4, 3]}}
    assert "Tanh" in report["ops"] and not report["missing"]


def test_an_exported_model_needs_no_keras(folder, printed):
    served = oprack.saved_model.load(folder / "exported").serve(np.load(folder / "x.npy"))
    np.testing.assert_allclose(served, np.load(folder / "dense.keras.npy"), atol=1e-6)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("lambda.keras", "safe mode is on"),
        ("lambda.h5", "safe mode is on"),
        ("custom.keras", "Mine"),
        ("only.weights.h5", "it has no model"),
        ("cut.keras", "not a whole zip archive"),
        ("cut.h5", "truncated"),
        ("old.keras", "rename it to end in .h5"),
        ("absent.h5", "No such file"),
    ],
)
def test_a_file_that_cannot_be_run_is_refused_with_the_cause(printed, name, cause):
    assert name in printed[name] and cause in printed[name] and len(printed[name]) < 1000


def test_a_refused_export_writes_nothing(folder, printed):
    assert "safe mode is on" in printed["refused export"] and not (folder / "refused").exists()


def test_the_slim_build_of_a_keras_file_needs_no_keras(folder, printed):
    done = run(*OPRACK, "slim", "dense.h5", "-o", "out", "--instruction-sets", "portable", cwd=folder)
    assert "dense_h5 runs on the slim build: 4 results identical" in done.stdout
    assert "keras" not in next(line for line in done.stdout.splitlines() if line.startswith("requires"))
    assert (folder / "out/dense_h5/saved_model.pb").exists()


def test_the_slim_build_of_a_program_runs_it_under_exec(folder, printed):
    (folder / "app.py").write_text(
        "import numpy as np, tensorflow as tf\n"
        "model = tf.keras.models.load_model('dense.keras')\n"
        "print(tf.reduce_sum(model.predict(np.load('x.npy'), verbose=0)).numpy())\n"
    )
    done = run(*OPRACK, "slim", "--script", "app.py", "-o", "app", "--instruction-sets", "portable", cwd=folder)
    assert "keras" in done.stdout.partition("\nrequires ")[2].splitlines()[0]
    zipfile.ZipFile(next((folder / "app").glob("*.whl"))).extractall(folder / "site")
    libraries = {str(Path(find_spec("keras").origin).parents[1]), sysconfig.get_path("purelib")}
    path = ":".join([str(folder / "site"), *libraries])
    done = run(*OPRACK, "exec", "app.py", cwd=folder, PYTHONPATH=path)
    assert float(done.stdout) == pytest.approx(np.load(folder / "dense.keras.npy").sum(), abs=1e-5)
