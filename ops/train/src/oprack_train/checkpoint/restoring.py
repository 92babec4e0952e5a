"""Pairs saved objects with live ones, and gives them their state: all of them, or on any error none."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import oprack
from oprack import Tensor, errors
from oprack.pack.process import defer_signals, when_dropped
from oprack.pack.runtime import BaseVariable, adopt, unobserved
from oprack.pack.tracking import VARIABLE_VALUE, Node, Trackable, edges_of, state_of, watch_children
from oprack_train.checkpoint.listing import log
from oprack_train.checkpoint.reading import open_checkpoint
from oprack_train.optimizer import SAVED_VARIABLES, Optimizer

COUNTER = "save_counter"


@dataclass(eq=False)
class _Pair:
    """The number of a saved node, and a live object."""

    at: int
    item: Any
    owner: Any = None
    names: set[str] = field(default_factory=set)  # Of the children that have been paired.
    unwatch: Callable[[], None] | None = None


class Unused:
    """The saved objects whose state nothing has taken."""

    def __init__(self, prefix: str, nodes: Sequence[Node]) -> None:
        self._prefix, self._nodes = prefix, nodes
        self.numbers = {at for at, node in enumerate(nodes) if node.attributes} - {nodes[0].children.get(COUNTER)}
        self.is_expected = True  # Until the first values are in, there is nothing to warn of.

    def paths(self) -> list[str]:
        return sorted(_name(self._nodes[at]) for at in self.numbers)

    def warn(self) -> None:
        if not self.is_expected and self.numbers:
            log.warning("nothing took these values of %s (see expect_partial): %s", self._prefix, some(self.paths()))


class Restoration:
    """One checkpoint on its way into objects, some of which may not exist yet."""

    def __init__(self, prefix: str, roots: Sequence[Any], skip_slots: bool) -> None:
        self.prefix = prefix
        self.restored: dict[int, Any] = {}  # Live objects by id, which stays theirs while they are held.
        self._reader = open_checkpoint(prefix)
        self._nodes = self._reader.objects()
        self._skip_slots = skip_slots
        self._pairs: dict[tuple[int, int], _Pair] = {}
        self._objects: dict[int, Any] = {}  # The first for each node.
        self._optimizers: list[_Pair] = []
        self.unused = Unused(prefix, self._nodes)
        self._warning = when_dropped(self.unused.warn)
        self._waiting: set[int] = set()  # The nodes that lead to an unused one.
        self._parents: list[list[int]] = [[] for _ in self._nodes]
        for at, node in enumerate(self._nodes):
            for child in node.children.values():
                self._parents[child].append(at)
        self._is_busy = False
        # All is verified before anything changes. What has no taker yet is then dropped, and read again if one comes.
        keys = [key for key in self._reader.keys() if self._reader.dtype(key) is not oprack.variant]  # noqa: SIM118
        self._values = self._reader.read_all(keys)
        self.resume([pair for root in roots for pair in self._pair(0, root)], are_new=True)
        self.unused.is_expected = skip_slots

    def resume(self, pairs: list[_Pair], are_new: bool = False) -> None:
        """Restore what these objects hold that has not been restored yet."""
        if self._is_busy:  # Making a slot below calls back.
            return
        self._is_busy = True
        try:
            with unobserved():
                found = (pairs if are_new else []) + self._descend(pairs)
                if found or any(pair in self._optimizers for pair in pairs):
                    for optimizer in self._optimizers:  # Last, when their variables are known.
                        found += self._slot_pairs(optimizer.at, optimizer.item)
                if found:
                    self._assign(found)
                    self._watch()
        finally:
            self._is_busy, self._values = False, {}

    def _pair(self, at: int, item: Any, owner: Any = None) -> list[_Pair]:
        """Return the pair of these two, unless it is known."""
        if (at, id(item)) in self._pairs:
            return []
        pair = self._pairs[at, id(item)] = _Pair(at, item, owner)
        self._objects.setdefault(at, item)
        if isinstance(item, Optimizer):
            self._optimizers.append(pair)
        return [pair]

    def _descend(self, pairs: list[_Pair]) -> list[_Pair]:
        """Return the new pairs under these."""
        queue = list(pairs)
        for pair in queue:
            if saved := self._nodes[pair.at].children:
                item = pair.item
                for name, child in item._own_variables().items() if isinstance(item, Optimizer) else edges_of(item):
                    # A child that replaces one that was fully restored keeps the values that it is given.
                    if name is not None and name in saved and (name not in pair.names or saved[name] in self._waiting):
                        pair.names.add(name)
                        queue += self._pair(saved[name], child, item)
        return queue[len(pairs) :]

    def _slot_pairs(self, at: int, optimizer: Optimizer) -> Iterator[_Pair]:
        """Make the slots that were saved. Each of an optimizer's lists of them runs parallel to that of variables."""
        lists = {name: self._nodes[child].children for name, child in self._nodes[at].children.items()}
        known = {str(position): variable for position, variable in enumerate(optimizer._optimized())}
        taken = {id(item) for item in self._objects.values()}
        for position, saved in lists.get(SAVED_VARIABLES, {}).items():
            variable = self._objects.get(saved)
            if variable is None and position in known and id(known[position]) not in taken:
                variable = known[position]  # Nothing else names it, so it goes by its position.
                yield from self._pair(saved, variable)
            if isinstance(variable, BaseVariable) and not self._skip_slots:
                slots = optimizer.slots(variable)
                for name, listed in optimizer._slot_lists().items():
                    if position in lists.get(listed, ()):
                        yield from self._pair(lists[listed][position], slots[name])

    def _assign(self, pairs: list[_Pair]) -> None:
        """Variables are checked first and assigned last. Other state checks itself, so a failure takes it back."""
        fitting = [pair for pair in pairs if self._fits(pair)]
        fresh = {id(pair.item): pair for pair in reversed(fitting) if id(pair.item) not in self.restored}
        variables = [(p, self._value(p)) for p in fresh.values() if isinstance(p.item, BaseVariable)]
        with ExitStack() as undo:
            for pair in fresh.values():
                if not isinstance(pair.item, BaseVariable) and (state := state_of(pair.item)):
                    before = {name: oprack.convert_to_tensor(value) for name, value in state.save().items()}
                    saved = self._state(pair, before)
                    undo.callback(state.restore, before)
                    try:
                        state.restore(saved)
                    except errors.OpError as error:
                        raise type(error)(f"{self.prefix}: {_name(self._nodes[pair.at])}: {error.message}") from None
            defer_signals(self._commit, variables, fresh, undo)  # Or Ctrl-C could leave a model half restored.
        self.unused.numbers -= {pair.at for pair in fitting}

    def _commit(self, variables: list[tuple[_Pair, Tensor]], fresh: dict[int, _Pair], undo: ExitStack) -> None:
        undo.pop_all()
        for pair, value in variables:
            pair.item.assign(value)
        self.restored |= {key: pair.item for key, pair in fresh.items()}
        for pair in self._optimizers:
            for slots in pair.item._slots.values():
                if not fresh.keys().isdisjoint(map(id, slots.values())):
                    pair.item._after_restore(slots)

    def _fits(self, pair: _Pair) -> bool:
        attributes = self._nodes[pair.at].attributes
        if isinstance(pair.item, BaseVariable):
            return VARIABLE_VALUE in attributes
        return bool(attributes) and state_of(pair.item) is not None

    def _value(self, pair: _Pair) -> Tensor:
        key = self._nodes[pair.at].attributes[VARIABLE_VALUE]
        tensor = self._tensor(key, pair.item.dtype)
        if not (shape := pair.item.shape).is_compatible_with(tensor.shape):
            raise ValueError(f"{self.prefix}: {key} has shape {list(tensor.shape)}, but is restored into shape {shape}")
        return tensor

    def _state(self, pair: _Pair, own: dict[str, Tensor]) -> dict[str, Tensor]:
        keys = self._nodes[pair.at].attributes
        if own and own.keys().isdisjoint(keys):
            raise errors.InvalidArgumentError(
                f"{self.prefix}: {_name(self._nodes[pair.at])} was saved as {sorted(keys)}, but is restored into a "
                f"{type(pair.item).__name__}, whose state is {sorted(own)}"
            )
        return {name: self._tensor(key, own[name].dtype if name in own else None) for name, key in keys.items()}

    def _tensor(self, key: str, dtype: oprack.DType | None) -> Tensor:
        if (saved := self._reader.dtype(key)) is not dtype and dtype is not None:
            raise errors.InvalidArgumentError(f"{self.prefix}: {key} is {saved}, but is restored into {dtype}")
        return adopt(self._values[key] if key in self._values else self._reader.read(key), saved)

    def _watch(self) -> None:
        """Watch exactly the objects that may yet gain a child for which there are values."""
        self._waiting, pending = set(), list(self.unused.numbers)
        while pending:
            if (at := pending.pop()) not in self._waiting:
                self._waiting.add(at)
                pending += self._parents[at]
        for pair in self._pairs.values():
            awaited = {name for name, to in self._nodes[pair.at].children.items() if to in self._waiting}
            is_due = bool(awaited if isinstance(pair.item, Trackable) else awaited - pair.names)
            if is_due and pair.unwatch is None:
                pair.unwatch = watch_children(pair.item, pair.owner, partial(self.resume, [pair]))
            elif pair.unwatch and not is_due:
                pair.unwatch()
                pair.unwatch = None


def _name(node: Node) -> str:
    return next(iter(node.attributes.values())).partition("/.ATTRIBUTES/")[0]


def some(paths: Sequence[str], limit: int = 10) -> str:
    names = ", ".join(paths[:limit])
    return names if len(paths) <= limit else f"{names} and {len(paths) - limit} more"
