"""What Keras expects of TensorFlow's classes: some private members, and the names of the modules that they are in."""

from __future__ import annotations

from contextlib import suppress
from functools import cache
from operator import attrgetter
from typing import Any

import oprack
from oprack.pack.tracking import Trackable
from oprack_tensorflow.modules import private

# Keras tells these by `__module__`. Each is in the stand-in under that name too, so that pickles find it.
_HOMES = {
    "Tensor": "python.framework.tensor",
    "RaggedTensor": "python.ops.ragged.ragged_tensor",
    "SparseTensor": "python.framework.sparse_tensor",
    "distribute.DistributedDataset": "python.distribute.input_lib",
}


@private("python.data.ops.dataset_ops.DatasetV2")
class DatasetV2:
    """Keras tells a dataset by a base class of this name."""

    __module__ = "tensorflow.python.data.ops.dataset_ops"
    __slots__ = ()


def _add(name: str, **members: Any) -> None:
    with suppress(AttributeError):  # Its pack is not installed, so Keras never meets one.
        for member, value in members.items():
            setattr(attrgetter(name)(oprack), member, value)


@cache
def add_members() -> None:
    from oprack_graph.tracing import Function

    for name, home in _HOMES.items():
        _add(name, __module__=f"tensorflow.{home}")
    with suppress(AttributeError):
        oprack.data.Dataset.__bases__ += (DatasetV2,)
    for name in ("RaggedTensor", "SparseTensor", "IndexedSlices"):
        _add(name, _type_spec=property(oprack.type_spec_from_value))
    _add(
        "TypeSpec",
        _serialize=lambda spec: spec.serialize(),
        _deserialize=classmethod(lambda kind, state: kind.deserialize(state)),
    )
    _add("Variable", _unique_id=property(id), _shared_name=property(lambda v: v.name.removesuffix(":0")))
    for member, method in {"_list_all_concrete_functions": _all_traces, "_trackable_children": _children}.items():
        setattr(Function, member, method)


def _children(function: Any, save_type: str = "checkpoint", **kwargs: Any) -> dict[str, Any]:
    """Keras asks for a function's traces with this spelling, which no walk of ours uses."""
    if save_type == "saved_model":
        return {f"trace_{at}": trace for at, trace in enumerate(_all_traces(function))}
    return Trackable._trackable_children(function, save_type, **kwargs)


def _all_traces(function: Any) -> list[Any]:
    if function.input_signature is not None:
        function.get_concrete_function()
    return list(function.concrete_functions)
