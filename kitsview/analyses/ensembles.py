"""Many plausible contours of one label, and what the patient's measurements become with each."""

import threading
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from kitsview.analyses.label_choice import choose_label
from kitsview.analyses.modelling.texture import NOT_REDRAWN, levels_of
from kitsview.cohort.case import Case
from kitsview.cohort.case_columns import LARGEST_LESION
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.measuring import measure_cases
from kitsview.cohort.redrawn import families_for, measured_among, redrawn_cohort, refuse_embeddings
from kitsview.cohort.roughness import Smoothing
from kitsview.core.context import Context, LocalContext
from kitsview.core.errors import InputError
from kitsview.core.properties import cached_property
from kitsview.imaging.mask import Mask
from kitsview.imaging.parts import Parts
from kitsview.imaging.perturbing.contour import CUT_SIGMAS, Contour
from kitsview.imaging.perturbing.disagreement import CORRELATION_MM, DRAWS, RANDOM_MM
from kitsview.imaging.perturbing.lesion_steps import ranked
from kitsview.imaging.perturbing.masks import draw_seed, perturbed_mask
from kitsview.imaging.radiomics.preset import Preset
from kitsview.imaging.region import Region
from kitsview.imaging.value_map import ValueMap
from kitsview.imaging.volume import Volume
from kitsview.stats.distributions import Z_95

if TYPE_CHECKING:
    from kitsview.analyses.modelling.model import Model

_DRAWN, _INWARDS, _CENTRE, _OUTWARDS, _FIRST_DRAW = range(5)
"""The rows that are measured. After the draws come the first few again, with the sign turned."""
_MOST_MIRRORED = 32


@dataclass(frozen=True)
class ContourError:
    random_mm: float = RANDOM_MM
    bias_mm: float = 0.0
    correlation_mm: float = CORRELATION_MM
    keep_out: Collection[int] = ()


USUAL_ERROR = ContourError()


@dataclass(frozen=True)
class Spread:
    """One number under the contour as drawn and under each draw, and by the delta method."""

    drawn: float
    draws: np.ndarray
    delta_centre: float
    delta_sd: float

    @property
    def known(self) -> np.ndarray:
        return self.draws[np.isfinite(self.draws)]

    def share_across(self, cuts: np.ndarray) -> float:
        """Of the draws, those that a cut parts from the value as drawn. NaN with no cut."""
        crossed = np.searchsorted(cuts, self.draws) != np.searchsorted(cuts, self.drawn)
        return float(crossed.mean()) if len(cuts) else np.nan

    def summary(self) -> dict[str, float]:
        known = self.known
        enough = len(known) > 1
        lower, median, upper = np.percentile(known, (2.5, 50, 97.5)) if enough else [np.nan] * 3
        return {
            "drawn": self.drawn,
            "lower": lower,
            "upper": upper,
            "delta_lower": self.delta_centre - Z_95 * self.delta_sd,
            "delta_upper": self.delta_centre + Z_95 * self.delta_sd,
            "median": median,
            "sd": known.std(ddof=1) if enough else np.nan,
            "delta_sd": self.delta_sd,
        }


@dataclass(frozen=True, eq=False)
class Ensemble:
    patient: Cohort
    """Their own row alone."""
    redrawn: Cohort
    """That row again for each contour."""
    key: str
    """With which the label's columns begin."""
    probability: ValueMap
    """The share of the draws that hold each voxel."""
    draws: int
    _slope_to_sd: tuple[float, float]
    """For the whole label and for its largest lesion."""

    @cached_property
    def _table(self) -> pd.DataFrame:
        return self.redrawn.known_table()

    @property
    def _drawn_rows(self) -> slice:
        return slice(_FIRST_DRAW, _FIRST_DRAW + self.draws)

    @property
    def drawn(self) -> pd.Series:
        return self._table.iloc[_DRAWN]

    @property
    def rows(self) -> pd.DataFrame:
        """One for each draw, with the cohort's columns."""
        return self._table.iloc[self._drawn_rows].reset_index(drop=True)

    def overlay(self) -> ValueMap:
        """The probability where the draws disagree, so that the image shows inside."""
        shares = self.probability.volume
        doubtful = np.where(shares.array < 1, shares.array, np.float32("nan"))
        return replace(self.probability, volume=Volume(doubtful, shares.affine), rim=True)

    @property
    def sizes(self) -> list[str]:
        """The columns of the label's volume and diameter."""
        names = (f"{self.key}_{field}" for field in ("volume_cm3", "max_diameter_mm"))
        return [f"{name}_measured" if name in self.patient.record else name for name in names]

    def spread(self, name: str) -> Spread:
        """The delta method's variance has two independent parts, each from central differences.

        That of the surface's mean displacement, whose own variance is known, takes an even offset.
        That of the rest takes random fields, less what their change of volume explains.
        """
        of_one = self.redrawn.column(name).description.startswith(LARGEST_LESION)
        total = f"{self.key}_total_volume_cm3"
        volume = self.sizes[0] if of_one or total not in self._table else total
        both = self._table[[name, volume]].to_numpy(float, na_value=np.nan)
        slope, volume_slope = both[_OUTWARDS] - both[_INWARDS]
        mirrored = both[self._drawn_rows.stop :]
        changes, volume_changes = (both[self._drawn_rows][: len(mirrored)] - mirrored).T / 2
        rest = pd.Series(changes - volume_changes * slope / (volume_slope or np.inf))
        delta_sd = ((slope * self._slope_to_sd[of_one]) ** 2 + (rest**2).mean()) ** 0.5
        return Spread(both[_DRAWN, 0], both[self._drawn_rows, 0], both[_CENTRE, 0], delta_sd)

    def prediction(self, model: "Model", context: Context) -> tuple[Spread, np.ndarray, str]:
        """Of the model's score, held out for a training patient; with its cuts and its label.

        Of several classes it is the likeliest one's, as in the Model panel. Here the delta method
        takes the model's gradient and the covariance of its inputs.
        """
        from kitsview.analyses.modelling.account import subject

        refuse_embeddings(self.patient, [own.name for own in model.inputs])
        x = model.encode(self.redrawn, context)[1]
        folds = model.folds_of(self.patient, x[:1])[:, 0]
        label, of_outputs, _ = subject(model.outcome, int(model.predict(x[:1], folds).argmax()))

        def score(rows: np.ndarray) -> np.ndarray:
            return of_outputs(model.predict(rows, folds))

        scores = score(x)
        numeric = np.array([own.column.kind == "number" for own in model.inputs])
        draws = pd.DataFrame(x[self._drawn_rows])
        moving = np.flatnonzero(numeric & (draws.nunique() > 1) & np.isfinite(x[_CENTRE]))
        delta_sd = 0.0
        if len(moving):
            half_sds = np.eye(len(numeric))[moving] * draws[moving].std().to_numpy()[:, None] / 2
            per_sd = score(x[_CENTRE] + half_sds) - score(x[_CENTRE] - half_sds)
            correlation = draws[moving].corr().fillna(0).to_numpy()
            delta_sd = max(per_sd @ correlation @ per_sd, 0) ** 0.5
        spread = Spread(scores[_DRAWN], scores[self._drawn_rows], scores[_CENTRE], delta_sd)
        return spread, model.cuts(folds)[0], label


def draw_ensemble(
    cohort: Cohort,
    case_id: str,
    context: Context,
    *,
    names: Collection[str] = (),
    model: "Model | None" = None,
    mask: Mask | None = None,
    label: int | None = None,
    error: ContourError = USUAL_ERROR,
    draws: int = DRAWS,
    seed: int = 0,
    preset: Preset | None = None,
) -> Ensemble:
    """Its rows have the record, the shapes, the `names` and the model's inputs.

    A `preset` adds all the label's radiomic features. A `mask` stands in for the case's own.
    """
    if model and levels_of(model.inputs):
        raise InputError(*NOT_REDRAWN)
    mask = mask or cohort[case_id].read_mask(progress=context.report)
    inputs = [own.name for own in model.inputs] if model else []
    wanted = measured_among(cohort, [*names, *inputs])
    label = choose_label(mask, label or _label_behind(mask, wanted))
    preset, labels = _radiomics(cohort, model, mask, label, wanted, preset)
    region, size, bias = mask.regions[label], error.random_mm, error.bias_mm
    context.report(0.0, "Preparing the surface")
    Contour.of(region).shell(bias - CUT_SIGMAS * size, bias + CUT_SIGMAS * size, context.report)
    tally = _Tally(region, max(bias, 0) + CUT_SIGMAS * size)

    def drawn(number: int, sd: float) -> Mask:
        own = draw_seed(seed, case_id, number)
        return perturbed_mask(mask, label, bias, sd, own, error.correlation_mm, error.keep_out)

    def counted(number: int) -> Mask:
        changed = drawn(number, size)
        tally.add(changed.region(label))
        return changed

    even = partial(perturbed_mask, mask, label, random_mm=0, keep_out=error.keep_out)
    offsets = 0, bias - size, bias, bias + size
    masks = [partial(even, offset) for offset in offsets]
    masks += [partial(counted, number) for number in range(draws)]
    masks += [partial(drawn, number, -size) for number in range(min(draws, _MOST_MIRRORED))]
    errors = [(own, 0.0) for own in offsets] + [(bias, size)] * (len(masks) - len(offsets))
    smoothing = Smoothing.of(mask.grid, even, errors)
    redrawn = redrawn_cohort(cohort, case_id, masks, context, preset, labels, smoothing)
    ids = cohort.record[cohort.id_column]
    patient = cohort.subset((ids == case_id) & ~ids.duplicated(), case_id)
    if absent := wanted - set(redrawn.known_table()):
        redrawn = _with_fixed(
            redrawn, cohort, case_id, absent, measured_among(cohort, names), context
        )
    parts = Parts.connected(region)
    lesion = parts[ranked(parts)[0]] if parts.count > 1 else region
    whole, largest = (
        Contour.of(own).mean_displacement_sd(size, error.correlation_mm) / (2 * size or 1)
        for own in (region, lesion)
    )
    probability = tally.shares("Share of contours", draws)
    return Ensemble(patient, redrawn, mask.labels[label].key, probability, draws, (whole, largest))


def _label_behind(mask: Mask, wanted: Collection[str]) -> int | None:
    """Where none is named as the tumour, the first label that gives one of these columns."""
    starts = {value: f"{mask.labels[value].key}_" for value in mask.regions}
    used = (value for value, start in starts.items() if any(n.startswith(start) for n in wanted))
    return None if "tumor_" in starts.values() else next(used, None)


def _with_fixed(
    redrawn: Cohort, cohort: Cohort, case: str, absent: set[str], named: set[str], context: Context
) -> Cohort:
    """With the columns of a label that this mask lacks. A model reports its own unknown inputs."""
    cohort.measure(context)
    names = sorted(absent & (named | set(cohort.known_table())))
    fixed = cohort.rows(names, context).loc[[case]].iloc[0]
    return replace(
        redrawn,
        record=redrawn.record.assign(**{name: fixed[name] for name in names}),
        dictionary={**cohort.dictionary, **{name: cohort.column(name) for name in names}},
    )


def _radiomics(
    cohort: Cohort,
    model: "Model | None",
    mask: Mask,
    label: int,
    wanted: set[str],
    preset: Preset | None,
) -> tuple[Preset | None, tuple[int, ...]]:
    """The settings, and the labels, whose features must be extracted."""
    document = dict(model.radiomics) if model else {}
    trained = Preset.from_document(document) if "settings" in document else None
    settings = trained or preset or cohort.features.preset
    if not settings:
        return None, ()
    shapes = measure_cases([Case("", masks={"": mask})], LocalContext()).cases
    tags = {
        (value, name.removeprefix(start))
        for value in mask.regions
        for name in wanted - set(shapes)
        if name.startswith(start := f"{mask.labels[value].key}_")
    }
    labels = tuple(sorted({value for value, _ in tags} | ({label} if preset else set())))
    if not labels:
        return None, ()
    return settings if preset else families_for([tag for _, tag in tags], settings), labels


class _Tally:
    """Counts how often each voxel is drawn, from several threads."""

    def __init__(self, region: Region, reach_mm: float) -> None:
        grid = region.grid
        per_mm = np.linalg.norm(np.linalg.inv(grid.steps), axis=1)
        margin = np.ceil((reach_mm + max(grid.spacing)) * per_mm).astype(np.int64)
        self._low = np.maximum(region.box[0] - margin, 0)
        self._box = grid.box(self._low, np.minimum(region.box[1] + margin, grid.shape))
        self._changes = np.zeros(np.add(self._box.shape, (1, 0, 0)), np.int16, order="F")
        self._lock = threading.Lock()

    def add(self, region: Region) -> None:
        start, stop, j, k = region.moved(-self._low, self._box).runs.T
        with self._lock:
            self._changes[start, j, k] += 1
            self._changes[stop, j, k] -= 1

    def shares(self, title: str, draws: int) -> ValueMap:
        values = self._changes[:-1].cumsum(axis=0, dtype=np.float32) / np.float32(draws)
        values[values == 0] = np.nan
        return ValueMap(title, Volume(np.asfortranarray(values), self._box.affine), (0, 1))
