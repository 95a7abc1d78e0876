"""The search of a dataset for added marks, and for the patch that best tells each class."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from locascope.data.dataset import Dataset
from locascope.data.memo import Memo
from locascope.evaluation.folds import assign_folds
from locascope.learners.backbone import Backbone, in_color
from locascope.modalities.modality import PICTURE_SIDE, usual_size
from locascope.support.pictures import strip_of, to_rgb
from locascope.variables.detectors.cues import (
    CELL,
    Cue,
    PatchEncoder,
    centres_of,
    crops_at,
    find_cues,
    raw_patches,
)
from locascope.variables.detectors.ink import Ink, Strokes, find_marks, inked_matches
from locascope.views.low import resized

MARK_SHARE = 0.4  # Of the side, around a mark's best match.
LEAST_IMAGES = 40

_SIDE, _INK_SIDE, _BATCH = 128, 256, 64
_CUE_ALPHA, _MOST_CUES, _CLOSE_UPS = 0.01, 12, 8


@dataclass(frozen=True)
class Mark:
    """All that it takes to find a mark in other images."""

    ink: Ink
    template: Tensor
    threshold: float
    encoder: PatchEncoder

    def locate(self, dataset: Dataset, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return (N,) whether each image has it, and (N, 2) where it is likeliest."""
        matches, centres = np.zeros(len(rows)), np.zeros((len(rows), 2))
        for start in range(0, len(rows), _BATCH):
            few = slice(start, start + _BATCH)
            matches[few], centres[few] = self._matches(_read(dataset, rows[few]))
        return matches > self.threshold, centres

    def strip(self, dataset: Dataset, rows: np.ndarray) -> np.ndarray:
        """Return (H, W, 3) close-ups of its best matches among the first of these rows."""
        images = _read(dataset, rows[:_BATCH])
        return _close_ups(images, *self._matches(images))

    def _matches(self, images: Tensor) -> tuple[np.ndarray, np.ndarray]:
        patches, weights = self.encoder(images)[0], Strokes.of(images, _SIDE // CELL).weights
        matches, places = inked_matches(patches, weights(self.ink), self.template)
        return matches, centres_of(places, patches.shape[1])


@dataclass(frozen=True)
class ClassCue:
    """A patch that tells a class: the `rows` that have it, their share, and (H, W, 3) close-ups."""

    label: int
    share: float
    rows: np.ndarray
    strip: np.ndarray


@dataclass(frozen=True)
class Search:
    marks: list[Mark]
    cues: list[ClassCue]
    searched: int


def search(dataset: Dataset, rows: np.ndarray, backbone: Backbone | None) -> Search:
    """Look in some hundreds of `rows`, among which the classes take turns."""
    # Copies would confirm each other.
    rows = rows[np.sort(np.unique(dataset.copies.sets[rows], return_index=True)[1])]
    (images, raw), labels = _kept(dataset, rows, backbone), dataset.strata[rows]
    encoder = PatchEncoder.of(backbone, _SIDE, raw[:32])
    patches, unusual = encoder.whitened(raw)
    labelings = [labels]
    if dataset.target.kind == "tags":  # Each tag under its own number, against the last stratum.
        none = len(dataset.classes)
        labelings = [np.where(has, tag, none) for tag, has in enumerate(dataset.labels[rows].T)]
    marks = find_marks(encoder, patches, images, labelings)
    held = assign_folds(labels, dataset.clusters[rows], 2, np.random.default_rng(0)) == 1
    shown = [cue for _, cue in marks if (labels == cue.label).any()]
    for cue in find_cues(patches, unusual, labels, held):
        if cue.p_value < _CUE_ALPHA and all(cue.label != other.label for other in shown):
            shown.append(cue)

    def described(cue: Cue) -> ClassCue:
        members = labels == cue.label
        if dataset.target.kind == "tags" and cue.label < len(labelings):
            members = labelings[cue.label] == cue.label
        found = np.flatnonzero(cue.found & members)
        centres = centres_of(cue.places[found], patches.shape[1])
        strip = _close_ups(images[found], cue.matches[found], centres)
        return ClassCue(cue.label, len(found) / int(members.sum()), rows[found], strip)

    return Search(
        [Mark(ink, cue.template, cue.threshold, encoder) for ink, cue in marks],
        [described(cue) for cue in sorted(shown[:_MOST_CUES], key=lambda cue: cue.label)],
        len(rows),
    )


def _kept(dataset: Dataset, rows: np.ndarray, backbone: Backbone | None) -> tuple[Tensor, Tensor]:
    """Return the images and their raw patches, which do not depend on the labels.

    The colours that other bands are shown in depend on the dataset, so those are not kept.
    """
    if dataset.channels not in (1, 3):
        return (images := _read(dataset, rows)), raw_patches(backbone, _SIDE, images)
    read = Memo(dataset, "picked", side := _side_for(dataset))
    images = torch.from_numpy(read.get(rows, lambda some: _read(dataset, some).numpy()))
    patches = Memo(dataset, "patches", side, backbone and backbone.name).get(
        rows, lambda some: raw_patches(backbone, _SIDE, torch.from_numpy(read[some])).numpy()
    )
    return images, torch.from_numpy(patches)


def _side_for(dataset: Dataset) -> int:
    return min(max(min(usual_size(dataset)), 16), _INK_SIDE)


def _read(dataset: Dataset, rows: np.ndarray) -> Tensor:
    """Return uint8 (N, 1 or 3, S, S). Pixels are picked, since averaging would dilute thin ink."""
    side = _side_for(dataset)
    # The examples do not depend on the rows, so that other bands always get the same colours.
    as_color = in_color(dataset.thumbnails[:: len(dataset) // _BATCH + 1].float())
    batches = dataset.read(rows, (side, side), "pick").split(_BATCH)
    return torch.cat([as_color(few).clamp(0, 255).byte() for few in batches])


def _close_ups(images: Tensor, matches: np.ndarray, centres: np.ndarray) -> np.ndarray:
    best = np.argsort(-matches, kind="stable")[:_CLOSE_UPS]
    crops = resized(crops_at(images[best], centres[best], 0.3).float(), (PICTURE_SIDE,) * 2)
    return strip_of(list(to_rgb(crops.clamp(0, 255).byte().numpy())))
