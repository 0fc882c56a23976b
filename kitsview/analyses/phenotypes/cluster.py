"""Groups of similar patients, with the evidence on whether they are groups at all."""

from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from pydantic import Field

from kitsview.analyses.contract import Advanced, Analysis, BaseParams, ColumnChoice, KeptName
from kitsview.analyses.feature_choice import some_of
from kitsview.analyses.feature_matrix import FeatureMatrix, Features, LogSkewed, feature_matrix
from kitsview.analyses.phenotypes import _figures, _tables
from kitsview.analyses.phenotypes._scanner import check_scanner, usual_scanner_columns
from kitsview.analyses.wording import listed
from kitsview.cohort.cohort import Cohort
from kitsview.core.columns import Column, count_of, format_p
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.core.result import Result

if TYPE_CHECKING:
    from kitsview.stats.clustering.solution import Solution

_MOST_CLUSTERS = 20
_STABLE = 0.75
_FLAG_ASTRAY = 0.1


class Params(BaseParams):
    features: Features = None
    method: Literal["k-means", "ward", "average", "complete", "single", "mixture"] = Field(
        default="k-means",
        title="Method",
        description="k-means, a linkage for hierarchical clustering, or a Gaussian mixture.",
    )
    k: int | None = Field(
        default=None,
        ge=2,
        le=_MOST_CLUSTERS,
        title="Clusters",
        description="How many to make, distinct or not. By default the data decide.",
    )
    scanner: Annotated[list[str] | None, ColumnChoice()] = Field(
        default=None,
        title="Scanner columns",
        description="Columns that the clusters should not merely follow, such as the site. "
        "By default, those whose role is acquisition.",
    )
    save_as: Annotated[str | None, KeptName()] = Field(
        default=None, title="Save as", description="Keep the clusters as a column of this name."
    )
    choose_by: Annotated[
        Literal["separation", "silhouette", "gap", "bic", "consensus"], Advanced()
    ] = Field(
        default="separation",
        title="Choose k by",
        description="The criterion that sets the number of clusters, if any are distinct.",
    )
    max_k: Annotated[int, Advanced()] = Field(
        default=6,
        ge=2,
        le=_MOST_CLUSTERS,
        title="Most clusters",
        description="The largest number of clusters to try.",
    )
    log: Annotated[LogSkewed, Advanced()] = True
    standardise: Annotated[bool, Advanced()] = Field(
        default=True, title="Standardise", description="Give every feature an SD of 1."
    )
    restarts: Annotated[int, Advanced()] = Field(
        default=10, ge=1, le=1000, title="Restarts", description="Starts of each k-means fit."
    )
    references: Annotated[int, Advanced()] = Field(
        default=20,
        ge=2,
        le=1000,
        title="Reference draws",
        description="Sets of uniform data for the gap statistic.",
    )
    resamples: Annotated[int, Advanced()] = Field(
        default=50,
        ge=5,
        le=1000,
        multiple_of=5,
        title="Resamples",
        description="Subsamples for consensus and separation, and bootstrap samples for stability.",
    )
    seed: Annotated[int, Advanced()] = Field(
        default=0, ge=0, title="Seed", description="The same seed gives the same clusters."
    )


def run(cohort: Cohort, params: Params, context: Context) -> Result:
    from kitsview.stats.clustering.search import Effort
    from kitsview.stats.clustering.solution import ROWS_PER_CLUSTER, solve

    flags: dict[str, Column] = {}

    def admit(name: str, column: Column) -> bool:
        """Two values have a valley between them even in noise, so they are no default."""
        is_default = not params.features and column.role in (None, "predictor")
        values = cohort.record.get(name) if is_default and column.kind == "number" else None
        if values is not None and values.nunique() == 2:
            flags[name] = column
        return name not in (*flags, *(params.scanner or ()))

    # The scanner columns may be features too, and a gap in one costs no patient.
    matrix = feature_matrix(
        cohort,
        params.model_copy(update={"scanner": None}),
        context,
        admit=admit,
        least_rows=ROWS_PER_CLUSTER * (params.k or 2),
    )
    scaled = matrix.logged() if params.log else matrix
    values = scaled.standardised() if params.standardise else scaled.values
    distinct_rows = len({row.tobytes() for row in values})
    if params.k and params.k > distinct_rows:
        raise InputError(
            f"{listed(f'“{label}”' for label in matrix.labels[:3])} can tell apart only "
            f"{distinct_rows} kinds of patient, too few for {params.k} clusters.",
            "Ask for fewer clusters, or add features.",
        )
    most = min(max(params.max_k, params.k or 0), len(matrix) // ROWS_PER_CLUSTER, distinct_rows)
    effort = Effort(most, params.restarts, params.references, params.resamples)
    random = np.random.default_rng(params.seed)
    found = solve(values, params.method, params.k or params.choose_by, effort, random, context)

    scanner = check_scanner(cohort, params, matrix, found.labels, context)
    tables = _tables.tables(found, matrix, scaled) | scanner.tables
    figures, picture_notes = _figures.figures(cohort, found, scaled, tables, context)
    finding = _finding(found, params, len(matrix.names))
    result = Result(
        summary=" ".join(filter(None, [finding, _one_flag(matrix, found.labels), scanner.alarm])),
        tables=tables,
        columns={**_tables.COLUMNS, **scanner.columns, "feature": matrix.feature_column},
        figures=figures,
        notes=[*scaled.notes, *_notes(found, params, most), *scanner.notes, *picture_notes],
    )
    if set(usual := usual_scanner_columns(cohort)).isdisjoint(matrix.names):
        result.artefacts["filled"] = {"scanner": usual}  # named ones are left out of patterns
    if flags:
        result.notes.append(f"Left out for having only two values: {some_of([*flags.values()])}.")
    if name := (params.save_as or "").strip():
        _keep(cohort, name, matrix.cases, found, result)
    return result


def _finding(found: "Solution", params: Params, features: int) -> str:
    who = f"{count_of(len(found.labels), 'patient')} on {count_of(features, 'feature')}"
    if found.candidate is None:
        if found.search.choices["separation"] > 1:
            return f"The chosen criterion finds one cluster among {who}, though others find more."
        return (
            f"No clusters were found among {who}: wherever they are cut, they do not clearly thin "
            "out between the parts. Small or overlapping groups could still be missed."
        )
    sizes = listed(f"{size:,}" for size in np.bincount(found.labels))
    valleys = found.candidate.valleys
    measures = (
        f"The mean silhouette is {np.nanmean(found.silhouettes):z.2f} "
        f"and the lowest stability {found.stability.min():.2f}."
    )
    if valleys.distinct:
        clusters = len(valleys.borders) + 1
        outliers = found.k - clusters
        rest = f" and {count_of(outliers, 'set')} of outliers" if outliers else ""
        return (
            f"{who} form {clusters} distinct clusters{rest}, of {sizes} "
            f"({format_p(valleys.weakest.p)} at the weakest border). {measures}"
        )
    if valleys.certain:
        number = dict(zip(found.candidate.labels, found.labels[found.fitted] + 1, strict=True))
        pairs = ", ".join(listed(str(number[c]) for c in own.between) for own in valleys.certain)
        return (
            f"{who} were cut into {found.k} parts, of {sizes}. Patients clearly thin out between "
            f"parts {pairs}, but the other borders may only divide a continuum. {measures}"
        )
    return (
        f"{who} were cut into {found.k} parts, of {sizes}, which are not distinct clusters: "
        f"patients do not clearly thin out at every border. {measures}"
    )


def _one_flag(matrix: FeatureMatrix, labels: np.ndarray) -> str:
    """A yes-or-no feature has a valley of its own, which is no discovery."""
    sizes = np.bincount(labels)
    for label, values in zip(matrix.labels, matrix.values.T, strict=True):
        high = values == values.max()
        if len(sizes) > 1 and (high | (values == values.min())).all():
            highs = np.bincount(labels, high)
            astray = np.minimum(highs, sizes - highs).sum()
            if astray <= _FLAG_ASTRAY * min(high.sum(), (~high).sum()):
                return f"They largely restate “{label}”, which has only two values: try without it."
    return ""


def _notes(found: "Solution", params: Params, most: int) -> list[str]:
    search, notes = found.search, []
    favoured = [f"{_tables.CRITERIA[name]} {k}" for name, k in search.choices.items()]
    notes.append(
        f"Of 1 to {most} clusters, the criteria favour: {listed(favoured)}. Silhouette and "
        "consensus cannot favour 1, and the gap statistic and BIC also respond to skew."
    )
    if params.k and found.k < params.k:
        notes.append(f"Only {found.k} of the {params.k} clusters took any patients.")
    if not params.k and found.k == most:
        notes.append(f"No more than {most} clusters were tried, so there may be more.")
    if len(found.fitted) < len(found.labels):
        notes.append(
            f"The clusters were found and judged in a random {len(found.fitted):,} of the "
            "patients. Each of the others joined the nearest centre."
        )
    if search.mixture_axes:
        axes = count_of(search.mixture_axes, "principal component")
        notes.append(f"The mixtures, and so BIC, use the first {axes}.")
    if found.k == 1:
        notes.append("To divide the patients all the same, give a number under “Clusters”.")
        return notes
    if unstable := [str(c + 1) for c in np.flatnonzero(found.stability < _STABLE)]:
        which = f"Cluster{'s' * (len(unstable) > 1)} {listed(unstable)}"
        notes.append(f"{which} often changed on resampling (stability under {_STABLE}).")
    notes.append(
        "Clusters differ in their features by construction, so a test of that means nothing. "
        "Calling them phenotypes needs the same clusters in new patients."
    )
    return notes


def _keep(cohort: Cohort, name: str, cases: np.ndarray, found: "Solution", result: Result) -> None:
    from kitsview.cohort.editing import keep_column
    from kitsview.cohort.saved import Kept

    if found.k == 1:
        result.notes.append(f"“{name}” was not saved, as there are no clusters.")
        return
    numbers = [str(label + 1) for label in found.labels]
    by_case = dict(zip(cases, numbers, strict=True))
    if split := [case for case, n in zip(cases, numbers, strict=True) if by_case[case] != n]:
        raise InputError(
            f"“{name}” cannot be saved: the rows of {split[0]} are in different clusters.",
            "Keep one row for each id.",
        )
    levels = {str(n): f"Cluster {n}" for n in range(1, found.k + 1)}
    entry = Column(name, kind="category", role="other", levels=levels, description=result.summary)
    keep_column(cohort, name, Kept(entry, by_case))
    result.artefacts["kept"] = name
    result.notes.append(f"The clusters are kept as the column “{name}”.")


ANALYSIS = Analysis(
    title="Clusters",
    summary="Groups of similar patients: whether there are any, how stable, and who is typical",
    params=Params,
    run=run,
    preset=lambda demo: {
        "features": ["age_at_nephrectomy", "radiographic_size", "body_mass_index"],
        "k": 2,
        "max_k": 3,
        "references": 5,
        "resamples": 10,
    },
)
