"""Dropping, importing and downloading, in the real window."""

import os

import numpy as np
import pytest
from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QColor, QDragEnterEvent, QDropEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QColorDialog

import kitsview
from kitsview.cohort.download import download, plan_download
from kitsview.cohort.filters import Range, Step
from kitsview.gui import file_choosers
from kitsview.gui.data.case_files import CaseFiles
from kitsview.gui.data.choices import ChoiceDialog
from kitsview.gui.data.downloading import DownloadDialog
from kitsview.gui.data.importing import ImportDialog
from kitsview.gui.data.joining import JoinDialog
from tests.cohort.download_server import Fault, mirror  # noqa: F401
from tests.gui.driver import LEFT, PLAIN
from tests.imaging.formats.samples import write_series
from tests.masks import cube, save

CT = np.random.default_rng(0).normal(0, 200, (10, 10, 10)).astype("int16")


def shown(app, kind):
    (found,) = [own for own in app.window.findChildren(kind) if own.isVisible()]
    return found


def type_into(app, field, text):
    field.clear()
    QTest.keyClicks(field, text)
    app.settle()


def drop(app, path):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(path))])
    offered = Qt.DropAction.MoveAction | Qt.DropAction.CopyAction
    QApplication.sendEvent(app.window, QDragEnterEvent(QPointF(9, 9), offered, data, LEFT, PLAIN))
    event = QDropEvent(QPointF(9, 9), offered, data, LEFT, Qt.KeyboardModifier.ShiftModifier)
    QApplication.sendEvent(app.window, event)
    app.settle()
    assert event.dropAction() == Qt.DropAction.CopyAction


def choose(app, position):
    dialog = shown(app, ChoiceDialog)
    assert not dialog.go.isEnabled()
    assert not app.viewer.notice.isVisible()
    dialog.options.setCurrentRow(position)
    app.click(dialog.go)


def test_a_dropped_table_opens_or_joins(app, tmp_path):
    table = tmp_path / "ages.csv"
    table.write_text("case_id,age\nct,61\n")
    drop(app, table)
    assert app.workspace.cohort.name == "ages"
    drop(app, save(tmp_path / "ct.nii.gz", CT))
    assert app.workspace.loaded.image is not None
    drop(app, table)
    app.click(shown(app, JoinDialog).go)
    assert list(app.workspace.cohort.record["age"]) == [61]
    assert list(app.workspace.cohort.cases) == ["ct"]


def test_doubts_are_asked_once(app, tmp_path):
    path = tmp_path / "visits.csv"
    path.write_bytes("id,seen,town\nP1,01/02/2024,Köln\nP2,03/04/2024,Bonn\n".encode("cp1252"))
    app.open(path)
    choose(app, 0)
    assert "1 February" in shown(app, ChoiceDialog).options.item(0).text()
    choose(app, 0)
    for record in (app.workspace.cohort.record, kitsview.open_cohort(path).record):
        assert (record["seen"][0].month, record["town"][0]) == (2, "Köln")


def test_one_of_several_series_is_chosen(app, tmp_path):
    for number, heights in ((1, [0, 2, 4]), (2, [0, 1, 2, 3, 4])):
        values = {"SeriesInstanceUID": f"1.2.{number}", "SeriesNumber": number}
        write_series(tmp_path / "study", heights, f"s{number}-", **values)
    app.open(tmp_path / "study")
    choose(app, 1)
    assert app.workspace.loaded.image.array.shape[2] == 5
    assert len(app.workspace.loaded.case.images) == 2
    assert not app.window.findChild(CaseFiles).isVisible()
    app.open(tmp_path / "study")
    assert app.workspace.loaded.image.array.shape[2] == 5


def test_masks_are_added_and_the_first_stays_the_measured_one(app, tmp_path, monkeypatch):
    app.open(save(tmp_path / "ct.nii.gz", CT))
    for name, array in (("a.nii.gz", cube()), ("b.nii.gz", np.ones_like(cube()))):
        path = save(tmp_path / "elsewhere" / name, array)
        monkeypatch.setattr(file_choosers, "choose_file", lambda *_, path=path: path)
        app.command("Add a mask to this case…")
        assert app.workspace.loaded.image is not None
        assert app.workspace.loaded.mask.region(1).voxels == array.sum()
        assert list(app.workspace.cohort.table["label_1_voxels"]) == [64]


def test_an_unknown_layout_is_imported(app, tmp_path):
    folder = tmp_path / "export"
    for case in ("007", "012", "031"):
        save(folder / "scans" / f"{case}_ct.nii.gz", CT)
        save(folder / "drawn" / f"{case}_roi.nii.gz", cube() * (5 if case == "031" else 1))
    save(folder / "drawn" / "old.nii.gz", cube())
    (record := tmp_path / "ages.csv").write_text("mrn,age\n007,61\n031,48\n099,70\n")
    app.open(folder)
    dialog = shown(app, ImportDialog)
    assert list(dialog.matches.source.table["case_id"]) == ["007", "012", "031"]
    assert dialog.unmatched.toPlainText() == "drawn/old.nii.gz"

    pattern = dialog.patterns.rows[0][2]
    suggested = pattern.text()
    pattern.setText("*/{case}_*.nii.gz")
    app.settle()
    assert "007" in dialog.duplicated.toPlainText()
    assert not dialog.go.isEnabled()
    pattern.setText(suggested)
    dialog.record.file.set_path(record)
    app.settle()
    assert "Only in the table (1): 099" in dialog.joined.toPlainText()
    assert list(dialog.labels.names) == [1, 5]
    type_into(app, dialog.labels.names[5], "tumour")
    dialog.labels.pickers[5].click()
    colours = dialog.findChild(QColorDialog)
    colours.setCurrentColor(QColor("#123456"))
    colours.accept()
    dialog.manifest.set_path(record)
    app.click(dialog.go)
    assert "It is an input" in dialog.notice.message.text()
    dialog.manifest.set_path(folder / "manifest.csv")
    app.click(dialog.go)

    assert app.workspace.loaded.case.id == "007"
    cohort = kitsview.open_cohort(folder)
    assert cohort["031"].read_mask().labels[5].color == "#123456"
    assert cohort.table.set_index("case_id").loc["031", ["age", "tumor_voxels"]].tolist() == [
        48,
        64,
    ]


def test_a_download_waits_for_the_click_and_resumes(app, tmp_path, mirror):  # noqa: F811
    app.command("Download KiTS…")
    dialog = shown(app, DownloadDialog)
    dialog.folder.set_path(tmp_path / "kits")
    dialog.scope.setCurrentIndex(1)
    type_into(app, dialog.cases, "999")
    assert "has no case" in dialog.notice.message.text()
    type_into(app, dialog.cases, "3-4")
    assert "CC BY-NC-SA" in dialog.plan.text()
    assert "181.6 MB" in dialog.plan.text()
    assert not mirror.requests

    stalled = "/images/case_00004.nii.gz"
    mirror.faults[stalled].append(Fault(stall_after=20_000))
    QTest.mouseClick(dialog.go, LEFT)
    partial = tmp_path / "kits" / "case_00004" / ".imaging.nii.gz.part"
    app.qtbot.waitUntil(lambda: partial.exists() and bool(dialog.status.text()), timeout=20_000)
    app.click(dialog.dismiss)
    assert dialog.go.text() == "Resume"
    app.click(dialog.go)
    assert "Range" in mirror.requests_for(stalled)[-1].headers
    assert list(app.workspace.cohort.cases) == ["case_00003", "case_00004"]
    assert app.workspace.loaded.image is not None


@pytest.fixture
def masks_only(tmp_path, mirror):  # noqa: F811
    download(plan_download("kits19", tmp_path / "kits", "0-2"))
    mirror.requests.clear()
    return tmp_path / "kits"


def test_a_missing_ct_is_offered(app, masks_only, mirror):  # noqa: F811
    app.open(masks_only)
    app.window.cohort.browser.set_steps([Step(Range("age_at_nephrectomy", low=41))])
    app.workspace.open_case("case_00002")
    app.settle()
    offer = shown(app, CaseFiles)
    assert not mirror.requests
    mirror.faults["/images/case_00002.nii.gz"].append(Fault(404))
    app.click(offer.link)
    assert "404" in app.viewer.notice.message.text()
    app.click(offer.link)
    assert app.workspace.loaded.case.id == "case_00002"
    assert app.workspace.loaded.image is not None
    assert not offer.isVisible()
    assert app.workspace.case_order == ["case_00001", "case_00002"]


def test_a_ct_that_arrives_disturbs_neither_edits_nor_results(app, masks_only):
    app.open(masks_only)
    app.command("Brush")
    app.drag(app.axial, QPoint(60, 60), app.axial.rect().center())
    edited = app.workspace.loaded.mask.region(1).voxels
    assert edited != app.workspace.loaded.original.region(1).voxels
    app.window.open_analysis("measure")
    app.settle()
    result = app.window.results.result
    assert result is not None
    app.click(shown(app, CaseFiles).link)
    assert app.workspace.loaded.image is not None
    assert app.workspace.loaded.mask.region(1).voxels == edited
    assert app.window.results.result is result
    assert app.window.layouts.preset == "analyse"


def test_an_added_mask_and_its_edits_are_there_after_a_restart(app, tmp_path, monkeypatch):
    image, mask = save(tmp_path / "ct.nii.gz", CT), save(tmp_path / "far" / "a.nii.gz", cube())
    monkeypatch.setattr(file_choosers, "choose_file", lambda *_: mask)
    app.open(image)
    app.command("Add a mask to this case…")
    app.command("Eraser")
    app.click(app.axial, app.axial.to_screen(app.scene.cursor))
    edited = app.workspace.loaded.mask.region(1).voxels
    assert edited < 64
    app.restart()
    app.open(image)
    assert app.workspace.loaded.mask.region(1).voxels == edited
    app.command("Remove the added mask")
    assert app.workspace.loaded.mask is None
    app.open(image)
    assert app.workspace.loaded.mask is None
    assert mask.exists()


def test_a_read_only_folder_is_offered_another(app, masks_only, mirror, monkeypatch):  # noqa: F811
    monkeypatch.setattr(os, "access", lambda path, mode, **_: mode != os.W_OK)
    app.open(masks_only)
    offer = shown(app, CaseFiles)
    assert "read-only" in offer.message.text()
    app.click(offer.link)
    assert "KiTS19, 1 case" in shown(app, DownloadDialog).plan.text()
    assert not mirror.requests
