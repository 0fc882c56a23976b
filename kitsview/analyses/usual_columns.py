"""What the Cohort menu and a report start from when the user names no column."""

from collections.abc import Collection

from kitsview.analyses.contract import ColumnChoice
from kitsview.analyses.feature_choice import chosen_features
from kitsview.analyses.rows import Rows
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.tables.special_values import note_columns
from kitsview.core.columns import Column
from kitsview.core.context import Context
from kitsview.core.errors import InputError

MOST_LEVELS = 20
ANY_KIND = ColumnChoice()
_MOST_COLUMNS = 40
_KITS_COLUMNS = (
    "age_at_nephrectomy",
    "gender",
    "body_mass_index",
    "bmi",
    "smoking_history",
    "last_preop_egfr",
    "radiographic_size",
    "z_spacing",
    "surgical_procedure",
    "ischemia_time",
    "malignant",
    "vital_status",
    "vital_days_after_surgery",
)


def is_kits(cohort: Cohort) -> bool:
    """Whether its columns are known to have KiTS's meanings and units."""
    return bool(cohort.release or cohort.synthetic)


def record_columns(cohort: Cohort, context: Context) -> Rows:
    """The numbers and the categories of few levels, without ids and notes. There may be none."""
    notes = set(note_columns(cohort.record).values())

    def admit(name: str, column: Column) -> bool:
        if name in notes or name not in cohort.record:
            return False
        levels = cohort.record[name].nunique()
        is_label = levels > MOST_LEVELS or levels == len(cohort) > 2
        return levels > 0 and not (column.kind == "category" and is_label)

    unmeasured = Cohort(cohort.name, cohort.record, cohort.id_column, dictionary=cohort.dictionary)
    try:
        return chosen_features(unmeasured, ["*"], ANY_KIND, context, admit)
    except InputError:
        return Rows(cohort.rows([], context), {})


def usual_columns(cohort: Cohort, context: Context, without: Collection[str | None] = ()) -> Rows:
    """What a first table of the patients shows: the record's main columns, else the masks'."""
    rows = record_columns(cohort, context)
    names = [name for name in rows.columns if name not in without]
    if is_kits(cohort):
        names = [name for name in _KITS_COLUMNS if name in names]
    if not names and cohort.has_masks:
        rows = chosen_features(cohort, None, ANY_KIND, context, lambda n, _: n not in without)
        names = list(rows.columns)
    shown, notes = names[:_MOST_COLUMNS], rows.notes
    if len(names) > len(shown):
        notes += (f"Only the first {len(shown)} of {len(names):,} columns are shown.",)
    return Rows(rows.table[shown], {name: rows.columns[name] for name in shown}, notes)
