"""The one table of everything that packs provide, whether it is loaded yet or only promised by an index."""

from __future__ import annotations

import itertools
from bisect import bisect_left
from collections.abc import Callable, Iterator
from typing import Any

from oprack import errors
from oprack._process.signals import defer_signals
from oprack._registry.index_file import INDEX_FORMAT, entry_names
from oprack._registry.lazy_module import LazyModule, importing_module
from oprack._registry.packs import USER, Pack

Key = tuple[str, str]  # A kind ("op", "kernel", "gradient", "name", "command", ...) and a name.


class Entry:
    """One registration."""

    __slots__ = ("description", "module", "provider", "serial", "slot", "value")

    def __init__(self, value: Any, description: Any, slot: Any, provider: str, module: str, serial: int) -> None:
        self.value = value
        self.description = description  # As the index writes it.
        self.slot = slot  # A later registration by the same provider in the same slot replaces this one.
        self.provider = provider
        self.module = module
        self.serial = serial


class Registry:
    def __init__(self) -> None:
        self.packs: dict[str, Pack] = {}
        self.listeners: list[Callable[[str, str], None]] = []  # Told the kind and name of what changed.
        self.watchers: list[Callable[[str, str, Any], None]] = []  # Told what is used: see `runtime.on_use`.
        self._by_package: dict[str, Pack] = {}
        self._sources: dict[str, LazyModule] = {}
        self._tables: dict[str, dict[str, tuple[LazyModule, ...]]] = {"op": {}}  # See `_promised`.
        self._names: dict[str, list[str]] = {}  # See `_sorted_names`.
        self._entries: dict[Key, list[Entry]] = {}
        self._by_module: dict[str, dict[Key, list[Entry]]] = {}
        self._serials = itertools.count()

    # Packs

    def add_pack(self, pack: Pack) -> bool:
        """Say whether the pack is new. The bundle and a separate distribution may both declare it."""
        first = self.packs.setdefault(pack.name, pack)
        if first is pack:
            self._by_package[pack.package] = pack
        elif first.package != pack.package:
            first.report(f"{first.package} and {pack.package} both use this name", "uninstall or rename one")
        return first is pack

    def add_index(self, pack: Pack, index: dict[str, Any]) -> None:
        pack.index = index
        for module, provided in index["modules"].items():
            source = self._sources[module] = LazyModule(pack, module, provided)
            for kind, table in self._tables.items():
                for name in _enter(table, source, kind):
                    if kind == "op" and table[name][0].pack is not pack:
                        self._report_clash(name, table[name][0].pack, pack)
        self._names = {}

    def _promised(self, kind: str) -> dict[str, tuple[LazyModule, ...]]:
        """Return the modules that promise each name. Most programs never ask for most kinds, so this is lazy."""
        table = self._tables.get(kind)
        if table is None:
            table = {}
            for source in list(self._sources.values()):
                _enter(table, source, kind)
            self._tables[kind] = table
        return table

    def load_module(self, pack: Pack, module: str) -> LazyModule:
        source = self._sources.setdefault(module, LazyModule(pack, module, {}))
        self._load(source)
        return source

    def _load(self, source: LazyModule) -> None:
        if not source.loaded:
            defer_signals(self._import, source)  # Many libraries cannot be imported again once they were interrupted.

    def _import(self, source: LazyModule) -> None:
        if not source.load():
            return
        pack = source.pack
        if source.failure:
            self._forget(source.module)
            root = self._sources.get(pack.package, source)
            self._load(root)  # If the package itself fails, one warning does for all its modules.
            if not source.lacks_library and (root is source or not root.failure):
                pack.report(*source.failure)
        elif pack.index is not None and self.describe_module(source.module) != source.promised:
            pack.report(f"its index is stale: {source.module} registers other things than it lists", pack.reindex)

    def _forget(self, module: str) -> None:
        for key, entries in self._by_module.pop(module, {}).items():
            self._entries[key] = [other for other in self._entries[key] if other not in entries]
            self._announce(key)

    def _report_clash(self, op: str, first: Pack, second: Pack) -> None:
        first, second = sorted((first, second), key=lambda pack: pack.name)
        second.report(f"packs '{first.name}' and '{second.name}' both define {op}", "uninstall or disable one")

    # Registering

    def add(self, kind: str, name: str, value: Any, description: Any = None, slot: Any = None) -> Entry:
        return self.add_all(kind, [(name, value, description or name, slot)])[0]

    def add_all(self, kind: str, items: list[tuple[str, Any, Any, Any]]) -> list[Entry]:
        """Register names with their values, descriptions and slots. A library brings a thousand at once."""
        module = importing_module()
        pack = self._pack_of(module)
        provider = pack.name if pack else USER
        by_name: dict[str, dict[Any, Entry]] = {}
        entries = []
        for name, value, description, slot in items:
            entries.append(Entry(value, description, slot, provider, module, next(self._serials)))
            by_name.setdefault(name, {})[slot] = entries[-1]
        for name, slots in by_name.items():
            key = kind, name
            if kind == "op":
                self._check_owner(name, pack)
            kept = [old for old in self._entries.get(key, ()) if old.provider != provider or old.slot not in slots]
            self._entries[key] = [*kept, *slots.values()]
            if pack:
                self._by_module.setdefault(module, {}).setdefault(key, []).extend(slots.values())
            self._announce(key)
        return entries

    def _check_owner(self, op: str, pack: Pack | None) -> None:
        provider = pack.name if pack else USER
        for owner in self.providers("op", op) - {provider}:
            if pack is None or owner == USER:
                raise errors.AlreadyExistsError(
                    f"{op} is defined by both '{owner}' and '{provider}'; "
                    f"rename one, or add a kernel with oprack.pack.extend({op!r})"
                )
            self._report_clash(op, self.packs[owner], pack)

    def remove_users(self, kind: str, name: str) -> None:
        """Drop what scripts and notebooks have registered under this name."""
        self._entries[kind, name] = [entry for entry in self._entries.get((kind, name), []) if entry.provider != USER]
        self._announce((kind, name))

    def _pack_of(self, module: str) -> Pack | None:
        while module and module not in self._by_package:
            module = module.rpartition(".")[0]
        return self._by_package.get(module)

    def announce_all(self, kind: str) -> None:
        """Have listeners drop whatever they made from things of this kind, since a setting has changed."""
        for key in list(self._entries):
            if key[0] == kind:
                self._announce(key)

    def _announce(self, key: Key) -> None:
        if key[1] not in self._tables.get(key[0], ()):
            self._names = {}
        for listener in self.listeners:
            listener(*key)

    # Looking up

    def entries(self, kind: str, name: str) -> list[Entry]:
        """Load every module that provides this, and return what they registered."""
        for watcher in self.watchers:
            watcher(kind, name, None)
        for source in self._promised(kind).get(name, ()):
            self._load(source)
        found = self._entries.get((kind, name), [])
        return [entry for entry in found if entry.provider == USER or not self.packs[entry.provider].disabled]

    def loaded(self, kind: str, name: str) -> list[Any]:
        """Return the values that are registered by now."""
        return [entry.value for entry in self._entries.get((kind, name), ())]

    def failures(self, kind: str, name: str) -> list[LazyModule]:
        """Return the modules that promised this and failed to load."""
        return [source for source in self._promised(kind).get(name, ()) if source.failure]

    def providers(self, kind: str, name: str) -> set[str]:
        promised = {source.pack.name for source in self._promised(kind).get(name, ())}
        return promised | {entry.provider for entry in self._entries.get((kind, name), ())}

    def names(self, kind: str) -> list[str]:
        """List what is promised or registered, without loading anything."""
        return list(self._sorted_names(kind))

    def names_under(self, kind: str, prefix: str) -> list[str]:
        """List those of the names that start with a prefix."""
        names = self._sorted_names(kind)
        return names[bisect_left(names, prefix) : bisect_left(names, prefix + "\U0010ffff")]

    def _sorted_names(self, kind: str) -> list[str]:
        cache = self._names  # If another thread replaces it meanwhile, what is out of date goes into the old one.
        if kind not in cache:
            registered = [key[1] for key, entries in list(self._entries.items()) if entries and key[0] == kind]
            cache[kind] = sorted({*self._promised(kind), *registered})
        return cache[kind]

    # Describing

    def describe_module(self, module: str) -> dict[str, list[Any]]:
        provided: dict[str, list[Any]] = {}
        for (kind, _), entries in sorted(self._by_module.get(module, {}).items()):
            distinct = {str(entry.description): entry.description for entry in entries}
            provided.setdefault(kind, []).extend(distinct[text] for text in sorted(distinct))
        return provided

    def describe(self, pack: Pack) -> dict[str, Any]:
        """Return the index of what the pack's modules have registered so far."""
        modules = {module: self.describe_module(module) for module in sorted(self._modules_of(pack))}
        return {"format": INDEX_FORMAT, "modules": modules}

    def _modules_of(self, pack: Pack) -> Iterator[str]:
        return (module for module in list(self._by_module) if self._pack_of(module) is pack)


def _enter(table: dict[str, tuple[LazyModule, ...]], source: LazyModule, kind: str) -> set[str]:
    """Add what a module promises to a table, and return the names that others promise too."""
    if kind not in source.promised:
        return set()
    names: dict[str, tuple[LazyModule, ...]] = dict.fromkeys(entry_names(source.promised[kind]), (source,))
    shared = names.keys() & table.keys()
    names.update({name: (*table[name], source) for name in shared})
    table.update(names)
    return shared


registry = Registry()
