"""The bilateral filter of `smooth`, compiled, for many large images on a CPU."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numba
import numpy as np
import torch
from torch import Tensor


def filtered(padded: Tensor, radius: int, by_space: float, by_color: float) -> Tensor:
    """Turn float32 (N, 3, H + 2 radius, W + 2 radius) into (N, 3, H, W).

    A neighbour weighs exp(-by_space * distance² - by_color * difference²).
    """
    result = torch.empty(*padded.shape[:2], *(side - 2 * radius for side in padded.shape[2:]))

    def one(image: np.ndarray, smooth: np.ndarray) -> None:
        _filter(image, smooth, radius, np.float32(by_space), np.float32(by_color))

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        list(pool.map(one, padded.contiguous().numpy(), result.numpy()))
    return result


@numba.njit(fastmath=True, forceinline=True)
def _exp_of_minus(power: np.float32) -> np.float32:
    """A library's exponential would keep the loop from being vectorised."""
    small, one = min(power, np.float32(32)) * np.float32(1 / 32), np.float32(1)
    value = one
    for term in (6, 5, 4, 3, 2, 1):
        value = one - small * np.float32(1 / term) * value
    for _ in range(5):
        value *= value
    return value


@numba.njit(fastmath=True, nogil=True)
def _filter(
    image: np.ndarray, smooth: np.ndarray, radius: int, by_space: np.float32, by_color: np.float32
) -> None:
    width = smooth.shape[2]
    weights, sums = np.empty(width, np.float32), np.empty((4, width), np.float32)
    for row in range(smooth.shape[1]):
        sums[:] = 0
        y = row + radius
        red, green, blue = image[0, y, radius:], image[1, y, radius:], image[2, y, radius:]
        for down in range(-radius, radius + 1):
            reach = int(np.sqrt(radius**2 - down**2))  # The window is round.
            for x in range(radius - reach, radius + reach + 1):
                least = np.float32(down**2 + (x - radius) ** 2) * by_space
                other = image[0, y + down, x:], image[1, y + down, x:], image[2, y + down, x:]
                for at in range(width):
                    gap = abs(red[at] - other[0][at]) + abs(green[at] - other[1][at])
                    gap += abs(blue[at] - other[2][at])
                    weights[at] = _exp_of_minus(least + by_color * gap * gap)
                    sums[3, at] += weights[at]
                for channel in range(3):
                    total, values = sums[channel], other[channel]
                    for at in range(width):
                        total[at] += weights[at] * values[at]
        for channel in range(3):
            for at in range(width):
                smooth[channel, row, at] = sums[channel, at] / sums[3, at]


with suppress(RuntimeError):  # If no folder can be written, it is compiled each time.
    _filter.enable_caching()
