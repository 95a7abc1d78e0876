"""The order of the rows as a variable.

Windows of one recording, or pictures of one day, lie side by side even where no name says so.
"""

import numpy as np
import torch

from locascope.data.dataset import Dataset
from locascope.evaluation.folds import FOLDS, ranks_within
from locascope.learners.basis import Basis
from locascope.variables.likeness import MIN_DROP, SimpleLearner
from locascope.variables.simple import raw_features, simple_features

_MIN_IN_STRETCH = 6  # Clusters.
_RUN = 6  # Neighbours that are sampled together.
_COMPARED, _MAX_SHIFT, _MAX_LOOKED_AT = 3, 30, 6000  # Rows: on each side of a cut; from it; in all.


def neighbours_leak(dataset: Dataset) -> bool:
    """Say whether keeping stretches of rows together clearly costs either of two simple learners."""
    clusters = dataset.clusters
    sizes = np.bincount(dataset.strata[np.unique(clusters, return_index=True)[1]])
    if np.count_nonzero(sizes) < 2 or np.median(sizes[sizes > 0]) < FOLDS * _MIN_IN_STRETCH:
        return False
    keys, parts = _sequences(dataset)
    stretches = keys * parts + ranks_within(keys) * parts // np.bincount(keys)[keys]
    learners = [SimpleLearner(dataset, extract) for extract in (raw_features, simple_features)]
    rows = learners[0].sample_for(np.arange(len(dataset)) // _RUN)
    effects = (learner.effect(rows, clusters, stretches[clusters]) for learner in learners)
    return any(effect and effect.is_real(MIN_DROP, len(learners)) for effect in effects)


def stretch_names(dataset: Dataset, groups: np.ndarray | None = None) -> np.ndarray:
    """Return (N,) names of long stretches of rows. Each of the (N,) `groups` lies in one."""
    (keys, parts), numbers = _sequences(dataset), np.zeros(len(dataset), int)
    sequences = [np.flatnonzero(keys == key) for key in np.unique(keys)]
    reach = min(_MAX_SHIFT, _MAX_LOOKED_AT // (2 * parts * len(sequences)))
    for rows in sequences:
        cuts = len(rows) * np.arange(1, parts) // parts
        if (shift := min(reach, len(rows) // parts // 2 - _COMPARED)) > 0:
            cuts = _sharpest(dataset, rows, cuts, shift)
        numbers[rows] = numbers.max() + 1 + np.searchsorted(cuts, np.arange(len(rows)), "right")
    return np.char.mod("stretch %d", numbers if groups is None else numbers[groups]).astype(object)


def _sequences(dataset: Dataset) -> tuple[np.ndarray, int]:
    """Return (N,) numbers of the sequences that are cut, and into how many stretches each.

    Where the rows are sorted by class, each class is cut, so that every fold can have some of it.
    """
    splits = np.unique(dataset.given_splits, return_inverse=True)[1] * (not dataset.is_split_made)
    keys = splits * (dataset.strata.max() + 1) + dataset.strata
    keys = np.unique(keys, return_inverse=True)[1]
    is_sorted = np.count_nonzero(np.diff(keys)) < FOLDS * (keys.max() + 1)
    return (keys, FOLDS) if is_sorted and not dataset.targets else (splits, 2 * FOLDS)


def _sharpest(dataset: Dataset, rows: np.ndarray, cuts: np.ndarray, shift: int) -> np.ndarray:
    """Move each cut, by at most `shift`, to where the rows change most, as between recordings."""
    around = cuts[:, None] + np.arange(-shift - _COMPARED, shift + _COMPARED)
    parts = (extract(dataset, rows[around.ravel()]) for extract in (raw_features, simple_features))
    scaled = torch.cat([part / Basis.of(part).spread for part in parts], 1).unflatten(
        0, around.shape
    )
    means = scaled.unfold(1, _COMPARED, 1).mean(3)
    changes = torch.linalg.vector_norm(means[:, _COMPARED:] - means[:, :-_COMPARED], dim=2)
    return cuts - shift + changes.argmax(1).numpy()
