"""The checks and the sampling that stateless and stateful ops share."""

from oprack import float64, raw_ops
from oprack.pack import Array, Spec, require, require_rank, scalar, shape_from
from oprack.pack.runtime import array_of
from oprack_random._source import BitSource, Shape


def check_shape(shape: Array) -> Shape:
    return shape_from("shape", shape)


def check_integers(shape: Array, minval: Spec, maxval: Spec) -> Shape:
    require_rank("minval", minval, 0)
    require_rank("maxval", maxval, 0)
    return shape_from("shape", shape)


def integers(source: BitSource, shape: Shape, minval: Array, maxval: Array) -> Array:
    require(minval < maxval or 0 in shape, f"minval is {minval}, and must be less than maxval, {maxval}")
    return source.integers(shape, minval, maxval)


def shuffled(source: BitSource, value: Array) -> Array:
    return value.take(source.permutation(len(value)), 0) if value.size > 1 else value


def check_categories(logits: Spec, num_samples: Array) -> Shape:
    require_rank("logits", logits, 2)
    require(logits.shape[1], f"logits needs at least one class, but has shape {list(logits.shape)}")
    count = scalar("num_samples", num_samples)
    require(count >= 0, f"num_samples cannot be negative: {count}")
    return logits.shape[0], count


def categories(source: BitSource, logits: Array, shape: Shape) -> Array:
    """Draw classes. Only finite logits count; a row with none gets the number of classes, as in TensorFlow."""
    return array_of(raw_ops._Categories(logits=logits, uniform=source.uniform(shape, float64)))
