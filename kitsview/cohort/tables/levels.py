"""The values of a text column, with one spelling each."""

import unicodedata
from collections.abc import Sequence

_SHORTEST_WORD = 3


def common_spellings(texts: Sequence[str], counts: Sequence[int]) -> dict[str, str]:
    """Each text that differs from a commoner one only in case or a full stop, mapped to it.

    Codes such as the genotypes AA and Aa are too short to be called misspelt.
    """
    chosen: dict[str, str] = {}
    changes = {}
    ranked = sorted(zip(texts, counts, strict=True), key=lambda item: (-item[1], len(item[0])))
    for text, _ in ranked:
        key = " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")
        is_word = len(key) >= _SHORTEST_WORD or key == "no"
        if is_word and chosen.setdefault(key, text) != text:
            changes[text] = chosen[key]
    return changes
