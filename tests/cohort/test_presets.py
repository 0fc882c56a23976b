import json
import re
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from kitsview.cohort import presets
from kitsview.core.errors import InputError
from kitsview.imaging.radiomics.filters import Filter
from kitsview.imaging.radiomics.preset import Preset
from kitsview.imaging.radiomics.settings import Settings
from tests.imaging.radiomics.standard import CONFIGURATIONS

SAMPLE = Path(__file__).parent / "samples" / "preset_1.json"
PYRADIOMICS = """
imageType:
  Original: {binWidth: 30}
  LoG: {sigma: [1.0, 3.0]}
  Square: {}
featureClass:
  firstorder:
  glcm: [Contrast]
  shape2D:
setting:
  binWidth: 10
  resampledPixelSpacing: [2, 2, 0]
  interpolator: sitkLinear
  resegmentRange: [-200, 300]
  force2D: true
  normalize: true
  distances: [1]
  padDistance: 10
  voxelArrayShift: 1000
  binwidth: 5
"""


@pytest.fixture(autouse=True)
def config(tmp_path, monkeypatch):
    monkeypatch.setenv("KITSVIEW_CONFIG", str(tmp_path / "config"))


def ct():
    return presets.find_preset()[0]


def imported(folder, text, name="params.yaml"):
    (folder / name).write_text(text, "utf-8")
    return presets.find_preset(folder / name)


def test_the_default_is_the_same_for_every_case():
    assert ct().settings == Settings(resample_mm=1, bin_width=25, lower_edge=-1000)
    assert ct() is presets.shipped_presets()[0]
    assert ct().id == "s2cfc77f"  # exported tables hold it, so it must never change


@pytest.mark.parametrize("letter", "ABCDE")
def test_the_ibsi_presets_are_those_that_pass(letter):
    own = presets.find_preset(f"ibsi-{letter}")[0].settings
    assert own == replace(CONFIGURATIONS[f"config_{letter}"], families=own.families)


def test_a_stored_preset_reads_and_saves_as_it_was():
    preset, notes = presets.read_preset(SAMPLE)
    assert (preset.settings.filter, preset.settings.range) == (
        Filter("log", 2, sigma_mm=3),
        (-200, None),
    )
    assert (preset.lesion_families, notes) == (("kidney",), [])
    assert json.loads(presets.save_preset(preset).read_text()) == json.loads(SAMPLE.read_text())
    assert presets.find_preset(" portal, COARSE")[0] == preset


def test_names_cannot_collide_or_leave_the_folder():
    paths = {presets.save_preset(replace(ct(), name=n)) for n in ("../a", "./.a", "肾", "肝")}
    assert len(paths) == len(presets.saved_presets()) == 4
    assert {path.parent.name for path in paths} == {"presets"}
    with pytest.raises(InputError, match="comes with kitsview"):
        presets.save_preset(replace(ct(), name="ct"))


def test_a_damaged_preset_hides_no_other_and_says_so_when_asked_for():
    presets.save_preset(replace(ct(), name="good"))
    presets.save_preset(replace(ct(), name="bad")).write_text("{")
    assert [preset.name for preset in presets.saved_presets()] == ["good"]
    with pytest.raises(InputError, match="not valid JSON"):
        presets.find_preset("bad")


@pytest.mark.parametrize(
    ("options", "bins"),
    [
        ({"bin_width": 10}, (10, None, -1000)),
        ({"bin_count": 8}, (None, 8, None)),
        ({"range": (-100, 200)}, (25, None, None)),
        ({"filter": "log"}, (None, 32, None)),
        ({"filter": "log", "bin_width": 5}, (5, None, None)),
        ({"filter": "mean", "bin_width": 5, "lower_edge": -50}, (5, None, -50)),
    ],
)
def test_an_option_takes_with_it_what_it_makes_senseless(options, bins):
    changed = ct().changed(**options)
    own = changed.settings
    assert (own.bin_width, own.bin_count, own.lower_edge) == bins
    assert changed.id != ct().id


def test_the_id_follows_the_values_not_the_name_or_the_choice_of_features():
    assert Preset("other", ct().changed(families=["texture"]).settings).id == ct().id


@pytest.mark.parametrize("as_json", [False, True])
def test_a_pyradiomics_file_is_imported_with_its_differences(tmp_path, as_json):
    text = json.dumps(yaml.safe_load(PYRADIOMICS), indent="\t") if as_json else PYRADIOMICS
    preset, notes = imported(tmp_path, "\ufeff" + text, "p.json" if as_json else "p.yaml")
    assert preset.settings == Settings(
        ("intensity", "histogram", "texture"),
        ("2_5D_avg",),
        resample_mm=2,
        in_plane=True,
        range=(-200, 300),
        bin_width=30,
        lower_edge=-210,
    )
    left_out = re.findall(r"left out: (.*)\.", "\n".join(notes))
    assert sorted(left_out) == [
        "binwidth: 5",
        "feature class shape2D",
        "image type Square",
        "normalize: True",
        "voxelArrayShift: 1000",
    ]
    assert all(words in " ".join(notes) for words in ("log:sigma_mm=3", "Kurtosis", "centred"))


def test_a_file_without_the_original_image_keeps_its_first_filter(tmp_path):
    preset, _ = imported(tmp_path, "imageType: {Wavelet: {wavelet: haar}}")
    assert preset.settings.filter == Filter("wavelet", 3, "periodic", wavelet="haar", bands="LLL")
    assert (preset.settings.bin_width, preset.settings.lower_edge) == (25, None)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("setting: !!python/object/apply:os.getcwd []", "not plain, valid YAML"),
        ("a: &a [1]\nsetting: [" + "*a, " * 30 + "]", "aliases"),
        ("[" * 5000, "levels"),
        ("#" * 300_000, "larger than"),
        ("", "neither"),
        ("setting: [1]", "not a list of names"),
        ("setting: {binWidth: -1}", "above 0"),
        ("setting: {resampledPixelSpacing: 2}", "list of numbers"),
        ("{kitsview_preset: 2}", "newer"),
        ("{kitsview_preset: 1, name: a, settings: {bins: 3}}", "no setting “bins”"),
        ("{kitsview_preset: 1, name: a, settings: {families: 3}}", "no feature family"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, text, words):
    with pytest.raises(InputError, match=rf"params\.yaml: .*{words}"):
        imported(tmp_path, text)
