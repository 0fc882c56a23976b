"""What a running analysis has to show so far."""

from PySide6.QtWidgets import QWidget

from kitsview.core.figures import Figure
from kitsview.gui.plots.figure_view import FigureView
from kitsview.gui.widgets import column, label


class InterimView(QWidget):
    def __init__(self, figure: Figure) -> None:
        super().__init__()
        self.figure, self.view = figure, FigureView(figure)
        self.title = label(figure.title, "heading", wrap=True)
        layout = column(self.title, self.view)
        layout.setStretch(1, 1)
        self.setLayout(layout)

    def show_figure(self, figure: Figure) -> None:
        self.figure = figure
        self.title.setText(figure.title)
        self.view.show_figure(figure)
