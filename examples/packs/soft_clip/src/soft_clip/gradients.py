"""The gradient, written as for TensorFlow."""

from typing import Any

import oprack as tf


@tf.RegisterGradient("Examples>SoftClip")
def gradient(op: Any, grad: tf.Tensor) -> tf.Tensor:
    return grad / (abs(op.inputs[0]) / op.get_attr("limit") + 1) ** 2
