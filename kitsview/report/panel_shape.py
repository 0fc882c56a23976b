"""Which panels stay low, alike on screen and in a file."""

from kitsview.core.figures import HeatMap, Panel

_FEW_ROWS = 8


def is_short_forest(panel: Panel) -> bool:
    """A few named rows with words beside them, which a tall panel would only spread apart."""
    has_cells = any(isinstance(mark, HeatMap) for mark in panel.marks)
    return bool(panel.margin) and 0 < len(panel.y.ticks) <= _FEW_ROWS and not has_cells
