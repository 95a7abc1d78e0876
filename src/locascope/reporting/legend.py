"""What the scrambles do to an image: the paper's Figures 2B and 7."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from matplotlib import colormaps
from matplotlib.figure import Figure

from locascope.support.pictures import to_rgb
from locascope.support.seeds import generator_for
from locascope.views.view import View


def legend_figure(image: np.ndarray, scrambles: Sequence[str], families: Sequence[str]) -> Figure:
    """Show a uint8 (C, H, W) image under each scramble, above where its pixels came from."""
    rows = {}
    for family in families:
        rows[f"{family}\nimage"] = scrambled(image, scrambles, family)
        rows[f"{family}\nmap"] = scrambled(_position_colors(*image.shape[1:]), scrambles, family)
    return image_grid(rows, scrambles)


def scrambled(image: np.ndarray, scrambles: Sequence[str], family: str) -> np.ndarray:
    """Turn (C, H, W) into (len(scrambles), C, H, W)."""
    pixels = torch.from_numpy(image.copy())
    return np.stack([View.named(s, family)(pixels, generator_for(s)).numpy() for s in scrambles])


def image_grid(rows: Mapping[str, np.ndarray], titles: Sequence[str] = ()) -> Figure:
    """Draw rows of uint8 (N, C, H, W) images, with a name for each row."""
    count, _, height, width = next(iter(rows.values())).shape
    cell = min(1.1, 9 / count)
    figure = Figure((0.5 + cell * count, 0.25 + len(rows) * cell * min(height / width, 2)))
    grid = figure.subplots(len(rows), count, squeeze=False)
    for line, (name, images) in zip(grid, rows.items(), strict=True):
        for axes, image in zip(line, to_rgb(images), strict=True):
            axes.imshow(image, interpolation="none")
            axes.set(xticks=[], yticks=[], frame_on=False)
        line[0].set_ylabel(name)
    for axes, title in zip(grid[0], titles, strict=False):
        axes.set_title(title, size=9)
    return figure


def _position_colors(height: int, width: int) -> np.ndarray:
    """Return uint8 (3, H, W) in which hue tells the column and brightness the row."""
    hues = colormaps["viridis"](np.linspace(0, 1, width))[:, :3].T
    whiteness = np.linspace(0.75, 0, height)[:, None]
    return (255 * (hues[:, None] * (1 - whiteness) + whiteness)).astype(np.uint8)
