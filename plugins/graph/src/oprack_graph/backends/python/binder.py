"""Writes the function that binds a program to sizes. For x[n, 8], with a guard that n is even, it reads:

def program(numbers):
    [n0, n1] = numbers
    if not 2 <= n0 <= 2147483647 or n1 != 8: return None
    a1 = k1(n0, 2)
    if not 0 <= 2 * a1 + -1 * n0 <= 0: return None
    a2 = k2(a1, 16)
    return (a2,)
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from oprack_graph.backends.python.source import FunctionWriter
from oprack_graph.lowering.program import Program
from oprack_graph.symbolic.polynomials import Atom, Polynomial
from oprack_graph.symbolic.sizes import Dim, Size, key_of

Bind = Callable[[Sequence[int]], tuple[Any, ...] | None]  # Gives None if the sizes do not fit.


class Binder:
    """Collects what differs from one set of sizes to the next. The program finds that in its parameter `b`."""

    def __init__(self, program: Program) -> None:
        self._code = FunctionWriter()
        self._names: dict[Atom, str] = {}
        self._atoms: dict[Hashable, Atom] = {}
        self._results: dict[Atom, int] = {}
        if Size in map(type, program.arrivals):
            self._write_arrivals(program.arrivals)
        for fact in program.guards:
            value = self._formula(fact.polynomial)
            low, high = (
                (f"{int(fact.low)} <= " if fact.low > -math.inf else ""),
                ("" if math.isinf(fact.high) else f" <= {int(fact.high)}"),
            )
            tests = [f"not {low}{value}{high}"] * bool(low or high) + [f"{value} == {n}" for n in sorted(fact.excluded)]
            self._code.line(f"if {' or '.join(tests)}: return None")

    def atom(self, function: Callable[..., Any], *arguments: Dim | Atom) -> Atom:
        """Return what stands for `function(*arguments)`, which is called once for each set of sizes."""
        key = function, *map(key_of, arguments)
        return self._atoms.get(key) or self._atoms.setdefault(key, Atom(function=function, arguments=arguments))

    def name(self, atom: Atom) -> str:
        self._write(atom)
        return f"b[{self._results.setdefault(atom, len(self._results))}]"

    def function(self) -> Bind:
        self._code.line(f"return ({''.join(self._names[atom] + ', ' for atom in self._results)})")
        return self._code.function("numbers")

    def _write_arrivals(self, arrivals: Sequence[Dim]) -> None:
        self._code.line(f"[{', '.join(f'n{at}' for at in range(len(arrivals)))}] = numbers")
        tests = []
        for at, dim in enumerate(arrivals):
            if not isinstance(dim, Size):
                tests.append(f"n{at} != {int(dim)}")
            elif (name := self._names.setdefault(atom := next(iter(dim.polynomial))[0], f"n{at}")) == f"n{at}":
                tests.append(f"not {int(atom.bounds[0])} <= {name} <= {int(atom.bounds[1])}")
            else:
                tests.append(f"n{at} != {name}")
        self._code.line(f"if {' or '.join(tests)}: return None")

    def _formula(self, polynomial: Polynomial) -> str:
        terms = [
            " * ".join([*[str(factor)] * (factor != 1 or not monomial), *map(self._write, monomial)])
            for monomial, factor in polynomial.items()
        ]
        return " + ".join(terms)

    def _write(self, atom: Atom) -> str:
        """Write the lines that compute an atom, unless they are there, and return its name."""
        pending = [atom]
        while pending:  # A deep network's sizes are too long a chain for recursion.
            top = pending[-1]
            if missing := [each for each in top.dependencies() if each not in self._names]:
                pending += missing
                continue
            if pending.pop() not in self._names:
                arguments = ", ".join(map(self._argument, top.arguments))
                self._names[top] = f"a{len(self._names)}"
                self._code.line(f"{self._names[top]} = {self._code.name(top.function)}({arguments})")
        return self._names[atom]

    def _argument(self, argument: Dim | Atom) -> str:
        if isinstance(argument, Size):
            return self._formula(argument.polynomial)
        return self._names[argument] if isinstance(argument, Atom) else str(int(argument))
