"""Name scopes, which prefix the names of variables."""

from __future__ import annotations

from oprack._process.scope_var import ScopeVar

_prefixes: ScopeVar[tuple[str, ...]] = ScopeVar("name_scopes", ("",))


class name_scope:
    """Prefixes the names of the variables made in a `with` block, which yields the prefix, such as "outer/inner/".

    A name that ends in "/" replaces the prefix, and "" clears it.
    """

    def __init__(self, name: str) -> None:
        if not isinstance(name, str):
            raise ValueError(f"a scope's name must be a string, not {name!r}")
        self._name = name

    @property
    def name(self) -> str:
        """The name that it was given."""
        return self._name

    def __enter__(self) -> str:
        prefixes = _prefixes.get()
        prefix = self._name if self._name[-1:] in ("", "/") else f"{prefixes[-1]}{self._name}/"
        _prefixes.set((*prefixes, prefix))
        return prefix

    def __exit__(self, *exception: object) -> None:
        _prefixes.set(_prefixes.get()[:-1] or ("",))


def get_current_name_scope() -> str:
    """Return the names of the scopes around the caller, such as "outer/inner"."""
    return _prefixes.get()[-1].rstrip("/")
