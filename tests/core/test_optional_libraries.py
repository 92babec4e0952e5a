"""A kernel may require a library that is not installed."""

import json
import sys

import pytest
from fresh import run

from oprack import raw_ops
from oprack.pack import define

OPS = """
from oprack.pack import define
op = define("Twice(x: float32) -> y: float32")
op.kernel(lambda x: 2 * x)
"""
FAST = """
import turbo
from oprack.pack import extend
extend("Twice").kernel(lambda x: turbo.MARK + 0 * x, priority=50, requires="turbo")
"""
CALL = "import oprack; print(oprack.raw_ops.Twice(x=2.0).numpy())"


@pytest.mark.slow
def test_its_absence_is_a_note_and_the_next_kernel_serves(tmp_path):
    files = {"twice/__init__.py": OPS, "twice/fast.py": FAST, "turbo.py": "MARK = 99"}
    files["twice-1.dist-info/entry_points.txt"] = "[oprack]\ntwice = twice"
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)

    def python(*arguments):
        return run(sys.executable, "-W", "error", *arguments, PYTHONPATH=str(tmp_path), cwd=tmp_path).stdout

    python("-m", "oprack", "index", "twice")
    assert "requires" in json.loads((tmp_path / "twice/index.json").read_text())["modules"]["twice.fast"]["kernel"][0]
    assert python("-c", CALL) == "99.0\n"
    (tmp_path / "turbo.py").unlink()
    assert python("-c", CALL) == "4.0\n"
    assert "twice.fast needs the library turbo" in python("-m", "oprack", "doctor")


def test_a_kernel_that_imports_it_late_is_passed_over():
    op = define("_Optional(x: float32) -> y: float32")
    op.kernel(lambda x: x)
    op.kernel(lambda x: __import__("no_such_library"), priority=1, requires="numpy, no_such_library.part")
    assert raw_ops._Optional(x=3.0).numpy() == 3
