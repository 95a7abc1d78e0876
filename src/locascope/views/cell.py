"""The image without one cell of a 4x4 grid. The cells are numbered from 1, row by row."""

import torch
from torch import Tensor

from locascope.views.view import View

GRID = 4
CORNERS, MIDDLE = [0, 3, 12, 15], [5, 6, 9, 10]  # As indices, from 0.
RIM = [cell for cell in range(GRID**2) if cell not in MIDDLE]


def apply(images: Tensor, view: View, generator: torch.Generator | None) -> Tensor:
    """Cover the cell with the image's own mean colour."""
    (row, column), (height, width) = divmod(view.level - 1, GRID), images.shape[-2:]
    rows = slice(row * height // GRID, (row + 1) * height // GRID)
    columns = slice(column * width // GRID, (column + 1) * width // GRID)
    covered = images.clone()
    covered[..., rows, columns] = images.float().mean((-2, -1), keepdim=True).to(images.dtype)
    return covered


def cells_of(images: Tensor) -> Tensor:
    """Turn (N, C, H, W), with sides that are multiples of 4, into (16, N, C, H/4, W/4)."""
    parts = images.unflatten(2, (GRID, -1)).unflatten(4, (GRID, -1))
    return parts.permute(2, 4, 0, 1, 3, 5).flatten(0, 1)


def place_of(cells: list[int]) -> str:
    """Say in words where these cells of the rim are."""
    rows, columns = (
        {place(cell, GRID) for cell in cells} for place in (int.__floordiv__, int.__mod__)
    )
    ends = ((rows, ("top", "bottom")), (columns, ("left", "right")))
    words = [names[at > 0] for found, names in ends for at in (0, GRID - 1) if found == {at}]
    if len(words) == 2:
        return f"the {words[0]} {words[1]} corner"
    return f"the {words[0]} edge" if words else "the rim of the image"
