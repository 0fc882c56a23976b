"""`score`, `consensus` and `surface-distance`, against peers and hand-made masks."""

from dataclasses import replace

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import SimpleITK
import surface_distance
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import ndimage, stats

import kitsview
from kitsview.analyses.contour import _scored_cases
from kitsview.core.context import LocalContext
from kitsview.core.errors import CancelledError, InputError
from kitsview.imaging.consensus import Votes
from kitsview.imaging.detection import detect
from kitsview.stats.ranking import Means
from tests.masks import blobs, dense, diagonal, region_of, save

SPACING = (1.0, 1.0, 2.0)
CASES = [f"case_{n:05}" for n in range(8)]


def anatomy(n, shift=0):
    x, y, z = np.ogrid[:48, :40, :20]
    array = ((x - 20) ** 2 + (y - 20) ** 2 + (2 * z - 20) ** 2 < 15**2).astype(np.uint8)
    array[(x - 30 - shift) ** 2 + (y - 20) ** 2 + (2 * z - 20) ** 2 < (5 + n / 2) ** 2] = 2
    array[6:10, 6:10, 4:6] = 3
    return array


@pytest.fixture
def folders(tmp_path):
    for n, case in enumerate(CASES):
        save(tmp_path / "kits23" / case / "segmentation.nii.gz", anatomy(n), diagonal(SPACING))
        for method, shift in (("near", 1), ("far", 3)):
            save(tmp_path / method / f"{case}.nii.gz", anatomy(n, shift), diagonal(SPACING))
    return tmp_path


def score(folders, *methods, **params):
    predictions = [folders / name for name in methods]
    return kitsview.run("score", folders / "kits23", predictions=predictions, **params)


def test_scores_are_those_of_the_challenge(folders):
    scores = score(folders, "far").tables["scores"].set_index(["case", "region"])
    regions = {
        "kidney and masses": ((1, 2, 3), 1.0330772532390826),
        "masses": ((2, 3), 1.1328796488598762),
        "tumor": ((2,), 1.1498198361434828),
    }
    assert set(scores.index.levels[1]) == set(regions)
    for region, (labels, tolerance) in regions.items():
        truth, guess = np.isin(anatomy(5), labels), np.isin(anatomy(5, 3), labels)
        distances = surface_distance.compute_surface_distances(truth, guess, SPACING)
        expected = {
            "dice": surface_distance.compute_dice_coefficient(truth, guess),
            "surface_dice": surface_distance.compute_surface_dice_at_tolerance(
                distances, tolerance
            ),
            "sensitivity": guess[truth].mean(),
            "precision": truth[guess].mean(),
            "volume_error_cm3": abs(int(guess.sum()) - int(truth.sum())) * 0.002,
        }
        assert dict(scores.loc[CASES[5], region][list(expected)]) == pytest.approx(expected)


def test_the_better_method_ranks_first_with_a_paired_test(folders):
    result = score(folders, "far", "near")
    ranking = result.tables["ranking"]
    assert ranking["method"].tolist() == ["near", "far"]
    assert ranking["first_percent"].tolist() == [100, 0]
    dice = result.tables["scores"].query("region == 'tumor'").groupby("method")["dice"]
    gaps = dice.get_group("far").to_numpy() - dice.get_group("near").to_numpy()
    row = result.tables["differences"].query("region == 'tumor' and metric == 'dice'").iloc[0]
    assert row["difference"] == pytest.approx(gaps.mean())
    assert row["lower"] < row["difference"] < row["upper"] < 0
    assert row["p_holm"] == pytest.approx(stats.wilcoxon(gaps).pvalue)


def test_a_missing_empty_or_damaged_prediction_is_a_failure(folders):
    (folders / "near" / f"{CASES[0]}.nii.gz").unlink()
    save(folders / "near" / f"{CASES[1]}.nii.gz", anatomy(1) * 0, diagonal(SPACING))
    (folders / "near" / f"{CASES[2]}.nii.gz").write_bytes(b"not an image")
    no_lesion = (anatomy(0) == 1).astype(np.uint8)
    save(folders / "kits23" / CASES[0] / "segmentation.nii.gz", no_lesion, diagonal(SPACING))
    result = score(folders, "near", "far")
    assert result.tables["failures"]["case"].tolist() == CASES[:3]
    failed = result.tables["scores"].query(f"method == 'near' and case in {CASES[:3]}")
    assert len(failed) == 9
    assert not failed[["dice", "surface_dice"]].to_numpy().any()
    assert result.tables["ranking"]["method"].tolist() == ["far", "near"]
    assert "3 masks" in result.summary


def test_the_overlay_holds_the_false_positives_and_the_misses(folders):
    result = score(folders, "near", "far")
    assert result.tables["worst_cases"].iloc[0][["case", "method"]].tolist() == [CASES[0], "far"]
    near = kitsview.restate(result, folders / "kits23", method="near")
    for shown, shift in ((result, 3), (near, 1)):
        drawn = shown.artefacts["overlays"][CASES[0]]()
        truth, guess = anatomy(0) == 2, anatomy(0, shift) == 2
        counts = [(drawn.volume.array == value).sum() for value in (0, 1)]
        assert counts == [(guess & ~truth).sum(), (truth & ~guess).sum()]
    assert "near; far" in kitsview.restate(result, folders / "kits23", method="nobody").notes[0]


def with_island(array):
    array[40:46, 2:8, 14:18] = 2
    return array


@pytest.mark.parametrize(
    ("spoil", "kind", "words"),
    [
        (lambda a: a, None, None),
        (lambda a: a * 0, "failure", "The mask is empty"),
        (lambda a: np.choose(a, [0, 2, 1, 3]), "swapped", "Swapped with “Kidney”"),
        (lambda a: np.choose(a, [0, 1, 3, 2]), "swapped", "Swapped with “Cyst”"),
        (lambda a: np.choose(a, [0, 1, 1, 3]), "mislabelled", "Mostly drawn as “Kidney”"),
        (lambda a: np.choose(a, [0, 2, 2, 3]), "mislabelled", "Drawn mostly on “Kidney”"),
        (lambda a: a * (a != 2), "missed", "Missed all"),
        (with_island, "false", "1 false island of 0.288 cm³"),
        (lambda a: np.roll(a, 8, 0), "shifted", "All shifted by 8 mm"),
        (lambda a: a[::-1], "mirrored", "All mirrored left to right"),
        (lambda a: anatomy(3), "border", "% too small"),
    ],
)
def test_a_planted_mistake_is_named(folders, spoil, kind, words):
    save(
        folders / "one" / f"{CASES[5]}.nii.gz",
        spoil(anatomy(5)).astype(np.uint8),
        diagonal(SPACING),
    )
    result = score(folders, "one", skip_missing=True)
    (mistake,) = result.tables["worst_cases"]["mistake"]
    assert words in mistake if kind else pd.isna(mistake)
    assert result.tables["mistakes"]["kind"].tolist() == [kind] * bool(kind)


def test_masks_named_otherwise_are_matched_by_their_numbers(folders):
    expected = score(folders, "near").tables["scores"]
    for n, case in enumerate(CASES):
        (folders / "near" / f"{case}.nii.gz").rename(folders / "near" / f"kits23_{n:03}.nii.gz")
    result = score(folders, "near")
    pd.testing.assert_frame_equal(result.tables["scores"], expected)
    assert "kits23_000 to case_00000" in result.notes[0]
    (folders / "near" / "kits23_007.nii.gz").rename(folders / "near" / "kits19_007.nii.gz")
    with pytest.raises(InputError, match="No test mask"):
        score(folders, "near")


def test_each_row_has_the_overlay_of_its_own_method(folders):
    result = score(folders, "near", "far")
    rows = result.tables["worst_cases"][["case", "method"]].to_numpy().tolist()
    drawn = [[case, make().title] for case, make in result.artefacts["row_overlays"]["worst_cases"]]
    assert drawn == [[case, f"Tumour, {method}"] for case, method in rows]


def test_a_label_that_neither_mask_holds_is_agreement_even_if_unnamed(tmp_path):
    for n in range(4):
        truth = anatomy(n) * ((anatomy(n) != 3) | bool(n % 2))
        for folder, array in (("truth", truth), ("exact", truth), ("eager", anatomy(n))):
            save(tmp_path / folder / f"p{n}.nii.gz", array * 4, diagonal(SPACING))
        save(tmp_path / "binary" / f"p{n}.nii.gz", (truth == 2) * np.uint8(4), diagonal(SPACING))
    methods = [tmp_path / name for name in ("exact", "eager", "binary")]
    result = kitsview.run("score", tmp_path / "truth", predictions=methods)
    gap = result.tables["differences"].query("region == 'label 12' and metric == 'dice'").iloc[0]
    assert (gap["difference"], gap["cases"]) == (0.5, 4)
    assert any("binary draws no “Label 8”" in note for note in result.notes)
    assert "resamples" not in result.summary


def test_consensus_says_which_masks_were_missing_empty_or_damaged(folders):
    (folders / "near" / f"{CASES[0]}.nii.gz").unlink()
    save(folders / "near" / f"{CASES[1]}.nii.gz", anatomy(1) * 0, diagonal(SPACING))
    (folders / "near" / f"{CASES[2]}.nii.gz").write_bytes(b"not an image")
    readers = [folders / "near", folders / "far"]
    notes = " ".join(kitsview.run("consensus", folders / "kits23", others=readers).notes)
    assert f"near has no mask of {CASES[0]}" in notes
    assert f"{CASES[1]}: near is empty" in notes
    assert f"{CASES[2]}: Left out" in notes


def test_a_cancelled_run_resumes_and_a_changed_file_is_scored_again(folders, monkeypatch):
    def cancel_midway(fraction, message):
        if fraction >= 0.5:
            context.cancel()

    context = LocalContext(cancel_midway)
    with pytest.raises(CancelledError):
        score(folders, "near", context=context)
    calls, original = [], _scored_cases._score
    monkeypatch.setattr(_scored_cases, "_score", lambda *own: calls.append(1) or original(*own))
    score(folders, "near")
    assert len(calls) <= len(CASES) // 2
    calls.clear()
    save(folders / "near" / f"{CASES[0]}.nii.gz", anatomy(0), diagonal(SPACING))
    assert score(folders, "near").tables["scores"]["dice"][:3].tolist() == [1, 1, 1]
    assert len(calls) == 1


@given(blobs((70, 12, 6)), blobs((70, 12, 6)))
def test_lesion_detection_matches_scipy(truth, guess):
    affine = diagonal((5, 1, 2))
    found = detect(region_of(truth, affine), region_of(guess, affine))
    (ours, lesions), (theirs, guesses) = (
        ndimage.label(a, np.ones((3,) * 3)) for a in (truth, guess)
    )
    covered = ndimage.mean(guess, ours, np.arange(lesions) + 1)
    assert sorted(found.covered) == pytest.approx(sorted(covered))
    assert found.false_lesions == (ndimage.sum(truth, theirs, np.arange(guesses) + 1) == 0).sum()


def test_intervals_of_a_mean_dice_cover_it():
    samples = np.random.default_rng(1).beta(8, 2, (15, 1000))
    lower, upper = Means.resampled(samples, 2000, 0).interval(15)
    assert 0.92 < ((lower < 0.8) & (upper > 0.8)).mean() < 0.97


@given(st.integers(0, 1000), st.integers(3, 6))
def test_staple_matches_itk(seed, readers):
    rng = np.random.default_rng(seed)
    truth = anatomy(3)[20:40, 10:30, 5:15] == 2
    drawn = [truth ^ (rng.random(truth.shape) < rng.uniform(0.02, 0.15)) for _ in range(readers)]
    peer = SimpleITK.STAPLEImageFilter()
    chance = peer.Execute([SimpleITK.GetImageFromArray(own.astype(np.uint8)) for own in drawn])
    votes = Votes([region_of(own) for own in drawn])
    staple = votes.staple()
    assert staple.sensitivity == pytest.approx(peer.GetSensitivity(), abs=1e-4)
    assert staple.specificity == pytest.approx(peer.GetSpecificity(), abs=1e-4)
    assert (dense(staple.region) == (SimpleITK.GetArrayFromImage(chance) > 0.5)).all()
    assert (dense(votes.majority()) == (np.mean(drawn, axis=0) > 0.5)).all()


@given(st.integers(0, 1000), st.lists(st.sampled_from([0, 0.1, 0.9, 1]), min_size=2, max_size=4))
@example(3, [0.1, 0.9])
def test_votes_are_counted_alike_in_full_rows_and_for_readers_at_odds(seed, shares):
    rng = np.random.default_rng(seed)
    drawn = np.array([rng.random((3, 4, 4)) < share for share in shares])
    drawn[0, 0, 0, 0] = drawn[0, -1, -1, -1] = True  # so that their box is the whole grid
    votes = Votes([region_of(own) for own in drawn])
    for count in range(1, len(shares) + 1):
        expected = region_of(drawn.sum(axis=0) >= count)
        assert np.array_equal(votes.at_least(count).runs, expected.runs)
    patterns, taken = np.packbits(drawn, axis=0)[0], dense(votes.staple().region)
    assert not set(patterns[taken]) & set(patterns[~taken])


def test_kits23_readers_match_the_reference_and_vote_for_its_tumour(shared, tmp_path):
    cohort = kitsview.open_cohort(shared / "data" / "kits23")
    cohort = cohort.subset(cohort.record["case_id"].isin(["case_00061", "case_00152"]), "two")
    result = kitsview.run("consensus", cohort, save_masks=tmp_path)
    reference = pd.read_csv(shared / "reference" / "agreement.csv")
    reference = reference[reference["reference"].str.contains("case_00061|case_00152")]
    pairs = result.tables["pairs"].query("annotation == '1' and other == '2'")
    for field in ("dice", "hd95_mm", "assd_mm"):
        assert sorted(pairs[field]) == pytest.approx(sorted(reference[field]), abs=1e-5)
    for case in cohort:
        saved, own = (nib.load(path) for path in (tmp_path / f"{case.id}.nii.gz", case.mask_path))
        assert np.array_equal(np.asarray(saved.dataobj) == 2, np.asarray(own.dataobj) == 2)


def test_consensus_of_folders_never_replaces_a_readers_mask(folders):
    others = [folders / "near", folders / "far"]
    result = kitsview.run("consensus", folders / "kits23", others=others)
    votes = sum((anatomy(0, shift) == 2).astype(int) for shift in (0, 1, 3))
    assert (dense(result.artefacts["masks"][CASES[0]]().regions[2]) == (votes >= 2)).all()
    assert [*result.artefacts["overlays"][CASES[0]]().classes] == [
        "Drawn by a minority",
        "Drawn by a majority",
    ]
    with pytest.raises(InputError, match="It is an input"):
        kitsview.run("consensus", folders / "kits23", others=others, save_masks=folders / "near")


def test_surface_distances_are_signed_and_lie_on_the_border(folders):
    result = kitsview.run("surface-distance", folders / "kits23", test=folders / "far")
    truth, guess = anatomy(0) == 2, anatomy(0, 3) == 2
    own, other = (array & ~ndimage.binary_erosion(array) for array in (truth, guess))
    signed = ndimage.distance_transform_edt(~other, SPACING) * np.where(guess, 1, -1)
    painted = result.artefacts["overlays"][CASES[0]]().volume.array
    assert painted[np.isfinite(painted)] == pytest.approx(signed[own], abs=1e-5)
    assert result.tables["histogram"]["percent"].sum() == pytest.approx(100)


def test_each_rows_overlay_is_of_its_patient_in_a_record_that_is_not_sorted(folders):
    cohort = kitsview.open_cohort(folders / "kits23")
    cohort = replace(cohort, record=cohort.record.iloc[::-1].reset_index(drop=True))
    result = kitsview.run("score", cohort, predictions=[folders / "near"])
    assert result.tables["scores"]["case"].iloc[0] == CASES[-1]
    for own in (result, kitsview.restate(result, cohort, method="near")):
        for name, overlays in own.artefacts["row_overlays"].items():
            assert [case for case, _ in overlays] == own.tables[name]["case"].tolist()
