"""A synthetic cohort with planted effects, in KiTS's layout."""

from dataclasses import asdict, replace
from functools import partial

import pandas as pd

from kitsview.cohort.cohort import Cohort
from kitsview.cohort.demo.cache import cached_folder
from kitsview.cohort.demo.follow_up import draw_course
from kitsview.cohort.demo.patients import case_id, draw_patient
from kitsview.cohort.demo.planted import PATIENTS, PHASES, SEED
from kitsview.cohort.demo.scan import make_ct
from kitsview.cohort.demo.writing import write_demo
from kitsview.cohort.layouts.kits import open_kits
from kitsview.core.context import Context, LocalContext

__all__ = ["demo_truth", "open_demo", "write_demo"]


def open_demo(context: Context | None = None) -> Cohort:
    """The record and masks are made on first use; a CT is made whenever it is read."""
    cohort = open_kits(cached_folder(context or LocalContext()))
    cases = {
        case_id(number): replace(
            cohort[case_id(number)],
            images={phase: partial(make_ct, SEED, number, phase) for phase in PHASES},
        )
        for number in range(PATIENTS)
    }
    return replace(cohort, cases=cases, source=None)


def demo_truth(patients: int = PATIENTS, seed: int = SEED) -> pd.DataFrame:
    """What the generator knows of each patient, by case id, before caps and censoring."""
    drawn = [draw_patient(seed, number) for number in range(patients)]
    rows = [
        asdict(patient) | {"movement": patient.movement} | asdict(draw_course(patient))
        for patient in drawn
    ]
    index = pd.Index([case_id(patient.number) for patient in drawn], name="case")
    return pd.DataFrame(rows, index=index).drop(columns=["seed", "number"])
