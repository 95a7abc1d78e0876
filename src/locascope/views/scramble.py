"""A pixel map applied to images, signals or volumes."""

import math
from collections.abc import Callable
from typing import TypeVar

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from locascope.support.errors import InputError, check_choice, check_whole
from locascope.views.fixed import gather, pixel_map
from locascope.views.view import FAMILIES, View

Images = TypeVar("Images", Tensor, Image.Image)


class Scramble:
    """Moves the pixels of an image, all channels together.

    Args:
        name: `none`, `tdK` (top-down), `buK` (bottom-up) or `full`, whose maps never change; or
            `freshK`, which shuffles K-pixel patches anew for every image.
        size: the side of an image, (height, width), (length,) or (depth, height, width).
        family: `tree` swaps the children of quadtree nodes; `free` shuffles without that bond.
            Fresh scrambles are the same in both.
    """

    def __init__(self, name: str, size: int | tuple[int, ...] = 32, family: str = "tree") -> None:
        sides = tuple(size) if isinstance(size, tuple | list) else (size, size)
        if not 1 <= len(sides) <= 3:
            raise InputError(f"size must be a side, or one for each of up to 3 axes, not {size!r}.")
        for side in sides:
            check_whole("size", side, least=1)
        check_choice("family", family, FAMILIES)
        self.name, self.size, self.family = name, tuple(map(int, sides)), family
        self._view = View.named(name, family).checked(self.size)
        if not self._view.keeps_everything and self._view.kind != "fresh":
            raise InputError(f"{name} moves no pixels. Choose tdK, buK, full or freshK.")

    @property
    def permutation(self) -> Tensor:
        """(H*W,) int64, with `out.flatten(-2) == in.flatten(-2)[..., permutation]`."""
        return self._fixed_map(torch.device("cpu")).clone()

    def __call__(self, images: Images, *, generator: torch.Generator | None = None) -> Images:
        """Scramble a (..., *size) tensor on any device, or a PIL image.

        A fresh scramble takes the axis before those for the channels. It draws from `generator`, a
        CPU generator, or else from torch's global one.
        """
        return self._moved(images, lambda pixels: self._view(pixels, generator))

    def inverse(self, images: Images) -> Images:
        """Put the pixels of scrambled (..., *size) images back."""
        return self._moved(images, lambda x: gather(x, self._fixed_map(x.device).argsort()))

    def __repr__(self) -> str:
        return f"Scramble({self.name!r}, size={self.size}, family={self.family!r})"

    def _fixed_map(self, device: torch.device) -> Tensor:
        if not self._view.keeps_everything:
            raise InputError(
                f"{self.name} is drawn anew for each image, so it has no one permutation and no "
                "inverse. Use a fixed scramble (tdK, buK or full) for those."
            )
        return pixel_map(self._view, self.size, device)

    def _moved(self, images: Images, move: Callable[[Tensor], Tensor]) -> Images:
        if isinstance(images, Image.Image):
            shape: tuple[int, ...] = (images.height, images.width)
        elif isinstance(images, Tensor):
            shape = tuple(images.shape)
        else:
            raise InputError(
                f"Scramble takes a tensor or a PIL image, not {type(images).__name__}. "
                "Convert it to a (..., H, W) tensor first."
            )
        if shape[-len(self.size) :] != self.size:
            raise InputError(
                f"{self!r} got images of shape {shape}. Their last axes must be {self.size}: "
                "resize them, put the channels first, or pass their size."
            )
        if isinstance(images, Tensor):
            channels = shape[-len(self.size) - 1 : -len(self.size)] or (1,)
            return move(images.reshape(-1, *channels, *self.size)).view(shape)
        sources = move(torch.arange(math.prod(shape)).view(1, 1, *shape)).flatten()
        moved = np.asarray(images).reshape(len(sources), -1)[sources.numpy()]
        result = images.copy()  # Keeps the mode, palette and colour profile.
        result.frombytes(moved.tobytes(), "raw", "1;8" if images.mode == "1" else images.mode)
        return result
