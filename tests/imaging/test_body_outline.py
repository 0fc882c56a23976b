"""An outline of the whole patient holds every other label, and is a neighbour of none."""

from dataclasses import replace

import numpy as np
import pytest

from kitsview.imaging.editing.cleaning import smooth
from kitsview.imaging.editing.edges import from_array
from kitsview.imaging.labels import Label, LabelSet
from kitsview.imaging.mask import Mask
from kitsview.imaging.perturbing.masks import perturbed_mask
from kitsview.imaging.volume import Volume
from kitsview.study.perturbing import Request

BODY, KIDNEY, TUMOUR = 1, 2, 3


def grown_clear_of_others(mask):
    spared = Request(mask, TUMOUR, mask.grid, {}, keep_out=True).spared
    return perturbed_mask(mask, TUMOUR, 2.0, 0.0, keep_out=spared)


@pytest.mark.parametrize(
    "change",
    [
        lambda mask: perturbed_mask(mask, TUMOUR, -2.0, 0.0),
        lambda mask: perturbed_mask(mask, TUMOUR, 2.0, 0.0),
        lambda mask: smooth(mask, TUMOUR, 2.0),
        grown_clear_of_others,
    ],
)
def test_a_change_is_the_same_with_it_and_leaves_it_alone(change):
    array = np.zeros((24, 24, 24), np.uint8)
    array[2:12, 2:22, 2:22], array[8:16, 8:16, 8:16] = KIDNEY, TUMOUR
    labels = LabelSet({BODY: Label("BODY"), KIDNEY: Label("kidney"), TUMOUR: Label("tumour")})
    plain = replace(Mask.from_volume(Volume(array, np.eye(4))), labels=labels)
    body = from_array(plain.grid, np.ones(array.shape, bool), np.zeros(3, int))
    found, expected = change(replace(plain, regions={BODY: body, **plain.regions})), change(plain)
    assert not np.array_equal(expected.regions[TUMOUR].runs, plain.regions[TUMOUR].runs)
    for label, region in {BODY: body, **expected.regions}.items():
        assert np.array_equal(found.regions[label].runs, region.runs)
