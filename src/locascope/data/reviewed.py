"""What a review changed, by the columns of `files.csv` that say how things stood before it.

Dropping or relabelling what a learner gets wrong would raise any score, whether or not the labels
were wrong. So such files are still tested, under their first label and in their first split.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from locascope.data.source import DROPPED, SPLITS, Sample
from locascope.data.target import Target

FIRST_LABEL, FIRST_SPLIT = "first_label", "first_split"
REVIEW_COLUMNS = ("doubt", "problems", FIRST_LABEL, FIRST_SPLIT)

_BEYOND_LUCK = 1.64  # Standard errors, one-sided at 5%.
_LEAST_RENAMED = 5


def doubted_and_moved(samples: Sequence[Sample]) -> np.ndarray:
    """Return (N,) bool: the samples that left their split because a learner doubted them.

    Dropping a site, or copies, takes right answers away with the wrong ones. Testing only the wrong
    ones would lower the score, so a set that was dropped without regard to doubt is let go.
    """
    doubts = pd.to_numeric(pd.Series([own.review.get("doubt") for own in samples]), "coerce")
    problems = [own.review.get("problems", "").split("; ") for own in samples]
    is_flagged = np.array(["labels" in own for own in problems])
    is_leak = np.array([bool({"duplicates", "groups"} & set(own)) for own in problems])
    was_tested = np.array([first_split(own) == "test" for own in samples])
    is_dropped = np.array([own.split == DROPPED for own in samples])
    is_trained = np.array([own.side == "train" for own in samples])
    found = np.zeros(len(samples), bool)
    for is_moved, could in ((is_dropped, True), (was_tested & is_trained, was_tested)):
        flagged, rest = is_moved[is_flagged & could], is_moved[~is_flagged & ~is_leak & could]
        if flagged.sum() * max(len(rest), 1) > 2 * rest.sum() * len(flagged):
            found |= is_moved & is_flagged
        ranked = doubts.where(~is_leak & could).rank(pct=True).to_numpy()
        ranks = ranked[others := is_moved & ~np.isnan(ranked)]
        if len(ranks) and (ranks.mean() - 0.5) * np.sqrt(12 * len(ranks)) > _BEYOND_LUCK:
            found |= others
    return found


def first_split(sample: Sample) -> str:
    split = sample.review.get(FIRST_SPLIT, "")
    return split if split in SPLITS else "train"


def first_labels(samples: Sequence[Sample], labels: np.ndarray, target: Target) -> np.ndarray:
    """Return `labels` as they were before single ones were changed.

    A class that was renamed or joined to another, or a column in new units, is no such change.
    """
    if not any(FIRST_LABEL in own.review for own in samples):
        return labels
    now, first = target.texts(labels), labels.copy()
    texts = [own.review.get(FIRST_LABEL, text) for own, text in zip(samples, now, strict=True)]
    changes = pd.Series(now != np.array(texts, object))
    by_label = changes.groupby(np.array(texts, object))
    is_renamed = (by_label.transform("mean") > 0.5) & (by_label.transform("size") >= _LEAST_RENAMED)
    for row in np.flatnonzero(changes & ~is_renamed) if changes.mean() <= 0.5 else ():
        if (label := target.parsed(texts[row])) is not None:
            first[row] = label
    return first
