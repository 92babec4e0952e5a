"""Holds each kernel's results against what a sample expects, and against the other kernels."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

import oprack
from oprack import errors
from oprack_kit.testing import _native
from oprack_kit.testing._calls import HANDLES, Trial, require_clean, trials
from oprack_kit.testing._compare import as_expected, is_inexact, magnitude, require_close, tolerance, widened
from oprack_kit.testing._isolation import MismatchError
from oprack_kit.testing._samples import Options


def run_kernels(op: str, arguments: Mapping[str, Any], options: Options, is_large: bool = False) -> list[Trial]:
    """Run every kernel, and see that they agree: in their values, or in refusing the call."""
    runs = list(trials(op, arguments))
    first = runs[0]
    for trial in runs:
        if trial.error:
            require_clean(op, trial.error)
        if hasattr(trial.runner, "native"):
            _native.check_kernel(trial, is_large, options.timeout)
        kinds = [getattr(each.error, "error_code", None) for each in (trial, first)]
        if kinds[0] != kinds[1] and errors.RESOURCE_EXHAUSTED not in kinds:
            outcomes = [f"{each.kernel} gives {each.error or 'a result'!r}" for each in (trial, first)]
            raise MismatchError(", but ".join(outcomes))
        if trial is not first and kinds == [None, None] and not first.plan.op.stateful:
            names = [str(each.kernel) for each in (trial, first)]
            if names[0] == names[1]:
                names = [f"{each.kernel} {getattr(each.kernel, 'name', '')}" for each in (trial, first)]
            require_alike(f"from {names[0]}, against {names[1]}", trial.outputs, first, options)
    return runs


def require_alike(how: str, outputs: Any, model: Trial, options: Options, slack: float = 1) -> None:
    for name, tensor, wanted in zip(model.output_names, outputs, model.outputs):
        if tensor.dtype in HANDLES:
            continue
        actual, expected, rtol, atol = np.asarray(tensor), np.asarray(wanted), 0.0, 0.0
        if is_inexact(tensor.dtype):
            if tensor.dtype.is_complex and not wanted.dtype.is_complex and actual.shape == expected.shape:
                actual = np.where(np.isfinite(widened(expected)), actual, widened(expected))  # As in sqrt(-1).
            if tensor.dtype.real_dtype.size < wanted.dtype.real_dtype.size or tensor.dtype is oprack.bfloat16:
                expected = expected.astype(actual.dtype)
            rtol = max(slack * tolerance(tensor.dtype, wanted.dtype), options.rtol or 0)
            atol = max(rtol * magnitude(expected), options.atol or 0, tolerance(tensor.dtype) * 1e-2)
        require_close(f"{name} {how}", actual, expected, rtol, atol)


def require_expected(trial: Trial, expected: tuple[Any, ...], options: Options) -> None:
    places, flat = trial.plan.output_places, []
    if len(expected) != len(places):
        raise MismatchError(f"{len(expected)} values are expected, but the op has {len(places)} outputs")
    for place, value in zip(places, expected):
        count = place.stop - place.start if isinstance(place, slice) else 1
        flat += [value] * count if isinstance(place, int) or value is ... else list(value)
    if len(flat) != len(trial.outputs):
        raise MismatchError(f"{len(flat)} tensors are expected, but the op gave {len(trial.outputs)}")
    for name, tensor, value in zip(trial.output_names, trial.outputs, flat):
        if callable(value):
            if not np.all(value(np.asarray(tensor))):
                raise MismatchError(f"{name} from {trial.kernel} is not as expected: {tensor}")
        elif value is not ...:
            array = as_expected(value, tensor.dtype)
            rtol = tolerance(tensor.dtype) if options.rtol is None else options.rtol
            atol = rtol and is_inexact(tensor.dtype) and rtol * min(1, magnitude(array) or 1)
            atol = atol if options.atol is None else options.atol
            require_close(f"{name} from {trial.kernel}", np.asarray(tensor), array, rtol, atol)
