"""The cohorts of `sweep`, and what each analysis needs that only a user can give."""

import json
import os
import shutil

import numpy as np

import kitsview
from kitsview.analyses import registry
from tests.benchmarks.sweep_stand_ins import LESION_COLUMNS, stand_in
from tests.benchmarks.timing import DATA

COHORTS = {"demo": "Demo", "kits19": "KiTS19", "tenfold": "Tenfold"}
COPIES = 10
RUNS = ("first", "warm")
OPENING = "open_cohort().table"
"""The floor of every first run."""
KITS19 = DATA / "kits19"
_JITTERED = ("age_at_nephrectomy", "body_mass_index", "radiographic_size", "pathologic_size")
_NEEDS_MASKS = {"score": "predictions", "consensus": "others"}


def data_of(cohort, folder, analysis=None):
    if cohort == "demo":
        return "demo"
    if cohort == "tenfold":
        return str(stand_in(analysis, COPIES, folder) or _tenfold(folder))
    return str(stand_in(analysis, 1, folder) or KITS19)


def given(name, data):
    """Defaults, but for a second set of masks: the cohort's own, which are read all the same."""
    if name in ("compare", "surface-distance"):
        return {"test": _masks_of(data)}
    if name in _NEEDS_MASKS:
        return {_NEEDS_MASKS[name]: [_masks_of(data)]}
    if name == "readers" or (name, data) == ("growth", "demo"):
        return dict(registry.find(name).preset(kitsview.open_cohort(data)))
    return LESION_COLUMNS if name == "growth" else {}


def _masks_of(data):
    if data != "demo":
        return data
    return str(kitsview.open_cohort(data)["case_00000"].mask_path.parents[1])


def _tenfold(folder):
    """KiTS19's masks ten times over, each a file of its own, with a record that differs a bit."""
    home = folder / "tenfold"
    if (home / "kits.json").exists():
        return home
    random, records = np.random.default_rng(2027), []
    for record in json.loads((KITS19 / "kits.json").read_bytes()):
        if not (mask := KITS19 / record["case_id"] / "segmentation.nii.gz").exists():
            continue
        for copy in range(COPIES):
            case = f"case_{len(records):05}"
            (home / case).mkdir(parents=True, exist_ok=True)
            if copy:
                os.link(home / records[-1]["case_id"] / mask.name, home / case / mask.name)
            else:
                shutil.copyfile(mask, home / case / mask.name)
            changed = {
                name: round(record[name] * random.lognormal(0, 0.1), 1)
                for name in (*_JITTERED, "vital_days_after_surgery")
                if isinstance(record[name], int | float)
            }
            records.append(record | changed | {"case_id": case})
    (home / "kits.json").write_text(json.dumps(records))
    return home
