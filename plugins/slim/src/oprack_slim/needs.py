"""From a selection to all the modules, tuned kernels and libraries that it needs."""

from __future__ import annotations

import importlib
from collections.abc import Iterable
from typing import Any

from oprack import DType, errors
from oprack.pack import provided
from oprack.pack.process import raise_if_signal
from oprack.pack.runtime import find_op, kernels_of, on_use, rules_of
from oprack_slim import sources
from oprack_slim.inventory import Inventory, Key, Provider
from oprack_slim.reach import reach
from oprack_slim.selection import ANY, Selection, parse_types


class Needs:
    def __init__(self, selection: Selection, inventory: Inventory) -> None:
        self.inventory = inventory
        self.selection = Selection({op: set(types) for op, types in selection.ops.items()})
        self.imported: set[str] = set()  # Modules that may well be loaded, those of libraries too.
        self.modules: set[str] = set()  # The modules to ship: also what any function of those may import.
        self._keys: set[Key] = set()
        self._pending = sorted(selection.keys())
        self._import(module for module, (part, _) in inventory.modules.items() if part is inventory.core)
        for part in inventory.parts:
            if part.index is None and part is not inventory.core:  # It is loaded whole at import.
                self._import(module for module, (owner, _) in inventory.modules.items() if owner is part)
        if selection.gradients or any(job.kind == "script" for job in selection.jobs):
            self._pending += self._ops_of_the_core()
        for op in sorted(selection.gradients):
            for kind, name in reach([rule.function for rule in rules_of(op)], inventory)[0]:
                if kind == "op" and name not in selection.ops:
                    self.selection.add(kind, name, [ANY])
        self._resolve()

    def wants(self, provider: Provider) -> bool:
        """Say whether a kernel stays: it serves a selected call, or is what an op falls back on."""
        op = provider.entry["op"]
        if ("op", op) not in self._keys:
            return False
        is_selected = self.selection.takes(op, provider.entry.get("types", ""))
        return is_selected or _is_fallback(provider) or not self._has_fallback(op)

    def wants_type(self, op: str, dtype: DType) -> bool:
        """Say whether a kept kernel needs its code for a type: a selected call has it, or nothing else would serve."""
        calls, signature = self.selection.ops.get(op) or {ANY}, find_op(op).signature
        if ANY in calls or not self._has_fallback(op):
            return True
        is_fixed = any(argument.type is dtype for argument in (*signature.inputs, *signature.outputs))
        return is_fixed or any(dtype in types for call in calls for types in parse_types(call).values())

    def _has_fallback(self, op: str) -> bool:
        return any(map(_is_fallback, self.inventory.providers.get(("kernel", op), ())))

    def _resolve(self) -> None:
        looked_up: list[Key] = []
        on_use(lambda kind, name, _: looked_up.append((kind, name)))
        while self._pending:
            key = self._pending.pop()
            if key not in self._keys:
                self._keys.add(key)
                self._add(*key)
            # A module may look things up as it loads.
            self._pending += [key for key in looked_up if key in self.inventory.providers and key[0] != "kernel"]
            looked_up.clear()

    def _add(self, kind: str, name: str) -> None:
        providers = self.inventory.providers
        modules = [provider.module for provider in providers.get((kind, name), ())]
        functions: list[Any]
        if kind == "op":
            modules += [provider.module for provider in providers.get(("kernel", name), ()) if self.wants(provider)]
            functions = [find_op(name).checker, *(getattr(kernel, "function", None) for kernel in kernels_of(name))]
        elif kind == "gradient":
            functions = [rule.function for rule in rules_of(name)]
        else:
            functions = [provided(kind, name)]
        # The methods behind a name such as `saved_model.load` lead to most ops. Only a run says which are needed.
        keys, imported = reach(functions, self.inventory, with_methods=kind == "op")
        self._pending += sorted(keys)
        self._import([*modules, *imported])
        for module in modules:
            if kind == "rewrite":  # Its module's other rules will be on too.
                index = self.inventory.modules[module][0].index or {}
                self._pending += [(kind, other) for other in index["modules"][module][kind]]
            try:
                importlib.import_module(module)
            except Exception as error:
                raise_if_signal(error)
                raise errors.FailedPreconditionError(f"{name} needs {module}, which fails to load: {error}") from error

    def _import(self, modules: Iterable[str]) -> None:
        modules = list(modules)
        for found, lazy in (self.imported, False), (self.modules, True):
            pending = modules.copy()
            while pending:
                if (module := pending.pop()) in found:
                    continue
                found.add(module)
                if module not in self.inventory.modules:
                    continue
                part, _ = self.inventory.modules[module]
                pending += sources.imports(module, self.inventory.path_of(module), lazy or not part.is_ours)
                if not part.is_ours:  # Who knows how it imports? Only what its index lists can go.
                    listed = part.index["modules"] if part.index else {}
                    pending += [m for m, (o, _) in self.inventory.modules.items() if o is part and m not in listed]

    def _ops_of_the_core(self) -> list[Key]:
        """The ops behind operators and the tape, which a program may use without naming them."""
        paths = [path for file, path in self.inventory.core.files.items() if file.endswith(".py")]
        named = {("op", text) for path in paths for text in sources.strings(path)}
        return sorted(named & self.inventory.providers.keys())


def _is_fallback(provider: Provider) -> bool:
    return not provider.entry.keys() & {"types", "features", "device"} and provider.entry.get("priority", 0) <= 0
