"""What `kitsview [PATH]` does where there is no display: the main job, in the terminal."""

import sys

from kitsview import api
from kitsview.cli.terminal import print_result, terminal_context
from kitsview.cohort.opening import open_cohort
from kitsview.core.errors import InputError

_STEPS = (
    ("perturb", "agreement"),
    ("scatter", "correlations"),
    ("kaplan-meier", "groups"),
    ("cox", "coefficients"),
)


def analyse_in_terminal(source: str) -> None:
    cohort = open_cohort(source)
    print(f"There is no display, so {cohort.name} is analysed here.", file=sys.stderr)
    for name, table in _STEPS:
        print(f"\n$ kitsview run {name} {source}")
        try:
            with terminal_context() as context:
                result = api.run(name, cohort, context=context)
        except InputError as error:
            print(f"Not run: {error}")
        else:
            print_result(result, tables=[table])
