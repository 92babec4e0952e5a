"""Reads a library's header first, since the system's loader misnames some flaws and crashes on a short file."""

from __future__ import annotations

import os
import struct
import sys

from oprack._process.signals import raise_if_signal

_MACHINES = {3: "x86", 21: "PowerPC 64", 22: "S/390", 40: "32-bit Arm", 62: "x86-64", 183: "AArch64", 243: "RISC-V"}
_OTHER_SYSTEMS = {b"MZ": "Windows", b"\xcf\xfa": "macOS", b"\xca\xfe": "macOS"}


def flaw_of(path: str) -> str | None:
    """Say why this process cannot load the file, if its header shows that."""
    ours, theirs = _header(sys.executable), _header(path)
    if not ours.startswith(b"\x7fELF"):
        return None
    if theirs[:2] in _OTHER_SYSTEMS:
        return f"it was built for {_OTHER_SYSTEMS[theirs[:2]]}; rebuild it on this machine"
    if not theirs.startswith(b"\x7fELF") or len(theirs) < 64:
        return "it is not a shared library"
    if _machine(theirs) != _machine(ours):
        return (
            f"it was built for the wrong architecture, {_machine(theirs)}, and this is {_machine(ours)}; "
            "rebuild it on this machine"
        )
    # The table of sections comes last.
    offset, size, count = struct.unpack_from("=40xQ10xHH" if ours[4] == 2 else "=32xI10xHH", theirs)
    return "the file is cut short" if offset + size * count > os.path.getsize(path) else None


def _header(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(64)
    except OSError as error:
        raise_if_signal(error)
        return b""


def _machine(header: bytes) -> str:
    number = int.from_bytes(header[18:20], "little" if header[5] == 1 else "big")
    return _MACHINES.get(number, f"ELF machine {number}")
