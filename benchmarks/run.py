"""Runs benchmarks and prints their tables. Each run of a suite gets a process of its own."""

from __future__ import annotations

import argparse
import importlib
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import report
from timing import Result

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
HAS_AVX512 = sys.platform == "linux" and "avx512f" in Path("/proc/cpuinfo").read_text()
THREAD_SETTINGS = (
    "OPRACK_NUM_THREADS",
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "TF_NUM_INTRAOP_THREADS",
    "TF_NUM_INTEROP_THREADS",  # Or TensorFlow runs a graph's branches on other cores.
)
ONLY_AVX2 = {
    "OPRACK_DISABLE_FEATURES": "avx512f",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "TF_ENABLE_ONEDNN_OPTS": "0",  # With that limit, its oneDNN convolutions fall to a reference kernel.
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}


class Run(NamedTuple):
    threads: int = 1
    only_avx2: bool = False

    def __str__(self) -> str:
        return f"{self.threads} thread{'s' * (self.threads > 1)}{', AVX2' * self.only_avx2}"


ONE, ALL = Run(), Run(CORES)
SUITES = {
    "startup": [ALL],
    "overhead": [ONE],
    "kernels": [ONE, ALL, Run(only_avx2=HAS_AVX512)],
    "roofline": [ONE],
    "models": [ONE, ALL],
    "workloads": [ONE, ALL],
    "changing_shapes": [ONE, ALL],
    "training": [ONE, ALL],
    "keras_models": [ONE, ALL],
    "pipelines": [ALL],
    "text_pipeline": [ONE],
    "tokenizers": [ONE],
    "other_types": [ONE],
    "scaling": [ONE],
    "profiling": [ONE],
    "collectives": [ONE],
    "every_op": [ONE],
}


def measure(suite: str, run: Run) -> list[Result]:
    environment = os.environ | dict.fromkeys(THREAD_SETTINGS, str(run.threads)) | {"TF_CPP_MIN_LOG_LEVEL": "3"}
    environment |= ONLY_AVX2 if run.only_avx2 else {}
    command = [sys.executable, __file__, "--worker", suite]
    output = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout
    return [Result(*row) for row in json.loads(output.splitlines()[-1])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", default=list(SUITES), help=", ".join(SUITES))
    parser.add_argument("--write", action="store_true", help="put the tables and the chart in docs/performance.md")
    parser.add_argument("--worker", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.worker:
        print(json.dumps(list(importlib.import_module(arguments.worker).results())))
        return
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"there is no suite {min(unknown)!r}")
    for suite in arguments.suites:
        table = report.table(suite, {str(run): measure(suite, run) for run in dict.fromkeys(SUITES[suite])})
        print(f"## {suite}\n\n{table}\n", flush=True)
        if arguments.write:
            report.write(suite, table)


if __name__ == "__main__":
    main()
