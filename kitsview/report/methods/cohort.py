"""Methods of the data, their measurement, their description and their split."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from kitsview.analyses.wording import in_sentence, listed
from kitsview.cohort.download.releases import RELEASES
from kitsview.core.columns import count_of
from kitsview.report.material import Material
from kitsview.report.methods.settings import Settings, some

_MEASURING = (
    "Each label and each of its 26-connected lesions was measured on the mask’s own grid, in "
    "millimetres: volume from the voxels, surface from a mesh, and diameters and shape."
)
_FAMILIES = {
    "local": "local intensity",
    "histogram": "the histogram",
    "ivh": "the intensity-volume histogram",
    "spatial": "spatial autocorrelation",
    "kidney": "the lesion’s relation to its kidney",
    "phases": "enhancement between phases",
}


def data_in_words(material: Material) -> str:
    data, cohort = material.data, material.cohort
    total = data.get("rows", 0) + sum(count for _, count in data.get("left_out", ()))
    source = f"“{data.get('name')}”"
    if data.get("synthetic"):
        source = "kitsview’s synthetic demonstration cohort"
    elif release := data.get("release"):
        source = f"the {release} release of the Kidney Tumor Segmentation Challenge"
    sentences = [f"The data were {count_of(total, 'row')} of {source}."]
    if cohort and cohort.cases:
        masks, scans = (sum(bool(getattr(own, k)) for own in cohort) for k in ("masks", "images"))
        sentences.append(f"Of these, {masks or 'none'} had a mask and {scans or 'none'} a scan.")
    sentences += [
        f"The data are used under CC BY-NC-SA 4.0, with credit to {own.credit}"
        for own in RELEASES.values()
        if own.title == data.get("release")
    ]
    sentences += _additions(material, data.get("additions", {}))
    sentences += _masks(material)
    if preset := data.get("radiomics"):
        sentences.append(f"Radiomic columns were extracted with {_radiomics(preset)}.")
    return " ".join(sentences)


def _additions(material: Material, added: Mapping[str, Any]) -> Iterator[str]:
    if joins := added.get("joins"):
        yield f"The record was joined with {count_of(len(joins), 'further table')}."
    if derived := added.get("derived"):
        formulas = [f"“{material.column(o['name']).label}” = {o['formula']}" for o in derived]
        yield f"Derived columns were {some(formulas)}."
    if marks := added.get("marks"):
        verdicts = listed(f"{count:,} as “{verdict}”" for verdict, count in marks.items())
        yield f"On review, cases were marked: {verdicts}."


def _masks(material: Material) -> Iterator[str]:
    if corrected := [own.id for own in material.cohort or () if own.is_corrected]:
        yield f"A corrected mask stands in for that of {some(corrected)}."
    cohort = material.cohort
    named = (name for own in material.printed for name in Settings.of(material, own).columns())
    if cohort and not material.of_analysis("measure") and set(named) - set(cohort.record):
        yield from [_MEASURING] * cohort.has_masks


def _radiomics(identity: Mapping[str, Any]) -> str:
    from kitsview.imaging.radiomics.preset import Preset

    return listed(Preset.from_document(identity).in_words().split(", "))


def measure(settings: Settings) -> Iterator[str]:
    yield _MEASURING
    settings.told.update(settings.parameters.keys() - {"labels", "lesions"})  # the preset has them
    if preset := settings.printed.result.provenance.get("radiomics"):
        families = [_FAMILIES.get(own, own) for own in preset["settings"]["families"]]
        yield (
            f"Radiomic features of {listed(families)} were extracted with {_radiomics(preset)}, as "
            "the Image Biomarker Standardisation Initiative defines those that it covers."
        )


def quality(settings: Settings) -> Iterator[str]:
    count = len(settings.printed.result.tables["checks"])
    yield (
        f"The data went through {count_of(count, 'check')} for duplicates, impossible values, "
        "contradictions and gross outliers. No value was changed and no patient left out for it."
    )


def describe(settings: Settings) -> Iterator[str]:
    columns = settings.say("columns") or "the main columns of the record"
    yield (
        f"The patients were described in {columns}: numbers by mean (SD) and median [quartiles], "
        "and categories by count (%)."
    )
    if by := grouping(settings):
        yield f"Groups of {by} were compared by standardised differences, and were not tested."


def grouping(settings: Settings, name: str = "by") -> str:
    by, cut = settings.say(name), settings.say("cut")
    return by + f", cut at {cut}," * bool(by and cut)


def partition(settings: Settings) -> Iterator[str]:
    # The summary says how the test set was chosen, with any limit that was left to a default.
    settings.told.update({"test", "validation", "stratify", "hold_out", "value"})
    settings.told.update({"at_least", "at_most"})
    counts = settings.printed.result.tables["parts"]["part"].value_counts()
    names = {"train": "training", "validation": "validation", "test": "testing"}
    sizes = listed(f"{counts[key]:,} for {name}" for key, name in names.items() if counts.get(key))
    yield f"The rows were split into {sizes}, with those of one patient kept together."
    rules = re.search(r"\. (.+), at random with seed", settings.printed.result.summary)
    if rules:
        yield f"The rule was: {in_sentence(rules[1])}. What that left open was dealt at random."
    else:
        yield "They were dealt at random."
    if name := settings["save_as"]:
        yield f"The split was locked as “{name}”, and each later use of its test set was logged."
    else:
        yield "The split was not saved, so no other step used it."
