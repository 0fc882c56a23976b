"""A result written to files, in the format that the extension names."""

import re
from collections.abc import Sequence
from pathlib import Path

from kitsview.cohort.cohort import Cohort
from kitsview.cohort.inputs import protect_inputs
from kitsview.core.atomic import atomic_path
from kitsview.core.errors import InputError
from kitsview.core.figures import Figure
from kitsview.core.result import Result

FIGURE_SUFFIXES = (".png", ".svg", ".pdf")
PAGE_SUFFIXES = (".html", ".md")
OUTPUT_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet", ".json", *FIGURE_SUFFIXES, *PAGE_SUFFIXES)


def check_output(path: Path, inputs: Sequence[Cohort | Path] = ()) -> None:
    """Refuse a name before the work is done."""
    if path.suffix.lower() not in OUTPUT_SUFFIXES:
        remedy = f"End the name with one of: {', '.join(OUTPUT_SUFFIXES)}."
        raise InputError("A result cannot be saved in this format.", remedy, path)
    protect_inputs(path, *inputs)


def write_result(result: Result, path: Path, inputs: Sequence[Cohort | Path] = ()) -> list[Path]:
    """The first table or figure goes to `path`, and each further one to a name beside it."""
    from kitsview.cohort.tables.writing import table_paths, write_tables

    check_output(path, inputs)
    if path.suffix.lower() in FIGURE_SUFFIXES:
        return write_figures(result.figures, path, inputs)
    if path.suffix.lower() in PAGE_SUFFIXES:
        from kitsview.report.page import write_page

        write_page(result, path)
        return [path]
    if path.suffix.lower() == ".json":
        with atomic_path(path) as scratch:
            scratch.write_text(result.to_json(), "utf-8")
        return [path]
    for further in table_paths(result.tables, path)[1:]:
        protect_inputs(further, *inputs)
    return write_tables(result.tables, path)


def write_figures(
    figures: Sequence[Figure], path: Path, inputs: Sequence[Cohort | Path] = ()
) -> list[Path]:
    from kitsview.report.drawing import draw_figure

    if not figures or path.suffix.lower() not in FIGURE_SUFFIXES:
        remedy = "Save figures as .png, .svg or .pdf, and tables as .csv or .xlsx."
        raise InputError("There is no figure to save in this format.", remedy, path)
    names = [re.sub(r"[^\w-]", "_", figure.name) for figure in figures]
    paths = [path, *(path.with_stem(f"{path.stem}-{name}") for name in names[1:])]
    for target in paths:
        protect_inputs(target, *inputs)
    for figure, target in zip(figures, paths, strict=True):
        with atomic_path(target) as scratch:
            draw_figure(figure, scratch)
    return paths
