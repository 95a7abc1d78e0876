"""From stored images to a network's inputs in one pass: crop, flip, scramble and normalise."""

from typing import Any

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor

from locascope.paper.training.fast.kernels.threads import in_parallel
from locascope.paper.training.fast.kernels.vectors import address, fma, inlined, kernel


def prepared(
    images: Tensor,
    chosen: Tensor,
    crops: tuple[Tensor, Tensor],
    sources: Tensor,
    normalization: tuple[Tensor, Tensor],
) -> Tensor:
    """Return float32 (n, C, H, W) for n `chosen` of the contiguous uint8 (N, C, H, W) `images`.

    `crops` are the boxes and the flips of `crop_and_flip`, `sources` is a pixel map, and
    `normalization` is each channel's scale and shift.
    """
    inputs = torch.empty(len(chosen), *images.shape[1:], dtype=torch.float32)
    pixels = np.stack(np.divmod(sources.numpy(), images.shape[3]))
    factors = torch.stack(normalization).flatten(1).float()
    arrays = (values.numpy() for values in (images, chosen, *crops, factors, inputs))
    in_parallel(_prepare, len(chosen), pixels, *arrays)
    return inputs


@inlined
def _between(place: int, extent: int, side: int) -> tuple[int, Any]:
    """Return the pixel of a box before a resized one's centre, and the weight of the next."""
    inside = min(max((place + 0.5) * extent / side - 0.5, 0.0), extent - 1.0)
    return int(inside), np.float32(inside - int(inside))


@kernel
def _prepare(
    first: int,
    last: int,
    pixels: ndarray,
    images: ndarray,
    chosen: ndarray,
    boxes: ndarray,
    flips: ndarray,
    factors: ndarray,
    inputs: ndarray,
) -> None:
    _, channels, height, width = images.shape
    tall = np.zeros(height * width + 1, np.float32)  # One more, which gets no weight.
    lefts, shares = np.empty(width, np.int64), np.empty(width, np.float32)
    places, weights = np.empty(height * width, np.uint32), np.empty(height * width, np.float32)
    for number in range(first, last):
        top, left, box_height, box_width = boxes[number]
        for x in range(width):
            lefts[x], shares[x] = _between(width - 1 - x if flips[number] else x, box_width, width)
        for pixel in range(height * width):
            column = np.uint64(pixels[1, pixel])
            places[pixel] = pixels[0, pixel] * width + left + lefts[column]
            weights[pixel] = shares[column]
        for channel in range(channels):
            scale, shift = factors[0, channel], factors[1, channel]
            for y in range(height):
                row, share = _between(y, box_height, height)
                upper = address(images, (chosen[number], channel, top + row))
                lower = address(images, (chosen[number], channel, top + row + (share > 0)))
                line = address(tall, (y * width,))
                for x in range(width):
                    a, b = np.float32(upper[x]), np.float32(lower[x])
                    line[x] = fma(fma(share, b - a, a), scale, shift)
            source, target = address(tall, (0,)), address(inputs, (number, channel))
            for pixel in range(height * width):
                a, b = source[places[pixel]], source[places[pixel] + 1]
                target[pixel] = fma(weights[pixel], b - a, a)
