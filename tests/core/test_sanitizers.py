"""Runs the host and the C kernels under AddressSanitizer and UBSan."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from fresh import ROOT, run

FLAGS = "-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer -Werror"


def other_instruction_sets():
    """Return all but the best that this CPU has."""
    sets = json.loads((ROOT / "kernels/cpu/src/oprack_cpu/kernels.recipe.json").read_text())["instruction_sets"]
    features = Path("/proc/cpuinfo").read_text().replace("asimd", "neon")
    return sets.keys() - {next(name for name, feature in sets.items() if feature in features)}


def shorten_build(recipe):
    """Instrumented code takes minutes to compile, so keep one instruction set, and optimise less."""
    table = json.loads(recipe.read_text())
    table["flags"].append("-O1")
    for name in other_instruction_sets():
        table["flags"].append(f"-DWITHOUT_{name.upper()}")
        (recipe.parent / f"csrc/targets/{name}.c").unlink()
    recipe.write_text(json.dumps(table))


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="preloads GCC's sanitizer")
def test_native_code_is_clean(tmp_path):
    sources = []
    for project in ("core", "kernels/cpu"):
        copy = shutil.copytree(ROOT / project, tmp_path / project, ignore=shutil.ignore_patterns("build", "*.so"))
        for recipe in copy.glob("src/*/kernels.recipe.json"):
            shorten_build(recipe)
        build = [sys.executable, "setup.py", "--quiet", "build_ext", "--inplace"]
        output = run(*build, cwd=copy, timeout=900, CC="gcc", CFLAGS=FLAGS, LDFLAGS=FLAGS)
        assert list(copy.glob("src/**/*.so")), output.stderr  # A failed build is only a warning to setuptools.
        sources.append(str(copy / "src"))
    environment = {
        "PYTHONPATH": os.pathsep.join(sources),
        "LD_PRELOAD": run("gcc", "-print-file-name=libasan.so").stdout.strip(),
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1",
    }
    code = "import oprack; oprack.constant(1.0) + 1; print(open('/proc/self/maps').read())"
    libraries = run(sys.executable, "-c", code, **environment).stdout
    assert all(source in libraries for source in sources)
    tests = ["tests/kernels/cpu", "tests/core/test_abi.py", "tests/core/test_abi_2.py", "tests/ops/nn"]
    tests += ["-m", "not slow", "-k", " and ".join(f"not {name}" for name in other_instruction_sets())]
    run(sys.executable, "-m", "pytest", "-qsx", "-p", "no:cacheprovider", *tests, cwd=ROOT, timeout=900, **environment)
