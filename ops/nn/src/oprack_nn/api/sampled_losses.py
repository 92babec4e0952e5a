"""Losses that score only the true classes and a sample of the others.

`weights` is [classes, features], or a list of shards of that, `biases` is [classes], `labels` is [batch, num_true]
and `inputs` is [batch, features]. `sampled_values` is what a candidate sampler returns, by default a log-uniform one.
"""

import oprack
from oprack import Tensor, convert_to_tensor, int64, raw_ops
from oprack.pack.api import Like, Name, cast, public, with_shape
from oprack_nn.api.embedding import embedding_lookup
from oprack_nn.api.losses import sigmoid_cross_entropy_with_logits, softmax_cross_entropy_with_logits


def _labels_and_logits(
    weights: Like,
    biases: Like,
    labels: Like,
    inputs: Like,
    num_sampled: int,
    num_classes: int,
    num_true: int,
    sampled_values: Like,
    remove_hits: bool,
    seed: int | None,
) -> tuple[Tensor, Tensor]:
    """Return matrices with a column for each true class, and then for each sampled one."""
    inputs, labels = convert_to_tensor(inputs), cast(convert_to_tensor(labels), int64)
    if sampled_values is None:
        sampled_values = oprack.random.log_uniform_candidate_sampler(
            labels, num_true, num_sampled, True, num_classes, seed
        )
    sampled, true_count, sampled_count = (raw_ops.StopGradient(input=value) for value in sampled_values)
    labels, sampled = raw_ops.Reshape(tensor=labels, shape=[-1, num_true]), cast(sampled, int64)

    def rows(table: Like, classes: Tensor) -> Tensor:
        return cast(embedding_lookup(table, classes), inputs.dtype)

    def offsets(classes: Tensor, expected_count: Tensor) -> Tensor:
        own = raw_ops.Reshape(tensor=rows(biases, classes), shape=raw_ops.Shape(input=classes))
        return own - cast(raw_ops.Log(x=expected_count), inputs.dtype)

    true = with_shape(raw_ops.Sum(input=rows(weights, labels) * inputs[:, None], axis=2), [None, num_true])
    true += offsets(labels, true_count)
    false = raw_ops.MatMul(a=inputs, b=rows(weights, sampled), transpose_b=True) + offsets(sampled, sampled_count)
    if remove_hits:
        is_hit = raw_ops.Any(input=raw_ops.Equal(x=labels[:, :, None], y=sampled), axis=1)
        false = raw_ops.SelectV2(condition=is_hit, t=inputs.dtype.min, e=false)
    targets = [raw_ops.OnesLike(x=true) / num_true, raw_ops.ZerosLike(x=false)]
    return raw_ops.ConcatV2(values=targets, axis=1), raw_ops.ConcatV2(values=[true, false], axis=1)


@public("nn")
def sampled_softmax_loss(
    weights: Like,
    biases: Like,
    labels: Like,
    inputs: Like,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Like = None,
    remove_accidental_hits: bool = True,
    seed: int | None = None,
    name: Name = "sampled_softmax_loss",
) -> Tensor:
    """Estimate each example's softmax cross-entropy, with logits `inputs @ weights.T + biases`, from a sample."""
    sampling = num_sampled, num_classes, num_true, sampled_values, remove_accidental_hits, seed
    return softmax_cross_entropy_with_logits(*_labels_and_logits(weights, biases, labels, inputs, *sampling))


@public("nn")
def nce_loss(
    weights: Like,
    biases: Like,
    labels: Like,
    inputs: Like,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Like = None,
    remove_accidental_hits: bool = False,
    name: Name = "nce_loss",
) -> Tensor:
    """Return each example's noise-contrastive loss: the logistic loss of telling true classes from sampled ones."""
    sampling = num_sampled, num_classes, num_true, sampled_values, remove_accidental_hits, None
    losses = sigmoid_cross_entropy_with_logits(*_labels_and_logits(weights, biases, labels, inputs, *sampling))
    return raw_ops.Sum(input=losses, axis=1)
