"""Features that ignore where a voxel lies: statistics, histogram, intensity-volume histogram."""

import numpy as np
from numpy.typing import NDArray

from kitsview.imaging.radiomics.bins import Bins
from kitsview.imaging.radiomics.distribution import Distribution
from kitsview.imaging.radiomics.preparation import Prepared
from kitsview.imaging.radiomics.settings import MAX_IVH_BINS

_SLACK = 1e-9


def statistics(prepared: Prepared) -> dict[str, float]:
    return {f"stat_{name}": value for name, value in prepared.distribution.statistics().items()}


def histogram_features(prepared: Prepared) -> dict[str, float]:
    counts = prepared.histogram
    present = counts.nonzero()[0]
    levels = Distribution((present + 1).astype(np.float64), counts[present])
    shares = levels.counts / levels.total
    modes = levels.values[shares == shares.max()]
    flanked = np.concatenate([counts[:1], counts, counts[-1:]])
    gradient = (flanked[2:] - flanked[:-2]).astype(np.float64)
    gradient[1:-1] /= 2  # the two ends have one neighbour each
    values = levels.statistics() | {
        "mode": modes[np.abs(modes - levels.mean).argmin()],
        "entropy": shares @ np.log2(1 / shares),
        "uniformity": shares @ shares,
        "max_grad": gradient.max(),
        "max_grad_g": gradient.argmax() + 1.0,
        "min_grad": gradient.min(),
        "min_grad_g": gradient.argmin() + 1.0,
    }
    del values["energy"], values["rms"]
    return {f"ih_{name}": float(value) for name, value in values.items()}


def ivh_features(prepared: Prepared) -> dict[str, float]:
    values, step, low, high = _ivh_scale(prepared)
    spread = prepared.distribution
    at_or_above = 1 - np.append(0, spread.cumulative) / spread.total
    thresholds = low + np.array([0.1, 0.9]) * (high - low)
    v10, v90 = at_or_above[values.searchsorted(thresholds - _SLACK * (high - low))]
    # The lowest intensity that at most this share reaches is one step past the last that more do.
    last = spread.cumulative.searchsorted(np.array([0.9, 0.1]) * spread.total - _SLACK)
    i10, i90 = np.minimum(values[last] + step, high)
    # The trapezium rule over the steps, summed voxel by voxel.
    area = spread.average(np.minimum(values + step / 2, high) - low) / (high - low or np.nan)
    return {
        "ivh_v10": v10,
        "ivh_v90": v90,
        "ivh_i10": i10,
        "ivh_i90": i90,
        "ivh_diff_v10_v90": v10 - v90,
        "ivh_diff_i10_i90": i10 - i90,
        "ivh_auc": area if high > low else 0.0,
    }


def _ivh_scale(prepared: Prepared) -> tuple[NDArray[np.float64], float, float, float]:
    """The distribution's values on the histogram's own scale, its step, and its two ends."""
    settings, values = prepared.settings, prepared.distribution.values
    if settings.ivh_bin_count:
        bins = Bins.fixed_count(values[0], values[-1], settings.ivh_bin_count)
        return bins.levels(values).astype(float), 1, 1, bins.count
    start, end = settings.known_range
    low, high = values[0] if start is None else start, values[-1] if end is None else end
    if width := settings.ivh_bin_width:
        # The range's end closes the last bin, and does not open another.
        top = high if end is None else high - width * 1e-6
        bins = Bins.fixed_width(low, top, width, MAX_IVH_BINS)
        centres = low + (bins.levels(values) - 0.5) * width
        return centres, width, low + width / 2, low + (bins.count - 0.5) * width
    return values, float(np.array_equal(values, np.rint(values))), low, high
