"""Real data for the analyses of `sweep` that need more than KiTS19's masks and record."""

import numpy as np

from tests.benchmarks.timing import DATA

_OF_ONE_SCAN = "segment codebook discretisation resampling convolve noise augment"
_SCAN = DATA / "kits_ct" / "5mm"
_LESIONS = DATA / "tumorgrowth" / "flat_patient_data.csv"
LESION_COLUMNS = {"values": ["Lesion_vol"], "visit_times": ["T_days"]}


def stand_in(name, copies, folder):
    """None for an analysis that needs none."""
    if name in _OF_ONE_SCAN.split():
        return _SCAN if copies == 1 else _thinner_slices(copies, folder / "thin-slices")
    if name == "growth":
        return _LESIONS if copies == 1 else _more_lesions(copies, folder / "lesions.csv")
    return None


def _thinner_slices(copies, home):
    import nibabel

    for source in _SCAN.glob("*/*.nii.gz"):
        if not (target := home / source.relative_to(_SCAN)).exists():
            image = nibabel.load(source)
            voxels = np.asarray(image.dataobj).repeat(copies, axis=0)
            target.parent.mkdir(parents=True, exist_ok=True)
            nibabel.save(nibabel.Nifti1Image(voxels, image.affine / [copies, 1, 1, 1]), target)
    return home


def _more_lesions(copies, path):
    import pandas as pd

    if not path.exists():
        real = pd.read_csv(_LESIONS)
        more = pd.concat(real.assign(Pt_hashID=real["Pt_hashID"] + f"-{n}") for n in range(copies))
        more["Lesion_vol"] *= np.random.default_rng(2027).lognormal(0, 0.1, len(more))
        more.to_csv(path, index=False)
    return path
