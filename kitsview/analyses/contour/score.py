"""Score several methods' masks against a cohort's own, and rank the methods."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from kitsview.analyses import scoring
from kitsview.analyses.contour._league import METRICS, League
from kitsview.analyses.contour._league_figures import league_figures
from kitsview.analyses.contour._matching import (
    TEST_MASKS,
    MaskSource,
    open_named,
    pair_cases,
    read_against,
    some_notes,
)
from kitsview.analyses.contour._scored_cases import Scored, both_empty, score_cases, scored_regions
from kitsview.analyses.contract import Advanced, Analysis, BaseParams, CohortChoice, Live, Offered
from kitsview.analyses.shown import shown_choice
from kitsview.analyses.wording import COMMON_COLUMNS
from kitsview.cohort.case import Case
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.measuring import name_cases, notes_by_case
from kitsview.core.columns import Column, Dictionary, count_of, shipped_dictionary
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.core.result import Result
from kitsview.imaging.labels import Label

if TYPE_CHECKING:
    from kitsview.imaging.value_map import ValueMap

_WORST = 10
_MISTAKE = ["kind", "mistake"]
_ENOUGH_CASES = 6
"""With fewer, winning every case is not yet significant."""


class Params(BaseParams):
    predictions: Annotated[list[MaskSource], CohortChoice(masks=True), TEST_MASKS] = Field(
        title="Predicted masks",
        description="A folder for each method, with masks named by case.",
        min_length=1,
        max_length=50,
    )
    region: Annotated[str | None, Live(), Offered()] = Field(
        None, title="Region shown", description="In the figures and the viewer; else the tumour."
    )
    method: Annotated[str | None, Live(), Offered()] = Field(
        None, title="Method shown", description="In the viewer; else the worst on each case."
    )
    skip_missing: Annotated[bool, Advanced()] = Field(
        False,
        title="Skip missing",
        description="Leave out cases that no method has, as for one fold. Otherwise they score 0.",
    )
    tolerance: Annotated[float | None, Advanced()] = Field(
        None,
        title="Surface Dice tolerance (mm)",
        description="By default KiTS’s own for each region, or 1 on other masks.",
        ge=0,
        le=100,
    )
    seed: Annotated[int, Advanced()] = Field(
        0, title="Seed", description="Picks the resamples of the cases.", ge=0
    )


@dataclass(frozen=True)
class _Contest:
    league: League
    tables: Mapping[str, pd.DataFrame]
    notes: Sequence[str]
    partners: Mapping[str, Mapping[str, Case | None]]
    """By case, then by method."""


def run(cohort: Cohort, params: Params, context: Context) -> Result:
    methods, notes = open_named(cohort, params.predictions), []
    partners: dict[str, dict[str, Case | None]] = {}
    for name, masks in methods.items():
        pairs, pairing = pair_cases(cohort, masks)
        notes += [f"{name}: {note}" for note in pairing]
        for case, partner in pairs:
            partners.setdefault(case.id, {})[name] = partner
    if params.skip_missing and (
        absent := [c for c, own in partners.items() if not any(own.values())]
    ):
        notes.append(f"Left out, having no predicted mask: {name_cases(absent)}.")
        partners = {case: own for case, own in partners.items() if any(own.values())}

    pairings = [(cohort[case], [*own.values()]) for case, own in partners.items()]
    outcomes = dict(zip(partners, score_cases(pairings, params.tolerance, context), strict=True))
    unread = {case: own for case, own in outcomes.items() if isinstance(own, InputError)}
    scored = {
        (method, case): own[place]
        for place, method in enumerate(methods)
        for case, own in outcomes.items()
        if not isinstance(own, InputError)
    }
    if not scored:
        raise next(iter(unread.values()))
    notes += notes_by_case({case: [f"Not scored. {error}"] for case, error in unread.items()})
    for method in methods:
        by_case = {case: own.notes for (name, case), own in scored.items() if name == method}
        notes += [f"{method}, {note}" for note in some_notes(by_case)]
    scores = _completed(_in_use(_stacked(scored, "regions")), scored)
    fields = [*scores.columns.drop(_MISTAKE, errors="ignore"), *_MISTAKE]
    league = League(
        scores.reindex(columns=fields).astype(dict.fromkeys(_MISTAKE, object)), params.seed
    )
    notes += _never_drawn(league.scores)
    return _present(_Contest(league, _tables(league, scored), notes, partners), cohort, params)


def restate(earlier: Result, cohort: Cohort, params: Params, context: Context) -> Result:
    return _present(earlier.artefacts["contest"], cohort, params)


def _stacked(scored: Mapping[tuple[str, str], Scored], part: str) -> pd.DataFrame:
    return pd.DataFrame(
        {"method": method, "case": case, **row}
        for (method, case), own in scored.items()
        for row in getattr(own, part)
    )


def _in_use(scores: pd.DataFrame) -> pd.DataFrame:
    """Without the regions that no reference holds, such as a label that only a method uses."""
    used = scores["region"].isin(scores.loc[scores["reference_cm3"] > 0, "region"])
    return scores[used].reset_index(drop=True) if used.any() else scores


def _completed(scores: pd.DataFrame, scored: Mapping[tuple[str, str], Scored]) -> pd.DataFrame:
    """With the unnamed labels that neither mask of a case holds, so that methods stay paired."""
    have = set(scores[["method", "case", "region"]].itertuples(index=False, name=None))
    rows = [
        {"method": method, "case": case, "region": region, **both_empty(bool(own.failure))}
        for (method, case), own in scored.items()
        for region in scores["region"].unique()
        if (method, case, region) not in have
    ]
    return pd.concat([scores, pd.DataFrame(rows)], ignore_index=True) if rows else scores


def _never_drawn(scores: pd.DataFrame) -> list[str]:
    """A method that numbers its labels otherwise would seem merely bad."""
    drawn = scores.groupby(["method", "region"], sort=False)["predicted_cm3"].sum().reset_index()
    return [
        f"{method} draws no “{Label(region).title}” in any case. "
        "Check that it numbers its labels as the reference does."
        for method, region, volume in drawn.to_numpy()
        if not volume
    ]


def _tables(league: League, scored: Mapping[tuple[str, str], Scored]) -> dict[str, pd.DataFrame]:
    failures = pd.DataFrame(
        [(*key, own.failure) for key, own in scored.items() if own.failure],
        columns=["method", "case", "problem"],
    )
    ranking = league.ranking()
    ranking["failures"] = [(failures["method"] == method).sum() for method in ranking["method"]]
    tables = {"ranking": ranking, "means": league.means()}
    if len(league.methods) > 1:
        tables["differences"] = league.differences()
    if len(lesions := _stacked(scored, "lesions")):
        keys = ["region", "method"]
        detection = lesions.groupby(keys, sort=False)["found"].agg(lesions="size", detected="sum")
        detection["detected_percent"] = 100 * detection["detected"] / detection["lesions"]
        false = league.scores.groupby(keys)["false_lesions"].sum().astype(int)
        tables |= {"detection": detection.join(false).reset_index(), "lesions": lesions}
    return tables | {"scores": league.scores, "failures": failures}


def _present(contest: _Contest, cohort: Cohort, params: Params) -> Result:
    league, columns = contest.league, _columns(contest.league)
    usual = next(
        (name for name in league.regions if Label(name).key == "tumor"), league.regions[-1]
    )
    offers = {"region": columns["region"].levels, "method": {m: m for m in league.methods}}
    region, no_region = shown_choice(params.region, offers["region"], usual)
    method, no_method = shown_choice(params.method, offers["method"], "")
    own = league.scores[league.scores["region"] == region]
    own = (own[own["method"] == method] if method else own).sort_values("dice", kind="stable")
    shown = ["case", "method", "dice", "mistake", "sensitivity", "precision", "hd95_mm"]
    worst, tables = own[[*shown, "reference_cm3"]].head(_WORST), dict(contest.tables)
    counts = own.groupby(["method", "kind"]).size().sort_values(ascending=False, kind="stable")
    first = {
        "ranking": tables.pop("ranking"),
        "worst_cases": worst,
        "mistakes": counts.reset_index(name="cases"),
    }

    def overlays(rows: pd.DataFrame) -> list[tuple[str, Callable[[], "ValueMap"]]]:
        keys = rows.reindex(columns=["case", "method", "region"], fill_value=region).to_numpy()
        return [
            (case, partial(_mistakes, cohort[case], contest.partners[case][name], name, part))
            for case, name, part in keys
        ]

    by_row = {name: table for name, table in (first | tables).items() if "case" in table}
    return Result(
        _summary(contest, region) + _worst_words(own),
        first | tables,
        columns,
        league_figures(league, tables["means"], region, columns),
        [
            *no_region,
            *no_method,
            *contest.notes,
            *["The ranking’s scores are means over all the regions."] * (len(league.regions) > 1),
            "Intervals and places come from resampling the cases. A mask that is missing, "
            "unreadable or empty scores 0. A mean leaves out the cases that have no such value, as "
            "when there is no distance to an empty region; “Cases” counts the rest.",
            "Click a case to see its false positives and misses in the viewer. In a step that was "
            "reopened, press Run first.",
        ],
        {
            "contest": contest,
            "overlays": dict(overlays(own.drop_duplicates("case"))),
            "row_overlays": {name: overlays(table) for name, table in by_row.items()},
            "offers": offers,
        },
    )


def _summary(contest: _Contest, region: str) -> str:
    ranking, means = contest.tables["ranking"], contest.tables["means"]
    best, cases = ranking.iloc[0], contest.league.scores["case"].nunique()
    dice = means.set_index(["region", "metric", "method"]).T[region, "dice", best["method"]]
    interval = (
        f" ({dice['lower']:.3f} to {dice['upper']:.3f})" if np.isfinite(dice["lower"]) else ""
    )
    words = f"a mean Dice of {dice['mean']:.3f}{interval} for “{Label(region).title}”"
    if len(contest.league.regions) > 1:
        words += f", and {best['dice']:.3f} over all the regions"
    if len(ranking) == 1:
        summary = f"On {count_of(cases, 'case')}, {best['method']} has {words}."
    else:
        tied = " (tied)" if ranking["place"].iloc[1] == 1 else ""
        firm = f", as in {best['first_percent']:.0f}% of resamples" * (cases >= _ENOUGH_CASES)
        summary = (
            f"Of {len(ranking)} methods on {count_of(cases, 'case')}, {best['method']} ranks "
            f"first{tied}{firm}, with {words}."
        )
    if 1 < cases < _ENOUGH_CASES:
        summary += " So few cases make intervals and places look firmer than they are."
    failed = len(contest.tables["failures"])
    return summary + f" Scored 0 as missing, unreadable or empty: {count_of(failed, 'mask')}." * (
        failed > 0
    )


def _worst_words(scores: pd.DataFrame) -> str:
    """`scores` are in rising order. That masks failed has been said."""
    for worst in scores[scores["kind"] != "failure"].head(1).dropna(subset="kind").itertuples():
        words = str(worst.mistake)
        return (
            f" The worst drawn is {worst.case} by {worst.method}, with {worst.dice:.3f}: "
            f"{words[0].lower()}{words[1:]}."
        )
    return ""


def _mistakes(case: Case, partner: Case | None, method: str, region: str) -> "ValueMap":
    from kitsview.imaging.error_maps import mistake_map

    reference, test, _, _ = read_against(case.read_mask(), partner)
    members = scored_regions(reference, test).get(region, ())
    drawn = mistake_map(reference.region(*members), test.region(*members))
    return replace(drawn, title=f"{Label(region).title}, {method}")


def _columns(league: League) -> Dictionary:
    columns = {**scoring.agreement_columns(), **COMMON_COLUMNS, **shipped_dictionary("scores")}
    return columns | {
        "region": Column("Region", levels={name: Label(name).title for name in league.regions}),
        "metric": Column("Metric", levels={name: columns[name].title for name in METRICS}),
    }


ANALYSIS = Analysis(
    title="Score predicted masks",
    summary="Rank segmentation methods by KiTS’s scores, with intervals and their worst cases",
    params=Params,
    run=run,
    restate=restate,
    reads_images=True,
    preset=lambda demo: {"predictions": [demo, demo]},
)
