"""The recurring patches that tell a class, anywhere in an image.

Patches of half of the images are tried as templates, and those that set a class apart are tested
on the other half.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from locascope.evaluation.statistics import fisher
from locascope.learners.backbone import Backbone
from locascope.learners.features import whitening_of
from locascope.support.seeds import generator_for
from locascope.views.low import resized

CELL = 8  # Pixels from one patch to the next.

_TRIED, _KEPT_A_CLASS, _MOST_KEPT = 3000, 4, 32
_TOP_SHARE, _FALSE_SHARE = 0.15, 0.02
_COMPONENTS = 96
_LEAST_MEMBERS = 8


@dataclass(frozen=True)
class PatchEncoder:
    """Gives a unit vector for each patch of an image, whose product says how alike two are."""

    backbone: Backbone | None
    side: int
    mean: Tensor
    whitening: Tensor

    @classmethod
    def of(cls, backbone: Backbone | None, side: int, examples: Tensor) -> "PatchEncoder":
        """`examples` are (N, places, F), from `raw_patches`."""
        mean, whitening = whitening_of(examples.flatten(0, 1).float(), 3e-3)
        return cls(backbone, side, mean, whitening[:, :_COMPONENTS])

    def __call__(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Return (N, places, F) for images with 1 or 3 channels, and how unusual each patch is."""
        return self.whitened(raw_patches(self.backbone, self.side, images))

    def whitened(self, raw: Tensor) -> tuple[Tensor, Tensor]:
        whitened = torch.cat([(few - self.mean) @ self.whitening for few in raw.split(16)])
        lengths = whitened.norm(dim=2)
        # A patch with nothing in it matches nothing.
        return whitened.div_(lengths[..., None] + 0.1 * _COMPONENTS**0.5), lengths


@dataclass(frozen=True)
class Cue:
    """A template, with each image's (N,) best match and its place.

    `label` is the class that it tells most, and `others` (N,) the images that it is set against.
    `p_value` is that of its held-out matches, corrected for the number of templates tried.
    """

    label: int
    template: Tensor
    threshold: float
    matches: np.ndarray
    places: np.ndarray
    others: np.ndarray
    p_value: float

    @property
    def found(self) -> np.ndarray:
        return self.matches > self.threshold


def find_cues(patches: Tensor, unusual: Tensor, labels: np.ndarray, held: np.ndarray) -> list[Cue]:
    """`held` flags the (N,) images that only test."""
    own, seen = labels[~held], patches[~held]
    classes = [
        c
        for c in np.unique(own)
        if min((own == c).sum(), (labels[held] == c).sum()) >= _LEAST_MEMBERS
    ]
    if len(classes) < 2:
        return []
    odds = unusual[~held].flatten().double() ** 4 + 1e-9
    chosen = torch.multinomial(odds, min(_TRIED, len(odds)), generator=generator_for("cues"))
    templates = functional.normalize(seen.flatten(0, 1)[chosen])
    matches = torch.cat([(few @ templates.T).amax(1) for few in seen.split(4)]).numpy()
    matches[chosen // seen.shape[1], np.arange(len(chosen))] = 0  # Its own image proves nothing.
    tops = np.stack([top_mean(matches[own == label]) for label in classes])
    contrasts = []  # A gain, a class, the classes that it is set against, and a template.
    for label, top in zip(classes, tops, strict=True):
        gains = top - np.quantile(matches[own != label], 1 - _FALSE_SHARE, axis=0)
        rest = tuple(c for c in np.unique(own) if c != label)
        contrasts += [(gains[t], label, rest, t) for t in _distinct(gains, templates)]
    if len(classes) > 2:  # Several classes may share a mark.
        lower = np.sort(tops, 0)[max(len(classes) // 3, 1) - 1]
        gains = np.sort(tops, 0)[-2] - lower
        for t in _distinct(gains, templates):
            rest = tuple(np.array(classes)[tops[:, t] <= lower[t] + gains[t] / 4])
            contrasts.append((gains[t], classes[tops[:, t].argmax()], rest, t))
    kept = sorted(contrasts, key=lambda contrast: -contrast[0])[:_MOST_KEPT]
    return [
        _tested(
            patches, templates[t], label, labels == label, np.isin(labels, rest), held, len(kept)
        )
        for _, label, rest, t in kept
        if rest and label not in rest
    ]


def best_matches(patches: Tensor, template: Tensor) -> tuple[np.ndarray, np.ndarray]:
    similar = (patches @ template).numpy()
    return similar.max(1), similar.argmax(1)


def centres_of(places: np.ndarray, count: int) -> np.ndarray:
    """Return (N, 2): how far down and across its image each patch lies, from 0 to 1."""
    across = math.isqrt(count)
    return (np.stack(np.divmod(places, across), 1) + 1) / (across + 1)


def boxes_at(size: Sequence[int], centres: np.ndarray, share: float) -> list[tuple[slice, slice]]:
    """Return the rows and columns of a box of this share of the sides, around each centre."""
    sides = np.clip(np.round(share * np.array(size)), 10, size).astype(int)
    corners = np.clip(np.round(centres * size - sides / 2), 0, size - sides).astype(int)
    return [(slice(top, top + sides[0]), slice(left, left + sides[1])) for top, left in corners]


def crops_at(images: Tensor, centres: np.ndarray, share: float) -> Tensor:
    boxes = boxes_at(images.shape[2:], centres, share)
    return torch.stack([image[:, *box] for image, box in zip(images, boxes, strict=True)])


def _tested(
    patches: Tensor,
    template: Tensor,
    label: int,
    own: np.ndarray,
    others: np.ndarray,
    held: np.ndarray,
    tries: int,
) -> Cue:
    for _ in range(3):  # The mean of its matches is a better template than any one of them.
        matches, places = best_matches(patches, template)
        rows = np.flatnonzero(own & ~held)
        above = (matches[rows] > np.quantile(matches[others & ~held], 1 - _FALSE_SHARE)).sum()
        rows = rows[np.argsort(-matches[rows], kind="stable")[: max(above, 3)]]
        template = functional.normalize(patches[rows, places[rows]].mean(0), dim=0)
    matches, places = best_matches(patches, template)
    threshold = float(np.quantile(matches[others], 1 - _FALSE_SHARE, method="higher"))
    p_value = min(tries * fisher_p_value(matches > threshold, own & held, others & held), 1)
    return Cue(int(label), template, threshold, matches, places, others, p_value)


def fisher_p_value(hits: np.ndarray, own: np.ndarray, others: np.ndarray) -> float:
    """Test whether `own` images have more `hits` than the `others`. All three are (N,) flags."""
    return float(fisher((hits & own).sum(), own.sum(), (hits & others).sum(), others.sum()))


def top_mean(matches: np.ndarray) -> np.ndarray:
    return np.sort(matches, 0)[-max(round(_TOP_SHARE * len(matches)), 3) :].mean(0)


def _distinct(gains: np.ndarray, templates: Tensor) -> list[int]:
    """Return the best few templates that are unlike each other."""
    chosen, gains = list[int](), gains.copy()
    while len(chosen) < _KEPT_A_CLASS and gains.max() > -np.inf:
        chosen.append(best := int(gains.argmax()))
        gains[(templates @ templates[best]).numpy() > 0.4] = -np.inf
    return chosen


def raw_patches(backbone: Backbone | None, side: int, images: Tensor) -> Tensor:
    """Return float16 (N, places, F), which is small enough to keep."""
    return torch.cat([_patches(backbone, side, few).half() for few in images.split(16)])


def _patches(backbone: Backbone | None, side: int, images: Tensor) -> Tensor:
    """Return (N, places, F): a backbone's second stage, or without one the edges themselves."""
    images = resized(images.float(), (side, side))
    if backbone is not None:
        maps = functional.avg_pool2d(backbone.maps(images, 1, depth=2)[-1], 2, 1).cpu()
        return maps.flatten(2).mT
    small = functional.avg_pool2d(images, 2)
    edges = (small - functional.avg_pool2d(small, 5, 1, 2, count_include_pad=False)).abs().sqrt()
    return functional.unfold(functional.avg_pool2d(edges, 2), 4, stride=2).mT
