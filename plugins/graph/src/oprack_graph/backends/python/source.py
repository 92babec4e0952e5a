"""Builds a Python function from lines. All objects, and so all of a model's text, stay outside the source."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any, NoReturn

FIRST_LINE = 3  # The number of the first line after `def` and `try`.


class FunctionWriter:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self._scope: dict[str, Any] = {"Exception": Exception}
        self._handler = "raise"

    def name(self, value: Any) -> str:
        """Return a name for an object. Each use gets its own, so that other shapes give the same source."""
        name = f"k{len(self._scope)}"
        self._scope[name] = value
        return name

    def line(self, text: str) -> None:
        self.lines.append(text)

    def on_error(self, handler: Callable[[Exception], NoReturn]) -> None:
        self._handler = f"{self.name(handler)}(error)"

    def function(self, parameters: str) -> Callable[..., Any]:
        body = "".join(f"  {line}\n" for line in self.lines)
        code = _compile(f"def program({parameters}):\n try:\n{body} except Exception as error: {self._handler}")
        return FunctionType(code.replace(), self._scope)  # A copy, since code learns where its globals are.


@lru_cache(maxsize=256)
def _compile(text: str) -> CodeType:
    return next(item for item in compile(text, "<graph>", "exec").co_consts if isinstance(item, CodeType))
