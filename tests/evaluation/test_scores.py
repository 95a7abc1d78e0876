"""Scores and tests against scikit-learn and scipy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from locascope.evaluation.predictions import Predictions
from locascope.evaluation.statistics import area_under_curve, fisher
from locascope.variables.balancing import _propensities

seeds = st.integers(0, 10**6)


@given(seeds)
def test_weighted_scores_are_scikit_learns(seed):
    random = np.random.default_rng(seed)
    labels, said, sides = np.arange(90) % 3, random.integers(3, size=90), np.arange(90) // 45
    predictions, weights = Predictions.of(labels, said, ids=np.arange(90)), random.random(90)
    wanted = metrics.balanced_accuracy_score(labels, said, sample_weight=weights)
    assert predictions.score(weights).value == pytest.approx(wanted)
    half = metrics.balanced_accuracy_score(labels[:45], said[:45], sample_weight=weights[:45])
    assert predictions.score(weights, by=sides)[0].value == pytest.approx(half)

    targets, guesses = random.normal(size=(2, 90, 1))
    numeric = Predictions.of(targets, guesses, 2, ids=np.arange(90), weights=weights)
    wanted = metrics.r2_score(targets, guesses, sample_weight=weights)
    stored = Predictions.from_table(numeric.table("any", "none"))
    assert numeric.score().value == pytest.approx(wanted) == stored.score().value


def test_copies_in_one_cluster_narrow_no_interval():
    hits = np.random.default_rng(0).integers(2, size=100)
    once, often = (
        Predictions.of(
            np.ones(100 * n),
            hits.repeat(n),
            ids=np.arange(100 * n),
            clusters=np.arange(100).repeat(n),
        )
        for n in (1, 9)
    )
    assert once.score().interval == pytest.approx(often.score().interval, abs=1e-3)


@given(seeds)
def test_the_tests_are_scipys(seed):
    random = np.random.default_rng(seed)
    (a, b), (c, d) = table = random.integers(1, 30, (2, 2))
    assert fisher(a, a + b, c, c + d) == pytest.approx(stats.fisher_exact(table, "greater").pvalue)
    scores, is_positive = random.integers(5, size=40), np.arange(40) % 3 == 0
    assert area_under_curve(scores, is_positive) == pytest.approx(
        metrics.roc_auc_score(is_positive, scores)
    )


def test_the_propensities_are_those_of_a_logistic_regression():
    random = np.random.default_rng(0)
    labels = random.choice(3, 6000, p=[0.5, 0.3, 0.2])
    strata = np.where(
        random.random((6000, 2)) < 0.5, labels[:, None], random.integers(3, size=(6000, 2))
    )
    design = np.eye(3)[strata].reshape(6000, -1)
    oracle = LogisticRegression(C=1e6, class_weight="balanced", tol=1e-8).fit(design, labels)
    patterns, table, _ = _propensities(strata, labels)
    assert np.abs(table[patterns] - oracle.predict_proba(design)).max() < 0.005
