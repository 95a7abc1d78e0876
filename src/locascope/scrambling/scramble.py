"""A pixel map applied to images."""

from typing import TypeVar

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from locascope.errors import InputError, check_choice, check_whole
from locascope.scrambling.conditions import FAMILIES, check_available
from locascope.scrambling.maps import pixel_map

Images = TypeVar("Images", Tensor, Image.Image)


class Scramble:
    """Moves the pixels of an image, all channels together, by a map that never changes.

    Args:
        name: `none`, `tdK` (top-down), `buK` (bottom-up) or `full`.
        size: the side, or (height, width).
        family: `tree` swaps the children of quadtree nodes; `free` shuffles without that bond.

    Attributes:
        permutation: (H*W,) int64, with `out.flatten(-2) == in.flatten(-2)[..., permutation]`.
    """

    def __init__(self, name: str, size: int | tuple[int, int] = 32, family: str = "tree") -> None:
        sides = tuple(size) if isinstance(size, tuple | list) else (size, size)
        if len(sides) != 2:
            raise InputError(f"size must be a side or (height, width), not {size!r}.")
        for side in sides:
            check_whole("size", side, least=1)
        check_choice("family", family, FAMILIES)
        self.name, self.size, self.family = name, (int(sides[0]), int(sides[1])), family
        check_available(name, *self.size)
        self.permutation = torch.from_numpy(pixel_map(name, self.size, family))
        self._on_device: dict[torch.device, Tensor] = {}

    def __call__(self, images: Images) -> Images:
        """Scramble a (..., H, W) tensor on any device, or a PIL image."""
        device = images.device if isinstance(images, Tensor) else torch.device("cpu")
        if device not in self._on_device:
            self._on_device[device] = self.permutation.to(device)
        return self._gather(images, self._on_device[device])

    def inverse(self, images: Images) -> Images:
        """Put the pixels of scrambled (..., H, W) images back."""
        return self._gather(images, self.permutation.argsort())

    def __repr__(self) -> str:
        return f"Scramble({self.name!r}, size={self.size}, family={self.family!r})"

    def _gather(self, images: Images, sources: Tensor) -> Images:
        if isinstance(images, Image.Image):
            self._check_size((images.height, images.width))
            return _gather_picture(images, sources.numpy())
        if not isinstance(images, Tensor):
            raise InputError(
                f"Scramble takes a tensor or a PIL image, not {type(images).__name__}. "
                "Convert it to a (..., H, W) tensor first."
            )
        self._check_size(tuple(images.shape))
        pixels = images.flatten(-2)
        return pixels.gather(-1, sources.to(images.device).expand_as(pixels)).view(images.shape)

    def _check_size(self, shape: tuple[int, ...]) -> None:
        if shape[-2:] != self.size:
            raise InputError(
                f"{self!r} got images of shape {shape}. Their last two axes must be "
                f"{self.size}: resize them, put the channels first, or pass their size."
            )


def _gather_picture(picture: Image.Image, sources: np.ndarray) -> Image.Image:
    pixels = np.asarray(picture)
    moved = pixels.reshape(len(sources), -1)[sources]
    result = picture.copy()  # Keeps the mode, palette and colour profile.
    result.frombytes(moved.tobytes(), "raw", "1;8" if picture.mode == "1" else picture.mode)
    return result
