"""The manual's reference of analyses, written from what each declares.

`python -m kitsview.analyses.reference` brings docs/reference.md up to date.
"""

from collections.abc import Iterator
from functools import cache
from itertools import groupby

from kitsview.analyses import registry
from kitsview.analyses.contract import CaseChoice, ColumnChoice, Live
from kitsview.analyses.menus import entry_of
from kitsview.analyses.parameters import Parameter, parameters_of
from kitsview.core.columns import level_text
from kitsview.core.folders import manual
from kitsview.core.markdown import literal

PAGE = "reference.md"
_OPENING = """# Reference of analyses

This page is generated from the code. An option is `--bin-width 25` on the command line, `bin_width=25` in Python, and a field of the form, where F1 opens its entry.

| Convention | Meaning |
|---|---|
| Intervals | 95%, unless an option says otherwise. p-values are two-sided unless a result says not |
| Lengths | Millimetres, in world space. Volumes are in cm³, and CT values in HU |
| Missing values | Rows that are left out are counted in the notes. Prediction imputes within each fold |
| The usual column | KiTS and the demo have a usual time, event, outcome and predictors. In another cohort, name them |
| `@name` | In a list of columns, a [saved set of features](propagation.md) |
| Live | The window follows this option at once, with no new fit. In Python, `kitsview.restate` does |
| Seed | The same data, options and seed give the same numbers |
"""  # noqa: E501


def whole_page() -> str:
    menus = groupby(registry.menus_by_name().items(), key=lambda pair: pair[1])
    by_menu = {menu: [name for name, _ in pairs] for menu, pairs in menus}
    index = [
        f"| {menu} | {', '.join(f'[{name}](#{name})' for name in names)} |"
        for menu, names in by_menu.items()
    ]
    entries = [
        part for menu, names in by_menu.items() for part in (f"## {menu}\n", *map(entry, names))
    ]
    return "\n".join([_OPENING, "| Menu | Analyses |", "|---|---|", *index, "", *entries])


def entry(name: str) -> str:
    analysis = registry.find(name)
    opening = f"**{literal(analysis.title)}.** {literal(analysis.summary)}."
    if (shared := entry_of(name)).title:
        opening += f" It is a choice under {shared.menu} > {shared.title}."
    linking = [page for page, text in pages().items() if f"]({PAGE}#{name})" in text]
    if links := ", ".join(f"[{title_of(page)}]({page})" for page in linking):
        opening += f" Definitions and method: {links}."
    rows = [f"| {' | '.join(_cells(own))} |" for own in parameters_of(analysis.params)]
    table = ["| Option | In the form | Meaning | Default |", "|---|---|---|---|", *rows, ""]
    return "\n".join([f"### {name}", "", opening, "", *(table if rows else [])])


@cache
def pages() -> dict[str, str]:
    return {path.name: path.read_text("utf-8") for path in sorted(manual().glob("*.md"))}


def title_of(page: str) -> str:
    return pages()[page].partition("\n")[0].lstrip("# ")


def _cells(parameter: Parameter) -> Iterator[str]:
    yield f"`--{parameter.name.replace('_', '-')}`"
    yield literal(parameter.title) + " (live)" * bool(parameter.marker(Live))
    choices = ", ".join(f"`{own}`" for own in parameter.choices)
    yield literal(parameter.help) + (f" From: {choices}." if choices else "")
    yield _default(parameter)


def _default(parameter: Parameter) -> str:
    if (column := parameter.marker(ColumnChoice)) and column.default:
        return "the usual"
    if parameter.marker(CaseChoice):
        return "the open case, or the first"
    if parameter.required:
        return "the first that fits" if column and column.or_first else "needed"
    if isinstance(value := parameter.default, bool):
        return "on" if value else "off"
    values = value if isinstance(value, list | tuple) else [value]
    return literal(" ".join(level_text(own) for own in values if own is not None))


if __name__ == "__main__":
    (manual() / PAGE).write_text(whole_page(), "utf-8")
