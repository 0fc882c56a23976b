"""A trained network as one safetensors file: arrays, and a JSON card that says how to use them."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, JsonValue, model_validator

from kitsview.core.atomic import atomic_path
from kitsview.core.errors import InputError, reading
from kitsview.networks.design import ClassifierDesign, SegmenterDesign, Stored

VERSION = 1
MOST_MEMBERS = 20
_KEY = "kitsview"
_REMEDY = "Choose a file that “Save checkpoint” wrote, or copy it again."

Weights = Mapping[str, NDArray[Any]]
Share = Annotated[float, Field(ge=0, le=1)]


class Decisions(Stored):
    """What a classifier's training patients showed when they were held out."""

    shares: tuple[Share, ...]
    """Of each class."""
    cuts: tuple[Share, ...]
    margins: tuple[Annotated[tuple[Share, ...], Field(min_length=50, max_length=50)], ...]
    """Conformal, for each class."""


class Card(Stored):
    design: SegmenterDesign | ClassifierDesign = Field(discriminator="kind")
    decisions: Decisions | None = None
    trained_on: str
    synthetic: bool
    patients: int = Field(ge=1, le=1_000_000)
    seen: frozenset[str]
    """Digests, by which the patients that it learnt from are known again."""
    training: dict[str, JsonValue]
    """For the record: options, augmentation, software and hardware."""

    @model_validator(mode="after")
    def _agrees(self) -> Self:
        if isinstance(self.design, ClassifierDesign):
            classes, own = len(self.design.classes), self.decisions
            sizes = own and (len(own.shares), len(own.margins), len(own.cuts))
            if sizes != (classes, classes, classes == 2):
                raise ValueError("The decisions are not of these classes")
        return self


@dataclass(frozen=True, eq=False)
class Checkpoint:
    card: Card
    members: Sequence[Weights] = field(repr=False)
    """A U-Net has one. A classifier has one for each fold, and averages them."""


def save_checkpoint(checkpoint: Checkpoint, path: Path) -> None:
    from safetensors.numpy import save

    arrays = _named(checkpoint.members)
    card = checkpoint.card.model_dump(mode="json") | {"seen": sorted(checkpoint.card.seen)}
    document = {"version": VERSION, "card": card, "sha256": _checksum(card, arrays)}
    with atomic_path(path) as scratch:
        scratch.write_bytes(save(arrays, {_KEY: json.dumps(document)}))


def _named(members: Sequence[Weights]) -> dict[str, NDArray[Any]]:
    return {f"{n}.{name}": own for n, each in enumerate(members) for name, own in each.items()}


def _checksum(card: object, arrays: Weights) -> str:
    """Safetensors has none, and weights that were overwritten still load and predict."""
    digest = hashlib.sha256(json.dumps(card).encode())
    for name in sorted(arrays):
        digest.update(arrays[name].tobytes())
    return digest.hexdigest()


def load_checkpoint(path: Path, kind: str) -> Checkpoint:
    """Every array must have the name, shape and type that the card's design gives it."""
    from safetensors import SafetensorError, safe_open

    from kitsview.networks.architectures import layout_of

    with reading(path):
        path.open("rb").close()
        try:
            with safe_open(path, "numpy") as file:
                document = json.loads(file.metadata()[_KEY])
                card, names = _card(document, kind), set(file.keys())
                layout = layout_of(card.design)
                numbers = range(len(names) // len(layout))
                wanted = {f"{number}.{name}" for number in numbers for name in layout}
                if names != wanted or not 0 < len(numbers) <= MOST_MEMBERS:
                    raise ValueError("The arrays are not those of the design.")
                members = [{key: file.get_tensor(f"{n}.{key}") for key in layout} for n in numbers]
            for name, array in (item for weights in members for item in weights.items()):
                if (array.shape, array.dtype.name) != layout[name] or not np.isfinite(array).all():
                    raise ValueError(f"{name} does not fit the design.")
            if document.get("sha256") not in (None, _checksum(document["card"], _named(members))):
                raise ValueError("The checksum differs.")
        except InputError:
            raise
        except (SafetensorError, ValueError, TypeError, KeyError, RecursionError) as error:
            raise InputError("It is not a kitsview checkpoint, or is damaged.", _REMEDY) from error
    return Checkpoint(card, members)


def refuse_replacing_another_file(path: Path) -> None:
    """Only a checkpoint may give way to a checkpoint."""
    from safetensors import SafetensorError, safe_open

    with reading(path):
        try:
            if path.exists():
                with safe_open(path, "numpy") as file:
                    (file.metadata() or {})[_KEY]
        except (SafetensorError, KeyError, OSError):
            raise InputError("It exists, and is not a checkpoint.", "Choose a new name.") from None


def _card(document: Mapping[str, Any], kind: str) -> Card:
    if document["version"] > VERSION:
        raise InputError("A newer kitsview wrote it.", "Update kitsview.")
    card = Card.model_validate(document["card"])
    if card.design.kind != kind:
        cause = f"It is a checkpoint of {card.design.kind}, not of {kind}."
        raise InputError(cause, f"Give it to {card.design.kind}.")
    return card
