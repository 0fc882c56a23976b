"""A document as plain data, which is written as HTML, PDF or Markdown. No text in it is markup."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from kitsview.core.figures import Figure
from kitsview.core.properties import cached_property


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 1
    anchor: str = ""
    """The name by which other blocks refer to it."""


@dataclass(frozen=True)
class Paragraph:
    text: str
    lead: str = ""
    """Words in bold before it."""
    see: Sequence[str] = ()
    """Anchors to refer to after it. Any that the document lacks is passed over."""
    style: Literal["plain", "finding", "aside", "warning", "code"] = "plain"


@dataclass(frozen=True)
class Bullets:
    items: Sequence[Paragraph]


@dataclass(frozen=True)
class Entries:
    pairs: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Field:
    """One column of a table."""

    heading: str
    cells: Sequence[str]
    """Spaces before a cell's text indent it."""
    numeric: bool = False


@dataclass(frozen=True)
class Table:
    parts: Sequence[Sequence[Field]]
    """A table that is too wide has several, one below the other."""
    caption: str = ""
    note: str = ""
    anchor: str = ""
    links: Sequence[str] = ()
    """For each row, the anchor of its figure, or nothing."""


@dataclass(frozen=True)
class Plot:
    figure: Figure
    caption: str
    anchor: str = ""


@dataclass(frozen=True)
class Gallery:
    pictures: Sequence[tuple[bytes, str]]
    """Each a square PNG, and the words below it."""
    caption: str
    key: Mapping[str, str] = field(default_factory=dict)
    """The name of each colour, by #rrggbb."""
    anchor: str = ""


Block = Heading | Paragraph | Bullets | Entries | Table | Plot | Gallery


@dataclass(frozen=True)
class Reference:
    place: int
    """In `Document.blocks`."""
    text: str


@dataclass(frozen=True)
class Document:
    title: str
    blocks: Sequence[Block]
    footer: str = ""
    has_contents: bool = False
    """Its headings are numbered, and listed before the first of them."""

    @cached_property
    def labels(self) -> list[str]:
        """For each block: such as “4.2” or “Figure 3”, or nothing."""
        counts, section, labels = Counter[str](), list[int](), []
        for block in self.blocks:
            label = ""
            if isinstance(block, Heading) and self.has_contents and block.level <= 2:
                section = [*section, 0][: block.level]
                section[-1] += 1
                label = ".".join(map(str, section))
            elif isinstance(block, Table | Plot | Gallery) and block.caption:
                counts[noun := "Table" if isinstance(block, Table) else "Figure"] += 1
                label = f"{noun} {counts[noun]}"
            labels.append(label)
        return labels

    def references(self, anchors: Sequence[str]) -> list[Reference]:
        return [self._anchored[own] for own in anchors if own in self._anchored]

    def row_references(self, table: Table) -> list[list[Reference]]:
        """For each row, or for none if no row leads anywhere."""
        found = [self.references([own]) for own in table.links[: len(table.parts[0][0].cells)]]
        return found if any(found) else []

    @cached_property
    def _anchored(self) -> dict[str, Reference]:
        return {
            anchor: Reference(place, f"§{label}" if isinstance(block, Heading) else label)
            for place, (block, label) in enumerate(zip(self.blocks, self.labels, strict=True))
            if label and (anchor := getattr(block, "anchor", ""))
        }
