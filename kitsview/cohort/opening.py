"""Opens whatever the user points at as a cohort, without reading its voxels."""

import os
from pathlib import Path

import pandas as pd

from kitsview.cohort.cohort import Cohort
from kitsview.cohort.layouts import kits, plain
from kitsview.core.errors import reading
from kitsview.imaging import formats

CohortSource = str | os.PathLike[str] | Cohort | pd.DataFrame


def open_cohort(source: CohortSource) -> Cohort:
    """Open a cohort folder, a case, an image, a mask, a table, a DataFrame or "demo"."""
    return _open(source, as_masks=False)


def open_masks(source: CohortSource) -> Cohort:
    """As `open_cohort`, but a single file is taken as a mask without being read."""
    return _open(source, as_masks=True)


def _open(source: CohortSource, as_masks: bool) -> Cohort:
    if isinstance(source, Cohort):
        return source
    if isinstance(source, pd.DataFrame):
        return _of_table(source, "table", None)
    if source == "demo":
        from kitsview.cohort.demo import open_demo

        return open_demo()
    path = Path(os.path.abspath(Path(source).expanduser()))  # noqa: PTH100 - links keep their names
    with reading(path):
        path.lstat()
        if path.is_dir():
            if kits.is_kits_case(path):
                return kits.open_kits_case(path)
            if kits.find_kits(path):
                return kits.open_kits(path)
            if not formats.is_image(path):
                return plain.open_plain(path, as_masks=as_masks)
        if kits.is_kits_mask(path) or (kits.is_kits_image(path) and not as_masks):
            return kits.open_kits_case(path.parent, path)
        if path.name in kits.RECORD_NAMES:
            return kits.open_kits(path.parent)
        if path.suffix.lower() == ".csv":
            return _of_table(pd.read_csv(path), path.stem, path)
        return plain.open_file(path, as_mask=as_masks)


def _of_table(table: pd.DataFrame, name: str, source: Path | None) -> Cohort:
    id_column = next((n for n in ("case_id", "case", "id") if n in table), "row")
    ids = table[id_column] if id_column in table else range(1, len(table) + 1)
    record = table.reset_index(drop=True).assign(**{id_column: [str(value) for value in ids]})
    return Cohort(name, record, id_column, source=source)
