"""Marks that look added: sharp strokes of one colour, in a recurring shape and a small area.

Text, rulers, ink and calipers are drawn over an image, and so have one colour whatever lies below.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from locascope.checks.cues import Cue, centres_of, crops_at, top_mean
from locascope.evaluation.statistics import fisher
from locascope.support.seeds import generator_for

_SHARP = 50  # Levels, between pixels that lie two apart.
_NEUTRAL_INKS = ((255, 14), (0, 14), (230, 28), (25, 28))  # A level, and how far from it.
_COLORED_INKS, _TOLERANCE, _BINS = 4, 32, 6
_AMPLE_INK = 0.08  # Of a patch's pixels.
_CONFINED = 0.7  # Of an image's ink, that lies near the patch.
_PLACES = 24
_TRIED = 150  # Templates for each ink.
_LEAST_MEMBERS = 12
_MOST_CHANCE = 0.03
_PLAINEST, _MOSTLY = 30, 0.8  # The images that a mark is judged by, and a share of them.
_PLENTY_OF_INK, _MOST_INK = 0.05, (0.25, 0.1)  # Of an image. The most is less in its middle.
_PURE, _VERY_PURE = 1, 2  # An ink's pixels for each that is nearly of its colour.
# A mark's matches lie so far above the other classes'. One with soft edges must be plainer.
_ABRUPT, _LEAST_GAP, _PLAIN_GAP = 0.66, 0.25, 0.6
_MOST_ECHO = 0.45, 0.55  # For an ink that shades into its ground, and for a pure one.
_FAINT_ECHO = 0.35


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

    def likely_inks(self, labels: np.ndarray) -> list[Ink]:
        """Return white and black, and the colours whose strokes differ most between classes."""
        (count, across, _), channels = self.shape, self.colors.shape[1]
        inks = [Ink((level,) * channels, tolerance) for level, tolerance in _NEUTRAL_INKS]
        bins = (
            (self.colors.float() * ((_BINS - 1) / 255)).round()
            @ _BINS ** torch.arange(channels).float()
        ).int()
        image, row, column = (
            self.cells // across**2,
            self.cells // across % across,
            self.cells % across,
        )
        keys = ((image * _BINS**channels + bins) * 6 + row * 6 // across) * 6 + column * 6 // across
        counts = keys.bincount(minlength=count * _BINS**channels * 36).view(count, -1, 6, 6).float()
        densest = functional.avg_pool2d(counts, 3, 1, divisor_override=1).amax((2, 3))
        has = (
            (densest >= max(0.3 * self.cell_pixels, 4)) & (densest >= 0.7 * counts.sum((2, 3)))
        ).numpy()
        shares = np.stack([has[labels == label].mean(0) for label in np.unique(labels)])
        telling = (
            np.ptp(shares, axis=0) / (0.05 + np.quantile(shares, 1 / 3, 0, method="lower")) ** 0.5
        )
        for kind in np.argsort(-telling, kind="stable")[:_COLORED_INKS]:
            if telling[kind] > 0.25:
                color = self.colors[(bins == kind) & torch.from_numpy(has[:, kind])[image]]
                inks.append(Ink(tuple(color.median(0).values.tolist()), _TOLERANCE))
        return inks


def inked_matches(
    patches: Tensor, weights: Tensor, template: Tensor
) -> tuple[np.ndarray, np.ndarray]:
    """Return each image's (N,) best match and its place, among the patches that have the ink."""
    matches = ((patches @ template) * weights).numpy()
    return matches.max(1), matches.argmax(1)


def find_marks(patches: Tensor, images: Tensor, labels: np.ndarray) -> list[tuple[Ink, Cue]]:
    """Return the marks that go with some classes, the plainest first.

    `patches` describe the uint8 (N, C, S, S) `images`, whose pixels were picked and not averaged.
    """
    classes = np.flatnonzero(np.bincount(labels) >= _LEAST_MEMBERS)
    if len(classes) < 2:
        return []
    strokes = Strokes.of(images, math.isqrt(patches.shape[1]) + 1)
    inks, marks = strokes.likely_inks(labels), []
    for ink in inks:
        cue = _cue_in(patches, weights := strokes.weights(ink), labels, classes, len(inks))
        if cue is None or cue.chance > _MOST_CHANCE:
            continue
        rows = np.flatnonzero(cue.found & ~cue.others)
        gap = np.median(cue.matches[rows]) - np.quantile(cue.matches[cue.others], 0.98)
        if _looks_added(ink, cue, gap, patches, images, weights):
            marks.append((gap * math.log(cue.found.sum()), ink, cue))
    kept: list[tuple[Ink, Cue]] = []
    for _, ink, cue in sorted(marks, key=lambda mark: -mark[0]):  # One mark may show in two inks.
        if all(
            (cue.found & other.found).sum() < 0.5 * min(cue.found.sum(), other.found.sum())
            for _, other in kept
        ):
            kept.append((ink, cue))
    return kept


def _looks_added(
    ink: Ink, cue: Cue, gap: float, patches: Tensor, images: Tensor, weights: Tensor
) -> bool:
    """Tell a mark from a part of the subject, by the images in which it is plainest."""
    rows = np.flatnonzero(cue.found & ~cue.others)
    rows = rows[np.argsort(-cue.matches[rows], kind="stable")[:_PLAINEST]]
    centres = centres_of(cue.places[rows], patches.shape[1])
    step, purity, share = _look_of(ink, images[rows], centres)
    # What every class has in the same ink, in its middle or in plenty, is the subject.
    is_shared = weights[cue.others].amax(1).median() > weights[rows].amax(1).median() / 2
    is_central = bool((np.abs(centres - 0.5).max(1) < 0.25).mean() > _MOSTLY)
    is_plenty = share > _PLENTY_OF_INK and ink.tolerance == _TOLERANCE  # Shadows are no matter.
    if (is_shared and (is_central or is_plenty)) or share > _MOST_INK[is_central]:
        return False
    echo = _echo(patches[rows] @ cue.template, weights[rows], cue.places[rows])
    is_foreign = purity > _VERY_PURE and not is_shared and echo < _FAINT_ECHO
    return (
        gap >= (_LEAST_GAP if step >= _ABRUPT or is_foreign else _PLAIN_GAP)
        and echo < _MOST_ECHO[purity > _PURE]
        and not _is_in_others_too(ink, images, cue, np.median(centres, 0))
    )


def _cue_in(
    patches: Tensor, weights: Tensor, labels: np.ndarray, classes: np.ndarray, tries: int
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
    tops = np.stack([top_mean(matches[labels == label]) for label in classes])
    lower = np.sort(tops, 0)[max(len(classes) // 3, 1) - 1]  # Several classes may share the mark.
    best = int((tops.max(0) - 1.3 * lower).argmax())
    top, template = tops[:, best], templates[best]
    others = np.isin(labels, classes[top <= (top.max() + lower[best]) / 2])
    if not (own := np.isin(labels, classes) & ~others).any():
        return None
    hits = (
        matches[:, best] > np.quantile(matches[others, best], q, method="higher") for q in (0.97, 1)
    )
    chance = min(
        fisher((hit & own).sum(), own.sum(), (hit & others).sum(), others.sum()) for hit in hits
    )
    cue = None
    for _ in range(3):  # The mean of its matches is a better template than any one of them.
        scores, where = inked_matches(patches, weights, template)
        least = max(
            np.quantile(scores[others], 0.98, method="higher"),
            0.45 * np.sort(scores[own])[-5:].mean(),
        )
        if len(rows := np.flatnonzero((scores > least) & own)) < 4:
            break
        cue = Cue(
            int(classes[top.argmax()]),
            template,
            float(least),
            scores,
            where,
            others,
            2 * chance * count * tries,
        )
        template = functional.normalize(patches[rows, where[rows]].mean(0), dim=0)
    return cue


def _echo(matches: Tensor, weights: Tensor, places: np.ndarray) -> float:
    """Return how well a template fits far from its place, where there is no ink: a texture does.

    `matches` and `weights` are (N, places).
    """
    across = math.isqrt(matches.shape[1])
    cells = torch.from_numpy(np.stack(np.divmod(np.arange(across**2), across), 1))
    is_far = (cells - cells[places, None]).abs().amax(2) > across // 4 + 1
    is_inked = functional.max_pool2d(weights.view(-1, across, across), 3, 1, 1).flatten(1) > 0.3
    elsewhere = matches.where(is_far & ~is_inked, 0).amax(1)
    return float((elsewhere / matches[range(len(places)), places]).median())


def _is_in_others_too(ink: Ink, images: Tensor, cue: Cue, centre: np.ndarray) -> bool:
    """One shape in one place in every class tells nothing, even if what surrounds it does."""
    crops = crops_at(images, np.tile(centre, (len(images), 1)), 2 / 9)
    inked = (_distances(ink, crops) <= ink.tolerance).flatten(1).float()
    shapes = functional.normalize(inked - inked.mean(1, keepdim=True))
    usual = functional.normalize(shapes[cue.found & ~cue.others].mean(0), dim=0)
    has_it = (shapes @ usual > 0.9).numpy()
    return bool(has_it[cue.others].mean() > cue.found[~cue.others].mean() / 2)


def _distances(ink: Ink, images: Tensor) -> Tensor:
    return (images - torch.tensor(ink.color)[:, None, None]).abs().amax(1, keepdim=True)


def _look_of(ink: Ink, images: Tensor, centres: np.ndarray) -> tuple[float, float, float]:
    """Return three measures of an ink around its (N, 2) centres.

    They are how much of the way to the ground its edge goes in one pixel, its pixels for each that
    is nearly of its colour, and its share of an image.
    """
    distances = _distances(ink, images)
    steps, crops = [], crops_at(distances, centres, 2 / 9)
    for near in crops:
        is_ink = (near <= ink.tolerance).float()
        rim, halo = (functional.max_pool2d(is_ink, 2 * reach + 1, 1, reach) for reach in (1, 3))
        if (rim > is_ink).any() and not halo.all():
            steps.append(float(near[rim > is_ink].median() / (near[halo == 0].median() + 1)))
    inked, nearly = (int((crops <= times * ink.tolerance).sum()) for times in (1, 2))
    share = (distances <= ink.tolerance).float().mean((1, 2, 3)).median()
    return float(np.median(steps or [0])), inked / (nearly - inked + 1), float(share)
