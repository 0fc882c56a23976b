"""The commands that get data or the program ready."""

import argparse
import sys
from pathlib import Path

from kitsview.cli.terminal import terminal_context


def demo_command(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    from kitsview.cohort.demo import write_demo
    from kitsview.cohort.demo.planted import PATIENTS, SEED

    parser.add_argument("folder", type=Path, metavar="FOLDER", help="a new or empty folder")
    parser.add_argument("--no-images", action="store_true", help="write only masks and record")
    parser.add_argument("--second-phase", action="store_true", help="write both contrast phases")
    parser.add_argument("--patients", type=int, default=PATIENTS, metavar="N", help="how many")
    parser.add_argument("--seed", type=int, default=SEED, metavar="N", help="draws another cohort")
    options = parser.parse_args(arguments)
    with terminal_context() as context:
        write_demo(
            options.folder,
            context,
            images=not options.no_images,
            second_phase=options.second_phase,
            patients=options.patients,
            seed=options.seed,
        )
    print(f"Wrote the synthetic demo cohort to {options.folder}.")


def fetch_command(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    from kitsview.cohort.download import RELEASES, download, plan_download

    parser.add_argument("release", type=str.lower, choices=list(RELEASES))
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="where the release goes")
    parser.add_argument("--cases", nargs="+", metavar="CASE", help="such as 0 5 10-19; default all")
    parser.add_argument("--images", action="store_true", help="get the CTs too, which are large")
    parser.add_argument("--recheck", action="store_true", help="verify the files already there")
    parser.add_argument("--dry-run", action="store_true", help="show size and licence, and stop")
    parser.add_argument("--yes", action="store_true", help="do not ask before starting")
    options = parser.parse_args(arguments)
    with terminal_context() as context:
        plan = plan_download(
            options.release,
            options.folder,
            options.cases,
            options.images,
            recheck=options.recheck,
            context=context,
        )
    print(plan.describe(), flush=True)
    asking = plan.files and sys.stdin.isatty() and not options.yes
    if options.dry_run or (asking and input("Download? [y/N] ").lower() not in ("y", "yes")):
        return 0
    with terminal_context() as context:
        report = download(plan, context)
    print(report.describe(), file=sys.stderr if report.failures else sys.stdout)
    return 1 if report.failures else 0


def warm_up_command(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    from kitsview.study.warm_up import warm_up_everything

    parser.parse_args(arguments)
    warm_up_everything()
