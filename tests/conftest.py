"""Hooks for the whole run."""

import os
import signal
from collections import defaultdict

# BLAS's threads spin while they wait for a busy core, and the op checker would take that CPU time for a hang.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def pytest_configure():
    """A script's background jobs start with Ctrl-C ignored, and pass that on. Some tests send it."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_terminal_summary(terminalreporter):
    """Add each skip to the file that SKIP_LOG names, from which `.ci/run` prints its last lines."""
    if not (log := os.environ.get("SKIP_LOG")):
        return
    skips = defaultdict(list)  # By file and reason, or the tests of another CPU's kernels would bury the rest.
    for outcome in "skipped", "xfailed":
        for report in terminalreporter.stats.get(outcome, ()):
            why = f"expected to fail: {report.wasxfail}" if outcome == "xfailed" else report.longrepr[2]
            skips[report.fspath, why].append(report.nodeid)
    with open(log, "a") as file:
        for (path, why), tests in skips.items():
            what = tests[0] if len(tests) == 1 else f"{len(tests)} tests of {path}"
            print(f"{what}{os.environ.get('SKIP_CONTEXT', '')}: {why}", file=file)
