"""The commands that add to a cohort or a study what the window's Cohort menu does."""

import argparse

from kitsview import api
from kitsview.cli.delivering import deliver, parse
from kitsview.cli.options import add_table_options, table_options
from kitsview.cli.terminal import print_lines, terminal_context
from kitsview.cohort import editing
from kitsview.cohort.opening import open_cohort
from kitsview.cohort.tables.options import ReadOptions

_DATA = "a cohort folder, a case, a table, a study, or demo"
_KINDS = {"--kidney": "kidney", "--tumor": "tumor", "--cyst": "cyst", "--leave-out": "left out"}


def join_command(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    parser.add_argument("data", metavar="DATA", help=_DATA)
    parser.add_argument("table", metavar="TABLE", help="a table with one row for each patient")
    parser.add_argument(
        "--on", metavar="COLUMN", help="the cohort's column to match, if not its id"
    )
    about = "match ids although their leading zeros or letter case differ"
    parser.add_argument("--loose", action="store_true", help=about)
    doing = parser.add_mutually_exclusive_group()
    doing.add_argument("--dry-run", action="store_true", help="show the matches, and keep nothing")
    doing.add_argument("--remove", action="store_true", help="undo the join of this table")
    add_table_options(parser)
    options = parser.parse_args(arguments)
    with terminal_context() as context:
        cohort = open_cohort(options.data, context=context)
    join = options.table, options.on, ReadOptions(**table_options(options)), options.loose
    if options.remove:
        editing.remove_joins_of(cohort, options.table)
        print(f"{options.table} is no longer joined to {options.data}.")
        return
    lines = editing.preview_join(cohort, *join).describe().splitlines()
    if not options.dry_run:
        editing.add_join(cohort, *join)
        lines.append(f"{options.data} now opens with these columns. Its files are unchanged.")
    print_lines(lines)


def structures_command(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    parser.add_argument("data", metavar="DATA", help=_DATA)
    group = parser.add_argument_group("naming them, in place of any earlier choice")
    for flag, kind in _KINDS.items():
        about = f"the structures that are {kind.replace('tumor', 'tumour')}"
        group.add_argument(flag, dest=kind, nargs="+", action="extend", metavar="NAME", help=about)
    group.add_argument("--as-guessed", action="store_true", help="take the guess for the rest")
    options = parse(parser, arguments, computes=False)
    kinds = {name: kind for kind in _KINDS.values() for name in getattr(options, kind) or ()}
    with terminal_context() as context:
        cohort = open_cohort(options.data, context=context)
        if kinds or options.as_guessed:
            cohort = api.name_structures(cohort, kinds, guess=options.as_guessed, context=context)
    deliver(options, [cohort], lambda context: api.structures(cohort, context=context))
