"""What only a compiled kernel can get wrong: its use of memory, and of threads."""

from __future__ import annotations

import itertools
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

import numpy as np

import oprack
from oprack.pack import Array
from oprack.pack.runtime import DeclinedError
from oprack_kit.testing._audit import audit, has_strings
from oprack_kit.testing._calls import Trial
from oprack_kit.testing._compare import is_identical
from oprack_kit.testing._fences import fenced_copy, libc
from oprack_kit.testing._isolation import MismatchError, report, restart_clock
from oprack_kit.testing._leaks import check_leaks

_MARGIN = 256
_FILLS = (0xA5, 0x5A)  # They differ in every bit, so an element that is not written cannot match in both runs.
_M_PERTURB = -6
_THREADED_RUNS = 4

tried: set[tuple[Any, ...]] = set()  # What the slower checks have seen of the present op.


def check_kernel(trial: Trial, is_large: bool, timeout: float) -> None:
    """Run all these checks on one call. Those of a stateful op cannot be repeated, so it gets none."""
    if trial.plan.op.stateful or trial.has_handles or oprack.resource in trial.plan.output_dtypes:
        return
    if not trial.error:
        contested = audit(trial, is_large)
        # Values that a kernel declines leave no outputs to look at, and a race would pass for unwritten ones.
        with suppress(DeclinedError), _threads(1) if contested else nullcontext():
            check_memory(trial)
        if is_large:
            check_threads(trial, contested, timeout / 3 if _is_first(trial.kernel, contested) else 0)
    if _is_first(trial.kernel, bool(trial.error), is_large, all(x.shape.num_elements() for x in trial.inputs)):
        check_leaks(trial)


def _is_first(*key: Any) -> bool:
    is_first = key not in tried
    tried.add(key)
    return is_first


def check_memory(trial: Trial) -> None:
    """Run the kernel again on fenced buffers, which hold different rubbish each time."""
    plan, native = trial.plan, trial.runner.native
    if None in plan.output_specs or has_strings(trial):
        runs = [_run_with_dirty_heap(trial, fill) for fill in _FILLS]
    else:
        inputs = [fenced_copy(np.asarray(tensor)) for tensor in trial.inputs]
        runs = [_run_fenced(trial, inputs, fill) for fill in _FILLS]
        output = runs[0][0] if runs[0] else None
        for index, array in enumerate(inputs):
            if native.kernel.may_alias and output is not None and plan.input_specs[index] is plan.output_specs[0]:
                shared = array.copy()
                others = [np.empty_like(other) for other in runs[0][1:]]
                native.run_on([*inputs[:index], shared, *inputs[index + 1 :], shared, *others])
                if is_identical(output, runs[1][0]) and not is_identical(shared, output):
                    name = trial.input_names[index]
                    raise MismatchError(f"{trial.kernel} says OPRACK_MAY_ALIAS, but is wrong in place on {name}")
    for name, first, second in zip(trial.output_names, *runs):
        if not is_identical(first, second):
            raise MismatchError(f"{trial.kernel} does not write all of {name}, or reads it before writing")


def check_threads(trial: Trial, contested: str, seconds: float) -> None:
    """Compare runs on several threads with one on a single thread. Where there is a suspicion, keep trying."""
    with _threads(1):
        alone = Trial(trial.op, trial.arguments, trial.kernel)
    with _threads(4):
        together = Trial(trial.op, trial.arguments, trial.kernel)
        if error := alone.error or together.error:
            raise error
        deadline, outputs = time.process_time() + (seconds if contested else 0), together.outputs
        for runs in itertools.count(1):
            for name, one, many in zip(trial.output_names, alone.outputs, outputs):
                if not is_identical(np.asarray(one), np.asarray(many)):
                    cause = (
                        f"; it has a race, in which two tasks write the same bytes of {contested}" if contested else ""
                    )
                    raise MismatchError(
                        f"{trial.kernel} gives different bits in {name} with 1 thread and with 4{cause}"
                    )
            if runs >= _THREADED_RUNS and time.process_time() > deadline:
                break
            restart_clock()
            outputs = _listed(trial, together.runner(*together.inputs))
    if contested:
        report(f"two tasks of {trial.kernel} write the same bytes of {contested}: a race, but for locks or atomics")


def _listed(trial: Trial, result: Any) -> Sequence[oprack.Tensor]:
    return [result] if trial.plan.op.signature.has_one_output else result


def _run_fenced(trial: Trial, inputs: Sequence[Array], fill: int) -> list[Array]:
    models = [np.asarray(tensor) for tensor in trial.outputs]
    blocks = [np.full(model.nbytes + 2 * _MARGIN, fill, np.uint8) for model in models]
    outputs: list[Array] = [np.ndarray(m.shape, m.dtype, block, _MARGIN) for m, block in zip(models, blocks)]
    trial.runner.native.run_on([*inputs, *outputs])
    for name, block in zip(trial.output_names, blocks):
        if (block[:_MARGIN] != fill).any() or (block[-_MARGIN:] != fill).any():
            raise MismatchError(f"{trial.kernel} writes outside {name}")
    return outputs


def _run_with_dirty_heap(trial: Trial, fill: int) -> list[Array]:
    """The host allocates these outputs. Only glibc can be asked to fill what it hands out."""
    mallopt = getattr(libc(), "mallopt", lambda option, value: None)
    mallopt(_M_PERTURB, fill)
    try:
        result = trial.runner(*trial.inputs)
    finally:
        mallopt(_M_PERTURB, 0)
    return [np.asarray(tensor) for tensor in _listed(trial, result)]


@contextmanager
def _threads(count: int) -> Iterator[None]:
    threading = oprack.config.threading
    before = threading.get_intra_op_parallelism_threads()
    threading.set_intra_op_parallelism_threads(count)
    try:
        yield
    finally:
        threading.set_intra_op_parallelism_threads(before)
