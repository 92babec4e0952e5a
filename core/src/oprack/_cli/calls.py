"""Calls that are spelt on a command line."""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from oprack import errors, raw_ops
from oprack._dispatch.call import Call
from oprack._dispatch.interceptors import Interceptor
from oprack._dispatch.plan import Plan
from oprack._values import dtypes
from oprack._values.tensor import Tensor, adopt


def plan_call(op: str, arguments: Mapping[str, Any]) -> tuple[Plan, Sequence[Tensor]]:
    """Return the plan and the flat inputs that these `raw_ops` keywords lead to, without running a kernel."""
    try:
        with _Catcher():
            getattr(raw_ops, op)(**arguments)
    except _CaughtError as caught:
        return caught.args
    except TypeError as error:
        raise errors.InvalidArgumentError(str(error)) from None
    raise errors.InternalError(f"{op} ran unobserved")


class _CaughtError(Exception):
    pass


class _Catcher(Interceptor):
    """Stops a call once it has a plan."""

    def intercept(self, call: Call, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        raise _CaughtError(call, inputs)


def parse_argument(argument: str) -> tuple[str, Any]:
    """Read `T=float32`, `x=float32[2,3]`, `values=float32[2]+float32[3]`, `axis=[0]` or `padding=SAME`."""
    name, equals, text = argument.partition("=")
    if not equals:
        raise errors.InvalidArgumentError(f"expected NAME=VALUE, not {argument!r}")
    tensors = [_parse_tensor(part) for part in text.split("+")]
    if all(tensor is not None for tensor in tensors):
        return name, tensors if len(tensors) > 1 else tensors[0]
    try:
        return name, dtypes.named(text) or ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return name, text


def _parse_tensor(text: str) -> Tensor | None:
    match = re.fullmatch(r"(\w+)\[([\d, ]*)\]", text, re.A)
    dtype = match and dtypes.named(match[1])
    if not match or not dtype:
        return None
    try:
        return adopt(np.zeros([int(size) for size in re.findall(r"\d+", match[2])], dtype.numpy), dtype)
    except (MemoryError, ValueError):
        raise errors.ResourceExhaustedError(f"{text} does not fit in memory") from None
