"""A patient's entry in kits.json, with KiTS19's fields, spellings and special values."""

from typing import Any

import numpy as np

from kitsview.cohort.demo.patients import CHILD, Patient, case_id, pick
from kitsview.cohort.demo.planted import EGFR_CAP

_COMORBIDITY_RATES = {
    "myocardial_infarction": 0.05,
    "congestive_heart_failure": 0.03,
    "peripheral_vascular_disease": 0.04,
    "cerebrovascular_disease": 0.02,
    "dementia": 0,
    "copd": 0.05,
    "connective_tissue_disease": 0.01,
    "peptic_ulcer_disease": 0.01,
    "uncomplicated_diabetes_mellitus": 0.18,
    "diabetes_mellitus_with_end_organ_damage": 0.01,
    "chronic_kidney_disease": 0,  # follows the eGFR instead
    "hemiplegia_from_stroke": 0.01,
    "leukemia": 0.01,
    "malignant_lymphoma": 0.01,
    "localized_solid_tumor": 0.14,
    "metastatic_solid_tumor": 0.05,
    "mild_liver_disease": 0.02,
    "moderate_to_severe_liver_disease": 0.01,
    "aids": 0,
}
_COMPLICATION_RATES = {
    "blood_transfusion": 0.02,
    "injury_to_surrounding_organ": 0.02,
    "cardiac_event": 0,
}
_CLAVIEN = {"0": 71, "1": 13, "2": 7, "3a": 3, "3b": 3, "4": 2, None: 1}
_ALCOHOL = {"never_or_not_in_last_3mo": 45, "two_or_less_daily": 47, "more_than_two_daily": 8}
_TOBACCO = {"never_or_not_in_last_3mo": 99, "quit_in_last_3mo": 1}


def record_of(patient: Patient) -> dict[str, Any]:
    rng = patient.stream("record")
    died, followed = patient.died, patient.followed
    stay = 1 + int(rng.poisson(2 + patient.radical))
    died_in_hospital = died and followed <= max(stay, 3)
    pathology = _pathology(patient, rng)
    ischemia = None if rng.random() < 0.07 else round(rng.gamma(8, 2.6))
    return {
        "case_id": case_id(patient.number),
        "age_at_nephrectomy": patient.age_at_nephrectomy,
        "gender": "male" if patient.male else "female",
        "body_mass_index": patient.body_mass_index,
        "comorbidities": _flags(_COMORBIDITY_RATES, rng)
        | {"chronic_kidney_disease": patient.preop_egfr < 52},
        **_smoking(patient, rng),
        "chewing_tobacco_use": pick(rng, _TOBACCO),
        "alcohol_use": "never_or_not_in_last_3mo"
        if patient.number == CHILD
        else pick(rng, _ALCOHOL),
        "intraoperative_complications": _flags(_COMPLICATION_RATES, rng),
        "hospitalization": "died_before_discharge" if died_in_hospital else stay,
        "ischemia_time": "not_applicable" if patient.radical else ischemia,
        "radiographic_size": patient.radiographic_size,
        **pathology,
        "clavien_surgical_complications": "5" if died_in_hospital else pick(rng, _CLAVIEN),
        "er_visit": None if died_in_hospital else rng.random() < 0.1,
        "readmission": None if died_in_hospital else rng.random() < 0.1,
        "estimated_blood_loss": 25 * max(round(rng.lognormal(2, 0.9)), 1),
        "surgery_type": pick(
            rng,
            {"robotic": 70, "open": 4 * patient.radiographic_size, "laparoscopic": 12},
        ),
        "surgical_procedure": "radical_nephrectomy" if patient.radical else "partial_nephrectomy",
        "surgical_approach": pick(rng, {"Transperitoneal": 80, "Retroperitoneal": 20}),
        "operative_time": round(rng.lognormal(5.4, 0.3)),
        "cytoreductive": pathology["pathology_m_stage"] == "1",
        "positive_resection_margins": rng.random() < 0.06 and patient.malignant,
        **_egfr_visits(patient, followed, rng),
        "vital_status": "dead" if died else "censored",
        "vital_days_after_surgery": followed,
        "voxel_spacing": {
            "x_spacing": patient.pixel_mm,
            "y_spacing": patient.pixel_mm,
            "z_spacing": patient.slice_mm,
        },
        "synthetic": True,
    }


def _flags(rates: dict[str, Any], rng: np.random.Generator) -> dict[str, bool]:
    return {name: rng.random() < rate for name, rate in rates.items()}


def _smoking(patient: Patient, rng: np.random.Generator) -> dict[str, Any]:
    history = pick(rng, {"never_smoked": 48, "previous_smoker": 36, "current_smoker": 16})
    if patient.number == CHILD:
        history = "never_smoked"
    quit_age: str | None = "not_applicable"
    if history == "previous_smoker":
        quit_age = str(rng.integers(20, patient.age_at_nephrectomy)) if rng.random() < 0.7 else None
    pack_years = round(rng.gamma(2, 11)) + 1 if rng.random() < 0.45 else None
    return {
        "smoking_history": history,
        "age_when_quit_smoking": quit_age,
        "pack_years": 0 if history == "never_smoked" else pack_years,
    }


def _pathology(patient: Patient, rng: np.random.Generator) -> dict[str, Any]:
    size = round(patient.diameter_mm / 10 * rng.lognormal(-0.03, 0.1), 1)
    stage = ("1a", "1b", "2a", "2b")[np.searchsorted([4, 7, 10], size)]
    stage = pick(rng, {stage: 100, "3": size**2, "4": size**2 / 15})
    spread = size**2 / 4 if patient.malignant else 0
    grade = pick(rng, {1: 16, 2: 54, 3: 5 * size, 4: 2 + 20 * patient.necrosis})
    is_graded = patient.malignant and patient.subtype != "chromophobe"
    return {
        "pathologic_size": size,
        "malignant": patient.malignant,
        "pathology_t_stage": stage if patient.malignant else "0",
        "pathology_n_stage": pick(rng, {"X": 54, "0": 43, "1": spread / 2}),
        "pathology_m_stage": pick(rng, {"X": 48, "0": 44, "1": spread}),
        "tumor_histologic_subtype": patient.subtype,
        "tumor_necrosis": patient.necrosis if patient.malignant else None,
        "tumor_isup_grade": grade if is_graded else None,
    }


def _egfr_visits(patient: Patient, followed: int, rng: np.random.Generator) -> dict[str, Any]:
    """As in KiTS, `days_before_nephrectomy` counts days after surgery in the later two."""
    is_child = patient.number == CHILD

    def visit(value: float, day: int, measured: bool) -> dict[str, Any]:
        if not measured:
            return {"value": None, "days_before_nephrectomy": None}
        if is_child:
            return {"value": "age<16", "days_before_nephrectomy": day}
        shown = f">={EGFR_CAP}" if round(value) >= EGFR_CAP else float(round(value))
        return {"value": shown, "days_before_nephrectomy": day}

    first_day = min(round(rng.lognormal(4.7, 0.5)), followed)
    last_day = int(rng.integers(first_day, followed + 1))
    returned = (rng.random() < 0.88 and followed > 14) or is_child
    drift = rng.normal(-1, 1.5) * (last_day - first_day) / 365
    preop_day, tested = int(rng.integers(1, 60)), rng.random() < 0.88 and not is_child
    return {
        "last_preop_egfr": visit(patient.preop_egfr, preop_day, tested),
        "first_postop_egfr": visit(patient.postop_egfr, first_day, returned),
        "last_postop_egfr": visit(max(patient.postop_egfr + drift, 5), last_day, returned),
    }
