"""A result as one page that needs no other file. Whatever a user wrote stays text."""

import base64
import re
import tempfile
from collections.abc import Iterator
from html import escape
from pathlib import Path

from kitsview.analyses.wording import choice_title
from kitsview.core.atomic import atomic_path
from kitsview.core.figures import Figure
from kitsview.core.page import Page, Section
from kitsview.core.result import Result

_MOST_ROWS = 200
_MARKUP = re.compile(r"[\\`*_\[\]<>#|~&$@]|:(?=//)|(?<=www)\.|^[-+](?![\d.])")
_LIST_NUMBER = re.compile(r"^(\d+)([.)] )")
_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2128; background: white;
  max-width: 60em; margin: 2em auto; padding: 0 1em; overflow-wrap: break-word }
h2 { border-bottom: 1px solid #c8ced6; margin-top: 1.6em; break-after: avoid }
dl { display: grid; grid-template-columns: 12em minmax(0, 1fr); gap: .4em 1em }
dt, .summary { font-weight: 600 }
dd { margin: 0; white-space: pre-line }
table { border-collapse: collapse; margin: 1em 0; display: block; overflow-x: auto }
th, td { border-bottom: 1px solid #e1e5ea; padding: .3em .7em .3em 0; text-align: left;
  vertical-align: top }
img { display: block; max-width: 100%; margin: 1em 0 }
li, footer { color: #4b5563 }
</style>"""


def write_page(result: Result, path: Path) -> None:
    """HTML, with its figures inside it, or Markdown, which has none."""
    page = result.artefacts.get("page") or _plain_page(result)
    lines = _html(result, page) if path.suffix.lower() == ".html" else _markdown(result, page)
    text = "\n".join(lines) + "\n"
    with atomic_path(path) as scratch:
        scratch.write_text(text, "utf-8", "replace")


def _plain_page(result: Result) -> Page:
    tables = [Section(choice_title(name), tables=[name]) for name in result.tables]
    figures = [Section("Figures", figures=[own.name for own in result.figures])]
    return Page(choice_title(result.analysis), tables + figures * bool(result.figures))


def _html(result: Result, page: Page) -> Iterator[str]:
    figures = {own.name: own for own in result.figures}
    shown = [name for section in page.sections for name in section.figures]
    yield f"{_HEAD}\n<title>{escape(page.title)}</title>\n<h1>{escape(page.title)}</h1>"
    yield f'<p class="summary">{escape(result.summary)}</p>'
    for section in page.sections:
        yield f"<h2>{escape(section.heading)}</h2>"
        if section.entries:
            pairs = (f"<dt>{escape(a)}</dt><dd>{escape(b)}</dd>" for a, b in section.entries)
            yield f"<dl>{''.join(pairs)}</dl>"
        for name in section.figures:
            about, data = escape(figures[name].title), _encoded(figures[name])
            source = f"data:image/svg+xml;base64,{data}"
            yield f'<img id="figure-{shown.index(name)}" alt="{about}" src="{source}">'
        for name in section.tables:
            yield f"<h3>{escape(choice_title(name))}</h3>" * (len(section.tables) > 1)
            yield from _html_table(result, name, shown)
    if result.notes:
        yield f"<h2>Notes</h2><ul>{''.join(f'<li>{escape(n)}</li>' for n in result.notes)}</ul>"
    yield f"<footer>{escape(_signature(result))}</footer>"


def _html_table(result: Result, name: str, figures: list[str]) -> Iterator[str]:
    table, links = result.readable(name, _MOST_ROWS), result.artefacts.get("links", {}).get(name)
    yield f"<table><tr>{''.join(f'<th>{escape(own)}</th>' for own in table.columns)}</tr>"
    for place, row in enumerate(table.to_numpy().tolist()):
        cells = [escape(own) for own in row]
        if links and links[place].figure in figures:
            cells.append(f'<a href="#figure-{figures.index(links[place].figure)}">Plot</a>')
        yield f"<tr>{''.join(f'<td>{own}</td>' for own in cells)}</tr>"
    yield "</table>"
    yield from (f"<p>{own}</p>" for own in _rest_of(result, name))


def _encoded(figure: Figure) -> str:
    from kitsview.report.drawing import draw_figure

    with tempfile.TemporaryDirectory() as folder:
        draw_figure(figure, path := Path(folder, "figure.svg"))
        return base64.b64encode(path.read_bytes()).decode()


def _markdown(result: Result, page: Page) -> Iterator[str]:
    yield f"# {_literal(page.title)}\n\n{_literal(result.summary)}\n"
    for section in (own for own in page.sections if own.entries or own.tables):
        yield f"## {_literal(section.heading)}\n"
        yield from (f"**{_literal(name)}:** {_literal(text)}\n" for name, text in section.entries)
        for name in section.tables:
            yield from [f"### {_literal(choice_title(name))}\n"] * (len(section.tables) > 1)
            table = result.readable(name, _MOST_ROWS)
            heading, *rows = ([*map(_literal, own)] for own in [table.columns, *table.to_numpy()])
            yield from (
                f"| {' | '.join(own)} |" for own in [heading, ["---"] * len(heading), *rows]
            )
            yield from ("", *(f"{own}\n" for own in _rest_of(result, name)))
    if result.notes:
        yield from ("## Notes\n", *(f"- {_literal(note)}" for note in result.notes), "")
    yield _literal(_signature(result))


def _literal(text: str) -> str:
    """On one line, with nothing that Markdown would read as markup or as a link."""
    return _LIST_NUMBER.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", " ".join(text.split())))


def _rest_of(result: Result, table: str) -> list[str]:
    rest = len(result.tables[table]) - _MOST_ROWS
    return [f"And {rest:,} more rows, which a .csv or .xlsx file holds."] * (rest > 0)


def _signature(result: Result) -> str:
    version, created = (result.provenance.get(key, "") for key in ("kitsview", "created"))
    return f"Written by kitsview {version}, {created[:10]}."
