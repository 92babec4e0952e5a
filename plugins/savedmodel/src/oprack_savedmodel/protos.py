"""TensorFlow's messages, for programs that handle them: tensors for a model server, and graphs."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

import oprack
from oprack import raw_ops
from oprack.pack import Array
from oprack.pack.api import DTypeLike, Like, public
from oprack_savedmodel.formats.schema import MESSAGES, Message, TensorProto

# The field that lists a type's values. All other integers are in `int_val`.
_LISTS = {
    **dict.fromkeys(("float16", "bfloat16"), "half_val"),
    **{name: f"{name}_val" for name in ("bool", "int64", "string", "uint32", "uint64")},
    **{"float32": "float_val", "float64": "double_val", "complex64": "scomplex_val", "complex128": "dcomplex_val"},
}


@public()
def make_tensor_proto(
    values: Like,
    dtype: DTypeLike = None,
    shape: Sequence[int] | None = None,
    verify_shape: bool = False,
    allow_broadcast: bool = False,
) -> Message:
    """Return a TensorProto of the values. If `shape` has room for more, the last value stands for the rest.

    With `verify_shape`, the values must have that very shape. With `allow_broadcast`, they must fill it or be a scalar.
    """
    if verify_shape and allow_broadcast:
        raise ValueError("verify_shape and allow_broadcast cannot both be set")
    if isinstance(values, MESSAGES["TensorProto"]):
        return values
    tensor = oprack.constant(values, dtype)
    array = np.asarray(tensor)
    sizes = array.shape if shape is None else tuple(map(int, shape))
    is_full = array.size == math.prod(sizes)
    if (verify_shape and array.shape != sizes) or (allow_broadcast and not is_full and array.shape not in ((), (1,))):
        raise TypeError(f"values of shape {list(array.shape)} do not have the shape {list(sizes)}")
    if array.size > math.prod(sizes) and array.ndim:
        raise ValueError(f"{array.size} values do not fit in the shape {list(sizes)}")
    if is_full and array.size > 1:
        return MESSAGES["TensorProto"].FromString(TensorProto.encode(array.reshape(sizes), tensor.dtype))
    field, flat = _LISTS.get(tensor.dtype.name, "int_val"), array.reshape(-1)
    flat = flat.view(np.uint16) if field == "half_val" else flat.view(flat.real.dtype) if "complex" in field else flat
    dims = [{"size": size} for size in sizes]
    return MESSAGES["TensorProto"](
        dtype=tensor.dtype.as_datatype_enum, tensor_shape={"dim": dims}, **{field: flat.tolist()}
    )


@public()
def make_ndarray(tensor: Message) -> Array:
    """Return the values of a TensorProto, ours or another library's, as a new array."""
    array: Array = TensorProto.decode(tensor)[0]
    return array.copy()


@public("io")
def write_graph(graph_or_graph_def: Any, logdir: str | os.PathLike[str], name: str, as_text: bool = True) -> str:
    """Write a `Graph` or a GraphDef to the file `name` in a folder, and return its path.

    The text form has numbers for types, and leaves out what running the graph does not need, such as debug records.
    """
    is_graph = isinstance(graph_or_graph_def, oprack.Graph)
    message = graph_or_graph_def.as_graph_def() if is_graph else graph_or_graph_def
    if as_text:
        from google.protobuf import text_format

        data = text_format.MessageToBytes(message)
    else:
        data = message.SerializeToString(deterministic=True)
    path: str = oprack.io.gfile.join(logdir, name)
    raw_ops.WriteFile(filename=os.fsencode(path), contents=data)
    return path
