"""IBSI 2's response maps and feature values, against ours."""

import csv
from dataclasses import replace

import numpy as np

import kitsview
from kitsview.imaging.radiomics.extraction import extract
from kitsview.imaging.radiomics.settings import Settings
from tests.imaging.radiomics.filter_settings import map_tests, value_tests
from tests.imaging.radiomics.standard import Check, phantom

MAP_TOLERANCE = 0.01


def second_standard(data):
    """The rows of the compliance table: a name, and its checks."""
    maps = [Check(name, map_error(data, name), 0, MAP_TOLERANCE) for name in maps_at_hand(data)]
    yield "IBSI 2, response maps", maps
    for letter in "AB":
        checks = [
            replace(check, tag=f"{name} {check.tag}")
            for name in value_tests()
            if name.endswith(letter)
            for check in value_checks(data, name)
        ]
        yield f"IBSI 2, CT phantom, configuration {letter}", checks


def maps_at_hand(data):
    return [name for name in map_tests() if _map_path(data, name).exists()]


def map_error(data, name):
    """The worst voxel's error, over the reference map's range."""
    source, spec = map_tests()[name]
    image = kitsview.read_volume(data / "ibsi2_phantoms" / f"{source}.nii.gz")
    reference = kitsview.read_volume(_map_path(data, name)).array
    return float(np.abs(spec.apply(image.array, image.grid) - reference).max() / np.ptp(reference))


def value_checks(data, name):
    resampling = {"resample_mm": 1, "interpolator": "cubic"} if name.endswith("B") else {}
    settings = Settings(
        ("intensity",), range=(-1000, 400), filter=value_tests()[name], **resampling
    )
    values = extract(*phantom(data, "ibsi1_ct_phantom"), settings).values
    with (data / "ibsi2_reference" / "reference_values.csv").open(encoding="utf-8-sig") as file:
        return [
            Check(tag, values[tag], float(row["consensus_value"]), float(row["tolerance"]))
            for row in csv.DictReader(file, delimiter=";")
            if row["filter_id"] == name and row["consensus_value"] and (tag := row["feature_tag"])
        ]


def _map_path(data, name):
    return data / "ibsi2_reference" / "response_maps" / f"{name}-ValidCRM.nii.gz"
