"""Adds each skip to the file that SKIP_LOG names, from which `.ci/run` prints its last lines."""

import os


def pytest_terminal_summary(terminalreporter):
    if not (log := os.environ.get("SKIP_LOG")):
        return
    with open(log, "a") as file:
        for outcome in "skipped", "xfailed":
            for report in terminalreporter.stats.get(outcome, ()):
                why = f"expected to fail: {report.wasxfail}" if outcome == "xfailed" else report.longrepr[2]
                print(f"{report.nodeid}{os.environ.get('SKIP_CONTEXT', '')}: {why}", file=file)
