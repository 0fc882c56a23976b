"""A record of patients, joined to what their masks measure."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api import types

from kitsview.cohort.case import Case
from kitsview.cohort.identity import written_state
from kitsview.cohort.kept_embeddings import KeptEmbeddings
from kitsview.cohort.kept_features import KeptFeatures, with_mixing_note
from kitsview.cohort.measuring import Measurements, measure_cases
from kitsview.cohort.store import MemoryStore, SettingsStore, Store
from kitsview.cohort.tables.naming import require_column
from kitsview.core.columns import Column, Dictionary, Kind, describe
from kitsview.core.context import Context, LocalContext
from kitsview.core.errors import InputError

if TYPE_CHECKING:
    from kitsview.cohort.derived import Derived
    from kitsview.cohort.filters import Step
    from kitsview.cohort.saved import Additions

_CASE_ID = pd.Index(["case_id"])
_OPEN_AGAIN = "Open the cohort again. What you added to it is kept."


@dataclass(eq=False, repr=False)
class Cohort:
    name: str
    record: pd.DataFrame
    """What is known without reading a mask. Every case has a row; a row needs no case."""
    id_column: str
    """The column of `record` that holds each row's case id, as text."""
    cases: Mapping[str, Case] = field(default_factory=dict)
    dictionary: Dictionary = field(default_factory=dict)
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """Columns that analyses start from: `time`, `event`, `outcome`, `predictors`, `x`, `y`."""
    source: Path | None = None
    release: str = ""
    """The KiTS release, if it is one."""
    synthetic: bool = False
    notes: tuple[str, ...] = ()
    """What every result on these rows must say, such as the subset that they are."""
    measurements: Measurements | None = None
    """Filled by `measure`."""
    origin: str = ""
    """Which data these are: "demo", or the resolved source. With none, nothing is saved."""
    additions: "Additions | None" = None
    pending: "tuple[Derived, ...]" = ()
    """Derived columns that wait for the measurements."""
    subset_name: str = ""
    """The saved subset that these rows are, if they are one."""
    original: "Cohort | None" = None
    """The cohort before any addition or subset, from which an edit rebuilds it."""
    features: KeptFeatures = field(default_factory=KeptFeatures)
    """Radiomic columns. Every subset and edit of a cohort shares the one object."""
    numbered: bool = False
    """The ids are only the rows' places in a table, so they change when it is sorted."""
    exclusions: tuple[tuple[str, int], ...] = ()
    """Each reason why rows of the whole cohort are not among these, and how many it left out."""
    substitutes: pd.DataFrame | None = None
    """By case id, values that stand in for the measured ones, as from perturbed contours."""
    embeddings: KeptEmbeddings = field(default_factory=KeptEmbeddings)
    """Columns from a pretrained encoder, shared as `features` is."""
    study: Store | None = None
    """The study that it was opened from, which then holds what the user adds."""
    filters: "tuple[Step, ...]" = ()
    """Those that picked these rows out of the whole cohort."""
    mask_uses: Counter[str] = field(default_factory=Counter)
    """Counts the requests for "shapes" and "pixels", so that a result can say what it read."""
    tables_read: Mapping[Path, object] = field(default_factory=dict)
    """The state of each file behind `record`, when it was read."""

    def __post_init__(self) -> None:
        self.notes = with_mixing_note(self.notes, self.record)

    @classmethod
    def of_cases(cls, cases: Sequence[Case], name: str, source: Path | None = None) -> "Cohort":
        """A cohort with no clinical record."""
        ids = np.array([case.id for case in cases], object).reshape(-1, 1)
        record = pd.DataFrame(ids, columns=_CASE_ID, dtype=object)  # five times quicker than a dict
        dictionary = {"case_id": Column("Case", kind="text", role="id")}
        by_id = {case.id: case for case in cases}
        return cls(name, record, "case_id", by_id, dictionary, source=source)

    def __getstate__(self) -> dict[str, Any]:
        # A worker needs only these rows, unless it must know them by what the file held.
        return vars(self) | {"original": self.original if self.numbered else None}

    def __len__(self) -> int:
        return len(self.record)

    def __contains__(self, case_id: object) -> bool:
        return case_id in self.cases

    def __iter__(self) -> Iterator[Case]:
        return iter(self.cases.values())

    def __getitem__(self, case_id: str) -> Case:
        if case_id not in self.cases:
            known = f"Its cases begin with {next(iter(self.cases))}." if self.cases else ""
            raise InputError(
                f"{self.name} has no images or masks for “{case_id}”.",
                known or "Open a cohort that has images.",
            )
        return self.cases[case_id]

    def __repr__(self) -> str:
        return f"<Cohort {self.name}: {len(self)} rows, {len(self.cases)} cases with files>"

    @property
    def store(self) -> Store:
        return (self.study or SettingsStore(self.origin)) if self.origin else MemoryStore()

    @property
    def has_masks(self) -> bool:
        return any(case.masks for case in self)

    @property
    def table(self) -> pd.DataFrame:
        """The record, the measurements and any kept features. The first use measures the masks."""
        self.follow_files(context := LocalContext())
        self.refresh_features(context)
        return self.known_table()

    def follow_files(self, context: Context) -> None:
        """Measure again what has been replaced. Rows that rest on a replaced file are refused."""
        for path, then in self.tables_read.items():
            if written_state(path) not in (then, None):
                raise InputError("It has changed since the cohort was opened.", _OPEN_AGAIN, path)
        if (old := self.measurements) is None or not old.are_outdated():
            return
        new = self._measure_cases(context)
        by_shape = any(step.filter.column not in self.record for step in self.filters)
        if by_shape and not new.cases.equals(old.cases):
            cause = "These rows were chosen by the measurements of masks that have since changed."
            raise InputError(cause, _OPEN_AGAIN)
        self.features.forget_changed(self)
        self.embeddings.recall(self)
        self.measurements = new

    def measure(self, context: Context) -> Measurements:
        """Measure the masks, and take such kept features as the cache has. No image is read."""
        if self.measurements is None:
            self.features.forget_changed(self)
        if self.measurements is None or not self.embeddings.looked:
            self.embeddings.recall(self)
        measured = self.measure_shapes(context)
        self.features.recall(self, measured)
        return measured

    def refresh_features(self, context: Context) -> None:
        """Extract the kept features again wherever a file or the code has changed."""
        if self.features.forget_changed(self):
            self.measurements = self._measure_cases(context)
        self.embeddings.recall(self)
        self.features.complete(self, self.measure(context), context)

    def measure_shapes(self, context: Context) -> Measurements:
        self.mask_uses["shapes"] += 1
        if self.measurements is None:
            self.measurements = self._measure_cases(context)
        return self.measurements

    def _measure_cases(self, context: Context) -> Measurements:
        return measure_cases([case for case in self if case.masks], context)

    def known_table(self) -> pd.DataFrame:
        """The record, and the measurements if they have been made."""
        if self.measurements is None or self.measurements.cases.empty:
            return self.record
        measured = self.measurements.cases.set_index("case")
        table = self.record.join(measured, on=self.id_column, rsuffix="_measured")
        if (kept := self.features.table(self.measurements)) is not None:
            table = table.join(kept, on=self.id_column, rsuffix="_measured")
            self.notes = with_mixing_note(self.notes, table)
        if (embedded := self.embeddings.table) is not None:
            table = table.join(embedded, on=self.id_column, rsuffix="_measured")
        if self.substitutes is not None:
            ids, others = table[self.id_column], self.substitutes
            aligned = others.reindex(ids).set_axis(table.index)
            names = others.columns.intersection(table.columns)
            table[names] = aligned[names].where(ids.isin(others.index), table[names], axis=0)
        for derived in self.pending:
            with suppress(InputError):  # `rows` gives the reason to whoever asks for the column
                table[derived.name] = derived.compute(table)
        return table

    def column(self, name: str) -> Column:
        for derived in self.pending if name not in self.dictionary else ():
            if derived.name == name:
                return derived.describe(self.column)
        if name in self.record or self.measurements is None:
            return describe(self.dictionary, name)
        own = name.removesuffix("_measured")
        return (
            self.dictionary.get(name)
            or self.features.dictionary.get(own)
            or self.embeddings.dictionary.get(own)
            or describe(self.measurements.dictionary, own)
        )

    def rows(self, names: Sequence[str], context: Context) -> pd.DataFrame:
        """The named columns, indexed by case id. Masks are measured only if one needs them."""
        if measured := [name for name in names if name not in self.record]:
            shapes = self.measure(context).cases
            if any(name not in shapes for name in measured):
                self.refresh_features(context)
        table = self.known_table()
        for name in names:
            for derived in self.pending:
                if derived.name == name and name not in table:
                    derived.compute(table)
            require_column(name, table.columns, self.name)
        index = pd.Index(table[self.id_column], name="case")
        return table[list(dict.fromkeys(names))].set_axis(index)

    def subset(
        self, keep: ArrayLike, description: str, exclusions: Sequence[tuple[str, int]] = ()
    ) -> "Cohort":
        """The rows where `keep` is true. Results carry the description, and any counted steps."""
        record = self.record.loc[pd.array(keep, dtype="boolean").fillna(False)]  # type: ignore[arg-type]
        ids = set(record[self.id_column])
        note = f"Subset of {len(record):,} of {len(self):,} rows: {description}."
        exclusions = exclusions or [(f"Not in the subset: {description}", len(self) - len(record))]
        return replace(
            self,
            record=record,
            cases={case.id: case for case in self if case.id in ids},
            notes=(*self.notes, note),
            exclusions=(*self.exclusions, *exclusions),
            measurements=self.measurements and self.measurements.of(ids),
            original=self if self.original is None else self.original,
        )

    def files(self) -> Iterator[Path]:
        """The inputs, which no output may replace."""
        sources = [
            source for case in self for source in (*case.images.values(), *case.masks.values())
        ]
        paths = (getattr(source, "path", source) for source in (self.source, *sources))
        return (path for path in paths if isinstance(path, Path))

    def identity(self) -> dict[str, Any]:
        """How a result's provenance names these data."""
        return {
            "name": self.name,
            "source": self.source and str(self.source),
            "release": self.release or None,
            "synthetic": self.synthetic,
            "rows": len(self),
            **({"radiomics": kept} if (kept := self.features.identity()) else {}),
            **({"subset": self.subset_name} if self.subset_name else {}),
            **({"left_out": left} if (left := [[o, int(n)] for o, n in self.exclusions]) else {}),
            **(
                {"additions": added}
                if (added := self.additions and self.additions.applied())
                else {}
            ),
        }


def kind_of(values: pd.Series, column: Column) -> Kind:
    """The declared kind, else that of the values. Numbers stay numbers unless declared."""
    if column.kind:
        return column.kind
    if types.is_bool_dtype(values) or types.infer_dtype(values) == "boolean":
        return "boolean"
    if types.is_datetime64_any_dtype(values):
        return "date"
    return "number" if types.is_numeric_dtype(values) else "category"
