"""A large linear layer whose weights cross the memory bus once forward and once back.

The backward pass sends the error on, forms a tile's gradient in registers and applies it, while
the rows further down are being fetched.
"""

from typing import Any

import numpy as np
from numpy import ndarray
from torch import Tensor

from locascope.paper.training.fast.kernels.layout import blank, copy_run, cut, interleave, width_of
from locascope.paper.training.fast.kernels.threads import in_parallel
from locascope.paper.training.fast.kernels.vectors import (
    ROWS,
    address,
    fma,
    inlined,
    kernel,
    lanes,
    load,
    load_sums,
    multiply_add,
    prefetch,
    registers,
    scratch,
    spread,
    store,
    store_sums,
)
from locascope.paper.training.fast.tiled import TiledLinear

_STRETCH = 512  # Inputs that stay in the second cache while all rows pass over them.
_PIECE = 128  # Columns of a tile that are copied together, since whole rows collide in the cache.
_BAND = 32  # Rows whose errors are sent back together.
_UNROLLED = 4  # Steps of the inner loop for each prefetch.


class KernelLinear(TiledLinear):
    def multiply(self, inputs: Tensor) -> Tensor:
        weight, outputs = self.weight.numpy(), inputs.new_empty(len(inputs), len(self.weight))
        blocks = _in_blocks(inputs, _UNROLLED)
        sums = blank((len(blocks), _rounded(len(weight), ROWS), blocks.shape[2]), weight.dtype)
        in_parallel(_multiply, sums.shape[1] // ROWS, weight, blocks, sums)
        interleave(0, len(sums), outputs.numpy()[:, None, None], sums[:, None, None, :, None], True)
        return outputs

    def descend(self, inputs: Tensor, errors: Tensor, *, propagate: bool) -> Tensor | None:
        weight, seen = self.weight.numpy(), inputs.detach().contiguous().numpy()
        wide = width_of(weight)
        shape = _rounded(seen.shape[1], wide) // wide, _rounded(len(seen), wide), wide
        panels = blank(shape, weight.dtype)
        cut(0, len(panels), seen, panels, False)
        back = blank((len(panels) * propagate, *shape[1:]), weight.dtype)
        rate, momentum = self.settings["lr"], self.settings["momentum"]
        steps = (-rate * momentum, -rate) if self.settings["nesterov"] else (-rate, 0)
        factors = np.array([self.settings["weight_decay"], momentum, *steps], weight.dtype)
        arguments = weight, self.velocity.numpy(), panels, _in_blocks(errors, _BAND), factors, back
        in_parallel(_descend, len(panels), *arguments)
        if not propagate:
            return None
        cut(0, len(back), (passed_back := inputs.new_empty(inputs.shape)).numpy(), back, True)
        return passed_back


def _rounded(count: int, multiple: int) -> int:
    return count + -count % multiple


def _in_blocks(values: Tensor, multiple: int) -> ndarray:
    """Turn (N, F) into (blocks, F, images), with zeros up to a multiple of features."""
    plain = values.detach().contiguous().numpy()
    wide = width_of(plain)
    shape = _rounded(len(plain), wide) // wide, _rounded(plain.shape[1], multiple), wide
    blocks = blank(shape, plain.dtype)
    interleave(0, len(blocks), plain[:, None, None], blocks[:, None, None, :, None], False)
    return blocks


@inlined
def _ahead(matrix: ndarray, top: int, left: int, done: int) -> Any:
    """Point into a stretch, row after row: memory is quickest when it is read in order."""
    return address(matrix, (top + done // _STRETCH, left + done % _STRETCH))


@inlined
def _copy_piece(weight: ndarray, top: int, left: int, piece: Any, rows: int, columns: int) -> None:
    """What overhangs the matrix becomes zero."""
    source, (height, length) = address(weight, (top, left)), weight.shape
    if top + rows <= height and left + columns <= length:
        for row in range(rows):
            copy_run(source, row * length, piece, row * columns, columns)
        return
    for index in range(0, rows * columns, lanes(weight)):
        store(piece, index, spread(weight, 0))
    for row in range(min(rows, height - top)):
        copy_run(source, row * length, piece, row * columns, min(columns, length - left))


@kernel
def _multiply(first: int, last: int, weight: ndarray, blocks: ndarray, outputs: ndarray) -> None:
    """A task is ROWS rows. `blocks` is (B, I, images), and `outputs` (B, O, images)."""
    (count, columns, _), wide = blocks.shape, 2 * lanes(weight)
    sums, piece = registers(weight), scratch(weight)
    share = ROWS * _PIECE // count  # Of the next tile, to fetch during each block.
    pace = share * _UNROLLED // _PIECE
    for start in range(0, columns, _STRETCH):
        for tile in range(first, last):
            for left in range(start, min(start + _STRETCH, columns), _PIECE):
                _copy_piece(weight, tile * ROWS, left, piece, ROWS, _PIECE)
                for block in range(count):
                    seen, held = (
                        address(blocks, (block, left)),
                        address(outputs, (block, tile * ROWS)),
                    )
                    done = (left - start) * ROWS + block * share
                    ahead = _ahead(weight, (tile + 1) * ROWS, start, done)
                    load_sums(sums, held)
                    for turn in range(min(_PIECE, columns - left) // _UNROLLED):
                        prefetch(ahead, turn * pace)
                        for within in range(_UNROLLED):
                            step = turn * _UNROLLED + within
                            multiply_add(sums, piece, step, _PIECE, seen, step * wide)
                    store_sums(sums, held)


@kernel
def _descend(
    first: int,
    last: int,
    weight: ndarray,
    velocity: ndarray,
    panels: ndarray,
    errors: ndarray,
    factors: ndarray,
    back: ndarray,
) -> None:
    """A task is one of the inputs' `panels` (P, N, two vectors). `back` is like them, or empty.

    `errors` is (B, O, images).
    """
    sums, piece, wide = registers(weight), scratch(weight), 2 * lanes(weight)
    images = panels.shape[1]
    share = _BAND * wide * ROWS // images  # Of the next band, to fetch for each ROWS images.
    for start in range(first, last, _STRETCH // wide):
        stop, left = min(start + _STRETCH // wide, last), start * wide
        for top in range(0, len(weight), _BAND):
            for panel in range(start, min(stop, len(back))):
                _copy_piece(weight, top, panel * wide, piece, _BAND, wide)
                for image in range(0, images, ROWS):
                    error = address(errors, (image // wide, top, image % wide))
                    done = (panel - start) * _BAND * wide + image // ROWS * share
                    ahead = _ahead(weight, top + _BAND, left, done)
                    held = address(back, (panel, image))
                    load_sums(sums, held)
                    for turn in range(_BAND // _UNROLLED):
                        prefetch(ahead, turn * (share * _UNROLLED // _BAND))
                        for within in range(_UNROLLED):
                            step = turn * _UNROLLED + within
                            multiply_add(sums, error, step * wide, 1, piece, step * wide)
                    store_sums(sums, held)
            for row in range(top, min(top + _BAND, len(weight)), ROWS):
                for panel in range(start, stop):
                    weights = _ahead(weight, row + ROWS, left, (panel - start) * ROWS * wide)
                    moments = _ahead(velocity, row + ROWS, left, (panel - start) * ROWS * wide)
                    _gradient(sums, errors, row, address(panels, (panel,)), weights, moments)
                    _apply(sums, weight, velocity, (row, panel * wide), factors, piece)


@inlined
def _gradient(sums: Any, errors: ndarray, row: int, seen: Any, weights: Any, moments: Any) -> None:
    """Form one tile's gradient, and meanwhile fetch a tile's worth of weights and of momentum."""
    wide, pace = 2 * lanes(seen), ROWS * _UNROLLED // len(errors)
    for index in range(2 * ROWS):
        sums[index] = spread(seen, 0)
    for block in range(len(errors)):
        error = address(errors, (block, row))
        for turn in range(wide // _UNROLLED):
            image = block * wide + turn * _UNROLLED
            prefetch(weights, image // _UNROLLED * pace)
            prefetch(moments, image // _UNROLLED * pace)
            for within in range(_UNROLLED):
                multiply_add(
                    sums, error, turn * _UNROLLED + within, wide, seen, (image + within) * wide
                )


@inlined
def _apply(
    sums: Any,
    weight: ndarray,
    velocity: ndarray,
    corner: tuple[int, int],
    factors: ndarray,
    spilled: Any,
) -> None:
    """Spend the gradient of one tile. One that overhangs the matrix goes value by value."""
    (height, columns), wide = weight.shape, 2 * lanes(weight)
    weights, moments = address(weight, corner), address(velocity, corner)
    settings = factors[0], factors[1], factors[2], factors[3]
    if corner[0] + ROWS <= height and corner[1] + wide <= columns:
        for index in range(2 * ROWS):
            at = index // 2 * columns + index % 2 * lanes(weight)
            stepped = _sgd(load(weights, at), load(moments, at), sums[index], settings)
            store(weights, at, stepped[0])
            store(moments, at, stepped[1])
        return
    store_sums(sums, spilled)
    for down in range(min(ROWS, height - corner[0])):
        for across in range(min(wide, columns - corner[1])):
            at = down * columns + across
            weights[at], moments[at] = _sgd(
                weights[at], moments[at], spilled[down * wide + across], settings
            )


@inlined
def _sgd(weight: Any, velocity: Any, gradient: Any, settings: Any) -> tuple[Any, Any]:
    decay, momentum, by_velocity, by_gradient = settings
    gradient = fma(decay, weight, gradient)
    velocity = fma(momentum, velocity, gradient)
    return fma(by_gradient, gradient, fma(by_velocity, velocity, weight)), velocity
