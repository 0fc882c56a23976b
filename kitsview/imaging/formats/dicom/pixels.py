"""The stored values of a DICOM file's frames. Reading and decoding release the GIL."""

import io
import struct
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kitsview.core.errors import InputError, reading
from kitsview.core.properties import cached_property
from kitsview.imaging.formats import problems
from kitsview.imaging.formats.dicom import elements
from kitsview.imaging.formats.dicom.encoding import BIG_ENDIAN, UNDEFINED_LENGTH, Contents

MAX_FRAME_SIDE = 8192

_RLE, _JPEG_2000 = "dicomrle_decode", "jpeg2k_decode"
_SYNTAX_ENDINGS = {
    "jpeg8_decode": ("4.50", "4.51", "4.57", "4.70"),
    "jpegls_decode": ("4.80", "4.81"),
    _JPEG_2000: ("4.90", "4.91", "4.201", "4.202", "4.203"),
    _RLE: ("5",),
}
_DECODERS = {
    f"1.2.840.10008.1.2.{end}": name for name, ends in _SYNTAX_ENDINGS.items() for end in ends
}


@dataclass(frozen=True, eq=False)
class Pixels:
    path: Path
    offset: int
    length: int
    syntax: str
    shape: tuple[int, int]
    """Rows, then columns."""
    frames: int
    bits: int
    bits_stored: int
    signed: bool
    is_grey: bool
    inflated: bytes | None = field(repr=False)
    """The whole dataset, if the file is deflated. `offset` then counts in this."""

    @classmethod
    def found_in(cls, contents: Contents, path: Path) -> "Pixels | None":
        if contents.pixel_place is None:
            return None
        dataset = contents.dataset
        bits = elements.short(dataset, "BitsAllocated")
        return cls(
            path,
            *contents.pixel_place,
            contents.syntax,
            (elements.short(dataset, "Rows"), elements.short(dataset, "Columns")),
            int(elements.number(dataset, "NumberOfFrames")) or 1,
            bits,
            min(bits, elements.short(dataset, "BitsStored") or bits),
            elements.short(dataset, "PixelRepresentation") == 1,
            elements.short(dataset, "SamplesPerPixel", 1) == 1,
            contents.inflated,
        )

    @property
    def is_compressed(self) -> bool:
        return self.length == UNDEFINED_LENGTH

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(f"{'i' if self.signed else 'u'}{max(1, self.bits // 8)}")

    def check(self) -> None:
        """Refuse what cannot be read, before anything is allocated for it."""
        rows, columns = self.shape
        with reading(self.path):
            if not self.is_grey:
                raise problems.not_single_numbers("colours")
            if self.bits not in (1, 8, 16, 32) or min(self.shape) < 1:
                raise InputError("Its header gives no usable pixel format.", problems.COPY_AGAIN)
            if max(self.shape) > MAX_FRAME_SIDE:
                raise InputError(
                    f"It claims {columns} × {rows} pixels, past the limit of "
                    f"{MAX_FRAME_SIDE:,} a side.",
                    "The header may be damaged: export the series again.",
                )
            if not self.is_compressed:
                size = len(self.inflated) if self.inflated else self.path.stat().st_size
                needed = (rows * columns * self.frames * self.bits + 7) // 8
                if needed > min(self.length, size - self.offset):
                    raise problems.cut_short(self.path)
            elif self.syntax not in _DECODERS:
                raise InputError(
                    "It is compressed in a way that kitsview does not read.",
                    "Export it uncompressed, or as JPEG, JPEG-LS, JPEG 2000 or RLE.",
                )

    def frame(self, index: int) -> NDArray[Any]:
        with reading(self.path), elements.parsing("pixel data"):
            values = self._decode(index) if self.is_compressed else self._read(index)
        # The bits above those stored hold anything, such as an old overlay.
        if self.bits > 1 and (spare := self.bits - self.bits_stored):
            if self.signed:
                values <<= spare
                values >>= spare
            else:
                values &= (1 << self.bits_stored) - 1
        return values.reshape(self.shape)

    def _open(self, skip: int = 0) -> Any:
        file = io.BytesIO(self.inflated) if self.inflated else self.path.open("rb")
        file.seek(self.offset + skip)
        return file

    def _read(self, index: int) -> NDArray[Any]:
        count = self.shape[0] * self.shape[1]
        first_byte, first_bit = divmod(index * count * self.bits, 8)
        stored = np.empty((first_bit + count * self.bits + 7) // 8, np.uint8)
        with self._open(first_byte) as file:
            if file.readinto(stored) < stored.size:
                raise problems.cut_short(self.path)
        if self.bits == 1:  # frames follow one another with no padding, even within a byte
            return np.unpackbits(stored, bitorder="little")[first_bit : first_bit + count]
        values = stored.view(self.dtype)
        return values.byteswap() if self.syntax == BIG_ENDIAN else values

    def _read_encoded(self) -> list[bytes]:
        with self._open() as file:
            data = file.read()
        if b"\xfe\xff\xdd\xe0" not in data:  # the delimiter after the last fragment
            raise problems.cut_short(self.path)
        from pydicom.encaps import generate_frames

        return list(generate_frames(data, number_of_frames=self.frames))

    @cached_property
    def _encoded(self) -> list[bytes]:
        return self._read_encoded()

    def _decode(self, index: int) -> NDArray[Any]:
        import imagecodecs

        data = (self._encoded if self.frames > 1 else self._read_encoded())[index]
        decode = getattr(imagecodecs, _DECODERS[self.syntax])
        count = self.shape[0] * self.shape[1]
        room = bytearray(count * self.dtype.itemsize)  # a decoder refuses a frame that overflows it
        if _DECODERS[self.syntax] == _RLE:
            values = np.frombuffer(decode(data, self.dtype, out=room), self.dtype)
            return values.reshape(self.shape)
        if _DECODERS[self.syntax] == _JPEG_2000:  # OpenJPEG allocates before it looks
            size_marker = data.index(b"\xff\x4f\xff\x51")
            right, bottom, left, top = struct.unpack_from(">4I", data, size_marker + 8)
            if (bottom - top, right - left) != self.shape:
                raise ValueError("size")
        values = decode(data, out=room)
        if values.shape != self.shape:
            raise ValueError("size")
        return values.astype(self.dtype, copy=False)
