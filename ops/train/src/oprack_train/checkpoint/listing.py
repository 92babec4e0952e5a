"""The text file `checkpoint`, which lists a directory's checkpoints and names the latest."""

from __future__ import annotations

import logging
import os
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import oprack
from oprack import errors, raw_ops
from oprack.pack import export

AnyPath: TypeAlias = str | bytes | os.PathLike[Any]

log = logging.getLogger("oprack")
_FIELD = re.compile(rb"""\s*(\w+)\s*:\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([-+.\w]+))\s*(?:#.*)?""")
_NEEDS_ESCAPE = re.compile(rb'[^ -~]|["\\]')


def as_text(path: AnyPath) -> str:
    return os.fsdecode(path)


def gfile() -> Any:
    return oprack.io.gfile


@dataclass
class Listing:
    """Prefixes are whole paths here. In the file they are relative, so that the directory can be moved."""

    latest: str
    prefixes: list[str]
    times: list[float] = field(default_factory=list)
    last_preserved: float | None = None

    def write(self, directory: str) -> None:
        def quoted(prefix: str) -> str:
            name = os.fsencode(prefix.removeprefix(os.path.join(directory, "")))
            return '"' + _NEEDS_ESCAPE.sub(lambda found: b"\\%03o" % ord(found[0]), name).decode() + '"'

        lines = [f"model_checkpoint_path: {quoted(self.latest)}"]
        lines += [f"all_model_checkpoint_paths: {quoted(prefix)}" for prefix in self.prefixes]
        lines += [f"all_model_checkpoint_timestamps: {saved!r}" for saved in self.times]
        if self.last_preserved is not None:
            lines.append(f"last_preserved_timestamp: {self.last_preserved!r}")
        raw_ops.WriteFile(filename=os.path.join(directory, "checkpoint"), contents="\n".join([*lines, ""]))

    @staticmethod
    def read(directory: str, filename: str = "checkpoint") -> Listing | None:
        path = os.path.join(directory, filename)
        if not gfile().exists(path):
            return None
        with gfile().GFile(path, "rb") as file:
            text = file.read()
        try:
            fields = _parse(text)
            latest, prefixes = (
                [name if "://" in name else os.path.join(directory, name) for name in fields.get(key, ())]
                for key in ("model_checkpoint_path", "all_model_checkpoint_paths")
            )
            times, preserved = (
                [float(number) for number in fields.get(key, ())]
                for key in ("all_model_checkpoint_timestamps", "last_preserved_timestamp")
            )
            if not latest:
                raise ValueError("it names no model_checkpoint_path")
        except ValueError as cause:  # Saying "no checkpoint" would start training again, over the old files.
            raise errors.DataLossError(f"{path} is corrupt: {cause}") from None
        return Listing(latest[-1], prefixes, times, preserved[-1] if preserved else None)


def _parse(text: bytes) -> dict[str, list[str]]:
    fields: dict[str, list[str]] = {}
    for number, line in enumerate(text.splitlines(), 1):
        if found := _FIELD.fullmatch(line):
            value = (found[2] or found[3] or found[4] or b"").decode("unicode_escape").encode("latin-1")
            fields.setdefault(found[1].decode(), []).append(os.fsdecode(value))
        elif line.strip()[:1] not in (b"", b"#"):
            raise ValueError(f"line {number} is not `name: value`")
    return fields


@export("train.latest_checkpoint")
def latest_checkpoint(checkpoint_dir: AnyPath, latest_filename: str | None = None) -> str | None:
    """Return the prefix of the checkpoint that was last saved in a directory, or None."""
    listing = Listing.read(as_text(checkpoint_dir), latest_filename or "checkpoint")
    if listing and not gfile().exists(f"{listing.latest}.index"):
        log.warning("the latest checkpoint, %s, is gone", listing.latest)
        return None
    return listing.latest if listing else None


class CheckpointState(NamedTuple):
    """What a directory's `checkpoint` file says. Times are in seconds since 1970."""

    model_checkpoint_path: str
    all_model_checkpoint_paths: list[str]
    all_model_checkpoint_timestamps: list[float]
    last_preserved_timestamp: float


@export("train.get_checkpoint_state")
def get_checkpoint_state(checkpoint_dir: AnyPath, latest_filename: str | None = None) -> CheckpointState | None:
    """Return the latest checkpoint of a directory and the others that are listed, or None if it has no listing."""
    found = Listing.read(as_text(checkpoint_dir), latest_filename or "checkpoint")
    return CheckpointState(found.latest, found.prefixes, found.times, found.last_preserved or 0.0) if found else None


@export("train.checkpoints_iterator")
def checkpoints_iterator(
    checkpoint_dir: AnyPath,
    min_interval_secs: float = 0,
    timeout: float | None = None,
    timeout_fn: Callable[[], bool] | None = None,
) -> Iterator[str]:
    """Yield a directory's latest checkpoint whenever there is a new one, at most once in `min_interval_secs`.

    It ends when none has come for `timeout` seconds, unless there is a `timeout_fn` and that returns false.
    """
    last, waiting_since = None, time.monotonic()
    while True:
        if (prefix := latest_checkpoint(checkpoint_dir)) not in (None, last) and prefix:
            last, started = prefix, time.monotonic()
            yield prefix
            time.sleep(max(started + min_interval_secs - time.monotonic(), 0))
        elif (left := 1.0 if timeout is None else waiting_since + timeout - time.monotonic()) > 0:
            time.sleep(min(left, 1.0))
            continue
        elif timeout_fn is None or timeout_fn():
            return
        waiting_since = time.monotonic()
