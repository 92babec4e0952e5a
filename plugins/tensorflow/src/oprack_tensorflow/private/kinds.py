"""Classes that Keras derives from, or tests for."""

from __future__ import annotations

from typing import Any

import oprack
from oprack.pack import structure
from oprack_tensorflow.modules import private


@private("__internal__.types.Tensor")
class TensorLike:
    """The base of other libraries' classes that `is_tensor` accepts."""

    is_tensor_like = True


class _ByTest(type):
    """The class of classes whose instances are whatever passes their `includes`."""

    includes: Any

    def __instancecheck__(cls, value: object) -> bool:
        return bool(cls.includes(value))


@private("__internal__.EagerTensor")
@private("python.framework.ops.EagerTensor")
class EagerTensor(metaclass=_ByTest):
    @staticmethod
    def includes(value: object) -> bool:
        return type(value) is oprack.Tensor


@private("__internal__.CompositeTensor")
class CompositeTensor(metaclass=_ByTest):
    includes = staticmethod(structure.is_composite)


@private("types.experimental.GenericFunction")
@private("types.experimental.PolymorphicFunction")
class PolymorphicFunction(metaclass=_ByTest):
    @staticmethod
    def includes(value: object) -> bool:
        from oprack_graph.tracing import Function

        return isinstance(value, Function)


@private("python.trackable.data_structures.ListWrapper")
class ListWrapper(list[Any]):
    """TensorFlow wraps the lists of a module, and oprack does not, so there are none of these."""


@private("python.trackable.data_structures._DictWrapper")
class DictWrapper(dict[Any, Any]):
    """Like `ListWrapper`."""


@private("distribute.TPUStrategy")
class TPUStrategy:
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise ValueError("oprack, which stands in for TensorFlow here, has no TPUs")


@private("compat.v1.Dimension")
class Dimension:
    """Makes what `TensorShape.dims` holds: an int that has a `value`, or None."""

    def __new__(cls, value: int | None) -> Any:
        return (oprack.TensorShape([value]).dims or [None])[0]


@private("python.framework.type_spec_registry.get_name")
def name_of_spec(kind: type) -> str:
    return f"tf.{kind.__name__}"


@private("python.framework.type_spec_registry.lookup")
def spec_named(name: str) -> type:
    return structure.spec_class_named(name.removeprefix("tf."))


@private("experimental.dtensor.UNSHARDED")
class Unsharded:
    """Keras imports this name's module, and uses it only for `keras.distribution`, which TensorFlow lacks too."""


@private("experimental.RowPartition")
class RowPartition:
    """The part of this class with which Keras finds the rows of a sparse tensor."""

    def __init__(self, rows: Any) -> None:
        self._rows = rows

    @classmethod
    def from_value_rowids(cls, value_rowids: Any, nrows: Any = None) -> RowPartition:
        return cls(oprack.RaggedTensor.from_value_rowids(value_rowids, value_rowids, nrows))

    def row_splits(self) -> Any:
        return self._rows.row_splits
