"""Polynomials with integer coefficients, over unknown integers called atoms. Equal polynomials are equal dicts."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from typing import Any

from oprack.pack.runtime import SymbolicSize

Bounds = tuple[float, float]  # Both are included, and either may be infinite.
UNBOUNDED: Bounds = (-math.inf, math.inf)

_serials = itertools.count()


class Atom:
    """An unknown: a free one, or the result of `function(*arguments)`, such as a quotient.

    While a graph is compiled, each has a `hint`: its value in the call that is being served.
    While a function is traced, a free one has an `origin`: where a running graph can find its value.
    """

    __slots__ = ("__weakref__", "arguments", "bounds", "function", "hint", "origin", "serial")

    def __init__(
        self,
        bounds: Bounds = UNBOUNDED,
        function: Callable[..., Any] | None = None,
        arguments: tuple[Any, ...] = (),
        hint: Any = None,
        origin: object = None,
    ) -> None:
        self.bounds = bounds
        self.function = function
        self.arguments = arguments
        self.hint = hint
        self.origin = origin
        self.serial = next(_serials)

    def dependencies(self) -> list[Atom]:
        """Return the atoms that its arguments are made of."""
        return [atom for argument in self.arguments for atom in atoms_of(argument)]


class Polynomic(SymbolicSize):
    """The base of a number that is a polynomial of atoms."""

    __slots__ = ("polynomial",)
    polynomial: Polynomial


def atoms_of(argument: object) -> list[Atom]:
    if isinstance(argument, Polynomic):
        return [atom for monomial in argument.polynomial for atom in monomial]
    return [argument] if isinstance(argument, Atom) else []


Monomial = tuple[Atom, ...]  # A product, newest atom first. The empty one is 1.
Polynomial = dict[Monomial, int]  # No coefficient is 0.


def add(first: Polynomial, second: Polynomial, scale: int = 1) -> Polynomial:
    """Return `first + scale * second`."""
    total = dict(first)
    for monomial, coefficient in second.items():
        if value := total.get(monomial, 0) + scale * coefficient:
            total[monomial] = value
        else:
            total.pop(monomial, None)
    return total


def multiply(first: Polynomial, second: Polynomial) -> Polynomial:
    product: Polynomial = {}
    for left, a in first.items():
        for right, b in second.items():
            monomial = tuple(sorted(left + right, key=_age)) if left and right else left or right
            product[monomial] = product.get(monomial, 0) + a * b
    return {monomial: coefficient for monomial, coefficient in product.items() if coefficient}


def exact_quotient(dividend: Polynomial, divisor: Polynomial) -> Polynomial | None:
    """Divide by long division, or return None if something remains."""
    lead = leading(divisor)
    quotient: Polynomial = {}
    while dividend:
        top = leading(dividend)
        rest = list(top)
        for atom in lead:
            if atom not in rest:
                return None
            rest.remove(atom)
        factor, remainder = divmod(dividend[top], divisor[lead])
        if remainder:
            return None
        quotient[tuple(rest)] = factor
        dividend = add(dividend, multiply({tuple(rest): factor}, divisor), -1)
    return quotient


def primitive(polynomial: Polynomial) -> tuple[int, Polynomial, int]:
    """Return g, q and c of `g * q + c`, where q is the same for all multiples and shifts of a polynomial."""
    varying = {monomial: coefficient for monomial, coefficient in polynomial.items() if monomial}
    scale = math.gcd(*varying.values()) * (1 if varying[leading(varying)] > 0 else -1)
    return scale, {monomial: value // scale for monomial, value in varying.items()}, polynomial.get((), 0)


def leading(polynomial: Polynomial) -> Monomial:
    return max(polynomial, key=lambda monomial: [atom.serial for atom in monomial])


def bounds_of(polynomial: Polynomial, of_atom: Callable[[Atom], Bounds] = lambda atom: atom.bounds) -> Bounds:
    low: float = 0
    high: float = 0
    for monomial, coefficient in polynomial.items():
        term: Bounds = coefficient, coefficient
        for atom in monomial:
            corners = [a * b if a and b else 0 for a in term for b in of_atom(atom)]  # 0 times infinity is 0.
            term = min(corners), max(corners)
        low, high = low + term[0], high + term[1]
    return low, high


def _age(atom: Atom) -> int:
    return -atom.serial
