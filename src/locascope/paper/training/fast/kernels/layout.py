"""Moving values between PyTorch's layouts and those of the kernels."""

import math
from typing import Any

import numpy as np
import torch
from numpy import ndarray

from locascope.paper.training.fast.kernels.vectors import (
    VECTOR_BYTES,
    address,
    inlined,
    kernel,
    lanes,
    load,
    store,
    transpose_square,
)


def width_of(values: ndarray) -> int:
    """Return how many of these values fill two vectors."""
    return 2 * VECTOR_BYTES // values.itemsize


def blank(shape: tuple[int, ...], dtype: np.dtype) -> ndarray:
    """Return zeros that start on a cache line, as PyTorch's do and NumPy's need not."""
    size = math.prod(shape) * dtype.itemsize
    return torch.zeros(size, dtype=torch.uint8).numpy().view(dtype).reshape(shape)


@inlined
def copy_run(source: Any, at: int, target: Any, to: int, count: int) -> None:
    step = lanes(source)
    for offset in range(0, count - step + 1, step):
        store(target, to + offset, load(source, at + offset))
    for offset in range(count - count % step, count):
        target[to + offset] = source[at + offset]


@kernel
def transpose(source: Any, apart: int, target: Any, spacing: int, rows: int, columns: int) -> None:
    """The source's rows are `apart`, and the target's have this `spacing`."""
    step = lanes(source)
    for top in range(0, rows, step):
        for left in range(0, columns, step):
            if top + step <= rows and left + step <= columns:
                transpose_square(
                    source, top * apart + left, apart, target, left * spacing + top, spacing
                )
                continue
            for row in range(top, min(top + step, rows)):
                for column in range(left, min(left + step, columns)):
                    target[column * spacing + row] = source[row * apart + column]


@kernel
def interleave(first: int, last: int, images: ndarray, maps: ndarray, back: bool) -> None:
    """Copy (N, C, H, W) images into these blocks of the convolutions' `maps`, or `back`."""
    (count, depth, height, width), (channels, wide) = images.shape, maps.shape[4:]
    pixels = height * width
    for block in range(first, last):
        filled = min(wide, count - block * wide)
        for channel in range(depth):
            plain = address(images, (block * wide, channel))
            laned = address(maps, (block, channel // channels, 0, 0, channel % channels))
            if back:
                transpose(laned, channels * wide, plain, depth * pixels, pixels, filled)
            else:
                transpose(plain, depth * pixels, laned, channels * wide, filled, pixels)


@kernel
def cut(first: int, last: int, matrix: ndarray, panels: ndarray, back: bool) -> None:
    """Copy an (N, C) matrix into these of its (C / width, N, width) `panels`, or `back`."""
    (height, length), width = matrix.shape, panels.shape[2]
    for panel in range(first, last):
        plain, cut_out = address(matrix, (0, panel * width)), address(panels, (panel,))
        count = min(width, length - panel * width)
        for row in range(height):
            if back:
                copy_run(cut_out, row * width, plain, row * length, count)
            else:
                copy_run(plain, row * length, cut_out, row * width, count)


@kernel
def gather(parts: ndarray, order: ndarray, found: ndarray) -> None:
    """Sum the (P, M) parts into the first, and take its values in `order`, where -1 skips one."""
    total, places, target = address(parts, (0,)), address(order, (0,)), address(found, (0,))
    for part in range(1, len(parts)):
        more = address(parts, (part,))
        for index in range(parts.shape[1]):
            total[index] += more[index]
    for index in range(order.size):
        if places[index] >= 0:
            target[index] = total[places[index]]
