"""A document's words and tables as Markdown, which has no pictures."""

from collections.abc import Iterator

from kitsview.core.markdown import literal
from kitsview.report.document import Block, Bullets, Document, Entries, Heading, Paragraph, Table


def as_markdown(document: Document) -> str:
    parts = [part for block in document.blocks for part in _parts(block)]
    return "\n\n".join([f"# {literal(document.title)}", *parts, literal(document.footer)]) + "\n"


def _parts(block: Block) -> Iterator[str]:
    match block:
        case Heading():
            yield f"{'#' * (block.level + 1)} {literal(block.text)}"
        case Paragraph():
            yield literal(block.text)
        case Bullets():
            yield "\n".join(f"- {literal(own.text)}" for own in block.items)
        case Entries():
            yield from (f"**{literal(name)}:** {literal(text)}" for name, text in block.pairs)
        case Table():
            yield from [f"### {literal(block.caption)}"] * bool(block.caption)
            for part in block.parts:
                columns = [[literal(own.heading), "---", *map(literal, own.cells)] for own in part]
                yield "\n".join(f"| {' | '.join(row)} |" for row in zip(*columns, strict=True))
            yield from [literal(block.note)] * bool(block.note)
