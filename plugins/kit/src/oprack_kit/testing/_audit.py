"""Runs a C kernel with the checker in the host's place, to watch its state, scratch, tasks and attrs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import oprack
from oprack import Tensor
from oprack.pack import Array
from oprack.pack.runtime import adopt
from oprack_kit.testing._calls import Trial
from oprack_kit.testing._compare import is_identical
from oprack_kit.testing._fences import Fenced, fenced_copy
from oprack_kit.testing._isolation import MismatchError, crash_means, report

_FILLS = (0xA5, 0x5A)
_ALIGNMENT = 64


class Watched:
    """One plan of a kernel. Its tasks run one at a time, each as if on another of the workers."""

    workers = 4

    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self.state: Fenced | None = None
        self._scratch: dict[int, Fenced] = {}
        self._shared: dict[str, Array] = {}  # What tasks must not both write, while that is being watched.
        self._is_backwards = False
        self._worker: int | None = None  # That of the running task.
        self.has_tasks = False
        self.contested = ""  # What two tasks of one loop both changed.
        self._run: Any = trial.runner.native.kernel.audited(trial.plan, self)
        self.native = self._run.native

    def run(self, inputs: Sequence[Tensor], fill: int = _FILLS[0], is_backwards: bool = False) -> list[Array]:
        """Return the outputs. Scratch starts out filled with `fill`."""
        self._renew_scratch(fill)
        self._is_backwards = is_backwards
        result = self._run(*inputs)
        for worker, scratch in self._scratch.items():
            if scratch.was_overrun():
                raise MismatchError(f"{self._trial.kernel} writes outside {_scratch_name(worker)}")
        return [np.asarray(x) for x in ([result] if self._trial.plan.op.signature.has_one_output else result)]

    def look_for_contest(self) -> None:
        """Run once more, and see which bytes the first tasks of each loop change."""
        trial = self._trial
        self._renew_scratch(_FILLS[0])
        self._is_backwards = False
        self._shared = {_scratch_name(worker): scratch.bytes for worker, scratch in self._scratch.items()}
        if self.native.takes_addresses and None not in trial.plan.output_specs and not has_strings(trial):
            blocks = [np.full(np.asarray(tensor).nbytes, _FILLS[0], np.uint8) for tensor in trial.outputs]
            self._shared |= dict(zip(trial.output_names, blocks))
            self.native.run_on([*map(np.asarray, trial.inputs), *blocks])
        else:
            self._shared[""] = np.empty(0, np.uint8)  # The host allocates the outputs, out of our sight.
            self._run(*trial.inputs)
        self._shared = {}

    def _renew_scratch(self, fill: int) -> None:
        shared, own = self.native.scratch_sizes
        sizes = {-1: shared} | dict.fromkeys(range(self.workers), own) if shared or own else {}
        self._scratch = {worker: Fenced(size, _ALIGNMENT, fill=fill) for worker, size in sizes.items()}

    # What the kernel calls

    def allocate_state(self, size: int) -> Array | None:
        try:
            self.state = Fenced(size, _ALIGNMENT)
        except (OSError, OverflowError):
            return None
        return self.state.bytes

    def scratch(self, worker: int) -> Array:
        return self._scratch[min(worker, self.workers - 1)].bytes

    def missing_attr(self, name: str, kind: str) -> None:
        plan = self._trial.plan
        if name in plan.attrs or name in plan.derived:
            problem = f"reads the attr {name!r} as {kind or 'something'}, which it is not"
        else:
            problem = f"reads the attr {name!r}, which the op does not have"
        report(f"{self._trial.kernel} {problem}; to ask whether there is one, use oprack_find_attr")

    def parallel_for(self, count: int, grain: int, task: Callable[[int, int, int], None], stack: Array) -> None:
        starts, outer = range(0, count, grain), self._worker
        is_parallel = outer is None and len(starts) > 1
        self.has_tasks |= is_parallel
        regions = {**self._shared, "its local variables": stack} if self._shared and is_parallel else {}
        changed = {name: np.zeros(region.size, bool) for name, region in regions.items()}
        for number, start in enumerate(starts[::-1] if self._is_backwards and is_parallel else starts):
            # `| 0` copies without memcpy, which a sanitizer would stop on the stack.
            before = {name: region | 0 for name, region in regions.items() if number < self.workers}
            self._worker = worker = number % self.workers if outer is None else outer
            task(start, min(start + grain, count), worker)
            for name, old in before.items():
                change = regions[name] != old
                if (change & changed[name]).any():
                    self.contested = name
                changed[name] |= change
        self._worker = outer


def audit(trial: Trial, is_large: bool) -> str:
    """Check all that a watched plan can show. Returns what two tasks both wrote, which a lock may make right."""
    kernel, inputs = trial.kernel, trial.inputs
    with crash_means(f"{kernel} goes past the end of its state or its scratch"):
        watched = Watched(trial)
        prepared = watched.state and watched.state.bytes.copy()
        outputs = watched.run(inputs)
    if state := watched.state:
        if state.was_overrun():
            raise MismatchError(f"{kernel} writes outside its state")
        writes_state = f"{kernel} writes to its state in `run`, but threads share that; use scratch, or a resource"
        if not np.array_equal(state.bytes, np.asarray(prepared)):
            raise MismatchError(writes_state)
        state.set_writable(False)
        try:
            with crash_means(writes_state):
                watched.run(inputs)
        finally:
            state.set_writable(True)
    if any(watched.native.scratch_sizes):
        _require_same(trial, outputs, watched.run(inputs, _FILLS[1]), "reads scratch that it has not written")
    if watched.has_tasks:
        again = watched.run(inputs, is_backwards=True)
        _require_same(trial, outputs, again, "has a race: its tasks count on running in order")
    for at_start in (True, False):
        fenced = [
            x if x.dtype is oprack.string else adopt(fenced_copy(np.asarray(x), at_start), x.dtype) for x in inputs
        ]
        with crash_means(f"{kernel} reads {'before the start' if at_start else 'past the end'} of an input"):
            trial.runner(*fenced)
    if watched.has_tasks and is_large:
        watched.look_for_contest()
    return watched.contested


def has_strings(trial: Trial) -> bool:
    return oprack.string in (*trial.plan.input_dtypes, *trial.plan.output_dtypes)


def _require_same(trial: Trial, first: Sequence[Array], second: Sequence[Array], cause: str) -> None:
    for name, one, other in zip(trial.output_names, first, second):
        if not is_identical(one, other):
            raise MismatchError(f"{trial.kernel} {cause}, so {name} differs from run to run")


def _scratch_name(worker: int) -> str:
    return "its shared scratch" if worker < 0 else f"the scratch of worker {worker}"
