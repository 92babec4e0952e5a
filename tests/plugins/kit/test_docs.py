"""The code on these pages runs as it is printed."""

import os
import re
import sys

import pytest
from fresh import ROOT, run
from installs import make_environment, unoptimised_cpp

PAGES = [f"{name}.md" for name in ("packs", "write-a-kernel", "testing", "abi", "runtime", "tensors", "ragged")]
PAGES += [f"{name}.md" for name in ("compat", "compiler", "profiler", "training")]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", (ROOT / "docs" / page).read_text(), re.M | re.S)


def run_shell(page, folder, python):
    path = os.path.dirname(python) + os.pathsep + unoptimised_cpp(folder)["PATH"]
    return run("bash", "-euc", "".join(blocks(page, "sh")), cwd=folder, PATH=path)


@pytest.mark.parametrize("page", [*PAGES, pytest.param("custom-ops.md", marks=pytest.mark.slow)])
def test_python_and_c(page, tmp_path):
    for code in (sources := blocks(page, "c") + blocks(page, "cpp")):
        (tmp_path / code.split()[1]).write_text(code)  # Its first line names the file.
    if sources:
        run_shell(page, tmp_path, sys.executable)
    code = "\n".join(blocks(page, "python"))
    assert "assert " in code or "check_op(" in code
    tests = re.findall(r"^(test_\w+) = ", code, re.M)
    (tmp_path / "page.py").write_text("\n".join([code, *(f"{test}()" for test in tests)]))
    run(sys.executable, "-W", "error", "page.py", cwd=tmp_path)


@pytest.mark.slow
def test_the_tutorials_commands(tmp_path):
    output = run_shell("write-a-kernel.md", tmp_path, make_environment(tmp_path / "environment")).stdout
    assert "numpy=[1. 8.]" in output and output.count("2 passed") == 2
    assert "it does not take T=float64" in output and "* my_pack (C; T=float32)" in output
    assert "my_pack (my-pack 0.1.0): ok" in output
