"""A pixel map applied to images."""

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
        size: the side, or (height, width).
        family: `tree` swaps the children of quadtree nodes; `free` shuffles without that bond.
            Fresh scrambles are the same in both.
    """

    def __init__(self, name: str, size: int | tuple[int, int] = 32, family: str = "tree") -> None:
        sides = tuple(size) if isinstance(size, tuple | list) else (size, size)
        if len(sides) != 2:
            raise InputError(f"size must be a side or (height, width), not {size!r}.")
        for side in sides:
            check_whole("size", side, least=1)
        check_choice("family", family, FAMILIES)
        self.name, self.size, self.family = name, (int(sides[0]), int(sides[1])), family
        self._view = View.named(name, family).checked(self.size)
        if not self._view.keeps_everything and self._view.kind != "fresh":
            raise InputError(f"{name} moves no pixels. Choose tdK, buK, full or freshK.")

    @property
    def permutation(self) -> Tensor:
        """(H*W,) int64, with `out.flatten(-2) == in.flatten(-2)[..., permutation]`."""
        return self._fixed_map(torch.device("cpu")).clone()

    def __call__(self, images: Images, *, generator: torch.Generator | None = None) -> Images:
        """Scramble a (..., H, W) tensor on any device, or a PIL image.

        A fresh scramble takes the last three axes as one image. It draws from `generator`, a CPU
        generator, or else from torch's global one.
        """
        return self._moved(images, lambda pixels: self._view(pixels, generator))

    def inverse(self, images: Images) -> Images:
        """Put the pixels of scrambled (..., H, W) images back."""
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
        if shape[-2:] != self.size:
            raise InputError(
                f"{self!r} got images of shape {shape}. Their last two axes must be "
                f"{self.size}: resize them, put the channels first, or pass their size."
            )
        if isinstance(images, Tensor):
            return move(images)
        sources = move(torch.arange(shape[0] * shape[1]).view(shape)).flatten()
        moved = np.asarray(images).reshape(len(sources), -1)[sources.numpy()]
        result = images.copy()  # Keeps the mode, palette and colour profile.
        result.frombytes(moved.tobytes(), "raw", "1;8" if images.mode == "1" else images.mode)
        return result
