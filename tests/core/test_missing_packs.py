"""What a user is told to install."""

import tomllib

import pytest
from fresh import ROOT, python
from installs import oprack_command

from oprack._cli.main import main
from oprack._registry.catalogue import homes


def needs(tmp_path, capsys, **files):
    for name, text in files.items():
        (tmp_path / f"{name}.py").write_text(text, "utf-8-sig")
    assert main(["needs", str(tmp_path / "script.py")]) == 0
    [line] = capsys.readouterr().out.splitlines()
    return set(line.removeprefix("pip install 'oprack[").removesuffix("]'").split(","))


def test_needs_follows_aliases_and_modules_beside_the_script(tmp_path, capsys):
    script = "import oprack as tf, helper\nops = tf.raw_ops\nops.Lgamma(x=1.0).numpy()\nraise SystemExit(1)"
    helper = "from oprack.raw_ops import Relu\nfrom oprack import *\nraw_ops.Cholesky"
    assert needs(tmp_path, capsys, script=script, helper=helper) == {"array", "cpu", "math", "special", "nn", "linalg"}


def test_needs_knows_what_a_function_calls(tmp_path, capsys):
    assert {"tensorflow", "nn", "random"} <= needs(tmp_path, capsys, script="import tensorflow as tf\ntf.nn.dropout")


@pytest.mark.parametrize(
    ("script", "extra"),
    [
        ("import oprack as tf\ntf.data.Dataset.range(3).map(lambda x: x if x else -x)", "autograph"),
        ("import keras\nkeras.layers.LSTM(2)", "linalg"),  # Its default initializer takes a QR decomposition.
        ("import oprack as tf\ntf.cast(1.0, 'bfloat16')", "bfloat16"),
        ("import oprack as tf\ntf.dtypes.bfloat16", "bfloat16"),
        ("from common import tf\ntf.signal.stft", "signal"),
        ("from common import *\ntf.signal.stft", "signal"),
        ("import common\ncommon.tf.signal.stft", "signal"),
        ("import oprack\ntf = oprack\ntf.signal.stft", "signal"),
        ("import oprack as tf\nn, s = tf.nn, tf.signal\ns.stft", "signal"),
        ("from oprack import signal\nsignal.stft\ndef main():\n    import signal", "signal"),
    ],
)
def test_needs_misses_no_pack(tmp_path, capsys, script, extra):
    assert extra in needs(tmp_path, capsys, script=script, common="import oprack as tf")


def test_needs_follows_relative_imports(tmp_path, capsys):
    (tmp_path / "app/models").mkdir(parents=True)
    files = {
        "app/__init__": "",
        "app/models/__init__": "from ..audio import features",
        "app/audio": "import oprack\nfeatures = oprack.signal.stft",
    }
    assert "signal" in needs(tmp_path, capsys, script="import oprack, app.models", **files)


def test_needs_says_how_to_run_a_program_for_tensorflow(tmp_path, capsys):
    (tmp_path / "script.py").write_text("import tensorflow")
    assert main(["needs", str(tmp_path / "script.py")]) == 0
    assert "oprack exec" in capsys.readouterr().err


def test_needs_refuses_a_notebook_although_json_parses_as_python(tmp_path, capsys):
    (tmp_path / "a.ipynb").write_text('{"cells": [{"source": ["import oprack"], "execution_count": null}]}')
    assert main(["needs", str(tmp_path / "a.ipynb")]) == 1
    assert "found no import" in capsys.readouterr().err


def test_needs_refuses_what_is_not_python(tmp_path, capsys):
    (tmp_path / "script.py").write_text("def (")
    assert main(["needs", str(tmp_path / "script.py")]) == 1
    assert "script.py cannot be read" in capsys.readouterr().err


def test_errors_name_the_pack_that_has_the_name():
    cases = {
        "oprack.saved_model.load": "savedmodel",
        "oprack.train.Checkpoint": "train",
        "from oprack.train import Checkpoint": "train",
        "from oprack.raw_ops import Relu": "nn",
    }
    code = f"""
        import oprack
        for statement in {list(cases)}:
            try:
                exec(statement)
            except (AttributeError, ImportError) as error:
                print(error)
    """
    lines = python(code, OPRACK_DISABLE=",".join(homes("pack"))).splitlines()
    assert [line.split("'")[1] for line in lines] == list(cases.values())


@pytest.mark.parametrize("pack", sorted(homes("pack")))
def test_the_extra_all_has_every_pack(pack):
    extras = tomllib.loads((ROOT / "core/pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert extras[pack] == [f"oprack-{pack}==0.1.0"]
    assert pack in [name for line in extras["standard"] + extras["all"] for name in line[7:-1].split(",")]


@pytest.mark.parametrize(
    ("versions", "cause"),
    [({"oprack_math": "0.0.9"}, "its version is 0.0.9"), ({"oprack": "0.1.0+full"}, "is installed over the bundle")],
)
def test_doctor_reports_a_pack_that_does_not_go_with_the_core(tmp_path, versions, cause):
    for name, version in ({"oprack": "0.1.0", "oprack_math": "0.1.0"} | versions).items():
        (folder := tmp_path / f"{name}-{version}.dist-info").mkdir()
        (folder / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
    done = oprack_command("doctor", PYTHONPATH=str(tmp_path), OPRACK_DISABLE=",".join(homes("pack")))
    assert done.returncode == 1 and cause in done.stdout
