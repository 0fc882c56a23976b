"""The `kitsview` command: picks a subcommand, and turns bad input into one message."""

import argparse
import atexit
import gc
import importlib
import os
import sys
from collections.abc import Sequence

from kitsview.core.errors import CancelledError, InputError
from kitsview.core.version import __version__

COMMANDS = {
    "measure": ("analysing", "Measure masks, cases or a whole cohort"),
    "compare": ("analysing", "Score a mask, or a folder of them, against a reference"),
    "perturb": ("analysing", "Change a contour and score it against the original"),
    "run": ("analysing", "Run an analysis on a cohort, a table or the word demo"),
    "list": ("analysing", "List the analyses"),
    "join": ("adding", "Add a table's columns to a cohort, by id"),
    "structures": ("adding", "List the masks' structures, or say which are kidney and tumour"),
    "new": ("studying", "Start a study of a cohort"),
    "capstone": ("capstone", "Run a whole study, from the checks to the report"),
    "history": ("studying", "List a study's steps, or give one's stored result"),
    "report": ("reporting", "Write a study as a report, in HTML or PDF"),
    "replay": ("studying", "Run a study again, and report each number that differs"),
    "script": ("studying", "Write a study as a Python script"),
    "relink": ("studying", "Tell a study where its data are now"),
    "demo": ("preparing", "Write the synthetic demo cohort to a folder"),
    "fetch": ("preparing", "Download KiTS19 or KiTS23"),
    "warm-up": ("preparing", "Compile the kernels now, so that first use is quick"),
}
"""Name to the module of `kitsview.cli` that holds `<name>_command`, and a summary."""


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:  # the process is ours
        gc.set_threshold(50_000)  # imports make many objects and no garbage
        atexit.register(gc.freeze)  # nor need the exit look for any
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    # Cases run side by side in threads, and idle BLAS threads would spin against them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        if arguments and arguments[0] in COMMANDS:
            return _run_command(arguments[0], arguments[1:])
        return _open_window(arguments)
    except InputError as error:
        print(f"kitsview: {error}", file=sys.stderr)
        return 1
    except (KeyboardInterrupt, CancelledError):
        print("kitsview: cancelled.", file=sys.stderr)
        return 130
    except BrokenPipeError:  # the reader, such as `head`, has what it wanted
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0


def _run_command(name: str, arguments: list[str]) -> int:
    module, summary = COMMANDS[name]
    parser = argparse.ArgumentParser(prog=f"kitsview {name}", description=f"{summary}.")
    commands = importlib.import_module(f"kitsview.cli.{module}")
    return getattr(commands, f"{name.replace('-', '_')}_command")(parser, arguments) or 0


def _open_window(arguments: list[str]) -> int:
    listing = "\n".join(f"  {name:10} {summary}" for name, (_, summary) in COMMANDS.items())
    parser = argparse.ArgumentParser(
        prog="kitsview",
        usage="kitsview [PATH] | kitsview COMMAND ...",
        description="A workstation for kidney-tumour CT research. It is not for diagnosis.",
        epilog=f"commands, each with its own --help:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "path",
        nargs="?",
        metavar="PATH",
        help="a study, cohort folder, case, image or table; by default the last one, or the demo",
    )
    parser.add_argument(
        "--screenshot", metavar="FILE.png", help="save the window once it has loaded, and exit"
    )
    parser.add_argument("--version", action="version", version=f"kitsview {__version__}")
    if arguments[1:] and not arguments[0].startswith("-") and not arguments[1].startswith("-"):
        cause = f"There is no command “{arguments[0]}”, and the window opens one path."
        raise InputError(cause, f"The commands are: {', '.join(COMMANDS)}.")
    options = parser.parse_args(arguments)

    from kitsview.gui import display, heap

    heap.share_between_threads()
    if display.has_display():
        display.check_qt()
    elif options.screenshot:
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
    else:
        from kitsview.cli.tour import analyse_in_terminal

        analyse_in_terminal(options.path or "demo")
        return 0

    sys.setswitchinterval(0.0005)  # a busy thread hands back the GIL within half a millisecond
    gc.disable()  # from here on, the window collects on a timer
    from kitsview.gui.study.last_open import LastOpen

    last = LastOpen() if options.screenshot else LastOpen.recall()
    if first := last.first_read(options.path):
        from kitsview.study import head_start

        head_start.begin(first)

    from kitsview.gui.application import run_window

    return run_window(options.path, options.screenshot)
