import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

import kitsview
from kitsview.gui.lesions.panel import LesionsPanel
from kitsview.gui.review import thumbnail_store
from kitsview.gui.review.gallery import GalleryPanel
from kitsview.gui.review.mark_bar import MarkBar
from kitsview.gui.review.marking import Marking
from kitsview.gui.review.thumbnail_store import ThumbnailStore
from kitsview.gui.theme import THEMES
from kitsview.imaging.region import Region
from tests.gui.driver import pixels
from tests.masks import KITS_AFFINE, save

Key = Qt.Key


def kidney_and_tumour():
    """In KiTS's axes. The kidney lies behind the tumour and to the patient's right of it."""
    mask = np.zeros((12, 160, 160), np.uint8)
    mask[2:9, 80:120, 30:80] = 1
    mask[4:7, 70:90, 70:90], mask[5, 65:95, 65:95] = 2, 2
    return mask


def open_cases(app, folder, count=4):
    for number in range(count):
        case, mask = folder / "data" / f"case_{number:05}", kidney_and_tumour()
        save(case / "segmentation.nii.gz", mask, KITS_AFFINE)
        if number == 1:
            save(case / "imaging.nii.gz", np.where(mask == 1, 900, -900).astype("i2"), KITS_AFFINE)
    app.open(folder / "data")
    return folder / "data"


def marks(folder):
    table = kitsview.open_cohort(folder).record
    return table["review"].tolist(), table["review_comment"].tolist()


def reveal(app, title, kind):
    app.window.layouts.reveal(title)
    app.settle()
    app.settle()
    return app.window.findChild(kind)


def tile(gallery, row):
    area = gallery.tiles.picture_area(gallery.cases.visualItemRect(gallery.cases.item(row)))
    return pixels(gallery.cases.viewport())[area.top() : area.bottom(), area.left() : area.right()]


def test_keys_mark_move_on_and_make_columns(app, tmp_path):
    folder, bar = open_cases(app, tmp_path), app.window.findChild(MarkBar)
    app.key(Key.Key_Y)
    app.key(Key.Key_C)
    QTest.keyClicks(bar.comment, "you jump")
    app.key(Key.Key_Return)
    for key in (Key.Key_U, Key.Key_J, Key.Key_J):
        app.key(key)
    verdicts = ["accepted", "flagged", "rejected", "rejected"]
    assert marks(folder) == (verdicts, [None, "you jump", None, None])
    assert app.workspace.cohort.record["review"].tolist() == verdicts
    app.key(Key.Key_U, Qt.KeyboardModifier.ShiftModifier)
    assert bar.progress.text() == "3 of 4 reviewed"
    app.click(bar.buttons["flagged"])
    assert marks(folder)[0][3] == "flagged"


def test_a_case_that_is_still_loading_cannot_be_marked(app, tmp_path):
    folder = open_cases(app, tmp_path)
    app.key(Key.Key_Y)
    app.workspace.open_case("case_00003")
    app.key(Key.Key_J)
    assert marks(folder)[0] == ["accepted", "unreviewed", "unreviewed", "unreviewed"]


def test_an_unfinished_comment_goes_to_its_own_case_even_on_quitting(app, tmp_path):
    folder, bar = open_cases(app, tmp_path), app.window.findChild(MarkBar)
    QTest.keyClicks(bar.comment, "first")
    app.command("Next case")
    QTest.keyClicks(bar.comment, "second")
    app.restart()
    assert marks(folder)[1] == ["first", "second", None, None]


def test_a_failure_to_save_is_shown_and_the_mark_is_kept_for_a_retry(app, tmp_path):
    folder, bar = open_cases(app, tmp_path), app.window.findChild(MarkBar)
    obstacle = app.workspace.cohort.store.where("additions")
    obstacle.mkdir(parents=True)
    app.key(Key.Key_Y)
    assert bar.retry.isVisible()
    assert not app.window.close()
    assert "Not saved yet: 1 mark" in app.viewer.notice.message.text()
    obstacle.rmdir()
    app.click(bar.retry)
    assert marks(folder)[0][0] == "accepted"
    assert not bar.retry.isVisible()


def test_marks_that_were_not_saved_are_tried_again_and_hold_up_no_others(app, tmp_path):
    folder, marking = open_cases(app, tmp_path / "one"), app.window.findChild(Marking)
    marking.retrying.setInterval(20)
    obstacle = app.workspace.cohort.store.where("additions")
    obstacle.mkdir(parents=True)
    app.key(Key.Key_Y)
    other = open_cases(app, tmp_path / "other")
    app.key(Key.Key_Y)
    app.qtbot.waitUntil(lambda: not marking.book.unsaved)
    assert marks(other)[0][0] == "accepted"
    marking.save()
    app.qtbot.waitUntil(lambda: "Not saved yet: 1 mark" in app.viewer.notice.message.text())
    obstacle.rmdir()
    app.qtbot.waitUntil(lambda: not marking.failure)
    assert marks(folder)[0][0] == "accepted"
    assert app.viewer.notice.isHidden()
    assert not marking.retrying.isActive()


def test_the_gallery_is_radiological_to_scale_and_in_the_tables_order(app, tmp_path):
    open_cases(app, tmp_path)
    app.workspace.select(np.array([3, 1]))
    gallery = reveal(app, "Gallery", GalleryPanel)
    side = gallery.tiles.side
    red, _, blue = np.moveaxis(tile(gallery, 0), -1, 0)
    tumour = np.argwhere(red > blue + 60)
    assert np.ptp(tumour, axis=0) / side * 120 == pytest.approx((24, 24), abs=2)
    assert tumour.mean(axis=0) == pytest.approx((side / 2, side / 2), abs=2)
    bright = np.argwhere((tile(gallery, 1)[: side - 20] > 250).all(axis=2))
    assert (bright.mean(axis=0) - side / 2) / side * 120 == pytest.approx((17, -21), abs=3)
    app.click(
        gallery.cases.viewport(), gallery.cases.visualItemRect(gallery.cases.item(1)).center()
    )
    assert app.workspace.loaded.case.id == "case_00001"


def test_thumbnails_are_lazy_bounded_and_follow_the_files(app, tmp_path, monkeypatch):
    monkeypatch.setattr(thumbnail_store, "KEPT", 20)
    folder, store = open_cases(app, tmp_path, 40), app.window.findChild(ThumbnailStore)
    assert 2 < len(store.entries) < 15
    (folder / "case_00002" / "segmentation.nii.gz").write_text("broken")
    app.key(Key.Key_N)
    assert "case_00002" in store.entries["case_00002"].problem
    cases = app.window.cases.cases
    for row in range(0, 40, 4):
        cases.scrollToItem(cases.item(row))
        app.settle()
    assert len(store.entries) == 20
    assert store.entries["case_00036"].thumbnail


@pytest.mark.parametrize(
    ("theme", "color", "legible"),
    [
        # Of each hue, the nearest step at WCAG's 3:1. Grey 0x94 is its limit on white.
        ("light", "#ffff00", "#999900"),
        ("light", "#00ffff", "#00a3a3"),
        ("light", "#ffffff", "#949494"),
        ("light", "#0000ff", "#0000ff"),
        ("dark", "#ffff00", "#ffff00"),
    ],
)
def test_a_line_in_a_structure_s_colour_shows_on_the_theme(theme, color, legible):
    assert THEMES[theme].legible(color).name() == legible


def test_the_lesion_list_jumps_and_follows_edits(app, tmp_path):
    mask = kidney_and_tumour()
    mask[10, 10:13, 150:153] = 1
    app.open_arrays(tmp_path, np.full(mask.shape, 55, "i2"), mask, KITS_AFFINE)
    assert not app.window.findChild(LesionsPanel).entries.count()
    panel = reveal(app, "Lesions", LesionsPanel)
    lesion, island = panel.entries.item(0), panel.entries.item(1)
    assert "Axial 32.8 × 32.8 mm, mean 55 HU" in lesion.text()
    app.click(panel.entries.viewport(), panel.entries.visualItemRect(island).center())
    assert app.scene.cursor.tolist() == [10, 11, 151]
    app.click(panel.entries.viewport(), panel.entries.visualItemRect(lesion).center())
    assert app.scene.cursor[0] == 5
    assert np.linalg.norm(np.diff(app.scene.marker, axis=0)) == pytest.approx(29 * 0.8 * 2**0.5)
    app.click(panel.profile, panel.profile.to_screen(-15))
    assert app.scene.cursor[0] == 3
    app.workspace.set_mask(app.scene.mask.with_region(2, Region.empty(app.scene.grid)))
    app.settle()
    assert panel.entries.item(0).text() == "⚠ There is no tumour."
