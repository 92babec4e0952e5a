"""`check_rewrite`: a rule's results against those of the same calls made one by one."""

from __future__ import annotations

import warnings
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import oprack
from oprack import Tensor, errors
from oprack.pack import provided
from oprack.pack.process import raise_if_signal
from oprack.pack.runtime import Call, Interceptor
from oprack_kit.testing._compare import is_inexact, magnitude, require_close, tolerance, widened
from oprack_kit.testing._isolation import MismatchError, Steps, isolated, settings
from oprack_kit.testing._near_misses import Recording, near_misses, record

_TIMEOUT = 20.0
_ROUNDING_MARGIN = 16  # How much less accurate than the separate calls a rule may be, where those lose digits.


def check_rewrite(
    rule: str, function: Callable[..., Any], /, *arguments: Any, rtol: float | None = None, near_misses: int = 200
) -> Callable[[], None]:
    """Return a test of a rewrite rule. Assign it to a name that starts with `test_`.

    The rule must apply to `function(*arguments)`, and keep its results. It must also keep those of up to
    `near_misses` graphs that differ in one thing, by leaving them alone or by rewriting them correctly.
    `rtol` replaces the tolerance that suits the dtype.
    """

    def test() -> None:
        __tracebackhide__ = True
        provided("rewrite", rule)
        whole = record(function, [oprack.constant(argument) for argument in arguments])
        failures = isolated(lambda steps: _Checker(rule, rtol).run(whole, near_misses, steps))
        if failures:
            raise AssertionError("\n  ".join([f"the rewrite rule {rule!r} fails its check:", *failures]))

    return test


class _Observer(Interceptor):
    only_observes = True

    def __init__(self) -> None:
        self.calls: list[str] = []

    def intercept(self, call: Call, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        self.calls.append(f"{call.op.name} {call.attrs} {[x.shape for x in inputs]}")
        return self.proceed(call, inputs)


@dataclass
class _Checker:
    rule: str
    rtol: float | None

    def run(self, whole: Recording, count: int, steps: Steps) -> None:
        rng = np.random.default_rng([zlib.crc32(self.rule.encode()), settings.seed])
        with np.errstate(all="ignore"):
            with steps.step("the example", _TIMEOUT):
                self.compare(whole, whole.run(*whole.given), may_excuse=False)
                with oprack.graph.without_rewrites(self.rule):
                    without = _calls_of(whole)
                if _calls_of(whole) == without:
                    raise MismatchError("the rule does not apply to it, or its replacement was dropped")
            with steps.step("the example with unknown sizes", _TIMEOUT):
                self.compare(whole, whole.run(*whole.given), has_sizes=False)
            variants = list(near_misses(whole, rng))
            for index in rng.permutation(len(variants)):
                label, variant = variants[index]
                with steps.step(label, _TIMEOUT):
                    if count > 0 and (expected := _attempt(variant)) is not None:
                        count -= 1
                        self.compare(variant, expected)

    def compare(
        self, recording: Recording, expected: list[Tensor], has_sizes: bool = True, may_excuse: bool = True
    ) -> None:
        """A difference that remains without the rule is another's fault."""
        try:
            self.require_right(recording, expected, has_sizes)
        except (MismatchError, errors.OpError) as error:
            raise_if_signal(error)
            try:
                if may_excuse:
                    with oprack.graph.without_rewrites(self.rule):
                        self.require_right(recording, expected, has_sizes)
            except (MismatchError, errors.OpError) as other:
                raise_if_signal(other)
                return
            raise

    def require_right(self, recording: Recording, expected: list[Tensor], has_sizes: bool) -> None:
        specs = [oprack.TensorSpec(x.shape if has_sizes else [None] * len(x.shape), x.dtype) for x in recording.given]
        with warnings.catch_warnings(record=True, action="always") as caught:
            results = _traced(recording, specs)(*recording.given)
        for warning in caught:
            if repr(self.rule) in str(warning.message):
                raise MismatchError(str(warning.message))
        for index, (result, wanted) in enumerate(zip(results, expected)):
            what, actual, plain = f"result {index}", np.asarray(result), np.asarray(wanted)
            if result.dtype is not wanted.dtype:
                raise MismatchError(f"{what} is {result.dtype}, not {wanted.dtype}")
            if not is_inexact(wanted.dtype) or actual.shape != plain.shape:
                require_close(what, actual, plain, 0, 0)
                continue
            # Another order of steps may turn an infinity into NaN, but neither into a number.
            actual, plain = (np.where(np.isfinite(x), x, np.nan) for x in map(widened, (actual, plain)))
            rtol = tolerance(wanted.dtype) if self.rtol is None else self.rtol
            try:
                require_close(what, actual, plain, rtol, rtol * magnitude(plain))
            except MismatchError:
                exact = _attempt(recording.in_double())
                lost = magnitude(widened(np.asarray(exact[index])) - plain) if exact and self.rtol != 0 else 0
                require_close(what, actual, plain, rtol, rtol * magnitude(plain) + _ROUNDING_MARGIN * lost)


def _attempt(recording: Recording) -> list[Tensor] | None:
    """Return the results of the calls made one by one, or None if an op refuses them."""
    try:
        return recording.run(*recording.given)
    except errors.OpError as error:
        raise_if_signal(error)
        return None


def _traced(recording: Recording, specs: Sequence[Any] | None = None) -> Any:
    return oprack.function(lambda *arguments: recording.run(*arguments), input_signature=specs, autograph=False)


def _calls_of(recording: Recording) -> list[str]:
    traced = _traced(recording)
    traced(*recording.given)
    with _Observer() as observer:
        traced(*recording.given)
    return observer.calls
