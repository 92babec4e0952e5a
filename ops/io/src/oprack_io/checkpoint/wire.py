"""Varints, checksums and just enough of protobuf's wire format. Importing protobuf would cost more than reading."""

from __future__ import annotations

from typing import Any

from fastcrc import crc32

_VARINT, _FIXED64, _BYTES, _FIXED32 = 0, 1, 2, 5


class Corrupt(Exception):
    """These bytes are not what the format allows. The caller knows which file they came from."""


def crc(data: Any, start: int = 0) -> int:
    """Extend a CRC-32C over a buffer."""
    return crc32.iscsi(data, start)


def masked(value: int) -> int:
    """Return a checksum as it is stored: rotated and offset, so that it can itself be checksummed."""
    return ((value >> 15 | value << 17) + 0xA282EAD8) & 0xFFFFFFFF


def read_varint(data: bytes, at: int) -> tuple[int, int]:
    """Return the number at `at` and the position after it."""
    value = shift = 0
    while at < len(data) and shift < 70:
        byte = data[at]
        at += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, at
        shift += 7
    raise Corrupt("a number has no end")


def varint(value: int) -> bytes:
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)


def take(data: bytes, at: int, size: int) -> tuple[bytes, int]:
    if at + size > len(data):
        raise Corrupt("a field runs past the end of its record")
    return data[at : at + size], at + size


class Message:
    """The fields of one protobuf message, by number."""

    def __init__(self, data: bytes) -> None:
        self._numbers: dict[int, int] = {}
        self._nested: dict[int, list[bytes]] = {}
        at = 0
        while at < len(data):
            tag, at = read_varint(data, at)
            field, kind = tag >> 3, tag & 7
            if kind == _VARINT:
                self._numbers[field], at = read_varint(data, at)
            elif kind == _BYTES:
                size, at = read_varint(data, at)
                value, at = take(data, at, size)
                self._nested.setdefault(field, []).append(value)
            elif kind in (_FIXED32, _FIXED64):
                value, at = take(data, at, 4 if kind == _FIXED32 else 8)
                self._numbers[field] = int.from_bytes(value, "little")
            else:
                raise Corrupt(f"a record has a field of unknown kind {kind}")

    def number(self, field: int, default: int = 0) -> int:
        value = self._numbers.get(field, default)
        if value >> 63 > 0:
            raise Corrupt("a record has a negative size or position")
        return value

    def text(self, field: int) -> str:
        try:
            return self._nested.get(field, [b""])[-1].decode()
        except UnicodeDecodeError:
            raise Corrupt("a name is not UTF-8") from None

    def messages(self, field: int) -> list[Message]:
        return [Message(data) for data in self._nested.get(field, ())]

    def message(self, field: int) -> Message:
        return Message(b"".join(self._nested.get(field, ())))


def number_field(field: int, value: int, default: int = 0) -> bytes:
    return b"" if value == default else varint(field << 3 | _VARINT) + varint(value)


def fixed32_field(field: int, value: int) -> bytes:
    return varint(field << 3 | _FIXED32) + value.to_bytes(4, "little") if value else b""


def message_field(field: int, *parts: bytes) -> bytes:
    data = b"".join(parts)
    return varint(field << 3 | _BYTES) + varint(len(data)) + data
