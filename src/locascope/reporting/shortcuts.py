"""Shortcuts and maps of regions, as any report shows them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import patheffects
from matplotlib.figure import Figure

from locascope.reporting.page import Block, Notice, Picture
from locascope.support.pictures import png_of, to_rgb
from locascope.support.text import listed, shortened
from locascope.views.cell import GRID


def shortcut_blocks(
    shortcuts: Sequence[Mapping[str, Any]], pictures: Mapping[str, Any]
) -> list[Block]:
    """The picture of the first is called `shortcut-1`, and so on."""
    blocks: list[Block] = []
    for number, found in enumerate(shortcuts, 1):
        blocks.append(Notice(f"{found['text']} {found['advice']}"))
        if (picture := pictures.get(f"shortcut-{number}")) is not None:
            blocks.append(Picture(png_of(picture), f"The files: {listed(found['ids'], 4)}."))
    return blocks


def regions_figure(
    maps: Sequence[tuple[str, np.ndarray, np.ndarray]], unit: str, low: float = 0
) -> Figure:
    """Lay each named map of (16,) shares over its uint8 (C, H, W) image."""
    across = min(len(maps), 4)
    down = -(-len(maps) // across)
    figure = Figure((max(1 + 1.9 * across, 5), 2.1 * down))
    figure.set_layout_engine("none")  # A fixed layout is drawn several times as fast.
    margins = {
        "left": 0.01 if across > 1 else 0.25,
        "right": 0.99 if across > 1 else 0.75,
        "bottom": 0.01,
        "top": 1 - 0.13 / down,
    }
    grid = figure.subplots(down, across, squeeze=False, gridspec_kw=margins | {"wspace": 0.05})
    halo = [patheffects.withStroke(linewidth=2, foreground="white")]
    for axes in grid.flat:
        axes.set_axis_off()
    for axes, (name, values, image) in zip(grid.flat, maps, strict=False):
        extent = -0.5, GRID - 0.5, GRID - 0.5, -0.5
        axes.imshow(to_rgb(image).mean(2), cmap="gray", extent=extent, vmin=-40, vmax=220)
        shown = axes.imshow(
            100 * values.reshape(GRID, GRID), cmap="YlOrRd", alpha=0.45, vmin=100 * low, vmax=100
        )
        for (row, column), value in np.ndenumerate(values.reshape(GRID, GRID)):
            axes.text(
                column,
                row,
                str(round(100 * value)),
                ha="center",
                va="center",
                size=9,
                path_effects=halo,
            )
        axes.set_title(shortened(name, 24), size=9)
    figure.colorbar(shown, ax=grid, label=unit, shrink=0.8, fraction=0.09, pad=0.02)
    return figure
