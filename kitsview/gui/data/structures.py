"""Asks which of the masks' structures are kidney, tumour or cyst."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QGridLayout, QWidget

from kitsview.cohort.cohort import Cohort
from kitsview.cohort.structures import Structure, name_structures, structures_in
from kitsview.core.columns import format_number
from kitsview.gui.data.dialog import Dialog
from kitsview.gui.widgets import column, combo, fill_combo, holding, label, scrolling
from kitsview.gui.workspace import Workspace
from kitsview.imaging.labels import Label
from kitsview.imaging.structures import LEFT_OUT

_PURPOSE = (
    "Cohort columns, radiomics and models look for a kidney and a tumour. Structures of one kind "
    "are joined, and the kidney then excludes its masses. No file is changed."
)
_CHOICES = (
    *(("Kidney", "kidney"), ("Tumour", "tumor"), ("Cyst", "cyst")),
    *(("Leave it out", LEFT_OUT), ("Keep it as it is", "")),
)


class StructuresDialog(Dialog):
    def __init__(self, parent: QWidget, workspace: Workspace) -> None:
        super().__init__(parent, workspace, "Name the structures", "Apply")
        assert workspace.cohort is not None
        self._cohort, self._grid = workspace.cohort, QGridLayout()
        self._grid.setHorizontalSpacing(18)
        self.kinds: dict[str, QComboBox] = {}
        self.state = label("Reading the masks…", "muted", wrap=True)
        table = scrolling(holding(column(self._grid, None)))
        table.setMinimumHeight(280)
        self.lay_out(label(_PURPOSE, wrap=True), table, self.state, letters=64)
        self.go.setEnabled(False)
        workspace.cohort_opened.connect(self.reject)
        self.start("names", "Reading the masks", partial(structures_in, self._cohort), self._list)

    def act(self) -> None:
        """A job of the window's, since once the choice is saved the cohort must follow it."""
        workspace, cohort = self.workspace, self.workspace.cohort
        assert cohort is not None
        kinds = {name: box.currentData() for name, box in self.kinds.items() if box.currentData()}

        def done(named: Cohort) -> None:
            if workspace.is_open(named):
                workspace.update_cases(list(named), remeasure=True)

        work = partial(name_structures, cohort, kinds)
        workspace.jobs.start("structures", "Naming the structures", work, done)
        self.accept()

    def _list(self, structures: list[Structure]) -> None:
        saved = next(iter(self._cohort)).structures
        rows: list[tuple[QWidget, ...]] = [
            tuple(label(title, "muted") for title in ("Name", "Cases", "Median (cm³)", "It is"))
        ]
        for own in structures:
            box = self.kinds[own.name] = combo(characters=14)
            box.setAccessibleName(own.name)
            kind = own.guess if saved is None else saved.get(Label(own.name).key)
            fill_combo(box, _CHOICES, kind or "")
            texts = Label(own.name).title, f"{own.cases:,}", format_number(own.median_cm3, 1)
            rows.append((*map(label, texts), box))
        for line, cells in enumerate(rows):
            for place, cell in enumerate(cells):
                side = Qt.AlignmentFlag.AlignRight if place in (1, 2) else Qt.AlignmentFlag(0)
                self._grid.addWidget(cell, line, place, side)
        self._grid.setColumnStretch(0, 1)
        remarks = ["These are guesses from the names and types: check each."] * (saved is None)
        if any(case.is_corrected for case in self._cohort):
            remarks.append("A saved correction is set aside if this changes its source mask.")
        self.state.setText(" ".join(remarks) if structures else "The masks hold no structure.")
        self.go.setEnabled(bool(structures))
