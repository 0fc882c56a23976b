"""The mixed model of a value over time, as trajectories and the joint model both state it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from kitsview.analyses.contract import Advanced, ColumnChoice
from kitsview.analyses.design import build_design
from kitsview.analyses.rows import Rows
from kitsview.analyses.survival._sizes import is_volume
from kitsview.analyses.survival._visit_reading import VisitParams
from kitsview.analyses.survival._visits import Visits
from kitsview.analyses.wording import COMMON_COLUMNS, listed
from kitsview.cohort.measuring import name_cases
from kitsview.core.columns import Column, Dictionary, count_of, format_number
from kitsview.core.context import Progress
from kitsview.core.errors import InputError
from kitsview.core.figures import Axis
from kitsview.stats.collinearity import is_collinear, is_constant
from kitsview.stats.longitudinal.mixed import MixedFit, Series, fit_mixed

Part = Literal["level", "time", "step"]
_FEWEST_PATIENTS = 3
_COMPONENTS = {
    "intercept": "Between patients, at time 0",
    "slope": "Between patients’ slopes",
    "residual": "Between visits (residual)",
}
SINGULAR_NOTE = (
    "The fit is singular: the data cannot tell the patients’ own intercepts and slopes from "
    "each other or from noise, so a variance is 0 or their correlation is ±1."
)


class TrajectoryParams(VisitParams):
    covariates: Annotated[list[str], ColumnChoice()] = Field(
        default_factory=list,
        title="Covariates",
        description="Patients’ features that may shift the trajectory and change its slope.",
    )
    scale: Literal["auto", "log", "plain"] = Field(
        default="auto",
        title="Scale",
        description="That on which trajectories are straight. Auto takes the log of volumes.",
    )
    interactions: Annotated[bool, Advanced()] = Field(
        default=True,
        title="Covariates change the slope",
        description="Include each covariate’s interaction with time.",
    )
    random_slopes: Annotated[bool, Advanced()] = Field(
        default=True,
        title="Patients have their own slopes",
        description="Otherwise only the intercept is random.",
    )
    step: Annotated[Literal["auto", "yes", "no"], Advanced()] = Field(
        default="auto",
        title="Step at time 0",
        description="Let the value jump after time 0. Auto does so at surgery, as in KiTS’s eGFR.",
    )


@dataclass(frozen=True)
class Trajectory:
    visits: Visits
    log: bool
    slopes: bool
    series: Series
    labels: dict[str, str]
    """By term."""
    parts: np.ndarray
    """The Part of each term."""
    weights: np.ndarray
    """Patients × terms: what multiplies 1, the time, or the step."""

    def terms_of(self, *parts: Part) -> np.ndarray:
        """Patients × terms, with zeros for the other parts."""
        return self.weights * np.isin(self.parts, parts)

    def at(self, weights: np.ndarray, time: np.ndarray, after: np.ndarray) -> np.ndarray:
        return _design(self.parts, weights, time, after)

    def spans(self, first: float, last: float, points: int) -> list[tuple[np.ndarray, np.ndarray]]:
        """Times for a line, and whether each is after the step, in one piece on each side of it."""
        if "step" not in self.parts:
            return [(np.linspace(first, last, points), np.ones(points))]
        pieces = [(first, min(last, 0), 0), (max(first, 0), last, 1)]
        return [(np.linspace(a, b, points), np.full(points, on)) for a, b, on in pieces if a < b]

    def drawn(self, values: np.ndarray) -> np.ndarray:
        return np.exp(np.clip(values, -300, 300)) if self.log else values

    @property
    def axes(self) -> tuple[Axis, Axis]:
        visits = self.visits
        return Axis(visits.time_column.title), Axis(visits.value_column.title, log=self.log)

    @property
    def unit(self) -> str:
        return "log scale" if self.log else self.visits.value_column.unit

    def fit(self, progress: Progress) -> MixedFit:
        """By REML, with any bound taken as a value."""
        fit = fit_mixed(self.series, self.slopes, progress)
        if not fit.converged:
            raise InputError(
                f"The mixed model of “{self.visits.value_column.label}” did not converge, as "
                "happens when each patient’s values lie exactly on a line.",
                "Check that it is measured anew at each visit, or drop the patients’ own slopes.",
            )
        return fit

    def lines(self, fit: MixedFit) -> np.ndarray:
        """Each patient's fitted intercept, after any step, and slope."""
        fixed = [self.terms_of("level", "step"), self.terms_of("time")] @ fit.estimate
        return fixed.T + fit.effects

    @property
    def df(self) -> np.ndarray:
        """Student's t counts patients, not visits, for every term that patients differ in."""
        moments, same = self.visits.moments, (self.parts[:, None] == self.parts).sum(axis=1)
        within = (moments > 1).sum() if self.slopes else len(self.series.time) - (moments > 0).sum()
        return np.maximum(np.where(self.parts == "level", (moments > 0).sum(), within) - same, 1)

    def margin(self, terms: np.ndarray, fit: MixedFit) -> np.ndarray:
        """Half the 95% interval of each row's sum of terms."""
        from scipy.special import stdtrit

        df = np.where(terms != 0, self.df, self.df.max()).min(axis=-1)
        return stdtrit(df, 0.975) * np.sqrt(((terms @ fit.covariance) * terms).sum(axis=-1))

    def coefficients(self, fit: MixedFit) -> pd.DataFrame:
        from scipy.special import stdtr

        df, margin = self.df, self.margin(np.eye(len(self.parts)), fit)
        return pd.DataFrame(
            {
                "term": list(self.labels),
                "estimate": fit.estimate,
                "lower": fit.estimate - margin,
                "upper": fit.estimate + margin,
                "p": 2 * stdtr(df, -np.abs(fit.estimate / fit.std_error)),
                "std_error": fit.std_error,
                "df": df,
            }
        )

    def variation(self, fit: MixedFit) -> pd.DataFrame:
        variance = np.array([*np.diag(fit.random), fit.residual_sd**2])
        both, covariance = np.sqrt(variance[0] * variance[1]), fit.random[0, 1]
        table = pd.DataFrame(
            {
                "component": list(_COMPONENTS),
                "sd": np.sqrt(variance),
                "variance": variance,
                "correlation": [np.nan, covariance / both if both else np.nan, np.nan],
                "covariance": [np.nan, covariance, np.nan],
            }
        )
        return table if self.slopes else table.drop(index=1).reset_index(drop=True)

    @property
    def columns(self) -> Dictionary:
        return {
            **COMMON_COLUMNS,
            "patient": Column("Patient", kind="text"),
            "visits": Column("Visits"),
            "term": Column("Term", kind="category", levels=self.labels),
            "estimate": Column("Estimate", self.unit),
            "lower": Column("Lower 95%"),
            "upper": Column("Upper 95%"),
            "std_error": Column("Standard error"),
            "component": Column("Variation", levels=_COMPONENTS),
            "sd": Column("SD", self.unit),
            "variance": Column("Variance"),
            "correlation": Column("Correlation with the intercept", decimals=2),
            "covariance": Column("Covariance"),
            "log_likelihood": Column("Log likelihood", decimals=2),
            "singular": Column("Singular"),
        }


def build_trajectory(
    visits: Visits, baseline: Rows, params: TrajectoryParams, event: np.ndarray | None = None
) -> Trajectory:
    """`baseline` has a complete row for each patient. `event` is as for `build_design`."""
    column, covariates = visits.value_column, params.covariates
    refuse_own_columns(visits, params, covariates)
    if (visits.moments > 1).sum() < _FEWEST_PATIENTS:
        raise InputError(
            f"Fewer than {_FEWEST_PATIENTS} patients have “{column.label}” at two different times.",
            "Check the visit times, or select more patients.",
        )
    log = is_volume(column) if params.scale == "auto" else params.scale == "log"
    visits = _loggable(visits) if log else visits
    if is_constant(visits.value[:, None])[0] or visits.bound.all():
        raise InputError(f"“{column.label}” never varies.", "Choose another column.")
    before = visits.rows.table["before"].to_numpy()
    after = ~before if before.any() else visits.time > 0
    stepped = before.any() if params.step == "auto" else params.step == "yes"

    design = build_design(baseline, covariates, event)
    surgery = "at surgery" if before.any() else "after time 0"
    heads: dict[Part, str] = {"level": "At time 0", "time": f"Slope {visits.per_time}"}
    heads |= {"step": f"Step {surgery}"} if stepped else {}
    terms: list[tuple[str, str, Part, np.ndarray]] = []
    for part, head in heads.items():
        own = "intercept" if part == "level" else part
        terms.append((own, head, part, np.ones(len(visits.names))))
        prefixes = ("", "") if part == "level" else (f"{part}:", f"{head} × ")
        terms += [
            (prefixes[0] + term.name, prefixes[1] + term.label, part, term.values)
            for term in design.terms
            if part == "level" or params.interactions
        ]
    names, labels, parts, columns = zip(*terms, strict=True)
    kinds, weights = np.array(parts), np.column_stack(columns)
    matrix = _design(kinds, weights[visits.patient], visits.time, after)
    used = np.append(True, ~(is_constant(matrix) | is_collinear(matrix))[1:])
    if not used[names.index("time")] or 2 * used.sum() > len(matrix):
        cause = f"{visits.size} are too few to estimate {count_of(len(terms), 'term')}."
        raise InputError(cause, "Drop covariates or the step, or select more patients.")

    notes = [*baseline.notes, *design.notes]
    if not used.all():
        dropped = listed(f"“{label}”" for label in compress(labels, ~used))
        notes.append(f"Dropped as constant, or as collinear with earlier terms: {dropped}.")
    slopes = params.random_slopes and visits.counts.max() > 2
    if params.random_slopes and not slopes:
        notes.append("Nobody has a third visit, so all patients share one slope.")
    value = np.log(visits.value) if log else visits.value
    series = Series(visits.patient, visits.time, value, visits.bound, matrix[:, used], len(weights))
    visits = visits.changed(after=after).noting(*notes)
    kept = dict(compress(zip(names, labels, strict=True), used))
    return Trajectory(visits, log, bool(slopes), series, kept, kinds[used], weights[:, used])


def refuse_own_columns(visits: Visits, params: VisitParams, names: Sequence[str]) -> None:
    for name in names:
        if name in params.values or name in ("intercept", "time", "step", "value"):
            raise InputError(
                f"“{visits.source.columns[name].label}” is, or is named like, a part of the "
                "trajectory itself.",
                "Remove it from the covariates and predictors, or rename it.",
            )


def bounds_note(visits: Visits) -> list[str]:
    if not (bounds := np.count_nonzero(visits.bound)):
        return []
    return [
        f"Of the values, {bounds:,} are known only to pass a limit, and are drawn at it as ticks. "
        "The model treats them as censored, by maximum likelihood."
    ]


def _design(parts: np.ndarray, weights: np.ndarray, time: np.ndarray, on: np.ndarray) -> np.ndarray:
    return weights * np.select([parts == "time", parts == "step"], [time[:, None], on[:, None]], 1)


def _loggable(visits: Visits) -> Visits:
    """A 0 is a value too small to measure. Leaving it out would hide the best responses."""
    value, label = visits.value, visits.value_column.label
    if (value < 0).any() or not value.any():
        named = name_cases(list(dict.fromkeys(visits.names[visits.patient[value <= 0]])))
        cause = f"“{label}” is negative or always 0 for {named}, so it has no logarithm."
        raise InputError(cause, "Correct those rows, or choose the plain scale.")
    if not (zero := value == 0).any():
        return visits
    least = value[~zero].min()
    note = (
        f"On the log scale, {count_of(zero.sum(), 'value')} of 0 count as below the least that "
        f"was measured, {format_number(least)}."
    )
    bound = np.where(zero, -1, visits.bound)
    return visits.changed(value=np.maximum(value, least), bound=bound).noting(note)
