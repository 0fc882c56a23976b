"""What `cnn` and `unet` share around a training: its set-up, its record and its curves."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from pydantic import ValidationError

from kitsview.analyses.imaging._network_cases import Roster
from kitsview.analyses.imaging._network_options import NetworkParams
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.tables.naming import words_of
from kitsview.core.columns import Column, count_of
from kitsview.core.errors import InputError
from kitsview.core.figures import Axis, Figure, Line, Mark, Panel, Points
from kitsview.core.version import __version__
from kitsview.imaging.augmentation import Augmentation
from kitsview.networks.checkpoint import (
    Card,
    Checkpoint,
    Decisions,
    load_checkpoint,
    refuse_replacing_another_file,
)
from kitsview.networks.design import ClassifierDesign, Design, SegmenterDesign
from kitsview.networks.devices import describe_device
from kitsview.networks.training import Schedule, Trained

Designed = TypeVar("Designed", bound=Design)

UNCHANGED = Augmentation(False, 0, 0, 0, 0, 0, 0)
TRAINING_COLUMNS = {
    "fold": Column("Fold"),
    "epoch": Column("Epoch"),
    "training_loss": Column("Training loss", decimals=3),
    "validation_loss": Column("Validation loss", decimals=3),
    "kept": Column("Kept", kind="boolean"),
}
_SIDES = {"left", "right", "side", "laterality"}
_RECORDED = {"epochs", "steps", "patience", "learning_rate", "seed", "patch", "folds"}
_RECORDED |= {"partition", "patient"}


def given_checkpoint(params: NetworkParams, kind: str) -> Checkpoint | None:
    """The one to apply. Without one, any file that training will write is checked first."""
    if params.checkpoint and params.save_checkpoint:
        cause = "A checkpoint is applied as it is, so there would be nothing to save."
        raise InputError(cause, "Empty either “Apply checkpoint” or “Save checkpoint”.")
    if params.save_checkpoint:
        refuse_replacing_another_file(params.save_checkpoint)
    return load_checkpoint(params.checkpoint, kind) if params.checkpoint else None


def patient_column(
    cohort: Cohort, params: NetworkParams, checkpoint: Checkpoint | None
) -> str | None:
    """A checkpoint knows its patients by the column that named them when it was trained."""
    recorded = checkpoint.card.training.get("patient") if checkpoint else None
    return params.patient or (str(recorded) if recorded in list(cohort.record) else None)


def design_of(kind: type[Designed], params: Any, **more: Any) -> Designed:
    try:
        shape = params.model_dump(include={"width", "depth", "slices", "window"})
        return kind(**shape, pixel_mm=params.pixel, **more)
    except ValidationError as error:
        problem = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise InputError(f"{problem}.", "Choose a smaller “Width” or “Depth”.") from error


def schedule_of(params: Any, fold: int = 0) -> Schedule:
    seed = int(np.random.SeedSequence([params.seed, fold]).generate_state(1)[0])
    return Schedule(params.epochs, params.steps, params.patience, params.learning_rate, seed)


def augmentation_for(params: NetworkParams, names: Iterable[str]) -> Augmentation:
    """A mirror would make the label or class wrong where its name tells left from right."""
    if params.augmentation == "off":
        return UNCHANGED
    is_sided = any(not _SIDES.isdisjoint(words_of(name)) for name in names)
    return replace(Augmentation(), flip=params.augmentation == "standard" and not is_sided)


def card_of(
    design: SegmenterDesign | ClassifierDesign,
    roster: Roster,
    scans: dict[str, str],
    params: NetworkParams,
    augmentation: Augmentation,
    device: str,
    decisions: Decisions | None = None,
) -> Card:
    """`scans` are the digests of the cases that it learns from."""
    cohort = roster.cohort
    return Card(
        design=design,
        decisions=decisions,
        trained_on=cohort.release or cohort.name,
        synthetic=cohort.synthetic,
        patients=len({roster.patients[case] for case in scans}),
        seen=frozenset(sign for item in scans.items() for sign in roster.signs(*item)),
        training={
            **params.model_dump(mode="json", include=_RECORDED),
            **describe_device(device),
            "augmentation": asdict(augmentation),
            "kitsview": __version__,
        },
    )


def card_notes(card: Card, cohort: Cohort, params: NetworkParams) -> list[str]:
    design = card.design
    view = "single slices" if design.slices == 1 else f"{design.slices} slices at a time"
    notes = [
        f"The network has {design.depth} levels of {design.width} to {design.filters[-1]} filters, "
        f"and sees {view} with pixels of {design.pixel_mm:g} mm. It learnt from "
        f"{count_of(card.patients, 'patient')} of {card.trained_on}."
    ]
    if card.synthetic and not cohort.synthetic:
        notes.insert(0, "It learnt from synthetic scans, so it does not hold for real ones.")
    if params.save_checkpoint:
        notes.append(f"Saved the checkpoint as {params.save_checkpoint}.")
    return notes


def provenance_of(checkpoint: Checkpoint) -> dict[str, Any]:
    return {"network": checkpoint.card.model_dump(mode="json", exclude={"seen", "decisions"})}


def stopping_note(trainings: Sequence[Trained], params: NetworkParams) -> str:
    best = ", ".join(str(own.best_epoch) for own in trainings)
    early = sum(own.epochs < params.epochs for own in trainings)
    note = f"Kept the epoch with the lowest validation loss, of at most {params.epochs}: {best}."
    stopped = "Training" if len(trainings) == 1 else count_of(early, "fold")
    return note + f" {stopped} stopped early." * (early > 0)


def history_table(trainings: Sequence[Trained]) -> pd.DataFrame:
    rows = [
        (fold, epoch, *losses, epoch == own.best_epoch)
        for fold, own in enumerate(trainings, 1)
        for epoch, losses in enumerate(zip(own.training_loss, own.validation_loss, strict=True), 1)
    ]
    table = pd.DataFrame(rows, columns=list(TRAINING_COLUMNS))
    return table if len(trainings) > 1 else table.drop(columns="fold")


def loss_figure(
    trainings: Sequence[Trained], params: NetworkParams, loss: str, *, running: bool = False
) -> Figure:
    """While it runs, the folds that have ended are thin."""
    marks: list[Mark] = []
    for own in trainings:
        is_last, epochs = own is trainings[-1], np.arange(1, own.epochs + 1)
        curves = {"Training": own.training_loss, "Validation": own.validation_loss}
        for series, (name, losses) in enumerate(curves.items()):
            style: Any = "thin" if running and not is_last else "solid"
            marks.append(Line(epochs, losses, style=style, series=series, name=name * is_last))
    kept = [(own.best_epoch, min(own.validation_loss)) for own in trainings]
    marks.append(Points(*np.transpose(kept), series=2, name="Kept"))
    title = "Loss in each epoch"
    if running:
        last = trainings[-1]
        title = f"Loss after epoch {last.epochs} of at most {params.epochs}"
        title += f", in fold {len(trainings)}" * (len(trainings) > 1)
        if params.save_checkpoint:
            title += f". Epoch {last.best_epoch} is saved as {params.save_checkpoint.name}"
    whole = {float(n): str(n) for n in range(1, params.epochs + 1)} if params.epochs < 12 else {}
    across = Axis("Epoch", limits=(0.5, params.epochs + 0.5), ticks=whole)
    return Figure("loss", title, [Panel(across, Axis(loss), marks)])
