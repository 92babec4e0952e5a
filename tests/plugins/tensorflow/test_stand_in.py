"""The stand-in changes its process for good, so each test starts another."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from fresh import python, run

OPRACK = sys.executable, "-m", "oprack"
WHO = "import tensorflow as tf; print(tf.__version__, tf.add(1, 2).numpy())"


@pytest.fixture
def real(tmp_path):
    """The environment of a Python that has something else named tensorflow, and Keras 2."""
    for name, text in {
        "tensorflow/__init__.py": "__version__ = 'real'",
        "tensorflow-2.19.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: tensorflow\nVersion: 2.19.0\n",
        "tf_keras/__init__.py": "",
    }.items():
        (tmp_path / "real" / name).parent.mkdir(parents=True)
        (tmp_path / "real" / name).write_text(text)
    return {"PYTHONPATH": str(tmp_path / "real")}


def test_keras_runs():
    run(*OPRACK, "exec", "-m", "pytest", "-q", Path(__file__).with_name("keras_cases.py"), KERAS_BACKEND="tensorflow")


def test_exec_runs_a_script_and_its_children_as_python_would(tmp_path, real):
    (tmp_path / "beside.py").write_text(WHO)
    (tmp_path / "my app.py").write_text(
        "import beside, importlib.metadata, subprocess, sys\n"
        "print(__name__, sys.argv[1:], importlib.metadata.version('tensorflow'), flush=True)\n"
        f"subprocess.run([sys.executable, '-c', {WHO!r}])\n"
        "sys.exit(7)"
    )
    done = run(*OPRACK, "exec", tmp_path / "my app.py", "--help", "a b", check=False, **real)
    assert done.stdout.splitlines() == ["2.22.0 3", "__main__ ['--help', 'a b'] 2.22.0+oprack", "2.22.0 3"]
    assert done.returncode == 7


@pytest.mark.parametrize(("arguments", "status", "message"), [(["-m"], 2, "usage"), (["absent.py"], 1, "no file")])
def test_exec_needs_a_program(arguments, status, message):
    done = run(*OPRACK, "exec", *arguments, check=False)
    assert done.returncode == status and message in done.stderr


def test_names_and_refusals(real):
    code = f"""
        import importlib, oprack, os, pytest, subprocess, sys
        assert importlib.util.find_spec("tensorflow").origin.startswith(os.environ["PYTHONPATH"])
        tf = oprack.stand_in()
        import tensorflow.compat.v1 as v1, tensorflow.compat.v2 as v2
        from tensorflow.io import gfile
        from tensorflow.python.framework.errors_impl import NotFoundError
        assert tf is oprack.stand_in() and gfile is tf.io.gfile and gfile.GFile is oprack.io.gfile.GFile
        assert NotFoundError is tf.errors.NotFoundError and v2.nn.relu is v1.nn.relu is oprack.nn.relu
        assert v1.where is not tf.where and v1.__version__ == tf.__version__ != oprack.__version__
        assert {{"keras", "nn", "Tensor"}} <= set(dir(tf)) and "keras" not in sys.modules
        assert not hasattr(oprack, "__internal__") and not hasattr(oprack.compat.v1, "placeholder")
        for name, words in [("tensorflow.python.nothing", "oprack"), ("tensorflow.add", "not a module"),
                            ("tensorflow.estimator", "out of scope"), ("tensorflow.python.keras", "Keras 2"),
                            ("tf_keras", "Keras 2")]:
            with pytest.raises(ImportError, match=words):
                importlib.import_module(name)
        with pytest.raises(AttributeError, match="no tensorflow.nn.nothing in oprack"):
            tf.nn.nothing
        with pytest.raises(AttributeError, match="converting is out of scope"):
            tf.lite.TFLiteConverter
        with pytest.raises(RuntimeError, match="TensorFlow 1 graphs"):
            v1.placeholder(tf.float32)
        os.environ["TF_USE_LEGACY_KERAS"] = "1"
        with pytest.raises(AttributeError, match="Keras 2"):
            tf.keras
        from ai_edge_litert.interpreter import Interpreter
        assert tf.lite.Interpreter is oprack.lite.Interpreter is Interpreter
        subprocess.run([sys.executable, "-c", {WHO!r}])
    """
    assert python(code, **real) == "2.22.0 3"


def test_it_is_too_late_once_the_real_one_is_imported(real):
    done = run(sys.executable, "-c", "import tensorflow, oprack; oprack.stand_in()", check=False, **real)
    assert "RuntimeError: the real TensorFlow has been imported" in done.stderr


def test_the_wheel_meets_a_requirement_and_is_diagnosed(tmp_path, real):
    wheel = Path(run(*OPRACK, "stand-in", "-o", tmp_path / "wheels").stdout.strip())
    assert [*wheel.parent.iterdir()] == [wheel] and wheel.name == "tensorflow-2.22.0+oprack-py3-none-any.whl"
    assert b"Not TensorFlow" in zipfile.ZipFile(wheel).read("tensorflow-2.22.0+oprack.dist-info/METADATA")
    pip = sys.executable, "-m", "pip", "install", "--no-index", "--no-deps", "--find-links", wheel.parent
    run(*pip, "--target", tmp_path / "site", "tensorflow>=2.16,<3")
    code = f"{WHO}; from oprack.pack import provided; print(*provided('diagnosis', 'tensorflow')())"
    assert "2.22.0 3\n('tensorflow', \"oprack's stand-in is installed" in python(
        code, PYTHONPATH=str(tmp_path / "site")
    )
    both = os.pathsep.join([str(tmp_path / "site"), real["PYTHONPATH"]])
    with subprocess.Popen([*OPRACK, "doctor"], env=os.environ | {"PYTHONPATH": both, "PYTHONUNBUFFERED": "1"},
                          stdout=subprocess.PIPE, text=True) as doctor:  # fmt: skip
        assert any("CLASH" in line and "2.19.0" in line for line in doctor.stdout)


def test_a_wheel_that_cannot_be_written(tmp_path):
    (tmp_path / "file").touch()
    done = run(*OPRACK, "stand-in", "-o", tmp_path / "file", check=False)
    assert done.returncode == 1 and "cannot write a wheel" in done.stderr
