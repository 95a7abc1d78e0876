"""Frames, bars and the corners that a rotation leaves: a flat fill around a straight-edged picture.

The outline of such a picture is one or two pairs of parallel lines. That of a subject on a plain
ground is not.
"""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from locascope.data.dataset import Dataset
from locascope.data.memo import Memo
from locascope.modalities.modality import usual_size

_SIDE, _BATCH = 128, 64
_NORMALS = np.stack(
    [along(np.radians(np.arange(180))) for along in (np.cos, np.sin)], 1, dtype="f4"
)
_LUMA = torch.tensor([0.299, 0.587, 0.114])
_TOLERANCE, _COLOR_TOLERANCE = 12, 80  # Levels by which JPEG may move a fill. It smears colour.
_LEAST_PICTURE = 0.45  # Of the image. Less is a subject on a plain ground.
_SOLID = 0.8  # The least share of the picture that is unlike the fill. Stripes have less.
_STRAIGHT = 0.9  # The least share of the outline that lies on the lines.
_LEAST_EDGE = 0.25  # Of the side, for each of two opposite edges.


def has_frame(dataset: Dataset, rows: np.ndarray) -> np.ndarray:
    """Return (N,) whether each image has a frame, bars, or corners that are filled flat."""
    side = min(max(min(usual_size(dataset)), 16), _SIDE)
    return Memo(dataset, "frames", side).get(rows, partial(_have_frames, dataset, side))


def _have_frames(dataset: Dataset, side: int, rows: np.ndarray) -> np.ndarray:
    found = np.zeros(len(rows), bool)
    for start in range(0, len(rows), _BATCH):
        few = np.asarray(rows[start : start + _BATCH])
        if len(places := np.flatnonzero(_may_have_frame(dataset.thumbnails[few]))):
            images = dataset.read(few[places], (side, side), margin=1)
            found[start + places] = list(map(_is_framed, _unlike_fill(images).numpy()))
    return found


def _unlike_fill(images: Tensor) -> Tensor:
    """Flag the (N, S, S) pixels of (N, C, S, S) images that differ from their usual corner."""
    fill = images[:, :, [0, 0, -1, -1], [0, -1, 0, -1]].median(2).values
    differences = images.float() - fill[..., None, None]
    luma = differences.movedim(1, -1) @ _LUMA if images.shape[1] == 3 else differences.mean(1)
    return (luma.abs() > _TOLERANCE) | (differences.abs().amax(1) > _COLOR_TOLERANCE)


def _may_have_frame(thumbnails: Tensor) -> Tensor:
    """In (N, C, S, S) thumbnails a fill shows in opposite corners, or as a step at the rim."""
    across = thumbnails[:, :, 0, [0, -1]].short() - thumbnails[:, :, -1, [-1, 0]]
    flags = across.abs().amax(1).amin(1) <= _TOLERANCE
    for lines in (thumbnails.short(), thumbnails.short().mT):
        steps = (lines[:, :, [0, -1]] - lines[:, :, [1, -2]]).float().median(3).values
        flags |= steps.abs().amax(1).amin(1) > _TOLERANCE / 2
    return flags


def _is_framed(picture: np.ndarray) -> bool:
    """`picture` flags the (S, S) pixels that are unlike the fill."""
    side, outline = len(picture), []
    for axis, lines in enumerate((picture, picture.T)):  # Its first pixels, seen from each side.
        crossed = np.flatnonzero(lines.any(1))
        first, last = lines[crossed].argmax(1), side - 1 - lines[crossed, ::-1].argmax(1)
        if picture.sum() < max(_SOLID * (last - first + 1).sum(), _LEAST_PICTURE * side**2):
            return False
        outline += [np.roll([crossed, ends], axis, 0) for ends in (first, last)]
    points = np.concatenate(outline, 1).astype(np.float32)
    # For each direction, the points on the two lines that hold the picture between them.
    offsets, is_inside = _NORMALS @ points, ((points > 0) & (points < side - 1)).all(0)
    offsets = np.stack([-offsets, offsets])
    on_lines = offsets[..., is_inside] > offsets.max(2, keepdims=True) - max(side / 50, 1)
    lengths, on_pair = on_lines.sum(2).min(0), on_lines.any(0)
    if lengths.max() < _LEAST_EDGE * side:
        return False
    return bool((on_pair | on_pair[lengths.argmax()]).mean(1).max() >= _STRAIGHT)
