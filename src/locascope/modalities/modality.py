"""What a kind of data must say of itself."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from torch import Tensor

from locascope.data.dataset import Dataset
from locascope.learners.pipelines import Pipeline
from locascope.views.view import Size

PICTURE_SIDE = 96


@dataclass(frozen=True)
class Backbones:
    """The names of the `usual`, a `strong` and a `quick` one. Empty where none may be used."""

    usual: str = ""
    strong: str = ""
    quick: str = ""


@dataclass(frozen=True, kw_only=True)
class LearnerSet:
    """The learners for one dataset, each on whole samples.

    Attributes:
        local: see loose patches as well as whole samples, and so measure the shares. The first is
            the cheapest, and the last the best.
        arranging: see only how parts are arranged, and count for whole samples.
        of_values: see single values in any order, beside the histogram.
        spectral: are cheap, and count for the headline score alone.
        quick, strong, finer: count for the headline score alone, and come in that order.
        convolutional: is set beside the dense learner under the fixed scramble.
    """

    local: list[Pipeline]
    convolutional: Pipeline
    arranging: list[Pipeline] = field(default_factory=list)
    of_values: list[Pipeline] = field(default_factory=list)
    spectral: list[Pipeline] = field(default_factory=list)
    quick: list[Pipeline] = field(default_factory=list)
    strong: list[Pipeline] = field(default_factory=list)
    finer: list[Pipeline] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Modality:
    """Its words are singular, but for `pieces` and `unit`.

    Attributes:
        sample, piece, element, side: the words for one, a part, a single value, and its extent.
        color, texture, layout: the names of the shares. `grey` is the first, in one channel.
        first_count: the samples of a probe's first step.
        shape_for: the size to work at.
        pictures: an RGB (H, W, 3) picture of each of some rows, of about a given side.
    """

    axes: int
    sample: str
    piece: str
    pieces: str
    element: str
    side: str
    unit: str
    color: str
    grey: str
    texture: str
    layout: str
    first_count: int
    shape_for: Callable[[Dataset], Size]
    learners: Callable[[Dataset, Size, Backbones], LearnerSet]
    pictures: Callable[[Dataset, np.ndarray, int], list[np.ndarray]]

    def value(self, channels: int) -> str:
        """Say what a single value holds."""
        return self.grey if channels == 1 else self.color


def usual_size(dataset: Dataset) -> Size:
    return tuple(np.median(dataset.sizes, 0).astype(int).tolist())


def distinct_channels(samples: Tensor) -> int:
    """Return the channels of (N, C, *axes) samples, or 1 if all hold the same grey."""
    few = samples[:: -(-len(samples) // 200)]
    return 1 if (few == few[:, :1]).all() else samples.shape[1]


def is_uniform(dataset: Dataset) -> bool:
    return bool((dataset.sizes == dataset.sizes[0]).all())
