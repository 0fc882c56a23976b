"""Names and colours of a mask's labels."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache

from kitsview.core.folders import resource

_SPELLINGS = {"kidneys": "kidney", "tumour": "tumor", "tumours": "tumor", "tumors": "tumor"}


@dataclass(frozen=True)
class Label:
    name: str
    color: str | None = None
    """As #rrggbb."""
    is_external: bool = field(default=False, compare=False, repr=False)
    """Its file says that it outlines the whole patient."""

    @property
    def key(self) -> str:
        """The name as the start of a column name, with one spelling for kidney and tumour."""
        words = "".join(c if c.isalnum() else " " for c in self.name.lower()).split()
        return "_".join(_SPELLINGS.get(word, word) for word in words)

    @property
    def title(self) -> str:
        name = "tumour" if self.name == "tumor" else self.name
        return name[:1].upper() + name[1:]


@dataclass(frozen=True)
class LabelSet:
    labels: Mapping[int, Label] = field(default_factory=dict)
    unions: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    """Groups of labels that are also scored as one region."""
    name: str = ""

    def __getitem__(self, value: int) -> Label:
        return self.labels.get(value) or Label(f"label {value}")

    def find(self, key: str) -> int | None:
        return next((value for value, label in self.labels.items() if label.key == key), None)


@cache
def shipped_labels(name: str) -> LabelSet:
    """One of resources/labels."""
    entries = tomllib.loads(resource("labels", f"{name}.toml").read_text("utf-8"))
    return LabelSet(
        {int(value): Label(**label) for value, label in entries["labels"].items()},
        {union: tuple(values) for union, values in entries["unions"].items()},
        entries["name"],
    )
