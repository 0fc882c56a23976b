"""100 perturbations of each KiTS19 tumour, scored, beside SciPy morphology and MedPy.

Each perturbation is an offset from -2 to 2 mm with the default random error, and its time includes
a share of preparing the surface. The peers dilate or erode a cropped mask by one or two voxels,
`PEER_DRAWS` times a tumour. Both give volume, Dice, Hausdorff, HD95 and ASSD. "lean" is the peers
with MedPy's surface distances found once for the three metrics, as its public calls do not.

It also checks that each tumour's volume rises with the offset, by about area times offset.
Usage: [FIRST CASE [STEP]] picks the cases.
"""

import sys
import time

import numpy as np
import pandas as pd
from medpy.metric import binary
from scipy import ndimage

from kitsview.imaging.agreement import Agreement
from kitsview.imaging.formats import read_mask
from kitsview.imaging.mask import Mask
from kitsview.imaging.morphometry import measure_mask
from kitsview.imaging.perturbing.contour import CUT_SIGMAS, Contour
from kitsview.imaging.perturbing.disagreement import RANDOM_MM
from tests.benchmarks.timing import DATA
from tests.imaging.perturbing.areas import smooth_area

OFFSETS = np.linspace(-2, 2, 100)
PEER_DRAWS = (-1, 2)
SMALL_OFFSETS = (-0.5, -0.1, 0.1, 0.5)


def ours(region):
    contour, reach = Contour(region), OFFSETS[-1] + CUT_SIGMAS * RANDOM_MM
    contour.shell(-reach, reach)
    for seed, offset in enumerate(OFFSETS):
        changed = contour.moved(offset, RANDOM_MM, seed)
        scores = Agreement(region, changed)
        _ = changed.voxels, scores.dice, scores.hausdorff_mm, scores.hd95_pooled_mm, scores.assd_mm


def changed_masks(array):
    for steps in PEER_DRAWS:
        step = ndimage.binary_dilation if steps > 0 else ndimage.binary_erosion
        if (changed := step(array, iterations=abs(steps))).any():
            yield changed


def peer(array, spacing):
    for changed in changed_masks(array):
        _ = changed.sum(), binary.dc(changed, array)
        _ = [metric(changed, array, spacing) for metric in (binary.hd, binary.hd95, binary.assd)]


def lean(array, spacing):
    distances = getattr(binary, "__surface_distances")
    for changed in changed_masks(array):
        both = np.concatenate(
            [distances(changed, array, spacing), distances(array, changed, spacing)]
        )
        _ = (
            changed.sum(),
            binary.dc(changed, array),
            both.max(),
            np.percentile(both, 95),
            both.mean(),
        )


def cpu_ms(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return 1000 * (time.process_time() - start)


def volume_law(region):
    """The change of volume over area times offset, for the smooth area and for the mesh's."""
    contour, grid = Contour(region), region.grid
    volumes = [contour.moved(offset).voxels for offset in np.linspace(-1, 1, 41) + 1e-12]
    assert volumes == sorted(volumes)
    assert np.array_equal(contour.moved(-1e-12).runs, region.runs)
    assert volumes[20] == region.voxels
    slopes = {
        offset: (contour.moved(offset).voxels - region.voxels) * grid.voxel_volume / offset
        for offset in SMALL_OFFSETS
    }
    area, mesh = (
        smooth_area(region),
        100 * measure_mask(Mask(grid, {1: region}))[0][0]["surface_cm2"],
    )
    ratios = {f"{offset:+} mm": slope / area for offset, slope in slopes.items()}
    return ratios | {"+0.1 mm, mesh": slopes[0.1] / mesh}


def main(first_case=0, step=1):
    times, laws = [], []
    for path in sorted(DATA.glob("kits19/*/segmentation.nii.gz"))[first_case::step]:
        region = read_mask(path).region(2)
        if not times:
            ours(region)
        arguments = np.pad(region.cropped(), max(PEER_DRAWS) + 1).astype(bool), region.grid.spacing
        times.append(
            {"ours": cpu_ms(ours, region) / len(OFFSETS)}
            | {f.__name__: cpu_ms(f, *arguments) / len(PEER_DRAWS) for f in (peer, lean)}
        )
        slices = region.grid.spacing[region.grid.anatomical_axes[2]]
        kind = "1 mm or less" if slices < 1.01 else "between" if slices < 4.99 else "5 mm"
        laws.append({"slices": kind, **volume_law(region)})
    table = pd.DataFrame(times)
    print(f"Mean CPU milliseconds a perturbation, over {len(table)} tumours")
    print(table.mean().round(2).to_string())
    for name in ("peer", "lean"):
        ratios = table[name] / table["ours"]
        print(
            f"{name}: {table[name].sum() / table['ours'].sum():.1f} times in all, "
            f"{ratios.median():.1f} for the median tumour, {ratios.min():.1f} at worst"
        )
    groups = pd.DataFrame(laws).groupby("slices")
    print("Change of volume over area times offset:", groups.size().to_dict())
    print(groups.quantile(np.array([0, 0.05, 0.5, 0.95, 1])).round(2).to_string())


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
