"""Whether an analysis's main estimate survives the other choices that could have been made."""

from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field

from kitsview.analyses.audit._findings import AuditParams, Check
from kitsview.analyses.contract import Advanced, Analysis, ColumnChoice, Live, Offered
from kitsview.analyses.modelling.model_choice import ModelParam
from kitsview.analyses.shown import shown_choice
from kitsview.analyses.steps import Step, StepParam
from kitsview.cohort.cohort import Cohort
from kitsview.core.context import Context, Stretch
from kitsview.core.errors import ChoiceNeededError, InputError
from kitsview.core.result import Result
from kitsview.imaging.perturbing.disagreement import MAX_OFFSET_MM

if TYPE_CHECKING:
    from kitsview.analyses.audit._baseline import Alternative, Baseline
    from kitsview.analyses.audit._robustness import Tried
    from kitsview.analyses.audit._subject import Subject


class Params(AuditParams):
    of: StepParam = Field(
        None,
        title="Analysis",
        description="With its options, as in “cox --predictors tumor_volume_cm3”. By default, "
        "survival against size, age, gender and eGFR.",
    )
    finding: Annotated[str | None, Live(), Offered()] = Field(
        None, title="Estimate shown", description="By default, the analysis’s first."
    )
    sites: Annotated[str | None, ColumnChoice(("number", "category", "boolean", "date"))] = Field(
        None, title="Sites", description="A column of sites or periods, each held out in turn."
    )
    exclude: str | None = Field(
        None,
        title="Also exclude",
        description="A formula such as “radiographic_size > 10”, or several with “;” between.",
    )
    acquisition: Annotated[list[str] | None, ColumnChoice(), Advanced()] = Field(
        None, title="Technical variables", description="By default, those that describe the scan."
    )
    bias: Annotated[float, Advanced()] = Field(
        1.0,
        gt=0,
        le=MAX_OFFSET_MM,
        title="Contour bias (mm)",
        description="Every tumour’s outline is moved in, and out, by this.",
    )
    imputations: Annotated[int, Advanced()] = Field(
        20, ge=2, le=200, title="Imputations", description="They are pooled by Rubin’s rules."
    )
    model: Annotated[ModelParam, Advanced()] = Field(
        None, description="For an analysis that takes one. By default, the latest."
    )


def run(cohort: Cohort, params: Params, context: Context) -> Result:
    from kitsview.analyses.acquisition import acquisition_names
    from kitsview.analyses.audit import _alternatives as other
    from kitsview.analyses.audit._baseline import Baseline

    step = params.of if isinstance(params.of, Step) else _usual_step(cohort)
    start = Stretch(context, 0, 0.1)
    base = Baseline(step, cohort, params.model, start)
    found = {k: own for k, own in base.findings.items() if np.isfinite([own.lower, own.z]).any()}
    if not found:
        cause = f"“{step.title}” gives no interval or test to follow."
        raise InputError(cause, "Choose another analysis, such as cox or classify.")
    cohort.rows(params.acquisition or [], start)
    acquisition = params.acquisition or acquisition_names(base.cohort)
    kinds = {
        "Missing data": other.missing_data(base, params.imputations, params.seed),
        "Partitions": other.partitions(base, params.sites, start),
        "Binning": other.binning(base),
        "Exclusions": other.exclusions(base, params.exclude or "", start),
        "Technical variables": other.technical(base, acquisition),
        "Contour bias": other.contour_bias(base, params.bias),
    }
    planned = [(kind, own) for kind, alternatives in kinds.items() for own in alternatives]
    edges = np.linspace(0.1, 1, len(planned) + 1)
    tried = [
        _try(base, kind, own, Stretch(context, edges[n], edges[n + 1], own.name))
        for n, (kind, own) in enumerate(planned)
    ]
    effects = [k for k, own in found.items() if np.isfinite(own.lower) and "ntercept" not in k]
    usual = base.result.artefacts.get("main_finding")
    notes = [f"Repeated: {step}. As specified: {base.result.summary}", *base.result.notes]
    usual = usual if usual in found else (effects or list(found))[0]
    runs = {"found": found, "usual": usual, "tried": tried, "notes": notes}
    result = _present(runs | {"filled": {"acquisition": acquisition}}, params)
    result.provenance["repeated"] = str(step)
    return result


def restate(earlier: Result, cohort: Cohort, params: Params, context: Context) -> Result:
    return _present(earlier.artefacts["runs"], params)


def _usual_step(cohort: Cohort) -> Step:
    if not {"time", "event", "predictors"} <= cohort.defaults.keys():
        raise ChoiceNeededError(f"{cohort.name} has no usual analysis to repeat.", "of")
    later = cohort.defaults.get("later_predictors", ())
    early = [name for name in later if cohort.column(name).known == "before surgery"]
    return Step("cox", {"predictors": [*cohort.defaults["predictors"], *early]})


def _try(base: "Baseline", kind: str, own: "Alternative", context: Context) -> "Tried":
    from kitsview.analyses.audit._robustness import Tried, pooled_findings

    if own.variants is None:
        return Tried(kind, own.name, {}, own.reason)
    try:
        variants = own.variants(Stretch(context, 0, 0.5))
        edges = np.linspace(0.5, 1, len(variants) + 1)
        runs = [base.repeat(v, Stretch(context, *edges[n : n + 2])) for n, v in enumerate(variants)]
    except InputError as error:
        return Tried(kind, own.name, {}, error.cause)
    return Tried(kind, own.name, pooled_findings(runs))


def _present(runs: dict, params: Params) -> Result:
    from kitsview.analyses.audit._robustness import robustness_result

    titles = {key: own.title for key, own in runs["found"].items()}
    key, unknown = shown_choice(params.finding, titles, runs["usual"])
    result = robustness_result(runs["found"][key], key, runs["tried"])
    result.notes = [*unknown, *runs["notes"], *result.notes]
    result.artefacts |= {"runs": runs, "offers": {"finding": titles}, "filled": runs["filled"]}
    return result


def examine(subject: "Subject", params: Params, context: Context) -> Result:
    from kitsview.analyses.audit._model_sensitivity import model_sensitivity

    return model_sensitivity(subject, params.seed, context)


CHECK = Check(examine, title="Sensitivity")

ANALYSIS = Analysis(
    title="Sensitivity to other choices",
    summary="One forest plot of an analysis’s main estimate under other reasonable choices",
    params=Params,
    run=run,
    restate=restate,
    uses_test_sets=False,
    knows_patients=True,
    preset=lambda demo: {"imputations": 2},
)
