from dataclasses import replace

import nibabel
import numpy as np
import pytest
from sklearn.cluster import KMeans

import kitsview
from kitsview import Cohort, InputError, Volume
from kitsview.cohort.case import Case
from kitsview.imaging.labels import shipped_labels


def case_of(name, kidney, tumour):
    """A row of fat, a row of kidney and a row of tumour."""
    image = np.array([[-100.0] * len(kidney), kidney, tumour])[..., None]
    labels = np.broadcast_to(np.arange(3, dtype=np.uint8)[:, None, None], image.shape).copy()
    images, masks = {"CT": Volume(image, np.eye(4))}, {"mask": Volume(labels, np.eye(4))}
    return Case(name, images, masks, shipped_labels("kits19"))


COHORT = Cohort.of_cases(
    [case_of("a", [8, 12, 28, 32], [0, 11, 26, 50]), case_of("b", [0, 2, 4, 6], [1, 5, np.nan, 5])],
    "two",
)


def run(cohort=COHORT, **options):
    return kitsview.run("codebook", cohort, **{"centres": 2} | options)


def test_the_kidneys_centres_are_carried_to_the_tumour():
    result = run()
    assert result.tables["centres"]["centre"].tolist() == [10, 30]
    reference, target = result.tables["errors"].loc[:, "voxels":].to_numpy().tolist()
    assert reference == [4, 2, 4, 2, 16, 2, 2, 50]
    assert target == pytest.approx([4, 8.75, 129.25, 129.25**0.5, 517, 7, 17, 50])
    assert result.tables["residual_histogram"].filter(like="percent").sum().tolist() == [100, 100]
    assert "no anomaly detector" in result.summary


def test_the_overlays_show_residuals_or_centres_where_the_voxels_are():
    result = run()
    residual = result.artefacts["overlays"]["a"]().volume
    assert residual.array[..., 0].tolist() == [[-2, 2, -2, 2], [-10, 1, -4, 20]]
    assert residual.affine[0, 3] == 1
    quantised = kitsview.restate(result, COHORT, overlay="quantised").artefacts["overlays"]["a"]()
    assert quantised.volume.array[1, :, 0].tolist() == [10, 10, 30, 30]


def test_another_case_or_a_file_can_be_the_reference(tmp_path):
    result = run(case="b", reference_case="a", target="image")
    assert result.tables["centres"]["centre"].tolist() == [10, 30]
    assert result.tables["errors"]["voxels"].tolist() == [4, 11]
    assert "Left out 1 voxel of the whole image of b, with no value." in result.notes
    assert np.isnan(result.artefacts["overlays"]["b"]().volume.array).sum() == 1
    assert result.artefacts["overlays"]["a"]().volume.array.size == 4

    path = tmp_path / "healthy.nii.gz"
    nibabel.Nifti1Image(np.arange(8, dtype=np.uint8).reshape(2, 2, 2), np.eye(4)).to_filename(path)
    result = run(reference_image=path, target="2")
    assert result.tables["centres"]["centre"].tolist() == [1.5, 5.5]
    assert any("Only one of the images seems to be in HU" in note for note in result.notes)


def test_a_scan_with_no_mask_is_its_own_reference():
    result = run(Cohort.of_cases([replace(COHORT["a"], masks={})], "one"))
    assert result.tables["errors"]["voxels"].tolist() == [12, 12]
    assert "nothing is carried over" in result.notes[0]


def test_what_cannot_be_done_is_named():
    bare = Cohort.of_cases([COHORT["a"], replace(COHORT["b"], images={})], "two")
    with pytest.raises(InputError, match="no CT of b"):
        run(bare, reference_case="b")
    with pytest.raises(InputError, match=r"a has no region “liver”.*kidney, tumour, image"):
        run(reference="liver")
    with pytest.raises(InputError, match="kidney of a has only 4 different values"):
        run(centres=5)


def test_on_a_real_kidney_it_is_no_worse_than_scikit_learn(shared):
    cohort = kitsview.open_cohort(shared / "data/kits_ct/5mm")
    (case,), result = cohort, kitsview.run("codebook", cohort)
    image, labels = case.read_image().array, case.read_mask().to_volume().array
    peer = KMeans(5, random_state=0).fit(image[labels == 1].reshape(-1, 1).astype(float))
    wcss, centres = result.tables["errors"]["wcss"], result.artefacts["centres"]
    assert 0.9 * peer.inertia_ < wcss[0] <= peer.inertia_
    assert wcss[1] == pytest.approx(
        ((image[labels == 2][:, None] - centres) ** 2).min(axis=1).sum()
    )
