"""First-layer filters on `none` beside those on `full`: the paper's Figures 12 to 17."""

import itertools
import math
import statistics
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from matplotlib.figure import Figure
from safetensors import SafetensorError
from safetensors.numpy import load_file

from locascope.paper.filters.measures import layer_measures
from locascope.paper.runs.manifest import Entry
from locascope.paper.runs.results import Results
from locascope.paper.training.tasks import TASKS
from locascope.reporting.page import Block, Picture
from locascope.reporting.style import house_style, save_figure
from locascope.reporting.tables import Table
from locascope.support.pictures import to_rgb
from locascope.support.text import shortened

MEASURES = {
    "orientation": "orientation selectivity",
    "center_surround": "centre-surround",
    "color_opponency": "colour opponency",
    "distance": "distance from initial",
}

_MOST_FILTERS = 64
_MOST_SEEDS = 10
_FILTERS_A_ROW = 16


@dataclass(frozen=True)
class Filters:
    """A run's first convolution, as (filters, C, H, W)."""

    entry: Entry
    initial: np.ndarray
    final: np.ndarray

    @property
    def condition(self) -> str:
        return " ".join(filter(None, (self.entry.family, self.entry.scramble)))

    @cached_property
    def before(self) -> dict[str, float]:
        return layer_measures(self.initial, self.initial)

    @cached_property
    def after(self) -> dict[str, float]:
        return layer_measures(self.final, self.initial)


def read_filters(results: Results) -> list[Filters]:
    """Return those of the finished runs on `none` and `full` that have a convolution."""
    found = []
    for run in results.runs:
        if run.result is None or run.entry.scramble not in ("none", "full"):
            continue
        try:
            stored = load_file(run.folder.filters)
        except (FileNotFoundError, SafetensorError, TypeError):  # numpy has no bfloat16.
            continue
        if stored["final"].shape[2:] != (1, 1):
            found.append(Filters(run.entry, stored["initial"], stored["final"]))
    return found


def filters_table(layers: list[Filters], title: str) -> Table:
    """The mean and deviation over seeds of each measure, for each network and condition."""
    groups: dict[tuple[str, str], dict[int, dict[str, float]]] = {}
    for layer in layers:
        for condition, measures in (("initial", layer.before), (layer.condition, layer.after)):
            by_seed = groups.setdefault((layer.entry.network, condition), {})
            by_seed[layer.entry.seed] = measures

    def cell(values: list[float]) -> str:
        spread = f" ± {statistics.stdev(values):.2f}" if len(values) > 1 else ""
        return f"{statistics.fmean(values):.2f}{spread}"

    rows = [
        [", ".join(key), *(cell([seed[name] for seed in seeds.values()]) for name in MEASURES)]
        for key, seeds in groups.items()
    ]
    return Table(f"{title}: first-layer filters", ["", *MEASURES.values()], rows)


def filters_figure(layers: list[Filters], title: str) -> Figure:
    """One row for each network and seed, and one column for each condition."""
    conditions = list(dict.fromkeys(layer.condition for layer in layers))
    networks = list(dict.fromkeys(layer.entry.network for layer in layers))
    seeds = sorted({layer.entry.seed for layer in layers})[:_MOST_SEEDS]
    sheets = {
        (layer.entry.network, layer.entry.seed, layer.condition): _sheet(layer.final)
        for layer in layers
        if layer.entry.seed in seeds
    }
    aspects = {key[:2]: sheet.shape[0] / sheet.shape[1] for key, sheet in sheets.items()}
    rows = [row for row in itertools.product(networks, seeds) if row in aspects]
    heights = [min(aspects[row], 0.4) * 2.4 for row in rows]
    figure = Figure((1.5 + 2.4 * len(conditions), 0.6 + sum(heights) + 0.08 * len(rows)))
    spacing = {"height_ratios": heights, "wspace": 0.15}
    grid = figure.subplots(len(rows), len(conditions), squeeze=False, gridspec_kw=spacing)
    for line, (network, seed) in zip(grid, rows, strict=True):
        for axes, condition in zip(line, conditions, strict=True):
            axes.set(xticks=[], yticks=[], frame_on=False)
            if (sheet := sheets.get((network, seed, condition))) is not None:
                axes.imshow(sheet, interpolation="none")
        label = f"{shortened(network, 16)}, seed {seed}"
        line[0].set_ylabel(label, rotation=0, ha="right", va="center")
    for axes, condition in zip(grid[0], conditions, strict=True):
        axes.set_title(condition)
    figure.suptitle(title)
    return figure


def _sheet(filters: np.ndarray) -> np.ndarray:
    """Lay filters out as one (H, W, 3) picture. Each fills the range, with zero as grey."""
    filters = filters[:_MOST_FILTERS].astype(np.float64)
    peaks = np.abs(filters).max((1, 2, 3), keepdims=True)
    tiles = to_rgb(0.5 + filters / (2 * np.maximum(peaks, 1e-30)))
    across = min(len(tiles), _FILTERS_A_ROW)
    down, (height, width) = math.ceil(len(tiles) / across), tiles.shape[1:3]
    margins = (0, down * across - len(tiles)), (0, 1), (0, 1), (0, 0)
    spaced = np.pad(tiles, margins, constant_values=1).reshape(down, across, height + 1, -1, 3)
    return spaced.swapaxes(1, 2).reshape(down * (height + 1), across * (width + 1), 3)[:-1, :-1]


def filter_blocks(results: Results) -> list[Block]:
    found, blocks = read_filters(results), list[Block]()
    for task in results.manifest.tasks:
        if layers := [layer for layer in found if layer.entry.task == task]:
            with house_style():
                figure = filters_figure(layers, TASKS[task].title)
                png = save_figure(figure, results.folder, f"filters-{task}")
            caption = "Each filter after training, scaled to fill the range. Grey is zero."
            blocks += [Picture(png, caption), filters_table(layers, TASKS[task].title)]
    guide = (
        "The measures of shape run from 0 to 1, and are means over a layer's filters weighted by "
        "their energy. Read them against the initial, random filters. The distance is the norm "
        "of the layer's change over its initial norm, so it counts shrinking by weight decay too."
    )
    return [guide, *blocks] if blocks else []
