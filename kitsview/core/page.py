"""How a result's parts hang together, for the window and for a saved page."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Link:
    """Where a table's row leads. `artefacts["links"]` maps a table's name to one for each row."""

    figure: str = ""
    table: str = ""
    cases: Sequence[str] = ()


@dataclass(frozen=True)
class Section:
    heading: str
    entries: Sequence[tuple[str, str]] = ()
    """Each a name and plain text."""
    tables: Sequence[str] = ()
    figures: Sequence[str] = ()
    """Their names in the result."""


@dataclass(frozen=True)
class Page:
    """As `artefacts["page"]`, it lays out the result, after its summary, in HTML or Markdown."""

    title: str
    sections: Sequence[Section]
