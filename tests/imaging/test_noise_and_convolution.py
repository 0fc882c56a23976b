import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from kitsview.core.errors import InputError
from kitsview.imaging.convolution import KERNELS, Layer, parse_kernel, parse_layers, receptive_field
from kitsview.imaging.noise import Noise, snr

_NAKAGAMI = stats.nakagami(3)
DISTRIBUTIONS = [
    (Noise("gaussian", 5), 25, stats.norm(25, 5)),
    (Noise("poisson", 10), 25, stats.poisson(25)),
    (Noise("rician", 20), 25, stats.rice(25 / 20, scale=20)),
    (Noise("rician", 20), -80, stats.rayleigh(scale=20)),
    (Noise("speckle", looks=1), 25, stats.rayleigh(scale=25 / np.sqrt(np.pi / 2))),
    (Noise("speckle", looks=3), 25, stats.nakagami(3, scale=25 / _NAKAGAMI.mean())),
]


@pytest.mark.parametrize("grain", [0, 1])
@pytest.mark.parametrize(("noise", "signal", "distribution"), DISTRIBUTIONS)
def test_samples_and_formulas_follow_the_textbook(noise, signal, distribution, grain):
    clean = np.full((300, 300), signal)
    assert noise.moments(clean) == pytest.approx((distribution.mean(), distribution.var()))
    noisy = noise.add(clean, np.random.default_rng(0), grain)
    levels = distribution.ppf([0.05, 0.3, 0.5, 0.7, 0.95])
    assert [(noisy <= q).mean() for q in levels] == pytest.approx(
        distribution.cdf(levels), abs=0.02
    )


def test_fully_developed_speckle_has_an_snr_of_1_91():
    assert snr(*Noise("speckle", looks=1).moments(np.full(3, 80))) == pytest.approx(1.913, abs=1e-3)


def test_grain_has_the_correlation_of_its_gaussian():
    noisy = Noise("gaussian").add(np.zeros((300, 300)), np.random.default_rng(0), (2, 1))
    alike = [np.corrcoef(noisy.ravel(), np.roll(noisy, 1, n).ravel())[0, 1] for n in (0, 1)]
    assert alike == pytest.approx(np.exp(-1 / (4 * np.array([2, 1]) ** 2)), abs=0.01)


@pytest.mark.parametrize(
    "text",
    [
        "-1 0 1 -2 0 2 -1 0 1",
        "−1,0,1\n−2,0,2\n−1,0,1\n",
        "[[-1, 0, 1], [-4 / 2, 0, 2], [-1, 0, 1]]",
    ],
)
def test_weights_are_read_as_people_write_them(text):
    assert np.array_equal(parse_kernel(text), parse_kernel(KERNELS["sobel-across"]))


@pytest.mark.parametrize(
    "text", ["", "1 2; 3 4", "1 2 3; 4", "x", "1/0", "nan", "1e99", "1 " * 289]
)
def test_other_weights_are_refused(text):
    with pytest.raises(InputError):
        parse_kernel(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("conv11s4 pool3s2 conv5 pool3s2 conv3 conv3 conv3 pool3s2", (195, 32)),
        ("conv3 conv3 pool2 " * 2 + "conv3 conv3 conv3 pool2 " * 3, (212, 32)),
    ],
)
def test_alexnet_and_vgg16_have_their_known_fields(text, expected):
    assert receptive_field(parse_layers(text)) == expected


LAYERS = st.one_of(
    st.builds(Layer, st.just("conv"), st.sampled_from([1, 3, 5]), *[st.integers(1, 2)] * 2),
    st.sampled_from([Layer("pool", 2, 2, 1), Layer("up", 2, 1, 1)]),
)


@given(st.lists(LAYERS, min_size=1, max_size=5))
def test_the_field_is_what_tracing_every_connection_gives(layers):
    def traced(unit):
        units = {unit}
        for own in reversed(layers):
            taps = (np.arange(own.size) - own.size // 2 * (own.kind == "conv")) * own.dilation
            wider = {u * own.stride + tap for u in units for tap in taps}
            units = {u // 2 for u in units} if own.kind == "up" else wider
        return max(units) - min(units) + 1

    assert receptive_field(layers)[0] == max(map(traced, range(32)))


@pytest.mark.parametrize("text", ["", "conv0", "dense", "up2s2", "pool99 " * 3, "conv3 " * 61])
def test_other_layers_are_refused(text):
    with pytest.raises(InputError):
        parse_layers(text)
