"""What a restore returns."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

from oprack.pack.tracking import Trackable
from oprack_train.checkpoint.restoring import COUNTER, Restoration, some


class Status(Trackable):
    """What a restore has matched so far. Each method returns the status, or raises `AssertionError`."""

    def __init__(self, restoration: Restoration | None, live: Callable[[], dict[str, Any]]) -> None:
        self._restoration = restoration
        self._live = live  # Returns the objects that have state now, by path.

    def assert_consumed(self) -> Self:
        """Require that each object got a value, and that each saved value was used."""
        restoration = self._started()
        if unused := restoration.unused.paths():
            raise AssertionError(f"nothing took these values of {restoration.prefix}: {some(unused)}")
        return self.assert_existing_objects_matched()

    def assert_existing_objects_matched(self) -> Self:
        """Require that each object got a value."""
        restoration = self._started()
        if missing := [key for key in self._unmatched() if key != COUNTER]:
            raise AssertionError(f"{restoration.prefix} had no value for {some(missing)}")
        return self

    def assert_nontrivial_match(self) -> Self:
        """Require that some object, other than the save counter, got a value."""
        if not self._live().keys() - {*self._unmatched(), COUNTER}:
            raise AssertionError(f"nothing in {self._started().prefix} matched the objects")
        return self

    def expect_partial(self) -> Self:
        """Give no warning about saved values that nothing takes."""
        if self._restoration:
            self._restoration.unused.is_expected = True
        return self

    def run_restore_ops(self, session: object = None) -> None:
        """Do nothing: the values are in as soon as their objects exist."""

    def _unmatched(self) -> list[str]:
        restored = self._started().restored
        return [key for key, item in self._live().items() if id(item) not in restored]

    def _started(self) -> Restoration:
        if self._restoration is None:
            raise AssertionError("nothing was restored, since the path was None")
        return self._restoration
