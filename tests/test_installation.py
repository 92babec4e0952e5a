"""Installs oprack as users do, outside the checkout, and runs it."""

import re
import shlex
import shutil
import sys

import pytest
from fresh import ROOT, run

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("installation")]


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A repository with the working tree's files, and nothing that was built."""
    folder = tmp_path_factory.mktemp("clone")
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).stdout.splitlines():
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    run("git", "init", "--quiet", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "-qm", "Copy", cwd=folder)
    return folder


def install(folder, *requirements, **environment):
    """Return the Python of a new environment that has these."""
    run(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
    python = folder / "venv/bin/python"
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        python,
        "install",
        "--quiet",
        "--no-compile",
        *requirements,
        timeout=900,
        **environment,
    )
    return python


def accuracy(python, folder):
    shutil.copytree(ROOT / "examples/digits", folder / "digits")
    output = run(python, "-W", "error", "digits/train.py", cwd=folder).stdout
    return float(re.fullmatch(r"test accuracy ([\d.]+)%", output.splitlines()[-1])[1])


def is_native(python):
    return bool(re.search(r"^\* +cpu", run(python, "-m", "oprack", "explain", "Conv2D").stdout, re.M))


def test_an_sdist_builds_a_wheel_that_runs_the_demo_and_can_be_frozen(clone, tmp_path):
    compiler = shlex.join([sys.executable, str(ROOT / "tools/wheels/compile_once.py"), "gcc"])  # As in .ci/run.
    build = sys.executable, "-m", "build", "--outdir", tmp_path, clone  # The wheel is built from the sdist.
    run(*build, timeout=900, CC=compiler, CFLAGS="-DNDEBUG -Werror")
    [wheel] = tmp_path.glob("oprack-*+full-cp311-abi3-*.whl")
    python = install(tmp_path, wheel)
    assert accuracy(python, tmp_path) >= 97
    assert is_native(python)
    done = run(python, "-c", "import oprack; oprack.raw_ops.Lgamma(x=1.0)", check=False)
    assert "pip install 'oprack[special]'" in done.stderr

    # The same environment, since building it is what takes the time.
    run(sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "pyinstaller", "google-re2")
    (tmp_path / "app.py").write_text(re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[1])
    run(python, "-m", "PyInstaller", "app.py", cwd=tmp_path, timeout=900)
    assert run(tmp_path / "dist/app/app", cwd=ROOT).stdout == run(python, tmp_path / "app.py", cwd=ROOT).stdout


def test_a_git_url_installs_without_a_compiler_and_runs_the_demo_on_numpy(clone, tmp_path):
    python = install(tmp_path, f"git+{clone.as_uri()}", CC="false")
    done = run(python, "-c", "import oprack; print(oprack.constant(1.0) + 1)")
    assert "compiler" in done.stderr and "numpy=2.0" in done.stdout
    shutil.copytree(ROOT / "examples/digits", tmp_path / "digits")
    assert float(re.findall(r"accuracy ([\d.]+)%", run(python, "digits/train.py", cwd=tmp_path).stdout)[-1]) >= 97


def test_the_core_with_two_packs_works_and_names_the_missing_one(clone, tmp_path):
    python = install(tmp_path, clone / "core", clone / "ops/array", clone / "ops/math")
    code = "import oprack; print(float(oprack.constant([2.0])[0] * 3)); oprack.raw_ops.Softmax"
    done = run(python, "-c", code, cwd=tmp_path, check=False)
    assert done.stdout == "6.0\n"
    assert "install oprack-nn" in done.stderr
