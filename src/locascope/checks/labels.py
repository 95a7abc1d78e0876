"""The labels that are likeliest to be wrong, by the outputs of fits that had not seen them."""

from typing import Any

import numpy as np

from locascope.checks.finding import (
    CLEAR,
    FOUND,
    NOT_TESTABLE,
    SHOWN,
    Context,
    Finding,
    share_text,
)
from locascope.evaluation.statistics import share_of
from locascope.support.pictures import Strip

_LEAST_SKILL = 0.3
_DOUBTFUL = 0.6  # Of the margin by which a rightly labelled sample usually wins.
_FAR_OFF = 4  # Times a numeric target's usual error.
_LEAST_SHARE, _LEAST_COUNT = 0.02, 5
_BEYOND_MISTAKES = 0.35  # Of a learner's mistakes on right labels, fewer than these are so sure.


def check_labels(context: Context) -> list[Finding]:
    dataset, samples = context.dataset, context.samples
    pairs = dataset.copies.pairs
    torn = pairs[np.not_equal(*dataset.labels[pairs.T])] if dataset.classes else pairs[:0]
    text = f" {len(torn):,} pairs of copies have two labels." * bool(len(torn))
    pictures = [
        strip
        for pair in torn[:3]
        for strip in context.strip(
            " and ".join(context.classes[c] for c in dataset.labels[pair]), pair
        )
    ]
    common: dict[str, Any] = {
        "kind": "labels",
        "advice": "`files.csv` ranks them by `doubt`. Look at the first, and mend the labels.",
    }
    if (fitted := context.best) is None or fitted.result.skill.mean() < _LEAST_SKILL:
        why = "No learner is good enough to doubt a label." if fitted else "It needs a learner."
        if not len(rows := np.unique(torn)):
            return [Finding(kind="labels", outcome=NOT_TESTABLE, text=why)]
        size, span = share_of(len(rows), len(dataset))
        common |= {"size": size, "interval": span, "rows": rows, "pictures": pictures}
        return [Finding(outcome=FOUND, text=text.strip(), **common)]
    subset, outputs = fitted.subset, fitted.result.outputs
    if dataset.classes:
        rivals = np.where(subset.targets.numpy() > 0, -np.inf, outputs)
        doubts = rivals.max(1) - outputs[np.arange(len(subset)), subset.labels]
        is_doubtful = doubts > _DOUBTFUL * max(
            -np.median(np.sort(doubts)[: len(doubts) // 2 + 1]), 0.3
        )
        suggested = np.array(dataset.classes, object)[rivals.argmax(1)]
        given = np.array(dataset.classes, object)[subset.labels]
    else:
        doubts = np.sqrt(subset.scores(outputs))
        is_doubtful = doubts > max(_FAR_OFF * 1.48 * np.median(doubts), 0.5)
        suggested, given = (
            np.char.mod("%.4g", v[:, 0]) for v in (subset.predictions(outputs), subset.labels)
        )
    worst = np.argsort(-doubts, kind="stable")[: min(is_doubtful.sum(), SHOWN)]
    if len(worst):
        label = "; ".join(f"{given[place]} → {suggested[place]}" for place in worst)
        pictures.insert(
            0,
            Strip(
                f"labelled → suggested: {label}", context.strip("", subset.rows[worst])[0].pixels
            ),
        )
    size, span = share_of(is_doubtful.sum(), len(subset))
    is_suggested = doubts > 0 if dataset.classes else is_doubtful
    mistakes = (doubts > 0).sum() if dataset.classes else 0
    is_many = is_doubtful.sum() >= max(
        _LEAST_COUNT, _LEAST_SHARE * len(subset), _BEYOND_MISTAKES * mistakes
    )
    share = f", or {share_text(size, span)}," * (size >= 0.01)
    few = ", which the learner's own mistakes can explain" * bool(is_doubtful.any() and not is_many)
    return [
        Finding(
            outcome=FOUND if len(torn) or is_many else CLEAR,
            text=(
                f"{is_doubtful.sum():,} of {len(subset):,} {samples}{share} "
                f"look clearly unlike their label{few}.{text}"
            ),
            size=size,
            interval=span,
            rows=np.union1d(subset.rows[is_doubtful], torn).astype(int),
            scores=dict(zip(subset.rows.tolist(), doubts.tolist(), strict=True)),
            suggestions=dict(
                zip(
                    subset.rows[is_suggested].tolist(),
                    suggested[is_suggested].tolist(),
                    strict=True,
                )
            ),
            pictures=pictures,
            **common,
        )
    ]
