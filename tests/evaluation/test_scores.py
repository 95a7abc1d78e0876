"""Scores and tests against scikit-learn and scipy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from locascope.evaluation.metrics import mean_average_precision, mean_recall, r_squared
from locascope.evaluation.predictions import Predictions
from locascope.evaluation.statistics import area_under_curve, fisher
from locascope.evaluation.weights import propensities

seeds = st.integers(0, 10**6)


@given(seeds)
def test_weighted_scores_are_scikit_learns(seed):
    random = np.random.default_rng(seed)
    labels, said, weights = np.arange(90) % 3, random.integers(3, size=90), random.random(90)
    predictions = Predictions.of(labels, said, ids=np.arange(90), weights=weights)
    wanted = metrics.balanced_accuracy_score(labels, said, sample_weight=weights)
    assert predictions.score().value == pytest.approx(wanted)
    half = metrics.balanced_accuracy_score(labels[:45], said[:45], sample_weight=weights[:45])
    assert predictions.take(slice(45)).score().value == pytest.approx(half)

    targets, guesses = random.normal(size=(2, 90, 1))
    numeric = Predictions.of(targets, guesses, 2, ids=np.arange(90), weights=weights)
    wanted = metrics.r2_score(targets, guesses, sample_weight=weights)
    stored = Predictions.from_table(numeric.table("any", "none"))
    assert numeric.score().value == pytest.approx(wanted) == stored.score().value


@given(seeds)
def test_the_mean_average_precision_is_scikit_learns_also_with_ties_and_from_a_table(seed):
    random = np.random.default_rng(seed)
    truth, weights = random.random((60, 4)) < 0.3, 0.1 + random.random(60)
    outputs = (truth + random.normal(size=truth.shape)).round(1)
    found = Predictions(
        ids=np.arange(60),
        labels=np.zeros(60),
        predicted=None,
        scores=np.zeros(60),
        truth=truth,
        outputs=outputs,
        weights=weights,
        tag_weights=weights[:, None].repeat(4, 1),
    )
    wanted = metrics.average_precision_score(truth, outputs, sample_weight=weights)
    stored = Predictions.from_table(found.table("any", "none"))
    assert found.score().value == pytest.approx(wanted) == stored.score().value


@pytest.mark.parametrize("metric", ["recall", "r2", "precision"])
def test_an_influence_is_the_slope_of_its_metric(metric):
    random = np.random.default_rng(0)
    weights, (first, second) = 0.5 + random.random(40), random.random((2, 40, 3))

    def measured(weights):
        if metric == "recall":
            return mean_recall(np.arange(40) % 3, first[:, 0] > 0.4, weights)
        if metric == "r2":
            return r_squared(first[:, 0], second[:, 0], weights)
        return mean_average_precision(first > 0.6, second.round(1), weights[:, None].repeat(3, 1))

    value, _, influence = measured(weights)
    slopes = [(measured(weights * (1 + 1e-6 * step)).value - value) / 1e-6 for step in np.eye(40)]
    assert influence == pytest.approx(slopes, abs=1e-5)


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
    oracle = LogisticRegression(class_weight="balanced", tol=1e-8)
    oracle.fit(design, labels, sample_weight=1e6)  # Beside such weights, its penalty is nothing.
    assert np.abs(propensities(strata, labels) - oracle.predict_proba(design)).max() < 0.005
