"""Variables from a view of the sample that should not show its subject: its corners, or its level.

A small learner predicts the label from that view alone. Its answer, held out, is the variable.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from locascope.data.dataset import Dataset
from locascope.evaluation.folds import FOLDS, assign_folds
from locascope.evaluation.weights import balanced
from locascope.learners.features import ChannelPCA, Filters, histogram
from locascope.learners.ridge import Design, Ridge
from locascope.variables.association import independent_units
from locascope.variables.variable import Source, Variable
from locascope.views.cell import CORNERS, MIDDLE, cells_of

_MOST_MAPPED, _MOST_LEVELS = 600, 900
_TIP = 10  # The background is read in this part of the side, at each corner.
_PLAIN_BACKGROUND = 0.93  # How surely a corner must be told from the middle.
_LEAST_SINGLED_OUT, _FALSE_SHARE = 0.25, 0.01
_BLANK, _NEARLY_ALL = 2, 0.8  # Levels from the usual ground; the share of a class that has it.
_PENALTY, _BATCH_VALUES = 0.05, 1 << 22


@dataclass(frozen=True)
class ViewDetector:
    """`features` turns any rows into (rows, F), and its learner trains on `rows`.

    `suspects` are the classes for which the view is apart from the subject, and so could mislead.
    """

    source: Source
    dataset: Dataset
    rows: np.ndarray
    features: Callable[[np.ndarray], Tensor]
    suspects: np.ndarray

    def variable(self) -> Variable:
        """Score every sample."""
        dataset = self.dataset
        ridge, targets = _fitted(dataset, self.rows, self.features(self.rows))
        coefficients = ridge.coefficients(targets)
        winners, margins = np.zeros(len(dataset), int), np.zeros(len(dataset))

        def note(rows: np.ndarray, outputs: Tensor) -> None:
            top = outputs.topk(2)
            winners[rows], margins[rows] = top.indices[:, 0], -top.values.diff()[:, 0]

        # Leaving out one sample pushes its output away from its class, which would itself tell the
        # class where the views are all alike. Folds with every class in them do not.
        units, random = independent_units(dataset)[self.rows], np.random.default_rng(0)
        folds = assign_folds(dataset.strata[self.rows], units, 2 * FOLDS, random)
        note(self.rows, ridge.held_out(targets, folds))
        others = np.setdiff1d(np.arange(len(dataset)), self.rows)
        for start in range(0, len(others), 2000):
            few = others[start : start + 2000]
            note(few, ridge.design.basis(self.features(few)) @ coefficients)
        names = np.char.add("like ", dataset.stratum_names)
        return Variable(self.source, self.source, names[winners], margins)


def background(dataset: Dataset, rows: np.ndarray) -> tuple[ViewDetector, np.ndarray]:
    """Also return (16, classes): the recall of each class from each cell of the image alone.

    Corners that tell the class are no shortcut by themselves, since a texture that fills the frame
    can be read anywhere. They are one if they hold something that the middle does not.
    """
    mapped = rows[:_MOST_MAPPED]
    pca = ChannelPCA.of(dataset.thumbnails[mapped[:128]])
    images, labels = pca.components(dataset.thumbnails[mapped], 3), dataset.strata[mapped]
    colors, filters = histogram(images[:128]), Filters(images[:128])
    cells = torch.stack([torch.cat([colors(c), filters.means(c)], 1) for c in cells_of(images)])
    count = dataset.strata.max() + 1
    hits = (_held_out(dataset, mapped, cell).argmax(1) == labels for cell in cells)
    recalls = np.stack([np.bincount(labels, own, count) for own in hits])

    some = torch.arange(min(len(mapped), 400))
    pairs = torch.cat([cells[torch.tensor(own)[some % 4], some] for own in (CORNERS, MIDDLE)])
    is_corner = (torch.arange(len(pairs)) < len(some)).float()[:, None]
    ridge = Design.of(pairs).ridge(_PENALTY, torch.ones(len(pairs)))
    told = ((ridge.held_out(is_corner, np.tile(some, 2)) > 0.5) == is_corner).float().mean()
    width = max(images.shape[2] // _TIP, 1)
    ends = slice(width), slice(-width, None)

    def features(rows: np.ndarray) -> Tensor:
        """The corners' colour, how much it varies within each, and how much between them."""
        small = dataset.thumbnails[rows]
        tips = [pca.components(small[..., down, across], 3) for down in ends for across in ends]
        within, means = torch.std_mean(torch.stack(tips).flatten(3), 3)
        spreads = torch.cat([within.mean(0), means.std(0)], 1)
        return torch.cat([means.mean(0), (spreads + 0.02).log()], 1)

    # Where every class lies on one blank ground, the corners can tell only of the subject.
    corners = torch.stack(
        [dataset.thumbnails[mapped][..., a, b] for a in ends for b in ends], 1
    ).float()
    ground = corners.movedim(2, 0).flatten(1).median(1).values[:, None, None]
    has_ground = ((corners - ground).abs().flatten(2).mean(2) < _BLANK).any(1).numpy()
    is_shared = (np.bincount(labels, has_ground) >= _NEARLY_ALL * np.bincount(labels)).all()
    suspects = np.arange(count if told >= _PLAIN_BACKGROUND and not is_shared else 0)
    detector = ViewDetector("background", dataset, rows, features, suspects)
    return detector, recalls / np.bincount(labels, None, count).clip(min=1)


def color(dataset: Dataset, rows: np.ndarray) -> ViewDetector:
    """That forests are green is the task. A cast shifts every value alike, and not their spread."""
    rows = rows[:_MOST_LEVELS]
    if dataset.axes == 1:
        moments = _moments(dataset, rows)
        scale = moments[1].mean() + 1e-6

        def features(own: np.ndarray) -> Tensor:
            mean, spread = moments if own is rows else _moments(dataset, own)
            levels = torch.cat([mean / scale, (spread + 1e-6).log()], 1)
            usual = torch.cat([moments[0] / scale, (moments[1] + 1e-6).log()], 1).median(0).values
            return (levels - usual).mul(50).round()  # Smaller differences are rounding.

        by_spread = np.zeros(1)
    else:
        small = dataset.thumbnails[rows].flatten(2)[..., ::3]
        pca = ChannelPCA.of(small)

        def features(own: np.ndarray) -> Tensor:
            return pca.components(dataset.thumbnails[own].flatten(2)[..., ::3]).mean(2)

        centred = pca.components(small) - features(rows)[..., None]
        by_spread = _singled_out(dataset, rows, histogram(centred[:64])(centred))
    by_level = _singled_out(dataset, rows, features(rows))
    suspects = np.flatnonzero((by_level >= _LEAST_SINGLED_OUT) & (by_spread < by_level / 2))
    return ViewDetector("color", dataset, rows, features, suspects)


def _moments(dataset: Dataset, rows: np.ndarray) -> tuple[Tensor, Tensor]:
    """Return the (rows, C) mean and deviation of whole signals. A thumbnail would blur a sound."""
    length = dataset.timing.length
    batches = np.array_split(rows, min(len(rows) * length // _BATCH_VALUES + 1, len(rows)))
    spreads, means = zip(
        *(torch.std_mean(dataset.read(few, (length,)), 2) for few in batches), strict=True
    )
    return torch.cat(means), torch.cat(spreads)


def _fitted(dataset: Dataset, rows: np.ndarray, features: Tensor) -> tuple[Ridge, Tensor]:
    labels = dataset.strata[rows]
    targets = torch.from_numpy(labels[:, None] == np.arange(max(dataset.strata.max() + 1, 2)))
    weights = torch.tensor(balanced(labels)).float()
    return Design.of(features).ridge(_PENALTY, weights), targets.float()


def _held_out(dataset: Dataset, rows: np.ndarray, features: Tensor) -> np.ndarray:
    ridge, targets = _fitted(dataset, rows, features)
    return ridge.held_out(targets, independent_units(dataset)[rows]).numpy()


def _singled_out(dataset: Dataset, rows: np.ndarray, features: Tensor) -> np.ndarray:
    """Return for each class the share whose output hardly any sample of another class reaches."""
    outputs = _held_out(dataset, rows, features)
    members = dataset.strata[rows][:, None] == np.arange(outputs.shape[1])
    others = np.sort(np.where(members, -np.inf, outputs), 0)[::-1]
    limits = others[(_FALSE_SHARE * (~members).sum(0)).astype(int), np.arange(outputs.shape[1])]
    return ((outputs > limits + 1e-3) & members).sum(0) / members.sum(0).clip(min=1)
