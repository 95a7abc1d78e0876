"""A padded convolution with its ReLU and pool, with the images of a batch in the vector lanes.

Maps are (blocks, tiles, H, W, channels of a tile, images of a block). A block is two vectors wide,
and a tile has ROWS channels, or all those of the images themselves.
"""

from typing import Any

from numpy import ndarray

from locascope.paper.training.fast.kernels.vectors import (
    ROWS,
    add_totals,
    address,
    fma,
    inlined,
    kernel,
    lanes,
    load,
    multiply_add,
    registers,
    spread,
    store,
    store_sums,
    where_above,
    where_equal,
)

BAND = 32  # Pixels whose errors stay in the first cache while all taps pass over them.


@kernel
def convolve(
    first: int,
    last: int,
    maps: ndarray,
    weights: ndarray,
    biases: ndarray,
    pool: tuple[int, int],
    results: ndarray,
    winners: ndarray,
    rectify: bool,
) -> None:
    """Fill these blocks of `results`.

    `weights` are (tiles out, tiles in, k, k, channels in, ROWS) and `biases` (tiles out, ROWS).
    With `rectify`, `winners` gets each maximum's place in its pool, or -1 where the ReLU is shut.
    Without, there is no bias, ReLU or pool.
    """
    _, sources, height, width, channels, _ = maps.shape
    side, sums = weights.shape[2], registers(maps)
    reach, wide = side // 2, 2 * lanes(maps)
    for task in range(first * results.shape[2], last * results.shape[2]):
        block, row = divmod(task, results.shape[2])
        for column in range(results.shape[3]):
            for tile in range(len(weights)):
                best = address(results, (block, tile, row, column))
                winner = address(winners, (block, tile, row, column))
                for place in range(pool[0] * pool[1]):
                    y = pool[0] * row + (place >= pool[1]) - reach
                    x = pool[1] * column + (place & (pool[1] - 1)) - reach
                    bias = address(biases, (tile,))
                    for index in range(2 * ROWS):
                        sums[index] = spread(bias, bias[index // 2] if rectify else 0)
                    left, right = max(-x, 0), min(side, width - x)  # Taps that meet no padding.
                    for source in range(sources):
                        for down in range(max(-y, 0), min(side, height - y)):
                            taps = address(weights, (tile, source, down, left))
                            seen = address(maps, (block, source, y + down, x + left))
                            for step in range((right - left) * channels):
                                multiply_add(sums, taps, step * ROWS, 1, seen, step * wide)
                    if rectify:
                        _keep_largest(sums, place, best, winner)
                    else:
                        store_sums(sums, best)


@inlined
def _keep_largest(sums: Any, place: int, best: Any, winner: Any) -> None:
    """Starting from zero makes this the ReLU too."""
    for index in range(2 * ROWS):
        at = index * lanes(best)
        most = load(best, at) if place else spread(best, 0)
        where = load(winner, at) if place else spread(best, -1)
        store(best, at, where_above(sums[index], most, sums[index], most))
        store(winner, at, where_above(sums[index], most, place, where))


@kernel
def differentiate(
    first: int,
    last: int,
    maps: ndarray,
    passed: ndarray,
    winners: ndarray,
    pool: tuple[int, int],
    errors: ndarray,
    gradients: ndarray,
    bias_gradients: ndarray,
) -> None:
    """For these blocks, send the `passed` errors back through pool and ReLU.

    `errors` gets them at the size of `maps`, or its latest rows if it has fewer. Each block's share
    goes to `gradients` (blocks, tiles, k, k, channels in + 2, ROWS) and `bias_gradients`.
    """
    height, width = maps.shape[2:4]
    side, count, sums = gradients.shape[2], gradients.shape[4] - 2, registers(maps)
    rows = max(BAND // width, 1)
    gradients[first:last].fill(0)
    bias_gradients[first:last].fill(0)
    for task in range(first * passed.shape[1], last * passed.shape[1]):
        block, tile = divmod(task, passed.shape[1])
        for top in range(0, height, rows):
            bottom = min(top + rows, height)
            _clear(sums, maps)
            for y in range(top, bottom):
                target = address(errors, (block, tile, y % errors.shape[2]))
                _unpool(passed, winners, (block, tile, y), pool, width, target, sums)
            add_totals(address(bias_gradients, (block, tile)), sums, 0)
            for channel in range(0, count, 3):
                second, third = (
                    _offset(maps, min(channel + 1, count - 1)),
                    _offset(maps, min(channel + 2, count - 1)),
                )
                offsets = _offset(maps, channel), second, third
                for down in range(side):
                    for across in range(side):
                        dy, dx = down - side // 2, across - side // 2
                        left, right = max(-dx, 0), min(width, width - dx)
                        _clear(sums, maps)
                        for y in range(max(top, -dy), min(bottom, height - dy)):
                            error = address(errors, (block, tile, y % errors.shape[2], left))
                            seen = address(maps, (block, 0, y + dy, left + dx))
                            _correlate(sums, error, seen, offsets, maps.shape[4], right - left)
                        for k in range(3):
                            total = address(gradients, (block, tile, down, across, channel + k))
                            add_totals(total, sums, k * ROWS)


@inlined
def _clear(sums: Any, like: ndarray) -> None:
    for index in range(3 * ROWS):
        sums[index] = spread(like, 0)


@inlined
def _offset(maps: ndarray, channel: int) -> int:
    """Return how far a channel's values lie from those of the first."""
    tile, within = divmod(channel, maps.shape[4])
    return (tile * maps.strides[1] + within * maps.strides[4]) // maps.itemsize


@inlined
def _unpool(
    passed: ndarray,
    winners: ndarray,
    line: tuple[int, int, int],
    pool: tuple[int, int],
    width: int,
    target: Any,
    sums: Any,
) -> None:
    """Write one line of errors, and add them to the first ROWS `sums`."""
    (block, tile, y), step = line, lanes(target)
    row = y >> (pool[0] - 1)
    for x in range(width):
        column = x >> (pool[1] - 1)
        is_pooled = row < passed.shape[2] and column < passed.shape[3]  # An odd edge is not.
        place = (y - row * pool[0]) * pool[1] + x - column * pool[1] if is_pooled else -2
        cell = (block, tile, row, column) if is_pooled else (block, tile, 0, 0)
        source, winner = address(passed, cell), address(winners, cell)
        for index in range(2 * ROWS):
            error = where_equal(load(winner, index * step), place, load(source, index * step), 0)
            store(target, (2 * ROWS * x + index) * step, error)
            sums[index // 2] = fma(1, error, sums[index // 2])


@inlined
def _correlate(
    sums: Any, errors: Any, seen: Any, offsets: tuple[int, int, int], channels: int, pixels: int
) -> None:
    """Add ROWS errors times three channels, lane by lane, over a run of pixels."""
    step = lanes(seen)
    for pixel in range(pixels):
        for half in range(2):
            there, here = (2 * channels * pixel + half) * step, (2 * ROWS * pixel + half) * step
            a = load(seen, there + offsets[0])
            b = load(seen, there + offsets[1])
            c = load(seen, there + offsets[2])
            for row in range(ROWS):
                error = load(errors, here + 2 * row * step)
                sums[row] = fma(error, a, sums[row])
                sums[ROWS + row] = fma(error, b, sums[ROWS + row])
                sums[2 * ROWS + row] = fma(error, c, sums[2 * ROWS + row])
