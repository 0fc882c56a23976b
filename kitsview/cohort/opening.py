"""Opens whatever the user points at as a cohort, without reading its voxels."""

import os
from dataclasses import asdict, replace
from pathlib import Path

import pandas as pd

from kitsview.cohort import added_files, saved, structures
from kitsview.cohort.additions import with_additions
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.corrections import with_corrections
from kitsview.cohort.editing import saved_subset
from kitsview.cohort.identity import written_state
from kitsview.cohort.inputs import records_of
from kitsview.cohort.layouts import dicom_folders, kits, manifest, nnunet, plain
from kitsview.cohort.layouts.listing import UnknownLayoutError, entries_of
from kitsview.cohort.measuring import name_cases
from kitsview.cohort.snapshots import Copy
from kitsview.cohort.store import SettingsStore, Store
from kitsview.cohort.study_file import is_study, study_file
from kitsview.cohort.tables.options import DateOrder, Decimal, ReadOptions
from kitsview.cohort.tables.reading import is_table, read_table, tidy_frame
from kitsview.cohort.tables.table_cohort import cohort_of
from kitsview.core.context import Context, LocalContext
from kitsview.core.errors import InputError, reading
from kitsview.imaging import formats
from kitsview.imaging.formats import dicom_files

CohortSource = str | os.PathLike[str] | Cohort | pd.DataFrame
DEMO = "demo"


def open_cohort(
    source: CohortSource,
    subset: str | None = None,
    *,
    sheet: str | None = None,
    decimal: Decimal | None = None,
    dates: DateOrder | None = None,
    id_column: str | None = None,
    encoding: str | None = None,
    remember: bool = False,
    pair: bool = True,
    context: Context | None = None,
) -> Cohort:
    """Open a cohort folder, a case, an image, a mask, a table, a study, a DataFrame or "demo".

    The user's saved additions are applied, and then the saved `subset`. The options from `sheet`
    to `encoding` settle how a table is read; `remember` saves them for every later opening.
    Without `pair`, a folder in no known layout is refused, even if its names leave no doubt.
    """
    options = ReadOptions(sheet, decimal, dates, id_column, encoding)
    context = context or LocalContext()
    cohort = _open(source, options, context, as_masks=False, pair=pair)
    if remember and cohort.origin and cohort.additions:
        used = cohort.additions.reading
        saved.update(cohort.store, lambda now: replace(now, reading=used))
    return cohort if subset is None else saved_subset(cohort, subset, context)


def open_masks(
    source: CohortSource, context: Context | None = None, options: ReadOptions | None = None
) -> Cohort:
    """As `open_cohort`, but a single file is taken as a mask without being read."""
    cohort = _open(source, options or ReadOptions(), context or LocalContext(), as_masks=True)
    return cohort if isinstance(source, Cohort) else _with_mask_note(cohort)


def _with_mask_note(cohort: Cohort) -> Cohort:
    if cohort.release or len(cohort.cases) != 1:
        return cohort
    (case,) = cohort
    if case.correction or len(names := list(case.masks)) < 2:
        return cohort
    note = f"Only the mask {names[0]} is used. For {name_cases(names[1:])}, give the file itself."
    return replace(cohort, notes=(*cohort.notes, note))


def is_record(path: Path) -> bool:
    """Whether it is a table that could be joined, rather than one that stands for a cohort."""
    stands_for_cohort = path.name in (*kits.RECORD_NAMES, nnunet.DESCRIPTION_FILE)
    return is_table(path) and not stands_for_cohort and "manifest" not in path.stem.lower()


def open_with(source: str | Path, study: Store, context: Context, *, masks: bool = False) -> Cohort:
    """With what a study holds for it, in place of what the settings folder does."""
    cohort = _open(source, ReadOptions(), context, masks, study)
    return _with_mask_note(cohort) if masks else cohort


def _open(
    source: CohortSource,
    options: ReadOptions,
    context: Context,
    as_masks: bool,
    study: Store | None = None,
    pair: bool = True,
) -> Cohort:
    if isinstance(source, Cohort):
        return source
    if isinstance(source, pd.DataFrame):
        cohort = cohort_of(tidy_frame(source, options), "table", None, options.id_column)
        return manifest.with_listed_files(cohort, Path.cwd())
    if source == DEMO:
        from kitsview.cohort.demo import open_demo

        demo = replace(open_demo(context), origin=DEMO, study=study)
        return with_additions(_with_kept_masks(demo, context), saved.load(demo.store))
    if not isinstance(source, str | os.PathLike) or not os.fspath(source):
        remedy = "Give a folder, a file, a DataFrame or “demo”."
        raise InputError(f"This {type(source).__name__} names no cohort.", remedy)

    path = Path(os.path.abspath(Path(source).expanduser()))  # noqa: PTH100 - links keep their names
    with reading(path):
        path.stat()
        if is_study(path) and study is None:
            file = study_file(path)
            return _open(file.source(), options, context, False, file)
        found = _open_files(path, as_masks, pair)
        origin = str((found if isinstance(found, Path) else found.source or path).resolve())
        tables = {own: state for own in _tables_of(found) if (state := written_state(own))}
        additions = saved.load(study or SettingsStore(origin))
        if isinstance(found, Path):
            given = {name: value for name, value in asdict(options).items() if value is not None}
            additions = replace(additions, reading=replace(additions.reading, **given))
            found = _open_table(found, additions.reading, context)
    found = replace(found, origin=origin, study=study, tables_read=tables)
    return with_additions(_with_kept_masks(found, context), additions)


def _tables_of(found: Cohort | Path) -> list[Path]:
    if isinstance(found, Path):
        return [found]
    if not (source := found.source) or len(found.record.columns) == 1:
        return []
    return records_of(source if source.is_dir() else source.parent)


def _with_kept_masks(cohort: Cohort, context: Context) -> Cohort:
    names = cohort.store.names() if cohort.cases else []
    if added_files.DOCUMENT in names:
        cohort = added_files.with_added_files(cohort)
    if isinstance(cohort.study, Copy) and (cache := cohort.study.cache):
        cohort = replace(cohort, cases={case.id: replace(case, cache=cache) for case in cohort})
    if structures.DOCUMENT in names:
        cohort = structures.with_structures(cohort)
    return with_corrections(cohort, names, context)


def _open_files(path: Path, as_masks: bool, pair: bool) -> Cohort | Path:
    """The cohort, or the table that holds it."""
    if path.is_dir():
        return _open_folder(path, as_masks, pair)
    if kits.is_kits_mask(path) or (kits.is_kits_image(path) and not as_masks):
        return kits.open_kits_case(path.parent, path)
    if path.name in kits.RECORD_NAMES:
        return kits.open_kits(path.parent)
    if path.name == nnunet.DESCRIPTION_FILE and (path.parent / "imagesTr").is_dir():
        return nnunet.open_nnunet(path.parent)
    return path if is_table(path) else _open_image(path, as_masks)


def _open_image(path: Path, as_mask: bool) -> Cohort:
    if not dicom_folders.is_dicom(path):
        return plain.open_file(path, as_mask=as_mask)
    cohort = dicom_folders.open_dicom(path)
    if not as_mask:
        return cohort
    (case,) = cohort
    if len(case.masks) > 1 and {*case.masks.values()} == {*dicom_files.files_under(path)}:
        return plain.open_plain(path, as_masks=True)  # a SEG or an RTSTRUCT for each case
    return cohort if cohort.has_masks else plain.open_file(path, as_mask=True)


def _open_folder(folder: Path, as_masks: bool, pair: bool) -> Cohort | Path:
    if kits.is_kits_case(folder):
        return kits.open_kits_case(folder)
    if kits.find_kits(folder):
        return kits.open_kits(folder)
    if nnunet.is_nnunet(folder):
        return nnunet.open_nnunet(folder)
    if len(manifests := manifest.find_manifests(folder)) > 1:
        cause = f"It holds several manifests: {', '.join(path.name for path in manifests)}."
        raise InputError(cause, "Open the one that you mean.")
    if manifests:
        return manifests[0]
    if formats.is_image(folder):
        return _open_image(folder, as_masks)
    inside = entries_of(folder)
    if len(inside) == 1 and inside[0].is_dir() and not formats.is_image(inside[0]):
        return _open_folder(inside[0], as_masks, pair)  # as an archive or a DICOM export wraps it
    tables = [path for path in inside if is_table(path) and path.suffix.lower() != ".txt"]
    if tables and not any(path.is_dir() or formats.is_image(path) for path in inside):
        if len(tables) == 1 and not as_masks:
            return tables[0]
        cause = f"It holds no images, only tables: {name_cases([path.name for path in tables])}."
        raise InputError(cause, "Open the one that you mean.")
    try:
        return dicom_folders.open_dicom_tree(folder) or plain.open_plain(folder, as_masks=as_masks)
    except UnknownLayoutError:
        from kitsview.cohort.layouts.pairing import open_paired

        if pair and (paired := open_paired(folder, as_masks=as_masks)):
            return paired
        raise


def _open_table(path: Path, options: ReadOptions, context: Context) -> Cohort:
    table = read_table(path, options, lambda done: context.report(done, f"Reading {path.name}"))
    name = path.parent.name if path.stem.lower() == "manifest" else path.stem
    with reading(path):
        cohort = cohort_of(table, name, path, options.id_column)
        return manifest.with_listed_files(cohort, path.parent)
