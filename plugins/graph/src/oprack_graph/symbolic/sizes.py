"""`Size`: an integer that is not known yet. Arithmetic builds a formula, and comparisons ask the current `Facts`."""

from __future__ import annotations

import abc
import math
import operator
import sys
import weakref
from collections.abc import Callable, Hashable, Iterator
from functools import cache, partial
from typing import Any, TypeAlias

import numpy as np

from oprack import DType, Tensor
from oprack.pack.process import ScopeVar
from oprack.pack.runtime import Undecided, home_of
from oprack_graph.symbolic import polynomials
from oprack_graph.symbolic.facts import Guards, current, hint_of
from oprack_graph.symbolic.polynomials import UNBOUNDED, Atom, Bounds, Polynomial, Polynomic, atoms_of, bounds_of

Dim: TypeAlias = "int | Size"
NONNEGATIVE: Bounds = (0, math.inf)

# Inside a traced gradient rule: adds the nodes that compute a size.
materialiser: ScopeVar[Callable[[Size, DType | None], Tensor] | None] = ScopeVar("oprack_sizes", None)

# Inside a rewrite rule, text may be a key or source code, so it has the integer itself.
spells_sizes = ScopeVar("oprack_spelling", False)

# A `WeakValueDictionary` removes its entries in Python, which swallows a Ctrl-C that arrives while atoms are freed.
_derived: dict[Hashable, weakref.ref[Atom]] = {}


def _operators(
    on_polynomials: Callable[[Polynomial, Polynomial], Any] | None, on_numbers: Callable[[Any, Any], Any]
) -> tuple[Callable[[Size, Any], Any], Callable[[Size, Any], Any]]:
    """Return an operator and its reflection. What has no formula needs the integer itself."""

    def apply(left: Any, right: Any) -> Any:
        first, second = _polynomial(left), _polynomial(right)
        if on_polynomials is not None and first is not None and second is not None:
            return on_polynomials(first, second)
        if all(isinstance(item, Size | int | float | complex | np.number) for item in (left, right)):
            return on_numbers(*[operator.index(item) if isinstance(item, Size) else item for item in (left, right)])
        return NotImplemented

    return apply, lambda self, other: apply(other, self)


def _polynomial(value: Any) -> Polynomial | None:
    if isinstance(value, Size):
        return value.polynomial
    return ({(): int(value)} if value else {}) if isinstance(value, int | np.integer | np.bool_) else None


def _dim(polynomial: Polynomial) -> Dim:
    return Size(polynomial) if any(polynomial) else polynomial.get((), 0)


def _is_at_least(first: Polynomial, second: Polynomial) -> bool:
    difference = polynomials.add(first, second, -1)
    return current.get().is_nonnegative(difference) if any(difference) else difference.get((), 0) >= 0


def _is_equal(first: Polynomial, second: Polynomial) -> bool:
    difference = polynomials.add(first, second, -1)
    return current.get().is_zero(difference) if any(difference) else not difference


def _floor_divide(dividend: Polynomial, divisor: Polynomial) -> Dim:
    if _is_equal(divisor, {}):
        raise ZeroDivisionError("integer division or modulo by zero")
    if (exact := polynomials.exact_quotient(dividend, divisor)) is not None:
        return _dim(exact)
    if any(divisor):
        is_positive = bounds_of(dividend)[0] >= 0 and bounds_of(divisor)[0] >= 0
        return derived(operator.floordiv, (_dim(dividend), _dim(divisor)), NONNEGATIVE if is_positive else UNBOUNDED)
    number = divisor[()]
    if number < 0:
        return _floor_divide(polynomials.add({}, dividend, -1), {(): -number})
    whole = {key: value // number for key, value in dividend.items() if not key or value % number == 0}
    rest = polynomials.add(dividend, whole, -number)
    common = math.gcd(number, *[value for key, value in rest.items() if key])
    rest, number = {key: value // common for key, value in rest.items() if value // common}, number // common
    low, high = (bound if math.isinf(bound) else bound // number for bound in bounds_of(rest))
    part = int(low) if low == high else derived(operator.floordiv, (_dim(rest), number), (low, high))
    return _dim({key: value for key, value in whole.items() if value}) + part


def _modulo(dividend: Polynomial, divisor: Polynomial) -> Dim:
    return _dim(dividend) - _floor_divide(dividend, divisor) * _dim(divisor)


def is_first_party(pack: str) -> bool:
    """Other code may tell a size from an integer, by its type or its text, so it is asked again for the real sizes."""
    return home_of("pack", pack) is not None


@cache
def _knows_sizes(module: str) -> bool:
    package = module.partition(".")[0]
    is_ours = package == "oprack" or (package.startswith("oprack_") and is_first_party(package[7:]))
    return is_ours or package == "numpy" or package in sys.stdlib_module_names


class Size(Polynomic):
    """It is no subclass of `int`, whose value C code would read without asking."""

    __slots__ = ()

    def __init__(self, polynomial: Polynomial) -> None:
        self.polynomial = polynomial

    __add__, __radd__ = _operators(lambda a, b: _dim(polynomials.add(a, b)), operator.add)
    __sub__, __rsub__ = _operators(lambda a, b: _dim(polynomials.add(a, b, -1)), operator.sub)
    __mul__, __rmul__ = _operators(lambda a, b: _dim(polynomials.multiply(a, b)), operator.mul)
    __floordiv__, __rfloordiv__ = _operators(_floor_divide, operator.floordiv)
    __mod__, __rmod__ = _operators(_modulo, operator.mod)
    __divmod__, __rdivmod__ = _operators(lambda a, b: (_floor_divide(a, b), _modulo(a, b)), divmod)
    __ge__, __le__ = _operators(_is_at_least, operator.ge)
    __lt__, __gt__ = _operators(lambda a, b: not _is_at_least(a, b), operator.lt)
    __eq__ = _operators(_is_equal, operator.eq)[0]
    __truediv__, __rtruediv__ = _operators(None, operator.truediv)
    __pow__, __rpow__ = _operators(None, operator.pow)
    __and__, __rand__ = _operators(None, operator.and_)
    __or__, __ror__ = _operators(None, operator.or_)
    __xor__, __rxor__ = _operators(None, operator.xor)
    __lshift__, __rlshift__ = _operators(None, operator.lshift)
    __rshift__, __rrshift__ = _operators(None, operator.rshift)

    def __neg__(self) -> Dim:
        return self * -1

    def __pos__(self) -> Dim:
        return self

    __floor__ = __ceil__ = __trunc__ = __pos__

    def __abs__(self) -> Dim:
        return self.maximum(-self)

    def __bool__(self) -> bool:
        return self != 0

    def __index__(self) -> int:
        return current.get().value(self.polynomial)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """`isinstance` asks for this. Other people's code expects an integer, so there the answer needs the value."""
        asker = sys._getframe(1)
        if asker.f_globals is vars(abc) and asker.f_back:
            asker = asker.f_back
        return Size if _knows_sizes(asker.f_globals.get("__name__", "")) else type(operator.index(self))

    def __hash__(self) -> int:
        # It would have to meet an equal integer in a set, and could stay behind in a cache that real calls use.
        current.get().gave_up = True
        raise Undecided

    def __format__(self, format_spec: str) -> str:
        # Checks write their messages before they know that they fail.
        return format(operator.index(self), format_spec) if spells_sizes.get() else "None"

    def __repr__(self) -> str:
        return format(self)

    def __tf_tensor__(self, dtype: DType | None = None, name: str | None = None) -> Tensor:
        if (materialise := materialiser.get()) is None:
            raise Undecided
        return materialise(self, dtype)

    def maximum(self, other: Dim) -> Dim:
        facts = current.get()
        low, high = facts.bounds(polynomial_of(self - other))
        if low >= 0 or high <= 0 or isinstance(facts, Guards):
            return self if self >= other else other
        lows, highs = zip(bounds_of(self.polynomial), bounds_of(polynomial_of(other)))
        return derived(max, (self, other), (max(lows), max(highs)))

    def broadcast(self, other: Dim) -> Dim | None:
        if isinstance(current.get(), Guards):
            return None
        if isinstance(other, Size):
            return self if is_same(self, other) else free(NONNEGATIVE)
        return self if other == 1 else other


def free(bounds: Bounds, hint: int | None = None, origin: object = None) -> Size:
    """Return a new unknown."""
    return Size({(Atom(bounds, hint=hint, origin=origin),): 1})


def derived_atom(function: Callable[..., Any], arguments: tuple[Dim | Atom, ...], bounds: Bounds = UNBOUNDED) -> Atom:
    """Return the atom for `function(*arguments)`, which is the same one for as long as anything uses it."""
    key = frozenset([(function, *map(key_of, arguments))])  # It keeps its hash, so its removal calls no `__hash__`.
    if (reference := _derived.get(key)) is None or (atom := reference()) is None:
        atom = Atom(bounds, function, arguments)
        if all(each.hint is not None for argument in arguments for each in atoms_of(argument)):
            atom.hint = function(*map(hint, arguments))
        _derived[key] = weakref.ref(atom, partial(_derived.pop, key))
    return atom


def derived(function: Callable[..., int], arguments: tuple[Dim | Atom, ...], bounds: Bounds = UNBOUNDED) -> Size:
    return Size({(derived_atom(function, arguments, bounds),): 1})


def polynomial_of(dim: Dim) -> Polynomial:
    return dim.polynomial if isinstance(dim, Size) else {(): int(dim)} if dim else {}


def key_of(dim: Any) -> Hashable:
    """Return a key that is equal for equal formulas, and asks no question."""
    return frozenset(dim.polynomial.items()) if isinstance(dim, Size) else dim


def is_same(first: Dim, second: Dim) -> bool:
    """Say whether two sizes are known to be equal, and ask no question."""
    return current.get().bounds(polynomial_of(first - second)) == (0, 0)


def hint(dim: Dim | Atom) -> Any:
    return hint_of(dim.polynomial) if isinstance(dim, Size) else dim.hint if isinstance(dim, Atom) else dim


def free_atoms(dim: Dim | Atom) -> Iterator[Atom]:
    seen: set[Atom] = set()
    pending = list(atoms_of(dim))
    while pending:
        if (atom := pending.pop()) not in seen:
            seen.add(atom)
            pending += atom.dependencies()
            if atom.function is None:
                yield atom
