"""The probe's figures."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from locascope.probing import rules
from locascope.probing.record import Record
from locascope.probing.verdict import Verdict
from locascope.probing.wording import share_names
from locascope.reporting.style import BLACK, BLUE, GREEN, GREY, ORANGE, VERMILION
from locascope.support.text import METRIC_NAMES, shortened
from locascope.views.view import View

_SHARE_COLORS = {"color": ORANGE, "texture": GREEN, "layout": BLUE}
_LOOKS: dict[str, Any] = {
    rules.BEST: {"color": BLACK, "marker": "o", "label": "best learner", "zorder": 3},
    rules.DENSE[0]: {"color": VERMILION, "marker": "s", "linestyle": "", "label": "dense learner"},
}


def verdict_figure(verdict: Verdict, record: Record) -> Figure:
    """It holds none of the user's names, which a page shows in any script and a font may not."""
    evidence, modality, figure = verdict.evidence, verdict.modality, Figure((6.6, 5.2))
    figure.set_layout_engine("none")  # A fixed layout is drawn several times as fast.
    margins = {
        "left": 0.09,
        "right": 0.98,
        "top": 0.95,
        "bottom": 0.09,
        "hspace": 0.52,
        "wspace": 0.27,
    }
    shares, patches, sizes, curve = figure.subplots(2, 2, gridspec_kw=margins).flat
    _draw_shares(shares, verdict)
    _draw_curves(patches, evidence, "fresh")
    patches.set(
        title=f"From loose {modality.pieces}",
        xlabel=f"{modality.side} of a {modality.piece} ({modality.unit})",
    )
    patches.legend(loc="best", fontsize=8)
    _draw_curves(sizes, evidence, "low")
    sizes.set(
        title="At lower resolution",
        xlabel=f"{modality.side} of the {modality.sample} ({modality.unit})",
    )
    scale = 1 if evidence["metric"] == "r2" else 100
    if record.curve:
        _draw_scores(
            curve,
            dict(enumerate(map(vars, record.curve))),
            scale,
            _LOOKS[rules.BEST] | {"color": BLUE},
        )
        curve.set_xticks(range(len(record.curve)), [f"{point.train:,}" for point in record.curve])
    curve.set(
        title="With more data", xlabel=f"training {modality.sample}s", visible=bool(record.curve)
    )
    sizes.sharey(patches)
    for axes in (patches, sizes, curve):
        axes.set_ylabel(METRIC_NAMES[evidence["metric"]] + " (%)" * (scale > 1))
        axes.margins(x=0.08)
    return figure


def _draw_shares(axes: Axes, verdict: Verdict) -> None:
    for place, (name, share) in enumerate(verdict.shares.items()):
        if share is not None and (span := verdict.intervals[name]):
            errors = [[100 * (share - span[0])], [100 * (span[1] - share)]]
            axes.bar(place, 100 * share, 0.7, yerr=errors, color=_SHARE_COLORS[name], capsize=3)
            axes.text(place, 100 * span[1] + 2, f"{share:.0%}", ha="center", weight="bold")
    if verdict.shares["color"] is None:
        axes.text(1, 50, "could not be\nmeasured", ha="center", color=GREY)
    axes.set_xticks(range(3), share_names(verdict.modality, verdict.evidence["tones"]).values())
    axes.set(xlim=(-0.6, 2.6), ylim=(0, 112), yticks=range(0, 101, 25))
    axes.set(title="The label rests on", ylabel="share of what was learned (%)")


def _draw_curves(axes: Axes, evidence: dict[str, Any], kind: str) -> None:
    scale, side = 1 if evidence["metric"] == "r2" else 100, min(evidence["shape"][1:])
    scores = {(row["network"], row["scramble"]): row for row in evidence["scores"]}
    levels = rules.levels(scores, kind)
    views = [*(view for _, view in levels.values()), "none"]
    for learner, look in _LOOKS.items():
        rows = {
            x: scores[learner, view] for x, view in enumerate(views) if (learner, view) in scores
        }
        if kind == "fresh" or learner == rules.BEST:
            _draw_scores(axes, rows, scale, look)
    axes.axhline(
        scale * evidence["baseline"], color=GREY, linewidth=0.8, linestyle=":", label="guessing"
    )
    axes.set_xticks(range(len(views)), [*map(str, levels), side if kind == "low" else "whole"])


def _draw_scores(axes: Axes, rows: dict[int, Any], scale: float, look: dict[str, Any]) -> None:
    values = scale * np.array([row["score"] for row in rows.values()])
    errors = abs(scale * np.array([row["interval"] for row in rows.values()]).T - values)
    axes.errorbar(list(rows), values, errors, capsize=2, elinewidth=0.8, **look)


def own_figure(verdict: Verdict, networks: list[str]) -> Figure:
    """Draw the user's networks, which work at a size of their own."""
    figure, scale = Figure((6, 3.2)), 1 if verdict.evidence["metric"] == "r2" else 100
    axes = figure.subplots()
    for index, network in enumerate(networks):
        rows = [row for row in verdict.evidence["scores"] if row["network"] == network]
        rows.sort(key=lambda row: (View.named(row["scramble"]).level or np.inf, row["scramble"]))
        values = scale * np.array([row["score"] for row in rows])
        errors = abs(scale * np.array([row["interval"] for row in rows]).T - values)
        name = shortened(network, 24).lstrip("_")
        axes.errorbar(
            [row["scramble"] for row in rows],
            values,
            errors,
            label=name,
            marker="D^vP"[index % 4],
            capsize=2,
        )
    axes.set_ylabel(METRIC_NAMES[verdict.evidence["metric"]])
    figure.legend(loc="outside right center")
    return figure
