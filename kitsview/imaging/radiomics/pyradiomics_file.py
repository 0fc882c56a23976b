"""A pyradiomics parameter file as a preset, with whatever differs or is not supported."""

import itertools
import math
import reprlib
from typing import Any

from kitsview.core.errors import InputError
from kitsview.imaging.radiomics.filters import Filter
from kitsview.imaging.radiomics.preset import Preset
from kitsview.imaging.radiomics.settings import CT_LOWER_EDGE, Settings

SECTIONS = ("setting", "imageType", "featureClass", "voxelSetting")

_FAMILIES = {
    "shape": ("morphology",),
    "firstorder": ("intensity", "histogram"),
    **dict.fromkeys(("glcm", "glrlm", "glszm", "gldm", "ngtdm"), ("texture",)),
}
_INTERPOLATORS = {
    **dict.fromkeys(("sitkNearestNeighbor", "1"), "nearest"),
    **dict.fromkeys(("sitkLinear", "2"), "linear"),
    **dict.fromkeys(("sitkBSpline", "3"), "cubic"),
}
_AS_HERE = {
    "distances": [1],
    "symmetricalGLCM": True,
    "gldm_a": 0,
    "voxelArrayShift": 0,
    "normalize": False,
    "resegmentShape": False,
    "force2Ddimension": 0,
    "start_level": 0,
}
"""The one value of each that matches what kitsview does."""
_WITHOUT_EFFECT = ("additionalInfo", "preCrop", "padDistance", "correctMask", "geometryTolerance")
_REMEDY = "Check it against pyradiomics' own examples."


def convert(document: Any, name: str) -> tuple[Preset, list[str]]:
    if not isinstance(document, dict) or not any(section in document for section in SECTIONS):
        cause = "It is neither a kitsview preset nor a pyradiomics parameter file."
        raise InputError(cause, "Choose one that has setting, imageType or featureClass.")
    notes = [_unsupported(key) for key in document if key not in SECTIONS[:3]]
    images = _mapping(document, "imageType") or {"Original": {}}
    given = _mapping(document, "setting") | _mapping(images, "Original")
    fields = _families(_mapping(document, "featureClass"), notes) | _aggregation(given)
    fields |= _resampling(given, notes) | _resegmentation(given, notes) | _bins(given)
    preset = Preset(name, Settings(**fields), (), "Imported from pyradiomics.")
    filters = _filters(images, given, 2 if "2" in fields["aggregations"][0] else 3, notes)
    if filters and "Original" not in images:
        preset = preset.changed(filter=filters.pop(0), **_bins_of(preset.settings))
    elif "Original" not in images:
        notes.append("None of its image types is supported, so the original image is used.")
    if filters:
        width = preset.settings.bin_width  # which --filter alone would turn into a count
        options = f"--bin-width {width:g} --filter" if width else "--filter"
        notes.append(
            f"A preset has one image, so run each of these with {options}: "
            f"{'  '.join(map(str, filters))}"
        )
    preset = _with_fixed_edge(preset, notes)
    if (label := given.pop("label", None)) is not None:
        notes.append(f"label: {reprlib.repr(label)} is not part of a preset; give --labels.")
    for key, value in given.items():
        if key not in _WITHOUT_EFFECT and value is not None and value != _AS_HERE.get(key):
            notes.append(_unsupported(key, value))
    return preset, notes


def _unsupported(key: Any, value: Any = None) -> str:
    shown = "" if value is None else f": {reprlib.repr(value)}"
    return f"Not supported, and left out: {str(key)[:60]}{shown}."


def _mapping(parent: dict[str, Any], key: str) -> dict[str, Any]:
    if not isinstance(own := parent.get(key) or {}, dict):
        raise InputError(f"Its {key} is not a list of names with values.", _REMEDY)
    return dict(own)


def _numbers(given: dict[str, Any], key: str) -> list[float]:
    values = given.pop(key, None) or []
    if not isinstance(values, list) or not all(isinstance(v, int | float) for v in values):
        raise InputError(f"Its {key} is not a list of numbers.", _REMEDY)
    return values


def _families(classes: dict[str, Any], notes: list[str]) -> dict[str, Any]:
    notes += [_unsupported(f"feature class {name}") for name in classes if name not in _FAMILIES]
    families = [family for name in classes or _FAMILIES for family in _FAMILIES.get(name, ())]
    notes.append(
        "Features come in whole IBSI families, under IBSI's tags. Kurtosis is 3 less than in "
        "pyradiomics; its total energy and maximal correlation coefficient are not given."
    )
    return {"families": families}


def _aggregation(given: dict[str, Any]) -> dict[str, Any]:
    """With force2D, pyradiomics merges each direction over the slices: IBSI's 2.5D."""
    merged = given.get("weightingNorm") == "no_weighting" and given.pop("weightingNorm")
    scope = "2_5D" if given.pop("force2D", False) else "3D"
    return {"aggregations": [f"{scope}_{'comb' if merged else 'avg'}"]}


def _resampling(given: dict[str, Any], notes: list[str]) -> dict[str, Any]:
    sizes = _numbers(given, "resampledPixelSpacing")
    interpolator = given.pop("interpolator", None) or "sitkBSpline"
    if not any(sizes):
        return {}
    if len(sizes) not in (2, 3) or not sizes[0] or sizes[1] != sizes[0]:
        notes.append(_unsupported("resampledPixelSpacing", sizes))
        return {}
    in_plane = sizes[2:] != sizes[:1]
    if in_plane and any(sizes[2:]):
        notes.append(f"Slices keep their spacing; {sizes[2]:g} mm between them is not supported.")
    if str(interpolator) not in _INTERPOLATORS:
        notes.append(f"{_unsupported('interpolator', interpolator)} A cubic spline is used.")
    notes.append(
        "The resampled grid is centred on the image and the mask is interpolated linearly, as IBSI "
        "has it. pyradiomics aligns the corners and takes the mask's nearest voxel."
    )
    kind = _INTERPOLATORS.get(str(interpolator), "cubic")
    return {"resample_mm": sizes[0], "in_plane": in_plane, "interpolator": kind}


def _resegmentation(given: dict[str, Any], notes: list[str]) -> dict[str, Any]:
    limits = sorted(_numbers(given, "resegmentRange"))
    match given.pop("resegmentMode", None) or "absolute", limits:
        case _, []:
            return {}
        case "absolute", [low]:
            return {"range": (low, None)}
        case "absolute", [low, high]:
            return {"range": (low, high)}
        case "sigma", [low, high] if low == -high:
            return {"outlier_sigma": high}
        case mode, _:
            notes.append(_unsupported(f"resegmentRange in mode {mode}", limits))
    return {}


def _bins(given: dict[str, Any]) -> dict[str, Any]:
    width, count = given.pop("binWidth", None), given.pop("binCount", None)
    return {"bin_width": width} if count is None else {"bin_count": count}


def _bins_of(settings: Settings) -> dict[str, Any]:
    return {"bin_width": settings.bin_width} if settings.bin_width else {}


def _with_fixed_edge(preset: Preset, notes: list[str]) -> Preset:
    width, lowest = preset.settings.bin_width, preset.settings.known_range[0]
    if not width:
        return preset
    if preset.settings.filter:
        notes.append("Bins start at the region's minimum, not at the multiple of the width below.")
        return preset
    edge = math.floor((CT_LOWER_EDGE if lowest is None else lowest) / width) * width
    notes.append(
        f"Bins have pyradiomics' edges, but count from {edge:g} in every case, not from each "
        "region's lowest bin. Features that use a grey level's number therefore differ."
    )
    return preset.changed(lower_edge=edge)


def _filters(
    images: dict[str, Any], given: dict[str, Any], dimensions: int, notes: list[str]
) -> list[Filter]:
    shared = {key: given.pop(key) for key in ("sigma", "wavelet", "level") if key in given}
    filters = []
    for name in images:
        own = shared | _mapping(images, name)
        if name == "LoG":
            filters += [Filter("log", sigma_mm=sigma) for sigma in _numbers(own, "sigma")]
            notes.append("LoG follows IBSI 2; pyradiomics' is recursive and scaled by sigma².")
        elif name == "Wavelet":
            family, level = own.pop("wavelet", "coif1"), own.pop("level", 1)
            for bands in map("".join, itertools.product("LH", repeat=dimensions)):
                filters.append(
                    Filter(
                        "wavelet", dimensions, "periodic", wavelet=family, bands=bands, level=level
                    )
                )
            notes.append("Wavelets follow IBSI 2: one level at a time, along the patient's axes.")
        elif name != "Original":
            notes.append(_unsupported(f"image type {name}"))
        if name in ("LoG", "Wavelet"):
            notes += [
                _unsupported(f"{key} of {name}", own[key]) for key in own if key not in shared
            ]
    return filters
