"""A broken pack costs a warning and its own ops. Each one here is a wheel that pip has installed."""

import json
import re
import sys

import pytest
from fresh import python, run
from installs import compile_c, make_wheel, oprack_command

NEGATION = """#include "oprack.h"
static oprack_status run(oprack_call *call) { return oprack_fail(call, OPRACK_INTERNAL, "this must not run"); }
#undef OPRACK_ABI_VERSION
#define OPRACK_ABI_VERSION 99
OPRACK_LIBRARY({.op = "Neg", .priority = 900, .run = run})
"""
LOADER = "from oprack.pack import load_library\nload_library(__file__, 'kernels')\n"

EXTENDER = """from oprack.pack import extend, provide
provide("device", "NPU")("A pretend accelerator.")
extend("Healthy").kernel(lambda x: -1.0, device="NPU")
extend("Healthy").gradient("x")(lambda grad: grad * 5)
"""

PROBE = """
import json, warnings
with warnings.catch_warnings(record=True, action="always") as caught:
    from oprack import errors, raw_ops
    results = {}
    for op in %r:
        try:
            results[op] = float(getattr(raw_ops, op)(x=2.0))
        except errors.OpError as error:
            results[op] = f"{type(error).__name__}: {error}"
print(json.dumps([results, [str(warning.message) for warning in caught]]))
"""


def defining(op, factor=3):
    return f"from oprack.pack import define\ndefine('{op}(x: T) -> y: T').kernel(lambda x: {factor} * x)\n"


def overriding(op, priority, value):
    return f"from oprack.pack import extend\nextend('{op}').kernel(lambda x: {value}, priority={priority})\n"


def indexed(name, code, version=1, **provided):
    return {"__init__.py": code, "index.json": json.dumps({"format": version, "modules": {name: provided}})}


def op_pack(name, op, before="", after=""):
    return indexed(name, before + defining(op) + after, kernel=[op], op=[op])


def kernel_pack(name, op, priority, value):
    return indexed(name, overriding(op, priority, value), kernel=[{"op": op, "priority": priority}])


# For each broken pack: its op, the cause, and the remedy.
BROKEN = {
    "raises": ("Raises", "RuntimeError: half way", "reinstall raises"),
    "exits": ("Exits", "SystemExit", "reinstall exits"),
    "oprack_needy": ("Needy", "No module named 'absent_library'", "install what provides absent_library"),
    "bad_syntax": ("BadSyntax", "SyntaxError", "reinstall bad-syntax"),
    "bad_index": ("BadIndex", "index.json is not JSON", "oprack index"),
    "odd_index": ("OddIndex", "is not an oprack index", "oprack index"),
    "new_index": ("NewIndex", "format 2, which needs a newer oprack", "reinstall new-index"),
    "foreign_index": ("Foreign", "lists modules that are not in foreign_index", "oprack index"),
    "no_package": ("Gone", "cannot be found", "reinstall no-package"),
    "no_library": ("NoLibrary", "library 'kernels' is missing", "reinstall no-library"),
    "new_abi": ("NewAbi", "newer ABI, version 99", "upgrade oprack"),
    "twin_b": ("Twin", "packs 'twin_a' and 'twin_b' both define Twin", "uninstall or disable one"),
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    work = tmp_path_factory.mktemp("packs")
    newer = compile_c(NEGATION, work / "kernels.so").read_bytes()
    packs = {
        "healthy": op_pack("healthy", "Healthy"),
        "unindexed": {"__init__.py": "", "ops.py": defining("Unindexed")},
        "a_low": kernel_pack("a_low", "Healthy", 10, 10.0),
        "m_high": kernel_pack("m_high", "Healthy", 30, 30.0),
        "z_middle": kernel_pack("z_middle", "Healthy", 20, 20.0),
        "extender": indexed(
            "extender", EXTENDER, device=["NPU"], gradient=["Healthy"], kernel=[{"op": "Healthy", "device": "NPU"}]
        ),
        "raises": op_pack("raises", "Raises", after=overriding("Neg", 900, 0.0) + "raise RuntimeError('half way')"),
        "exits": op_pack("exits", "Exits", after="raise SystemExit(0)"),
        "oprack_needy": op_pack("oprack_needy", "Needy", before="import absent_library\n"),
        "bad_syntax": op_pack("bad_syntax", "BadSyntax", after="def"),
        "bad_index": {"__init__.py": defining("BadIndex"), "index.json": '{"format": 1, "modu'},
        "odd_index": indexed("odd_index", defining("OddIndex"), op=[7]),
        "new_index": indexed("new_index", defining("NewIndex"), version=2, op=["NewIndex"]),
        "foreign_index": indexed("oprack_math.arithmetic", "", op=["Foreign"]),
        "no_package": {},
        "no_library": indexed("no_library", LOADER, op=["NoLibrary"], kernel=["Neg"]),
        "new_abi": indexed("new_abi", LOADER, op=["NewAbi"], kernel=["Neg"]) | {"kernels.so": newer},
        "twin_a": op_pack("twin_a", "Twin"),
        "twin_b": op_pack("twin_b", "Twin"),
        "aborts": op_pack("aborts", "Aborts", after="import os; os.abort()"),
    }
    wheels = [make_wheel(work, name, files) for name, files in packs.items()]
    run(sys.executable, "-m", "pip", "install", "--no-index", "--no-compile", "--target", work / "site", *wheels)
    return str(work / "site")


def probe(site, ops, **environment):
    return json.loads(python(PROBE % ops, PYTHONPATH=site, **environment))


@pytest.fixture(scope="module", params=["v2", "v1"])
def probed(site, request):
    ops = [op for op, _, _ in BROKEN.values()] + ["Neg", "Healthy", "Unindexed"]
    return probe(site, ops, OPRACK_REGISTRATION=request.param, OPRACK_DISABLE="aborts")


@pytest.fixture(scope="module")
def diagnosis(site):
    return oprack_command("doctor", PYTHONPATH=site)


def section(diagnosis, name):
    return re.search(rf"^{name} \(.*\n(  .*\n)*", diagnosis.stdout, re.M)[0]


def test_the_rest_works(probed):
    assert [probed[0][op] for op in ("Neg", "Unindexed")] == [-2, 6]


def test_priority_chooses_the_kernel(probed):
    assert probed[0]["Healthy"] == 30


def test_a_pack_supplies_a_device_and_a_gradient_for_another_packs_op(site):
    code = """
        import oprack
        x = oprack.constant(1.0)
        with oprack.GradientTape() as tape, oprack.device("NPU"):
            tape.watch(x)
            y = oprack.raw_ops.Healthy(x=x)
        print(float(y), float(tape.gradient(y, x)))
    """
    assert python(code, PYTHONPATH=site) == "-1.0 5.0"


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_pack_costs_one_warning_and_its_op(probed, name):
    (results, warnings), (op, cause, remedy) = probed, BROKEN[name]
    [warning] = [text for text in warnings if f"pack '{name}':" in text]
    assert cause in warning and remedy in warning
    assert "Error: " in results[op]


def test_errors_say_why_an_op_is_gone(site):
    results, _ = probe(site, ["Twin", "Raises", "NewAbi", "Aborts"], OPRACK_DISABLE="aborts")
    assert "AlreadyExistsError: Twin is defined by the packs 'twin_a' and 'twin_b'" in results["Twin"]
    assert "half way" in results["Raises"] and "newer ABI" in results["NewAbi"]


def test_switching_packs_off(site):
    results, warnings = probe(site, ["Twin", "Healthy", "Sum"], OPRACK_DISABLE=",".join([*BROKEN, "m_high", "math"]))
    assert (results["Twin"], results["Healthy"], warnings) == (6, 20, [])
    assert "in the pack 'math', which OPRACK_DISABLE has switched off" in results["Sum"]


@pytest.mark.parametrize("name", BROKEN)
def test_doctor_names_the_pack_the_cause_and_the_remedy(diagnosis, name):
    text = section(diagnosis, name)
    assert "BROKEN" in text and "remedy:" in text and all(part in text for part in BROKEN[name][1:])


def test_doctor_fails_outlives_a_crash_and_blames_no_other_pack(diagnosis):
    assert diagnosis.returncode == 1
    assert "loading it crashes the process" in section(diagnosis, "aborts")
    assert diagnosis.stdout.splitlines()[-1] == f"Broken packs: {', '.join(sorted([*BROKEN, 'aborts']))}"


def test_doctor_reports_the_host_and_forgives_a_missing_optional_library(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['scipy'] = None\n")
    done = oprack_command("doctor", PYTHONPATH=str(tmp_path), OPRACK_NUM_THREADS="3", check=True)
    assert re.search(r"CPU features .*\nthreads +3, of \d+", done.stdout)
    assert "needs the library scipy" in section(done, "special") and "oprack[special]" in section(done, "special")
    assert done.stdout.endswith("No pack is broken.\n") and not done.stderr


def test_loading_everything_needs_no_test_tools():
    program = "import oprack, sys; print('oprack_io.gfile' in sys.modules, 'pytest' in sys.modules)"
    assert python(program, OPRACK_REGISTRATION="v1").split() == ["True", "False"]
