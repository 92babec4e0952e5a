"""What elementwise functions do with ragged tensors: they work on the flat values, after broadcasting."""

from collections.abc import Sequence
from typing import Any

from oprack.pack.api import Like, Name, overload
from oprack.pack.staging import signature_of
from oprack_sparse.api._calls import Dense, leading
from oprack_sparse.api._vectors import axis_from_front
from oprack_sparse.api.layout.gathering import true_coordinates
from oprack_sparse.api.ragged._base import elementwise, rows_of
from oprack_sparse.api.ragged.tensor import RaggedTensor, wrap


def _names(**by_namespaces: str) -> list[str]:
    """Spell out names. A keyword such as `top_math` lists functions that are both `oprack.f` and `oprack.math.f`."""
    return [
        name if namespace == "top" else f"{namespace.replace('special', 'math.special')}.{name}"
        for namespaces, names in by_namespaces.items()
        for namespace in namespaces.split("_")
        for name in names.split()
    ]


_UNARY = _names(
    top="clip_by_value identity ones_like stop_gradient zeros_like bitcast",
    top_math="abs acos acosh asin asinh atan atanh cos cosh exp floor logical_not negative round sign sin sinh sqrt"
    " square tan",
    top_math_nn="sigmoid tanh",
    top_dtypes="cast saturate_cast",
    top_strings="as_string",
    math="angle ceil conj digamma erf erfc erfcinv erfinv expm1 imag is_finite is_inf is_nan lgamma log log1p"
    " log_sigmoid ndtri real reciprocal reciprocal_no_nan rint rsqrt",
    math_nn="softplus softsign",
    math_special="bessel_i0 bessel_i0e bessel_i1 bessel_i1e",
    special="bessel_j0 bessel_j1 bessel_k0 bessel_k0e bessel_k1 bessel_k1e bessel_y0 bessel_y1 dawsn expint fresnel_cos"
    " fresnel_sin spence",
    nn="elu gelu leaky_relu relu relu6 selu silu swish",
    bitwise="invert",
    debugging="check_numerics",
    image="adjust_brightness adjust_gamma convert_image_dtype random_brightness stateless_random_brightness",
    io="decode_base64 decode_compressed encode_base64",
    strings="length lower regex_full_match regex_replace strip substr to_hash_bucket to_hash_bucket_fast"
    " to_hash_bucket_strong to_number unicode_script unicode_transcode upper",
)
_BINARY = _names(
    top="realdiv truncatediv truncatemod",
    top_math="add atan2 divide equal greater greater_equal less less_equal logical_and logical_or maximum minimum"
    " multiply not_equal pow scalar_mul subtract truediv",
    top_dtypes="complex",
    math="divide_no_nan floordiv floormod logical_xor mod multiply_no_nan nextafter squared_difference xdivy xlog1py"
    " xlogy zeta",
    bitwise="bitwise_and bitwise_or bitwise_xor left_shift right_shift",
    nn="sigmoid_cross_entropy_with_logits",
)
_ASSERTIONS = _names(
    top_debugging="assert_equal assert_greater assert_less",
    debugging="assert_greater_equal assert_less_equal assert_near assert_none_equal",
)


@overload("RaggedTensor", *_UNARY)
def unary(dense: Dense, /, *args: Any, **kwargs: Any) -> Any:
    (x,), function = leading(dense, 1, args, kwargs)
    if not isinstance(x, RaggedTensor):
        return NotImplemented
    return x.with_flat_values(function(x.flat_values))


@overload("RaggedTensor", *_BINARY)
def binary(dense: Dense, /, *args: Any, **kwargs: Any) -> Any:
    operands, function = leading(dense, 2, args, kwargs)
    return wrap(elementwise(function, operands))


@overload("RaggedTensor", *_ASSERTIONS)
def assertion(dense: Dense, /, *args: Any, **kwargs: Any) -> Any:
    operands, function = leading(dense, 2, args, kwargs)
    return elementwise(function, operands).flat


@overload("RaggedTensor", "add_n", "math.add_n")
def add_n(dense: Dense, inputs: Sequence[Like], name: Name = None) -> Any:
    return wrap(elementwise(lambda *flats: dense(list(flats)), inputs))


@overload("RaggedTensor", "nn.batch_normalization")
def batch_normalization(
    dense: Dense,
    x: Like,
    mean: Like,
    variance: Like,
    offset: Like,
    scale: Like,
    variance_epsilon: Like,
    name: Name = None,
) -> Any:
    operands = [x, mean, variance, 0 if offset is None else offset, 1 if scale is None else scale, variance_epsilon]
    return wrap(elementwise(dense, operands))


@overload("RaggedTensor", "where")
def where(dense: Dense, condition: Like, x: Like = None, y: Like = None, name: Name = None) -> Any:
    if (x is None) != (y is None):
        raise ValueError("where needs both x and y, or neither")
    if x is None:
        return true_coordinates(rows_of(condition))
    return wrap(elementwise(lambda x, y, condition: dense(condition, x, y), [x, y, rows_of(condition)]))


@overload("RaggedTensor", "nn.dropout", "nn.experimental.stateless_dropout")
def dropout(dense: Dense, /, *args: Any, **kwargs: Any) -> Any:
    if signature_of(dense).bind(*args, **kwargs).arguments.get("noise_shape") is not None:
        raise ValueError("dropout takes no noise_shape for a ragged tensor")
    return unary(dense, *args, **kwargs)


@overload("RaggedTensor", "one_hot")
def one_hot(
    dense: Dense,
    indices: Like,
    depth: Like,
    on_value: Like = None,
    off_value: Like = None,
    axis: int | None = None,
    dtype: Any = None,
    name: Name = None,
) -> Any:
    rows = rows_of(indices)
    if axis is not None and axis != -1:
        axis = axis_from_front(axis, rows.rank + 1) - rows.depth
        if axis < 1:
            raise ValueError("the new axis of one_hot must come after every ragged one")
    return wrap(rows.with_flat(dense(rows.flat, depth, on_value, off_value, axis, dtype)))
