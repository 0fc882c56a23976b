"""A result's figures, one at a time, coloured by any column and linked to the selection."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QWidget

from kitsview.analyses.colouring import coloured_by, has_patients
from kitsview.core.context import Context
from kitsview.core.figures import Figure
from kitsview.gui.file_choosers import choose_output
from kitsview.gui.plots.figure_view import FigureView
from kitsview.gui.plots.plot import legend_lines
from kitsview.gui.widgets import Notice, button, column, combo, fill_combo, label, row, tip
from kitsview.gui.workspace import Workspace
from kitsview.report.export import write_figures
from kitsview.report.panel_shape import legend_apart

_FORMATS = {"PNG": ".png", "SVG": ".svg", "PDF": ".pdf"}
_HOW = (
    "Click a patient to open them. Drag a lasso to select; with Shift it adds. "
    "The wheel zooms, the middle button pans, and a double click resets."
)


class FigurePanel(QWidget):
    case_chosen = Signal()
    parameter_set = Signal(str, float)
    chosen = Signal(str)
    """The name of the figure that the user picked from the list."""

    def __init__(self, figures: Sequence[Figure], workspace: Workspace, parent: QWidget) -> None:
        super().__init__(parent)
        self._figures, self._workspace, self._lane = figures, workspace, f"colouring {id(self)}"
        self.figure, self.view = figures[0], FigureView(figures[0], self)
        self.choice = combo(((figure.title, n) for n, figure in enumerate(figures)), 10, self)
        self.choice.setAccessibleName("Figure")
        self.choice.setToolTip(tip(_HOW))
        self.color = combo((), 10, self)
        self.color.setAccessibleName("Colour by")
        self._notice = Notice()
        save = button("Save…", self._ask_where_to_save, "Save this figure as PNG, SVG or PDF")
        bar = row(self.choice, self.color, save)
        bar.setStretch(0, 1)
        self._full_title = label(role="muted", wrap=True)
        self.legend = label(wrap=True)
        self.legend.setTextFormat(Qt.TextFormat.RichText)
        self._none = label("This row has no figure.", role="muted")
        self._none.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._column = column(
            bar, self._full_title, self._notice, self.view, self._none, self.legend
        )
        self._column.setSpacing(2)
        self.setLayout(self._column)
        self.choice.activated.connect(self._choose)
        self.choice.activated.connect(self._tell_choice)
        self.color.activated.connect(self._choose)
        workspace.picks.changed.connect(self._show_selection)
        workspace.case_requested.connect(self._show_selection)
        workspace.columns_changed.connect(self._list_columns)
        self._list_columns()
        self._column.setStretchFactor(self.view, 1)
        self._column.setStretchFactor(self._none, 1)
        self.view.case_clicked.connect(workspace.open_case)
        self.view.case_clicked.connect(self.case_chosen)
        self.view.cases_picked.connect(workspace.picks.choose)
        self.view.parameter_set.connect(self.parameter_set)
        self._dress()

    def show_figures(self, figures: Sequence[Figure]) -> None:
        """Take their successors, and stay on the one of the same name."""
        chosen, self._figures = self._figures[self.choice.currentData()], figures
        place = next((n for n, figure in enumerate(figures) if figure.name == chosen.name), 0)
        fill_combo(self.choice, ((figure.title, n) for n, figure in enumerate(figures)), place)
        if figures[place] is not chosen:
            self._choose()

    def show_named(self, name: str) -> None:
        """With no such figure, none shows: the last would pass for it."""
        place = next((n for n, own in enumerate(self._figures) if own.name == name), None)
        if place is None:
            self.stop()
            self._cover(True)
        elif place != self.choice.currentIndex() or self.view.isHidden():
            self.choice.setCurrentIndex(place)
            self._choose()

    def save(self, path: Path) -> None:
        workspace, figure = self._workspace, self.figure
        inputs = [] if workspace.cohort is None else [workspace.cohort]

        def write(context: Context) -> str:
            return f"Saved {write_figures([figure], path, inputs)[0]}"

        workspace.jobs.start(
            "figure", "Saving the figure", write, workspace.news.emit, interrupt=False
        )

    def look_like(self, other: "FigurePanel") -> None:
        """Show the figure and the colours that the user chose there."""
        self.choice.setCurrentIndex(other.choice.currentIndex())
        self.color.setCurrentIndex(max(self.color.findData(other.color.currentData()), 0))
        if self.choice.currentIndex() or self.color.currentIndex():
            self._choose()

    def stop(self) -> None:
        """Before it is deleted, so that no result arrives afterwards."""
        self._workspace.jobs.drop(self._lane)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._show_title()

    def _show_title(self) -> None:
        """In full, where the list has no room for it."""
        needed = self.fontMetrics().horizontalAdvance(self.figure.title) + 30
        self._full_title.setText(self.figure.title)
        self._full_title.setVisible(needed > self.choice.width() and not self.view.isHidden())

    def _list_columns(self) -> None:
        if (cohort := self._workspace.cohort) is not None:
            names = cohort.known_table().columns.drop(cohort.id_column)
            options = [(cohort.column(name).title, name) for name in names]
            fill_combo(self.color, [("Colour by…", None), *options], self.color.currentData())

    def _choose(self) -> None:
        figure, name = self._figures[self.choice.currentData()], self.color.currentData()
        self.stop()
        self._notice.clear()
        if not name or not has_patients(figure):
            self._show(figure)
            return
        cohort = self._workspace.cohort
        assert cohort is not None
        work = partial(coloured_by, figure, cohort, name)
        self._workspace.jobs.start(
            self._lane, "Colouring", work, self._show, failed=partial(self._fail, figure)
        )

    def _tell_choice(self) -> None:
        self.chosen.emit(self._figures[self.choice.currentData()].name)

    def _fail(self, figure: Figure, error: Exception) -> None:
        self.color.setCurrentIndex(0)
        self._show(figure)
        self._notice.show_error(error)

    def _show(self, figure: Figure) -> None:
        self.figure = figure
        self.view.show_figure(figure)
        self._dress()

    def _dress(self) -> None:
        self.legend.setText(" &nbsp; ".join(legend_lines(*legend_apart(self.figure))))
        self._cover(False)
        self._show_selection()

    def _cover(self, covered: bool) -> None:
        self._none.setVisible(covered)
        self.view.setHidden(covered)
        self.legend.setVisible(bool(self.legend.text()) and not covered)
        self.color.setEnabled(has_patients(self.figure) and not covered)
        self._show_title()

    def _show_selection(self) -> None:
        self.view.show_selection(self._workspace.picks.cases, self._workspace.requested_id)

    def _ask_where_to_save(self) -> None:
        if path := choose_output(self, "Save the figure", self.figure.name, _FORMATS):
            self.save(path)
