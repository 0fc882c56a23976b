"""The effects planted in the demo cohort, which analyses should find again."""

from collections.abc import Mapping
from dataclasses import dataclass

SEED = 6
PATIENTS = 120


@dataclass(frozen=True)
class Model:
    """A linear predictor. Its slopes are per unit of what the record holds."""

    intercept: float
    slopes: Mapping[str, float]

    def predict(self, values: Mapping[str, float]) -> float:
        return self.intercept + sum(slope * values[term] for term, slope in self.slopes.items())


MALIGNANCY = Model(-1.4, {"radiographic_size": 0.55, "male": 1.2})
"""Log odds."""

POSTOP_EGFR = Model(33.0, {"preop_egfr": 0.75, "age_at_nephrectomy": -0.25, "radical": -15.0})
"""The mean of the first eGFR after surgery. A preoperative ">=90" counts as 90."""
POSTOP_EGFR_SD = 9.0
EGFR_CAP = 90

DEATH = Model(-6.3, {"radiographic_size": 0.2, "age_at_nephrectomy": 0.05})
"""Log hazard per year, constant over time."""

CANCER_DEATH = Model(2.4, {"radiographic_size": 0.35, "age_at_nephrectomy": -0.06})
"""With a malignant tumour, the log of the hazard of dying of it over that of other deaths."""

SCAN_MONTHS = (-24, -18, -12, -6, 0, 6, 12, 24, 36, 60)
"""From surgery."""
WATCHED_LOG_VOLUME = (0.7, 0.6)
"""The mean and SD of the log of a watched tumour's cm³ on the day of surgery."""
WATCHED_RATE = (0.35, 0.3)
"""The mean and SD of its exponential growth per year."""
WATCHED_ERROR = 0.1
"""The SD of the log of measured over true volume."""
WATCHED_ASSOCIATION = 0.8
"""The log hazard ratio of death per unit of its true log volume at the time."""

NO_EFFECT = ("smoking_history", "alcohol_use", "surgical_approach", "er_visit")
"""Columns drawn independently of every outcome and every predictor."""

READING_ERROR = 0.04
"""The SD of the log of radiographic size over true diameter."""

HETEROGENEITY_HU = {"malignant": 22.0, "benign": 11.0}
"""The median SD of a tumour's texture in the first phase, before blur and noise."""
HETEROGENEITY_LOG_SD = 0.35

PHASES = ("CT", "nephrographic")
TUMOUR_HU = {
    "clear_cell_rcc": (125, 88),
    "papillary": (55, 68),
    "chromophobe": (85, 78),
    "oncocytoma": (120, 112),
    "angiomyolipoma": (35, 25),
}
"""The mean of viable tumour in each phase."""
TUMOUR_HU_SD = 10.0
"""Between patients; the same offset in both phases."""

NOISE_HU_AT_1_MM = 15.0
"""The SD of the noise, which falls with the square root of the slice thickness."""
