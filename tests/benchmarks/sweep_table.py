"""The rows of `sweep` as one table of docs/performance.md."""

import time

from kitsview.analyses import registry
from tests.benchmarks.sweep_commands import MENU_COMMANDS
from tests.benchmarks.sweep_inputs import COHORTS, OPENING, RUNS

BEGIN, END = "<!-- begin sweep -->", "<!-- end sweep -->"
_LEGEND = """\
Measured on {date} with default options. A cell is the first run / a warm one, in seconds on the \
wall clock, then the peak in MB and, for the window, its longest stall in ms. "Tenfold" is \
KiTS19's masks ten times over. A cell is empty where the interface has no such command, or the \
cohort makes no difference. The last row has the worst figures of the window's other commands.

- "–" needs a whole cohort of CTs, which was not at hand.
- Analyses of one scan take a KiTS19 CT of 62 slices, and for tenfold each slice ten times.
- `growth` takes the 1,461 lesions of Ghaffari Laleh and colleagues, or ten times as many.
- `fetch` gets the masks from a server on the same machine.

| Column | First run, with only the masks' shapes cached | Warm run |
|---|---|---|
| Python | A new process | Again in that process |
| Command | A new process. `kitsview measure` and `warm-up` start with no cache | Another, with \
the first's cache |
| Window | From the menu to the painted result. One window runs all of a cohort's, and its memory \
includes the worker's | Again |
| Compiling | Seconds added once, the first time after `kitsview warm-up`, to the first analysis \
that needs a kernel | |
"""


def with_table(page, rows):
    before, rest = page.split(BEGIN)
    legend = _LEGEND.format(date=time.strftime("%Y-%m-%d"))
    return "\n".join([before + BEGIN, legend, *lines_of(rows), END + rest.split(END)[1]])


def lines_of(rows):
    """`rows` are keyed by cohort, interface, name and run."""
    heads = [own for title in COHORTS.values() for own in (f"{title}: Python", "Command", "Window")]
    yield _line(["Analysis or command", *heads, "Compiling"])
    yield "|---|" + "--:|" * (len(heads) + 1)
    names = dict.fromkeys(name for _, _, name, _ in rows)
    analyses = [name for name in (OPENING, *registry.menus_by_name()) if name in names]
    commands = sorted(name for name in names if name.startswith("kitsview "))
    for name in [*analyses, *commands, MENU_COMMANDS]:
        cells = [
            _cell([rows.get((cohort, interface, name, run)) for run in RUNS])
            for cohort in COHORTS
            for interface in ("python", "command", "window")
        ]
        yield _line(
            [
                name.capitalize() if name == MENU_COMMANDS else f"`{name}`",
                *cells,
                _compiling(rows, name),
            ]
        )


def _line(cells):
    return "| " + " | ".join(cells) + " |"


def _cell(runs):
    runs = [*filter(None, runs)]
    figures = [[own[key] for own in runs if key in own] for key in ("megabytes", "stall_ms")]
    beside = "; ".join(f"{max(own):,.0f}" for own in figures if own)
    return "/".join(map(_seconds, runs)) + (f" ({beside})" if beside else "")


def _compiling(rows, name):
    added = [
        row["seconds"] - rows[cohort, "python", name, "first"]["seconds"]
        for cohort in COHORTS
        if (row := rows.get((cohort, "python", name, "compiling")))
    ]
    return f"{max(sum(added), 0):.1f}" if added else ""


def _seconds(row):
    if "seconds" not in row:
        return "–" if "refused" in row else "**failed**"
    return (
        f"{row['seconds']:.{2 if row['seconds'] < 0.095 else 1 if row['seconds'] < 9.95 else 0}f}"
    )
