"""The score that is left without the confounders, or else what to collect to get one."""

from dataclasses import dataclass, field, replace
from typing import Any, TypedDict

import numpy as np

from locascope.checks.confounders import LEAST_MEMBERS
from locascope.checks.context import Fitted
from locascope.evaluation.evidence import bounded, widened
from locascope.evaluation.predictions import Predictions
from locascope.evaluation.statistics import Estimate, contingency
from locascope.variables.balancing import LEAST_EFFECTIVE
from locascope.variables.roles import Roles
from locascope.variables.variable import NOT_CHECKED

# So many samples of a `class` are wanted that have this `value` of a `confounder`.
Wanted = TypedDict("Wanted", {"class": str, "confounder": str, "value": str, "count": int})


@dataclass(frozen=True, kw_only=True)
class Adjusted:
    """The score where the `confounders` no longer go with the label. It is also read as a dict.

    Attributes:
        score, interval: of a model that is fitted against them, or of the audited one. None, with
            a `reason`, where the data has too few counter-examples.
        as_it_is: the score of an ordinary or the audited model, on the data as it is.
        worst_group: its score on the class and the confounder's value that it does worst on.
        ordinary: what a model that is fitted as usual scores there. None in an audit.
        is_corrected: the model was fitted against them, which takes counter-examples in training.
        across: those that are groups too, so that every score is on values not met in training.
        unscored: the classes that the score leaves out, since they lack counter-examples.
        collect: the samples that would let those be scored.
    """

    confounders: list[str]
    as_it_is: float
    score: float | None = None
    interval: list[float] | None = None
    worst_group: float | None = None
    worst_group_name: str | None = None
    ordinary: float | None = None
    ordinary_interval: list[float] | None = None
    reason: str | None = None
    is_corrected: bool = False
    across: list[str] = field(default_factory=list)
    unscored: list[str] = field(default_factory=list)
    collect: list[Wanted] = field(default_factory=list)

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]

    def get(self, name: str, default: Any = None) -> Any:
        return vars(self).get(name, default)


def adjusted_of(
    roles: Roles,
    rows: np.ndarray,
    predictions: Predictions,
    score: Estimate,
    as_it_is: float,
    ordinary: Estimate | None = None,
) -> Adjusted | None:
    """`predictions` are for these `rows`, and their weighted `score` is given."""
    if roles.balance is None:
        return None
    found = without_score(roles, as_it_is, roles.balance.unscored)
    if roles.balance.weighting is None:
        return found
    worst, name = min(_group_scores(roles, rows, predictions), default=(None, None))
    return replace(
        found,
        is_corrected=ordinary is not None and roles.balance.can_fit,
        across=[
            name for name in found.confounders if ordinary and name in roles.dataset.grouped_by
        ],
        score=score.value,
        interval=score.interval,
        worst_group=worst,
        worst_group_name=name,
        ordinary=ordinary.value if ordinary else None,
        ordinary_interval=ordinary.interval if ordinary else None,
    )


def learner_scores(
    fitted: Fitted, ordinary: Fitted, roles: Roles
) -> tuple[Estimate, Adjusted | None]:
    """Return one learner's score on the data as it is, and without the confounders."""
    subset, tested = fitted.subset, fitted.subset.tested

    def estimate(predictions: Predictions) -> Estimate:
        score = widened(predictions.score(), tested.sum() / subset.trained_on)
        return bounded(score, subset.dataset.metric)

    as_it_is, predictions = estimate(ordinary.predictions(tested)), fitted.predictions(tested)
    usual = estimate(subset.predictions(ordinary.result.outputs, tested))
    rows, score = subset.rows[tested], estimate(predictions)
    return as_it_is, adjusted_of(roles, rows, predictions, score, as_it_is.value, usual)


def without_score(roles: Roles, as_it_is: float, unscored: np.ndarray) -> Adjusted:
    return Adjusted(
        confounders=list(dict.fromkeys(variable.option for variable in roles.adjusted_for)),
        as_it_is=as_it_is,
        unscored=[roles.dataset.stratum_names[label] for label in unscored],
        collect=_wanted(roles, unscored),
    )


def _group_scores(
    roles: Roles, rows: np.ndarray, predictions: Predictions
) -> list[tuple[float, str]]:
    """Score each class under each value of each confounder, or for numeric targets each value."""
    dataset, found = roles.dataset, []
    is_scored = roles.weighting.is_scored[rows]
    labels = dataset.labels[rows] if dataset.classes else np.zeros(len(rows), int)
    for variable in roles.adjusted_for:
        cells = np.where(is_scored, variable.codes[rows] * (labels.max() + 1) + labels, -1)
        cells, firsts, numbers, counts = np.unique_all(cells)
        # Among many classes no cell may have enough, and then the larger ones stand in.
        least = min(LEAST_MEMBERS, max(np.sort(counts)[-min(labels.max() + 2, len(counts))], 3))
        for place in np.flatnonzero((counts >= least) & (cells >= 0)):
            score = predictions.take(numbers == place).score().value
            row, name = rows[firsts[place]], variable.name
            where = f"{name} {variable.values[row]}"
            label = f"{dataset.classes[dataset.labels[row]]}, " if dataset.classes else ""
            found.append((round(score, 4), label + where))
    return found


def _wanted(roles: Roles, classes: np.ndarray) -> list[Wanted]:
    """For each class, name the value that the other classes have most and that it has least."""
    dataset, wanted = roles.dataset, []
    tables = [contingency(variable.codes, dataset.strata) for variable in roles.adjusted_for]
    for label in classes:
        options = []
        for variable, counts in zip(roles.adjusted_for, tables, strict=True):
            shares = counts / counts.sum(0).clip(min=1)
            gaps = np.delete(shares, label, 1).mean(1) - shares[:, label]
            values = np.unique(variable.values)
            best = np.where(values == NOT_CHECKED, -1, gaps).argmax()
            options.append((gaps[best], variable.name, str(values[best]), counts[best, label]))
        _, name, value, have = max(options, key=lambda option: option[0])
        count = int(max(LEAST_EFFECTIVE - have, 2 * LEAST_MEMBERS))
        own = dataset.stratum_names[label]
        wanted.append(Wanted({"class": own, "confounder": name, "value": value, "count": count}))
    return wanted
