"""Command-line options, generated from an analysis's parameters."""

import argparse
from collections.abc import Collection
from pathlib import Path
from typing import Any

from kitsview.analyses.contract import Analysis, ColumnChoice
from kitsview.analyses.parameters import Parameter, parameters_of


def add_parameters(
    parser: argparse.ArgumentParser, analysis: Analysis, without: Collection[str] = ()
) -> None:
    """Values stay text here; the Params model converts and checks them."""
    for parameter in parameters_of(analysis.params):
        if parameter.name in without:
            continue
        shape: dict[str, Any] = {"action": argparse.BooleanOptionalAction}
        if parameter.value_type is not bool:
            count = {1: None, None: "+"}.get(parameter.count, parameter.count)
            shape = {"nargs": count, "metavar": _placeholder(parameter)}
        flag = f"--{parameter.name.replace('_', '-')}"
        parser.add_argument(flag, help=_help(parameter).replace("%", "%%"), **shape)


def given_parameters(options: argparse.Namespace, analysis: Analysis) -> dict[str, Any]:
    values = {name: getattr(options, name, None) for name in analysis.params.model_fields}
    return {name: value for name, value in values.items() if value is not None}


def add_output_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("output")
    group.add_argument("--json", action="store_true", help="print JSON at full precision")
    group.add_argument(
        "--output", type=Path, metavar="FILE", help="write .csv, .tsv, .xlsx, .parquet or .json"
    )


def _placeholder(parameter: Parameter) -> str:
    if parameter.marker(ColumnChoice):
        return "COLUMN"
    if parameter.title.endswith("(mm)"):
        return "MM"
    by_type: dict[type, str] = {int: "N", float: "NUMBER", Path: "PATH"}
    return by_type.get(parameter.value_type, parameter.name.upper())


def _help(parameter: Parameter) -> str:
    words = [f"{parameter.title}.", parameter.help]
    if parameter.choices:
        words.append(f"From: {', '.join(parameter.choices)}.")
    if parameter.count == 1 and parameter.default not in (None, False):
        words.append(f"Default: {parameter.default}.")
    return " ".join(words)
