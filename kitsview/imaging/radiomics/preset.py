"""Settings under a name, and the small JSON document that holds them."""

import hashlib
import json
from dataclasses import dataclass, fields, replace
from typing import Any

from kitsview.core.errors import InputError
from kitsview.core.properties import cached_property
from kitsview.imaging.labels import Label
from kitsview.imaging.radiomics.filters import Filter
from kitsview.imaging.radiomics.settings import CT_LOWER_EDGE, FAMILIES, Settings

VERSION_KEY, VERSION = "kitsview_preset", 1
LESION_FAMILIES = ("kidney", "phases")
FILTERED_BIN_COUNT = 32
MAX_NAME = 60
ORGAN_CM3 = 100

_LOOKS = ("families", "aggregations")
"""These choose features, but change the value of none."""


@dataclass(frozen=True)
class Preset:
    name: str
    settings: Settings
    lesion_families: tuple[str, ...] = LESION_FAMILIES
    """The families beyond IBSI's, which only lesions have."""
    description: str = ""

    def __post_init__(self) -> None:
        name = self.name
        if not (isinstance(name, str) and name.isprintable() and 0 < len(name.strip()) <= MAX_NAME):
            raise InputError("The preset needs a name.", f"Give it up to {MAX_NAME} characters.")
        if self.settings.bin_count and self.settings.lower_edge is not None:
            raise InputError("A bin count has no lower edge.", "Give a bin width with the edge.")

    @cached_property
    def id(self) -> str:
        """Equal for two presets when a feature that both give has the same value in both."""
        plain, own = _as_json(Settings()), _as_json(self.settings)
        chosen = {
            name: own[name] for name in own if own[name] != plain[name] and name not in _LOOKS
        }
        return "s" + hashlib.sha256(json.dumps(chosen, sort_keys=True).encode()).hexdigest()[:7]

    @property
    def families(self) -> tuple[str, ...]:
        return (*self.settings.families, *self.lesion_families)

    def to_document(self) -> dict[str, Any]:
        return {
            VERSION_KEY: VERSION,
            "name": self.name,
            "description": self.description,
            "settings": _as_json(self.settings) | {"families": list(self.families)},
        }

    @classmethod
    def from_document(cls, document: Any) -> "Preset":
        match document:
            case {"kitsview_preset": int(version)} if version > VERSION:
                raise InputError("A newer kitsview wrote it.", "Update kitsview to use it.")
            case {"kitsview_preset": 1, "name": name, "settings": dict(given)}:
                return cls.from_settings(name, given, str(document.get("description", "")))
        raise InputError("It is not a whole preset.", "Save the preset again.")

    @classmethod
    def from_settings(cls, name: str, given: dict[str, Any], description: str = "") -> "Preset":
        """From the fields of Settings, as JSON holds them."""
        known = [field.name for field in fields(Settings)]
        if unknown := [key for key in given if key not in known]:
            remedy = f"The settings are: {', '.join(known)}."
            raise InputError(f"There is no setting “{unknown[0]}”.", remedy)
        ibsi, lesion = _split(given.get("families", [*FAMILIES[:-1], *LESION_FAMILIES]))
        given = given | {"families": ibsi, "filter": _filter(given.get("filter"))}
        return cls(name, Settings(**given), lesion, description)

    def changed(self, **options: Any) -> "Preset":
        """Fields of Settings that outrank the preset's. What they make senseless goes too."""
        before, changes, lesion = self.settings, dict(options), self.lesion_families
        if "families" in options:
            changes["families"], lesion = _split(options["families"])
        if "filter" in options:
            changes["filter"] = _filter(options["filter"])
            if changes["filter"] and not before.filter:  # a response is not in Hounsfield units
                changes.setdefault("lower_edge", None)
                if "bin_width" not in options:
                    changes.setdefault("bin_count", before.bin_count or FILTERED_BIN_COUNT)
        if "ivh_bin_width" in options:
            changes.setdefault("ivh_bin_count", None)
        if "range" in options:
            changes.setdefault("lower_edge", None)
        if changes.get("bin_count"):
            changes = {"bin_width": None, "lower_edge": None} | changes
        elif "bin_width" in options:
            changes.setdefault("bin_count", None)
        settings = replace(before, **changes)
        from_air = settings.rounding and not (settings.filter or settings.range)  # only HU round
        if before.bin_count and settings.bin_width and from_air:
            settings = replace(settings, lower_edge=options.get("lower_edge", CT_LOWER_EDGE))
        return replace(self, settings=settings, lesion_families=lesion)

    def in_words(self) -> str:
        own = self.settings
        grid = "the scan's own voxels"
        if own.resample_mm:
            grid = f"{own.resample_mm:g} mm {'pixels' if own.in_plane else 'voxels'}"
        start = own.known_range[0] if own.lower_edge is None else own.lower_edge
        unit = " HU" * (own.rounding and not own.filter)  # only HU round
        origin = "the region's minimum" if start is None else f"{start:g}{unit}".replace("-", "−")
        bins = f"bins of {own.bin_width:g}{unit} from {origin}" if own.bin_width else ""
        words = [grid, bins or f"{own.bin_count} bins"]
        if own.range:
            low, high = (f"{end:g}" if end is not None else "any" for end in own.range)
            words.append(f"values from {low} to {high}")
        if own.outlier_sigma:
            words.append(f"within {own.outlier_sigma:g} SD of the mean")
        return ", ".join([*words, *([f"filter {own.filter}"] if own.filter else [])])


def is_lesion(label: int, name: str, volume_cm3: float) -> bool:
    """Any label but the kidney. One with no name is taken for an organ if it is as large as one."""
    return volume_cm3 < ORGAN_CM3 if name == f"label {label}" else Label(name).key != "kidney"


def _as_json(settings: Settings) -> dict[str, Any]:
    values = {field.name: getattr(settings, field.name) for field in fields(settings)}
    values["filter"] = settings.filter and str(settings.filter)
    return {name: list(own) if isinstance(own, tuple) else own for name, own in values.items()}


def _filter(given: Any) -> Filter | None:
    if given is None or isinstance(given, Filter):
        return given
    return None if str(given).strip().lower() in ("", "none") else Filter.parse(str(given))


def _split(given: Any) -> tuple[Any, tuple[str, ...]]:
    """IBSI's families and the others. Those others alone come with morphology."""
    names = list(given) if isinstance(given, list | tuple) else [given]
    lesion = tuple(name for name in LESION_FAMILIES if name in names)
    ibsi = [name for name in names if name not in lesion]
    return ibsi or (["morphology"] if lesion else []), lesion
