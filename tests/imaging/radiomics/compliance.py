"""Rewrites the compliance table of docs/ibsi.md: `python -m tests.imaging.radiomics.compliance`."""

import re
from pathlib import Path

from tests.benchmarks.timing import DATA
from tests.imaging.radiomics.filter_standard import second_standard
from tests.imaging.radiomics.standard import CONFIGURATIONS, checks

PAGE = Path(__file__).parents[3] / "docs/ibsi.md"
BEGIN, END = "<!-- generated -->", "<!-- end -->"


def first_standard(data):
    for configuration in CONFIGURATIONS:
        name = configuration.replace("config_", "CT phantom, configuration ").replace("_", " ")
        yield f"IBSI 1, {name}", checks(data, configuration)


SOURCES = [first_standard, second_standard]
"""Each takes the data folder, and yields a row's name and its checks: `tag` and `passes`."""


def lines(rows):
    for name, found in rows:
        misses = [f"`{check.tag}`" for check in found if not check.passes]
        counts = f"{len(found)} | {len(found) - len(misses)}"
        yield f"| {name} | {counts} | {', '.join(misses) or 'none'} |"


def main():
    table = ["| Data | References | Within tolerance | Misses |", "|---|--:|--:|---|"]
    table += [line for source in SOURCES for line in lines(source(DATA))]
    text = "\n".join([BEGIN, *table, END])
    page = re.sub(f"{BEGIN}.*{END}", lambda _: text, PAGE.read_text("utf-8"), flags=re.DOTALL)
    PAGE.write_text(page, "utf-8")
    print(*table, sep="\n")


if __name__ == "__main__":
    main()
