"""Goes once its last user is a plain `def`."""

from typing import Any

import oprack
from oprack.pack.api import public

__all__ = ["forward", "public"]


def forward(op: str, signature: str, *namespaces: str) -> Any:
    """Export a function such as "tile(input, multiples)", which hands its arguments to an op by name."""
    name, _, parameters = signature.removesuffix(")").partition("(")
    keywords = [parameter.partition("=")[0] for parameter in parameters.split(", ") if parameter != "*"]
    arguments = ", ".join(f"{keyword}={keyword}" for keyword in keywords)
    function = eval(f"lambda {parameters}, name=None: raw_ops.{op}({arguments})", vars(oprack))
    function.__name__, function.__doc__ = name, f"Calls `raw_ops.{op}`."
    return public(*namespaces)(function)
