"""Excel 97–2003 workbooks, carried over to openpyxl's so that one reader serves both."""

import io
from typing import Any

from kitsview.core.context import Progress


def load_old_workbook(content: bytes, progress: Progress) -> Any:
    import openpyxl
    import xlrd

    old = xlrd.open_workbook(file_contents=content, formatting_info=True, logfile=io.StringIO())
    convert = {
        xlrd.XL_CELL_TEXT: lambda text: openpyxl.cell.cell.ILLEGAL_CHARACTERS_RE.sub("", text),
        xlrd.XL_CELL_NUMBER: lambda number: int(number) if number.is_integer() else number,
        xlrd.XL_CELL_DATE: lambda serial: xlrd.xldate_as_datetime(serial, old.datemode),
        xlrd.XL_CELL_BOOLEAN: bool,
        xlrd.XL_CELL_ERROR: xlrd.error_text_from_code.get,
    }
    patterns = [old.format_map[style.format_key].format_str for style in old.xf_list]
    book = openpyxl.Workbook()
    book.remove(book.active)
    for source in old.sheets():
        sheet = book.create_sheet(source.name)
        sheet.sheet_state = "hidden" if source.visibility else "visible"
        for row, cells in enumerate(source.get_rows(), 1):
            progress(0.0)
            for column, cell in enumerate(cells, 1):
                if cell.ctype in convert:
                    made = sheet.cell(row, column, convert[cell.ctype](cell.value))
                    made.number_format = patterns[cell.xf_index]
    return book
