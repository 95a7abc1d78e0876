"""The tests that spare the import of scipy.stats agree with it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from locascope.evaluation.statistics import (
    area_under_curve,
    fisher,
    least_share,
    proportion,
    sign_test,
)

counts = st.integers(0, 3000)


@given(counts, counts, counts, counts)
def test_fisher(hits, misses, other_hits, other_misses):
    table = [[hits, misses], [other_hits, other_misses]]
    expected = stats.fisher_exact(table, alternative="greater").pvalue
    found = fisher(hits, hits + misses, other_hits, other_hits + other_misses)
    assert found == pytest.approx(expected, rel=1e-6, abs=1e-250)


@given(counts, st.integers(1, 3000))
def test_the_sign_test_and_wilsons_interval(wins, losses):
    tested = stats.binomtest(wins, wins + losses, alternative="greater")
    assert sign_test(wins, losses) == pytest.approx(tested.pvalue, rel=1e-6, abs=1e-250)
    ends = stats.binomtest(wins, wins + losses).proportion_ci(method="wilson")
    assert proportion(wins, wins + losses).interval == pytest.approx(list(ends), abs=1e-4)


@pytest.mark.parametrize("right", [0, 1, 17, 39, 40])
def test_a_huge_batch_has_clopper_and_pearsons_interval(right):
    ends = stats.binomtest(right, 40).proportion_ci(method="exact")
    assert least_share(right, 40, 10**6) == pytest.approx(ends.low, abs=1e-4)


def test_the_area_under_the_curve_counts_ties_as_half():
    scores, is_positive = np.random.default_rng(0).integers(5, size=90), np.arange(90) < 30
    expected = stats.mannwhitneyu(scores[:30], scores[30:]).statistic / 1800
    assert area_under_curve(scores, is_positive) == pytest.approx(expected)
