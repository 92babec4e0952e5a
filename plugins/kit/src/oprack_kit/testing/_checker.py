"""`check_op`, and the order of its checks."""

from __future__ import annotations

import re
import warnings
import zlib
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import numpy as np

import oprack
from oprack import errors, raw_ops
from oprack.pack import COMPLEX, FLOATS
from oprack.pack.runtime import find_op, flatten, kernels_of
from oprack_kit.testing import _native, _variants
from oprack_kit.testing._agreement import require_alike, require_expected, run_kernels
from oprack_kit.testing._calls import Trial, require_clean, trials
from oprack_kit.testing._compare import is_inexact, tolerance, widened
from oprack_kit.testing._gradients import Gradients, off_the_real_axis
from oprack_kit.testing._isolation import MismatchError, Steps, isolated, settings
from oprack_kit.testing._samples import Options, Sample, resolve

_RETYPED_SAMPLES = 2  # Further samples seldom find more, in so many types.


class OpTest(Protocol):
    op: str
    samples: tuple[Sample, ...]

    def __call__(self) -> None: ...


def check_op(op: str, /, *samples: Sample, **options: Any) -> OpTest:
    """Return a test of all kernels and gradients of an op. Assign it to a name that starts with `test_`.

    These options may also be set for one sample, with `sample(...).options(...)`:

    reference: computes the outputs (several: a tuple; `...` skips one) from the arguments that it names, where a
        sample has no `gives`. Inputs come as arrays, and attrs as kernels get them, defaults included.
    rtol, atol: tolerances for values, in place of those that suit the dtype.
    gradient: the highest order to check: False, 1 or 2. By default 2, if the op has a gradient and no state.
    gradient_rtol: the tolerance for finite differences.
    wrt, of: the inputs and the outputs to differentiate; by default all float and complex ones.
    directions: by input, a function that keeps a random step valid: `{"input": lambda d: d + d.mT.conj()}`.
    dtypes: the types in which to rerun float samples; by default all float and complex ones. False for none.
    mutate: the arguments to resize and to spoil; by default all. False for none.
    timeout: the CPU seconds that one step may take.
    """
    if not samples or not all(isinstance(sample, Sample) for sample in samples):
        raise TypeError(f"check_op({op!r}, ...) takes one or more results of sample(...)")
    shared = Options(**options)

    def test() -> None:
        __tracebackhide__ = True
        # What loads before the fork is there for the next test too, and counts against no timeout.
        getattr(raw_ops, op)
        kernels_of(op)
        _is_available(oprack.bfloat16)
        failures = isolated(lambda steps: _Checker(op, steps).run(samples, shared))
        if failures:
            raise AssertionError("\n  ".join([f"{op} fails its check:", *failures]))

    result: Any = test
    result.op, result.samples = op, samples
    return result


class _Case(NamedTuple):
    """A sample that ran well."""

    label: str
    trial: Trial
    options: Options


class _Checker:
    def __init__(self, op: str, steps: Steps) -> None:
        self.op, self.steps = op, steps
        self.definition = find_op(op)
        self.rng = np.random.default_rng([zlib.crc32(op.encode()), settings.seed])

    def run(self, samples: tuple[Sample, ...], shared: Options) -> None:
        with warnings.catch_warnings(action="error", category=RuntimeWarning), np.errstate(all="ignore"):
            cases = []
            _native.tried.clear()
            for number, sample in enumerate(samples, 1):
                label, options = f"sample {number}", replace(shared, **sample._overrides)
                with self.steps.step(label, options.timeout):
                    self.require_known_names(options)
                    if sample.error:
                        self.check_refusal(sample.arguments, *sample.error)
                    else:
                        cases.append(_Case(label, self.check_sample(sample, options), options))
            pure = [case for case in cases if not case.trial.has_handles]
            self.check_gradients(pure)
            self.check_types(pure)
            self.steps.limit_memory()
            self.check_sizes(cases)
            self.check_mutations(cases)

    # Samples

    def require_known_names(self, options: Options) -> None:
        """A misspelt name would switch a check off."""
        signature = self.definition.signature
        inputs = [argument.name for argument in signature.inputs]
        for option, given, known in [
            ("wrt", options.wrt, inputs),
            ("of", options.of, [output.name for output in signature.outputs]),
            ("mutate", self.mutable(options), self.mutable(Options())),
        ]:
            if isinstance(given, str) or not set(given or ()) <= set(known):
                raise MismatchError(f"the option `{option}` must be a list of names from {known}, not {given!r}")

    def check_refusal(self, arguments: Mapping[str, Any], kind: Any, match: str) -> None:
        for trial in trials(self.op, arguments):
            if trial.error is None:
                raise MismatchError(f"{trial.kernel} gave a result, and no {getattr(kind, '__name__', kind)}")
            if not isinstance(trial.error, kind):
                raise trial.error
            if isinstance(trial.error, errors.OpError):
                require_clean(self.op, trial.error)
            if match not in str(trial.error) and not re.search(match, str(trial.error)):
                raise MismatchError(f"the message {str(trial.error)!r} does not match {match!r}")

    def check_sample(self, sample: Sample, options: Options) -> Trial:
        runs = run_kernels(self.op, sample.arguments, options)
        first, expected = runs[0], sample._expected
        if first.error:
            raise first.error
        if expected is None and options.reference:
            expected = first.apply(options.reference)
            expected = (expected,) if len(first.plan.output_places) == 1 else tuple(expected or ())
        if expected is not None:
            for trial in runs:
                require_expected(trial, expected, options)
        if not self.definition.stateful:
            result = getattr(raw_ops, self.op)(**resolve(self.op, _variants.strided(first)))
            require_alike("with strided inputs", flatten(result) if first.outputs else [], first, options)
        return first

    # Types

    def check_types(self, cases: list[_Case]) -> None:
        floats = [case for case in cases if case.options.dtypes and _variants.float_attrs(case.trial)]
        floats.sort(key=lambda case: not all(x.shape.num_elements() for x in case.trial.inputs))
        for number, (label, trial, options) in enumerate(floats):
            for attr in _variants.float_attrs(trial):
                old = trial.plan.attrs[attr]
                wanted = FLOATS | COMPLEX if options.dtypes is True else map(oprack.as_dtype, options.dtypes)  # type: ignore[arg-type]
                for dtype in wanted:
                    is_due = number < _RETYPED_SAMPLES or dtype is oprack.float32  # Most compiled kernels take that.
                    is_possible = dtype in self.definition.signature.allowed(attr) and _is_available(dtype)
                    if is_due and is_possible and dtype is not old and dtype.is_complex >= old.is_complex:
                        with self.steps.step(f"{label} with {attr}={dtype}", options.timeout):
                            self.check_type(trial, attr, dtype, options, number == 0)

    def check_type(self, trial: Trial, attr: str, dtype: oprack.DType, options: Options, differentiate: bool) -> None:
        """Both runs start from values that both types can hold, so that they fall on one side of each jump."""
        old = trial.plan.attrs[attr]
        model = Trial(self.op, _variants.retyped(trial, attr, old, via=dtype), trial.kernel)
        if model.error or model.is_declined or _has_overflowed(model, trial):
            return
        new = run_kernels(self.op, _variants.retyped(model, attr, dtype), options)[0]
        if new.error:
            others = [value for name, value in trial.plan.attrs.items() if name != attr]
            if any(isinstance(value, oprack.DType) and is_inexact(value) for value in others):
                return  # Two type attrs may have to match.
            raise new.error
        if not self.definition.stateful:
            slack = tolerance(dtype) / (tolerance(*(x.dtype for x in new.outputs)) or 1)
            require_alike(f"against {old}", new.outputs, model, options, max(slack, 1) * (1 + 4 * (dtype.size > 2)))
        if differentiate and options.gradient not in (False, 0):
            gradients = Gradients(new, options, self.rng)
            if gradients.exist:
                excuses = [errors.InvalidArgumentError] if dtype.size == 2 else []  # Its ops may lack the type.
                with suppress(*excuses):
                    gradients.backward([*gradients.point, *gradients.weights])

    # Gradients

    def check_gradients(self, cases: list[_Case]) -> None:
        proofs: list[bool] = []
        is_complex_due = True
        for label, trial, options in cases:
            if options.gradient in (False, 0):
                continue
            points = {}
            with self.steps.step(f"{label} in double precision", options.timeout):
                real = Gradients(_variants.in_double(trial), options, self.rng)
                if real.exist and all(tensor.shape.num_elements() for tensor in real.point):
                    points[label] = real
                    if is_complex_due and options.dtypes is True and (moved := off_the_real_axis(real)):
                        points[f"{label} made complex"], is_complex_due = moved, False
                elif real.exist:
                    real.backward([*real.point, *real.weights])
            for where, gradients in points.items():
                with self.steps.step(where, options.timeout):
                    proofs.append(True)  # A failure is reported once.
                    proofs[-1] = gradients.check(1)
                    gradients.require_traceable()
                    if options.gradient in (None, 2) or options.gradient is True:
                        gradients.check(2)
        if proofs and not any(proofs):
            self.steps.failures.append("no sample tests the gradient: add one with finite values, away from any kink")

    # Sizes and mistakes

    def check_sizes(self, cases: list[_Case]) -> None:
        """Resize each sample, in the type that has the most kernels."""
        has_rivals = len(kernels_of(self.op)) > 1 or any(k.language != "NumPy" for k in kernels_of(self.op))
        variants, large = [], []
        for case in cases:
            with self.steps.step(f"{case.label} as float32", case.options.timeout):
                case = self.in_single(case) if has_rivals else case
                names = self.mutable(case.options)
                variants += [(case, each) for each in _variants.resizings(case.trial, names)]
                large += [(case, each) for each in _variants.enlargements(case.trial, names) if has_rivals]
        self.try_variants(variants, settings.mutations // (2 if has_rivals else 4))
        self.try_variants(large, max(settings.mutations // 16, 1), is_large=True)

    def in_single(self, case: _Case) -> _Case:
        for attr in _variants.float_attrs(case.trial):
            if case.trial.plan.attrs[attr] is oprack.float64 and not case.trial.has_handles:
                trial = Trial(self.op, _variants.retyped(case.trial, attr, oprack.float32), None)
                case = case if trial.error else _Case(f"{case.label} as float32", trial, case.options)
        return case

    def check_mutations(self, cases: list[_Case]) -> None:
        variants = []
        for case in cases:
            case = self.in_single(case) if len(kernels_of(self.op)) > 1 else case
            variants += [(case, each) for each in _variants.mutations(case.trial, self.mutable(case.options), self.rng)]
        self.try_variants(variants, settings.mutations)

    def mutable(self, options: Options) -> Collection[str]:
        signature = self.definition.signature
        every = [argument.name for argument in signature.inputs] + [attr.name for attr in signature.attrs]
        return every if options.mutate is True else options.mutate or ()

    def try_variants(self, variants: list[tuple[_Case, _variants.Variant]], count: int, is_large: bool = False) -> None:
        """Draw different changes first, and one change to several samples only if there is room."""
        shuffled = [variants[index] for index in self.rng.permutation(len(variants))]
        distinct = {variant[1][0]: variant for variant in shuffled}
        shuffled.sort(key=lambda variant: distinct[variant[1][0]] is not variant)
        for case, (change, make) in shuffled[:count]:
            with self.steps.step(f"{case.label}, {change}", case.options.timeout):
                run_kernels(self.op, make(), case.options, is_large)


def _is_available(dtype: oprack.DType) -> bool:
    try:
        return dtype.numpy is not None
    except errors.UnimplementedError:
        return False


def _has_overflowed(rounded: Trial, original: Trial) -> bool:
    pairs = [(a, b) for a, b in zip(rounded.inputs, original.inputs) if is_inexact(a.dtype)]
    return any((np.isinf(widened(np.asarray(a))) != np.isinf(widened(np.asarray(b)))).any() for a, b in pairs)
