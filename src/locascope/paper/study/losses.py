"""Learning curves: the paper's Figures 8 to 11."""

import numpy as np
from matplotlib import colormaps, ticker
from matplotlib.figure import Figure

from locascope.paper.runs.results import Results
from locascope.paper.study.tables import task_title
from locascope.reporting.rows import METRIC_TITLES, metric_scale
from locascope.reporting.style import BLACK, PINK, use_log_scale
from locascope.support.text import shortened
from locascope.views.view import KINDS, View

_SHADES = {"td": ("Oranges", "-"), "bu": ("Blues", "--"), "fresh": ("Greens", "-.")}
_OTHER_SHADES = "Purples", ":"


def losses_figure(results: Results, task: str, family: str) -> Figure | None:
    """One column for each network, and one line for each scramble: its mean over seeds."""
    histories: dict[str, dict[str, list[list[list[float]]]]] = {}
    for run in results.runs:
        wanted = run.entry.task == task and run.entry.family in (None, family)
        if run.result and wanted and run.entry.network in results.manifest.networks:
            of_network = histories.setdefault(run.entry.network, {})
            history = [run.result["train_loss"], run.result["test_metric"]]
            of_network.setdefault(run.entry.scramble, []).append(history)
    if not histories:
        return None
    metric, looks = results.metrics[task], _looks(results.manifest.scrambles)
    figure = Figure((max(6.8, 2.2 * len(histories)), 4.8))
    grid = figure.subplots(2, len(histories), sharex=True, sharey="row", squeeze=False)
    lines = {}
    for (above, below), (network, scrambles) in zip(grid.T, histories.items(), strict=True):
        for scramble, seeds in scrambles.items():
            losses, metrics = np.mean(seeds, axis=0)
            epochs = np.arange(1, len(losses) + 1)
            look = looks[scramble] | {"linewidth": 1.2, "marker": "." if len(epochs) < 12 else ""}
            (lines[scramble],) = above.plot(epochs, losses, **look)
            below.plot(epochs, metrics * metric_scale(metric), **look)
        above.set_title(shortened(network, 24))
        below.set_xlabel("epoch")
        below.xaxis.set_major_locator(ticker.MaxNLocator(5, integer=True, min_n_ticks=1))
    for axes in grid[: 1 + (metric == "mse"), 0]:
        if axes.dataLim.ymin > 0:
            use_log_scale(axes)
    grid[0, 0].set_ylabel("training loss")
    grid[1, 0].set_ylabel(METRIC_TITLES[metric])
    names = [name for name in looks if name in lines]
    figure.legend(
        [lines[name] for name in names], names, loc="outside lower center", ncols=min(len(names), 5)
    )
    figure.suptitle(f"{task_title(results, task)}, {family} family")
    return figure


def _looks(scrambles: list[str]) -> dict[str, dict[str, object]]:
    looks: dict[str, dict[str, object]] = {}
    for kind in KINDS:
        shades, style = _SHADES.get(kind, _OTHER_SHADES)
        chain = [name for name in scrambles if View.named(name).kind == kind]
        for index, name in enumerate(chain, 1):
            color = colormaps[shades](0.3 + 0.65 * index / (len(chain) + 0.5))
            looks[name] = {"color": color, "linestyle": style}
    return looks | {"none": {"color": BLACK}, "full": {"color": PINK}}
