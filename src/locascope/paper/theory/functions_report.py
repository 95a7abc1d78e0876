"""The rows, the figure and the report of the experiment on functions."""

import itertools
import statistics
from collections.abc import Iterator, Mapping
from typing import Any

from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from locascope.paper.runs.results import Results
from locascope.paper.study.page import environment_facts, state_blocks
from locascope.paper.study.tables import state_sentence
from locascope.reporting.page import Block, Picture, Section, write_page
from locascope.reporting.rows import Row
from locascope.reporting.style import GREY, house_style, looks_of, save_figure, use_log_scale
from locascope.reporting.tables import Table
from locascope.support.files import write_csv

_ORDERS = {"none": "in order", "full": "scrambled"}
_LINES: dict[str, Any] = {"none": {}, "full": {"linestyle": "--", "markerfacecolor": "white"}}


class _Errors:
    """The finished runs, by function, network, scramble and settings."""

    def __init__(self, results: Results) -> None:
        self.settings = {entry.name: entry.settings for entry in results.manifest.runs}
        cells = list(self.settings.values())
        # One setting is varied at a time, so each is at its base in most runs.
        self.base = {name: statistics.mode(cell[name] for cell in cells) for name in cells[0]}
        self.runs = [(run.entry, run.result) for run in results.runs if run.result]

    def rows(self) -> Iterator[tuple[Any, ...]]:
        for entry, result in self.runs:
            where = entry.task, entry.network, "free", entry.scramble, entry.scramble, entry.seed
            cell = self.settings[entry.name] | {"parameters": result["parameters"]}
            yield *where, "mse", result["value"], "trained", *(cell[name] for name in self.base)

    def at(self, kind: str, network: str, scramble: str, **changed: int) -> list[float]:
        return [
            result["value"]
            for entry, result in self.runs
            if (entry.task, entry.network, entry.scramble) == (kind, network, scramble)
            and self.settings[entry.name] == self.base | changed
        ]


def report(results: Results) -> Table:
    errors, folder = _Errors(results), results.folder
    table = _error_table(results, errors)
    write_csv(folder / "results.csv", (*Row._fields, *errors.base), errors.rows())
    blocks: list[Block] = [
        "An order-1 function is a sum over neighbouring pairs of variables. A global one is such a "
        "sum after a rotation that mixes them all. A binary-tree one combines pairs level by "
        "level. Scrambling the variables leaves a function as it is, but hides its structure from "
        f"the tree-shaped network. {state_sentence(results)}",
        *state_blocks(results),
    ]
    if errors.runs:
        with house_style():
            png = save_figure(_figure(results, errors), folder, "functions")
        caption = "Geometric means over seeds, with their range. Guessing the mean scores 1."
        blocks += [Picture(png, caption), table]
    method = [
        "Each seed draws its own functions, with variance 1, and its own initial weights.",
        "All networks have ReLUs, and take the same steps of AdamW, however few the samples.",
        *environment_facts(results),
    ]
    sections: list[Section] = [("", blocks), ("Method", [method])]
    write_page(results.report, "Which network fits which function?", sections)
    return table


def _error_table(results: Results, errors: _Errors) -> Table:
    manifest = results.manifest
    seeds = len({entry.seed for entry in manifest.runs})

    def cell(*where: str) -> str:
        found = errors.at(*where)
        gap = f" ({len(found)} of {seeds} seeds)" if len(found) < seeds else ""
        return f"{statistics.geometric_mean(found):.2g}{gap}" if found else "no result"

    rows = [
        [f"{kind}, {_ORDERS[scramble]}", *(cell(kind, net, scramble) for net in manifest.networks)]
        for kind, scramble in itertools.product(manifest.tasks, manifest.scrambles)
    ]
    base = ", ".join(f"{value:,} {name}" for name, value in errors.base.items())
    return Table(f"Test mean squared error with {base}", ["function", *manifest.networks], rows)


def _figure(results: Results, errors: _Errors) -> Figure:
    manifest = results.manifest
    looks: Mapping[str, Any] = looks_of(manifest.networks)
    figure = Figure((8.4, 7.6))
    grid = figure.subplots(len(manifest.tasks), len(errors.base), sharex="col", sharey="row")
    for row, kind in zip(grid, manifest.tasks, strict=True):
        for axes, name in zip(row, errors.base, strict=True):
            values = sorted({cell[name] for cell in errors.settings.values()})
            for network, scramble in itertools.product(manifest.networks, manifest.scrambles):
                found = {x: errors.at(kind, network, scramble, **{name: x}) for x in values}
                _draw(axes, found, looks[network] | _LINES[scramble])
            axes.set_xscale("log")
            axes.set_xticks(values, [f"{value:,}" for value in values])
            axes.xaxis.set_minor_locator(ticker.NullLocator())
            axes.set_xlabel(name if kind == manifest.tasks[-1] else "")
        if row[0].dataLim.ymin > 0 and row[0].dataLim.ymax > 0:
            use_log_scale(row[0])
        row[0].set_ylabel(f"{kind} function\ntest mean squared error")
    handles = [Line2D([], [], label=name, **looks[name]) for name in manifest.networks]
    handles += [Line2D([], [], color=GREY, label=_ORDERS[s], **_LINES[s]) for s in _LINES]
    figure.legend(handles=handles, loc="outside lower center", ncols=len(handles))
    return figure


def _draw(axes: Axes, errors: dict[int, list[float]], look: dict[str, Any]) -> None:
    found = {x: values for x, values in errors.items() if values}
    axes.plot(list(found), [statistics.geometric_mean(v) for v in found.values()], **look)
    ends = ([end(values) for values in found.values()] for end in (min, max))
    axes.vlines(list(found), *ends, color=look["color"], linewidth=0.7)  # type: ignore[arg-type]
