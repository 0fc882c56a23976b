"""Excel workbooks."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from kitsview.cohort.tables.cells import (
    HEAD_ROWS,
    Cells,
    cell_text,
    columns_of,
    find_header,
    table_below,
)
from kitsview.cohort.tables.old_workbook import load_old_workbook
from kitsview.cohort.tables.options import check_size
from kitsview.core.context import Progress
from kitsview.core.errors import CancelledError, ChoiceNeededError, InputError

_ZERO_PADDED = re.compile("00+")
_TYPICAL_ROWS = 2000


def read_workbook(path: Path, sheet: str | None, progress: Progress) -> Cells:
    with path.open("rb") as stream, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # of styles that it does not keep
        try:
            is_old = path.suffix.lower() == ".xls"
            book = load_old_workbook(stream.read(), progress) if is_old else _load(stream)
            with closing(book):
                rows = _rows(_choose_sheet(book, sheet), progress)
                head = list(islice(rows, HEAD_ROWS))
                header = find_header(head)
                body = columns_of(chain(head[header + 1 :], rows), len(head[header]))
        except (InputError, CancelledError):
            raise
        except Exception as error:  # a damaged archive or XML part fails in many ways
            raise InputError(
                f"It is not a whole Excel workbook, or it has a password ({error}).",
                "Save it again from Excel as .xlsx, without a password.",
            ) from error
    return table_below(head, header, body)


def _load(stream: IO[bytes]) -> Any:
    import openpyxl

    check_size(size=sum(part.file_size for part in zipfile.ZipFile(stream).infolist()))
    book = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some programs record a wrong extent, which would cut rows off
    return book


def _choose_sheet(book: Any, name: str | None) -> Any:
    if name in (sheets := {sheet.title: sheet for sheet in book.worksheets}):
        return sheets[name]
    shown = [sheet for sheet in sheets.values() if sheet.sheet_state == "visible"]
    used = [sheet.title for sheet in shown if _holds_table(sheet)]
    used = used or [sheet.title for sheet in shown if any(_rows(sheet))]
    if name is None and len(used) <= 1:
        return sheets[used[0]] if used else book.worksheets[0]
    cause = f"It has no sheet “{name}”." if name else "It has several sheets."
    raise ChoiceNeededError(cause, "sheet", used)


def _holds_table(sheet: Any) -> bool:
    """A sheet of remarks has no two rows of several cells."""
    return sum(len(row) - row.count("") > 1 for row in islice(_rows(sheet), HEAD_ROWS)) > 1


def _rows(sheet: Any, progress: Progress | None = None) -> Iterator[list[str]]:
    """The rows that hold anything, each up to its last value."""
    for number, row in enumerate(sheet.iter_rows()):
        if progress and number % 100 == 0:
            progress(number / (number + _TYPICAL_ROWS))
        check_size(number)
        texts = [_text(cell) for cell in row]
        while texts and not texts[-1]:
            texts.pop()
        if texts:
            yield texts


def _text(cell: Any) -> str:
    value = cell.value
    if type(value) is int and _ZERO_PADDED.fullmatch(pattern := cell.number_format or ""):
        return str(value).zfill(len(pattern))
    return cell_text(value)
