"""A result written to files, in the format that the extension names."""

from pathlib import Path

from kitsview.core.atomic import atomic_path
from kitsview.core.errors import InputError
from kitsview.core.result import Result

OUTPUT_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet", ".json")


def check_output(path: Path) -> None:
    """Refuse a name before the work is done."""
    if path.suffix.lower() not in OUTPUT_SUFFIXES:
        remedy = f"End the name with one of: {', '.join(OUTPUT_SUFFIXES)}."
        raise InputError("A result cannot be saved in this format.", remedy, path)


def write_result(result: Result, path: Path) -> list[Path]:
    from kitsview.cohort.tables.writing import write_tables

    check_output(path)
    if path.suffix.lower() != ".json":
        return write_tables(result.tables, path)
    with atomic_path(path) as scratch:
        scratch.write_text(result.to_json(), "utf-8")
    return [path]
