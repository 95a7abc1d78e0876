import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from locascope.paper.claims.comparisons import (
    Comparison,
    Contrast,
    Estimate,
    Quantity,
    estimate,
    joint_outcome,
)

NONE, FULL = (Quantity("accuracy", "object", "a", s, s) for s in ("none", "full"))
OTHER = Quantity("accuracy", "object", "b")


def difference(first, second):
    return Contrast.mean_of([first]) - Contrast.mean_of([second])


@given(st.integers(2, 6), st.integers(2, 6), st.integers(0, 99))
def test_one_network_is_paired_and_two_are_compared_by_welch(count, other_count, seed):
    random = np.random.default_rng(seed)
    none, full = random.normal(size=(2, count))
    other = 3 * random.normal(size=other_count)
    samples = {NONE: none, FULL: full, OTHER: other}
    measurements = {quantity: dict(enumerate(values)) for quantity, values in samples.items()}
    for second, oracle in (
        (FULL, stats.ttest_rel(none, full)),
        (OTHER, stats.ttest_ind(none, other, equal_var=False)),
    ):
        found = estimate(difference(NONE, second), measurements)
        assert found.interval == pytest.approx(tuple(oracle.confidence_interval(0.95)))


def test_only_seeds_that_both_sides_have_are_paired():
    contrast = difference(NONE, FULL)
    assert estimate(contrast, {NONE: {0: 5, 1: 90}, FULL: {0: 2, 2: 0}}) == Estimate(3, None, 1)
    assert estimate(contrast, {NONE: {0: 5}, FULL: {1: 2}}) is None
    assert estimate(contrast, {NONE: {0: 5, 1: 6}, FULL: {0: 2, 1: 3}}) == Estimate(3, (3, 3), 2)


@pytest.mark.parametrize(
    ("interval", "outcome"),
    [
        ((-1, 1), "holds"),
        ((0.5, 1.5), "holds"),  # A real difference, but too small to matter.
        ((-9, 9), "undecided"),  # No difference found is no evidence of sameness.
        ((1, 3), "undecided"),
        ((2.5, 3), "fails"),
        ((-9, -2), "fails"),
        (None, "undecided"),
    ],
)
def test_equivalence_needs_the_whole_interval_inside_the_margin(interval, outcome):
    same = Comparison("", difference(NONE, FULL), "points", -2, 2)
    assert same.outcome(Estimate(0, interval, 3)) == outcome


def test_a_claim_needs_all_its_parts():
    assert joint_outcome(["holds", "untested"]) == "holds"
    assert joint_outcome(["holds", "undecided"]) == joint_outcome(["untested"]) == "undecided"
    assert joint_outcome(["holds", "undecided", "fails"]) == "fails"
