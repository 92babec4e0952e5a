"""Whole saved models, beside ONNX Runtime, LiteRT, OpenVINO and TensorFlow: warm calls, cold starts and memory."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from conversion import converted, saved_model
from startup import race_processes
from timing import Result, race

THREADS = int(os.environ.get("OPRACK_NUM_THREADS", os.cpu_count() or 1))
CONVERTIBLE = {"resnet50": "ResNet50", "mobilenet_v2": "MobileNetV2", "transformer": "Transformer"}

# Each program loads a model and defines `run`, from NumPy inputs to NumPy outputs. They are text, so that a fresh
# process can run one and import nothing else.
PRELUDE = "import numpy as np; folder, stem, threads = {!r}, {!r}, {}; inputs = dict(np.load(stem + '.npz'))"
SAVED_MODEL = """
model = tf.saved_model.load(folder)
serve = model.signatures["serving_default"]
run = lambda: [output.numpy() for output in serve(**inputs).values()]
"""
PROGRAMS = {
    "oprack": "\nimport oprack as tf" + SAVED_MODEL.replace("(folder)", "(folder, memory_map=True)"),
    "TensorFlow": "\nimport tensorflow as tf" + SAVED_MODEL,
    "ONNX Runtime": """
import onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = threads
session = onnxruntime.InferenceSession(stem + ".onnx", options)
feeds = {name + ":0": array for name, array in inputs.items()}
run = lambda: session.run(None, feeds)
""",
    "OpenVINO": f"""
import sys; sys.path.append({os.path.dirname(os.path.abspath(__file__))!r})
import openvino_rival
run = openvino_rival.compiled(folder, inputs, threads)
""",
    "LiteRT": """
from ai_edge_litert.interpreter import Interpreter
interpreter = Interpreter(stem + ".tflite", num_threads=threads)
interpreter.allocate_tensors()
feeds = [(detail["index"], inputs[detail["name"]]) for detail in interpreter.get_input_details()]
fetches = [detail["index"] for detail in interpreter.get_output_details()]
def run():
    for index, array in feeds:
        interpreter.set_tensor(index, array)
    interpreter.invoke()
    return [interpreter.get_tensor(index) for index in fetches]
""",
}


def programs_for(name: str, batch: int, libraries: Iterable[str]) -> dict[str, str]:
    prelude = PRELUDE.format(str(saved_model(name)), str(converted(name, batch)), THREADS)
    return {library: prelude + PROGRAMS[library] for library in libraries}


def load(program: str, **names: Any) -> Callable[[], list[np.ndarray]]:
    exec(program, names)
    return names["run"]


def compare(work: str, runs: dict[str, Callable[[], list[np.ndarray]]]) -> Result:
    """Race the runs, once their answers are seen to agree. Converters do not keep the order of the outputs."""
    ours = runs.pop("oprack")
    answers = sorted(ours(), key=np.size)
    for library, run in runs.items():
        for theirs, answer in zip(sorted(run(), key=np.size), answers, strict=True):
            np.testing.assert_allclose(theirs, answer, rtol=1e-3, atol=1e-4 * np.abs(answer).max(), err_msg=library)
    return race(work, ours, runs)


def apart_from_tensorflow(result: Result) -> Iterator[Result]:
    """Yield a row for the runtimes and one for TensorFlow, which is seldom the best peer."""
    runtimes = dict(result.peers)
    tensorflow = {"TensorFlow": runtimes.pop("TensorFlow")}
    yield from (result._replace(peers=peers) for peers in (runtimes, tensorflow))


def results() -> Iterator[Result]:
    for name, title in CONVERTIBLE.items():
        for batch in (1, 2, 8):
            runs = {library: load(program) for library, program in programs_for(name, batch, PROGRAMS).items()}
            yield from apart_from_tensorflow(compare(f"{title}, batch {batch}", runs))
    for name, title in CONVERTIBLE.items():
        fresh = {library: program + "run()" for library, program in programs_for(name, 1, PROGRAMS).items()}
        for result in race_processes(f"{title}, import to first result", fresh.pop("oprack"), fresh, rounds=3):
            yield from apart_from_tensorflow(result)
