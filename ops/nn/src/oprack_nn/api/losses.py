"""Losses. Those "with logits" take scores before any softmax or sigmoid, which they apply without overflow."""

import math
from collections.abc import Callable
from typing import Any

from oprack import Tensor, convert_to_tensor, errors, raw_ops
from oprack.pack import wide
from oprack.pack.api import Like, Name, all_axes, cast, flat, known, public, size_along, with_shape
from oprack.pack.distribute import current_replica


@public("nn")
def l2_loss(t: Like, name: Name = None) -> Tensor:
    """Return half the sum of the squares."""
    return raw_ops.L2Loss(t=t)


def _rows(x: Tensor) -> Tensor:
    return x if x.ndim == 2 else raw_ops.Reshape(tensor=x, shape=[-1, size_along(x, -1)])


def _loss_of_rows(op: Callable[..., Any], logits: Tensor, labels: Tensor) -> Tensor:
    """Apply an op that takes a matrix of logits to any number of batch axes."""
    loss: Tensor = op(features=_rows(logits), labels=labels).loss
    if logits.ndim == 2:
        return loss
    loss = raw_ops.Reshape(tensor=loss, shape=raw_ops.Shape(input=logits)[:-1])
    return loss if logits.ndim is None else with_shape(loss, logits.shape[:-1])


def _classes_last(x: Tensor, axis: int) -> Tensor:
    """Move an axis to the end, keeping the others in order."""
    if axis == -1:
        return x
    axes = convert_to_tensor(all_axes(x))
    return raw_ops.Transpose(x=x, perm=raw_ops.ConcatV2(values=[axes[:axis], axes[axis + 1 :], [axes[axis]]], axis=0))


@public("nn")
def softmax_cross_entropy_with_logits(labels: Like, logits: Like, axis: int = -1, name: Name = None) -> Tensor:
    """Return `-sum(labels * log_softmax(logits))` along an axis, where `labels` are the classes' probabilities."""
    logits = convert_to_tensor(logits)
    labels = cast(convert_to_tensor(labels, dtype_hint=logits.dtype), logits.dtype)
    logits, labels = (_classes_last(x, -1 if axis is None else axis) for x in (logits, labels))
    return _loss_of_rows(raw_ops.SoftmaxCrossEntropyWithLogits, logits, _rows(labels))


@public("nn")
def sparse_softmax_cross_entropy_with_logits(labels: Like, logits: Like, name: Name = None) -> Tensor:
    """Return minus the logarithm of the probability that `softmax(logits)` gives to each class in `labels`."""
    logits, labels = convert_to_tensor(logits), convert_to_tensor(labels)
    if logits.ndim == 0 or not labels.shape.is_compatible_with(logits.shape[:-1]):
        raise ValueError(f"labels {labels.shape} must have the shape of logits {logits.shape} without its last axis")
    return _loss_of_rows(
        raw_ops.SparseSoftmaxCrossEntropyWithLogits, logits, labels if labels.ndim == 1 else flat(labels)
    )


def _alike(labels: Like, logits: Like) -> tuple[Tensor, Tensor]:
    if labels is None or logits is None:
        raise ValueError("a loss needs both labels and logits")
    logits = convert_to_tensor(logits)
    labels = convert_to_tensor(labels, logits.dtype)
    if not labels.shape.is_compatible_with(logits.shape):
        raise ValueError(f"labels {labels.shape} and logits {logits.shape} must have the same shape")
    return labels, logits


def _logistic(labels: Like, logits: Like, pos_weight: Like = None) -> Tensor:
    labels, logits = _alike(labels, logits)
    x, z = wide(logits), wide(labels)
    hit = z if pos_weight is None else z * cast(convert_to_tensor(pos_weight, dtype_hint=z.dtype), z.dtype)
    # Neither term cancels, and one whose weight is 0 adds nothing even for an infinite logit.
    losses = [raw_ops.MulNoNan(x=raw_ops.Softplus(features=t), y=weight) for t, weight in ((-x, hit), (x, 1 - z))]
    return cast(losses[0] + losses[1], logits.dtype)


@public("nn")
def sigmoid_cross_entropy_with_logits(labels: Like = None, logits: Like = None, name: Name = None) -> Tensor:
    """Return the cross-entropy of each label, a probability of "yes", with the sigmoid of its logit."""
    return _logistic(labels, logits)


@public("nn")
def weighted_cross_entropy_with_logits(labels: Like, logits: Like, pos_weight: Like, name: Name = None) -> Tensor:
    """Return `sigmoid_cross_entropy_with_logits`, with the cost of missing a "yes" multiplied by `pos_weight`."""
    return _logistic(labels, logits, pos_weight)


@public("nn")
def log_poisson_loss(targets: Like, log_input: Like, compute_full_loss: bool = False, name: Name = None) -> Tensor:
    """Return minus the log-likelihood of the counts `targets` under Poisson rates of `exp(log_input)`.

    The term `log(targets!)` is left out, unless `compute_full_loss` asks for Stirling's approximation of it.
    """
    counts, logs = _alike(targets, log_input)
    loss = raw_ops.Exp(x=logs) - raw_ops.MulNoNan(x=logs, y=counts)
    if not compute_full_loss:
        return loss
    is_small = (counts >= 0) & (counts <= 1)
    n = raw_ops.SelectV2(condition=is_small, t=1, e=counts)  # Which keeps log(0) out of the gradient.
    stirling = n * raw_ops.Log(x=n) - n + raw_ops.Log(x=2 * math.pi * n) / 2
    return loss + raw_ops.SelectV2(condition=is_small, t=0, e=stirling)


def _replicas(caller: str) -> int:
    number, total = current_replica.get()
    if number is None and total > 1:
        raise RuntimeError(f"{caller} gives one replica's share, so in a strategy's scope call it inside Strategy.run")
    return total


@public("nn")
def compute_average_loss(per_example_loss: Like, sample_weight: Like = None, global_batch_size: Like = None) -> Tensor:
    """Return the sum of the weighted losses over the size of the whole batch.

    By default, that is the size of their first axis times the number of replicas.
    """
    given = convert_to_tensor(per_example_loss)
    losses = wide(given)
    if global_batch_size is None and losses.ndim == 0:
        raise ValueError("per_example_loss needs an axis for the batch, unless global_batch_size is given")
    if global_batch_size is None:
        global_batch_size = size_along(losses, 0) * _replicas("compute_average_loss")
    size = convert_to_tensor(global_batch_size)
    if not size.dtype.is_integer or size.ndim or (known(size) or 0) < 0:
        raise errors.InvalidArgumentError(f"global_batch_size must be one integer, and not negative; not {size!r}")
    if sample_weight is not None:
        weights = cast(convert_to_tensor(sample_weight, dtype_hint=losses.dtype), losses.dtype)
        if weights.ndim and losses.ndim is not None and abs(weights.ndim - losses.ndim) == 1:
            weights = weights[..., None] if weights.ndim < losses.ndim else raw_ops.Squeeze(input=weights, axis=[-1])
        losses = losses * weights
    return cast(raw_ops.DivNoNan(x=raw_ops.Sum(input=flat(losses), axis=0), y=cast(size, losses.dtype)), given.dtype)


@public("nn")
def scale_regularization_loss(regularization_loss: Like) -> Tensor:
    """Return the sum of the losses over the number of replicas, whose gradients are then added."""
    total, replicas = raw_ops.Sum(input=flat(regularization_loss), axis=0), _replicas("scale_regularization_loss")
    return total if replicas == 1 else total / replicas
