"""What the user may have to say about a table file, and the limits on its size."""

from dataclasses import dataclass
from typing import Literal, get_args

from kitsview.core.errors import InputError

Decimal = Literal["point", "comma"]
DateOrder = Literal["day-first", "month-first"]

MAX_BYTES = 2_000_000_000
MAX_ROWS = 2_000_000
MAX_COLUMNS = 20_000
MAX_CELLS = 100_000_000


@dataclass(frozen=True)
class ReadOptions:
    """A ChoiceNeededError from the reader names one of these fields."""

    sheet: str | None = None
    decimal: Decimal | None = None
    dates: DateOrder | None = None
    id_column: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        for name, choices in (("decimal", get_args(Decimal)), ("dates", get_args(DateOrder))):
            if (value := getattr(self, name)) not in (None, *choices):
                raise InputError(f"{name} cannot be “{value}”.", f"Give {' or '.join(choices)}.")


def check_size(rows: int = 0, columns: int = 0, size: int = 0) -> None:
    for count, limit, noun in (
        (size, MAX_BYTES, "bytes"),
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_CELLS, "cells"),
    ):
        if count > limit:
            remedy = "Save only the rows and columns that you need."
            raise InputError(f"The table has more than {limit:,} {noun}.", remedy)
