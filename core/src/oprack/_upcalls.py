"""All that a lower layer of the core asks of a higher one. `_wiring.py` binds these names when oprack is imported."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from oprack._autodiff.recipe import Recipe
    from oprack._dispatch.plan import Plan
    from oprack._registry.kernel import Kernel
    from oprack._values.dtypes import DType
    from oprack._values.tensor import Tensor

# For Tensor's operators: the other operand as a tensor, and `tensor[index]`. They find ops through `_ops.named`.
operand: Callable[[Any, DType], Tensor]
get_item: Callable[[Tensor, Any], Tensor]

# For `@op.kernel`: makes a `NumPyKernel`.
numpy_kernel: Callable[..., Kernel]

# For plans: how to differentiate one, and the features that decide which kernels can serve it.
recipe: Callable[[Plan, tuple[bool, ...]], Recipe]
cpu_features: Callable[[], frozenset[str]]
