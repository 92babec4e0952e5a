"""Reads an Einsum equation, and lowers it to sums, transposes and one batched matrix product.

Einsum's check derives `lowering`, a `Lowering`: plain data, which a graph rewrite can follow as the kernel does.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from oprack.pack import Ints, broadcast_shapes, require

Shape = tuple[int, ...]

UNIT = "."  # The label of every axis of size 1. Such axes move no data, so lowering leaves them out.


class Equation(NamedTuple):
    """A label for every axis. Broadcasting is spelled out, so a label has one size."""

    inputs: tuple[str, ...]
    output: str
    sizes: dict[str, int]

    def text(self, inputs: Sequence[str], output: str) -> str:
        """Spell another equation over these labels."""
        unit = _unused_labels(1, "".join(self.sizes))
        return f"{','.join(inputs)}->{output}".replace(UNIT, unit)

    def shape(self, labels: str) -> Shape:
        return tuple(self.sizes[label] for label in labels)


class Factor(NamedTuple):
    """The steps, in order, that make one input a stack of matrices."""

    input: int
    squeezed: Shape  # Reshape.
    diagonal: Shape | None  # Take diagonals: the new axis of each old one.
    summed: Shape  # Sum over these axes.
    order: Shape | None  # Transpose.
    matrices: Shape  # Reshape.
    adjoint: bool  # BatchMatMulV2's adj_x or adj_y.


class Lowering(NamedTuple):
    """The steps, in order, from the factors to a result that only needs a reshape to the output's shape."""

    factors: tuple[Factor, ...]  # Multiply with BatchMatMulV2, if there are two.
    product: Shape  # Reshape.
    order: Shape | None  # Transpose.
    diagonal: Shape | None  # Place on the diagonals of zeros: the old axis of each new one.


def parse(equation: str, shapes: Sequence[Ints]) -> Equation:
    left, arrow, output = "".join(equation.split()).partition("->")
    require(arrow and "->" not in output, f"equation {equation!r} must have exactly one '->'")
    terms = left.split(",")
    require(len(terms) <= 2, f"equation {equation!r} must have one or two inputs, not {len(terms)}")
    require(len(terms) == len(shapes), f"equation {equation!r} has {len(terms)} inputs, but got {len(shapes)}")
    for term in (*terms, output):
        require("." not in term.replace("...", "", 1), f"equation {equation!r} has a '.' outside one '...' in {term!r}")

    sizes: dict[str, int] = {}
    batches = {}
    for at, (term, shape) in enumerate(zip(terms, shapes)):
        head, dots, tail = term.partition("...")
        extra = len(shape) - len(head + tail)
        require(extra >= 0 if dots else extra == 0, f"inputs[{at}] of shape {list(shape)} does not fit {term!r}")
        batches[f"'...' in inputs[{at}]"] = shape[len(head) : len(head) + extra]
        for label, size in zip(head + tail, (*shape[: len(head)], *shape[len(head) + extra :])):
            known = sizes.setdefault(label, size)
            require(known == size, f"label {label!r} has size {known}, but {size} in inputs[{at}]")
    for label in output.replace("...", ""):
        require(label in sizes, f"equation {equation!r} has {label!r} in its output but in no input")
    batch = broadcast_shapes(**batches)
    require("..." in output or not batch, f"equation {equation!r} needs '...' in its output for the axes {list(batch)}")

    names = _unused_labels(len(batch), equation)
    sizes |= dict(zip(names, batch)) | {UNIT: 1}
    spelled = [term.replace("...", names[len(names) - len(own) :]) for term, own in zip(terms, batches.values())]
    inputs = tuple(_mark_units(term, shape, sizes) for term, shape in zip(spelled, shapes))
    output = output.replace("...", names)
    output = _mark_units(output, [sizes[label] for label in output], sizes)
    # Only a trace can fail this: it also tries the case where two unknown sizes broadcast to a third.
    require(not _without(distinct(output), "".join(inputs)), "an axis of '...' must have its size in some input")
    return Equation(inputs, output, sizes)


def _unused_labels(count: int, equation: str) -> str:
    candidates = map(chr, range(ord("A"), 256 + count + len(equation)))
    return "".join([label for label in candidates if label not in equation and label.isprintable()][:count])


def _mark_units(labels: str, shape: Ints, sizes: dict[str, int]) -> str:
    """A symbolic size keeps its label unless it is broadcast, which is right even if it turns out to be 1."""
    units = [size != sizes[label] or (type(sizes[label]) is int and size == 1) for label, size in zip(labels, shape)]
    return "".join(UNIT if is_unit else label for label, is_unit in zip(labels, units))


def distinct(labels: str) -> str:
    return "".join(dict.fromkeys(labels.replace(UNIT, "")))


def among(labels: str, others: str) -> str:
    return "".join(label for label in labels if label in others)


def _without(labels: str, others: str) -> str:
    return "".join(label for label in labels if label not in others)


def _places(wanted: str, present: str) -> Shape | None:
    return None if wanted == present else tuple(present.index(label) for label in wanted)


def lower(equation: Equation, is_complex: bool) -> Lowering:
    output = distinct(equation.output)
    if len(equation.inputs) == 1:
        factors, product = [_factor(equation, 0, [output])], output
    else:
        labels = [distinct(term) for term in equation.inputs]
        shared = among(*labels)
        batch, inner = among(output, shared), _without(shared, output)
        free = [_without(among(term, output), shared) for term in labels]
        sides = (1, 0) if all(free) and output[-1] in free[0] else (0, 1)  # The output's last axis stays last.
        factors = []
        for side, groups in zip(sides, ([free[sides[0]], inner], [inner, free[sides[1]]])):
            # Keeping the last axis last makes a transpose cheap or needless. An adjoint would also conjugate.
            last = among(labels[side], batch + inner + free[side])[-1:]
            adjoint = bool(last) and last in groups[0] and not is_complex
            factors.append(_factor(equation, side, [batch, *(groups[::-1] if adjoint else groups)], adjoint))
        product = batch + free[sides[0]] + free[sides[1]]
    diagonal = _places(equation.output.replace(UNIT, ""), output)
    return Lowering(tuple(factors), equation.shape(product), _places(output, product), diagonal)


def _factor(equation: Equation, input: int, groups: list[str], adjoint: bool = False) -> Factor:
    """Plan the steps that merge each group of an input's labels into one axis, and sum over the other labels."""
    squeezed, wanted = equation.inputs[input].replace(UNIT, ""), "".join(groups)
    labels = distinct(squeezed)
    return Factor(
        input,
        squeezed=equation.shape(squeezed),
        diagonal=_places(squeezed, labels),
        summed=tuple(axis for axis, label in enumerate(labels) if label not in wanted),
        order=_places(wanted, among(labels, wanted)),
        matrices=tuple(math.prod(equation.shape(group)) for group in groups),
        adjoint=adjoint,
    )
