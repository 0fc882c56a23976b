"""The study file: a zip of one index, and of parts named by checksum. docs/studies.md has it."""

import hashlib
import json
import os
import posixpath
import re
import shutil
import threading
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from kitsview.cohort.identity import file_identity
from kitsview.cohort.store import Change
from kitsview.core.atomic import atomic_path, remove_partials
from kitsview.core.errors import InputError, reading
from kitsview.core.locking import locked
from kitsview.core.version import __version__

SUFFIX = ".kvstudy"
FORMAT, VERSION = "kitsview study", 1
MOST_BYTES = 2**31
MOST_INDEX_BYTES = 2**26
_INDEX = "study.json"
_CHECKSUM = re.compile(r"[0-9a-f]{64}")
_FIELDS: dict[str, type] = {
    "source": str,
    "folders": list,
    "moves": list,
    "documents": dict,
    "details": dict,
    "view": dict,
    "last": int,
    "steps": list,
}
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError),
    *(ValueError, LookupError, TypeError, OverflowError),
)


class MovedError(InputError):
    """A study's cohort is not where it was. `path` is where it was."""


@dataclass(eq=False)
class Contents:
    index: dict[str, Any]
    parts: dict[str, bytes] = field(default_factory=dict)
    """A part stays for as long as the index holds its checksum."""

    @classmethod
    def empty(cls, source: str) -> "Contents":
        return cls({name: kind() for name, kind in _FIELDS.items()} | {"source": source})

    def check_is_of(self, source: str, path: Path) -> None:
        """Another study may have been put in the place of the one that was opened."""
        if source not in (self.index["source"], *(old for old, _ in self.index["moves"])):
            remedy = "Save the open study under another name, or open the file again."
            raise InputError("A study of other data has taken its place.", remedy, path)

    def put(self, part: bytes) -> str:
        self.parts[checksum := hashlib.sha256(part).hexdigest()] = part
        return checksum


class StudyFile:
    """It is also the Store of a cohort that was opened from it. Take one from `study_file`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._contents: Contents | None = None
        self._identity: object = None
        self._served = ""
        """The source of the cohort that was last opened from it."""
        self._turn = threading.RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        return study_file, (self.path,)

    def contents(self) -> Contents:
        """As they are on disk. If the file has been removed, as they last were."""
        with self._turn, reading(self.path):
            identity = file_identity(self.path)
            if self._contents is None or (identity != self._identity and self.path.exists()):
                known = self._contents.parts if self._contents else {}
                self._contents, self._identity = _read(self.path, known), identity
            return self._contents

    def change(self, edit: Callable[[Contents], None], new: Contents | None = None) -> Contents:
        """`edit` replaces fields of the index, and leaves their old values as they are.

        `new` is what it starts from where there is no file.
        """
        with self._locked():
            old = self.contents() if self.path.exists() or not new else new
            edit(changed := Contents(dict(old.index), dict(old.parts)))
            if changed.index == old.index and self.path.exists():
                return old
            return self._save(changed)

    def create(self, contents: Contents, overwrite: bool) -> None:
        with self._locked():
            if self.path.exists() and not overwrite:
                raise InputError("It exists already.", "Choose a new name.", self.path)
            self._save(contents)
            self._served = ""

    def names(self) -> list[str]:
        return sorted(self.contents().index["documents"])

    def read(self, name: str) -> bytes | None:
        contents = self.contents()
        return contents.parts.get(contents.index["documents"].get(name))

    def update(self, name: str, change: Change) -> None:
        def edit(contents: Contents) -> None:
            if self._served:
                contents.check_is_of(self._served, self.path)
            documents = dict(contents.index["documents"])
            if (content := change(contents.parts.get(documents.pop(name, "")))) is not None:
                documents[name] = contents.put(content)
            contents.index["documents"] = documents

        self.change(edit)

    def where(self, name: str) -> Path:
        return self.path

    def locate(self, path: Path | str) -> Path:
        """What lay in the study's folder is looked for there first, as in a copy of the folder."""
        index, here, path = self.contents().index, self.path.parent.as_posix(), _portable(path)
        inside = [(old, here) for old in index["folders"] if path.startswith(f"{old}/")]
        inside = [] if path.startswith(f"{here}/") else inside
        told = [(old, new) for old, new in index["moves"] if old == path != index["source"]]
        elsewhere = [*index["moves"], *((old, here) for old in index["folders"])]
        places = (
            posixpath.normpath(f"{_portable(new)}/{posixpath.relpath(path, _portable(old))}")
            for old, new in [*told, *inside, (path, path), *elsewhere]
        )
        return Path(next((own for own in places if os.path.exists(own)), path))  # noqa: PTH110

    def source(self) -> str:
        """The cohort, as `open_cohort` takes it."""
        source = self._served = self.contents().index["source"]
        if source == "demo":
            return source
        if not os.path.exists(found := self.locate(source)):  # noqa: PTH110 - never raises
            remedy = "Say where it is now, with File > Relink or `kitsview relink STUDY DATA`."
            raise MovedError(f"The cohort of {self.path.name} is no longer there.", remedy, source)
        return str(found)

    def _locked(self) -> AbstractContextManager[None]:
        if self.path.exists() and not os.access(self.path, os.W_OK):
            raise InputError("It is read-only.", "Save the study under another name.", self.path)
        return locked(self.path, self.path.with_name(f".{self.path.name}.lock"))

    def _save(self, contents: Contents) -> Contents:
        remove_partials(self.path)
        _write(contents, self.path)
        with self._turn:
            self._contents, self._identity = contents, file_identity(self.path)
        return contents


def is_study(path: Path) -> bool:
    return path.suffix.lower() == SUFFIX


def study_file(path: Path | str) -> StudyFile:
    return _shared(Path(path).expanduser().resolve())


_shared = lru_cache(maxsize=4)(StudyFile)


def damage(path: Path) -> InputError:
    remedy = "It was left as it is: restore it from a backup, or copy it again."
    return InputError("It is not a study, or it is damaged.", remedy, path)


def _portable(path: Path | str) -> str:
    text = str(path) or "."
    return text.replace("\\", "/") if re.match(r"[A-Za-z]:|\\\\", text) else text


def _read(path: Path, known: Mapping[str, bytes]) -> Contents:
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                size = sum(member.file_size for member in archive.infolist())
                _check_size(size, archive.getinfo(_INDEX).file_size)
                contents = Contents(_checked(json.loads(archive.read(_INDEX))))
                for name in contents.index.pop("parts"):
                    if name in known and archive.getinfo(f"parts/{name}"):
                        contents.parts[name] = known[name]
                    elif contents.put(archive.read(f"parts/{name}")) != name:
                        raise ValueError(f"{name} does not match its checksum")
                if not contents.parts.keys() >= set(contents.index["documents"].values()):
                    raise ValueError("A document is missing")
                return contents
        except InputError:
            raise
        except (*_DAMAGE, OSError) as error:
            raise damage(path) from error


def _checked(index: Any) -> dict[str, Any]:
    if index["format"] == FORMAT and index["version"] > VERSION:
        remedy = "It was left as it is. Update kitsview to open it."
        raise InputError(f"A newer kitsview ({index.get('written_by')}) wrote it.", remedy)
    places = [*index["folders"], *(own for old, new in index["moves"] for own in (old, new))]
    texts = [index["source"], *places, *dict.values(index["documents"] | index["details"])]
    is_whole = all(isinstance(index[name], kind) for name, kind in _FIELDS.items())
    if (
        index["format"] != FORMAT
        or not is_whole
        or not all(o and isinstance(o, str) for o in texts)
    ):
        raise ValueError("The index is not a study's")
    return {key: own for key, own in index.items() if key not in ("format", "version")}


def _check_size(whole: int, index: int) -> None:
    if whole > MOST_BYTES or index > MOST_INDEX_BYTES:
        cause = f"At {whole / 2**20:,.0f} MB, it is more than one study may hold."
        raise InputError(cause, "Remove some steps, or go on in a new study.")


def _write(contents: Contents, path: Path) -> None:
    index = contents.index
    index["folders"] = list(dict.fromkeys([path.parent.as_posix(), *index["folders"]]))
    index["written_by"] = __version__
    contents.parts = {name: contents.parts[name] for name in _named(contents)}
    whole = {"format": FORMAT, "version": VERSION, **index, "parts": list(contents.parts)}
    text = json.dumps(whole, indent=1, allow_nan=False)
    with reading(path):
        _check_size(len(text) + sum(map(len, contents.parts.values())), len(text))
    with atomic_path(path) as scratch:
        with zipfile.ZipFile(scratch, "w") as archive:
            archive.writestr(_INDEX, text, zipfile.ZIP_DEFLATED, 1)
            for name, part in contents.parts.items():
                archive.writestr(f"parts/{name}", part)
        if path.exists():
            shutil.copymode(path, scratch)


def _named(contents: Contents) -> Iterator[str]:
    return (own for own in _CHECKSUM.findall(json.dumps(contents.index)) if own in contents.parts)
