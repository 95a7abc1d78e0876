"""Added marks: sharp strokes of one colour, in a recurring shape and a small area.

Parts of a subject can look like that too, so each candidate is put to two interventions. Masking a
mark leaves nothing like it in the image, and pasting its ink alone on other ground reproduces it.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from locascope.support.seeds import generator_for
from locascope.variables.detectors import cues
from locascope.variables.detectors.cues import Cue, PatchEncoder

_SHARP = 50  # Levels, between pixels that lie two apart.
_NEUTRAL_INKS = ((255, 14), (0, 14), (230, 28), (25, 28))  # A level, and how far from it.
_COLORED_INKS, _TOLERANCE, _BINS = 4, 32, 6
_AMPLE_INK = 0.08  # Of a patch's pixels.
_CONFINED = 0.7  # Of an image's ink, that lies near the patch.
_TRIED, _PLACES = 150, 24  # Templates for each ink, and the patches of an image that they meet.
LEAST_MEMBERS, _ALPHA, _MOST_MARKS = 12, 0.03, 2
_DONORS = 24  # The best matches, on which the interventions are made.
_LEAST_GAP = 0.3  # Between a mark's usual match and the best of the other classes.
_MOST_LEFT = 0.55  # Of the match, after masking.
_LEAST_REPRODUCED = 0.87  # The cosine between the mean patch as found and as pasted.


@dataclass(frozen=True)
class Ink:
    color: tuple[float, ...]
    tolerance: float


@dataclass(frozen=True)
class Strokes:
    """The pixels that lie at a sharp edge: each one's (M,) cell among all images', and colour."""

    cells: Tensor
    colors: Tensor  # (M, C)
    shape: tuple[int, int, int]  # Images, and cells down and across.
    cell_pixels: float

    @classmethod
    def of(cls, images: Tensor, across: int) -> "Strokes":
        """`images` are uint8 (N, C, S, S), with pixels picked from the files and never averaged."""
        side, cells, colors = images.shape[-1], [], []
        line = torch.arange(side) * across // side
        for number, image in enumerate(images):
            is_sharp = torch.zeros(side, side, dtype=torch.bool)
            for values, flags in ((image.short(), is_sharp), (image.short().mT, is_sharp.T)):
                steps = (values[:, 2:] - values[:, :-2]).abs_().amax(0) >= _SHARP
                flags[2:] |= steps
                flags[:-2] |= steps
            rows, columns = is_sharp.nonzero().T
            cells.append(((number * across + line[rows]) * across + line[columns]).int())
            colors.append(image[:, rows, columns].T)
        return cls(
            torch.cat(cells), torch.cat(colors), (len(images), across, across), (side / across) ** 2
        )

    def weights(self, ink: Ink) -> Tensor:
        """Return (N, places): near 1 for a patch rich in an ink that its image otherwise lacks."""
        is_ink = torch.ones(len(self.cells), dtype=torch.bool)
        for band, level in zip(self.colors.T, ink.color, strict=True):
            is_ink &= (band >= max(level - ink.tolerance, 0)) & (
                band <= min(level + ink.tolerance, 255)
            )
        counts = self.cells[is_ink].bincount(minlength=math.prod(self.shape)).view(self.shape)
        amounts, reach = functional.avg_pool2d(counts / self.cell_pixels, 2, 1), self.shape[1] // 4
        # Noise and grain have a little of every colour everywhere.
        amounts = (amounts - 3 * amounts.flatten(1).median(1).values[:, None, None]).relu()
        near = functional.avg_pool2d(amounts, 2 * reach + 1, 1, reach, divisor_override=1)
        confined = near / (amounts.sum((1, 2), keepdim=True) + 1e-9)
        return ((amounts / _AMPLE_INK).clamp(max=1) * (confined / _CONFINED).clamp(max=1)).flatten(
            1
        )

    def likely_inks(self, labelings: list[np.ndarray]) -> list[Ink]:
        """Return white and black, and the colours whose strokes differ most between classes."""
        (count, across, _), channels = self.shape, self.colors.shape[1]
        inks = [Ink((level,) * channels, tolerance) for level, tolerance in _NEUTRAL_INKS]
        bins, levels = torch.zeros_like(self.cells), (torch.arange(256) * (_BINS - 1) / 255).round()
        for channel, band in enumerate(self.colors.T):
            bins += (levels * _BINS**channel).int().index_select(0, band.int())
        # For each cell of each image, its part of a 6x6 grid, with room for every bin.
        parts = torch.arange(across) * 6 // across
        places = (
            torch.arange(count)[:, None, None] * _BINS**channels * 36 + parts[:, None] * 6 + parts
        )
        keys = places.flatten().int().index_select(0, self.cells).add_(bins, alpha=36)
        counts = keys.bincount(minlength=count * _BINS**channels * 36).view(count, -1, 6, 6).float()
        densest = functional.avg_pool2d(counts, 3, 1, divisor_override=1).amax((2, 3))
        has = (
            (densest >= max(0.3 * self.cell_pixels, 4)) & (densest >= 0.7 * counts.sum((2, 3)))
        ).numpy()
        telling = np.zeros(has.shape[1])
        for codes in labelings:
            shares = np.stack([has[codes == label].mean(0) for label in np.unique(codes)])
            usual = np.quantile(shares, 1 / 3, 0, method="lower")
            telling = np.maximum(telling, np.ptp(shares, axis=0) / (0.05 + usual) ** 0.5)
        for kind in np.argsort(-telling, kind="stable")[:_COLORED_INKS]:
            if telling[kind] > 0.25:
                own = (bins == int(kind)).nonzero()[:, 0]
                color = self.colors[
                    own[torch.from_numpy(has[:, kind])[self.cells[own] // across**2]]
                ]
                inks.append(Ink(tuple(color.median(0).values.tolist()), _TOLERANCE))
        return inks


def inked_matches(
    patches: Tensor, weights: Tensor, template: Tensor
) -> tuple[np.ndarray, np.ndarray]:
    """Return each image's (N,) best match and its place, among the patches that have the ink."""
    matches = ((patches @ template) * weights).numpy()
    return matches.max(1), matches.argmax(1)


def find_marks(
    encoder: PatchEncoder, patches: Tensor, images: Tensor, labelings: list[np.ndarray]
) -> list[tuple[Ink, Cue]]:
    """Return the marks that go with some classes, the plainest first.

    `patches` (N, places, F) describe the uint8 (N, C, S, S) `images`. Each of the `labelings`
    is (N,) classes: there is one, or for tags one for each.
    """
    if not (labelings := [labels for labels in labelings if len(_large_classes(labels)) > 1]):
        return []
    strokes = Strokes.of(images, math.isqrt(patches.shape[1]) + 1)
    inks, candidates = strokes.likely_inks(labelings), []
    for ink in inks:
        cue = _cue_in(patches, weights := strokes.weights(ink), labelings, len(inks))
        if cue is None or cue.p_value > _ALPHA:
            continue
        rows, others = np.flatnonzero(cue.found & ~cue.others), np.flatnonzero(cue.others)
        gap = np.median(cue.matches[rows]) - np.quantile(cue.matches[others], 0.98)
        donors = rows[np.argsort(-cue.matches[rows], kind="stable")[:_DONORS]]
        if gap < _LEAST_GAP or _left_after_masking(cue, donors, patches, weights) > _MOST_LEFT:
            continue
        # If every class is one small thing on a blank ground, that thing is the subject.
        if not all(_are_blank_if_masked(images[few[:_DONORS]]) for few in (donors, others)):
            candidates.append((gap * math.log(len(rows)), ink, cue, donors))
    marks: list[tuple[Ink, Cue]] = []
    for _, ink, cue, donors in sorted(candidates, key=lambda candidate: -candidate[0]):
        is_new = all(  # One mark may show in two inks.
            (cue.found & other.found).sum() < 0.5 * min(cue.found.sum(), other.found.sum())
            for _, other in marks
        )
        if is_new and _reproduced(ink, cue, donors, encoder, patches, images) >= _LEAST_REPRODUCED:
            marks.append((ink, cue))
    return marks[:_MOST_MARKS]


def _large_classes(labels: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.bincount(labels) >= LEAST_MEMBERS)


def _cue_in(
    patches: Tensor, weights: Tensor, labelings: list[np.ndarray], tries: int
) -> Cue | None:
    """A template is a patch of one image, so all the other images are held out for its test."""
    odds = weights**4 * (weights > 0.3)
    if (count := min(int((odds > 0).sum()), _TRIED)) < 5:
        return None
    odds /= odds.sum(1, keepdim=True) + 1
    chosen = torch.multinomial(odds.flatten(), count, generator=generator_for("marks"))
    templates = functional.normalize(patches.flatten(0, 1)[chosen])
    weight, places = weights.topk(min(_PLACES, weights.shape[1]))
    inked = patches[torch.arange(len(patches))[:, None], places]
    matches = (inked @ templates.T).mul_(weight[..., None]).amax(1).numpy()
    matches[chosen // patches.shape[1], np.arange(count)] = 0

    def contrast(labels: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return each template's gain, and what that was found from."""
        classes = _large_classes(labels)
        tops = np.stack([cues.top_mean(matches[labels == label]) for label in classes])
        lower = np.sort(tops, 0)[max(len(classes) // 3, 1) - 1]  # Several may share the mark.
        return tops.max(0) - 1.3 * lower, labels, classes, tops, lower

    gains, labels, classes, tops, lower = max(map(contrast, labelings), key=lambda c: c[0].max())
    best, tries = int(gains.argmax()), tries * len(labelings)
    top, template = tops[:, best], templates[best]
    others = np.isin(labels, classes[top <= (top.max() + lower[best]) / 2])
    if not (own := np.isin(labels, classes) & ~others).any():
        return None
    hits = (
        matches[:, best] > np.quantile(matches[others, best], q, method="higher") for q in (0.97, 1)
    )
    p_value = 2 * count * tries * min(cues.fisher_p_value(hit, own, others) for hit in hits)
    label, cue = int(classes[top.argmax()]), None
    for _ in range(3):  # The mean of its matches is a better template than any one of them.
        scores, where = inked_matches(patches, weights, template)
        least = max(
            np.quantile(scores[others], 0.99, method="higher"),
            0.45 * np.sort(scores[own])[-5:].mean(),
        )
        if len(rows := np.flatnonzero((scores > least) & own)) < 4:
            break
        cue = Cue(label, template, float(least), scores, where, others, p_value)
        template = functional.normalize(patches[rows, where[rows]].mean(0), dim=0)
    return cue


def _left_after_masking(cue: Cue, donors: np.ndarray, patches: Tensor, weights: Tensor) -> float:
    """Return the share of the match that is left without its place and every patch with the ink.

    A texture keeps most of it. `weights` are (N, places).
    """
    across, places = math.isqrt(patches.shape[1]), cue.places[donors]
    cells = torch.from_numpy(np.stack(np.divmod(np.arange(across**2), across), 1))
    is_far = (cells - cells[places, None]).abs().amax(2) > across // 4 + 1
    is_inked = functional.max_pool2d(weights[donors].view(-1, across, across), 3, 1, 1) > 0.3
    matches = patches[donors] @ cue.template
    left = matches.where(is_far & ~is_inked.flatten(1), 0).amax(1)
    return float((left / matches[range(len(places)), places]).median())


def _are_blank_if_masked(images: Tensor) -> bool:
    """Say whether most (N, C, S, S) images have nearly all their contrast in half of the side."""
    cells = functional.adaptive_avg_pool2d(images.float(), 16)
    contrast = (cells - cells.flatten(2).median(2).values[..., None, None]).square().sum(1)
    masked = functional.avg_pool2d(contrast, 8, 1, divisor_override=1).amax((1, 2))
    return bool((masked > 0.9 * contrast.sum((1, 2))).float().mean() > 0.5)


def _reproduced(
    ink: Ink, cue: Cue, donors: np.ndarray, encoder: PatchEncoder, patches: Tensor, images: Tensor
) -> float:
    """Return the cosine between the donors' mean patch and that of their ink on other ground.

    A mean keeps only what the images share. For a mark that is the ink, but a part of the subject
    also shares its shading and its surroundings, which are not pasted.
    """
    places, half, own = cue.places[donors], images.shape[2] // 2, images[donors].float()
    stencils = _stencils(ink, own, cues.centres_of(places, patches.shape[1]))
    # Antialiasing and JPEG spread ink to the next pixel. It is pasted less the ground beyond it.
    near, beyond = (functional.max_pool2d(stencils.float(), 2 * r + 1, 1, r) for r in (1, 2))
    around = own.where(beyond > near, torch.nan).flatten(2).nanmedian(2).values.nan_to_num()
    spread = near * (own - around[..., None, None])

    def pasted_on(grounds: Tensor) -> Tensor:
        pasted = own.where(stencils, (grounds + spread).clamp(0, 255))
        return encoder(pasted)[0][range(len(donors)), places].mean(0)

    # A class may have a ground of its own, so other places in the same images weigh more.
    others = np.resize(np.flatnonzero(cue.others & ~cue.found), len(donors))
    mean = pasted_on(images[others]) + 2 * pasted_on(own.roll((half, half), (2, 3)))
    return float(functional.cosine_similarity(mean, patches[donors, places].mean(0), dim=0))


def _stencils(ink: Ink, images: Tensor, centres: np.ndarray) -> Tensor:
    """Flag (N, 1, S, S) the strokes near (N, 2) centres: pixels nearer to the ink than the ground.

    What runs on for more than half of the image is no stroke, but an object or its background.
    """
    from scipy import ndimage

    distances = (images - torch.tensor(ink.color)[:, None, None]).abs().amax(1).numpy()
    stencils = []
    for distance, box in zip(distances, cues.boxes_at(images.shape[2:], centres, 0.3), strict=True):
        is_ink = distance <= max(np.median(distance[box]) / 2, ink.tolerance)
        parts = ndimage.label(is_ink, np.ones((3, 3)))[0]
        bounds, near = ndimage.find_objects(parts), np.unique(parts[box][is_ink[box]])
        small = [part for part in near if max(parts[bounds[part - 1]].shape) <= len(parts) / 2]
        stencils.append(np.isin(parts, small))
    return torch.from_numpy(np.stack(stencils))[:, None]
