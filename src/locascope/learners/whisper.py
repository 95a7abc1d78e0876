"""The encoder of sound that `fit` tries: transformers' Whisper-base (Radford et al. 2022)."""

from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from locascope.learners.precision import float_type
from locascope.learners.speed import quicken_linear

NAME = "openai/whisper-base"
REVISION = "e37978b90ca9030d5170a5c07aadb050351a65bb"
PREFIX = "model.encoder."

_RATE, _FRAME, _HOP, _BANDS = 16_000, 400, 160, 80
_POSITIONS, _LAST_LAYERS = 1500, 3
_PEAK = 0.5  # Every clip is made so loud.
_SILENCE = 1e-9  # Of a clip's greatest power. Only padding is quieter.


def operations(frames: int, _: int) -> float:
    """Return the multiply-adds for a clip of so many hundredths of a second."""
    return 1e7 * frames


class Stages(nn.Module):
    """Turns (N, L) sounds into the means over time of its last layers, each (N, F, 1, 1).

    Its own forward pass takes only clips of 30 s, so its layers are called one by one.
    """

    def __init__(self, weights: dict[str, Tensor], precision: str) -> None:
        from transformers import WhisperConfig
        from transformers.models.whisper.modeling_whisper import WhisperEncoder

        super().__init__()
        sizes: dict[str, Any] = {"d_model": 512, "encoder_layers": 6, "encoder_ffn_dim": 2048}
        config = WhisperConfig(encoder_attention_heads=8, **sizes)
        config._attn_implementation = "eager"
        with torch.device("meta"):
            self.model = WhisperEncoder(config)
        self.model.load_state_dict({name: a.float() for name, a in weights.items()}, assign=True)
        quicken_linear(self.model.layers, precision)
        self.dtype = float_type(precision)
        self.eval().requires_grad_(False)

    def forward(self, sounds: Tensor, *, rate: int) -> list[Tensor]:
        model, power = self.model, _mel_power(sounds, rate)[..., : 2 * _POSITIONS]
        loudest = power.amax((1, 2), keepdim=True)
        levels = (power.maximum(1e-8 * loudest).clamp(min=1e-10).log10() + 4) / 4
        tokens = functional.gelu(model.conv2(functional.gelu(model.conv1(levels)))).mT
        tokens = tokens + model.embed_positions.weight[: tokens.shape[1]]
        # Padding must not count, or a clip's length would colour all its features.
        is_heard = (power.amax(1, keepdim=True) >= _SILENCE * loudest)[..., ::2].float()
        mask, means = ((1 - is_heard[:, None]) * -1e4).to(self.dtype), []
        for layer in model.layers:
            tokens = layer(tokens, mask)
            means.append(
                (is_heard @ tokens.float()).mT[..., None] / is_heard.sum(2)[..., None, None]
            )
        return means[-_LAST_LAYERS:]


def _mel_power(sounds: Tensor, rate: int) -> Tensor:
    """Return (N, bands, frames). Frames of the same duration spare resampling the sound."""
    frame, hop = round(_FRAME * rate / _RATE), round(_HOP * rate / _RATE)
    sounds = sounds - sounds.mean(1, keepdim=True)
    sounds = functional.pad(
        sounds * _PEAK / (sounds.abs().amax(1, keepdim=True) + 1e-6), (0, frame)
    )
    window = torch.hann_window(frame, device=sounds.device)
    spectra = torch.stft(
        sounds, frame, hop, window=window, pad_mode="constant", return_complex=True
    )
    return _mel_filters(frame, rate).to(sounds.device) @ torch.view_as_real(spectra).square().sum(3)


@lru_cache(8)
def _mel_filters(frame: int, rate: int) -> Tensor:
    """Return (bands, frequencies): Whisper's own filters, moved to the frequencies of this rate."""
    from transformers.audio_utils import mel_filter_bank

    usual = mel_filter_bank(_FRAME // 2 + 1, _BANDS, 0, _RATE / 2, _RATE, "slaney", "slaney")
    known, wanted = np.fft.rfftfreq(_FRAME, 1 / _RATE), np.fft.rfftfreq(frame, 1 / rate)
    filters = np.stack([np.interp(wanted, known, band, right=0) for band in usual.T])
    return torch.from_numpy(filters * (_FRAME / frame) ** 2).float()
