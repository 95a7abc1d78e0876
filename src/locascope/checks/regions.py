"""What each part of an image tells alone, and whether a frame or a background tells the class.

A rim that tells the class is no shortcut by itself: a texture that fills the frame can be read
anywhere. It is one if it holds something that the middle does not.
"""

import numpy as np
import torch
from torch import Tensor

from locascope.checks.color import class_outputs
from locascope.checks.finding import CLEAR, NOT_TESTABLE, Context, Finding
from locascope.evaluation.subset import Subset
from locascope.learners.features import ChannelPCA, Filters, histogram
from locascope.learners.ridge import Kernel, Ridge
from locascope.views.cell import CORNERS, MIDDLE, cells_of

_MOST_IMAGES = 600
_TIP = 16  # The background is read in this part of the side, at each corner.
_PLAIN_BACKGROUND = 0.93  # How surely a corner must be told from the middle.
_LEAST_BACKGROUND_SKILL, _LEAST_FRAMED = 0.6, 0.12


def check_background(context: Context) -> list[Finding]:
    if context.quick is None:
        return [Finding(kind="region", outcome=NOT_TESTABLE, text="It needs a learner.")]
    dataset, (subset, _) = context.dataset, context.quick.first(_MOST_IMAGES)
    labels, images = dataset.strata[subset.rows], dataset.thumbnails[subset.rows]
    images = ChannelPCA.of(images[:128]).components(images, 3)
    colors, filters = histogram(images[:128]), Filters(images[:128])
    features = torch.stack([torch.cat([colors(c), filters.means(c)], 1) for c in cells_of(images)])
    recalls = np.stack([_recalls(labels, class_outputs(subset, cell)) for cell in features])
    details = {"recalls": recalls.round(3).tolist()}
    found = _frames(context, subset) + _background(context, subset, features, colors(_tips(images)))
    if not found:
        found = [
            Finding(
                kind="region", outcome=CLEAR, text="No frame or plain background tells the class."
            )
        ]
    found[0].details.update(details)
    return found


def _recalls(labels: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    count = outputs.shape[1]
    return np.bincount(labels, outputs.argmax(1) == labels, count) / np.bincount(
        labels, None, count
    ).clip(min=1)


def _tips(images: Tensor) -> Tensor:
    """Join the very corners of (N, C, S, S) images. A whole cell holds some of the subject."""
    reach = max(images.shape[2] // _TIP, 1)
    kept = [*range(reach), *range(-reach, 0)]
    return images[:, :, kept][..., kept]


def _lie_between_bars(grey: Tensor) -> Tensor:
    """Flag the (N, H, W) images with a flat bar above and below that ends all along at once."""
    depth, margin = max(grey.shape[1] // 5, 2), grey.shape[2] // 5
    lines = grey[..., margin:-margin]

    def has_bar(outer: Tensor) -> Tensor:
        differs = ((outer - outer[:, :1].mean(2, keepdim=True)).abs() > 10).float().mean(2)
        first = (differs > 0.05).int().argmax(1)
        ends = torch.stack([first, (first + 1).clamp(max=depth - 1)], 1)
        return (first > 0) & (differs.gather(1, ends).amax(1) > 0.8)

    inner = lines[:, depth:-depth]
    steps = inner[:, 2:] - inner[:, :-2]
    is_striped = ((steps * steps.mean(2, keepdim=True).sign() > 10).float().mean(2) > 0.9).any(1)
    return has_bar(lines[:, :depth]) & has_bar(lines[:, -depth:].flip(1)) & ~is_striped


def _frames(context: Context, subset: Subset) -> list[Finding]:
    if context.extraction is None or context.quick is None:
        return []
    batches = context.extraction.read(subset.rows, context.quick.pipeline.shape).split(32)
    images = torch.cat([few.float().mean(1) for few in batches])
    is_framed = _lie_between_bars(images) | _lie_between_bars(images.mT)
    flagged = is_framed.numpy()[:, None].repeat(len(context.classes), 1)
    if not len(
        classes := np.flatnonzero(context.singled_out(subset.rows, flagged, 1) >= _LEAST_FRAMED)
    ):
        return []
    text, advice = (
        "A frame or bars surround {share}, and fewer of the others.",
        "Crop every class alike.",
    )
    return [
        context.flagging(subset.rows, flagged[:, 0], classes, text, kind="region", advice=advice)
    ]


def _background(
    context: Context, subset: Subset, features: Tensor, tip_colors: Tensor
) -> list[Finding]:
    labels, outputs = context.dataset.strata[subset.rows], class_outputs(subset, tip_colors)
    present = np.unique(labels)
    score, chance = float(_recalls(labels, outputs)[present].mean()), 1 / max(len(present), 2)
    flagged = outputs.argmax(1)[:, None] == np.arange(outputs.shape[1])
    classes = np.flatnonzero(
        context.singled_out(subset.rows, flagged, 1) >= _LEAST_BACKGROUND_SKILL
    )
    if score - chance < _LEAST_BACKGROUND_SKILL * (1 - chance) or not len(classes):
        return []
    rows = torch.arange(min(features.shape[1], 400))
    pairs = torch.cat(
        [features[torch.tensor(cells)[rows % 4], rows] for cells in (CORNERS, MIDDLE)]
    )
    is_corner = (torch.arange(len(pairs)) < len(rows)).float()[:, None]
    told = Ridge.of(Kernel.of(pairs)(), torch.ones(len(pairs)), 0.05).held_out(
        is_corner, np.tile(rows, 2)
    )
    if ((told > 0.5) == is_corner).float().mean() < _PLAIN_BACKGROUND:
        return []
    text = (
        f"The background tells the class: the corners alone give {score:.0%} balanced accuracy, "
        f"where guessing gives {chance:.0%}. They name {{share}}."
    )
    advice = (
        "Test on images from a new setting. Masking the background leaves its light on the subject."
    )
    fields = {"advice": advice, "details": {"cells": CORNERS, "balanced_accuracy": round(score, 4)}}
    return [
        context.flagging(
            subset.rows, outputs.argmax(1) == labels, classes, text, kind="region", **fields
        )
    ]
