import os
import platform
import shlex
import shutil
import sys

import pytest
from fresh import ROOT, run
from installs import make_environment, unoptimised_cpp

from oprack import errors
from oprack.pack import provided

CALL = "import oprack; print(oprack.raw_ops.MyPack(x=2.0).numpy())"


def new(*arguments):
    return provided("command", "new")([str(argument) for argument in arguments])


def replace(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize(
    "name",
    ["My-Pack", "1st", "a b", "_x", "a__b", "x\n", "é", "class", "none", "json", "numpy", "cpu", "mat_mul", "x" * 65],
)
def test_bad_names_are_refused(tmp_path, name):
    with pytest.raises((errors.InvalidArgumentError, errors.AlreadyExistsError), match="name"):
        new(tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_a_folder_with_files_is_refused(tmp_path):
    (tmp_path / "my_pack").mkdir()
    (tmp_path / "my_pack/.keep").write_text("mine")
    with pytest.raises(errors.AlreadyExistsError, match="not an empty folder"):
        new(tmp_path / "my_pack")
    assert [path.read_text() for path in (tmp_path / "my_pack").iterdir()] == ["mine"]


def test_the_next_commands_can_be_pasted(tmp_path, capsys):
    folder = tmp_path / "my $work; here" / "my_pack"
    new(folder, "--python")
    commands = [shlex.split(line) for line in capsys.readouterr().out.splitlines()[-2:]]
    assert commands == [["pip", "install", str(folder)], ["pytest", str(folder)]]


def test_only_c_needs_a_compiler(tmp_path, monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    with pytest.raises(errors.FailedPreconditionError, match="--python"):
        new(tmp_path / "my_pack")
    assert not list(tmp_path.iterdir())
    new(tmp_path / "my_pack", "--python")
    assert not list(tmp_path.rglob("*.[ch]")) and "kernels" not in (tmp_path / "my_pack/setup.py").read_text()
    run(sys.executable, "-m", "ruff", "check", "--no-cache", "--isolated", tmp_path)


@pytest.fixture
def user(tmp_path):
    """Runs Python in a new environment, outside the checkout."""
    python = make_environment(tmp_path / "environment")
    return lambda *arguments, **options: run(python, *arguments, cwd=tmp_path, **options)


def install(user, *arguments, **environment):
    user("-m", "pip", "install", "--no-index", "--no-build-isolation", *arguments, **environment)


@pytest.mark.slow
def test_a_normal_install_never_runs_stale_code_silently(user, tmp_path):
    user("-m", "oprack", "new", "my_pack", "--python")
    install(user, "./my_pack")
    user("-m", "pytest", "my_pack")
    replace(tmp_path / "my_pack/src/my_pack/ops.py", "return x * x * x", "return x * x")
    assert "ops.py differs from the installed copy" in user("-m", "pytest", "my_pack", check=False).stdout
    install(user, "./my_pack")
    done = user("-c", CALL)
    assert done.stdout == "4.0\n" and "index is stale" in done.stderr
    user("-m", "oprack", "index", "my_pack")
    install(user, "./my_pack")
    assert not user("-c", CALL).stderr
    user("-m", "oprack", "new", "again/my_pack", "--python")


@pytest.mark.slow
def test_an_editable_install_notices_edited_c(user, tmp_path):
    user("-m", "oprack", "new", "my_pack")
    install(user, "-e", "./my_pack")
    user("-m", "pytest", "my_pack")
    replace(tmp_path / "my_pack/src/my_pack/kernels.c", "in[i] * in[i] * in[i]", "in[i] + 100")
    done = user("-c", CALL)
    assert done.stdout == "8.0\n" and "kernels.c has changed since" in done.stderr  # From NumPy.
    assert "2 failed" in user("-m", "pytest", "my_pack", check=False).stdout
    install(user, "-e", "./my_pack")
    done = user("-c", CALL)
    assert (done.stdout, done.stderr) == ("102.0\n", "")


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["cpp", "simd"])
def test_other_kinds_of_pack_build_without_a_warning(user, tmp_path, kind):
    user("-m", "oprack", "new", "my_pack", f"--{kind}")
    replace(tmp_path / "my_pack/setup.py", '"-Wextra"', '"-Wextra", "-Werror"')
    install(user, "./my_pack")
    user("-m", "pytest", "my_pack")
    assert "*  my_pack (C; T=float32" in user("-m", "oprack", "explain", "MyPack", "x=float32[9]").stdout


@pytest.mark.slow
def test_wheels_for_both_machines(user, tmp_path):
    pytest.importorskip("ziglang")
    user("-m", "oprack", "new", "my_pack")
    user("-m", "oprack", "build", "my_pack")
    wheels = {m: f"my_pack-0.1.0-cp311-abi3-manylinux2014_{m}.whl" for m in ("aarch64", "x86_64")}
    assert sorted(os.listdir(tmp_path / "my_pack/dist")) == [*wheels.values(), "my_pack-0.1.0.tar.gz"]
    install(user, f"my_pack/dist/{wheels[platform.machine()]}")
    user("-m", "pytest", "my_pack")

    # `getrandom` came with glibc 2.25.
    replace(
        tmp_path / "my_pack/src/my_pack/kernels.c",
        "  return OPRACK_OK;",
        "  long getrandom();\n  return getrandom(0, 0, 0);",
    )
    done = user("-m", "oprack", "build", "my_pack", "--machine=x86_64", "--output=other", check=False)
    assert "needs getrandom, which glibc 2.17 lacks" in done.stderr and not (tmp_path / "other").exists()


def test_a_stale_index_is_not_published(tmp_path, capsys):
    pytest.importorskip("ziglang")
    new(tmp_path / "my_pack", "--python")
    replace(tmp_path / "my_pack/src/my_pack/ops.py", "Cubes", "Cubes up")
    assert provided("command", "build")([str(tmp_path / "my_pack")]) == 1
    assert "is stale" in capsys.readouterr().out and not (tmp_path / "my_pack/dist").exists()


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(path.parent.name for path in ROOT.glob("examples/packs/*/pyproject.toml")))
def test_examples(user, tmp_path, name):
    if name.startswith("rust") and not shutil.which("rustc"):
        pytest.skip("there is no rustc")
    shutil.copytree(ROOT / "examples/packs" / name, tmp_path / name)
    install(user, f"./{name}", **unoptimised_cpp(tmp_path))
    user("-m", "pytest", name)
