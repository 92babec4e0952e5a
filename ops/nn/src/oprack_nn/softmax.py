"""Softmax, its logarithm and the cross-entropies, along the last axis.

A confident class has a probability of 1 minus a little. All of these keep that little, rather than round it away.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from oprack import Tensor, int64, raw_ops
from oprack.pack import (
    FLOATS,
    INDICES,
    Array,
    Checked,
    Ints,
    Spec,
    broadcast_shapes,
    cast,
    define,
    require,
    require_indices,
    require_rank,
    together,
    wide,
)
from oprack_nn._distribution import Distribution
from oprack_nn._windows import require_shape

Gradients = tuple[Tensor | None, Tensor | None]


def row_sums(x: Tensor) -> Any:
    return raw_ops.Sum(input=x, axis=-1, keep_dims=True)


def softmax_backprop(grad: Tensor, softmax: Tensor) -> Any:
    dtype, grad, softmax = grad.dtype, wide(grad), wide(softmax)
    centred = grad - row_sums(grad * softmax)
    centred -= row_sums(centred * softmax)  # Centring again restores what cancelled the first time.
    return cast(centred * softmax, dtype)


softmax_ = define("Softmax(logits: T) -> softmax: T", "Turns logits into probabilities that add up to 1.", T=FLOATS)
log_softmax = define("LogSoftmax(logits: T) -> logsoftmax: T", "Turns logits into log-probabilities.", T=FLOATS)


@together(softmax_, log_softmax).check
def check_softmax(logits: Spec) -> Ints:
    require_rank("logits", logits, at_least=1)
    return logits.shape


@softmax_.kernel
def softmax_kernel(logits: Array) -> Array:
    if not logits.size:
        return logits
    weights: Array = logits - logits.max(-1, keepdims=True)
    np.exp(weights, out=weights)
    weights /= weights.sum(-1, keepdims=True)
    return weights


softmax_.gradient("logits")(softmax_backprop)


@log_softmax.kernel
def log_softmax_kernel(logits: Array) -> Array:
    if not logits.size:
        return logits
    return Distribution(logits.reshape(-1, logits.shape[-1])).logarithm().reshape(logits.shape)


@log_softmax.gradient("logits")
def log_softmax_gradient(grad: Tensor, logits: Tensor) -> Any:
    grad, softmax = wide(grad), raw_ops.Softmax(logits=wide(logits))
    centred = grad - row_sums(grad) * softmax
    return cast(centred - row_sums(centred) * softmax, logits.dtype)  # These sums would be 0, but for what cancelled.


cross_entropy = define(
    "SoftmaxCrossEntropyWithLogits(features: T, labels: T) -> loss: T, backprop: T",
    "Gives each row's cross-entropy between the labels and the softmax of the features, and softmax minus labels.",
    T=FLOATS,
    broadcasts=True,
)


@cross_entropy.check
def check_cross_entropy(features: Spec, labels: Spec) -> Checked:
    shape = broadcast_shapes(features=features.shape, labels=labels.shape)
    require(len(shape) == 2, f"features and labels must broadcast to a matrix, not to {list(shape)}")
    return Checked(shape[:1], shape)


@cross_entropy.kernel
def cross_entropy_kernel(features: Array, labels: Array) -> tuple[Array, Array]:
    features, labels = np.broadcast_arrays(features, labels)
    if not features.size:
        return np.zeros(len(features)), features
    distribution = Distribution(features)
    logarithm = distribution.logarithm()
    loss = 0 - (labels * logarithm).sum(-1)
    if not np.isfinite(loss).all():  # A label of 0 masks a logit of -inf, and a small one may undo an overflow.
        logarithm = Distribution(features.astype(np.float64)).logarithm()
        loss = 0 - np.where(labels == 0, 0, labels * logarithm).sum(-1)
    return loss, distribution.minus(labels)


@cross_entropy.gradient("features", fill=False)
def cross_entropy_features_gradient(
    grads: Gradients, features: Tensor, labels: Tensor, backprop: Tensor, backprop_shape: Ints
) -> Any:
    # `backprop` is the slope only where a row's labels add up to 1. For a row of zeros, the slope is 0.
    labels = raw_ops.BroadcastTo(input=wide(labels), shape=backprop_shape)
    mass = row_sums(labels)
    slope = raw_ops.MulNoNan(x=wide(backprop), y=mass) + labels * (mass - 1)
    return _features_gradient(grads, slope, features, backprop_shape)


@cross_entropy.gradient("labels", fill=False)
def cross_entropy_labels_gradient(grads: Gradients, features: Tensor, backprop_shape: Ints) -> Any:
    of_loss, of_backprop = grads
    if of_loss is None:
        return None if of_backprop is None else -of_backprop
    logarithm = raw_ops.LogSoftmax(logits=raw_ops.BroadcastTo(input=features, shape=backprop_shape))
    gradient = raw_ops.MulNoNan(x=logarithm, y=-_column(of_loss))
    return gradient if of_backprop is None else gradient - of_backprop


sparse_cross_entropy = define(
    "SparseSoftmaxCrossEntropyWithLogits(features: T, labels: Tlabels) -> loss: T, backprop: T",
    "Is SoftmaxCrossEntropyWithLogits with the number of one class as each row's label.",
    T=FLOATS,
    Tlabels=INDICES.defaulting_to(int64),
)


@sparse_cross_entropy.check
def check_sparse_cross_entropy(features: Spec, labels: Spec) -> Checked:
    require_rank("features", features, 2)
    require_shape("labels", labels.shape, features.shape[:1])
    require(features.shape[1] > 0, f"features must have at least one class, but has shape {list(features.shape)}")
    return Checked(labels.shape, features.shape)


@sparse_cross_entropy.kernel
def sparse_cross_entropy_kernel(features: Array, labels: Array) -> tuple[Array, Array]:
    require_indices("labels", labels, features.shape[1])
    distribution, labelled = Distribution(features), (np.arange(len(labels)), labels)
    one_hot = np.zeros_like(features)
    one_hot[labelled] = 1
    return np.log1p(distribution.rest[:, 0]) - distribution.shifted[labelled], distribution.minus(one_hot)


@sparse_cross_entropy.gradient("features", fill=False)
def sparse_cross_entropy_gradient(grads: Gradients, features: Tensor, backprop: Tensor, backprop_shape: Ints) -> Any:
    return _features_gradient(grads, backprop, features, backprop_shape)


def _features_gradient(grads: Gradients, slope: Tensor, features: Tensor, shape: Ints) -> Any:
    of_loss, of_backprop = grads
    gradient = None if of_loss is None else cast(_column(wide(of_loss)) * wide(slope), features.dtype)
    if of_backprop is None:
        return gradient
    softmax = raw_ops.Softmax(logits=raw_ops.BroadcastTo(input=features, shape=shape))
    curvature = softmax_backprop(of_backprop, softmax)
    return curvature if gradient is None else gradient + curvature


def _column(vector: Tensor) -> Any:
    return raw_ops.ExpandDims(input=vector, axis=-1)
