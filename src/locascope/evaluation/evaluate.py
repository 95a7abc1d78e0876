"""From held-out outputs, of a learner or of a model, to the one score."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from locascope.evaluation.adjusted import Adjusted, wanted_for, worst_group
from locascope.evaluation.cross_validation import CrossValidated
from locascope.evaluation.planning import INSEPARABLE, MIN_TESTED
from locascope.evaluation.predictions import Predictions
from locascope.evaluation.protocol import Protocol
from locascope.evaluation.score import Score
from locascope.evaluation.statistics import Estimate
from locascope.evaluation.uncertainty import MIN_GROUPS

_MAX_CLASSES_SCORED = 200


@dataclass(frozen=True)
class Evaluation:
    """The `predictions` behind the `score`. If there are confounders, `adjusted` says more.

    `ordinary` and `as_it_is` are those of the fit that ignores them: with the weights, and without.
    """

    score: Score
    adjusted: Adjusted | None
    predictions: Predictions
    ordinary: Predictions
    as_it_is: Predictions


def evaluate_learner(result: CrossValidated) -> Evaluation:
    return evaluate(result.protocol, result.outputs, result.ordinary, result.adjusted_factors)


def evaluate(
    protocol: Protocol,
    outputs: np.ndarray,
    ordinary: np.ndarray | None = None,
    adjusted_factors: Sequence[int] = (),
) -> Evaluation:
    """Score (rows, K) outputs on the protocol's tested rows.

    `ordinary` are those of the same learner fitted as usual, where there is such a thing.
    """
    predictions = usual = as_it_is = protocol.predictions(outputs)
    score = _score(protocol, predictions, outputs)
    if not protocol.covariates:
        return Evaluation(score, None, predictions, usual, as_it_is)
    usual = protocol.predictions(outputs if ordinary is None else ordinary)
    kept = {name: why for name, why in protocol.left_out.items() if why != INSEPARABLE}
    plain = replace(protocol.unadjusted(), left_out=kept)
    as_it_is = plain.predictions(outputs if ordinary is None else ordinary)
    wanted = wanted_for(protocol)
    adjusted = Adjusted(
        confounders=score.without,
        as_it_is=round(as_it_is.measure().value, 4),
        reason=score.reason,
        unscored=list(dict.fromkeys(want["class"] for want in wanted)),
        collect=wanted,
    )
    if score.value is not None:
        worst, name = worst_group(protocol, predictions)
        estimate = None if ordinary is None else usual.score().estimate
        adjusted = replace(
            adjusted,
            score=score.value,
            interval=score.interval,
            worst_group=worst,
            worst_group_name=name,
            ordinary=estimate.value if estimate else None,
            ordinary_interval=estimate.interval if estimate else None,
            is_corrected=bool(adjusted_factors),
            across=[name for name in score.without if name in protocol.dataset.grouped_by],
        )
    return Evaluation(score, adjusted, predictions, usual, as_it_is)


def _score(protocol: Protocol, predictions: Predictions, outputs: np.ndarray) -> Score:
    dataset = protocol.dataset
    is_counted = np.ones(len(predictions), bool)
    if predictions.weights is not None:
        is_counted = predictions.weights > 0
    groups = len(np.unique(protocol.clusters[protocol.tested][is_counted]))
    score = Score(
        metric=dataset.metric,
        value=None,
        interval=None,
        tested=int(is_counted.sum()),
        groups=groups,
        is_split_given=protocol.is_split_given,
        without=list(dict.fromkeys(covariate.option for covariate in protocol.covariates)),
        left_out=protocol.left_out,
        caveats=list(protocol.caveats),
    )
    if reason := protocol.reason or _why_none(protocol, score):
        return replace(score, reason=reason, guessing=round(predictions.measure().guessing, 4))
    if groups < MIN_GROUPS:
        score.caveats.append(
            f"The test samples come from only {groups} of the groups, so the interval is wide."
        )
    found = predictions.score()
    return replace(
        score,
        value=found.estimate.value,
        interval=found.interval,
        guessing=round(found.guessing, 4),
        by_class=scores_by_class(predictions, dataset.target.names),
        upper_bound=_upper_bound(protocol, outputs),
    )


def _why_none(protocol: Protocol, score: Score) -> str | None:
    names = [protocol.dataset.factors[n].name for n, own in protocol.separable.items() if not own]
    if set(names) - protocol.left_out.keys():
        return (
            "The label cannot be told apart from the shortcut: a model could use that alone, and "
            "too few samples go against it to show whether it does."
        )
    if score.tested < MIN_TESTED:
        return f"Only {score.tested} samples could be tested. Collect at least {MIN_TESTED}."
    return None


def _upper_bound(protocol: Protocol, outputs: np.ndarray) -> float | None:
    """Score under the labels that a review left, and without the files that it dropped."""
    dataset, rows = protocol.dataset, protocol.rows[protocol.tested]
    if not (
        dataset.is_dropped[rows].any() or np.any((dataset.labels != dataset.first_labels)[rows])
    ):
        return None
    if not (places := protocol.tested & ~dataset.is_dropped[protocol.rows]).any():
        return None
    return round(protocol.predictions(outputs, places, labels=dataset.labels).measure().value, 4)


def scores_by_class(predictions: Predictions, names: list[str]) -> dict[str, Estimate]:
    found = {}
    for place, name in enumerate(names[:_MAX_CLASSES_SCORED]):
        if (part := predictions.of_output(place, name)) is not None:
            found[name] = part.score().estimate
    return found
