"""A Result as a study stores it: what is shown and printed, but not what `restate` needs."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from io import BytesIO
from typing import Any

import pandas as pd
from pydantic import TypeAdapter

from kitsview.core.columns import Column
from kitsview.core.figure_checks import is_drawable
from kitsview.core.figures import Figure
from kitsview.core.packing import Packing
from kitsview.core.result import Result

_MARKS = "Points Line Bars HeatMap Pictures Band Intervals Rule Texts"
_FILE = Packing(
    "result",
    1,
    {
        "core.columns": ("Column",),
        "core.figures": ("Figure", "Panel", "Axis", *_MARKS.split()),
        "core.page": ("Link", "Page", "Section"),
        "analyses.audit._findings": ("Finding",),
    },
)
_ARTEFACTS = ("page", "links", "findings", "printed", "offers", "filled")


def pack_result(result: Result) -> bytes:
    """Without its parameters and provenance, so that equal results give equal bytes."""
    fields = {field for table in result.tables.values() for field in table.columns}
    columns = {name: own for name, own in result.columns.items() if name in fields}
    artefacts = {name: result.artefacts[name] for name in _ARTEFACTS if name in result.artefacts}
    return _FILE.pack(
        {
            "summary": result.summary,
            "tables": result.tables,
            "columns": columns,
            "figures": result.figures,
            "notes": result.notes,
            "artefacts": artefacts,
        }
    )


def unpack_result(packed: bytes) -> Result:
    """A damaged one may raise almost anything."""
    result = Result(**_FILE.unpack(BytesIO(packed)))
    _require([result.tables, result.columns, result.artefacts], dict)
    _require([result.summary, *result.notes], str)
    _require(result.tables.values(), pd.DataFrame)
    _require(result.columns.values(), Column)
    _require(result.figures, Figure)
    if not all(map(is_drawable, result.figures)):
        raise ValueError("The parts of a figure do not fit each other")
    return result


@dataclass
class _Data:
    name: str = ""
    release: str | None = None
    left_out: list[tuple[str, int]] = field(default_factory=list)


@dataclass
class _Provenance:
    """The part of it that reports and replays read."""

    kitsview: str = ""
    python: str = ""
    libraries: dict[str, str] = field(default_factory=dict)
    data: _Data = field(default_factory=_Data)
    test_set_uses: list[str] = field(default_factory=list)


_PROVENANCE = TypeAdapter(_Provenance)


def unpack_provenance(packed: bytes) -> dict[str, Any]:
    _PROVENANCE.validate_json(packed, strict=True)
    return json.loads(packed)


def _require(values: Iterable[object], kind: type) -> None:
    if not all(isinstance(own, kind) for own in values):
        raise TypeError(f"Not all of them are a {kind.__name__}")
