"""Binds `_upcalls.py` and `_ops.named`. The tape and the C host stay unloaded until they are asked for."""

from __future__ import annotations

from functools import cache, partial
from typing import TYPE_CHECKING

from oprack import _ops, _upcalls, raw_ops
from oprack._dispatch.numpy_kernel import NumPyKernel
from oprack._process import forks  # noqa: F401  # It must see every fork, from the first lazy import on.
from oprack._process.signals import defer_signals
from oprack._values.convert import like
from oprack._values.subscripts import get_item

if TYPE_CHECKING:
    from oprack._autodiff.recipe import Recipe


def _load_recipe() -> type[Recipe]:
    from oprack._autodiff.recipe import Recipe

    return Recipe


def _load_cpu_features() -> frozenset[str]:
    from oprack._native.cpu import cpu_features

    return cpu_features()


# Python's import machinery would take a handler's TimeoutError for a missing file.
_recipe_class = cache(partial(defer_signals, _load_recipe))

_ops.named = partial(getattr, raw_ops)
_upcalls.operand = like
_upcalls.get_item = get_item
_upcalls.numpy_kernel = NumPyKernel
_upcalls.recipe = lambda plan, wanted: _recipe_class()(plan, wanted)
_upcalls.cpu_features = cache(partial(defer_signals, _load_cpu_features))
