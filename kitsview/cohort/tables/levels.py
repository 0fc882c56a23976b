"""The values of a text column, with one spelling each."""

import re
import unicodedata
from collections.abc import Sequence

_GENOTYPE = re.compile(r"(?:([a-hj-z])\1)+")


def common_spellings(texts: Sequence[str], counts: Sequence[int]) -> dict[str, str]:
    """Each text that differs from a commoner one only in case or a full stop, mapped to it.

    The genotypes AA, Aa and aa stay apart.
    """

    def preference(item: tuple[str, int]) -> tuple[int, bool, int, str]:
        return item[1], item[0].isascii(), -len(item[0]), item[0]

    chosen: dict[str, str] = {}
    changes = {}
    for text, _ in sorted(zip(texts, counts, strict=True), key=preference, reverse=True):
        key = " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")
        if not _GENOTYPE.fullmatch(key) and chosen.setdefault(key, text) != text:
            changes[text] = chosen[key]
    return changes
