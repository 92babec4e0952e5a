"""The base of tensor-like types that give API functions and operators a meaning of their own."""

from __future__ import annotations

# Each subclass that is defined by now, and the name under which its overloads are provided.
OVERLOADERS: dict[type, str] = {}


class Overloader:
    """A type, such as `RaggedTensor`, for which `overload` gives API functions another implementation.

    A tensor's operators leave the work to an operand of such a type, and so do NumPy's.
    """

    __slots__ = ()
    __array_priority__ = 200
    __array_ufunc__ = None

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        OVERLOADERS[cls] = next((OVERLOADERS[base] for base in cls.__mro__ if base in OVERLOADERS), cls.__name__)
