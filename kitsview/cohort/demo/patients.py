"""What is true of each synthetic patient. The record and the images both follow from it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeVar, get_args

import numpy as np
from numpy.typing import NDArray

from kitsview.cohort.demo import planted

Level = TypeVar("Level")
Purpose = Literal[
    "patient",
    "record",
    "kidneys",
    "abdomen",
    "texture",
    "CT",
    "nephrographic",
    "growth",
    "follow-up",
]
"""A purpose's place seeds its stream, so a new one goes last."""

# These patients carry KiTS's rare values, which chance would often leave out.
CENSORED_ON_DAY_0, CHILD, DIED_IN_HOSPITAL = 17, 43, 88

COLUMNS, ROWS = 256, 208
_SLICE_MM = {1.0: 8, 1.5: 7, 2.0: 10, 2.5: 15, 3.0: 25, 5.0: 35}
_MALIGNANT_TYPES = {"clear_cell_rcc": 72, "papillary": 16, "chromophobe": 12}
_BENIGN_TYPES = {"oncocytoma": 70, "angiomyolipoma": 30}
YEAR = 365.25


def stream(seed: int, number: int, purpose: Purpose) -> np.random.Generator:
    """Random numbers that depend neither on the cohort's size nor on what else was drawn."""
    return np.random.default_rng([seed, number, get_args(Purpose).index(purpose)])


def pick(rng: np.random.Generator, weights: Mapping[Level, float]) -> Level:
    bounds = np.cumsum(list(weights.values()))
    return list(weights)[np.searchsorted(bounds, rng.random() * bounds[-1])]


def case_id(number: int) -> str:
    return f"case_{number:05d}"


@dataclass(frozen=True)
class Patient:
    seed: int
    number: int
    age_at_nephrectomy: int
    male: bool
    body_mass_index: float
    diameter_mm: float
    radiographic_size: float
    side: str
    tumours: int
    cysts: int
    malignancy_probability: float
    malignant: bool
    subtype: str
    necrosis: bool
    heterogeneity_hu: float
    tumour_hu: float
    nephrographic_tumour_hu: float
    radical: bool
    preop_egfr: int
    """Before the cap, like `postop_egfr`."""
    postop_egfr: float
    hazard_per_year: float
    death_day: int
    censoring_day: int
    slice_mm: float
    build: float
    """The trunk's width over that of the standard anatomy."""
    shift_r_mm: float
    shift_a_mm: float
    shift_s_mm: float
    roll_degrees: float

    def stream(self, purpose: Purpose) -> np.random.Generator:
        return stream(self.seed, self.number, purpose)

    @property
    def died(self) -> bool:
        return self.death_day <= self.censoring_day

    @property
    def followed(self) -> int:
        return min(self.death_day, self.censoring_day)

    @property
    def fat_mm(self) -> float:
        return min(max(1.1 * (self.body_mass_index - 14), 9), 26)

    @property
    def pixel_mm(self) -> float:
        """The field of view is set to the body. Multiples of 1/64 survive NIfTI's float32."""
        return round(64 * (2 * self.build * (156 + self.fat_mm) + 22) / COLUMNS) / 64

    @property
    def movement(self) -> NDArray[np.float64]:
        """From a point's RAS position in the first phase to its position in the second."""
        cos, sin = (f(math.radians(self.roll_degrees)) for f in (math.cos, math.sin))
        return np.array(
            [
                [cos, -sin, 0, self.shift_r_mm],
                [sin, cos, 0, self.shift_a_mm],
                [0, 0, 1, self.shift_s_mm],
                [0, 0, 0, 1],
            ]
        )


def draw_patient(seed: int, number: int) -> Patient:
    rng = stream(seed, number, "patient")
    age = 14 if number == CHILD else round(min(max(rng.normal(60, 12), 24), 90))
    male = rng.random() < 0.58
    diameter = 12 + 118 * math.tanh(rng.lognormal(math.log(28), 0.72) / 118)
    slice_mm = pick(rng, _SLICE_MM)
    if number == 0:  # the case that opens first is a clear one
        diameter, slice_mm = 48.0, 1.5
    size = round(diameter / 10 * rng.lognormal(0, planted.READING_ERROR), 1)
    radical = rng.random() < logistic(0.7 * (size - 5.8))
    preop_egfr = max(round(rng.normal(76 - 0.5 * (age - 60), 16)), 25)
    terms = {
        "age_at_nephrectomy": age,
        "male": male,
        "radiographic_size": size,
        "radical": radical,
        "preop_egfr": min(preop_egfr, planted.EGFR_CAP),
    }
    probability = logistic(planted.MALIGNANCY.predict(terms))
    malignant = rng.random() < probability
    subtype = pick(rng, _MALIGNANT_TYPES if malignant else _BENIGN_TYPES)
    texture = planted.HETEROGENEITY_HU["malignant" if malignant else "benign"]
    offset_hu = rng.normal(0, planted.TUMOUR_HU_SD)
    hazard = math.exp(planted.DEATH.predict(terms))
    death_day = math.ceil(rng.exponential(YEAR / hazard))
    censoring_day = round(rng.uniform(1, 10) * YEAR)
    return Patient(
        seed=seed,
        number=number,
        age_at_nephrectomy=age,
        male=male,
        body_mass_index=round(rng.lognormal(math.log(29), 0.18), 2),
        diameter_mm=diameter,
        radiographic_size=size,
        side=pick(rng, {"right": 1, "left": 1}),
        tumours=2 if rng.random() < 0.09 and diameter > 25 else 1,
        cysts=pick(rng, {0: 62, 1: 26, 2: 12}),
        malignancy_probability=probability,
        malignant=malignant,
        subtype=subtype,
        necrosis=rng.random() < logistic(0.6 * (size - 5)) and malignant,
        heterogeneity_hu=texture * rng.lognormal(0, planted.HETEROGENEITY_LOG_SD),
        tumour_hu=planted.TUMOUR_HU[subtype][0] + offset_hu,
        nephrographic_tumour_hu=planted.TUMOUR_HU[subtype][1] + offset_hu,
        radical=radical,
        preop_egfr=preop_egfr,
        postop_egfr=max(rng.normal(planted.POSTOP_EGFR.predict(terms), planted.POSTOP_EGFR_SD), 5),
        hazard_per_year=hazard,
        death_day=3 if number == DIED_IN_HOSPITAL else death_day,
        censoring_day=0 if number == CENSORED_ON_DAY_0 else censoring_day,
        slice_mm=slice_mm,
        build=max(rng.uniform(0.96, 1.04) + 0.03 * male, diameter / 104),  # room for a huge mass
        shift_r_mm=rng.uniform(-4, 4),
        shift_a_mm=rng.uniform(-2, 2),
        shift_s_mm=rng.uniform(-7, 7),
        roll_degrees=rng.uniform(-2.5, 2.5),
    )


def logistic(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))
