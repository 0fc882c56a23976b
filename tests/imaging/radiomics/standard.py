"""IBSI 1's phantoms, configurations and reference values."""

import csv
import math
from dataclasses import dataclass
from functools import cache

import numpy as np

import kitsview
from kitsview.imaging.mask import Mask
from kitsview.imaging.radiomics.extraction import extract_prepared
from kitsview.imaging.radiomics.preparation import prepare
from kitsview.imaging.radiomics.resampling import Lattice
from kitsview.imaging.radiomics.settings import AGGREGATIONS, FAMILIES, Settings

FLAT = {"families": FAMILIES, "aggregations": AGGREGATIONS[:4], "range": (-500, 400)}
SOLID = {"families": FAMILIES, "resample_mm": 2}
CONFIGURATIONS = {
    "digital_phantom": Settings(FAMILIES, AGGREGATIONS, bin_width=1),
    "config_A": Settings(**FLAT, bin_width=25),
    "config_B": Settings(**FLAT, resample_mm=2, in_plane=True, bin_count=32),
    "config_C": Settings(**SOLID, range=(-1000, 400), bin_width=25, ivh_bin_width=2.5),
    "config_D": Settings(**SOLID, outlier_sigma=3, bin_count=32),
    "config_E": Settings(
        **SOLID,
        interpolator="cubic",
        range=(-1000, 400),
        outlier_sigma=3,
        bin_count=32,
        ivh_bin_count=1000,
    ),
}


@dataclass(frozen=True)
class Check:
    tag: str
    value: float
    reference: float
    tolerance: float

    @property
    def passes(self):
        """References have three significant digits, or are whole, so ours is rounded alike."""
        slack = self.tolerance + 1e-9 * abs(self.reference)
        rounded = float(f"{self.value:.3g}")
        return min(abs(self.value - self.reference), abs(rounded - self.reference)) <= slack


@cache
def phantom(data, name):
    mask = Mask.from_volume(kitsview.read_volume(data / name / "mask.nii.gz"))
    return kitsview.read_volume(data / name / "phantom.nii.gz"), mask.region(1)


def checks(data, configuration):
    """One for each row that has a reference value."""
    digital = configuration == "digital_phantom"
    image, region = phantom(data, "ibsi1_digital_phantom" if digital else "ibsi1_ct_phantom")
    prepared = prepare(image, region, CONFIGURATIONS[configuration])
    values = extract_prepared(prepared).values
    if not digital:
        values |= diagnostics(image, region, prepared)
    with (data / "ibsi1_reference" / f"{configuration}.csv").open(encoding="utf-8-sig") as file:
        return [
            Check(
                row["tag"],
                values.get(row["tag"], math.nan),
                float(row["reference value"]),
                float(row["tolerance"] or 0),
            )
            for row in csv.DictReader(file)
            if row["reference value"]
        ]


def diagnostics(image, region, prepared):
    """What IBSI lists of the image and the masks after each step."""
    lattice = Lattice(image.grid, prepared.settings)
    whole = lattice.image(image.array, lattice.box_around(region, None))
    values = {}
    for stage, array, spacing in (
        ("init", image.array, image.spacing),
        ("interp", whole, lattice.spacing),
    ):
        found = _by_axis("img_dim", array.shape) | _by_axis("vox_dim", spacing) | _summary(array)
        values |= {f"{name}_{stage}_img": value for name, value in found.items()}
    shape, kept = prepared.morphological_region, prepared.intensity_region
    for stage, array, sides, outer, inner in (
        ("init", image.array, image.array.shape, region, region),
        ("interp", prepared.intensities, whole.shape, shape, shape),
        ("reseg", prepared.intensities, whole.shape, shape, kept),
    ):
        inside = array[tuple(map(slice, *inner.box))][inner.cropped() > 0]
        found = _by_axis("int_mask_dim", sides)
        found |= {f"int_mask_{name}": value for name, value in _summary(inside).items()}
        for mask, own in (("morph_mask", outer), ("int_mask", inner)):
            found |= _by_axis(f"{mask}_bb_dim", own.box[1] - own.box[0])
            found[f"{mask}_vox_count"] = own.voxels
        values |= {f"{name}_{stage}_roi": value for name, value in found.items()}
    return values


def _by_axis(name, sizes):
    return {f"{name}_{axis}": size for axis, size in zip("xyz", sizes, strict=True)}


def _summary(array):
    return {
        "mean_int": array.mean(dtype=np.float64),
        "min_int": float(array.min()),
        "max_int": float(array.max()),
    }
