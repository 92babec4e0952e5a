import json
import os
import subprocess
import sys

import numpy as np
import pytest

from oprack import errors
from oprack.pack import provided


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(command, *arguments):
        assert provided("command", command)([*map(str, arguments)]) == 0
        return capsys.readouterr().out

    return run


def test_inspect_a_saved_model(cli, copy_of):
    folder = copy_of("module")
    (folder / "variables/variables.index").unlink()
    text = cli("inspect", folder)
    assert "input   x         float32[?, 3]" in text
    assert "pip install 'oprack[array,control,cpu,math,savedmodel,state]'" in text
    report = json.loads(cli("inspect", folder, "--json", "--signature", "count"))
    assert report["signatures"] == {"count": {"inputs": {}, "outputs": {"output_0": {"dtype": "int32", "shape": []}}}}
    assert (report["ops"]["AssignAddVariableOp"], report["missing"]) == (1, {})


def test_inspect_guesses_a_frozen_graphs_ends(cli, models):
    likely = json.loads(cli("inspect", models / "frames.pb", "--json"))["signatures"]["likely"]
    assert set(likely["inputs"]) == {"x:0", "n:0"}
    assert {"nested_cond:0", "nested_loop:0", "mapped:0", "merged:0"} <= set(likely["outputs"])


def test_the_picture_follows_calls_and_quotes_names(cli, models, graph_of):
    picture = cli("inspect", models / "module", "--dot")
    assert '"MatMul\\nmatmul"' in picture
    assert "PartitionedCall" not in picture
    graph_of(**{'a"];b': ("Mystery",)})
    assert 'label="Mystery\\na\\"];b"' in cli("inspect", "graph.pb", "--dot")


def test_missing_packs_are_named_together(models):
    def oprack(*arguments):
        environment = os.environ | {"OPRACK_DISABLE": "lookup,strings"}
        return subprocess.run(
            [sys.executable, "-m", "oprack", *arguments], env=environment, capture_output=True, text=True
        )

    failed = oprack("run", models / "keras_2")
    assert failed.returncode == 1
    for words in ("HashTableV2", "LookupTableFindV2", "pip install 'oprack[lookup]'"):
        assert words in failed.stderr


def test_run_reads_and_writes_each_format(cli, models, tmp_path):
    np.save("words.npy", np.array(["fig", "kiwi"]))
    np.savez("inputs.npz", words=np.array([b"fig", b"kiwi"]))
    (tmp_path / "inputs.json").write_text('{"words": ["fig", "kiwi"]}')
    run = ("run", models / "session", "--signature", "look_up", "--input")
    for option in ("words=words.npy", "words.npy", "inputs.npz", "words=inputs.npz", "inputs.json"):
        assert json.loads(cli(*run, option)) == {"ids": [2, -1]}
    cli(*run, "inputs.json", "-o", "out.npz")
    with np.load("out.npz") as arrays:
        assert arrays["ids"].tolist() == [2, -1]


def test_run_a_frozen_graph(cli, models, tmp_path):
    (tmp_path / "n.json").write_text("6")
    cli("run", models / "lowered.pb", "-i", "n=n.json", "-o", "out.json")
    assert json.loads((tmp_path / "out.json").read_text()) == {"Identity:0": 107}


def test_run_refuses_bad_input(cli, models):
    np.save("objects.npy", np.array([{}]))
    with pytest.raises(errors.InvalidArgumentError, match=r"objects\.npy cannot be read"):
        cli("run", models / "module", "-i", "objects.npy")
    with pytest.raises(errors.NotFoundError, match=r"--signature from .*'embed'"):
        cli("run", models / "session")


def test_run_takes_requests_records_and_unnamed_arrays(cli, models, tmp_path):
    run = ("run", models / "session", "--signature", "look_up", "--input")
    records = [{"words": "fig"}, {"words": {"b64": "cGVhcg=="}}]
    request = {"signature_name": "look_up", "instances": records}
    for body in (records, request, {"instances": ["fig", "pear"]}, {"inputs": {"words": ["fig", "pear"]}}):
        (tmp_path / "day=1.json").write_text(json.dumps(body))
        assert json.loads(cli(*run, "day=1.json")) == {"ids": [2, 1]}
    np.savez("words.npz", np.array(["fig"]))
    assert json.loads(cli(*run, "words.npz")) == {"ids": [2]}
    for body, fault in (([*records, {}], "every record"), (request | {"signature_name": "step"}, "is for 'step'")):
        (tmp_path / "bad.json").write_text(json.dumps(body))
        with pytest.raises(errors.InvalidArgumentError, match=fault):
            cli(*run, "bad.json")


def test_run_refuses_a_key_that_is_repeated(cli, models, tmp_path):
    (tmp_path / "n.json").write_text('{"n": 6, "n": 7}')
    with pytest.raises(errors.InvalidArgumentError, match="the key 'n' is given twice"):
        cli("run", models / "lowered.pb", "-i", "n.json")


def test_run_refuses_numbers_that_it_would_misread(cli, models, tmp_path):
    def run(text):
        (tmp_path / "x.json").write_text(text)
        return json.loads(cli("run", models / "frames.pb", "--fetch", "x:0", "-i", "x=x.json"))["x:0"]

    assert (run("3"), run("-Infinity"), run("3e38")) == (3, -np.inf, np.float32(3e38))
    for text, fault in [("true", "holds true"), ("1e39", "cannot hold 1e.39"), ("-1e999", "out of range")]:
        with pytest.raises(errors.InvalidArgumentError, match=fault):
            run(text)
    np.save("x.npy", [[1.0, 2.0, -1e39]])
    (tmp_path / "x.json").write_text("[[1.5, false, 2]]")
    for name, fault in [("x.npy", "cannot hold -1e.39"), ("x.json", "holds true or false")]:
        with pytest.raises(errors.InvalidArgumentError, match=fault):
            cli("run", models / "module", "-i", name)
