"""What `compare` and `perturb` share: the choice of metrics, and the `agreement` table."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

import numpy as np
import pandas as pd
from pydantic import Field

from kitsview.analyses.contract import Advanced
from kitsview.core.columns import Dictionary, shipped_dictionary

if TYPE_CHECKING:
    from kitsview.imaging.agreement import Agreement

Metric = Literal[
    "dice",
    "jaccard",
    "hausdorff_mm",
    "hd95_mm",
    "hd95_pooled_mm",
    "assd_mm",
    "surface_dice",
    "volume_change_percent",
]
METRICS: tuple[Metric, ...] = get_args(Metric)

Metrics = Annotated[
    list[Metric],
    Advanced(),
    Field(title="Metrics", description="Only these are computed.", min_length=1),
]
Tolerance = Annotated[
    float,
    Advanced(),
    Field(
        title="Surface Dice tolerance (mm)",
        description="Surfaces this close count as agreeing.",
        ge=0,
        le=100,
    ),
]


def scores(agreement: "Agreement", metrics: Sequence[str]) -> dict[str, float]:
    return {metric: getattr(agreement, metric) for metric in metrics}


def agreement_table(rows: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """Built from typed arrays: inferring types would take longer than scoring a tumour."""
    fields: dict[str, Any] = {
        name: np.array([row[name] for row in rows], float if name in METRICS else object)
        for name in rows[0]
    }
    labels = np.array([row["label"] or 0 for row in rows])
    fields["label"] = pd.arrays.IntegerArray(labels, labels == 0)
    return pd.DataFrame(fields, copy=False)


def agreement_columns() -> Dictionary:
    return {**shipped_dictionary("measurements"), **shipped_dictionary("agreement")}


def headline(row: Mapping[str, Any]) -> str:
    """Such as "Dice 0.9400, Hausdorff 2.00 mm", from the first metrics that the row has."""
    columns = shipped_dictionary("agreement")
    present = [name for name in ("dice", "hausdorff_mm", *METRICS) if pd.notna(row.get(name))]
    shown = [(columns[name], row[name]) for name in list(dict.fromkeys(present))[:2]]
    return ", ".join(f"{c.label} {c.format(value)} {c.unit}".strip() for c, value in shown)
