"""Numbers as people type them: 2,5 and 1,234.5 and 1 234,5."""

import re
import unicodedata
from collections.abc import Iterable

from kitsview.cohort.tables.options import Decimal
from kitsview.cohort.tables.special_values import plain_number

_LONGEST = 60
_MARKS: dict[Decimal, tuple[str, str]] = {"point": (".", ","), "comma": (",", ".")}
_GROUPED = {
    style: re.compile(rf"[+-]?[1-9]\d{{0,2}}([ '’{group}])\d{{3}}(?:\1\d{{3}})*(?:\{mark}\d*)?")
    for style, (mark, group) in _MARKS.items()
}


def readings(text: str) -> dict[Decimal, float]:
    """What the text is worth under each decimal mark. 1,234 has two values, and a word none."""
    if len(text) > _LONGEST:
        return {}
    if not text.isascii():  # full-width digits and no-break spaces, but not the ² of 10²
        plain = (
            c if c.isdigit() > c.isdecimal() else unicodedata.normalize("NFKC", c) for c in text
        )
        text = "".join(plain).replace("−", "-")
    values = {}
    for style, (mark, group) in _MARKS.items():
        grouped = _GROUPED[style].fullmatch(text)
        digits = text.replace(grouped[1], "") if grouped else text
        if group not in digits and (value := plain_number(digits.replace(mark, "."))) is not None:
            values[style] = value
    return values


def marks_shown(values: Iterable[dict[Decimal, float]]) -> set[Decimal]:
    """The decimal marks that these readings prove to be in use."""
    return {style for value in values if len(value) == 1 for style in value}
