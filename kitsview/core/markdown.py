"""Text within a Markdown page."""

import re

_MARKUP = re.compile(r"[\\`*_\[\]<>#|~&$@]|:(?=//)|(?<=www)\.|^[-+](?![\d.])")
_LIST_NUMBER = re.compile(r"^(\d+)([.)] )")


def literal(text: str) -> str:
    """On one line, with nothing that Markdown would read as markup or as a link."""
    return _LIST_NUMBER.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", " ".join(text.split())))
