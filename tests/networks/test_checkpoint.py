from tests.networks.extra import skip_without

skip_without()

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import kitsview
from kitsview.core.errors import InputError
from kitsview.networks.checkpoint import load_checkpoint, save_checkpoint
from tests.networks.phantoms import phantom_cohort

SAMPLES = Path(__file__).parent / "samples"
UNET = SAMPLES / "unet-1.safetensors"


def test_checkpoints_of_the_first_version_still_tell_the_phantoms_apart(tmp_path):
    cohort = phantom_cohort(tmp_path, range(30, 34))
    scores = kitsview.run("unet", cohort, checkpoint=UNET).tables["scores"]
    assert scores["dice"].min() > 0.85
    result = kitsview.run("cnn", cohort, checkpoint=SAMPLES / "cnn-1.safetensors")
    chances = result.tables["probabilities"].query("`class` == 'True'")["probability"]
    assert (chances > 0.5).tolist() == [False, True, False, True]


def test_a_checkpoint_names_no_patient():
    assert (
        b"p0" not in json.dumps(load_checkpoint(UNET, "unet").card.model_dump(mode="json")).encode()
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda document, arrays: document.update(version=2), "newer kitsview"),
        (lambda document, arrays: document.update(version="x"), "damaged"),
        (lambda document, arrays: document["card"]["design"].update(width=16), "damaged"),
        (lambda document, arrays: document["card"]["design"].update(width=10**6), "damaged"),
        (lambda document, arrays: document["card"]["design"].update(window=[5, 5]), "damaged"),
        (lambda document, arrays: document["card"].pop("seen"), "damaged"),
        (lambda document, arrays: arrays.pop("0.head.bias"), "damaged"),
        (lambda document, arrays: arrays["0.head.bias"].fill(np.nan), "damaged"),
        (lambda document, arrays: arrays.update({"0.head.bias": np.zeros(2)}), "damaged"),
    ],
)
def test_a_checkpoint_whose_parts_do_not_fit_is_refused(tmp_path, change, message):
    with safe_open(UNET, "numpy") as file:
        document, arrays = json.loads(file.metadata()["kitsview"]), load_file(UNET)
    change(document, arrays)
    save_file(arrays, path := tmp_path / "net.safetensors", {"kitsview": json.dumps(document)})
    with pytest.raises(InputError, match=message) as caught:
        load_checkpoint(path, "unet")
    assert caught.value.path == path


def test_a_checkpoint_with_one_changed_weight_or_setting_is_refused(tmp_path):
    save_checkpoint(load_checkpoint(UNET, "unet"), path := tmp_path / "net.safetensors")
    whole = path.read_bytes()
    assert load_checkpoint(path, "unet").card == load_checkpoint(UNET, "unet").card
    for damaged in (whole[:-400] + bytes(4) + whole[-396:], whole.replace(b"300.0", b"200.0", 1)):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="damaged"):
            load_checkpoint(path, "unet")


def test_other_files_are_refused(tmp_path):
    path = tmp_path / "net.safetensors"
    with pytest.raises(InputError, match="no such file"):
        load_checkpoint(path, "unet")
    for content in (b"", UNET.read_bytes()[:-5], pickle.dumps({"weights": [1.0]})):
        path.write_bytes(content)
        with pytest.raises(InputError, match="not a kitsview checkpoint"):
            load_checkpoint(path, "unet")
    save_file({"weights": np.zeros(3)}, path)
    with pytest.raises(InputError, match="not a kitsview checkpoint"):
        load_checkpoint(path, "unet")
    with pytest.raises(InputError, match="of unet, not of cnn"):
        load_checkpoint(UNET, "cnn")


def test_a_typed_path_may_start_at_home(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "net.safetensors").write_bytes(UNET.read_bytes())
    cohort = phantom_cohort(tmp_path, [30])
    kitsview.run("unet", cohort, checkpoint="~/net.safetensors", save_masks="~/masks")
    assert (tmp_path / "masks" / "p30.nii.gz").exists()
