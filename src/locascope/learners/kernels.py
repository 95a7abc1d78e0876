"""Random dilated filters for signals, after Dempster et al.'s ROCKET family (2020, 2021)."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from locascope.learners.features import ChannelPCA
from locascope.learners.state import State
from locascope.support.seeds import generator_for

TAPS, MOST_PLACES = 9, 256

_DILATIONS = 8
_CACHED_VALUES = 1 << 21


def spans_within(length: int, window: int | None) -> list[tuple[int, int]]:
    """Return the taps and the dilation of each scale of a signal that fits into a window."""
    widest = max((length - 1) / (TAPS - 1), 1)
    dilations = sorted({int(widest ** (k / (_DILATIONS - 1)) + 1e-9) for k in range(_DILATIONS)})
    fitting = [
        (TAPS, step)
        for step in dilations
        if window is None or (TAPS - 1) * step + _blur(step) <= window
    ]
    return fitting if fitting and length >= TAPS else [(min(window or length, length), 1)]


class Kernels:
    """Each filter gives how often the signal, or its slope, exceeds the filter's threshold."""

    def __init__(self, examples: Tensor, filters: int, state: State) -> None:
        self.pca, self.filters, self._state = ChannelPCA.of(examples, state), filters, state
        self._examples = self.pca.components(examples)

    def __call__(self, signals: Tensor, window: int | None) -> Tensor:
        """Turn (N, C, L) into (N, F). With a `window`, no filter spans more or sees an end."""
        parts, components = [], self.pca.components(signals)
        for order in (0, 1) if (window or signals.shape[2]) > 2 else (0,):
            values = components.diff(order)
            for taps, dilation in spans_within(values.shape[2], window and window - order):
                reach = 0 if window else taps // 2 * dilation + _blur(dilation) // 2
                windows = _windows(functional.pad(values, (reach, reach)), taps, dilation)
                weight = self._bank(order, taps, dilation)
                step = max(_CACHED_VALUES // (windows.shape[1] * self.filters), 1)
                parts += [torch.cat([_mean_sign(few, weight) for few in windows.split(step)])]
        return torch.cat(parts, 1)

    def _bank(self, *scale: int) -> Tensor:
        return self._state.kept(f"kernels {scale}", lambda: [self._drawn(*scale)])[0]

    def _drawn(self, order: int, taps: int, dilation: int) -> Tensor:
        """Return (filters, C taps + 1). The last column holds the thresholds."""
        generator = generator_for("kernels", order, taps, dilation)
        channels = self._examples.shape[1]
        weight = torch.randn(self.filters, channels, taps, generator=generator)
        weight -= weight.mean(2, keepdim=True)
        # Each filter reads a few of the channels.
        chance = torch.rand(self.filters, channels, 1, generator=generator)
        weight = (weight * (chance <= chance.amin(1, keepdim=True) + 1 / channels)).flatten(1)
        examples = functional.pad(self._examples.diff(order), (_blur(dilation) // 2,) * 2)
        seen = _windows(examples, taps, dilation).flatten(0, 1)[:, :-1]
        # The response to a random window is a random quantile of all responses.
        chosen = seen[torch.randint(len(seen), (self.filters,), generator=generator)]
        return torch.cat([weight, 1e-4 - (chosen * weight).sum(1, keepdim=True)], 1)


def _blur(dilation: int) -> int:
    """Return the odd number of values that each tap averages, so that it skips none."""
    return dilation // 2 * 2 + 1


def _mean_sign(windows: Tensor, weight: Tensor) -> Tensor:
    """As a 1x1 convolution, whose CPU kernels are several times as fast as the matrix product's."""
    responses = functional.conv2d(windows[:, None].permute(0, 3, 1, 2), weight[..., None, None])
    return functional.adaptive_avg_pool2d(responses.sign_(), 1).flatten(1)


def _windows(values: Tensor, taps: int, dilation: int) -> Tensor:
    """Return (N, places, C taps + 1), at an odd stride that leaves a limited number of places."""
    span = (taps - 1) * dilation + 1
    if dilation > 1:
        sums, blur = functional.pad(values.cumsum(2, dtype=torch.float64), (1, 0)), _blur(dilation)
        values = (sums[..., blur:] - sums[..., :-blur]).float().div_(blur)
    stride = math.ceil((values.shape[2] - span + 1) / MOST_PLACES) // 2 * 2 + 1
    windows = values.unfold(2, span, stride)[..., ::dilation].movedim(1, 2).flatten(2)
    return functional.pad(windows, (0, 1), value=1)
