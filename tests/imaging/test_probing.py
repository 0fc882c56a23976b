import numpy as np
import pytest

from kitsview.imaging.probing import disc_summary, line_profile, window_of
from kitsview.imaging.volume import Volume
from tests.masks import diagonal

RAMP = Volume(np.indices((40, 80, 3))[0] * 10, diagonal((1, 0.5, 5)))


def test_a_disc_on_a_ramp_has_the_moments_of_a_circle():
    disc = disc_summary(RAMP, np.array([20.0, 40, 1]), 15, axis=2)
    assert disc.voxels * 0.5 == pytest.approx(np.pi * 15**2, rel=0.01)
    assert (disc.mean, disc.lowest, disc.highest) == (200, 50, 350)
    assert disc.deviation == pytest.approx(10 * 15 / 2, rel=0.01)
    assert disc_summary(RAMP, np.array([-30.0, 40, 1]), 15, axis=2) is None


def test_a_profile_runs_in_millimetres_and_is_blank_outside_the_image():
    along, values = line_profile(RAMP, np.array([33.0, 0, 1]), np.array([42.0, 24, 1]))
    assert along[-1] == 15
    assert (values[0], np.nanmax(values)) == (330, 390)
    assert np.isnan(values[-1])


def test_the_automatic_window_ignores_outliers_but_finds_a_small_object():
    assert window_of(np.r_[np.linspace(0, 100, 999), 30000]) == pytest.approx((100, 50), abs=1)
    assert window_of(np.r_[np.zeros(999), 100]) == (100, 50)
