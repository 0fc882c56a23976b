"""Values out of a pydicom dataset.

They are taken from the raw bytes. That is several times faster than pydicom's conversion, whose
warnings and log lines also quote the values that they are about.
"""

import re
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache

from pydicom.charset import convert_encodings, decode_bytes
from pydicom.datadict import tag_for_keyword
from pydicom.dataset import Dataset
from pydicom.tag import BaseTag
from pydicom.valuerep import TEXT_VR_DELIMS

from kitsview.core.errors import CancelledError, InputError
from kitsview.imaging.formats.problems import COPY_AGAIN

_NAMES = ("PatientName", "PatientID", "OtherPatientIDs", "AccessionNumber")
_DATES = ("PatientBirthDate", "StudyDate", "SeriesDate", "AcquisitionDate")
_ANATOMY = {"kidney", "renal", "tumor", "tumour", "cyst", "liver", "left", "right"}
_SHORTEST_IDENTIFIER = 3


@cache
def tag(keyword: str) -> BaseTag:
    return BaseTag(tag_for_keyword(keyword) or 0)


def raw(item: Dataset, keyword: str) -> bytes:
    element = item.get_item(tag(keyword), keep_deferred=True)
    return element.value if element is not None and isinstance(element.value, bytes) else b""


def code(item: Dataset, keyword: str) -> str:
    """A UID or a coded string."""
    return raw(item, keyword).decode("latin-1").strip("\0 ")


def numbers(item: Dataset, keyword: str) -> tuple[float, ...]:
    """Numbers stored as text."""
    value = raw(item, keyword).strip(b"\0 ")
    return tuple(map(float, value.split(b"\\"))) if value else ()


def number(item: Dataset, keyword: str, default: float = 0) -> float:
    return (numbers(item, keyword) or (default,))[0]


def shorts(item: Dataset, keyword: str) -> tuple[int, ...]:
    value = raw(item, keyword)
    order = ">" if item.original_encoding[1] is False else "<"
    return struct.unpack_from(f"{order}{len(value) // 2}H", value)


def short(item: Dataset, keyword: str, default: int = 0) -> int:
    return (shorts(item, keyword) or (default,))[0]


def items(item: Dataset, *keywords: str) -> Sequence[Dataset]:
    """The items of a sequence, or of those nested in it."""
    first, *rest = keywords
    own = (item[tag(first)].value or ()) if tag(first) in item else ()
    return [inner for outer in own for inner in items(outer, *rest)] if rest else own


def text(dataset: Dataset, item: Dataset, keyword: str) -> str:
    """Free text of an item, less any name, id or date of the dataset's patient typed into it."""
    encodings = dataset.original_character_set or convert_encodings(None)
    encodings = [encodings] if isinstance(encodings, str) else list(encodings)

    def decode(source: Dataset, name: str) -> str:
        return decode_bytes(raw(source, name), encodings, TEXT_VR_DELIMS).strip("\0 ")

    private = [word for name in _NAMES for word in re.split(r"[\^=\\ ,]", decode(dataset, name))]
    patterns = [
        re.escape(word)
        for word in sorted(private, key=len, reverse=True)
        if len(word) >= _SHORTEST_IDENTIFIER and word.lower() not in _ANATOMY
    ]
    for date in (code(dataset, name) for name in _DATES):
        if re.fullmatch(r"\d{8}", date):
            y, m, d = date[:4], date[4:6], date[6:]
            patterns += ["[-./]?".join(order) for order in ((y, m, d), (d, m, y), (m, d, y))]
    words = decode(item, keyword)
    if patterns:
        words = re.sub(rf"(?i)(?<![^\W_])({'|'.join(patterns)})(?![^\W_])", "…", words)
    return " ".join("".join(c if c.isprintable() else " " for c in words).split())


@contextmanager
def parsing(what: str = "DICOM header") -> Iterator[None]:
    """pydicom and the decoders fail in many ways, in words that may quote the patient's data."""
    try:
        yield
    except (CancelledError, InputError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno:
            raise
        raise InputError(f"Its {what} is damaged.", COPY_AGAIN) from None
