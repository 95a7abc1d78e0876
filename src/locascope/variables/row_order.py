"""The order of the rows as a variable.

Windows of one recording, or pictures of one day, lie side by side even where no name says so.
"""

import numpy as np
import torch

from locascope.data.dataset import Dataset
from locascope.data.source import natural_key
from locascope.evaluation.folds import FOLDS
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
    stretches, positions = np.zeros((2, len(dataset)), int)
    sequences, parts = _sequences(dataset)
    for number, rows in enumerate(sequences):
        stretches[rows] = number * parts + np.arange(len(rows)) * parts // len(rows)
    positions[np.concatenate(sequences)] = np.arange(len(dataset))
    learners = [SimpleLearner(dataset, extract) for extract in (raw_features, simple_features)]
    rows = learners[0].sample_for(positions // _RUN)
    effects = (learner.effect(rows, clusters, stretches[clusters]) for learner in learners)
    return any(effect and effect.is_real(MIN_DROP, len(learners)) for effect in effects)


def stretch_names(dataset: Dataset, groups: np.ndarray | None = None) -> np.ndarray:
    """Return (N,) names of long stretches of rows. Each of the (N,) `groups` lies in one."""
    (sequences, parts), numbers = _sequences(dataset), np.zeros(len(dataset), int)
    reach = min(_MAX_SHIFT, _MAX_LOOKED_AT // (2 * parts * len(sequences)))
    for rows in sequences:
        cuts = len(rows) * np.arange(1, parts) // parts
        if (shift := min(reach, len(rows) // parts // 2 - _COMPARED)) > 0:
            cuts = _sharpest(dataset, rows, cuts, shift)
        numbers[rows] = numbers.max() + 1 + np.searchsorted(cuts, np.arange(len(rows)), "right")
    return np.char.mod("stretch %d", numbers if groups is None else numbers[groups]).astype(object)


def _sequences(dataset: Dataset) -> tuple[list[np.ndarray], int]:
    """Return the rows of each sequence that is cut, in order, and into how many stretches.

    Class folders break up a series that was numbered as it was taken, and the names put it together
    again. Cut apart, a day's samples of one class would train while those of another are tested.
    Where even the names go class by class, each class is cut, so that every fold has some of it.
    """
    splits = np.unique(dataset.given_splits, return_inverse=True)[1] * (not dataset.is_split_made)
    keys = np.unique(splits * (dataset.strata.max() + 1) + dataset.strata, return_inverse=True)[1]
    names, orders = [name.rpartition("/")[2] for name in dataset.ids], [np.arange(len(dataset))]
    if len(set(zip(splits, names, strict=True))) == len(names):
        orders.append(np.array(sorted(orders[0], key=lambda row: natural_key(names[row]))))
    for order in orders:
        sequences = [order[splits[order] == split] for split in np.unique(splits)]
        changes = np.count_nonzero(np.diff(keys[np.concatenate(sequences)]))
        if dataset.targets or changes >= FOLDS * (keys.max() + 1):
            return sequences, 2 * FOLDS
    return [np.flatnonzero(keys == key) for key in np.unique(keys)], FOLDS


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
