"""The probe's figures."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from locascope.probing import rules
from locascope.probing.arms import FILTER_BANK, PRETRAINED
from locascope.probing.verdict import Verdict
from locascope.probing.wording import METRIC_NAMES, learner_name, share_names
from locascope.reporting.style import BLACK, BLUE, GREEN, GREY, ORANGE, PINK, SKY, VERMILION
from locascope.support.text import shortened
from locascope.views.view import View

_SHARE_COLORS = {"color": ORANGE, "texture": GREEN, "layout": BLUE}
_LOOKS: dict[str, Any] = {
    rules.BEST: {"color": BLACK, "marker": "o", "zorder": 3},
    PRETRAINED: {"color": SKY, "linewidth": 5, "alpha": 0.6},
    FILTER_BANK: {"color": PINK, "linewidth": 1, "marker": "."},
    rules.DENSE[0]: {"color": VERMILION, "marker": "s", "linestyle": ""},
}


def verdict_figure(verdict: Verdict) -> Figure:
    evidence, figure = verdict.evidence, Figure((8.4, 3.5))
    has_sizes = any(row["scramble"].startswith("low") for row in evidence["scores"])
    ratios = (2.3, 3.6, 2.6)[: 2 + has_sizes]
    shares, patches, *sizes = figure.subplots(1, len(ratios), width_ratios=ratios)
    _draw_shares(shares, verdict)
    _draw_curves(patches, evidence, "fresh")
    unit = "" if evidence["metric"] == "r2" else " (%)"
    patches.set(title="From loose patches", xlabel="side of a patch (px, and part of the image)")
    patches.set_ylabel(METRIC_NAMES[evidence["metric"]] + unit)
    figure.legend(
        *patches.get_legend_handles_labels(), loc="outside lower center", ncols=5, fontsize=8
    )
    for axes in sizes:
        axes.sharey(patches)
        _draw_curves(axes, evidence, "low")
        axes.set(title="At lower resolution", xlabel="side of the image (px)")
    figure.suptitle(f"{shortened(evidence['data'], 60)}: {verdict.structure}", weight="bold")
    return figure


def _draw_shares(axes: Axes, verdict: Verdict) -> None:
    for place, (name, share) in enumerate(verdict.shares.items()):
        if share is not None and (span := verdict.intervals[name]):
            errors = [[100 * (share - span[0])], [100 * (span[1] - share)]]
            axes.bar(place, 100 * share, 0.7, yerr=errors, color=_SHARE_COLORS[name], capsize=3)
            axes.text(place, 100 * span[1] + 2, f"{share:.0%}", ha="center", weight="bold")
    if verdict.shares["color"] is None:
        axes.text(1, 50, "nothing\nwas learned", ha="center", color=GREY)
    axes.set_xticks(range(3), share_names(verdict.evidence["tones"]).values())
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
        if not rows or (kind == "low" and learner == rules.DENSE[0]):
            continue
        values = scale * np.array([row["score"] for row in rows.values()])
        errors = abs(scale * np.array([row["interval"] for row in rows.values()]).T - values)
        names = {rules.BEST: "best learner", rules.DENSE[0]: "dense, on raw pixels"}
        name = names.get(learner) or learner_name(learner, 3, evidence["backbone"])
        bars = errors if learner in names else None
        axes.errorbar(
            list(rows), values, bars, label=shortened(name, 28), capsize=2, elinewidth=0.8, **look
        )
    axes.axhline(
        scale * evidence["baseline"], color=GREY, linewidth=0.8, linestyle=":", label="guessing"
    )
    if kind == "low":
        axes.set_xticks(range(len(views)), list(map(str, [*levels, side])))
    else:
        parts = (f"{level}\n1/{side / level:.0f}" for level in levels)
        axes.set_xticks(range(len(views)), [*parts, "whole"])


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


def confusion_figure(counts: pd.DataFrame) -> Figure:
    count = len(counts)
    figure = Figure((max(7, 2.4 + 0.36 * count), 1.5 + 0.33 * count))
    axes, names = figure.subplots(), [shortened(str(name), 20) for name in counts]
    shares = counts.to_numpy() / counts.to_numpy().sum(1, keepdims=True).clip(min=1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), number in np.ndenumerate(counts.to_numpy()):
        color = "white" if shares[row, column] > 0.6 else BLACK
        axes.text(column, row, str(number or ""), ha="center", va="center", color=color, size=8)
    axes.set_xticks(range(count), names, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(count), names)
    axes.set(xlabel="named as", ylabel="true class")
    axes.grid(visible=False)
    return figure
