import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from locascope.paper.filters import measures as filters

MEASURES = filters.orientation, filters.center_surround, filters.color_opponency
SOBEL = np.outer([1, 2, 1], [1, 0, -1])
SPOT = np.array([[-1, -2, -1], [-2, 12, -2], [-1, -2, -1]])


def colored(pattern, color=(1, 1, 1)):
    return (np.array(color)[:, None, None] * pattern)[None].astype(float)


def gabor(side, degrees):
    y, x = np.mgrid[:side, :side] - side // 2
    along = x * np.cos(np.radians(degrees)) + y * np.sin(np.radians(degrees))
    return np.sin(1.6 * along) * np.exp(-(x**2 + y**2) / (2 * (side / 3) ** 2))


def difference_of_gaussians(side):
    y, x = np.mgrid[:side, :side] - side // 2
    inner, outer = (np.exp(-(x**2 + y**2) / (2 * (side / part) ** 2)) for part in (7, 3))
    return inner / inner.sum() - outer / outer.sum()


@pytest.mark.parametrize(("side", "least"), [(3, 0.5), (5, 0.75), (11, 0.9)])
def test_gabors_are_oriented_whatever_their_angle(side, least):
    bank = np.concatenate([colored(gabor(side, degrees)) for degrees in range(0, 180, 15)])
    found = filters.orientation(bank)
    assert found.min() > least and np.ptp(found) < 0.08
    assert filters.center_surround(bank).max() < 1e-9


@pytest.mark.parametrize("pattern", [SPOT, -SPOT, *map(difference_of_gaussians, (3, 5, 11))])
def test_spots_are_centre_surround_and_not_oriented(pattern):
    assert filters.center_surround(colored(pattern)) > 0.85
    assert filters.orientation(colored(pattern)) < 1e-9


def test_flat_checkered_and_random_filters_are_neither():
    checkered = np.outer([1, -1, 1], [1, -1, 1]) - 1 / 9
    assert filters.center_surround(colored(checkered)) < 0.1
    assert all(measure(colored(np.ones((3, 3)))) < 1e-9 for measure in MEASURES)
    noise = np.random.default_rng(0).normal(size=(500, 3, 3, 3))
    assert filters.orientation(noise).mean() < 0.3 and filters.center_surround(noise).mean() < 0.2
    grey = filters.orientation(noise[:, [0, 0, 0]]).mean()
    assert grey == pytest.approx(filters.orientation(noise).mean(), abs=0.02)


@pytest.mark.parametrize(
    ("color", "expected"), [((1, 1, 1), 0), ((1, 0, 0), 0), ((1, -1, 0), 1), ((1, 1, -2), 1)]
)
def test_opponency_is_that_of_the_colour_whatever_the_pattern(color, expected):
    for pattern in (SOBEL, SPOT, np.ones((3, 3))):
        assert filters.color_opponency(colored(pattern, color)) == pytest.approx(expected)


@given(st.integers(1, 4), st.integers(1, 7), st.integers(1, 7), st.sampled_from([-3.0, 1e-6]))
def test_measures_lie_from_0_to_1_and_ignore_scale_and_quarter_turns(
    channels, height, width, scale
):
    bank = np.random.default_rng(0).normal(size=(4, channels, height, width))
    bank[0] = 0
    for measure in MEASURES:
        found = measure(bank)
        assert found[0] == 0 and ((found > -1e-9) & (found < 1 + 1e-9)).all()
        assert measure(scale * np.rot90(bank, axes=(2, 3))) == pytest.approx(found, abs=1e-9)


def test_a_layer_is_measured_by_its_live_filters():
    layer = np.concatenate([colored(SOBEL), 1e-4 * colored(SPOT)])
    found = filters.layer_measures(layer, layer)
    assert found["orientation"] == pytest.approx(filters.orientation(layer)[0])
    assert found["distance"] == 0 and found["center_surround"] < 1e-6
    assert filters.layer_measures(1.5 * layer, layer)["distance"] == pytest.approx(0.5)
