"""The user's other columns: whether each tells the label, shows, or moves the score."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from locascope.checks.comparing import Change, scores_of
from locascope.checks.finding import CLEAR, FOUND, NOT_TESTABLE, Context, Finding
from locascope.data.dataset import Dataset
from locascope.data.groups import is_from_name
from locascope.data.labels import is_number
from locascope.evaluation.bootstrap import interval
from locascope.evaluation.statistics import ALARM_RATE, association
from locascope.evaluation.subset import Subset
from locascope.learners.ridge import Ridge
from locascope.support.text import listed, score_text

_MOST_VALUES, _LEAST_MEMBERS, _MOST_SAMPLES = 24, 10, 3000
_SENTENCE = 5  # Spaces. A caption describes the sample, and is no attribute.
_LEAST_STRENGTH, _LEAST_LOSS, _SURE = 0.25, 0.1, 3.5  # Cramér's V; of the score; standard errors.


def attributes_of(dataset: Dataset) -> dict[str, np.ndarray]:
    """Return (N,) categories for each column that is no group. Numbers go by their quarters."""
    found = {}
    for name, values in dataset.columns.items():
        values = np.where(values == "", "(none)", values).astype(str)
        distinct, kinds, counts = np.unique(values, return_inverse=True, return_counts=True)
        numbers = np.array([float(value) if is_number(value) else np.nan for value in distinct])[
            kinds
        ]
        is_of_some = (values == "(none)").mean() > 0.2  # Files that are named in several ways.
        if is_from_name(name) and (is_of_some or _spells_the_label(kinds, dataset)):
            continue
        if name in dataset.grouped_by or np.median(np.char.count(values, " ")) >= _SENTENCE:
            continue
        if len(distinct) > 8 and np.isfinite(numbers).mean() > 0.5 and not is_from_name(name):
            edges = np.unique(np.nanquantile(numbers, [0, 0.25, 0.5, 0.75, 1], method="lower"))
            ranges = np.array([f"{low:g} to {high:g}" for low, high in itertools.pairwise(edges)])
            quarters = np.searchsorted(edges[1:-1], numbers, "right")
            values = np.where(np.isfinite(numbers), ranges[quarters], "(none)")
        else:
            is_kept = (np.argsort(np.argsort(-counts, kind="stable")) < _MOST_VALUES) & (
                counts >= 5
            )
            if counts[is_kept].sum() < len(values) / 2:
                continue
            values = np.where(is_kept[kinds], values, "(other)")
        if len(np.unique(values)) > 1:
            found[name] = values
    return found


def scores_by_value(
    subset: Subset, outputs: np.ndarray, column: str, values: np.ndarray
) -> Iterator[dict[str, Any]]:
    """Yield the rows of `by_attribute`, for the (N,) `values` of the task's samples."""
    for value in np.unique(values):
        if (count := int((members := values == value).sum())) >= _LEAST_MEMBERS:
            drawn = scores_of(subset, outputs, members, balanced=_has_each_class(subset, members))
            row = {"column": column, "value": str(value), "count": count}
            yield row | {"score": round(float(drawn[0]), 4), "interval": _padded(drawn, count)}


def check_attributes(context: Context) -> list[Finding]:
    if not (attributes := attributes_of(context.dataset)):
        return [
            Finding(
                kind="attribute",
                outcome=NOT_TESTABLE,
                text="The data has no other column or folder level.",
            )
        ]
    learned = None
    if context.best:
        subset, features = context.best.first(_MOST_SAMPLES)
        ridge = subset.problem(features)[1].ridge(context.best.result.penalty)
        learned = (
            _Learned(subset, ridge, ridge.held_out(subset.targets, subset.clusters).numpy())
            if np.ptp(subset.clusters)
            else None
        )
    findings = [
        _examined(context, learned, name, values, len(attributes))
        for name, values in attributes.items()
    ]
    details = {
        key: [row for f in findings for row in f.details.pop(key)]
        for key in ("by_attribute", "attributes")
    }
    text = (
        f"No other column tells the label{' or moves the score' * bool(learned)}: "
        f"{listed(attributes)}."
    )
    found = [f for f in findings if f.outcome == FOUND] or [
        Finding(kind="attribute", outcome=CLEAR, text=text)
    ]
    found[0].details.update(details)
    return found


@dataclass(frozen=True)
class _Learned:
    subset: Subset
    ridge: Ridge
    outputs: np.ndarray


def _examined(
    context: Context, learned: _Learned | None, name: str, values: np.ndarray, tries: int
) -> Finding:
    labels = context.dataset.strata
    kinds = np.unique(values, return_inverse=True)[1]
    alone = np.unique(np.c_[context.units, kinds, labels], axis=0, return_index=True)[1]
    strength, chance = association(kinds[alone], labels[alone])
    tells, guessing = _balanced_hits(kinds, labels), 1 / len(np.unique(labels))
    summary: dict[str, Any] = {"column": name, "tells_label": round(tells, 4)}
    sentences, rows, cost = [], [], None
    if is_found := strength >= _LEAST_STRENGTH and chance * tries < ALARM_RATE:
        sentences.append(
            f"{name!r} alone gives {tells:.0%} balanced accuracy, where guessing gives "
            f"{guessing:.0%}."
        )
    if learned and len(np.unique(own := kinds[learned.subset.rows])) > 1:
        subset, seen = learned.subset, values[learned.subset.rows]
        shown = learned.ridge.held_out(torch.eye(own.max() + 1)[own], subset.clusters).numpy()
        right = np.bincount(own, (shown / np.bincount(own).clip(min=1) ** 0.5).argmax(1) == own)
        shows = float((right / np.bincount(own).clip(min=1))[np.unique(own)].mean())
        left_out = learned.ridge.held_out(subset.targets, own).numpy()
        rows = [
            row | {"left_out": apart["score"]}
            for row, apart in zip(
                *(scores_by_value(subset, o, name, seen) for o in (learned.outputs, left_out)),
                strict=True,
            )
        ]
        before, after = (scores_of(subset, outputs) for outputs in (learned.outputs, left_out))
        # Leaving out half the samples costs by itself, so it is set beside a random half.
        _, firsts, numbers = np.unique(subset.clusters, return_index=True, return_inverse=True)
        dummy = np.random.default_rng(0).permutation(own)[firsts][numbers]
        fair = (
            scores_of(subset, learned.ridge.held_out(subset.targets, dummy).numpy())
            if np.ptp(dummy)
            else before
        )
        change = Change.of(subset, before, after)
        summary |= {"shows": round(shows, 4), "left_out": change.after}
        sentences.append(
            f"The {context.samples} give {name!r} away {shows:.0%} of the time, where guessing "
            f"gives {1 / len(np.unique(own)):.0%}, and one learner scores "
            f"{change.text('as it is', 'with each value left out of training in turn')}."
        )
        is_found |= min(change.lost, (fair - after)[0]) >= max(
            _LEAST_LOSS, _SURE * (fair - after).std()
        )
        if len(rows) > 1:
            worst = min(rows, key=lambda row: row["score"])
            summary["worst"], members = worst["value"], seen == worst["value"]
            sentences.append(
                f"It is lowest for {worst['value']!r}, at "
                f"{score_text(context.metric, worst['score'])}."
            )
            is_found |= falls_short(subset, learned.outputs, members)
        cost = change.lost
    advice = (
        f"If the model will meet new values of {name!r}, test on those: --group {name!r} keeps "
        "each on one side."
    )
    pictures = [
        s
        for value in np.unique(values)[:4]
        if is_found
        for s in context.strip(str(value), _spread(np.flatnonzero(values == value)))
    ]
    return Finding(
        kind="attribute",
        outcome=FOUND if is_found else CLEAR,
        text=" ".join(sentences),
        advice=advice,
        size=round(tells, 4),
        interval=_hits_interval(kinds, labels, tells) if is_found else None,
        cost=cost,
        details={"column": name, "by_attribute": rows, "attributes": [summary]},
        pictures=pictures,
    )


def _spells_the_label(kinds: np.ndarray, dataset: Dataset) -> bool:
    """File names often repeat the class, and no model sees them."""
    return association(kinds, dataset.strata)[0] > 0.8


def _balanced_hits(
    kinds: np.ndarray, labels: np.ndarray, weights: np.ndarray | None = None
) -> float:
    """Return the balanced accuracy of naming each value's likeliest class."""
    counts = np.zeros((kinds.max() + 1, labels.max() + 1))
    np.add.at(counts, (kinds, labels), 1 if weights is None else weights)
    shares = counts[:, counts.any(0)] / counts[:, counts.any(0)].sum(0)
    return float(shares.max(1).sum() / shares.shape[1])


def _hits_interval(kinds: np.ndarray, labels: np.ndarray, estimate: float) -> list[float]:
    random = np.random.default_rng(0)
    draws = [
        _balanced_hits(kinds, labels, random.standard_exponential(len(kinds))) for _ in range(100)
    ]
    return interval(np.array(draws), estimate)


def _has_each_class(subset: Subset, members: np.ndarray) -> bool:
    """A class of one or two samples would swing a balanced score."""
    counts = np.bincount(subset.dataset.strata[subset.rows[members]])
    return bool(counts[counts > 0].min() >= 3)


def _padded(drawn: np.ndarray, count: int) -> list[float]:
    """No mistake among a few samples still leaves room for some."""
    low, high = interval(drawn[1:], drawn[0])
    return [round(min(low, float(drawn[0]) - 2 / count), 4) if drawn[0] > 0.5 else low, high]


def falls_short(subset: Subset, outputs: np.ndarray, members: np.ndarray) -> bool:
    """Say whether some samples score clearly below the others of their classes."""
    skills, labels = (
        subset.scores(outputs) * (1 if subset.dataset.classes else -1),
        subset.dataset.strata[subset.rows],
    )
    usual = np.bincount(labels[~members], skills[~members], labels.max() + 1) / np.bincount(
        labels[~members], None, labels.max() + 1
    ).clip(min=1)
    members = members & np.isin(labels, labels[~members])
    if members.sum() < _LEAST_MEMBERS:
        return False
    error = skills.std() * np.hypot(
        *(len(np.unique(subset.clusters[side])) ** -0.5 for side in (members, ~members))
    )
    return bool((usual[labels] - skills)[members].mean() >= max(_LEAST_LOSS, (_SURE + 0.5) * error))


def _spread(rows: np.ndarray) -> np.ndarray:
    return rows[:: max(len(rows) // 8, 1)]
