"""Where each analysis stands in the menus, and which ones share an entry. It imports none."""

import pkgutil
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

MENUS = ("Contour", "Cohort", "Features", "Predict", "Survival", "Phenotypes", "Imaging", "Audit")
_READING_ORDER = """
    measure | check-masks | Compare and score masks: compare surface-distance score consensus
    Perturb, sweep or redraw a contour: perturb sweep ensemble | robustness | propagate
    describe | scatter | quality | method-agreement | shift | partition
    correlation | pca | select | copula
    classify | regress | learning-curve
    explain | apply-model
    logistic | linear | roc
    kaplan-meier | Cox and parametric regression: cox aft | competing-risks | predict-survival
    Mixed, landmark and joint models: trajectories landmark joint-model
        | Tumour growth: growth growth-time
    cluster
    Segmentation and codebook: segment codebook | unet
    cnn | Bayesian GLCM: bsgc bsgc-simulation | embed
    Discretisation and resampling: discretisation resampling
        | Filters, noise and augmentation: convolve noise augment
    Audit and model card: audit model-card
    Transport and drift: transport monitor | harmonise | fairness
    Shortcuts and leakage: shortcuts leakage | sensitivity | counterfactual
    Confounding: confounding confounding-simulator | Reader studies: readers reliance-simulator
        | privacy
"""
"""A line is a group of entries, and one that starts with a bar goes on from the last. Analyses that
answer one question share an entry, under a title. Any that are not here form a last group."""


class Entry(NamedTuple):
    menu: str
    title: str
    """Empty for a single analysis, which goes by its own."""
    names: tuple[str, ...]
    begins_group: bool


@cache
def entries() -> tuple[Entry, ...]:
    """Every analysis once, in the menu bar's order."""
    return tuple(entry for menu in MENUS for entry in _entries_in(menu))


def entry_of(name: str) -> Entry:
    return next(entry for entry in entries() if name in entry.names)


def _entries_in(menu: str) -> Iterator[Entry]:
    modules = pkgutil.iter_modules([str(Path(__file__).parent / menu.lower())])
    left = [own.name.replace("_", "-") for own in modules if not own.name.startswith("_")]
    for line in _READING_ORDER.splitlines():
        for place, text in enumerate(line.split("|")):
            title, _, listed = text.strip().rpartition(": ")
            if names := tuple(name for name in listed.split() if name in left):
                left = [name for name in left if name not in names]
                yield Entry(menu, title, names, place == 0)
    yield from (Entry(menu, "", (name,), name == left[0]) for name in left)
