"""Where each analysis stands in the menus, and which ones share an entry. It imports none."""

import pkgutil
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

MENUS = ("Contour", "Cohort", "Features", "Predict", "Survival", "Phenotypes", "Imaging", "Audit")
_SHARED = {
    "Compare and score masks": ("compare", "surface-distance", "score", "consensus"),
    "Perturb and sweep a contour": ("perturb", "sweep", "ensemble"),
    "Cox and parametric regression": ("cox", "aft"),
    "Mixed, landmark and joint models": ("trajectories", "landmark", "joint-model"),
    "Tumour growth": ("growth", "growth-time"),
    "Segmentation and codebook": ("segment", "codebook"),
    "Bayesian GLCM": ("bsgc", "bsgc-simulation"),
    "Discretisation and resampling": ("discretisation", "resampling"),
    "Filters, noise and augmentation": ("convolve", "noise", "augment"),
    "Audit and model card": ("audit", "model-card"),
    "Transport and drift": ("transport", "monitor"),
    "Shortcuts and leakage": ("shortcuts", "leakage"),
    "Confounding": ("confounding", "confounding-simulator"),
    "Reader studies": ("readers", "reliance-simulator"),
}
"""Analyses that answer one question share an entry and a form, in the place of the first."""
_READING_ORDER = """
    measure check-masks compare
    perturb robustness propagate
    describe scatter quality method-agreement shift partition
    correlation pca select copula
    classify regress learning-curve
    explain apply-model
    logistic linear roc
    kaplan-meier cox competing-risks predict-survival
    trajectories growth
    cluster
    segment unet
    cnn bsgc embed
    discretisation convolve
    audit
    transport harmonise fairness
    shortcuts sensitivity counterfactual
    confounding readers privacy
"""
"""A line is a group of its menu. Any others form a last group."""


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
    shared = {names[0]: (title, names) for title, names in _SHARED.items()}
    for line in _READING_ORDER.splitlines():
        for place, name in enumerate(own for own in line.split() if own in left):
            title, names = shared.get(name, ("", (name,)))
            left = [own for own in left if own not in names]
            yield Entry(menu, title, names, place == 0)
    yield from (Entry(menu, "", (name,), name == left[0]) for name in left)
