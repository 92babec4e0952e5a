"""What the translation of one node may ask of the whole model."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from contextlib import AbstractContextManager
from typing import Any, Protocol

from oprack import Tensor
from oprack_graph.ir import GraphFunction
from oprack_savedmodel.formats.schema import Message
from oprack_savedmodel.translation.access import FileAccess
from oprack_savedmodel.translation.selection import Library, Selection


class Context(Protocol):
    """`Translator` is the one such class, and says what each member does."""

    path: str
    access: FileAccess
    library: Library
    checkpoint: Any

    def working(self) -> AbstractContextManager[None]: ...

    def once(self, key: Hashable, make: Callable[[], Any]) -> Any: ...

    def admit(self, selections: Iterable[Selection]) -> None: ...

    def constant(self, scope: str, name: str, tensor: Message) -> Tensor: ...

    def function(self, selection: Selection) -> GraphFunction: ...
