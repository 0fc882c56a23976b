"""The commands that make and read a study."""

import argparse
from functools import partial
from pathlib import Path

import pandas as pd

from kitsview import api
from kitsview.cli.delivering import deliver, parse
from kitsview.cli.options import add_table_options, table_options
from kitsview.cli.terminal import print_result, terminal_context
from kitsview.cohort.opening import open_cohort
from kitsview.cohort.study_file import MovedError
from kitsview.core.columns import Column, count_of
from kitsview.core.context import Context
from kitsview.core.result import Result
from kitsview.study.replay import TOLERANCE, replay
from kitsview.study.script import command_of, script_of, write_script
from kitsview.study.study import Study

_DIFFERS = 3
"""The exit status. Bad input gives 1, and a bad option 2."""
_COLUMNS = {
    "step": Column("Step"),
    "analysis": Column("Analysis"),
    "when": Column("Run (UTC)"),
    "patients": Column("Rows"),
    "changed": Column("Inputs changed"),
    "summary": Column("Found"),
    "command": Column("Command"),
}


def new_command(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    parser.add_argument("data", metavar="DATA", help="a cohort folder, a case, a table, or demo")
    parser.add_argument("study", type=Path, metavar="STUDY", help="the .kvstudy file to make")
    add_table_options(parser)
    options = parser.parse_args(arguments)
    with terminal_context() as context:
        cohort = open_cohort(options.data, context=context, **table_options(options))
    Study.create(options.study, cohort)
    print(f"Wrote {options.study}. `kitsview run ANALYSIS STUDY --add` adds a step to it.")


def replay_command(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    _add_study(parser)
    parser.add_argument(
        "--tolerance",
        type=float,
        default=TOLERANCE,
        metavar="NUMBER",
        help=f"the relative difference that still counts as none. Default: {TOLERANCE:g}",
    )
    about = "reuse earlier measurements of unchanged files: quicker, but they go unchecked"
    parser.add_argument("--cached", action="store_true", help=about)
    options = parse(parser, arguments)
    study = api.open_study(options.study)
    run = partial(replay, study, tolerance=options.tolerance, cached=options.cached)
    result = deliver(options, [], run)
    return 0 if result.artefacts["reproduced"] else _DIFFERS


def history_command(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    _add_study(parser)
    parser.add_argument("--step", type=int, metavar="N", help="give this step's stored result")
    options = parse(parser, arguments, computes=False)
    study = api.open_study(options.study)
    if options.step is None:
        deliver(options, [], lambda context: _history(study, context))
    else:
        deliver(options, [], lambda context: study.result(options.step))


def script_command(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    _add_study(parser)
    parser.add_argument("--output", type=Path, metavar="FILE.py", help="by default it is printed")
    options = parser.parse_args(arguments)
    study = api.open_study(options.study)
    if options.output:
        write_script(study, options.output)
        print(f"Wrote {options.output}")
    else:
        print(script_of(study), end="")


def relink_command(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    parser.add_argument("study", metavar="STUDY", help="a .kvstudy file")
    parser.add_argument("data", metavar="DATA", help="where its cohort is now")
    about = "relink not its cohort, but the second cohort or file that had this name or path"
    parser.add_argument("--of", metavar="NAME", help=about)
    options = parser.parse_args(arguments)
    study = Study.open(options.study)
    with terminal_context() as context:
        cohort = study.relink(options.data, context, of=options.of)
        changes = study.changes(cohort, context)
    verdict = f"They differ from what {count_of(len(changes), 'step')} read."
    summary = f"The data are now at {options.data if options.of else cohort.origin}. "
    summary += verdict if changes else "They match every step’s checksums."
    print_result(Result(summary, {}, notes=_reasons(changes)))


def _add_study(parser: argparse.ArgumentParser) -> None:
    about = "a .kvstudy file, or a cohort, for the steps that the window has kept for it"
    parser.add_argument("study", metavar="STUDY", help=about)


def _history(study: Study, context: Context) -> Result:
    try:
        changes = study.changes(study.cohort(context), context)
        notes, is_checked = _reasons(changes), True
    except MovedError as error:
        changes, notes, is_checked = {}, [str(error)], False
    rows = [
        (
            *(own.number, own.heading, own.when[:16].replace("T", " "), own.patients),
            *(own.number in changes if is_checked else None, own.summary, command_of(study, own)),
        )
        for own in study.steps
    ]
    table = pd.DataFrame(rows, columns=list(_COLUMNS)).astype({"patients": "Int64"})
    return Result(
        f"{study.title} has {count_of(len(rows), 'step')}. --step N gives one’s result.",
        {"steps": table.iloc[:, :5], "details": table[["step", "summary", "command"]]},
        _COLUMNS,
        notes=notes,
        artefacts={"printed": ["steps"]},
        analysis="history",
    )


def _reasons(changes: dict[int, list[str]]) -> list[str]:
    return [f"Step {number}: {' '.join(reasons)}" for number, reasons in changes.items()]
