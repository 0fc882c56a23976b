"""Which panels stay low, and which legends stand apart, alike on screen and in a file."""

from kitsview.core.figures import Figure, HeatMap, Mark, Panel

_FEW_ROWS = 8


def is_short_forest(panel: Panel) -> bool:
    """A few named rows with words beside them, which a tall panel would only spread apart."""
    return bool(panel.margin) and 0 < len(panel.y.ticks) <= _FEW_ROWS and not _has_cells(panel)


def legend_apart(figure: Figure) -> tuple[str, dict[str, Mark]]:
    """The heading and entries of a legend that would repeat in each panel, or cover a heat map."""
    keyed = [panel for panel in figure.panels if any(mark.name for mark in panel.marks)]
    headings = {panel.legend for panel in keyed}
    if len(headings) != 1 or "" in headings or not (len(keyed) > 1 or _has_cells(keyed[0])):
        return "", {}
    return keyed[0].legend, {m.name: m for panel in keyed for m in panel.marks if m.name}


def _has_cells(panel: Panel) -> bool:
    return any(isinstance(mark, HeatMap) for mark in panel.marks)
