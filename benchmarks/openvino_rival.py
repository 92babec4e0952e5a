"""OpenVINO as a rival. It reads a SavedModel directly, so its converter is never needed."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping

import numpy as np

# `import openvino` would import the converter, which sends telemetry. None makes that import fail, as it may.
sys.modules["openvino.tools.ovc"] = None

import openvino  # noqa: E402


def compiled(folder: str, inputs: Mapping[str, np.ndarray], threads: int) -> Callable[[], list[np.ndarray]]:
    """Return a call of the model with fixed shapes, its best case, in float32 on any CPU."""
    core = openvino.Core()
    model = core.read_model(folder)
    model.reshape({name: list(array.shape) for name, array in inputs.items()})
    options = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY"}
    # Pinning would also bind this thread, on which the other rivals run.
    request = core.compile_model(model, "CPU", options | {"ENABLE_CPU_PINNING": False}).create_infer_request()
    return lambda: list(request.infer(inputs, share_inputs=True).values())
