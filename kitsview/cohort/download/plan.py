"""What a download would fetch. A plan uses no network and writes nothing."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from kitsview.cohort.download.folder import size_text
from kitsview.cohort.download.releases import MASK_NAME, RELEASES, Release, RemoteFile, image_file
from kitsview.cohort.download.verify import is_usable, lists_cases
from kitsview.core.context import Context, LocalContext
from kitsview.core.errors import InputError, reading


@dataclass(frozen=True)
class Plan:
    release: Release
    folder: Path
    case_ids: tuple[str, ...]
    files: tuple[RemoteFile, ...]
    """Those still needed: the record, then masks, then CTs."""
    present: int
    """How many of the chosen files are there already."""
    damaged: tuple[Path, ...]
    """Files that are there but unusable, such as Git LFS pointers. They will be replaced."""
    estimated_bytes: int
    """Still to fetch, by typical sizes: only the server knows the true ones."""

    def describe(self) -> str:
        """What to show before the download starts."""
        counts = Counter(file.kind for file in self.files)
        wanted = ", ".join(_count(number, kind) for kind, number in counts.items())
        lines = [f"{self.release.title}, {_count(len(self.case_ids), 'case')}, into {self.folder}"]
        if self.files:
            spread = "; one CT can be a fifth or four times the average" if counts["CT"] else ""
            lines.append(f"To download: {wanted}")
            lines.append(f"Size: about {size_text(self.estimated_bytes)} (an estimate{spread})")
        else:
            lines.append("To download: nothing")
        if self.present:
            lines.append(f"Already there: {_count(self.present, 'file')}")
        if self.damaged:
            lines.append(f"Unusable, to be replaced: {_count(len(self.damaged), 'file')}")
        lines += [f"Licence: {self.release.licence}", f"Credit: {self.release.credit}"]
        return "\n".join(lines)


def plan_download(
    release: str,
    folder: str | PathLike[str],
    cases: str | Iterable[str | int] | None = None,
    images: bool = False,
    *,
    recheck: bool = False,
    mirror: str | None = None,
    context: Context | None = None,
) -> Plan:
    """Plan for the record and the masks of `cases` (all by default), and their CTs if `images`.

    A file that is there counts if its header is readable; with `recheck`, if all of it is.
    """
    chosen = RELEASES.get(release.lower())
    if chosen is None:
        raise InputError(f"There is no release “{release}”.", f"Choose {' or '.join(RELEASES)}.")
    case_ids, folder = chosen.choose(cases), Path(folder).expanduser().absolute()
    with reading(folder):
        if (folder / chosen.data_folder / chosen.record_name).is_file():
            folder /= chosen.data_folder  # a clone of the release's repository
        check_release(folder, chosen)
        record = chosen.record_file(folder, mirror)
        files = [] if record.path.exists() else [record]
        volumes = [chosen.mask_file(case_id, folder, mirror) for case_id in case_ids]
        volumes += [image_file(case_id, folder, mirror) for case_id in case_ids if images]
        there = [file.path for file in volumes if file.path.exists()]
    usable = (context or LocalContext()).map(
        lambda path: is_usable(path, thorough=recheck), there, "Checking the files that are there"
    )
    good = {path for path, is_good in zip(there, usable, strict=True) if is_good}
    files += [file for file in volumes if file.path not in good]
    return Plan(
        release=chosen,
        folder=folder,
        case_ids=case_ids,
        files=tuple(files),
        present=1 + len(volumes) - len(files),
        damaged=tuple(path for path in there if path not in good),
        estimated_bytes=sum(file.estimated_bytes - file.received_bytes for file in files),
    )


def check_release(folder: Path, release: Release) -> None:
    """Refuse a folder with other data. The releases use the same names for different masks."""
    remedy = f"Give {release.title} a new or empty folder."
    if folder.exists() and not folder.is_dir():
        raise InputError("It is a file, not a folder.", remedy, folder)
    for known in RELEASES.values():
        record = folder / known.record_name
        if record.exists() and not lists_cases(record, known.case_ids):
            cause = f"Its {record.name} is not the record that {release.title} publishes."
            raise InputError(cause, remedy, folder)
        if record.exists() and known != release:
            cause = f"It holds {known.title}, whose masks differ from those of {release.title}."
            raise InputError(cause, remedy, folder)
    if not (folder / release.record_name).exists() and any(folder.glob(f"case_*/{MASK_NAME}")):
        raise InputError("It holds masks, and no record to say of which release.", remedy, folder)


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
