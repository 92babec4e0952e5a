"""Generates a pack's index from its decorators."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
from collections.abc import Callable

from oprack._native.library import stand_in_builder
from oprack._registry.index_file import format_index
from oprack._registry.packs import Pack
from oprack._registry.registry import registry


def build_index(
    folder: str | os.PathLike[str],
    package: str | None = None,
    digest: bool = False,
    builder: Callable[[list[str]], str] | None = None,
) -> str:
    """Import every module of the package in `folder`, and return the text of its index.json.

    The pack need not be installed. If another copy of it is, the two cannot be in one process. With `digest`, the
    index goes stale on any edit. `builder` compiles the C files of a library that is missing or out of date.
    """
    folder = os.path.realpath(folder)
    package = package or os.path.basename(folder)
    pack = next((p for p in registry.packs.values() if p.package == package), None) or Pack(package, package, folder)
    pack.folder, pack.disabled, pack.index = folder, False, None  # With no index, it cannot be reported as stale.
    registry.add_pack(pack)
    token = stand_in_builder.set(builder)
    try:
        _import_from(folder, pack)
        for module in pack.modules():
            importlib.import_module(module)
    finally:
        stand_in_builder.reset(token)
    return format_index(registry.describe(pack) | ({"digest": pack.digest()} if digest else {}))


def _import_from(folder: str, pack: Pack) -> None:
    """Import the package from this very folder, whatever it is called and whatever is installed."""
    if pack.package in sys.modules:
        if os.path.realpath(sys.modules[pack.package].__path__[0]) != folder:
            raise ImportError(f"another {pack.package} is imported already; if it is a pack, switch it off")
        return
    sys.path.insert(0, os.path.normpath(os.path.join(folder, *[os.pardir] * (pack.package.count(".") + 1))))
    if os.path.basename(folder) != pack.package.rpartition(".")[2]:
        spec = importlib.util.spec_from_file_location(pack.package, os.path.join(folder, "__init__.py"))
        assert spec and spec.loader
        module = sys.modules[pack.package] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
