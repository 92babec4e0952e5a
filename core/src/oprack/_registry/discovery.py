"""Finds the installed packs when oprack is imported."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Iterator

from oprack._process.signals import raise_if_signal
from oprack._registry.catalogue import homes
from oprack._registry.packs import Pack, PackWarning
from oprack._registry.registry import registry

_PREFIX = "oprack_"  # Of the package of each first-party pack.


def discover() -> None:
    mode = os.environ.get("OPRACK_REGISTRATION") or "v2"
    if mode not in ("v1", "v2"):
        warnings.warn(f"OPRACK_REGISTRATION is {mode!r}, not v1 or v2; using v2", PackWarning, stacklevel=2)
    disabled = {name.strip() for name in os.environ.get("OPRACK_DISABLE", "").split(",")}
    packs = []
    for pack in installed_packs():
        pack.disabled = pack.name in disabled
        if registry.add_pack(pack) and not pack.disabled:
            packs.append(pack)
    for pack in packs:
        if (index := pack.read_index()) is not None:
            registry.add_index(pack, index)
    for pack in packs:
        if pack.is_usable and (mode == "v1" or pack.index is None):
            for module in pack.modules():
                registry.load_module(pack, module)


def installed_packs() -> Iterator[Pack]:
    """Yield the entry points of the group `oprack`, and then any first-party pack whose metadata was stripped."""
    listings = {site: _listing(site) for site in sys.path if isinstance(site, str)}
    sites = {name: site for site, names in reversed(listings.items()) for name in names if name.startswith(_PREFIX)}
    declared, distributions = set(), set()
    for site, distribution, version, text in _entry_point_files(listings):
        distributions.add(distribution)
        section = text.partition("[oprack]")[2].partition("\n[")[0]
        for line in section.splitlines():
            name, equals, package = (part.strip() for part in line.partition("="))
            if equals and not name.startswith(("#", ";")):
                declared |= {package, _PREFIX + name}
                yield Pack(name, package, _find_folder(package, site, sites.get(package)), distribution, version)
    # With the core's own metadata gone too, the packs may be in a zip or a frozen program, which cannot be listed.
    candidates = sites.keys() if "oprack" in distributions else {_PREFIX + name for name in homes("pack")}
    for package in sorted(candidates - declared):
        name = package.removeprefix(_PREFIX)
        if name.isidentifier() and name in homes("pack") and (folder := _find_folder(package, sites.get(package))):
            pack = Pack(name, package, folder, f"oprack-{name}")
            if pack.has_index:  # Otherwise it is what an uninstall left behind.
                yield pack


def _listing(site: str) -> list[str]:
    try:
        return sorted(os.listdir(site or "."))
    except (OSError, ValueError) as error:
        raise_if_signal(error)
        return []


def _entry_point_files(listings: dict[str, list[str]]) -> Iterator[tuple[str, str, str, str]]:
    """Read each distribution's entry points. Importing importlib.metadata would take longer than all of this."""
    seen = set()
    for site, names in listings.items():
        for name in names:
            if not name.endswith((".dist-info", ".egg-info")):
                continue
            distribution, _, version = name.rpartition(".")[0].partition("-")
            distribution = distribution.lower().replace("_", "-")
            if distribution in seen:
                continue
            seen.add(distribution)
            try:
                with open(f"{site or '.'}/{name}/entry_points.txt", "rb", buffering=0) as file:
                    yield site, distribution, version, file.read().decode(errors="replace")
            except OSError as error:
                raise_if_signal(error)


def _find_folder(package: str, *likely_sites: str | None) -> str | None:
    """Locate a package without importing it. For a single module, the result is a folder that does not exist."""
    top, *rest = package.split(".")
    for site in likely_sites:
        if site is not None and os.path.isfile(os.path.join(site, top, "__init__.py")):
            return os.path.abspath(os.path.join(site, top, *rest))
    from importlib.util import find_spec

    try:
        spec = find_spec(top)
    except (ImportError, ValueError) as error:
        raise_if_signal(error)
        return None
    if spec is None:
        return None
    folders = list(spec.submodule_search_locations or [os.path.splitext(spec.origin or "")[0]])
    return os.path.join(folders[0], *rest)
