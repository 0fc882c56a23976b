"""The features that some settings give: their tags, in IBSI's order, and what they mean."""

from dataclasses import dataclass, replace
from functools import lru_cache

from kitsview.core.columns import Column, shipped_dictionary
from kitsview.imaging.radiomics.settings import Family, Settings

NEED_INTENSITIES = ("morph_com", "morph_integ_int")
"""The two features of the morphology family that a bare mask does not have."""

_SPATIAL = ("morph_moran_i", "morph_geary_c")
_GROUPS: dict[str, tuple[Family, str]] = {
    "morph": ("morphology", "Morphology"),
    "loc": ("local", "Local intensity"),
    "stat": ("intensity", "Intensity"),
    "ih": ("histogram", "Histogram"),
    "ivh": ("ivh", "IVH"),
    "cm": ("texture", "GLCM"),
    "rlm": ("texture", "GLRLM"),
    "szm": ("texture", "GLSZM"),
    "dzm": ("texture", "GLDZM"),
    "ngt": ("texture", "NGTDM"),
    "ngl": ("texture", "NGLDM"),
}
DIRECTED = ("cm", "rlm")
_AGGREGATIONS = {
    "2D_avg": "2D, averaged",
    "2D_comb": "2D, slice-merged",
    "2_5D_avg": "2.5D, direction-merged",
    "2_5D_comb": "2.5D, merged",
    "3D_avg": "3D, averaged",
    "3D_comb": "3D, merged",
    "2D": "2D",
    "2_5D": "2.5D",
    "3D": "3D",
}


@dataclass(frozen=True)
class Feature(Column):
    family: Family = "morphology"
    group: str = ""
    """IBSI's own family, such as GLCM, with which the label begins."""


def scope(aggregation: str) -> str:
    """2D, 2_5D or 3D."""
    return aggregation.rpartition("_")[0]


@lru_cache(maxsize=32)
def feature_dictionary(settings: Settings, with_image: bool = True) -> dict[str, Feature]:
    features = {}
    scopes = tuple(dict.fromkeys(map(scope, settings.aggregations)))
    for prefix, (family, group) in _GROUPS.items():
        variants = settings.aggregations if prefix in DIRECTED else scopes
        for variant in variants if family == "texture" else ("",):
            for stem, column in shipped_dictionary("radiomics").items():
                own: Family = "spatial" if stem in _SPATIAL else family
                possible = with_image or (own == "morphology" and stem not in NEED_INTENSITIES)
                if stem.startswith(f"{prefix}_") and own in settings.families and possible:
                    feature = Feature(
                        f"{group}: {column.label}",
                        _unit(stem, column.unit, settings),
                        kind="number",
                        role="predictor",
                        known="before surgery",
                        description=column.description,
                        family=own,
                        group=group,
                    )
                    if variant:
                        label = f"{feature.label} ({_AGGREGATIONS[variant]})"
                        features[f"{stem}_{variant}"] = replace(feature, label=label)
                    else:
                        features[stem] = feature
    return features


def _unit(stem: str, unit: str, settings: Settings) -> str:
    """A filter's response and a bin's number are not in Hounsfield units, nor need unrounded
    values be."""
    is_bin = stem.startswith("ivh_") and settings.ivh_bin_count
    unitless = settings.filter is not None or is_bin or not settings.rounding
    return "" if "HU" in unit and unitless else unit
