"""The learners by name, and an arm: one learner, given samples in one way."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from locascope.learners import features, kernels, pictured
from locascope.learners.backbone import Backbone, load_backbone
from locascope.learners.features import Extractor, Filters, bag
from locascope.learners.ridge import BREADTH
from locascope.support.seeds import generator_for
from locascope.views.low import reduced, reduced_size, resized
from locascope.views.view import Size, View

HISTOGRAM, PIXELS, FILTER_BANK, PRETRAINED = "histogram", "pixels", "filter-bank", "pretrained"
FILTER_PAIRS, FILTER_MAP, KERNELS = "filter-pairs", "filter-map", "kernels"
SPECTROGRAM, PROJECTIONS = "spectrogram", "projections"


@dataclass(frozen=True)
class Arm:
    """Plain data, from which the same features can be made again.

    Attributes:
        name: what tables call its learner.
        shape, fit: how the samples are read.
        view: what is then taken from them. `freshK` hands the learner loose patches.
        side: what a backbone's input is enlarged to, for a whole sample; or a number of filters.
        frame: the samples in each column of a spectrogram.
    """

    name: str
    learner: str
    shape: Size
    view: str = "none"
    fit: str = "resize"
    backbone: str = ""
    side: int = 0
    frame: int = 0

    @property
    def key(self) -> tuple[str, str]:
        return self.name, self.view

    @property
    def seen(self) -> Size:
        """The size of what the learner is given, before any enlarging."""
        view = View.named(self.view)
        return reduced_size(self.shape, view.level) if view.kind == "low" else self.shape

    @property
    def zoom(self) -> float:
        zoom = self.side / math.prod(self.seen) ** (1 / len(self.shape))
        return min(zoom, 4) if self.view.startswith("low") else zoom

    @property
    def breadth(self) -> float:
        """Of its ridge's kernel. Thousands of random filters do best with a nearly linear one."""
        return BREADTH * (8 if self.learner == KERNELS else 1)

    def under(self, view: str) -> "Arm":
        return replace(self, view=view)


@dataclass(frozen=True)
class Given:
    """What a learner is built from: float (N, C, *axes) `examples` of the training samples."""

    arm: Arm
    examples: Tensor
    patch: int | None
    device: torch.device

    @property
    def backbone(self) -> Backbone:
        return load_backbone(self.arm.backbone, self.device)

    @property
    def places(self) -> int:
        return math.prod(self.arm.seen)


@dataclass(frozen=True)
class Learner:
    """`operations` are roughly the multiply-adds for one sample's features."""

    title: str
    extractor: Callable[[Given], Extractor]
    operations: Callable[[Given], float]


def _filter_bank(given: Given) -> Extractor:
    filters = Filters(given.examples)
    return lambda samples: bag(filters.means, samples, given.patch)


def _filter_map(given: Given) -> Extractor:
    filters = Filters(given.examples)
    return lambda samples: filters.cells(samples, 3 if samples.ndim == 4 else 2).flatten(1)


def _filter_operations(given: Given) -> float:
    values = min(given.examples.shape[1], 8) * features.WINDOW ** len(given.arm.shape)
    return 2 * min(given.places, features.MOST_WINDOWS) * values * features.FILTERS


def _cell_operations(given: Given) -> float:
    axes = len(given.arm.shape)
    values = min(given.examples.shape[1], 8) * features.WINDOW**axes
    return min(given.places, features.CELL_WINDOWS[axes]) * values * features.CELL_FILTERS[axes]


def _kernels(given: Given) -> Extractor:
    bank = kernels.Kernels(given.examples, given.arm.side)
    return lambda signals: bank(signals, given.patch)


def _kernel_operations(given: Given) -> float:
    spans = kernels.spans_within(given.places, given.patch)
    taps = kernels.TAPS * min(given.examples.shape[1], 8)
    return 2 * len(spans) * min(given.places, kernels.MOST_PLACES) * taps * given.arm.side


def _pretrained(given: Given) -> Extractor:
    extract = given.backbone.extractor(given.examples, given.arm.zoom)
    return lambda images: bag(extract, images, given.patch)


def _pretrained_operations(given: Given) -> float:
    backbone, seen = given.backbone, (given.patch,) * 2 if given.patch else given.arm.seen
    height, width = (backbone.input_side(given.arm.zoom * side) for side in seen)
    return backbone.operations(height, width) * (given.places // math.prod(seen))


def _spectrogram(given: Given) -> Extractor:
    backbone, arm = given.backbone, given.arm
    return lambda signals: backbone.features(pictured.spectrograms(signals, arm.frame, arm.side))


def _projections(given: Given) -> Extractor:
    def extract(volumes: Tensor) -> Tensor:
        pictures = pictured.projections(volumes, given.arm.side).flatten(0, 1)
        return given.backbone.features(pictures).view(len(volumes), -1)

    return extract


LEARNERS = {
    HISTOGRAM: Learner(
        "histogram of {value}",
        lambda given: features.histogram(given.examples),
        lambda given: (
            min(given.places, features.TYPICAL_VALUES)
            * given.examples.shape[1]
            * features.VALUE_FEATURES
        ),
    ),
    PIXELS: Learner(
        "raw {element}s",
        lambda given: features.dense(given.examples, given.arm.side),
        lambda given: given.examples[0].numel(),
    ),
    FILTER_BANK: Learner("filter bank", _filter_bank, _filter_operations),
    FILTER_PAIRS: Learner(
        "pairs of filters", lambda given: Filters(given.examples).pairs(), _cell_operations
    ),
    FILTER_MAP: Learner("map of filters", _filter_map, _cell_operations),
    KERNELS: Learner("random kernels", _kernels, _kernel_operations),
    PRETRAINED: Learner("frozen {backbone}", _pretrained, _pretrained_operations),
    SPECTROGRAM: Learner(
        "frozen {backbone} on spectrograms",
        _spectrogram,
        lambda given: given.backbone.operations(given.arm.side, given.arm.side),
    ),
    PROJECTIONS: Learner(
        "frozen {backbone} on projections",
        _projections,
        lambda given: 3 * given.backbone.operations(given.arm.side, given.arm.side),
    ),
}


def given_to(arm: Arm, examples: Tensor, device: torch.device) -> Given:
    """`examples` are training samples, as the arm reads them."""
    view = View.named(arm.view)
    return Given(arm, viewed(arm, examples), view.level if view.kind == "fresh" else None, device)


def extractor_for(given: Given) -> Extractor:
    """Return what turns (N, C, *shape) samples, as the arm reads them, into (N, F) features."""
    extract = LEARNERS[given.arm.learner].extractor(given)
    return lambda samples: extract(viewed(given.arm, samples))


def viewed(arm: Arm, samples: Tensor) -> Tensor:
    """Loose patches are never put side by side, and a reduced sample is not enlarged again."""
    view, samples = View.named(arm.view), resized(samples.float(), arm.shape)
    if view.kind == "low":
        return reduced(samples, view.level)
    return samples if view.kind == "fresh" else view(samples, generator_for("arm", view.name))
