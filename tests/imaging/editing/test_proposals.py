import numpy as np
import pytest

from kitsview.core.errors import InputError
from kitsview.imaging.editing.proposals import adopt
from kitsview.imaging.labels import Label, LabelSet
from kitsview.imaging.mask import Mask
from kitsview.imaging.volume import Volume


def row(values, **names):
    labels = LabelSet({value: Label(name) for name, value in names.items()})
    return Mask.from_volume(Volume(np.uint8(values)[:, None, None], np.eye(4), labels=labels))


OWN = row([1, 1, 2, 2, 0], kidney=1, tumor=2)


@pytest.mark.parametrize(
    ("proposal", "locked", "expected"),
    [
        (row([0, 1, 1, 0, 0], Tumour=1), (), [1, 2, 2, 0, 0]),
        (row([0, 1, 1, 0, 0], Tumour=1), (1,), [1, 1, 2, 0, 0]),
        (row([1, 0, 0, 0, 0], kidney=1, tumor=2), (), [1, 0, 0, 0, 0]),
        (row([0, 0, 0, 0, 2], cyst=2), (), [1, 1, 2, 2, 3]),
        (row([0, 0, 0, 2, 2]), (), [1, 1, 0, 2, 2]),
    ],
)
def test_labels_replace_their_namesakes(proposal, locked, expected):
    assert adopt(OWN, proposal, locked).to_volume().array.ravel().tolist() == expected


def test_a_locked_label_is_named():
    with pytest.raises(InputError, match="Tumour is locked"):
        adopt(OWN, row([2, 0, 0, 0, 0]), [2])
