"""The rows, the figure and the report of the experiment on shared weights."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.figure import Figure

from locascope.paper.runs.results import Results
from locascope.paper.seeds import mean_and_half_width
from locascope.paper.study.page import method_blocks, overview
from locascope.reporting.page import Block, Picture, Section, write_page
from locascope.reporting.rows import METRIC_TITLES, Row, metric_scale
from locascope.reporting.style import house_style, looks_of, save_figure
from locascope.reporting.tables import Table
from locascope.support.files import write_csv

_MEASURES = {"near": "neighbours", "far": "far apart", "dealt": "dealt at random"}


def report(results: Results) -> Table:
    header = (*Row._fields, "initial", *_MEASURES)
    write_csv(results.folder / "results.csv", header, _rows(results))
    arms = {name: found for name in results.manifest.networks if (found := _of(results, name))}
    table = _table(arms)
    blocks: list[Block] = [
        *overview(results),
        "Each position of a locally connected layer has filters of its own. Likeness is the cosine "
        "between those of two positions, once they are best paired; a convolution has 1. Filters "
        "that are merely of one kind are alike too, so it is also measured after dealing all of "
        "them out at random. Only what lies above that shows that positions hold the same set.",
    ]
    if arms:
        with house_style():
            png = save_figure(_figure(arms), results.folder, "sharing")
        blocks += [Picture(png, "The first layer: means over seeds, with 95% intervals."), table]
    sections: list[Section] = [("", blocks), ("Method", method_blocks(results))]
    write_page(results.report, "Does a local network learn to share its weights?", sections)
    return table


def _of(results: Results, network: str) -> list[dict[str, Any]]:
    return [run.result for run in results.runs if run.result and run.entry.network == network]


def _rows(results: Results) -> Iterator[tuple[Any, ...]]:
    watched = [run.result["watched"] for run in results.runs if run.result]
    for row, epochs in zip(results.rows, watched, strict=True):
        yield *row, epochs[0]["far"], *(epochs[-1][name] for name in _MEASURES)


def _history(runs: list[dict[str, Any]], measure: str) -> np.ndarray:
    """Return (epochs + 1, seeds)."""
    return np.array([[epoch[measure] for epoch in run["watched"]] for run in runs]).T


def _table(arms: dict[str, list[dict[str, Any]]]) -> Table:
    def cell(values: Any, digits: int = 3) -> str:
        mean, reach = mean_and_half_width(values)
        return f"{mean:.{digits}f}" + (f" ± {reach:.{digits}f}" if len(values) > 1 else "")

    rows, metric = [], "accuracy"
    for name, runs in arms.items():
        metric = runs[0]["metric"]
        likenesses = [_history(runs, "far")[0], *(_history(runs, key)[-1] for key in _MEASURES)]
        scores = [run["value"] * metric_scale(metric) for run in runs]
        rows.append([name, *map(cell, likenesses), cell(scores, 3 if metric == "mse" else 1)])
    header = ["", "untrained", *_MEASURES.values(), METRIC_TITLES[metric]]
    return Table("Likeness of the first layer's filters, with 95% intervals", header, rows)


def _figure(arms: dict[str, list[dict[str, Any]]]) -> Figure:
    figure, looks = Figure((8.4, 3.2)), looks_of(list(arms))
    panels = figure.subplots(1, len(_MEASURES), sharex=True, sharey=True)
    for axes, (measure, title) in zip(panels, _MEASURES.items(), strict=True):
        for name, runs in arms.items():
            means, reaches = np.array(list(map(mean_and_half_width, _history(runs, measure)))).T
            axes.errorbar(range(len(means)), means, reaches, label=name, **looks[name])
        axes.set(title=title, xlabel="epoch", ylim=(0, 1))
        axes.xaxis.set_major_locator(ticker.MaxNLocator(6, integer=True))
    panels[0].set_ylabel("likeness (a convolution has 1)")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure
