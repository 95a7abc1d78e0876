"""What the scrambles do to an image: the paper's Figures 2B and 7."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from matplotlib import colormaps
from matplotlib.figure import Figure

from locascope.modalities import MODALITIES
from locascope.support.pictures import to_rgb
from locascope.support.seeds import generator_for
from locascope.views.view import View


def legend_figure(sample: np.ndarray, scrambles: Sequence[str], families: Sequence[str]) -> Figure:
    """Show a uint8 (C, *axes) sample under each scramble, above where its values came from."""
    rows, origins = {}, _position_colors(sample.shape[1:])
    for family in families:
        rows[f"{family}\n{MODALITIES[sample.ndim - 1].sample}"] = scrambled(
            sample, scrambles, family
        )
        places = scrambled(origins, scrambles, family)
        rows[f"{family}\nmap"] = places[:, :, None] if sample.ndim == 2 else places
    return image_grid(rows, scrambles)


def scrambled(sample: np.ndarray, scrambles: Sequence[str], family: str) -> np.ndarray:
    """Turn (C, *axes) into (len(scrambles), C, *axes)."""
    batch = torch.from_numpy(sample.copy())[None]
    return torch.cat([View.named(s, family)(batch, generator_for(s)) for s in scrambles]).numpy()


def image_grid(rows: Mapping[str, np.ndarray], titles: Sequence[str] = ()) -> Figure:
    """Draw named rows of uint8 (N, C, *axes): signals as traces, volumes as their middle slice."""
    count, _, *sides = next(iter(rows.values())).shape
    cell, aspect = min(1.1, 9 / count), min(sides[-2] / sides[-1], 2) if len(sides) > 1 else 0.9
    figure = Figure((0.5 + cell * count, 0.25 + len(rows) * cell * aspect))
    grid = figure.subplots(len(rows), count, squeeze=False)
    for line, (name, samples) in zip(grid, rows.items(), strict=True):
        shown = samples[:, :, samples.shape[2] // 2] if samples.ndim == 5 else samples
        for axes, sample in zip(line, shown, strict=True):
            if sample.ndim == 2:
                axes.plot(sample[:3].T, linewidth=0.6)
            else:
                stretch = "auto" if len(sides) == 1 else None
                axes.imshow(to_rgb(sample[None])[0], interpolation="none", aspect=stretch)
            axes.set(xticks=[], yticks=[], frame_on=False)
        line[0].set_ylabel(name)
    for axes, title in zip(grid[0], titles, strict=False):
        axes.set_title(title, size=9)
    return figure


def _position_colors(size: tuple[int, ...]) -> np.ndarray:
    """Return uint8 (3, *size) in which hue tells the column and brightness the row."""
    hues = colormaps["viridis"](np.linspace(0, 1, size[-1]))[:, :3]
    whiteness = np.linspace(0.75, 0, size[-2])[:, None, None] if len(size) > 1 else 0
    colors = np.broadcast_to(hues * (1 - whiteness) + whiteness, (*size, 3))
    return (255 * np.moveaxis(colors, -1, 0)).astype(np.uint8)
