"""The expected values are those of pmsampsize and pmvalsampsize."""

import pytest

from kitsview.stats.learning import sample_size


def test_two_classes():
    needed = sample_size.for_classes(terms=24, share=0.174, r_squared=0.288)
    assert needed == {"shrinkage": 623, "optimism": 662, "share": 221}


def test_a_number():
    needed = sample_size.for_numbers(terms=25, r_squared=0.2, mean=1.9, sd=0.6)
    assert [needed[key] for key in ("shrinkage", "optimism", "sd")] == [918, 401, 259]
    assert "mean" not in sample_size.for_numbers(25, 0.2, mean=0.0, sd=0.6)


@pytest.mark.parametrize(
    ("auc", "share", "simulated"), [(0.89, 0.174, 0.2908), (0.68, 0.914, 0.0329)]
)
def test_r_squared_from_the_auc(auc, share, simulated):
    assert sample_size.r_squared_of_auc(auc, share) == pytest.approx(simulated, abs=5e-4)


def test_a_test_set_for_the_auc():
    assert sample_size.for_auc(0.8, share=0.018, width=0.1) == 4252
