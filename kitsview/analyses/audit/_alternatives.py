"""The other choices that could reasonably have been made, kind by kind."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from kitsview.analyses.audit._baseline import Alternative, Baseline, Variant
from kitsview.analyses.feature_choice import MOST_LEVELS, some_of
from kitsview.analyses.groups import FEW_NUMBERS, group_rows
from kitsview.analyses.modelling.locked_rows import without_test_rows
from kitsview.analyses.modelling.params import BSGC
from kitsview.analyses.modelling.texture import NOT_REDRAWN
from kitsview.analyses.modelling.withheld import with_withheld_at_cap
from kitsview.analyses.rows import Rows
from kitsview.cohort import perturbed
from kitsview.cohort.case_columns import SLICE_SPACINGS
from kitsview.cohort.cohort import Cohort, kind_of
from kitsview.cohort.formula import columns_in, evaluate
from kitsview.cohort.kept_features import KeptFeatures
from kitsview.cohort.redrawn import refuse_embeddings
from kitsview.cohort.tables.naming import free_name
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.imaging.radiomics.preset import Preset
from kitsview.stats.imputation import donors
from kitsview.stats.outliers import gross_outliers
from kitsview.stats.survival.hazard import hazard_by_own_time

THICK_MM = 3.0
_MOST_SITES = 8


def missing_data(base: Baseline, imputations: int, seed: int) -> Iterator[Alternative]:
    gaps = base.table[base.predictors].isna()
    if not gaps.any(axis=None):
        reason = "No predictor has a gap." if base.predictors else "It has no predictors to impute."
        yield Alternative("Imputed, or complete cases", reason=reason)
    elif base.model:
        yield _without(base.cohort, "Complete cases", gaps.any(axis=1).to_numpy())
    else:
        name = f"Imputed {imputations} times ({gaps.any(axis=1).sum():,} rows)"
        yield Alternative(name, partial(_imputed, base, imputations, seed))


def _imputed(base: Baseline, count: int, seed: int, context: Context) -> list[Variant]:
    """Only predictors are filled in. The outcome informs them, or their effects would fade."""
    cohort = with_withheld_at_cap(base.cohort)
    table = cohort.known_table()[base.columns]
    waiting = {own.name for own in cohort.pending}
    if derived := [n for n in base.predictors if n in waiting and table[n].isna().any()]:
        cause = f"{some_of([*map(cohort.column, derived)])} is derived from the masks."
        raise InputError(cause, "It cannot be imputed.")
    terms = {}
    for name, values in table.items():
        if base.is_number(name := str(name)):
            numbers = values.to_numpy(float, na_value=np.nan)
            terms[name] = np.where(np.isfinite(numbers), numbers, np.nan)[:, None]
        elif values.nunique() <= MOST_LEVELS:
            flags = pd.get_dummies(values.astype(object)).to_numpy(float)
            terms[name] = np.where(values.isna().to_numpy()[:, None], np.nan, flags)
    time, event = base.option("time") or base.option("outcome"), base.option("event")
    if time in terms and event in terms:
        rarer = terms[event][:, np.nansum(terms[event], axis=0).argmin()]
        hazard = hazard_by_own_time(np.nan_to_num(terms[time][:, 0]), rarer > np.nanmin(rarer))
        terms[time] = hazard[:, None] + 0 * terms[time]
    names = [name for name in base.predictors if name in terms and name not in waiting]
    places, variants = [list(terms).index(name) for name in names], []
    for random in np.random.default_rng(seed).spawn(count):
        context.report(0.0)
        rows = donors(list(terms.values()), places, random)
        filled = {
            n: table[n].iloc[own].set_axis(table.index) for n, own in zip(names, rows, strict=True)
        }
        variants.append(Variant(base.with_values(pd.DataFrame(filled))))
    return variants


def partitions(base: Baseline, sites: str | None, context: Context) -> Iterator[Alternative]:
    cohort, folds = base.cohort, base.option("folds")
    is_validated = bool(folds and base.has("seed") and not base.option("partition"))
    if is_validated:
        for step in (1, 2):
            seed = (base.option("seed") + step) % 2**32
            yield Alternative.of(f"Other folds (seed {seed})", cohort, seed=seed)
        yield Alternative.of(f"{(other := 5 if folds == 10 else 10)} folds", cohort, folds=other)
    elif base.analysis.test_rows == "analysed" and (locked := without_test_rows(cohort))[1]:
        yield Alternative.of("Without the test set", locked[0])
    if sites is None:
        reason = "Name the column of sites or periods under “Sites” (--sites)."
        yield Alternative("Each site or period held out", reason=reason)
        return
    table = cohort.rows([sites], context)
    column = replace(cohort.column(sites), kind=kind_of(table[sites], cohort.column(sites)))
    known = table[sites].notna().to_numpy()
    if column.kind == "date":
        days = pd.to_datetime(table[sites]).rank(method="min", pct=True)
        table[sites] = np.where(days <= days.median(), "earlier half", "later half")
        column = replace(column, kind="category")
    groups = group_rows(Rows(table, {sites: column}).without([("", ~known)]), sites, None).groups
    for group in sorted(groups, key=lambda own: -own.members.sum())[:_MOST_SITES]:
        members, what = np.zeros(len(cohort), bool), f"{column.label}: {group.name}"
        members[known] = group.members
        if is_validated and base.has("partition"):
            name = free_name("held_out_site", cohort.record.columns)
            record = cohort.record.assign(**{name: np.where(members, "test", "train")})
            options = {"partition": name, "predictors": [n for n in base.predictors if n != sites]}
            yield Alternative.of(f"Tested on {what}", replace(cohort, record=record), **options)
        else:
            yield _without(cohort, f"Without {what}", members)


def binning(base: Baseline) -> Iterator[Alternative]:
    cohort, by, applies = base.cohort, base.option("by"), False
    by = by[0] if isinstance(by, list) and len(by) == 1 else by
    is_cut = isinstance(by, str) and base.has("cut") and base.is_number(by)
    if is_cut and base.table[by].nunique() > FEW_NUMBERS:
        applies = True
        for cut in base.table[by].quantile([1 / 3, 2 / 3]):
            yield Alternative.of(f"Cut at {cut:.3g}", cohort, cut=[float(f"{cut:.3g}")])
    radiomic = sorted(set(perturbed.radiomic_columns(cohort)) & set(_sources(base)))
    if preset := perturbed.preset_for(cohort, radiomic):
        own, applies = preset.settings, True
        changes: dict[str, dict[str, float]] = {
            f"Bins of {width:g}": {"bin_width": width}
            for width in ((own.bin_width / 2, own.bin_width * 2) if own.bin_width else (25,))
        }
        count = 32 if own.bin_count != 32 else 64
        changes[f"{count} bins"] = {"bin_count": count}
        grid = 0 if own.resample_mm else 2
        changes["2 mm voxels" if grid else "The scan’s own voxels"] = {"resample_mm": grid}
        yield from _extracted(cohort, preset, changes)
    if not applies:
        reason = "It cuts no number into groups, and uses no radiomic feature of this cohort."
        yield Alternative("Other bins", reason=reason)


def _extracted(
    cohort: Cohort, preset: Preset, changes: dict[str, dict[str, float]]
) -> Iterator[Alternative]:
    """The first to run extracts for all, since reading a scan costs more than its features."""
    found: list[KeptFeatures] = []

    def variants(place: int, context: Context) -> list[Variant]:
        if not found:
            settings = ({key: own or None for key, own in one.items()} for one in changes.values())
            presets = [preset.changed(**own) for own in settings]
            found.extend(cohort.features.under(cohort, presets, context))
        return [Variant(replace(cohort, features=found[place]))]

    return (Alternative(name, partial(variants, place)) for place, name in enumerate(changes))


def exclusions(base: Baseline, rules: str, context: Context) -> Iterator[Alternative]:
    cohort, table = base.cohort, base.cohort.known_table()
    thick = f"Without slices over {THICK_MM:g} mm"
    if spacing := next((name for name in SLICE_SPACINGS if name in table), None):
        millimetres = pd.to_numeric(table[spacing], errors="coerce")
        yield _without(cohort, thick, (millimetres > THICK_MM).to_numpy(bool, na_value=False))
    else:
        yield Alternative(thick, reason="No column gives the slice spacing.")
    extreme = np.zeros(len(cohort), bool)
    for name in filter(base.is_number, base.predictors or base.columns):
        extreme |= gross_outliers(base.table[name].to_numpy(float, na_value=np.nan))
    yield _without(cohort, "Without extreme values", extreme)
    for rule in filter(None, map(str.strip, rules.split(";"))):
        found = evaluate(rule, cohort.rows(columns_in(rule), context))
        if not pd.api.types.is_bool_dtype(found):
            cause = f"“{rule}” is not true or false of a patient."
            raise InputError(cause, "Write a comparison, such as radiographic_size > 10.")
        yield _without(cohort, f"Without {rule}", found.to_numpy(bool, na_value=False))


def technical(base: Baseline, names: Sequence[str]) -> Iterator[Alternative]:
    cohort, name = base.cohort, "With technical variables"
    if not names:
        yield Alternative(name, reason="No column is known to describe the scan (--acquisition).")
    elif not (base.adjusting and base.predictors):
        yield Alternative(name, reason="It has no predictors to add them to.")
    else:
        rest = [own for own in base.predictors if own not in names]
        if not set(names) <= set(base.predictors):
            yield Alternative.of(name, cohort, **{base.adjusting: [*rest, *names]})
        if rest and rest != base.predictors:
            yield Alternative.of("Without technical variables", cohort, **{base.adjusting: rest})


def contour_bias(base: Baseline, bias: float) -> Iterator[Alternative]:
    cohort = base.cohort
    measured = [name for name in _sources(base) if name not in cohort.record]
    if BSGC in (
        base.option("learner"),
        *(base.option("models") or ()),
        base.model and base.model.name,
    ):
        yield Alternative("Contours moved", reason=NOT_REDRAWN[0])
        return
    if not (measured and cohort.has_masks):
        yield Alternative("Contours moved", reason="It uses nothing measured from the masks.")
        return

    def redrawn(context: Context) -> perturbed.Perturbed:
        refuse_embeddings(cohort, measured)
        value, label = perturbed.label_to_perturb(cohort, None, context)
        radiomic = [name for name in perturbed.radiomic_columns(cohort) if name in measured]
        own = [n for n in perturbed.columns_of(cohort, label.key, measured) if "_ratio" not in n]
        redrawing = perturbed.Redrawing(
            value,
            [perturbed.Scenario(-bias), perturbed.Scenario(bias)],
            neighbours=bool(radiomic) or own != measured,
            preset=perturbed.preset_for(cohort, radiomic),
            labels=cohort.features.labels,
        )
        return perturbed.perturb_cohort(cohort, redrawing, context)

    def moved(scenario: int, context: Context) -> list[Variant]:
        table = redrawn(context).table(scenario)  # the second call reads the cache
        return [Variant(replace(cohort, substitutes=table[table.columns.intersection(measured)]))]

    for scenario, way in enumerate(("inwards", "outwards")):
        yield Alternative(f"Contours {bias:g} mm {way}", partial(moved, scenario))


def _sources(base: Baseline) -> list[str]:
    """The columns that it reads, with those behind any that is derived from the masks."""
    names = base.columns
    for derived in reversed(base.cohort.pending):
        if derived.name in names:
            names = [*(own for own in names if own != derived.name), *derived.inputs]
    return list(dict.fromkeys(names))


def _without(cohort: Cohort, name: str, rows: np.ndarray) -> Alternative:
    if rows.all() or not rows.any():
        return Alternative(
            name, reason=f"It would leave out {'every' if rows.any() else 'no'} row."
        )
    return Alternative.of(f"{name} (−{rows.sum():,})", cohort.subset(~rows, name))
