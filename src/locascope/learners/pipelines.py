"""The learners by name, and a pipeline: one learner that is given the samples in one way."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from locascope.learners import features, kernels, pictured, spectra
from locascope.learners.backbone import Backbone, load_backbone
from locascope.learners.basis import BANDWIDTH
from locascope.learners.features import Extractor, Filters, bag
from locascope.learners.precision import FLOAT32
from locascope.learners.small_network import SmallNetwork
from locascope.learners.state import State
from locascope.support.seeds import generator_for
from locascope.views.low import reduced, reduced_size, resized
from locascope.views.view import Size, View

HISTOGRAM, PIXELS, FILTER_BANK, PRETRAINED = "histogram", "pixels", "filter-bank", "pretrained"
FILTER_PAIRS, FILTER_MAP, KERNELS = "filter-pairs", "filter-map", "kernels"
SPECTROGRAM, PROJECTIONS = "spectrogram", "projections"
SPEECH, SMALL_NETWORK, ENCODER = "speech", "small network", "encoder"
BAND_POWERS, ENVELOPE, EXTREMES = "band-powers", "envelope", "extremes"

# The names of the pipelines that count for the best score alone, and not for the shares.
HEADLINE = ("quick", "strong", "larger", SPECTROGRAM, PROJECTIONS)


@dataclass(frozen=True)
class Pipeline:
    """Plain data, from which the same features can be made again.

    Attributes:
        name: what tables call its learner.
        shape, fit: how the samples are read.
        view: what is then taken from them. `freshK` hands the learner loose patches.
        side: what a backbone's input is enlarged to, for a whole sample; or a number of filters.
        frame: the samples in each column of a spectrogram, or for `speech` in a second.
    """

    name: str
    learner: str
    shape: Size
    view: str = "none"
    fit: str = "resize"
    backbone: str = ""
    side: int = 0
    frame: int = 0

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Pipeline":
        return replace(cls(**fields), shape=tuple(fields["shape"]))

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
    def bandwidth(self) -> float:
        """Of its ridge's kernel. Thousands of random filters do best with a nearly linear one."""
        return BANDWIDTH * (8 if self.learner == KERNELS else 1)

    def under(self, view: str) -> "Pipeline":
        return replace(self, view=view)


@dataclass(frozen=True)
class LearnerContext:
    """What a learner is built from: float (N, C, *axes) `examples` of the training samples."""

    pipeline: Pipeline
    examples: Tensor
    patch: int | None
    device: torch.device
    state: State = field(default_factory=State)
    own_backbone: Backbone | None = None  # That of a saved model, in place of the published one.
    precision: str = FLOAT32

    @property
    def backbone(self) -> Backbone:
        return self.own_backbone or load_backbone(
            self.pipeline.backbone, self.device, self.precision
        )

    @property
    def places(self) -> int:
        return math.prod(self.pipeline.seen)


@dataclass(frozen=True)
class Learner:
    """`operations` are roughly the multiply-adds for one sample's features."""

    title: str
    extractor: Callable[[LearnerContext], Extractor]
    operations: Callable[[LearnerContext], float]


def _filter_bank(context: LearnerContext) -> Extractor:
    filters = Filters(context.examples, context.state)
    return lambda samples: bag(filters.means, samples, context.patch)


def _filter_map(context: LearnerContext) -> Extractor:
    filters = Filters(context.examples, context.state)
    return lambda samples: filters.cells(samples, 3 if samples.ndim == 4 else 2).flatten(1)


def _filter_operations(context: LearnerContext) -> float:
    values = min(context.examples.shape[1], 8) * features.WINDOW ** len(context.pipeline.shape)
    return 2 * min(context.places, features.MOST_WINDOWS) * values * features.FILTERS


def _cell_operations(context: LearnerContext) -> float:
    axes = len(context.pipeline.shape)
    values = min(context.examples.shape[1], 8) * features.WINDOW**axes
    return min(context.places, features.CELL_WINDOWS[axes]) * values * features.CELL_FILTERS[axes]


def _kernels(context: LearnerContext) -> Extractor:
    bank = kernels.Kernels(context.examples, context.pipeline.side, context.state)
    return lambda signals: bank(signals, context.patch)


def _kernel_operations(context: LearnerContext) -> float:
    spans = kernels.spans_within(context.places, context.patch)
    taps = kernels.TAPS * min(context.examples.shape[1], 8)
    return 2 * len(spans) * min(context.places, kernels.MOST_PLACES) * taps * context.pipeline.side


def _fourier_operations(context: LearnerContext) -> float:
    return 40 * context.examples[0].numel()


def _pretrained(context: LearnerContext) -> Extractor:
    extract = context.backbone.extractor(context.examples, context.pipeline.zoom, context.state)
    return lambda images: bag(extract, images, context.patch)


def _pretrained_operations(context: LearnerContext) -> float:
    backbone = context.backbone
    seen = (context.patch,) * 2 if context.patch else context.pipeline.seen
    height, width = (backbone.input_side(context.pipeline.zoom * side) for side in seen)
    return backbone.operations(height, width) * (context.places // math.prod(seen))


def _spectrogram(context: LearnerContext) -> Extractor:
    backbone, pipeline = context.backbone, context.pipeline
    return lambda signals: backbone.features(
        pictured.spectrograms(signals, pipeline.frame, pipeline.side)
    )


def _projections(context: LearnerContext) -> Extractor:
    def extract(volumes: Tensor) -> Tensor:
        pictures = pictured.projections(volumes, context.pipeline.side).flatten(0, 1)
        return context.backbone.features(pictures).view(len(volumes), -1)

    return extract


def _speech(context: LearnerContext) -> Extractor:
    backbone, rate = context.backbone, context.pipeline.frame

    @torch.no_grad()
    def extract(signals: Tensor) -> Tensor:
        batches = signals.mean(1).to(backbone.device).split(max(30 * rate // signals.shape[2], 1))
        return (
            torch.cat([torch.cat(backbone.network(few, rate=rate), 1) for few in batches])
            .flatten(1)
            .cpu()
        )

    return extract


def _small_network(context: LearnerContext) -> Extractor:
    """Its trained weights are the state."""
    network = SmallNetwork(context.examples.shape[1], context.pipeline.shape)
    network.load_state_dict(context.state.arrays)
    network.to(context.device).eval().requires_grad_(False)
    return lambda samples: network(samples.to(context.device)).cpu()


LEARNERS = {
    SPEECH: Learner(
        "frozen {backbone}",
        _speech,
        lambda context: context.backbone.operations(
            100 * context.places // context.pipeline.frame, 1
        ),
    ),
    SMALL_NETWORK: Learner("a small network", _small_network, lambda context: 3e4 * context.places),
    HISTOGRAM: Learner(
        "histogram of {value}",
        lambda context: features.histogram(context.examples, context.state),
        lambda context: (
            min(context.places, features.TYPICAL_VALUES)
            * context.examples.shape[1]
            * features.VALUE_FEATURES
        ),
    ),
    PIXELS: Learner(
        "raw {element}s",
        lambda context: features.dense(context.examples, context.pipeline.side, context.state),
        lambda context: context.examples[0].numel(),
    ),
    FILTER_BANK: Learner("filter bank", _filter_bank, _filter_operations),
    FILTER_PAIRS: Learner(
        "pairs of filters",
        lambda context: Filters(context.examples, context.state).pairs(),
        _cell_operations,
    ),
    FILTER_MAP: Learner("map of filters", _filter_map, _cell_operations),
    KERNELS: Learner("random kernels", _kernels, _kernel_operations),
    BAND_POWERS: Learner("band powers", lambda _: spectra.band_powers, _fourier_operations),
    ENVELOPE: Learner(
        "spectrum of the envelope", lambda _: spectra.envelope_spectrum, _fourier_operations
    ),
    EXTREMES: Learner(
        "highest and lowest {element}s",
        lambda _: spectra.extremes,
        lambda context: 8 * context.examples[0].numel(),
    ),
    PRETRAINED: Learner("frozen {backbone}", _pretrained, _pretrained_operations),
    SPECTROGRAM: Learner(
        "frozen {backbone} on spectrograms",
        _spectrogram,
        lambda context: context.backbone.operations(context.pipeline.side, context.pipeline.side),
    ),
    PROJECTIONS: Learner(
        "frozen {backbone} on projections",
        _projections,
        lambda context: (
            3 * context.backbone.operations(context.pipeline.side, context.pipeline.side)
        ),
    ),
}


def context_for(
    pipeline: Pipeline, examples: Tensor, device: torch.device, precision: str = FLOAT32
) -> LearnerContext:
    """`examples` are training samples, as the pipeline reads them."""
    view = View.named(pipeline.view)
    patch = view.level if view.kind == "fresh" else None
    return LearnerContext(pipeline, viewed(pipeline, examples), patch, device, precision=precision)


def extractor_for(context: LearnerContext) -> Extractor:
    """Return what turns (N, C, *shape) samples, read by the pipeline, into (N, F) features."""
    extract = LEARNERS[context.pipeline.learner].extractor(context)
    return lambda samples: extract(viewed(context.pipeline, samples))


def viewed(pipeline: Pipeline, samples: Tensor) -> Tensor:
    """Loose patches are never put side by side, and a reduced sample is not enlarged again."""
    view, samples = View.named(pipeline.view), resized(samples.float(), pipeline.shape)
    if view.kind == "low":
        return reduced(samples, view.level)
    return samples if view.kind == "fresh" else view(samples, generator_for("arm", view.name))
