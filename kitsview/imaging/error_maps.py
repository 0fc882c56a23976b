"""Where a test region departs from its reference, as maps for the viewer."""

from dataclasses import replace

import numpy as np

from kitsview.imaging.agreement import Agreement
from kitsview.imaging.bitmap import difference
from kitsview.imaging.parts import Parts
from kitsview.imaging.region import Region
from kitsview.imaging.value_map import ValueMap
from kitsview.imaging.volume import Volume

_FALSE_POSITIVE, _MISSED = "#ff5cd6", "#39ff6a"
_REACH_PERCENTILE = 99


def distance_map(agreement: Agreement) -> ValueMap:
    """Signed surface distance, on the reference's border. Neither region may be empty."""
    reference = agreement.reference
    positions, distances = agreement.signed_distances()
    box = reference.grid.box(*reference.box)
    values = np.full(box.shape, np.nan, np.float32, order="F")
    values[tuple(np.rint(box.to_index(positions)).astype(int).T)] = distances
    reach = max(float(np.ceil(np.percentile(np.abs(distances), _REACH_PERCENTILE))), 1.0)
    return ValueMap(
        "Surface distance (mm)",
        Volume(values, box.affine),
        (-reach, reach),
        diverging=True,
        surface=reference,
        rim=True,
        focus=positions[np.abs(distances).argmax()],
    )


def mistake_map(reference: Region, test: Region) -> ValueMap:
    """False positives and misses, with the focus on the largest."""
    extra, missed = difference(test, reference), difference(reference, test)
    drawn = ValueMap.of_regions(
        "Mistakes", {"False positive": (extra, _FALSE_POSITIVE), "Missed": (missed, _MISSED)}
    )
    worse = max(extra, missed, key=lambda region: region.voxels)
    if not worse.voxels:
        return drawn
    parts = Parts.connected(worse)
    largest = int(parts.voxels.argmax())
    middle = parts[largest].nearest_voxel(parts.centroids[largest])
    return replace(drawn, focus=worse.grid.to_world(middle))
