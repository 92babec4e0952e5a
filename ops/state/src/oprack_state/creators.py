"""How variables are made: the options for replicas, and scopes that take over their creation."""

import enum
import functools
import inspect
from abc import ABCMeta
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from oprack.pack.api import public
from oprack.pack.process import ScopeVar

_creators: ScopeVar[tuple[Callable[..., Any], ...]] = ScopeVar("variable_creators", ())


@public()
class VariableSynchronization(enum.Enum):
    """When a variable's copies on several replicas are brought to agree."""

    AUTO = 0
    NONE = 1
    ON_WRITE = 2
    ON_READ = 3


@public()
class VariableAggregation(enum.Enum):
    """How the updates of several replicas to one variable are combined."""

    NONE = 0
    SUM = 1
    MEAN = 2
    ONLY_FIRST_REPLICA = 3


@public()
def variable_creator_scope(variable_creator: Callable[..., Any]) -> AbstractContextManager[object]:
    """Have `Variable(...)` return `variable_creator(next_creator, **arguments)` inside a `with` block.

    `next_creator(**arguments)` asks the scope around this one, and in the end makes a plain variable.
    """
    return _creators.scoped((*_creators.get(), variable_creator))


class Creatable(ABCMeta):
    """Sends the calls of the class that declares it, but not those of its subclasses, through the creators."""

    @property
    def __signature__(cls) -> inspect.Signature:
        """Without this, `help` and editors would show the arguments of `__call__`."""
        return inspect.signature(functools.partial(cls.__init__, None))  # type: ignore[misc]

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        create: Callable[..., Any] = super().__call__
        creators = _creators.get()
        if not creators or any(isinstance(base, Creatable) for base in cls.__bases__):
            return create(*args, **kwargs)
        arguments = inspect.signature(cls.__init__).bind(None, *args, **kwargs)  # type: ignore[misc]
        arguments.apply_defaults()
        del arguments.arguments["self"]
        for creator in creators:
            create = functools.partial(creator, create)
        return create(**arguments.arguments)
