"""Keras models that two replicas train end with the weights that one reaches on the combined batches."""

import shutil
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path

import pytest
from fresh import run

MPIEXEC = shutil.which("mpiexec", path=sysconfig.get_path("scripts"))
JOB = sys.executable, "-m", "oprack", "exec", Path(__file__).with_name("jobs") / "training.py"
CASES = ["dense", "embedding", "normalized", "steps", "eager", "scaled", "accumulated"]
pytestmark = [pytest.mark.slow, pytest.mark.skipif(find_spec("keras") is None, reason="Keras is not installed")]


def test_two_logical_devices():
    cases = [case for case in CASES if case != "accumulated"]  # Its replicas would meet inside a traced branch.
    assert run(*JOB, "mirrored", *cases).stdout.split() == cases


@pytest.mark.skipif(MPIEXEC is None, reason="the mpich wheel is not installed")
def test_two_processes():
    done = run(MPIEXEC, "-n", 2, *JOB, "workers", *CASES, MPIEXEC_TIMEOUT="280", OPRACK_COLLECTIVE_TIMEOUT="120")
    assert [done.stdout.count(case) for case in CASES] == [2] * len(CASES)
