"""The order of the rows as a variable.

Windows of one recording, or pictures of one day, lie side by side even where no name says so.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from locascope.data.dataset import Dataset
from locascope.data.download import DownloadError
from locascope.data.source import ROW_ORDER, natural_key
from locascope.data.splitting import clusters_of
from locascope.evaluation.folds import FOLDS
from locascope.evaluation.statistics import contingency
from locascope.learners import resnet
from locascope.learners.basis import Basis
from locascope.learners.extraction import Extraction
from locascope.learners.precision import choose_precision
from locascope.modalities.images import IMAGES
from locascope.modalities.modality import Backbones
from locascope.support.devices import choose_device
from locascope.variables.likeness import MIN_DROP, SimpleLearner
from locascope.variables.simple import raw_features, simple_features

_MIN_IN_STRETCH = 6  # Clusters.
_MAX_IN_STRETCH = 0.35  # Of a class.
_RUN = 6  # Neighbours that are sampled together.
_COMPARED, _MAX_SHIFT, _MAX_LOOKED_AT = 3, 30, 6000  # Rows: on each side of a cut; from it; in all.

_FEW_RECORDINGS = (
    "There are too few recordings to test on new ones, so the score is on other stretches of the "
    "same ones. It says nothing of a new person or machine."
)
_NEIGHBOURS = (
    "Samples that are listed side by side look alike, so long stretches of them are kept together. "
    "The score may still be too high: say which belong together with --group."
)
_SLIGHTLY = (
    "Images that are listed side by side look somewhat alike, which may add a few points. "
    "--group 'row order' keeps them together."
)


def with_stretches(dataset: Dataset, *, may_download: bool) -> Dataset:
    """Add stretches of rows to the groups, where neighbours are alike and nothing else says why."""
    is_lacking = dataset.is_windowed and not dataset.grouped_by
    if not (is_lacking or dataset.is_split_made or dataset.options.for_scoring):
        return dataset  # No split follows from it, and it would take a search for copies.

    def found() -> dict[str, np.ndarray]:
        if not (is_lacking or neighbours_leak(dataset)):
            return {"names": np.zeros(0, str)}
        # A test split has short stretches, which copies across their ends would soon chain.
        whole = dataset.groups if is_lacking or dataset.is_split_made else dataset.clusters
        sides = _given_sides(dataset)
        groups = clusters_of(len(dataset), whole * (sides.max() + 1) + sides)
        return {"names": stretch_names(dataset, groups).astype(str)}

    def confirmed() -> dict[str, np.ndarray]:
        return {"leak": np.array(neighbours_leak(dataset, by_backbone=True))}

    if not len(names := dataset.kept("stretches", found)["names"]):
        return dataset
    if may_download and dataset.axes == 2:
        with suppress(DownloadError):
            if not dataset.kept("confirmed", confirmed)["leak"]:
                return replace(dataset, caveats=[_SLIGHTLY])
    note = _FEW_RECORDINGS if is_lacking else _NEIGHBOURS
    return replace(
        dataset,
        columns={**dataset.columns, ROW_ORDER: names.astype(object)},
        grouped_by=[*dataset.grouped_by, ROW_ORDER],
        group_notes=[*dataset.group_notes, note],
        caveats=[note],
    )


def neighbours_leak(dataset: Dataset, *, by_backbone: bool = False) -> bool:
    """Say whether keeping stretches of rows together clearly costs either of two simple learners.

    Those lean on looks more than a backbone does. Judging `by_backbone` may raise `DownloadError`.
    """
    clusters = dataset.clusters
    sizes = np.bincount(dataset.strata[np.unique(clusters, return_index=True)[1]])
    if np.count_nonzero(sizes) < 2 or np.median(sizes[sizes > 0]) < FOLDS * _MIN_IN_STRETCH:
        return False
    stretches, positions = np.zeros((2, len(dataset)), int)
    sequences, parts = _sequences(dataset)
    for number, rows in enumerate(sequences):
        stretches[rows] = number * parts + np.arange(len(rows)) * parts // len(rows)
    positions[np.concatenate(sequences)] = np.arange(len(dataset))
    extractors = [_backbone_features] if by_backbone else [raw_features, simple_features]
    learners = [SimpleLearner(dataset, extract) for extract in extractors]
    rows = learners[0].sample_for(positions // _RUN)
    effects = (learner.effect(rows, clusters, stretches[clusters]) for learner in learners)
    return any(effect and effect.is_real(MIN_DROP, len(learners)) for effect in effects)


def _backbone_features(dataset: Dataset, rows: np.ndarray) -> Tensor:
    """Return (rows, F) as the probe's usual learner of images has them, and will find them kept."""
    pipeline = IMAGES.learners(dataset, IMAGES.shape_for(dataset), Backbones(resnet.NAME)).local[-1]
    device = choose_device()
    extraction = Extraction(dataset, rows, rows, device, choose_precision("auto", device))
    return extraction.features([pipeline], rows)[pipeline].float()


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
    splits = _given_sides(dataset)
    keys = np.unique(splits * (dataset.strata.max() + 1) + dataset.strata, return_inverse=True)[1]
    names, orders = [name.rpartition("/")[2] for name in dataset.ids], [np.arange(len(dataset))]
    if len(set(zip(splits, names, strict=True))) == len(names):
        orders.append(np.array(sorted(orders[0], key=lambda row: natural_key(names[row]))))
    for order in orders:
        sequences = [order[splits[order] == split] for split in np.unique(splits)]
        if dataset.targets or all(_are_mixed(dataset.strata[rows]) for rows in sequences):
            return sequences, 2 * FOLDS
    if dataset.target.kind == "tags":  # Samples that are sorted by one tag differ in the others.
        sequences = [np.flatnonzero(splits == split) for split in np.unique(splits)]
        return sequences, min(FOLDS * len(dataset.classes), len(dataset) // (2 * _MIN_IN_STRETCH))
    return [np.flatnonzero(keys == key) for key in np.unique(keys)], FOLDS


def _given_sides(dataset: Dataset) -> np.ndarray:
    """Return (N,) numbers for the parts of the user's own split."""
    return np.unique(dataset.given_splits, return_inverse=True)[1] * (not dataset.is_split_made)


def _are_mixed(strata: np.ndarray) -> bool:
    """Say whether the classes take turns, so that no stretch holds much of one."""
    counts = contingency(np.arange(len(strata)) * 2 * FOLDS // len(strata), strata)
    is_spread = counts.max(0) <= np.maximum(_MAX_IN_STRETCH * counts.sum(0), _MIN_IN_STRETCH)
    return is_spread.all() and np.count_nonzero(np.diff(strata)) >= FOLDS * counts.any(0).sum()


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
