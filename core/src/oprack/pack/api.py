"""For writing API functions, such as `oprack.math.top_k`, in any pack. docs/packs.md has an example.

Such a function runs eagerly and while tracing, so the helpers for sizes and axes give Python numbers where those are
known, and tensors where they are not.
"""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import numpy as np

from oprack import DType, Tensor, TensorShape, convert_to_tensor, raw_ops
from oprack._ops import cast
from oprack._registry.overloads import overload
from oprack._values.convert import first_operand, is_python, like
from oprack._values.overloader import Overloader
from oprack.errors import InvalidArgumentError
from oprack.pack import export, normalize_axis
from oprack.pack.runtime import SymbolicTensor

__all__ = [
    "DTypeLike", "Like", "Name", "Overloader", "Size", "all_axes", "cast", "common", "constant_axis", "flat",
    "indices_below", "known", "overload", "public", "rank_of", "size_along", "sizes", "swapped_with_last", "with_shape",
]  # fmt: skip

Like: TypeAlias = Any  # Whatever `convert_to_tensor` takes: a tensor, a variable, an array, or Python values.
DTypeLike: TypeAlias = Any  # Whatever `as_dtype` takes.
Name: TypeAlias = str | None  # A name for the node in a graph, which is accepted and has no effect.
Size: TypeAlias = Any  # An int where it is known, and an int32 scalar tensor where it is not.

_PLAIN = frozenset([Tensor, int, float])
_Named = TypeVar("_Named", bound=Callable[..., Any])


def public(*namespaces: str) -> Callable[[_Named], _Named]:
    """Export a function or class under its own name in each namespace, where "" (the default) is `oprack` itself.

    A trailing underscore, as in `range_`, is dropped. For a second name, add `@export("math.other")`.
    """

    def register(value: _Named) -> _Named:
        name = value.__name__ = value.__qualname__ = value.__name__.removesuffix("_")
        for namespace in namespaces or [""]:
            export(f"{namespace}.{name}".lstrip("."))(value)
        return value

    return register


def common(*values: Like, dtype_hint: DType | None = None) -> list[Tensor]:
    """Convert arguments that should share a type.

    The first tensor decides it, or else the first array, or else `dtype_hint`, or else the widest kind of Python
    number. A value that does not fit keeps its own type, for the op to refuse.
    """
    if values and type(values[0]) is Tensor and _PLAIN.issuperset(map(type, values)):
        try:
            return [value if type(value) is Tensor else like(value, values[0].dtype) for value in values]
        except InvalidArgumentError:
            pass
    items = [v if is_python(v) and first_operand(v) is None else _unless_array(v) for v in values]
    typed = [item for item in items if isinstance(item, Tensor)] or [item for item in items if not is_python(item)]
    if typed:
        dtype_hint = typed[0].dtype if isinstance(typed[0], Tensor) else _type_of(typed[0])
    elif dtype_hint is None:
        dtypes = (convert_to_tensor(item).dtype for item in items)
        dtype_hint = max(dtypes, key=lambda dtype: (dtype.is_complex, dtype.is_floating, dtype.size), default=None)
    return [item if isinstance(item, Tensor) else convert_to_tensor(item, dtype_hint=dtype_hint) for item in items]


def _unless_array(value: Like) -> Like:
    return value if isinstance(value, np.ndarray | np.generic) else convert_to_tensor(value)


def _type_of(array: Like) -> DType:
    return convert_to_tensor(array if array.dtype.kind == "O" else np.empty(0, array.dtype)).dtype


def known(value: Like) -> Any:
    """Return a small argument as Python numbers, or None if it has no value until its graph runs."""
    if value is None or type(value) in (int, bool):
        return value
    tensor = convert_to_tensor(value)
    array = tensor.known_value() if isinstance(tensor, SymbolicTensor) else np.asarray(tensor)
    return None if array is None else array.tolist()


def with_shape(x: Tensor, shape: Any) -> Tensor:
    """Tell a traced tensor what is proven of its shape, and return it. The shape, or a size in it, may be a tensor."""
    if not isinstance(x, SymbolicTensor):
        return x
    if not isinstance(shape, TensorShape):
        shape = list(map(known, shape)) if isinstance(shape, list | tuple) else known(shape)
    if x.shape.is_compatible_with(shape):
        x.expect_shape(None if TensorShape(shape).rank is None else tuple(TensorShape(shape)))
    return x


def rank_of(x: Tensor, caller: str) -> int:
    """Return the rank, or raise `ValueError` in the name of the function that cannot do without it."""
    if x.shape.rank is None:
        raise ValueError(f"{caller} needs to know its input's rank; give it with a TensorSpec, or with `set_shape`")
    return x.shape.rank


def sizes(x: Tensor, caller: str) -> list[Size]:
    """Return the size of each axis. The rank must be known."""
    if rank_of(x, caller) == 0 or x.shape.is_fully_defined():
        return list(x.shape)
    shape = raw_ops.Shape(input=x)
    return [shape[axis] if size is None else size for axis, size in enumerate(x.shape)]


def size_along(x: Tensor, axis: int) -> Size:
    """Return the size of one axis."""
    size = x.shape[axis]
    return raw_ops.Shape(input=x)[axis] if size is None else size


def constant_axis(axis: Like, rank: int) -> int:
    """Count a constant axis from the front."""
    value = known(axis)
    if not isinstance(value, int):
        raise InvalidArgumentError(f"axis must be one constant integer, not {axis!r}")
    return normalize_axis(value, rank)


def all_axes(x: Tensor) -> Like:
    """Return 0, 1 and so on for each axis, even if the rank is unknown."""
    return indices_below(raw_ops.Rank(input=x)) if x.shape.rank is None else np.arange(x.shape.rank, dtype=np.int32)


def indices_below(limit: Like) -> Tensor:
    """Return 0, 1 and so on up to `limit`."""
    return with_shape(raw_ops.Range(start=0, limit=limit, delta=1), [None])


def flat(x: Like) -> Tensor:
    """Return the elements as a vector."""
    return raw_ops.Reshape(tensor=x, shape=[-1])


def swapped_with_last(x: Tensor, axis: Like) -> Tensor:
    """Exchange an axis and the last, for the ops that work only on that. Doing it again undoes it."""
    if axis is None or (type(axis) is int and axis == -1):
        return x
    if x.shape.rank is None or known(axis) is None:
        axes = convert_to_tensor(all_axes(x))
        places = [[axes[axis]], [axes[-1]]]
        return raw_ops.Transpose(
            x=x, perm=raw_ops.TensorScatterUpdate(tensor=axes, indices=places, updates=[axes[-1], axes[axis]])
        )
    order, axis = list(range(x.shape.rank)), constant_axis(axis, x.shape.rank)
    order[axis], order[-1] = order[-1], order[axis]
    return x if order[-1] == len(order) - 1 else raw_ops.Transpose(x=x, perm=order)
