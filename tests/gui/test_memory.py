import weakref

from tests.masks import cube, save


def test_a_case_that_was_left_is_freed_without_a_collection(app, tmp_path):
    for number in range(4):
        save(tmp_path / f"case_0000{number}/imaging.nii.gz", 100 * cube())
        save(tmp_path / f"case_0000{number}/segmentation.nii.gz", cube())
    app.open(tmp_path)
    workspace, left = app.window.workspace, []
    for _ in range(3):
        left += map(weakref.ref, (workspace.loaded.image, workspace.loaded.mask.regions[1]))
        workspace.step_case(1)
        app.settle()
    assert [own() for own in left] == [None] * 6
