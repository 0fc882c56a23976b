"""A synthetic cohort with planted effects, in KiTS's layout."""

from dataclasses import asdict, replace
from functools import partial

import pandas as pd

from kitsview.cohort.cohort import Cohort
from kitsview.cohort.demo.cache import cached_folder
from kitsview.cohort.demo.patients import case_id, draw_patient
from kitsview.cohort.demo.planted import PATIENTS, PHASES, SEED
from kitsview.cohort.demo.scan import make_ct
from kitsview.cohort.demo.writing import write_demo
from kitsview.core.context import Context, LocalContext
from kitsview.imaging.labels import shipped_labels

__all__ = ["demo_truth", "open_demo", "write_demo"]

NAME = "Demo cohort (synthetic)"
NOTE = "The data are synthetic, with planted effects. They say nothing about real patients."


def open_demo(context: Context | None = None) -> Cohort:
    """The record and masks are made on first use; a CT is made whenever it is read."""
    from kitsview.cohort.layouts.kits import open_kits

    cohort = open_kits(cached_folder(context or LocalContext()))
    cases = {
        case_id(number): replace(
            cohort[case_id(number)],
            images={phase: partial(make_ct, SEED, number, phase) for phase in PHASES},
            labels=shipped_labels("kits23"),
        )
        for number in range(PATIENTS)
    }
    return replace(cohort, name=NAME, cases=cases, synthetic=True, release="", notes=(NOTE,))


def demo_truth(patients: int = PATIENTS, seed: int = SEED) -> pd.DataFrame:
    """What the generator knows of each patient, by case id, before caps and censoring."""
    drawn = [draw_patient(seed, number) for number in range(patients)]
    rows = [asdict(patient) | {"movement": patient.movement} for patient in drawn]
    index = pd.Index([case_id(patient.number) for patient in drawn], name="case")
    return pd.DataFrame(rows, index=index).drop(columns=["seed", "number"])
