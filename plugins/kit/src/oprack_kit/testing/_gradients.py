"""Compares gradients with finite differences, along random directions of each input."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

import oprack
from oprack import Tensor, errors, raw_ops
from oprack.pack import Array
from oprack.pack.runtime import adopt, flatten, rules_of
from oprack_kit.testing._calls import HANDLES, Trial
from oprack_kit.testing._compare import is_inexact, widened
from oprack_kit.testing._isolation import MismatchError
from oprack_kit.testing._opaque import Opaque
from oprack_kit.testing._samples import Options, resolve
from oprack_kit.testing._variants import float_attrs, retyped

Function = Callable[[Sequence[Tensor]], list[Tensor]]

# By the size of the least precise float: the step, the relative tolerance, and the rounding error of one result.
_PRECISIONS = {8: (1e-6, 1e-5, 1e-14), 4: (2e-3, 5e-3, 5e-7)}
_FINE = 0.01  # With so little doubt, relative to the slope, no other direction is needed.


class Gradients:
    """The op as a function of its differentiable inputs, around one call."""

    def __init__(self, trial: Trial, options: Options, rng: np.random.Generator) -> None:
        self.trial, self.options, self.rng = trial, options, rng
        self.places = _chosen(trial.inputs, trial.input_names, options.wrt)
        self.output_places = _chosen(trial.outputs, trial.output_names, options.of)
        self.names = [trial.input_names[index] for index in self.places]
        self.point = [trial.inputs[index] for index in self.places]
        self.outputs = [trial.outputs[index] for index in self.output_places]
        self.weights = [self._random_like(tensor) for tensor in self.outputs]

    @property
    def exist(self) -> bool:
        trial = self.trial
        has_handles = any(tensor.dtype in HANDLES for tensor in (*trial.inputs, *trial.outputs))
        if not self.point or not self.outputs or has_handles or (trial.plan.op.stateful and not self.options.gradient):
            return False
        wanted = tuple(index in self.places for index in range(len(trial.inputs)))
        return bool(self.options.gradient) or (
            bool(rules_of(trial.op)) and trial.plan.backward(trial.inputs, trial.outputs, wanted) is not None
        )

    def forward(self, point: Sequence[Tensor]) -> list[Tensor]:
        flat = list(self.trial.inputs)
        for index, tensor in zip(self.places, point):
            flat[index] = tensor
        result = getattr(raw_ops, self.trial.op)(**resolve(self.trial.op, self.trial.with_inputs(flat)))
        return [flatten(result)[index] for index in self.output_places]

    def backward(self, point_and_weights: Sequence[Tensor]) -> list[Tensor]:
        count = len(self.point)
        return _pull_back(self.forward, point_and_weights[:count], point_and_weights[count:], self.names)

    def require_traceable(self) -> None:
        """An op that runs functions is exempt, since control flow has another gradient in a graph."""
        if not any(attr.kind == "func" for attr in self.trial.plan.op.signature.attrs):
            self.backward([*map(Opaque, (*self.point, *self.weights))])

    def check(self, order: int) -> bool:
        """Say whether the comparison proved anything. At a kink, a pole or the edge of the domain, it does not."""
        if order == 1:
            return self._compare(self.forward, self.point, self.names, "gradient")
        names = [*self.names, *["the incoming gradient"] * len(self.weights)]
        return self._compare(self.backward, [*self.point, *self.weights], names, "second gradient")

    def _compare(self, function: Function, point: list[Tensor], names: list[str], noun: str) -> bool:
        outputs = function(point)
        precision = min(tensor.dtype.real_dtype.size for tensor in (*point, *outputs))
        centre = _flat(outputs)
        if precision not in _PRECISIONS or not np.isfinite(centre).all() or not np.isfinite(_flat(point)).all():
            return False
        step, rtol, rounding = _PRECISIONS[precision]
        rtol = self.options.gradient_rtol or rtol
        weights = [self._random_like(tensor) for tensor in outputs]
        grads, weight = _pull_back(function, point, weights, names), _flat(weights)

        def slope(index: int, direction: Array, step: float) -> tuple[float, float]:
            """Return the slope of the weighted outputs, and how far off it may be."""
            sides = []
            for offset in (step * direction, -step * direction):
                moved = adopt(np.asarray(np.asarray(point[index]) + offset), point[index].dtype)
                sides.append(_flat(function([*point[:index], moved, *point[index + 1 :]])))
            if not sides[0].shape == sides[1].shape == centre.shape:
                return np.nan, np.nan
            change = (sides[0] - sides[1]) / (2 * step)
            doubt = (np.abs(sides[0] + sides[1] - 2 * centre) + rounding * np.abs(centre) * (change != 0)) / step
            return np.vdot(weight, change).real, np.abs(weight) @ doubt + rtol * np.linalg.norm(weight * change)

        def trial(index: int, direction: Array) -> tuple[float, float]:
            """Compare along one direction, and return the measured slope and its doubt."""
            terms = np.conj(widened(np.asarray(grads[index]))) * direction
            derived = float(terms.real.sum())
            try:
                measured, doubt = slope(index, direction, step)
                doubt += rtol * np.linalg.norm(np.nan_to_num(terms)) + rounding / step * min(1, np.abs(centre).sum())
                if not abs(derived - measured) <= doubt:  # A jump in the middle shows only at another step.
                    doubt += 2 * abs(measured - slope(index, direction, 4 * step)[0])
            except errors.InvalidArgumentError:
                return np.nan, np.nan
            if abs(derived - measured) > doubt or (is_sharp(measured, doubt) and np.isnan(derived)):
                raise MismatchError(
                    f"along a random direction of {names[index]}, the {noun} says {derived:.8g}, "
                    f"but finite differences say {measured:.8g} ± {doubt:.1g}"
                )
            return measured, doubt

        def is_sharp(measured: float, doubt: float) -> bool:
            return bool(doubt <= max(0.25 * abs(measured), 100 * rounding / step))

        proved = False
        for index, name in enumerate(names):
            # The terms of a slope may cancel, and leave less than its doubt. Uphill, those of a right gradient cannot.
            for uphill in (None, grads[index], None):
                measured, doubt = trial(index, self.direction(name, point[index], uphill))
                proved |= is_sharp(measured, doubt)
                if not measured or not doubt > _FINE * abs(measured):
                    break
        return proved

    def direction(self, name: str, tensor: Tensor, uphill: Tensor | None = None) -> Array:
        """Draw a direction. With a gradient, each element of it takes the sign of the gradient's."""
        sizes = np.abs(widened(np.asarray(tensor)))
        typical = min(1.0, sizes.max(initial=0) or 1.0)
        direction = widened(np.asarray(self._random_like(tensor))) * np.maximum(sizes, typical / 2)
        if uphill is not None:
            signs = np.sign(np.nan_to_num(widened(np.asarray(uphill))))
            direction = np.where(signs == 0, direction, signs * np.abs(direction))
        return np.asarray(self.options.directions.get(name.partition("[")[0], np.asarray)(direction))

    def _random_like(self, tensor: Tensor) -> Tensor:
        parts = self.rng.uniform(-0.5, 0.5, (2, *tensor.shape))
        parts += np.copysign(0.5, parts)  # No element may count for nothing.
        return adopt(np.asarray(parts[0] + 1j * parts[1] if tensor.dtype.is_complex else parts[0]), tensor.dtype)


def off_the_real_axis(real: Gradients) -> Gradients | None:
    trial = real.trial
    for attr in float_attrs(trial):
        if trial.plan.attrs[attr].is_floating and oprack.complex128 in trial.plan.op.signature.allowed(attr):
            trial = Trial(trial.op, retyped(trial, attr, oprack.complex128), None)
            if trial.error:
                return None
    if trial is real.trial:
        return None

    def moved(name: str, tensor: Tensor) -> Tensor:
        is_moved = tensor.dtype.is_complex and name in real.names
        return adopt(np.asarray(np.asarray(tensor) + real.direction(name, tensor) / 8)) if is_moved else tensor

    trial = Trial(trial.op, trial.with_inputs(list(map(moved, trial.input_names, trial.inputs))), None)
    return None if trial.error else Gradients(trial, real.options, real.rng)


def _chosen(tensors: Sequence[Tensor], names: list[str], wanted: Collection[str] | None) -> list[int]:
    floats = [index for index, tensor in enumerate(tensors) if is_inexact(tensor.dtype)]
    return [index for index in floats if wanted is None or names[index].partition("[")[0] in wanted]


def _pull_back(function: Function, point: Sequence[Tensor], weights: Sequence[Tensor], names: list[str]) -> Any:
    with oprack.GradientTape() as tape:
        tape.watch(list(point))
        outputs = function(point)
    grads = []
    for name, source, grad in zip(names, point, tape.gradient(outputs, list(point), list(weights))):
        grad = adopt(np.zeros(source.shape), source.dtype) if grad is None else oprack.convert_to_tensor(grad)
        if grad.dtype is not source.dtype or grad.shape != source.shape:
            raise MismatchError(
                f"the gradient of {name} is {grad.dtype}{list(grad.shape)}, not {source.dtype}{list(source.shape)}"
            )
        grads.append(grad)
    return grads


def _flat(tensors: Sequence[Tensor]) -> Array:
    return np.concatenate([widened(np.asarray(tensor)).ravel() for tensor in tensors])
