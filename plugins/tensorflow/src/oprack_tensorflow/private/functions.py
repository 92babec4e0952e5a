"""Private and experimental functions, written over the public API."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

import oprack
from oprack import Tensor, raw_ops
from oprack.pack.api import Like, Name
from oprack_tensorflow.modules import private


@private("__internal__.smart_cond.smart_cond")
@private("python.framework.smart_cond.smart_cond")
def smart_cond(pred: Like, true_fn: Callable[[], Any], false_fn: Callable[[], Any], name: Name = None) -> Any:
    """Call only the branch that is taken, if tracing knows which."""
    known = oprack.get_static_value(pred) if oprack.is_tensor(pred) else pred
    if known is None:
        return oprack.cond(pred, true_fn, false_fn)
    return true_fn() if known else false_fn()


@private("__internal__.tf2.enabled")
def is_version_2() -> bool:
    return True


@private("__internal__.eager_context.eager_mode")
@private("python.eager.context.eager_mode")
def eager_mode() -> AbstractContextManager[None]:
    return oprack.init_scope()


@private("python.eager.context.async_wait")
def async_wait() -> None:
    """Every op has finished when it returns."""


@private("python.eager.context.context")
class Context:
    def clear_kernel_cache(self) -> None:
        """Plans hold no state, and their number is bounded."""


@private("python.framework.config.is_op_determinism_enabled")
def is_op_determinism_enabled() -> bool:
    """Keras asks only to decide on `jit_compile`, which changes nothing here."""
    return False


@private("compiler.tf2xla.python.xla.dynamic_update_slice")
def dynamic_update_slice(input: Like, update: Like, indices: Like, name: Name = None) -> Tensor:
    return raw_ops.XlaDynamicUpdateSlice(input=input, update=update, indices=indices)


@private("experimental.numpy.finfo")
def finfo(dtype: Any) -> Any:
    import ml_dtypes  # Keras requires it, and it knows bfloat16.

    return ml_dtypes.finfo(oprack.as_dtype(dtype).numpy)  # type: ignore[no-untyped-call]


@private("experimental.numpy.select")
def select(condlist: Sequence[Like], choicelist: Sequence[Like], default: Like = 0) -> Tensor:
    if len(condlist) != len(choicelist) or not len(condlist):
        raise ValueError(f"select needs as many choices as conditions, not {len(choicelist)} and {len(condlist)}")
    choices = [oprack.convert_to_tensor(choice) for choice in choicelist]
    default = default if type(default) in (bool, int, float) else oprack.convert_to_tensor(default)
    types = [x.dtype.numpy if isinstance(x, Tensor) else x for x in (*choices, default)]
    dtype = oprack.as_dtype(np.result_type(*types))
    result: Tensor = oprack.cast(default if isinstance(default, Tensor) else np.asarray(default), dtype)
    for condition, choice in reversed([*zip(condlist, choices)]):
        result = oprack.where(oprack.cast(condition, oprack.bool), oprack.cast(choice, dtype), result)
    return result
