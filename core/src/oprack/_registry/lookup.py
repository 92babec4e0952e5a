"""Finds an op or an exported name, or says why it is not there."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from oprack import errors
from oprack._registry.catalogue import NOT_IMPLEMENTED, dropped, homes
from oprack._registry.catalogue import home_of as home_of
from oprack._registry.registry import registry

if TYPE_CHECKING:
    from oprack._registry.op import Op


# Each is an AttributeError too, so that `hasattr(raw_ops, name)` works.
class NotInstalledError(errors.NotFoundError, AttributeError):
    pass


class NotImplementedOpError(errors.UnimplementedError, AttributeError):
    pass


def find_op(name: str) -> Op:
    """Return an op's definition, loading its module if need be."""
    return find("op", name)


def find(kind: str, name: str) -> Any:
    """Return the one thing of this kind and name."""
    entries = registry.entries(kind, name)
    providers = sorted({entry.provider for entry in entries})
    if len(providers) > 1:
        raise errors.AlreadyExistsError(
            f"{name} is defined by the packs {' and '.join(map(repr, providers))}; "
            "uninstall one, or switch it off with OPRACK_DISABLE"
        )
    if entries:
        return entries[-1].value
    for source in registry.failures(kind, name):
        raise NotInstalledError(f"{name} is unavailable: {'; '.join(source.failure or ())}") from source.error
    raise _missing(kind, name)


def suggestion(name: str, candidates: Iterable[str]) -> str:
    return _suggestion(name[:100].lower(), tuple(candidates))


@lru_cache(maxsize=64)  # Libraries probe for the same absent names again and again, with `hasattr`.
def _suggestion(name: str, candidates: tuple[str, ...]) -> str:
    from difflib import get_close_matches

    by_lower_case = {candidate.lower(): candidate for candidate in candidates}
    nearest = get_close_matches(name, by_lower_case, 1)
    return f"; did you mean {by_lower_case[nearest[0]]}?" if nearest else ""


def _missing(kind: str, name: str) -> errors.OpError:
    home = home_of(kind, name)
    if any(f"{other}.".startswith(name + ".") for other in dropped(kind)):
        how = f"--ops {name}" if kind == "op" else f"{name!r} among the selection's `{kind}` entries"
        return NotInstalledError(
            f"{name} is not in this slim build of oprack; to add it, run `oprack slim` again with {how}, "
            "where the whole of oprack is installed"
        )
    if home == NOT_IMPLEMENTED:
        return NotImplementedOpError(
            f"oprack does not implement TensorFlow's {name}; to add it, use oprack.pack.define in your script, "
            "or start a pack with `oprack new`"
        )
    pack = registry.packs.get(min(registry.providers(kind, name), default=home) or "")
    if pack and pack.disabled:
        return NotInstalledError(f"{name} is in the pack '{pack.name}', which OPRACK_DISABLE has switched off")
    if pack and pack.problems:
        return NotInstalledError(f"{name} is in the broken pack '{pack.name}': {'; '.join(pack.problems[0])}")
    if pack:
        return NotInstalledError(f"{name} is not in the installed version of the pack '{pack.name}'; upgrade it")
    if home:
        return NotInstalledError(f"{name} is in the pack '{home}', which is not installed: install oprack-{home}")
    hint = suggestion(name, [*registry.names(kind), *homes(kind)])
    return NotInstalledError(f"oprack has no {kind} {name!r}{hint}")
