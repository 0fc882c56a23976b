"""CSV and TSV files."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import pyarrow as pa
from pyarrow import csv as arrow_csv

from kitsview.cohort.tables.cells import HEAD_ROWS, Cells, columns_of, find_header, table_below
from kitsview.cohort.tables.options import check_size
from kitsview.core.columns import count_of
from kitsview.core.errors import InputError

_SEPARATORS = "\t;,|"
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_SEPARATOR_LINE = re.compile(r'"?sep=([^\w"\r\n])"?(?:\r\n?|\n)')
_BLOCK_BYTES = 1 << 25


def read_delimited(path: Path, encoding: str | None = None) -> Cells:
    return parse_delimited(_decode(path.read_bytes(), encoding))


def _decode(data: bytes, encoding: str | None) -> str:
    from charset_normalizer import from_bytes

    encodings = [encoding] if encoding else _ENCODINGS
    match = from_bytes(data, cp_isolation=encodings, threshold=100).best()
    if match is None:
        raise InputError("It is not text in a known encoding.", "Save it as “CSV UTF-8”.")
    return str(match)


def parse_delimited(text: str) -> Cells:
    declared = _SEPARATOR_LINE.match(text)
    text = text[declared.end() :] if declared else text
    separator = declared[1] if declared else _find_separator(text)
    head = list(islice(_rows(text, separator), HEAD_ROWS))
    header = find_header(head)
    below = [row for row in head[header + 1 :] if any(row)]
    # R's write.table gives row names no heading. With commas, it may be a stray decimal comma.
    one_more = {len(row) for row in below} == {len(head[header]) + 1}
    if one_more and separator != "," and any(row[-1].strip() for row in below):
        head[header].insert(0, "")
    width = len(head[header])
    check_size(columns=width)

    notes: list[str] = []
    body = _read_regular(text, separator, header, width) or columns_of(
        _checked_rows(text, separator, header, width, notes), width
    )
    del text
    cells = table_below(head, header, body)
    cells.notes += notes
    cells.point_is_decimal = separator != ";"
    return cells


def _lines(text: str) -> Iterator[str]:
    return (line[0] for line in _LINE.finditer(text))


def _rows(text: str, separator: str) -> Iterator[list[str]]:
    reader = csv.reader(_lines(text), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            yield row
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"Line {line} cannot be split into cells ({error}).",
            "Check its quotation marks, and that the file is a whole text table.",
        ) from error


def _find_separator(text: str) -> str:
    """The one that splits the most of the first lines into equally many cells."""
    lines = [line for line in islice(_lines(text), HEAD_ROWS) if line.strip()]

    def evenness(separator: str) -> tuple[int, int]:
        widths: Counter[int] = Counter()
        with suppress(csv.Error):
            widths.update(map(len, csv.reader(lines, delimiter=separator, skipinitialspace=True)))
        return max(((count, width) for width, count in widths.items() if width > 1), default=(0, 0))

    return max(_SEPARATORS, key=evenness)


def _read_regular(text: str, separator: str, header: int, width: int) -> list[pa.ChunkedArray]:
    """The fast way, for rows of one length with no doubtful quotation marks. Otherwise nothing."""
    if '"' in text and (text.count('"') % 2 or f'{separator} "' in text):
        return []
    skipped = csv.reader(_lines(text), delimiter=separator, skipinitialspace=True)
    list(islice(skipped, header + 1))
    start = sum(len(line.encode()) for line in islice(_lines(text), skipped.line_num))
    data = text.encode()
    if '"' not in text:
        check_size(max(data.count(b"\n"), data.count(b"\r")) - HEAD_ROWS, width)
    names = [str(position) for position in range(width)]
    batches, rows = [], 0
    try:
        for batch in arrow_csv.open_csv(
            pa.BufferReader(pa.py_buffer(data).slice(start)),
            arrow_csv.ReadOptions(column_names=names, block_size=_BLOCK_BYTES),
            arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=b'"' in data),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        ):
            check_size(rows := rows + len(batch), width)
            batches.append(batch)
    except pa.ArrowException:
        return []
    return pa.Table.from_batches(batches).columns if batches else []


def _checked_rows(
    text: str, separator: str, header: int, width: int, notes: list[str]
) -> Iterator[list[str]]:
    short = []
    for number, row in islice(enumerate(_rows(text, separator), 1), header + 1, None):
        if any(cell.strip() for cell in row[width:]):
            raise InputError(
                f"Row {number} has {len(row)} cells, but there are {width} column names.",
                f"Name every column, and put quotes around any value that holds “{separator}”.",
            )
        if len(row) < width and len(row) > 1:
            short.append(number)
        if row:
            yield row[:width]
    if short:
        notes.append(
            f"The last cells are absent from {count_of(len(short), 'row')}, such as row "
            f"{short[0]}. They count as missing."
        )
