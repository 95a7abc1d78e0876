"""Signals: one axis."""

from dataclasses import replace

import numpy as np
from PIL import Image, ImageDraw
from torch import Tensor

from locascope.data.dataset import Dataset
from locascope.learners.pictured import spectrograms
from locascope.learners.pipelines import (
    BAND_POWERS,
    ENVELOPE,
    EXTREMES,
    FILTER_PAIRS,
    KERNELS,
    SPECTROGRAM,
    Pipeline,
)
from locascope.modalities.modality import Backbones, LearnerSet, Modality
from locascope.support.pictures import to_rgb
from locascope.views.view import Size

_LONGEST, _LEAST_PAIRED = 8192, 64
_FILTERS, _MORE_FILTERS = 96, 384
_AUDIO_RATE, _FRAME_SECONDS = 2000, 0.025
_TRACES = ("#0072B2", "#D55E00", "#009E73")


def is_sound(dataset: Dataset) -> bool:
    return dataset.timing.rate >= _AUDIO_RATE


def frame_of(dataset: Dataset) -> int:
    return frame_at(dataset.timing.rate)


def frame_at(rate: float) -> int:
    """Return the samples in a column of a spectrogram, or 0 if this is no rate of sound."""
    return 1 << int(_FRAME_SECONDS * rate).bit_length() if rate >= _AUDIO_RATE else 0


def _learners(dataset: Dataset, shape: Size, backbones: Backbones) -> LearnerSet:
    kernels = Pipeline(KERNELS, KERNELS, shape, side=_FILTERS)
    strong = replace(kernels, name="strong", side=_MORE_FILTERS)
    whole = (dataset.timing.length,)
    spectral = [
        Pipeline(name, name, whole) for name in (BAND_POWERS, ENVELOPE) if whole[0] >= _LEAST_PAIRED
    ]
    if (frame := frame_of(dataset)) and backbones.usual:
        strong = Pipeline(
            SPECTROGRAM, SPECTROGRAM, whole, backbone=backbones.usual, side=128, frame=frame
        )
    pairs = [Pipeline(FILTER_PAIRS, FILTER_PAIRS, shape)] * (shape[0] >= _LEAST_PAIRED)
    return LearnerSet(
        local=[kernels],
        arranging=pairs,
        strong=[strong],
        of_values=[Pipeline(EXTREMES, EXTREMES, shape, "fresh1")],
        spectral=spectral,
        convolutional=kernels,
    )


def signal_picture(signal: Tensor, side: int, rate: float) -> np.ndarray:
    """Draw (C, L) levels as an RGB picture, and a sound with its spectrogram below."""
    picture = Image.new("RGB", (3 * side, 2 * side), "#F6F6F6")
    # The lowest and the highest value of each column, so that no peak is lost.
    starts = np.unique(np.linspace(0, signal.shape[1], picture.width, endpoint=False).astype(int))
    for values, color in zip(signal.numpy(), _TRACES, strict=False):
        ends = np.stack([reduce.reduceat(values, starts) for reduce in (np.minimum, np.maximum)], 1)
        across = starts.repeat(2) / max(starts[-1], 1) * (picture.width - 1)
        points = np.stack([across, (1 - ends.ravel() / 255) * (picture.height - 1)], 1)
        ImageDraw.Draw(picture).line(points.ravel().tolist(), color, 2)
    trace = np.asarray(picture.reduce(2))
    if not (frame := frame_at(rate)):
        return trace
    below = spectrograms(signal[None], frame, trace.shape[1]).clamp(0, 255).byte().numpy()
    return np.concatenate([trace[::2], to_rgb(below)[0, ::2]])


def _pictures(dataset: Dataset, rows: np.ndarray, side: int) -> list[np.ndarray]:
    signals = dataset.read(rows, (dataset.timing.length,))
    return [signal_picture(signal, side, dataset.timing.rate) for signal in signals]


SIGNALS = Modality(
    axes=1,
    sample="signal",
    piece="window",
    pieces="windows",
    element="value",
    side="length",
    unit="time steps",
    color="values",
    grey="values",
    texture="short patterns",
    layout="order",
    first_count=2000,
    shape_for=lambda dataset: (min(dataset.timing.length, _LONGEST),),
    learners=_learners,
    pictures=_pictures,
)
