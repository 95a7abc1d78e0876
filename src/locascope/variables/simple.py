"""Cheap features that need no download, for questions that come before any learner is chosen."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from locascope.data.dataset import Dataset
from locascope.learners.features import ChannelPCA, Filters, dense, histogram

_BANDS, _BATCH_VALUES = 192, 1 << 22
_RAW_SIDES = {1: 256, 2: 16, 3: 8}


def simple_features(dataset: Dataset, rows: np.ndarray) -> Tensor:
    """Return (rows, F): the values, filters and outline of a thumbnail, or a signal's spectrum."""
    if dataset.are_features:
        return dataset.read(rows, (dataset.timing.length,))[:, 0]
    small = dataset.thumbnails[rows]
    examples = small[:64].float()
    extractors = [histogram(examples), dense(examples, 64 if dataset.axes == 1 else 4)]
    if dataset.axes > 1:
        extractors.append(Filters(examples).means)
    parts = [torch.cat([extract(few.float()) for few in small.split(64)]) for extract in extractors]
    if dataset.axes == 1:  # A thumbnail averages a sound away.
        parts = [_band_powers(dataset, rows), parts[0][:, :32], parts[1][:, :32]]
    # Each kind gets one scale, since a kernel treats what varies little as noise.
    return torch.cat([part / (part.std(0, correction=0).mean() + 1e-9) for part in parts], 1)


def raw_features(dataset: Dataset, rows: np.ndarray) -> Tensor:
    """Return (rows, F): a thumbnail's values in their places, finer than `simple_features` has."""
    small = dataset.thumbnails[rows].float()
    return dense(small[:64], _RAW_SIDES[dataset.axes])(small)


def _band_powers(dataset: Dataset, rows: np.ndarray) -> Tensor:
    length, parts, pca = dataset.timing.length, [], None
    for few in np.array_split(
        rows, min(len(rows) * length * dataset.channels // _BATCH_VALUES + 1, len(rows))
    ):
        signals = dataset.read(few, (length,))
        pca = pca or ChannelPCA.of(signals)
        power = torch.fft.rfft(pca.components(signals)).abs().square()
        bands = functional.adaptive_avg_pool1d(power, min(_BANDS, max(length // 4, 1)))
        parts.append((bands / length + 1e-8).log().flatten(1))
    return torch.cat(parts)
