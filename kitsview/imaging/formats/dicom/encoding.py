"""Splits a DICOM file into its elements, and leaves their values as bytes (PS3.5, chapter 7).

pydicom takes ten times as long over a header, which would be most of the time that a series
takes to load. Its warnings also quote values, which may be the patient's.
"""

import os
import struct
from dataclasses import dataclass
from pathlib import Path

from isal import isal_zlib

from kitsview.core.errors import InputError
from kitsview.imaging.formats.dicom_files import has_marker
from kitsview.imaging.formats.problems import cut_short

BIG_ENDIAN = "1.2.840.10008.1.2.2"
UNDEFINED_LENGTH = 0xFFFFFFFF
MAX_HEADER_BYTES = 1 << 28
MAX_NESTING = 32

_DEFLATED = "1.2.840.10008.1.2.1.99"
_FIRST_READ = 1 << 14
_META_LENGTH, _TRANSFER_SYNTAX, _PIXEL_DATA = 0x00020000, 0x00020010, 0x7FE00010
_ITEM, _ITEM_END, _SEQUENCE_END = 0xFFFEE000, 0xFFFEE00D, 0xFFFEE0DD
_SHORT_VRS = frozenset(b"AE AS AT CS DA DS DT FD FL IS LO LT PN SH SL SS ST TM UI UL US".split())
_LONG_VRS = frozenset(b"OB OD OF OL OV OW SQ SV UC UN UR UT UV".split())
_VRS = _SHORT_VRS | _LONG_VRS
_READERS = {
    order: [struct.Struct(order + layout).unpack_from for layout in ("HH2sH", "HHI", "I")]
    for order in "<>"
}


class Item(dict[int, "bytes | list[bytes | Item]"]):
    """Values by tag. Whatever states its length stays as bytes until it is asked for."""

    __slots__ = ("explicit", "order")

    def __init__(self, explicit: bool = True, order: str = "<") -> None:
        self.explicit, self.order = explicit, order

    def sequence(self, tag: int) -> list["Item"]:
        parts = self.get(tag, [])
        if isinstance(parts, bytes):
            parts = _split_sequence(parts, 0, self, 0, delimited=False)[0]
        items = [part if isinstance(part, Item) else self._inner(part) for part in parts]
        if items:
            self[tag] = [*items]
        return items

    def _inner(self, data: bytes) -> "Item":
        item, end = _split_item(data, 0, self, 1)
        if end != len(data):
            raise ValueError("an item does not fill its length")
        return item

    def __repr__(self) -> str:
        return f"<{len(self)} DICOM elements>"  # never the values


@dataclass(frozen=True)
class Contents:
    dataset: Item
    syntax: str
    pixel_place: tuple[int, int] | None
    """The offset and the stated length of the pixel data."""
    inflated: bytes | None = None
    """What the offset counts in, if the file is deflated."""


class _EndOfDataError(Exception):
    """An element reaches past the bytes at hand."""


def read_contents(path: Path) -> Contents:
    with path.open("rb") as file:
        size, data = os.fstat(file.fileno()).st_size, file.read(_FIRST_READ)
        while True:
            try:
                return _split_file(data, whole=len(data) >= size)
            except (_EndOfDataError, struct.error):
                if len(data) >= MAX_HEADER_BYTES:
                    raise _too_long() from None
                if len(data) >= size:
                    raise cut_short(path) from None
            more = file.read(min(15 * len(data), MAX_HEADER_BYTES - len(data)))
            data += more
            size = size if more else len(data)


def _too_long() -> InputError:
    return InputError(
        f"Its header runs past the limit of {MAX_HEADER_BYTES >> 20} MB.",
        "It may be damaged: export it again.",
    )


def _split_file(data: bytes, whole: bool) -> Contents:
    start = 132 if has_marker(data) else 0
    meta, at = _split_item(data, start, Item(), 0, stop=_TRANSFER_SYNTAX + 1)
    stated, length = meta.get(_TRANSFER_SYNTAX), meta.get(_META_LENGTH)
    syntax = stated.decode("latin-1").strip("\0 ") if isinstance(stated, bytes) else ""
    inflated = None
    if syntax == _DEFLATED and isinstance(length, bytes):
        if not whole:
            raise _EndOfDataError
        packed = data[start + 12 + int.from_bytes(length, "little") :]
        inflater = isal_zlib.decompressobj(-isal_zlib.MAX_WBITS)
        data = inflated = inflater.decompress(packed, MAX_HEADER_BYTES)
        if len(data) >= MAX_HEADER_BYTES:
            raise _too_long()
        at = 0
    else:
        _, at = _split_item(data, at, Item(), 0, stop=0x00030000)
    outer = Item(order=">" if syntax == BIG_ENDIAN else "<")
    dataset, at = _split_item(data, at, outer, 0, stop=_PIXEL_DATA)
    if at == len(data) and not whole:
        raise _EndOfDataError
    _, plain, long = _READERS[dataset.order]
    if at == len(data) or plain(data, at)[:2] != divmod(_PIXEL_DATA, 1 << 16):
        return Contents(dataset, syntax, None)
    at += 8 if data[at + 4 : at + 6] in _LONG_VRS else 4
    return Contents(dataset, syntax, (at + 4, long(data, at)[0]), inflated)


def _split_item(
    data: bytes, at: int, outer: Item, depth: int, stop: int = _ITEM_END
) -> tuple[Item, int]:
    """The elements up to the end of the data or the first tag from `stop` on, and where that is."""
    # Files misstate their encoding, and one of unknown type is implicit inside an explicit one.
    explicit = outer.explicit and data[at + 4 : at + 6] in _VRS
    item, size = Item(explicit, outer.order), len(data)
    typed, _, long = _READERS[outer.order]
    while at < size:
        group, element, vr, length = typed(data, at)
        tag = group << 16 | element
        if tag >= stop:
            break
        if explicit and vr in _SHORT_VRS:
            at += 8
        else:
            at += 12 if explicit and vr in _LONG_VRS else 8
            (length,) = long(data, at - 4)
            if length == UNDEFINED_LENGTH:
                item[tag], at = _split_sequence(data, at, item, depth, delimited=True)
                continue
        item[tag] = data[at : at + length]
        at += length
    if at > size:
        raise _EndOfDataError
    return item, at


def _split_sequence(
    data: bytes, at: int, outer: Item, depth: int, delimited: bool
) -> tuple[list[bytes | Item], int]:
    if depth > MAX_NESTING:
        raise ValueError("sequences are nested too deeply")
    plain = _READERS[outer.order][1]
    parts: list[bytes | Item] = []
    while delimited or at < len(data):
        group, element, length = plain(data, at)
        tag, at = group << 16 | element, at + 8
        if tag == _SEQUENCE_END:
            break
        if tag != _ITEM:
            raise ValueError("a sequence holds something other than items")
        if length == UNDEFINED_LENGTH:
            item, at = _split_item(data, at, outer, depth + 1)
            parts.append(item)
            at += 8
        else:
            parts.append(data[at : at + length])
            at += length
    if at > len(data):
        raise _EndOfDataError
    return parts, at
