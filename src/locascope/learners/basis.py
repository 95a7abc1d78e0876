"""The terms that a head weighs: a constant, the features, and random Fourier features of those.

Together they approximate an RBF kernel (Rahimi and Recht 2007). The kernel itself would need the
training samples' features wherever the model goes, and these terms need none.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import torch
from torch import Tensor

BANDWIDTH = 4  # Of the kernel, in squared lengths of a usual sample's standardised features.
FOURIER_FEATURES = 2048


@dataclass(frozen=True)
class Basis:
    """The (F,) `mean` and `spread` bring features to the kernel's own scale."""

    mean: Tensor
    spread: Tensor
    bandwidth: float

    @classmethod
    def of(cls, features: Tensor, bandwidth: float = BANDWIDTH) -> "Basis":
        deviation, mean = torch.std_mean(features.float(), 0, correction=0)
        # A feature that hardly varies must not be blown up into noise.
        spread = deviation + 0.2 * deviation.mean() + 1e-6
        squared_length = (deviation / spread).square().sum().clamp(min=1e-6)
        return cls(mean, spread * (bandwidth * squared_length / 2).sqrt(), bandwidth)

    @property
    def width(self) -> int:
        return 1 + len(self.mean) + FOURIER_FEATURES

    @cached_property
    def _order(self) -> Tensor:
        """Features meet the random signs in this order, so their own order changes nothing."""
        return torch.from_numpy(np.lexsort([a.numpy(force=True) for a in (self.spread, self.mean)]))

    def __call__(self, features: Tensor) -> Tensor:
        """Turn (N, F) features into (N, width) terms.

        Most of the kernel is linear, and the features give that part exactly. So it is taken out of
        the random terms, which leaves far less noise in them.
        """
        scaled = (features.float() - self.mean) / self.spread
        directions, phases = _projection(len(self.mean), scaled.device)
        angles, slope = scaled[:, self._order] @ directions, math.exp(-1 / self.bandwidth)
        waves = torch.addcmul((angles + phases).cos_(), angles, slope * phases.sin())
        gain = math.sqrt(self.bandwidth / BANDWIDTH)  # So that a penalty means the same.
        waves *= gain * math.sqrt(2 / FOURIER_FEATURES)
        return torch.cat([torch.ones_like(scaled[:, :1]), gain * slope * scaled, waves], 1)


@lru_cache(8)
def _projection(features: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Return (features, D) random signs and (D,) phases.

    Saved models depend on them. NumPy promises that a bit generator's raw stream never changes.
    """
    words = np.random.PCG64(0).random_raw(features * FOURIER_FEATURES // 64).astype("<u8")
    signs = np.unpackbits(words.view(np.uint8)).reshape(features, -1).astype(np.float32) * 2 - 1
    phases = np.linspace(0, 2 * np.pi, FOURIER_FEATURES, endpoint=False, dtype=np.float32)
    return torch.from_numpy(signs).to(device), torch.from_numpy(phases).to(device)
