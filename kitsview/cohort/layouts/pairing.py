"""Pairs the files of any folder into cases by patterns such as `{case}/ct*.nii.gz`."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import pandas as pd

from kitsview.cohort.cohort import Cohort
from kitsview.cohort.layouts.listing import (
    entries_of,
    images_in,
    is_image_name,
    is_mask_name,
    without_screenshots,
)
from kitsview.cohort.layouts.manifest import LABELS_COLUMN, format_labels, with_listed_files
from kitsview.cohort.tables.naming import distinct_names, words_of
from kitsview.cohort.tables.writing import write_tables
from kitsview.core.context import Progress, no_progress
from kitsview.core.errors import InputError
from kitsview.imaging import formats
from kitsview.imaging.labels import Label

CASE = "{case}"
MAX_FILES, MAX_DEPTH, MAX_WILDCARDS = 200_000, 8, 4
_SUGGESTION_FILES, _SUGGESTION_PATTERNS, _SUGGESTION_WORDS = 2000, 60, 8


@dataclass(frozen=True)
class Patterns:
    """By name. The masks were drawn on the first image, and the first mask is measured."""

    images: Mapping[str, str]
    masks: Mapping[str, str]

    def by_column(self) -> dict[str, str]:
        """The patterns under their names in a manifest."""
        for name in self.images:
            if is_mask_name(name):
                raise InputError(f"An image cannot be named “{name}”.", "Name its phase or visit.")
        return {
            role if name in ("", role) else f"{role}_{name}": pattern
            for role, named in (("image", self.images), ("mask", self.masks))
            for name, pattern in named.items()
            if pattern.strip()
        }


@dataclass(frozen=True)
class Pairing:
    """What a dialog previews. Files are relative to the folder."""

    folder: Path
    table: pd.DataFrame
    """`case_id`, and a column for each pattern."""
    unmatched: list[str]
    duplicated: dict[str, list[str]]
    """By case, the files that compete for one cell, or that fill two. Those cells are empty."""

    @property
    def incomplete(self) -> list[str]:
        return list(self.table["case_id"][self.table.isna().any(axis="columns")])


def list_files(folder: Path, progress: Progress = no_progress) -> list[str]:
    """Every image or DICOM series below the folder. List once, then pair at each keystroke."""
    files: list[str] = []
    queue, seen = [folder], {folder.resolve()}
    for done, parent in enumerate(queue):
        progress(done / len(queue))
        try:
            images, entries = images_in(parent), entries_of(parent)
        except InputError:
            if parent == folder:
                raise
            continue
        files += [path.relative_to(folder).as_posix() for path in images]
        if len(parent.relative_to(folder).parts) < MAX_DEPTH:
            for path in sorted(set(entries) - set(images)):
                if path.is_dir() and path.resolve() not in seen:
                    seen.add(path.resolve())
                    queue.append(path)
        if len(files) + len(queue) > MAX_FILES:
            cause = f"It holds more than {MAX_FILES:,} images and folders."
            raise InputError(cause, "Choose the folder of one cohort.", folder)
    return sorted(path.as_posix() for path in without_screenshots(list(map(Path, files))))


def pair_files(folder: Path, patterns: Patterns, files: Sequence[str] | None = None) -> Pairing:
    files = list_files(folder) if files is None else files
    columns = patterns.by_column()
    found: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    uses = dict.fromkeys(files, 0)
    expressions = {column: _compile(pattern) for column, pattern in columns.items()}
    for file in files:
        cases = {
            c: match["case"] for c, own in expressions.items() if (match := own.fullmatch(file))
        }
        # p1_mask.nii fits {case}.nii too, but belongs to the pattern that explains more of it.
        shortest = min(cases.values(), key=len, default="")
        for column in (column for column, case in cases.items() if case == shortest):
            found[shortest][column].append(file)
            uses[file] += 1
    rows, duplicated = [], defaultdict[str, list[str]](list)
    for case in sorted(found):
        rows.append({"case_id": case})
        for column, own in found[case].items():
            if len(own) == 1 and uses[own[0]] == 1:
                rows[-1][column] = own[0]
            else:
                duplicated[case] += [file for file in own if file not in duplicated[case]]
    table = pd.DataFrame(rows, columns=["case_id", *columns], dtype=object)
    return Pairing(folder, table, [file for file in files if not uses[file]], dict(duplicated))


def open_paired(folder: Path, *, as_masks: bool) -> Cohort | None:
    """The cohort that the suggested patterns give, if they leave no file in doubt."""
    files = list_files(folder)
    patterns = suggest_patterns(files)
    found = pair_files(folder, patterns, files)
    scans = [] if as_masks or patterns.masks else [*patterns.images.values()]
    is_clear = len(patterns.masks) == 1 or (len(scans) == 1 and is_image_name(scans[0]))
    if not is_clear or found.unmatched or found.duplicated or found.incomplete:
        return None
    note = f"Files were paired as {' with '.join(patterns.by_column().values())}."
    cohort = Cohort(folder.name, found.table, "case_id", source=folder, notes=(note,))
    return with_listed_files(cohort, folder)


def _compile(pattern: str) -> re.Pattern[str]:
    pattern = re.sub(r"\*+", "*", pattern.strip().replace("\\", "/").removeprefix("./").rstrip("/"))
    if CASE not in pattern:
        remedy = f"Put {CASE} where the id stands, as in {CASE}/ct.nii.gz."
        raise InputError(f"The pattern “{pattern}” does not say where the case id is.", remedy)
    if any(part.count("*") + part.count(CASE) > MAX_WILDCARDS for part in pattern.split("/")):
        remedy = f"Use at most {MAX_WILDCARDS} in one name."
        raise InputError(f"The pattern “{pattern}” has too many wildcards.", remedy)
    first, *later = (re.escape(part).replace(r"\*", "[^/]*") for part in pattern.split(CASE))
    return re.compile(f"{first}(?P<case>[^/]+?){'(?P=case)'.join(later)}", re.IGNORECASE)


def save_manifest(
    pairing: Pairing, path: Path, label_names: Mapping[int, str | Label] | None = None
) -> None:
    """Paths are relative if the manifest lies among the data, so that the two can move together."""
    if pairing.duplicated:
        case, files = next(iter(pairing.duplicated.items()))
        cause = f"The patterns do not tell the files of {case} apart: {', '.join(files[:3])}."
        raise InputError(cause, "Make the patterns narrower.")
    if pairing.table.empty:
        raise InputError("The patterns match no file.", "Compare them with the files' names.")
    base, folder = (Path(os.path.abspath(p)) for p in (path.parent, pairing.folder))  # noqa: PTH100
    prefix = folder.relative_to(base) if folder.is_relative_to(base) else folder
    table = pairing.table.copy()
    for column in table.columns[1:]:
        table[column] = table[column].map(lambda f: (prefix / f).as_posix(), na_action="ignore")
    if labels := format_labels(label_names or {}):
        table[LABELS_COLUMN] = labels
    write_tables({"manifest": table}, path)


def suggest_patterns(files: Sequence[str]) -> Patterns:
    """The patterns that share the most case ids and between them take no file twice."""
    matches: dict[str, dict[str, str]] = defaultdict(dict)
    by_number = sorted(files, key=lambda file: re.findall(r"\d+", file))  # keeps a case together
    for file in by_number[:_SUGGESTION_FILES]:
        for case, pattern in _candidates(file):
            matches[pattern].setdefault(case, file)
    ranked = sorted(matches, key=lambda p: (-len(matches[p]), p.count("*"), len(p)))
    ranked = ranked[:_SUGGESTION_PATTERNS]

    def family(lead: str) -> list[str]:
        members, taken = [], set[str]()
        for pattern in (lead, *ranked):
            own = {case: file for case, file in matches[pattern].items() if file not in taken}
            if 2 * len(own.keys() & matches[lead]) > len(own):
                members.append(pattern)
                taken.update(own.values())
        return members

    def merit(members: list[str]) -> tuple[bool, int, bool, int]:
        ids = matches[members[0]]
        paired = sum(any(case in matches[other] for other in members[1:]) for case in ids)
        has_both_roles = len(set(map(is_mask_name, members))) == 2
        covered = sum(len(matches[pattern]) for pattern in members)
        are_roles = any(map(is_mask_name, ids)) or (len(ids) == 1 and is_image_name(*ids))
        return not are_roles, paired, has_both_roles, covered

    best = max(map(family, ranked), key=merit, default=[])
    masks = [pattern for pattern in best if is_mask_name(pattern)]
    if not masks and any(map(is_image_name, best)):
        masks = [pattern for pattern in best if not is_image_name(pattern)]
    images = [pattern for pattern in best if pattern not in masks]
    return Patterns(_named(images, "image"), _named(masks, "mask"))


def _candidates(file: str) -> Iterator[tuple[str, str]]:
    """Each run of words in the path that might be the id, with the pattern that it would give."""
    *folders, name = PurePosixPath(file).parts
    stem = formats.image_stem(Path(name))
    parts, ending = [*folders, stem], name[len(stem) :]
    for position, part in enumerate(parts):
        spans = [word.span() for word in re.finditer(r"[^\W_]+", part)][:_SUGGESTION_WORDS]
        cases = {part} | {part[a:b] for a, _ in spans for _, b in spans if a < b}
        for case in sorted(cases | set(re.findall(r"\d+", part))):
            whole = re.compile(rf"(?<!\d){re.escape(case)}(?!\d)")
            marked = [whole.sub(CASE, own) for own in parts]
            if CASE in marked[position]:
                yield case, "/".join(marked) + ending
        if not ending and position < len(folders):  # a DICOM export's folders have unique names
            yield part, "/".join([*parts[:position], CASE, *"*" * (len(folders) - position)])


def _named(patterns: list[str], role: str) -> dict[str, str]:
    words = [words_of(pattern.replace(CASE, " ")) for pattern in sorted(patterns)]
    shared = set.intersection(*map(set, words)) if words else set()
    names = ["_".join(word for word in own if word not in shared) or role for own in words]
    return dict(zip(distinct_names(names), sorted(patterns), strict=True))
