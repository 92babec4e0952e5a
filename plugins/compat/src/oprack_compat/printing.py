"""Printing tensors, also from a graph."""

import sys
from typing import Any

from oprack import Tensor, raw_ops, string
from oprack.pack import VALUES, structure
from oprack.pack.api import Name, public
from oprack.pack.runtime import BaseVariable, SymbolicTensor, map_leaves, unwrapped

_PLACEHOLDER = "\ue000"  # A character for private use, which no text is likely to hold.


class _Hole(int):
    """Stands for a tensor in the text. It has a number, since a dict is not printed in the order of its visit."""

    def __repr__(self) -> str:
        return f"{_PLACEHOLDER}{int(self)}{_PLACEHOLDER}"


class _Parts(list[Any]):
    """A traced composite tensor: the name of its type, and then its tensors."""

    def __repr__(self) -> str:
        return f"{self[0]}({', '.join(map(repr, self[1:]))})"


@public()
def print_(
    *inputs: Any, output_stream: Any = None, summarize: int = 3, sep: str = " ", end: str = "\n", name: Name = None
) -> None:
    """Print tensors, nests of them and other values. In a traced function it prints at each call.

    `output_stream` is `sys.stderr` (the default), `sys.stdout` or a "file://" path. `summarize=-1` shows all elements.
    """
    if output_stream in (None, sys.stderr, sys.stdout):
        output_stream = "stdout" if output_stream is sys.stdout else "stderr"
    tensors: list[Any] = []

    def hide(leaf: Any) -> Any:
        parts = structure.leaves(leaf, expand_composites=True) if structure.is_composite(leaf) else []
        if any(isinstance(part, SymbolicTensor) and part.dtype in VALUES for part in parts):
            return _Parts([type(leaf).__name__, *map(hide, parts)])
        if not isinstance(leaf := unwrapped(leaf), Tensor | BaseVariable):
            return leaf
        tensors.append(leaf)
        return _Hole(len(tensors) - 1)

    pieces = sep.join(str(map_leaves(hide, item)) for item in inputs).split(_PLACEHOLDER)
    template, shown = _PLACEHOLDER.join(pieces[::2]), [tensors[int(number)] for number in pieces[1::2]]
    if template == _PLACEHOLDER and shown[0].dtype is string and shown[0].shape.rank == 0:
        text = shown[0]  # A lone string has no quotes.
    else:
        text = raw_ops.StringFormat(inputs=shown, template=template, placeholder=_PLACEHOLDER, summarize=summarize)
    raw_ops.PrintV2(input=text, output_stream=output_stream, end=end)
