"""A small cohort of kidneys in fat, whose tumours are bright if malignant and dark if not."""

from dataclasses import replace

import numpy as np

from kitsview.cohort.case import Case
from kitsview.cohort.cohort import Cohort
from kitsview.core.columns import Column
from kitsview.imaging.labels import shipped_labels
from tests.masks import diagonal, save

AFFINE = diagonal((3.0, 3.0, 3.0))
UNET = {"width": 8, "depth": 2, "slices": 1, "patch": 32, "learning_rate": 0.03, "device": "cpu"}
CNN = {"width": 4, "depth": 2, "pixel": 2, "patch": 32, "learning_rate": 0.03, "device": "cpu"}
BRIEF = {"epochs": 1, "steps": 1}


def phantom(number):
    random = np.random.default_rng(number)
    places = np.moveaxis(np.indices((36, 30, 14)), 0, -1)
    centre = (16, 14, 7) + random.uniform(-2, 2, 3) * (1, 1, 0.3)
    mask = (np.linalg.norm((places - centre) / (8, 7, 5), axis=-1) < 1).astype(np.uint8)
    mask[np.linalg.norm(places - centre - (7, 2, 0), axis=-1) < random.uniform(3.5, 4.5)] = 2
    values = np.array([-100, 220, 100 if number % 2 else 20])
    return (values[mask] + random.normal(0, 8, mask.shape)).astype(np.int16), mask


def phantom_cohort(folder, numbers=range(16)):
    cases = []
    for number in numbers:
        image, mask = (
            save(folder / f"p{number:02}" / f"{name}.nii", array, AFFINE)
            for name, array in zip(("image", "mask"), phantom(number), strict=True)
        )
        cases.append(Case(f"p{number:02}", {"CT": image}, {"mask": mask}, shipped_labels("kits19")))
    cohort = Cohort.of_cases(cases, "phantoms")
    return replace(
        cohort,
        record=cohort.record.assign(malignant=[bool(number % 2) for number in numbers]),
        dictionary={**cohort.dictionary, "malignant": Column("Malignant", kind="boolean")},
        defaults={"outcome": "malignant"},
        origin=str(folder),
    )


def with_case(cohort, case, **changes):
    return replace(cohort, cases={**cohort.cases, case: replace(cohort[case], **changes)})


def unreadable():
    raise AssertionError("This case was to stay unread.")
