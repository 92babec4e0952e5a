"""The files of a slim build: the modules that are needed, their libraries, and indexes that list only those."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from oprack import as_dtype
from oprack_slim import sources
from oprack_slim.compacting import compact
from oprack_slim.inventory import Inventory, Part, Provider, module_of
from oprack_slim.needs import Needs
from oprack_slim.relink import RECIPE, BuildError, Recipe

LIBRARY_SUFFIXES = ".so", ".dylib", ".dll", ".pyd"
_FOR_DEVELOPERS = ".pyi", "py.typed", ".c", ".h", ".def", ".rs", RECIPE
_CATALOGUE = "oprack/_registry/catalogue.json"


def recipes(inventory: Inventory) -> list[Recipe]:
    return [Recipe.read(path) for part in inventory.parts for file, path in part.files.items() if file.endswith(RECIPE)]


class Contents:
    def __init__(self, needs: Needs, instruction_sets: list[str]) -> None:
        self.files: dict[Part, dict[str, bytes]] = {}
        self.notices: list[str] = []
        self._needs = needs
        self._inventory = needs.inventory
        self._instruction_sets = instruction_sets
        self._modules = needs.modules & self._inventory.modules.keys()
        self._mentioned = {text for m in self._modules for text in sources.strings(self._inventory.path_of(m))}
        for part in self._inventory.parts:
            if part.package in self._modules or any(self._inventory.modules[m][0] is part for m in self._modules):
                self.files[part] = self._files_of(part)
        self._note_what_was_dropped()

    def _files_of(self, part: Part) -> dict[str, bytes]:
        files = {file: path.read_bytes() for file, path in part.files.items() if self._keeps(file)}
        if part.is_ours:
            files |= {file: compact(data) for file, data in files.items() if file.endswith(".py")}
        if part.index is None:
            return files
        index = {module: kinds for module, kinds in part.index["modules"].items() if module in self._modules}
        for module in part.index["modules"].keys() & self._inventory.modules.keys():
            stems = list(self._libraries_of(module))
            for stem in stems:
                built = [file for file in files if file.startswith(f"{stem}.") and file.endswith(LIBRARY_SUFFIXES)]
                if module not in index:
                    files = {file: data for file, data in files.items() if file not in built}
                elif built and len(stems) == 1 and (smaller := self._relink(part, stem, module, index)):
                    files = {file: data for file, data in files.items() if file not in built} | {built[0]: smaller}
        files[part.index_file] = _compact_json({"format": part.index["format"], "modules": index})
        return files

    def _keeps(self, file: str) -> bool:
        path = PurePosixPath(file)
        if file.endswith(".py"):  # One in a folder that is no package may be read as data.
            is_data = module_of(f"{path.parent}/__init__.py") not in self._inventory.modules
            return module_of(file) in self._modules or (is_data and {path.name, path.parent.name} <= self._mentioned)
        return not file.endswith(_FOR_DEVELOPERS) or {path.name, path.parent.name} <= self._mentioned

    def _libraries_of(self, module: str) -> Iterator[str]:
        folder = PurePosixPath(self._inventory.modules[module][1]).parent
        return (str(folder / name) for name in sources.libraries(self._inventory.path_of(module)))

    def _relink(self, part: Part, stem: str, module: str, index: dict[str, Any]) -> bytes | None:
        """Return a library with only the kernels that are wanted, and take the others out of the index."""
        entries = [entry if isinstance(entry, dict) else {"op": entry} for entry in index[module].get("kernel", ())]
        ops = {entry["op"] for entry in entries if self._needs.wants(Provider(module, entry))}
        ops.update(index[module].get("op", ()))  # A row that defines an op cannot leave alone.
        try:
            if stem + RECIPE not in part.files:
                raise BuildError("it ships no recipe")
            recipe = Recipe.read(part.files[stem + RECIPE])
            unused = [t for t in recipe.types if not any(self._needs.wants_type(op, as_dtype(t)) for op in ops)]
            library = recipe.build(ops, self._instruction_sets, unused)
        except BuildError as error:
            self.notices.append(f"the kernel library of the pack '{part.name}' is kept whole: {error}")
            return None
        kernels = [original for original, entry in zip(index[module].get("kernel", ()), entries) if entry["op"] in ops]
        index[module] = {kind: names for kind, names in (index[module] | {"kernel": kernels}).items() if names}
        return library

    def _note_what_was_dropped(self) -> None:
        """The core reads this list to say how to get a missing name back."""
        files = self.files[self._inventory.core]
        dropped = defaultdict(list)
        for (kind, name), providers in sorted(self._inventory.providers.items()):
            is_asked_for = kind not in ("kernel", "gradient") and not kind.startswith("overload")
            if is_asked_for and not any(each.module in self._modules for each in providers):
                dropped[kind].append(name)
        catalogue = json.loads(files[_CATALOGUE])
        for kind in catalogue.keys() - {"pack"}:  # Advice to install a pack would be wrong now.
            kept = [name for name in catalogue[kind] if (kind, name) in self._inventory.providers]
            catalogue[kind] = {name: catalogue[kind][name] for name in kept if name not in dropped[kind]}
        files[_CATALOGUE] = _compact_json(catalogue | {"dropped": {k: _by_prefix(v) for k, v in dropped.items()}})


def _by_prefix(names: list[str]) -> dict[str, str]:
    """Write each namespace once."""
    groups = defaultdict(list)
    for name in names:
        namespace, dot, last = name.rpartition(".")
        groups[namespace + dot].append(last)
    return {prefix: " ".join(group) for prefix, group in groups.items()}


def _compact_json(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()
