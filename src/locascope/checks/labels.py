"""The labels that are likeliest to be wrong, by the outputs of fits that had not seen them."""

from dataclasses import replace

import numpy as np

from locascope.checks.context import SHOWN, Context
from locascope.checks.findings import Finding, Labels, NotTestable
from locascope.evaluation.predictions import Predictions
from locascope.evaluation.statistics import proportion

_LEAST_SKILL = 0.3
_DOUBTFUL = 0.6  # Of the margin by which a rightly labelled sample usually wins.
_FAR_OFF = 4  # Times a numeric target's usual error.
_LEAST_SHARE, _LEAST_COUNT = 0.02, 5
_BEYOND_MISTAKES = 0.35  # Of a learner's mistakes on right labels, fewer than these are so sure.


def check_labels(context: Context) -> list[Finding]:
    dataset, pairs, fitted = context.dataset, context.dataset.copies.pairs, context.best
    conflicts = pairs[np.not_equal(*dataset.labels[pairs.T])] if dataset.classes else pairs[:0]
    pictures = [
        strip
        for pair in conflicts[:3]
        for strip in context.strip(" and ".join(context.names(dataset.labels[pair])), pair)
    ]
    if fitted is None or fitted.result.skill.mean() < _LEAST_SKILL:
        if not len(conflicts):
            return [NotTestable(check="labels", lacks="skill" if fitted else "learner")]
        found = Labels(check="labels", size=proportion(len(np.unique(conflicts)), len(dataset)))
    else:
        found = doubts_of(fitted.predictions(), fitted.subset.rows, dataset.classes)
        found = replace(found, learner=fitted.pipeline)
        if worst := list(found.rows[:SHOWN]):
            given = (
                context.names(dataset.strata[worst])
                if dataset.classes
                else dataset.labels[worst, 0]
            )
            changes = (
                f"{own} → {found.suggestions[row]}" for own, row in zip(given, worst, strict=True)
            )
            pictures[:0] = context.strip(f"labelled → suggested: {'; '.join(changes)}", worst)
    return [
        replace(
            found,
            is_found=found.is_many or len(conflicts) > 0,
            conflicting={a: b for pair in conflicts.tolist() for a, b in (pair, pair[::-1])},
            rows=np.union1d(found.rows, conflicts).astype(int),
            pictures=pictures,
        )
    ]


def doubts_of(predictions: Predictions, rows: np.ndarray, classes: list[str]) -> Labels:
    """Its `rows` are the doubtful ones among those given, the worst first."""
    assert predictions.outputs is not None and predictions.predicted is not None
    if classes:
        is_own = predictions.labels[:, None] == np.array(classes, object)
        rivals = np.where(is_own, -np.inf, predictions.outputs)
        doubts = rivals.max(1) - predictions.outputs[is_own]
        usual_margin = -np.median(np.sort(doubts)[: len(doubts) // 2 + 1])
        is_doubtful, is_suggested = doubts > _DOUBTFUL * max(usual_margin, 0.3), doubts > 0
        suggested, mistakes = predictions.predicted, is_suggested.sum()
    else:
        doubts = np.sqrt(predictions.scores)
        is_doubtful = is_suggested = doubts > max(_FAR_OFF * 1.48 * np.median(doubts), 0.5)
        suggested, mistakes = np.char.mod("%.4g", predictions.predicted[:, 0]), 0
    count = int(is_doubtful.sum())
    worst = rows[np.argsort(-doubts, kind="stable")[:count]]
    return Labels(
        check="labels",
        size=proportion(count, len(rows)),
        rows=worst,
        doubtful=worst.tolist(),
        is_many=count >= max(_LEAST_COUNT, _LEAST_SHARE * len(rows), _BEYOND_MISTAKES * mistakes),
        doubts=dict(zip(rows.tolist(), doubts.tolist(), strict=True)),
        suggestions=dict(
            zip(rows[is_suggested].tolist(), suggested[is_suggested].tolist(), strict=True)
        ),
    )
