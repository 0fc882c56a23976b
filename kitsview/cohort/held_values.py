"""The values of radiomic and embedding columns, which a study holds so that it opens with them.

Each case's go with the checksums of its files. They stand while those match, or if the images are
absent, as on the machine of a reader who was sent only the study, the table and the masks.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from kitsview.cohort.case import Case
from kitsview.cohort.checksums import case_checksum
from kitsview.cohort.identity import digest
from kitsview.cohort.store import VALUES, Store
from kitsview.core.errors import InputError
from kitsview.core.version import __version__

_VERSION = 1


class HeldValues:
    """Of one `kind` of column, made under `settings`. What cannot be read is made again."""

    def __init__(self, store: Store, kind: str, settings: str) -> None:
        self._name, self._settings = VALUES + kind, settings
        self._by_case: Mapping[str, Any] = {}
        with suppress(InputError):
            if content := store.read(self._name):
                self._by_case = _parsed(content, settings)

    def of(self, case: Case) -> Any:
        match self._by_case.get(case.id):
            case {"mask": mask, "images": images, "kitsview": version, "values": values}:
                now = _checksums(case)
                is_alike = (now[1], __version__) == (images, version)
                if now[0] == mask and (is_alike or not has_images(case)):
                    return values
        return None

    def with_cases(self, values: Mapping[Case, Any]) -> dict[str, bytes]:
        """The document, by its name, if any of these cases is new to it."""
        new = {
            case.id: dict(zip(("mask", "images"), _checksums(case), strict=True))
            | {"kitsview": __version__, "values": own}
            for case, own in values.items()
            if self.of(case) is None
        }
        if not new:
            return {}
        cases = {**self._by_case, **new}
        document = {"version": _VERSION, "settings": self._settings, "cases": cases}
        return {self._name: json.dumps(document, separators=(",", ":")).encode()}


def has_images(case: Case) -> bool:
    return bool(case.images) and (case.image_path is None or case.image_path.exists())


def _checksums(case: Case) -> tuple[str, str]:
    return digest((case_checksum(case, "masks"), case.labels)), case_checksum(case, "images")


@lru_cache(maxsize=2)
def _parsed(content: bytes, settings: str) -> Mapping[str, Any]:
    with suppress(ValueError, RecursionError):
        match json.loads(content):
            case {"version": version, "settings": own, "cases": dict(cases)}:
                return cases if (version, own) == (_VERSION, settings) else {}
    return {}
