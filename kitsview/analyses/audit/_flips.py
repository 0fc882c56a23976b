"""A model's calls, which inputs may change, and the search for each patient."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from kitsview.analyses.audit._subject import Sample
from kitsview.analyses.feature_choice import matching
from kitsview.analyses.modelling.model import Model
from kitsview.analyses.modelling.task import Input
from kitsview.analyses.modelling.values import in_words
from kitsview.analyses.wording import with_unit
from kitsview.cohort.tables.naming import words_of
from kitsview.core.errors import InputError
from kitsview.stats.explanation.counterfactual import Search, Space
from kitsview.stats.survival.risk_groups import risk_group_names

USUAL_PERCENTILE = 95
_MOST_EXAMPLES = 500
_SETTLED = re.compile(
    r"\b(age[ds]?|sex|gender|(fe)?male|race|ethnic\w*|birth\w*|height|histor\w+|prior|previous|"
    r"family|pack years|gene\w*|germline|side|laterality|site|cent(re|er)|scanner|year)\b"
)


def free_inputs(model: Model, fixed: Sequence[str], free: Sequence[str]) -> np.ndarray:
    names = [own.name for own in model.inputs]
    for pattern in (*fixed, *free):
        if not matching(pattern, names):
            remedy = f"Its first are: {', '.join(names[:12])}."
            raise InputError(f"The model has no input “{pattern}”.", remedy)
    held, let = ({n for own in given for n in matching(own, names)} for given in (fixed, free))
    return np.array(
        [
            own.block != "batch" and own.name not in held and (own.name in let or not _settled(own))
            for own in model.inputs
        ]
    )


def _settled(own: Input) -> bool:
    """Who the patient is, what has already happened to them, and how they were scanned."""
    is_history = own.column.kind == "boolean" and own.column.known == "before surgery"
    is_named = _SETTLED.search(" ".join(words_of(own.name)))
    return bool(is_history or is_named or own.column.role == "acquisition")


def space_of(model: Model, x: np.ndarray, free: np.ndarray) -> Space:
    if model.novelty is None:
        raise InputError(
            "The model does not say what its training data were like.", "Fit it again."
        )
    low, high = model.novelty.limits
    is_level = np.array([own.column.kind != "number" for own in model.inputs])
    spread = np.ma.masked_invalid(model.reference).std(axis=0).filled(0)
    scale = np.where(spread > 1e-9 * (high - low), spread, np.where(high > low, high - low, 1))
    is_whole = (np.nan_to_num(np.vstack([x, low, high])) % 1 == 0).all(axis=0)
    examples = x[:: 1 + len(x) // _MOST_EXAMPLES]
    return Space(low, high, scale, is_level, is_whole, free & (high > low), examples)


@dataclass(frozen=True)
class Flips:
    """A training patient, changed or not, goes through the folds that held them out."""

    model: Model
    sample: Sample
    space: Space
    threshold: float | None
    """In place of the model's own. A number always has one."""
    _found: dict[int, list[np.ndarray]] = field(default_factory=dict)

    def changes(self, row: int) -> list[np.ndarray]:
        if row not in self._found:
            self._found[row] = self.search(row).changes()
        return self._found[row]

    def search(self, row: int, plausible: bool = True) -> Search:
        start = self.sample.x[row]
        call = self.calls(row, start[None])[0]
        limit = max(USUAL_PERCENTILE, self.novelty(row, start[None])[0]) if plausible else np.inf

        def margin(rows: np.ndarray) -> np.ndarray:
            outputs = self.model.predict(rows, self.sample.folds[:, row])
            if self._is_multiclass:
                return np.delete(outputs, call, axis=1).max(axis=1) - outputs[:, call]
            edges, scores = [-np.inf, *self.cuts(row), np.inf], self.model.outcome.score(outputs)
            return np.maximum(edges[call] - scores, scores - edges[call + 1])

        return Search(self.space, start, margin, lambda rows: self.novelty(row, rows) <= limit)

    def cuts(self, row: int) -> np.ndarray:
        if self._is_multiclass:
            return np.empty(0)
        if self.threshold is not None:
            return np.array([self.threshold])
        return self.model.cuts(self.sample.folds[:, row])[0]

    def scores(self, row: int, rows: np.ndarray) -> np.ndarray:
        """Of several classes, the probability of the one that the patient was called."""
        outputs = self.model.predict(rows, self.sample.folds[:, row])
        if self._is_multiclass:
            return outputs[:, self.calls(row, self.sample.x[[row]])[0]]
        return self.model.outcome.score(outputs)

    def calls(self, row: int, rows: np.ndarray) -> np.ndarray:
        outputs = self.model.predict(rows, self.sample.folds[:, row])
        if self._is_multiclass:
            return outputs.argmax(axis=1)
        side = "left" if self.model.outcome.kind == "survival" else "right"
        return self.cuts(row).searchsorted(self.model.outcome.score(outputs), side)  # type: ignore[call-overload]

    def call(self, row: int, values: np.ndarray) -> str:
        outcome, call = self.model.outcome, self.calls(row, values[None])[0]
        if outcome.kind == "survival":
            return risk_group_names(len(self.cuts(row)) + 1)[call]
        if outcome.kind == "number":
            amount = with_unit(outcome.column.format(self.threshold), outcome.column)
            return f"{amount} or more" if call else f"Under {amount}"
        name = list(outcome.column.levels.values())[call]
        is_flag = outcome.column.kind != "category"
        return f"{outcome.column.label}: {name}" if is_flag else name

    def score_label(self, row: int) -> str:
        if self._is_multiclass:
            return f"Probability of {self.call(row, self.sample.x[row])}"
        return self.model.outcome.label

    def novelty(self, row: int, rows: np.ndarray) -> np.ndarray:
        novelty = self.model.novelty
        assert novelty
        return novelty.percentile(
            novelty.score(rows, np.full(len(rows), self.sample.folds[0, row]))
        )

    def moved(self, row: int, values: np.ndarray) -> np.ndarray:
        """The inputs that differ, the largest step first."""
        steps = self.space.steps(values, self.sample.x[row])
        return np.argsort(-steps, kind="stable")[: int((steps > 0).sum())]

    def in_words(self, row: int, values: np.ndarray) -> str:
        columns, start = [own.column for own in self.model.inputs], self.sample.x[row]
        moves = [
            f"{columns[n].label} from {in_words(columns[n], start[n])} to "
            f"{in_words(columns[n], values[n])}"
            for n in self.moved(row, values)
        ]
        return "; ".join(moves[:3]) + f"; and {len(moves) - 3} more" * (len(moves) > 3)

    @property
    def _is_multiclass(self) -> bool:
        return self.model.outcome.kind == "classes" and len(self.model.outcome.column.levels) > 2
