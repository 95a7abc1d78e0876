"""What the fields of EEG and of vibration start from, and the extremes that a mean would hide."""

import torch
from torch import Tensor
from torch.nn import functional

from locascope.learners.pictured import mel_bands

_BANDS, _LONGEST_FRAME = 24, 1024
_ENVELOPE_BINS, _LONGEST_ENVELOPE, _ENVELOPE_CHANNELS = 128, 8192, 8
_DEEPEST = 64


def band_powers(signals: Tensor) -> Tensor:
    """Turn (N, C, L) into (N, F): the log power in bands of every channel, by Welch's method."""
    frame = min(1 << (signals.shape[2] // 2).bit_length() - 1, _LONGEST_FRAME)
    count = min(_BANDS, max(frame // 4, 1))
    bands = _power(signals, frame) @ mel_bands(frame, count, stretch=max(frame / 4, 2)).T
    return (bands + 1e-4).log().flatten(1)


def envelope_spectrum(signals: Tensor) -> Tensor:
    """Turn (N, C, L) into (N, F): the rhythm of the loudness, as of a fault that knocks.

    The slope is rectified, since knocks ring at high frequencies. Its size is divided out.
    """
    envelope = functional.pad(signals.diff().abs(), (0, 1))
    envelope = envelope / (envelope.mean(2, keepdim=True) + 1e-6)
    if envelope.shape[1] > _ENVELOPE_CHANNELS:
        envelope = envelope.mean(1, keepdim=True)
    envelope = functional.avg_pool1d(envelope, -(-envelope.shape[2] // (4 * _LONGEST_ENVELOPE)))
    frame = min(1 << envelope.shape[2].bit_length() - 1, _LONGEST_ENVELOPE)
    slow = _power(envelope, frame)[..., 1 : max(frame // 16, 2) + 1].sqrt()
    pooled = functional.avg_pool1d(slow, max(slow.shape[2] // _ENVELOPE_BINS, 1))
    return functional.normalize(pooled, dim=2).flatten(1)


def extremes(samples: Tensor) -> Tensor:
    """Turn (N, C, *axes) into (N, F): each channel's highest and lowest values."""
    values = samples.flatten(2)
    depth = min(_DEEPEST, max(values.shape[2] // 8, 1))
    ranks = [2**power - 1 for power in range(depth.bit_length())]
    ends = [values.topk(depth, largest=is_high).values[..., ranks] for is_high in (True, False)]
    return torch.cat([*ends, ends[0].diff(), ends[1].diff()], 2).flatten(1)


def _power(signals: Tensor, frame: int) -> Tensor:
    """Return (N, C, frequencies), averaged over frames that overlap by half."""
    flat = (signals - signals.mean(2, keepdim=True)).flatten(0, 1)
    window = torch.hann_window(frame)
    spectra = torch.stft(flat, frame, frame // 2, window=window, center=False, return_complex=True)
    power = torch.view_as_real(spectra).square().sum(3).mean(2) / frame
    return power.unflatten(0, signals.shape[:2])
