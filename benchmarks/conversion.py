"""Exports the benchmark's models, and converts them for ONNX Runtime and LiteRT with fixed shapes, their best case."""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
MODELS = Path(os.environ.get("OPRACK_BENCH_MODELS", ROOT / "build/models"))
CONVERTED = Path(f"{MODELS}-converted")
BENCHMARK_MODELS = "resnet50", "mobilenet_v2", "transformer", "text_lstm", "tabular"


def saved_model(name: str) -> Path:
    if not (MODELS / name / "outputs.npz").exists():
        exporter = "export.py" if name in BENCHMARK_MODELS else "workloads.py"
        subprocess.run([sys.executable, ROOT.parent / "shared/models" / exporter, MODELS, name], check=True)
    return MODELS / name


def inputs_for(name: str, batch: int | None = None) -> dict[str, np.ndarray]:
    """Return the model's sample inputs, repeated or cut to a batch size."""
    with np.load(saved_model(name) / "inputs.npz") as arrays:
        return {key: np.resize(array, (batch or len(array), *array.shape[1:])) for key, array in arrays.items()}


def converted(name: str, batch: int) -> Path:
    """Return the path of the model's .onnx, .tflite and .npz files, without a suffix."""
    stem = CONVERTED / f"{name}-{batch}"
    if not stem.with_suffix(".npz").exists():
        subprocess.run([sys.executable, __file__, name, str(batch)], check=True, stdout=sys.stderr)
    return stem


def convert(name: str, batch: int) -> None:
    import tensorflow as tf
    import tf2onnx
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    stem, inputs, model = CONVERTED / f"{name}-{batch}", inputs_for(name, batch), tf.saved_model.load(MODELS / name)
    specs = {key: tf.TensorSpec(array.shape, array.dtype, key) for key, array in inputs.items()}
    function = tf.function(model.signatures["serving_default"]).get_concrete_function(**specs)
    frozen = convert_variables_to_constants_v2(function)
    CONVERTED.mkdir(parents=True, exist_ok=True)
    stem.with_suffix(".tflite").write_bytes(tf.lite.TFLiteConverter.from_concrete_functions([frozen]).convert())
    tf2onnx.convert.from_graph_def(
        without_erfc(frozen.graph.as_graph_def()),
        input_names=[tensor.name for tensor in frozen.inputs],
        output_names=[tensor.name for tensor in frozen.outputs],
        opset=17,
        output_path=stem.with_suffix(".onnx"),
    )
    np.savez(stem, **inputs)


def without_erfc(graph: Any) -> Any:
    """Write each erfc(x), which ONNX lacks, as 1 - erf(x)."""
    import tensorflow as tf

    for node in [node for node in graph.node if node.op == "Erfc"]:
        erf = graph.node.add(name=f"{node.name}/erf", op="Erf", input=node.input, attr=node.attr)
        one = graph.node.add(name=f"{node.name}/one", op="Const")
        one.attr["dtype"].type = node.attr["T"].type
        one.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(1, node.attr["T"].type))
        node.op, node.input[:] = "Sub", [one.name, erf.name]
    return graph


if __name__ == "__main__":
    convert(sys.argv[1], int(sys.argv[2]))
