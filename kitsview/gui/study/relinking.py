"""Asks where a study's cohort is now."""

from functools import partial
from pathlib import PureWindowsPath

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QWidget

from kitsview.gui import file_choosers
from kitsview.gui.data.dialog import Dialog, PathField
from kitsview.gui.widgets import button, label, row
from kitsview.gui.workspace import Workspace
from kitsview.study.study import Study


class RelinkDialog(Dialog):
    def __init__(self, parent: QWidget, workspace: Workspace, study: Study) -> None:
        super().__init__(parent, workspace, "Relink", "Relink")
        self._study = study
        self.place = PathField(
            lambda: file_choosers.choose_folder(self, "The cohort’s folder"),
            "The cohort’s folder, table or image",
        )
        self.place.setAccessibleName("Where the cohort is now")
        self.subject = QComboBox()
        self.subject.setAccessibleName("What has moved")
        self.subject.addItem("Its cohort")
        self.subject.hide()
        hint = "Where is it now? History will mark each step whose data differ there."
        self.lay_out(
            label(f"The study was made on {study.source}.", wrap=True),
            self.subject,
            row(self.place, button("A file…", self._choose_file)),
            label(hint, "muted", wrap=True),
        )
        self.go.setEnabled(False)
        self.place.changed.connect(lambda: self.go.setEnabled(self.place.path is not None))
        workspace.cohort_opened.connect(self.reject)
        self.start("files", "", lambda _: study.named_files(), self._offer)

    def act(self) -> None:
        study, path = self._study, self.place.path
        assert path
        relink = partial(study.relink, str(path), of=self.subject.currentData())
        self.start("relink", "Relinking", relink, self._reopen)

    def _offer(self, paths: list[str]) -> None:
        for place, path in enumerate(paths, 1):
            self.subject.addItem(f"{PureWindowsPath(path).name}, which a step names", path)
            self.subject.setItemData(place, path, Qt.ItemDataRole.ToolTipRole)
        self.subject.setVisible(bool(paths))

    def _choose_file(self) -> None:
        if path := file_choosers.choose_file(self, "The cohort’s table or image"):
            self.place.set_path(path)

    def _reopen(self, cohort: object) -> None:
        self.workspace.open(self._study.path)
        self.accept()
