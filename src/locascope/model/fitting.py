"""Fitting a pipeline to all of the data, the way that the probe fitted it to some."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from locascope.checks.adjusted import Adjusted, adjusted_of
from locascope.checks.findings import Labels
from locascope.checks.labels import doubts_of
from locascope.evaluation.evidence import bounded, widened
from locascope.evaluation.folds import FOLDS, LEAST_A_CLASS, TRAINING, assign_folds, in_turns
from locascope.evaluation.statistics import Estimate
from locascope.evaluation.subset import Subset
from locascope.learners.nystroem import fit_on_centres
from locascope.learners.ridge import Fit, Kernel
from locascope.variables.roles import Roles

MOST_EXACT, CENTRES = 8000, 4000

_BATCH = 2000


@dataclass(frozen=True)
class Head:
    """The `arrays` of a model's head, and what its held-out outputs say."""

    arrays: dict[str, Tensor]
    trained_on: int
    tested: int
    score: Estimate
    adjusted: Adjusted | None
    labels: Labels


def fit_head(roles: Roles, rows: np.ndarray, features: Tensor, bandwidth: float) -> Head:
    """`features` are (rows, F). Of a given split only the training part is fitted to."""
    dataset = roles.dataset
    trains = (dataset.given_splits[rows] == "train") | dataset.is_split_made
    # A test sample with a copy or its group in training is no test.
    is_clean = ~np.isin(dataset.clusters[rows], dataset.clusters[rows[trains]])
    tests = (dataset.given_splits[rows] == "test") & is_clean
    if len(np.unique(dataset.strata[rows[tests]])) < len(np.unique(dataset.strata[rows])) / 2 + 0.5:
        tests = trains
    tests = trains if roles.weighting.lacks_test else tests
    tested = 0 if tests is trains else int(tests.sum())
    # As in the probe, a class that is too small to test is left out of the score.
    if (
        is_large := np.bincount(dataset.strata)[dataset.strata[rows]] >= LEAST_A_CLASS
    ).mean() > 0.5:
        tests = tests & is_large
    subset = Subset(dataset, rows, np.where(trains, TRAINING, 0), roles.weighting, bandwidth)
    kernel, fit, outputs = _fitted(subset, features)

    def estimate(scored: Subset, outputs: np.ndarray) -> Estimate:
        score = scored.predictions(outputs, tests).score()
        return bounded(widened(score, tests.sum() / trains.sum()), dataset.metric)

    score = as_it_is = estimate(subset, outputs)
    ordinary = None
    if roles.weighting.is_adjusted:
        usual = _fitted(subset.unadjusted(), features)[2]
        ordinary, as_it_is = estimate(subset, usual), estimate(subset.unadjusted(), usual)
    predictions = subset.predictions(outputs, tests)
    adjusted = adjusted_of(roles, rows[tests], predictions, score, as_it_is.value, ordinary)
    if dataset.classes:
        factor = _inverse_temperature(fit.held_out, subset.targets[trains], subset.weights(trains))
        duals, offset = factor * fit.duals, factor * fit.offset
    else:
        mean, deviations = (torch.tensor(own).float() for own in subset.scale)
        duals, offset = fit.duals * deviations, fit.offset * deviations + mean
    arrays = {"mean": kernel.mean, "spread": kernel.spread, "centres": kernel.centres}
    labels = doubts_of(subset.predictions(outputs), rows, dataset.classes)
    arrays |= {"duals": duals, "offset": offset}
    return Head(
        arrays,
        int(trains.sum()),
        tested,
        score,
        adjusted,
        labels,
    )


def _fitted(subset: Subset, features: Tensor) -> tuple[Kernel, Fit, np.ndarray]:
    """Also return (N, K) outputs, each from a fit that had not seen that sample."""
    places, random = np.flatnonzero(~subset.tested), np.random.default_rng(0)
    if len(places) <= MOST_EXACT:
        kernel, problem = subset.problem(features, places)
        (fit,) = problem.fits([torch.zeros(len(places), dtype=torch.bool)])
    else:
        rows = subset.rows[places]
        centres = np.isin(
            subset.rows, in_turns(subset.dataset, rows, subset.weighting, random)[:CENTRES]
        )
        kernel = Kernel.of(features[torch.from_numpy(centres)], subset.bandwidth)
        folds = assign_folds(subset.dataset.strata[rows], subset.clusters[places], FOLDS, random)
        fit = fit_on_centres(
            kernel,
            features[places],
            subset.targets[places],
            subset.weights(places),
            torch.from_numpy(folds),
            subset.propensities(places),
        )
    outputs = torch.zeros_like(subset.targets)
    outputs[places] = fit.held_out
    for few in torch.from_numpy(np.flatnonzero(subset.tested)).split(_BATCH):
        outputs[few] = fit(kernel(features[few]))
    return kernel, fit, outputs.numpy()


def _inverse_temperature(outputs: Tensor, targets: Tensor, weights: Tensor) -> float:
    """Return the factor under which the softmax of (N, K) held-out outputs is calibrated.

    The targets are smoothed as by Platt (1999), so that data without a mistake gives no certainty.
    """
    from scipy.optimize import minimize_scalar

    smoothed = (targets * len(targets) + 1) / (len(targets) + targets.shape[1])

    def loss(logarithm: float) -> float:
        return -float(weights @ (smoothed * (outputs * np.exp(logarithm)).log_softmax(1)).sum(1))

    return float(np.exp(minimize_scalar(loss, bounds=(-4, 6), method="bounded").x))
