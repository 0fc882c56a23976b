"""Saves a model, and opens one only once all its parts are seen to fit together."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from kitsview.analyses.modelling.model import Model
from kitsview.analyses.modelling.model_file import read_document, write_document
from kitsview.core.errors import InputError, reading
from kitsview.stats.learning.held_out import MARGIN_LEVELS


def save_model(model: Model, path: Path) -> list[str]:
    """Returns what the user should know of the file."""
    write_document(replace(model, source=""), path)
    notes = [f"Saved “{model.title}” as {path}."]
    if model.holds_rows:
        notes.append(
            "This kind of model consists of its training rows, so the file holds patients’ "
            "values, without their ids. Share it only as you would the table."
        )
    return notes


def refuse_replacing_another_file(path: Path) -> None:
    """Only a model may give way to a model."""
    import zipfile

    with reading(path):
        if not path.exists() or (path.is_file() and not path.stat().st_size):
            return
        if zipfile.is_zipfile(path) and zipfile.Path(path, "model.json").exists():
            return
    raise InputError("It exists, and is not a saved model.", "Choose a new name.", path)


def load_model(path: Path) -> Model:
    with reading(path):
        path.open("rb").close()
        try:
            model = read_document(path)
            _check(model)
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                "It is not a saved model, or it is damaged.",
                "Choose a file that “Save model” wrote, or copy it again.",
            ) from error
    return replace(model, source=str(path))


def _check(model: Model) -> None:
    """Every pipeline predicts the reference rows. A learner checks its indices as it does so."""
    pipelines, register, x = model.pipelines, model.register, model.reference
    outcome = model.outcome
    outputs = {"classes": len(outcome.column.levels), "number": 1}.get(outcome.kind)
    margins = {"classes": (outputs, len(MARGIN_LEVELS)), "number": MARGIN_LEVELS.shape}
    _require(isinstance(model, Model) and x.shape[1] == len(model.inputs) and len(x) > 0)
    for pipeline in (*pipelines, model.baseline):
        with np.errstate(all="ignore"):
            predictions = pipeline.predict(x)
        _require(all(part.preparation.sources.max() < x.shape[1] for part in pipeline.parts))
        _require(predictions.shape == (len(x), outputs or len(outcome.times)))
        _require(np.isfinite(outcome.score(predictions)).all())
        _require(pipeline.margins.shape == margins.get(outcome.kind, (0,)))
        _require(pipeline.cuts.shape == (len(pipelines.final.cuts),))
    sizes = np.array([[len(repeat)] for repeat in pipelines.by_fold])
    _require(register.folds.shape == (len(sizes), *register.digests.shape) and register.folds.size)
    _require(((register.folds >= 0) & (register.folds < sizes)).all())
    if model.novelty:
        model.novelty.score(x, np.full(len(x), register.folds[0].max()))


def _require(condition: object) -> None:
    if not condition:
        raise ValueError("The model's parts do not fit together.")
