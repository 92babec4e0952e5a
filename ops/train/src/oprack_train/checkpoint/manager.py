"""`CheckpointManager`: numbers checkpoints, and removes old ones."""

from __future__ import annotations

import contextlib
import os
import re
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from oprack import errors
from oprack.pack import export
from oprack.pack.process import defer_signals, raise_if_signal
from oprack.pack.tracking import Trackable
from oprack_train.checkpoint.listing import AnyPath, Listing, as_text, gfile, log
from oprack_train.checkpoint.saving import Checkpoint, CheckpointOptions

# An empty file of this suffix marks a checkpoint that is on its way into the listing, or out. One that a kill leaves
# marked and unlisted is garbage, unlike those that were kept for good or saved by hand.
_MARK = ".unsettled"
_SHARD = r"\.data-\d{5,}-of-\d{5,}"
_TEMPORARY = r"\.tempstate[0-9a-f]{16}"


@export("train.CheckpointManager")
class CheckpointManager(Trackable):
    """Keeps the last `max_to_keep` checkpoints of a directory (None: all), and takes over those of an earlier manager.

    One checkpoint in each `keep_checkpoint_every_n_hours` stays for good. With `checkpoint_interval`, `save` does
    nothing until the variable `step_counter` has grown by that much. A directory must have one manager at a time.
    """

    def __init__(
        self,
        checkpoint: Checkpoint,
        directory: AnyPath,
        max_to_keep: int | None,
        keep_checkpoint_every_n_hours: float | None = None,
        checkpoint_name: str = "ckpt",
        step_counter: Any = None,
        checkpoint_interval: int | None = None,
        init_fn: Callable[[], object] | None = None,
        last_checkpoint_step: int | None = None,
    ) -> None:
        if max_to_keep is not None and max_to_keep <= 0:
            raise ValueError(f"max_to_keep must be positive or None, not {max_to_keep}")
        if checkpoint_interval is not None and step_counter is None:
            raise ValueError("checkpoint_interval needs a step_counter")
        self.checkpoint, self.directory, self.checkpoint_interval = checkpoint, as_text(directory), checkpoint_interval
        self._max_to_keep, self._hours, self._name = max_to_keep, keep_checkpoint_every_n_hours, checkpoint_name
        self._step_counter, self._last_step, self._init_fn = step_counter, last_checkpoint_step, init_fn
        now, listing = time.time(), Listing.read(self.directory) or Listing("", [])
        self._latest = listing.latest or None
        self._last_preserved = min(listing.last_preserved or now - 1, now - 1)
        self._times = {prefix: min(saved, now) for prefix, saved in zip(listing.prefixes, listing.times)}

    @property
    def latest_checkpoint(self) -> str | None:
        """The prefix of the newest whole checkpoint, or None."""
        return self._latest

    @property
    def checkpoints(self) -> list[str]:
        """The prefixes that will be removed in their turn, oldest first."""
        return list(self._times)

    def save(
        self, checkpoint_number: Any = None, check_interval: bool = True, options: CheckpointOptions | None = None
    ) -> str | None:
        """Write a checkpoint, by default numbered by `save_counter`. Returns its prefix, or None if it is not due."""
        step = None if self.checkpoint_interval is None else int(self._step_counter)
        if step is not None and self._last_step is not None:
            wait = self.checkpoint_interval if check_interval else 0
            if step == self._last_step or step < self._last_step + (wait or 0):
                return None
        count = self.checkpoint._count_save()
        number = count if checkpoint_number is None else int(checkpoint_number)
        prefix = os.path.join(self.directory, f"{self._name}-{number}")
        last_step, self._last_step = self._last_step, step
        try:
            return self.checkpoint._write(prefix, options, partial(self._write, prefix))
        except BaseException:
            self._last_step = last_step  # Trying again is still due.
            raise

    def restore_or_initialize(self) -> str | None:
        """Restore the latest checkpoint and return its prefix. Without one, call `init_fn` and return None."""
        self.sync()
        if self._latest is not None:
            self.checkpoint.restore(self._latest)
            self._last_step = None if self.checkpoint_interval is None else int(self._step_counter)
        elif self._init_fn is not None:
            self._init_fn()
        return self._latest

    def sync(self) -> None:
        """Wait for an asynchronous save, and raise its error if it failed."""
        self.checkpoint.sync()

    def _write(self, prefix: str, write: Callable[[], None]) -> None:
        self._sweep()
        try:
            if prefix in self._times or not gfile().exists(f"{prefix}.index"):
                _mark(prefix)
            write()
            # If the listing got ahead of `_times`, the next one would forget this checkpoint, which would then stay.
            for older in defer_signals(self._record, prefix):
                try:
                    _remove(older)
                except errors.OpError as error:  # The new checkpoint is saved all the same.
                    raise_if_signal(error)
                    log.warning("could not remove the old checkpoint %s: %s", older, error)
        finally:
            self._sweep()

    def _sweep(self) -> None:
        """Remove the marked checkpoints that are not listed, and the temporary files of this manager's saves."""
        folder, stem = os.path.split(os.path.join(self.directory, self._name))
        own = rf"{re.escape(stem)}--?\d+"
        try:
            files = gfile().listdir(folder or ".") if gfile().isdir(folder or ".") else []
            for file in files:
                if re.fullmatch(rf"(checkpoint|{own}\.(index|data-[\dof-]+)){_TEMPORARY}", file):
                    _discard(os.path.join(folder, file))
            if marks := [file for file in files if re.fullmatch(own + re.escape(_MARK), file)]:
                listing = Listing.read(self.directory) or Listing("", [])
                listed = {os.path.basename(prefix) for prefix in (listing.latest, *listing.prefixes)}
                for mark in marks:
                    if (name := mark.removesuffix(_MARK)) not in listed:
                        _remove(os.path.join(folder, name))
                    _discard(os.path.join(folder, mark))
        except errors.OpError as error:  # That is no reason to fail a save.
            raise_if_signal(error)
            log.warning("could not remove old checkpoints from %s: %s", self.directory, error)

    def _record(self, prefix: str) -> list[str]:
        """List a new checkpoint, and return the old ones that the listing no longer names, which may now go."""
        own_path = os.path.realpath(prefix)  # The listing may spell it in another way, and would then expire it.
        times = {older: saved for older, saved in self._times.items() if os.path.realpath(older) != own_path}
        times[prefix] = time.time()
        preserved, expired = self._last_preserved, []
        for older in list(times)[: -self._max_to_keep] if self._max_to_keep else ():
            saved = times.pop(older)
            if self._hours and saved - preserved >= self._hours * 3600:
                preserved = saved
            else:
                expired.append(older)
        # The listing of a copied directory may name the original's files.
        inside = os.path.join(os.path.abspath(self.directory), "")
        expired = [older for older in expired if os.path.abspath(older).startswith(inside)]
        own = [older for older in expired if older.rpartition("-")[0] == prefix.rpartition("-")[0]]
        for older in own:
            _mark(older)
        Listing(prefix, list(times), list(times.values()), preserved).write(self.directory)
        self._latest, self._times, self._last_preserved = prefix, times, preserved
        return expired


def _mark(prefix: str) -> None:
    gfile().makedirs(os.path.dirname(prefix))
    with gfile().GFile(prefix + _MARK, "wb") as file:
        file.write(b"")


def _remove(prefix: str) -> None:
    folder, name = os.path.split(prefix)
    shards = [file for file in gfile().listdir(folder or ".") if re.fullmatch(re.escape(name) + _SHARD, file)]
    for file in (f"{name}.index", *shards):
        _discard(os.path.join(folder, file))


def _discard(path: str) -> None:
    with contextlib.suppress(errors.NotFoundError):
        gfile().remove(path)
