"""A scratch graph, which never runs: Keras calls a layer on its placeholders to learn the shapes of the outputs."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self

import oprack
from oprack import Tensor, TensorShape
from oprack.pack.process import ScopeVar
from oprack.pack.staging import stager
from oprack_tensorflow.modules import private

_current: ScopeVar[Callable[..., Tensor] | None] = ScopeVar("oprack_scratch_graph", None)


@private("__internal__.FuncGraph")
class FuncGraph:
    def __init__(self, name: str) -> None:
        self.name = name

    @contextmanager
    def as_default(self) -> Iterator[Self]:
        with stager().scratch(self.name) as make, _current.scoped(make):
            yield self


@private("compat.v1.placeholder")
def placeholder(dtype: Any, shape: Any = None, name: str | None = None) -> Tensor:
    if (make := _current.get()) is None:
        raise RuntimeError(
            "oprack, which stands in for TensorFlow here, does not build TensorFlow 1 graphs: a Session runs only "
            "imported ones; write a function with tf.function in place of placeholders"
        )
    shape = TensorShape(shape)
    return make(oprack.as_dtype(dtype), None if shape.rank is None else tuple(shape), name or "")


@private("compat.v1.sparse_placeholder")
def sparse_placeholder(dtype: Any, shape: Any = None, name: str | None = None) -> Any:
    spec = oprack.SparseTensorSpec(shape, dtype)
    return spec.from_components([placeholder(part.dtype, part.shape) for part in spec.component_specs])
