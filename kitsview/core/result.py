"""What every analysis returns."""

import html
import json
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from kitsview.core.columns import Dictionary, describe
from kitsview.core.figures import Figure

POSITION = ["position_r_mm", "position_a_mm", "position_s_mm"]
"""A row with these fields and `case` is about a place in that case, where a click on it goes."""
_DISPLAYED_ROWS = 20


@dataclass
class Result:
    """Plain data. An analysis fills the first six fields, and the registry the rest."""

    summary: str
    """A sentence or two: what was found, and on how many patients."""
    tables: dict[str, pd.DataFrame]
    columns: Dictionary = field(default_factory=dict)
    """Labels and units of the tables' fields."""
    figures: list[Figure] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Rows dropped and why; what the result cannot support."""
    artefacts: dict[str, Any] = field(default_factory=dict)
    """What later steps use, such as a changed mask."""
    analysis: str = ""
    params: dict[str, Any] = field(default_factory=dict)
    provenance: dict[str, Any] = field(default_factory=dict)
    inputs: tuple[Path, ...] = ()
    """The files that a Python call read, which saving the result must not replace."""
    began: int | None = field(default=None, compare=False, repr=False)
    """In nanoseconds of the clock. A file that was written later is not the one that it read."""
    private: ClassVar[bool] = False
    """A differentially private release: it is not repeated, or shown beside exact counts."""

    def to_json(self) -> str:
        """Strict JSON at full precision: a missing or infinite number is null."""
        document = {
            "analysis": self.analysis,
            "params": self.params,
            "summary": self.summary,
            "tables": {name: json_records(table) for name, table in self.tables.items()},
            "figures": [figure.name for figure in self.figures],
            "notes": self.notes,
            "provenance": self.provenance,
        }
        return json.dumps(document, allow_nan=False, default=str)

    def readable(self, table: str, rows: int | None = None) -> pd.DataFrame:
        """A table as text for people: labelled headings and rounded values."""
        shown = self.tables[table].iloc[:rows]
        entries = [describe(self.columns, name) for name in shown.columns]
        cells = [
            [entry.format(value) for entry, value in zip(entries, row, strict=True)]
            for row in shown.itertuples(index=False)
        ]
        return pd.DataFrame(cells, columns=[entry.title for entry in entries])

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name} ({len(table)} rows)" for name, table in self.tables.items())
        return "\n".join([f"{self.analysis}: {self.summary}", f"Tables: {sizes}", *self.notes])

    def _repr_html_(self) -> str:
        parts = [f"<p><b>{html.escape(self.summary)}</b></p>"]
        for name, table in self.tables.items():
            parts.append(f"<p>{html.escape(name)} ({len(table)} rows)</p>")
            parts.append(self.readable(name, _DISPLAYED_ROWS).to_html(index=False))
        parts += [f"<p><i>{html.escape(note)}</i></p>" for note in self.notes]
        return "\n".join(parts)


def json_records(table: pd.DataFrame) -> list[dict[str, Any]]:
    values = table.astype(object).to_numpy(copy=True)
    values[table.isna().to_numpy(bool)] = None
    names = table.columns.tolist()
    return [
        {
            name: None if isinstance(value, float) and not math.isfinite(value) else value
            for name, value in zip(names, row, strict=True)
        }
        for row in values.tolist()
    ]
