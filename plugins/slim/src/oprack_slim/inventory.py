"""The core and the packs that are installed here: their files, their indexes and what those list."""

from __future__ import annotations

import json
import os
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module, metadata
from importlib.util import find_spec
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from oprack.pack.process import raise_if_signal
from oprack.pack.runtime import home_of

CORE = "core"
Key = tuple[str, str]  # A kind and a name.


@dataclass(eq=False)
class Part:
    """The core or a pack."""

    name: str
    package: str
    distribution: metadata.Distribution

    @property
    def is_ours(self) -> bool:
        is_known = home_of("pack", self.name) is not None and self.package == f"oprack_{self.name}"
        return is_known or self.distribution.name == "oprack"

    @property
    def index_file(self) -> str:
        return f"{self.package.replace('.', '/')}/index.json"

    @cached_property
    def index(self) -> dict[str, Any] | None:
        file = self.files.get(self.index_file)
        return json.loads(file.read_bytes()) if file else None

    @cached_property
    def files(self) -> dict[str, Path]:
        """Its files, by their paths in a wheel."""
        top = self.package.partition(".")[0]
        spec = find_spec(top)
        if spec is None:
            return {}
        found = {} if spec.submodule_search_locations else {Path(spec.origin or "").name: Path(spec.origin or "")}
        for folder in map(Path, spec.submodule_search_locations or ()):
            found |= {f"{top}/{path.relative_to(folder).as_posix()}": path for path in folder.rglob("*")}
        if not self.is_ours:  # It may have further packages, or libraries that auditwheel added.
            for file in self.distribution.files or ():
                if not file.parts[0].endswith(("..", ".dist-info", ".pth")) and "__editable__" not in file.name:
                    found.setdefault(file.as_posix(), Path(str(file.locate())))
        return {name: path for name, path in sorted(found.items()) if path.is_file() and "__pycache__" not in name}


class Provider(NamedTuple):
    module: str
    entry: dict[str, Any]  # As in an index, but always an object.


class Inventory:
    def __init__(self) -> None:
        self.core = Part(CORE, "oprack", metadata.distribution("oprack"))
        packs: dict[str, Part] = {}
        for point in metadata.entry_points(group="oprack"):
            assert point.dist
            packs.setdefault(point.name, Part(point.name, point.value, point.dist))
        self.installed = [self.core, *(packs[name] for name in sorted(packs))]
        disabled = {name.strip() for name in os.environ.get("OPRACK_DISABLE", "").split(",")}
        self.parts = [part for part in self.installed if part.name not in disabled and _is_usable(part)]
        self._share_out_files()

        self.modules: dict[str, tuple[Part, str]] = {}  # Where each Python module's file is.
        self.providers: dict[Key, list[Provider]] = {}
        providers = defaultdict(list)
        for part in self.parts:
            self.modules |= {module_of(file): (part, file) for file in part.files if file.endswith(".py")}
            for module, kinds in part.index["modules"].items() if part.index else ():
                for kind, entries in kinds.items():
                    for entry in entries:
                        entry = entry if isinstance(entry, dict) else {"op": entry}
                        providers[kind, entry["op"]].append(Provider(module, entry))
        self.providers.update(providers)

    def _share_out_files(self) -> None:
        """A distribution may hold several packs. Each keeps its own package, and the first of them the rest."""
        homes = [(f"{part.package.replace('.', '/')}/", part) for part in self.installed]
        homes.sort(key=lambda home: -len(home[0]))
        owners: dict[str, Part] = {}
        for part in self.parts:
            for file in part.files.keys() - owners.keys():
                owners[file] = next((owner for folder, owner in homes if file.startswith(folder)), part)
            part.files = {file: path for file, path in part.files.items() if owners[file] is part}

    def path_of(self, module: str) -> Path:
        part, file = self.modules[module]
        return part.files[file]


def module_of(file: str) -> str:
    return ".".join(PurePosixPath(file).with_suffix("").parts).removesuffix(".__init__")


def _is_usable(part: Part) -> bool:
    """A broken pack is left out, as is one that was installed without a compiler. The core warns of both."""
    try:
        import_module(part.package)
        return bool(part.files) and (part.index is None or isinstance(part.index["modules"], dict))
    except Exception as error:
        raise_if_signal(error)
        return False
