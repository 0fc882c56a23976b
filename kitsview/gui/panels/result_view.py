"""One result: what was found, its figures with its tables beside them, and its notes."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QSplitter, QTabWidget, QWidget

from kitsview.core.columns import describe
from kitsview.core.result import Result
from kitsview.gui.panels.table_view import TableView
from kitsview.gui.plots.figure_view import FigureView
from kitsview.gui.widgets import column, holding, label, scrolling


class ResultView(QWidget):
    case_clicked = Signal(str)

    def __init__(self, result: Result) -> None:
        super().__init__()
        self.summary = label(result.summary, "heading", wrap=True)
        self.notes = label("\n".join(f"• {note}" for note in result.notes), "muted", wrap=True)
        self.figures = [FigureView(figure) for figure in result.figures]
        self.tables: dict[str, TableView] = {}
        table_tabs, figure_tabs = QTabWidget(), QTabWidget(tabBarAutoHide=True)
        for name, table in result.tables.items():
            if len(table):
                view = self.tables[name] = TableView()
                view.show_table(table, [describe(result.columns, field) for field in table.columns])
                view.case_activated.connect(self.case_clicked)
                table_tabs.addTab(view, name.replace("_", " ").capitalize())
        for figure, plot in zip(result.figures, self.figures, strict=True):
            plot.case_clicked.connect(self.case_clicked)
            figure_tabs.addTab(plot, figure.title.replace("&", "&&"))

        beside = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        beside.addWidget(table_tabs)
        if result.notes:
            beside.addWidget(scrolling(holding(column(self.notes, None))))
            beside.setSizes([600, 400] if self.figures else [800, 200])
        body = QSplitter(childrenCollapsible=False)
        for part in (figure_tabs, beside) if self.figures else (beside,):
            body.addWidget(part)
        body.setSizes([6000, 4000])
        layout = column(self.summary, body)
        layout.setStretch(1, 1)
        self.setLayout(layout)

    def mark_case(self, case_id: str | None) -> None:
        for figure in self.figures:
            figure.mark_case(case_id)
