"""Where the small documents that a user adds to a cohort are kept, apart from the data."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import quote, unquote

from kitsview.cohort.identity import digest
from kitsview.core.atomic import atomic_path, remove_partials
from kitsview.core.errors import InputError, reading
from kitsview.core.folders import user_config
from kitsview.core.locking import locked

LOG = "uses"
"""The name of the log of test-set uses."""
VALUES, OTHERS = "values/", "others/"
"""How the names begin of what only a study holds: see `held_values` and `others`."""

Change = Callable[[bytes | None], bytes | None]
"""From a document as it is now to what it shall be. None is no document."""


class Store(Protocol):
    def names(self) -> list[str]: ...

    def read(self, name: str) -> bytes | None: ...

    def update(self, name: str, change: Change) -> None:
        """No other window or command comes between the reading and the writing."""

    def where(self, name: str) -> Path | None:
        """The file to name in a message."""

    def locate(self, path: Path | str) -> Path:
        """Where a path that a document holds leads now, since data may have been moved."""


@dataclass(frozen=True)
class SettingsStore:
    """For a cohort that is opened directly: files in the settings folder, by its origin."""

    origin: str

    def names(self) -> list[str]:
        further = (unquote(own.name) for own in cohort_path(self.origin, "").glob("[!.]*"))
        return sorted([*(name for name, path in self._usual().items() if path.exists()), *further])

    def read(self, name: str) -> bytes | None:
        with reading(path := self.where(name)):
            return path.read_bytes() if path.exists() else None

    def update(self, name: str, change: Change) -> None:
        path = self.where(name)
        with locked(path, cohort_path(self.origin, ".lock")), reading(path):
            if (content := change(self.read(name))) is None:
                path.unlink(missing_ok=True)
                return
            remove_partials(path)
            with atomic_path(path) as scratch:
                scratch.write_bytes(content)

    def where(self, name: str) -> Path:
        return self._usual().get(name) or cohort_path(self.origin, "") / quote(name, safe="")

    def locate(self, path: Path | str) -> Path:
        return Path(path)

    def _usual(self) -> dict[str, Path]:
        additions = cohort_path(self.origin, ".json")
        return {
            "additions": additions,
            LOG: cohort_path(self.origin, ".uses.json"),
            "radiomics": user_config() / "radiomics" / additions.name,
            "embeddings": user_config() / "embeddings" / f"{digest(self.origin)}.json",
        }


@dataclass(eq=False)
class MemoryStore:
    """What is written here is gone with the cohort."""

    documents: dict[str, bytes] = field(default_factory=dict)

    def names(self) -> list[str]:
        return sorted(self.documents)

    def read(self, name: str) -> bytes | None:
        return self.documents.get(name)

    def update(self, name: str, change: Change) -> None:
        if (content := change(self.read(name))) is None:
            self.documents.pop(name, None)
        else:
            self.documents[name] = content

    def where(self, name: str) -> Path | None:
        return None

    def locate(self, path: Path | str) -> Path:
        return Path(path)


def cohort_path(origin: str, suffix: str) -> Path:
    """A file of the settings folder that belongs to these data."""
    name = hashlib.sha256(origin.encode(errors="surrogatepass")).hexdigest()[:24]
    return user_config() / "cohorts" / f"{name}{suffix}"


def json_of(store: Store, name: str, content: bytes, remedy: str, version: int) -> dict[str, Any]:
    """A document whose `version` this kitsview knows."""
    try:
        document = json.loads(content)
        is_newer = document["version"] > version
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise damaged(store, name, remedy) from error
    if is_newer:
        raise InputError("A newer kitsview wrote it.", "Update kitsview.", store.where(name))
    return document


def damaged(store: Store, name: str, remedy: str) -> InputError:
    return InputError("It is damaged.", remedy, store.where(name))


def json_bytes(document: dict[str, Any]) -> bytes:
    return json.dumps(document, indent=1, default=float).encode()
