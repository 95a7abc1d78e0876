"""Signals and volumes as pictures, for a backbone and for the eye."""

from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional

from locascope.views.low import resized

_BANDS, _DECIBELS = 64, 70


def spectrograms(signals: Tensor, frame: int, side: int) -> Tensor:
    """Turn (N, C, L) into (N, 1, side, side) from 0 to 255, each relative to its loudest point."""
    mono = signals.mean(1)
    mono = functional.pad(mono - mono.mean(1, keepdim=True), (0, max(frame - mono.shape[1], 0)))
    hop, window = min(max(mono.shape[1] // side, 1), frame), torch.hann_window(frame)
    pictures = []
    for few in mono.split(max(2**21 // mono.shape[1], 1)):
        spectra = torch.view_as_real(
            torch.stft(few, frame, hop, window=window, return_complex=True)
        )
        power = mel_bands(frame) @ (spectra[..., 0].square() + spectra[..., 1].square())
        pictures.append(functional.adaptive_avg_pool1d(power, side))
    power = torch.cat(pictures)
    level = 10 * (power / (power.amax((1, 2), keepdim=True) + 1e-20) + 1e-20).log10()
    return resized(255 * (1 + level / _DECIBELS).clamp(min=0).flip(1)[:, None], (side, side))


def projections(volumes: Tensor, side: int) -> Tensor:
    """Turn (N, C, D, H, W) into (N, 3, 3, side, side): each axis' mean, maximum and middle."""
    grey, views = volumes.mean(1), []
    for axis in (1, 2, 3):
        planes = grey.mean(axis), grey.amax(axis), grey.select(axis, grey.shape[axis] // 2)
        views.append(resized(torch.stack(planes, 1), (side, side)))
    return torch.stack(views, 1)


@lru_cache(16)
def mel_bands(frame: int, count: int = _BANDS, stretch: float = 8) -> Tensor:
    """Return (bands, frequencies) triangles that widen with the frequency, as on the mel scale."""
    edges = (stretch ** torch.linspace(0, 1, count + 2) - 1) / (stretch - 1) * (frame // 2)
    widths = ((edges[2:] - edges[:-2]) / 2).clamp(min=1)
    return (1 - (torch.arange(frame // 2 + 1) - edges[1:-1, None]).abs() / widths[:, None]).relu()
