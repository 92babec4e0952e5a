"""One build from a script, without a compiler and with two packs of a stranger's; and what is refused."""

import json
import tomllib
import zipfile

import pytest
from installs import make_wheel

from oprack import errors
from oprack.pack import provided

pytestmark = pytest.mark.xdist_group("slim")

APP = """
import sys, threading, time
import oprack as tf

x = tf.constant([1.0, 2.0])
with tf.GradientTape() as tape:
    tape.watch(x)
    y = tf.raw_ops.Twice(x=tf.raw_ops.Tanh(x=x))
slope = tape.gradient(y, x)
thread = threading.Thread(target=lambda: print(getattr(tf.raw_ops, "Cum" + "sum")(x=[1, 2], axis=0).numpy()))
thread.start()
thread.join()
print(time.time_ns())
if sys.argv[1] == "rarely":
    print(tf.raw_ops.Softmax(logits=x - x).numpy())
"""
OP = """
from oprack.pack import FLOATS, elementwise
op = elementwise("{0}(x: T) -> y: T", "", lambda x: x * {1}, T=FLOATS)
"""
TWICE = OP.format("Twice", 2) + "op.gradient('x')(lambda grad: grad * 2)\n"


def index(**modules):
    return json.dumps({"format": 1, "modules": {name.replace("__", "."): kinds for name, kinds in modules.items()}})


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    path = tmp_path_factory.mktemp("app") / 'my "app".py'
    path.write_text(APP)
    return path


@pytest.fixture(scope="module")
def build(slim, app, tmp_path_factory):
    folder = tmp_path_factory.mktemp("packs")
    twice, thrice, half = ({"kernel": [op], "op": [op]} for op in ("Twice", "Thrice", "Half"))
    used = {"twice.py": TWICE, "thrice.py": OP.format("Thrice", 3), "table.txt": "data"}
    used["index.json"] = index(scales__twice=twice | {"gradient": ["Twice"]}, scales__thrice=thrice)
    unused = {"ops.py": OP.format("Half", 0.5), "index.json": index(halves__ops=half)}
    for name, files in ("scales", used), ("halves", unused):
        zipfile.ZipFile(make_wheel(folder, name, files | {"__init__.py": ""})).extractall(folder)
    ops = "Unique,StringToHashBucketFast,RandomShuffle"
    return slim("--script", app, "--ops", ops, "--", "usually", PYTHONPATH=str(folder))


def test_it_holds_only_the_modules_and_libraries_that_are_needed(build):
    archive = zipfile.ZipFile(build.wheel)
    files = archive.namelist()
    assert {"scales/twice.py", "scales/table.txt", "oprack_math/index.json"} <= set(files)
    assert not [file for file in files if file.startswith(("scales/thrice", "halves", "oprack_linalg", "oprack_slim"))]
    assert not [file for file in files if file.endswith((".pyi", ".c"))]
    assert list(json.loads(archive.read("scales/index.json"))["modules"]) == ["scales.twice"]
    [metadata] = [archive.read(file).decode() for file in files if file.endswith("METADATA")]
    assert "Name: oprack\n" in metadata and "Requires-Dist: numpy" in metadata and "scipy" not in metadata
    assert "Requires-Dist: oprack" not in metadata and "Requires-Dist: scales" not in metadata
    assert "Requires-Dist: cffi" in metadata and "re2" not in metadata


def test_it_reports_sizes_the_check_and_the_missing_compiler(build):
    rows = {line.split()[0]: line.split()[1:] for line in build.stdout.splitlines() if line}
    assert int(rows["math"][2]) < int(rows["math"][0]) and rows["linalg"][-1] == "-"
    assert "4 results identical, on the same kernels; 1 not compared" in build.stdout
    assert "'cpu' is kept whole: there is no C compiler" in build.stderr


def test_the_selection_has_types_gradients_and_other_threads(build, app):
    selection = tomllib.loads((build.folder / "selection.toml").read_text())
    assert selection["ops"]["Tanh"] == ["T=float32"] and selection["ops"]["Unique"] == ["any"]
    assert "T=int32" in selection["ops"]["Cumsum"][0]
    assert selection["gradients"] == ["Tanh", "Twice"]
    [check] = selection["check"]
    assert (build.folder / check["script"]).resolve() == app and check["arguments"] == ["usually"]


def test_a_path_that_was_not_recorded_runs(build, app):
    assert build.python(app, "rarely").stdout.splitlines()[-1] == "[0.5 0.5]"


def test_an_op_that_a_kernel_calls_through_a_method_is_kept(build):
    code = "import oprack; print(sorted(oprack.raw_ops.RandomShuffle(value=[3, 1, 2]).numpy().tolist()))"
    assert build.python("-c", code).stdout == "[1, 2, 3]\n"


def test_what_was_dropped_says_how_to_get_it_back(build):
    code = """
import oprack
for get in lambda: oprack.raw_ops.Qr, lambda: oprack.raw_ops.Thrice, lambda: oprack.saved_model:
    try:
        get()
    except oprack.errors.NotFoundError as error:
        print(error)
"""
    qr, thrice, name = build.python("-c", code, OPRACK_REGISTRATION="v1").stdout.splitlines()
    assert "`oprack slim` again with --ops Qr" in qr and "--ops Thrice" in thrice and "slim build" in name


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["--ops", "MatMull"], "did you mean MatMul"),
        (["nowhere"], "there is no model .*nowhere"),
        (["--selection", "nowhere"], "cannot read the selection nowhere"),
        (["--ops", "Neg", "--instruction-sets", "avx3"], "no instruction set 'avx3'; there are avx512"),
    ],
)
def test_bad_arguments_are_refused(tmp_path, arguments, message):
    with pytest.raises(errors.OpError, match=message):
        provided("command", "slim")([*arguments, "-o", str(tmp_path / "out")])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "text, message",
    [
        ("format = 2", "its format is 2"),
        ("format = [", "is not a selection"),
        ("format = 1\nopps = 1", "unknown key 'opps'"),
        ("format = 1\nops = ['Neg']", "ops must be a table"),
        ("format = 1\nops = {Neg = 'any'}", "Neg must be a list of strings"),
        ("format = 1\nops = {Neg = ['float32']}", "the types of Neg should read like"),
        ("format = 1\n[[check]]\narguments = []", "needs the path"),
        ("format = 1\nprovided = {name = ['Varible']}", "did you mean Variable"),
    ],
)
def test_bad_selections_are_refused(tmp_path, text, message):
    (tmp_path / "selection.toml").write_text(text)
    with pytest.raises(errors.OpError, match=message):
        provided("command", "slim")(["--selection", str(tmp_path / "selection.toml"), "-o", str(tmp_path)])
