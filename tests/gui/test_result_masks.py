"""A result's mask in the viewer, and in the editor."""

import numpy as np
from PySide6.QtCore import Qt

from kitsview.core.result import Result
from kitsview.gui.editing.editor import Editor
from kitsview.imaging.labels import Label, LabelSet
from kitsview.imaging.mask import Mask
from kitsview.imaging.volume import Volume


def test_it_is_shown_then_edited_and_undone_and_the_source_stays(app, tmp_path):
    own, proposed = np.zeros((2, 20, 20, 20), np.uint8)
    own[2:12, 2:12, 2:12], own[5:8, 5:8, 5:8], proposed[6:14, 6:10, 6:10] = 1, 2, 7
    folder = app.open_arrays(tmp_path, own.astype(np.int16), own, np.eye(4))
    source = (folder / "segmentation.nii.gz").read_bytes()
    mask = Mask.from_volume(Volume(proposed, np.eye(4), labels=LabelSet({7: Label("Tumour")})))
    app.workspace.take_artefacts(Result("", {}, artefacts={"masks": {"case_00000": lambda: mask}}))
    app.settle()
    assert np.isfinite(app.scene.value_map.volume.array).sum() == 128
    assert app.scene.mask.region(2).voxels == 27

    app.command("Edit the result’s mask")
    expected = np.where(proposed, 2, np.where(own == 2, 0, own))
    assert np.array_equal(app.scene.mask.to_volume().array, expected)
    assert app.scene.value_map is None
    assert app.window.findChild(Editor).session.unsaved
    app.key(Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    assert np.array_equal(app.scene.mask.to_volume().array, own)
    assert (folder / "segmentation.nii.gz").read_bytes() == source
