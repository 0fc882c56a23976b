"""Which labels are hidden when a case opens."""

from kitsview.imaging.label_roles import body_labels
from kitsview.imaging.mask import Mask


class Hiding:
    """Goes by name, since an RTSTRUCT numbers its structures afresh for each patient."""

    def __init__(self) -> None:
        self._is_hidden: dict[str, bool] = {}
        self._at_first: frozenset[int] = frozenset()

    def remember(self, mask: Mask, hidden: frozenset[int]) -> None:
        """What the user has hidden or shown in the case that is being left."""
        for value in hidden ^ self._at_first:
            self._is_hidden[mask.labels[value].key] = value in hidden

    def hidden_in(self, mask: Mask) -> frozenset[int]:
        bodies = body_labels(mask)
        self._at_first = frozenset(
            value
            for value in {*mask.labels.labels, *mask.regions}
            if self._is_hidden.get(mask.labels[value].key, value in bodies)
        )
        return self._at_first
