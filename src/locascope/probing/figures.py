"""The verdict as one picture."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from locascope.probing.networks import BUILT_IN, PATCH_NET, SMALL_CONV, SMALL_DENSE
from locascope.probing.verdict import Verdict
from locascope.probing.wording import METRIC_NAMES, SHARE_NAMES
from locascope.reporting.style import BLACK, BLUE, GREEN, GREY, ORANGE, PINK, SKY, VERMILION
from locascope.support.text import shortened
from locascope.views.view import View, in_order

_SHARE_COLORS = {"color": ORANGE, "texture": GREEN, "layout": BLUE}
_OWN_COLORS = (PINK, SKY, VERMILION, GREY)


def verdict_figure(verdict: Verdict) -> Figure:
    figure = Figure((7.2, 3.3))
    shares, curve = figure.subplots(1, 2, width_ratios=(2, 3))
    _draw_shares(shares, verdict)
    _draw_curve(curve, verdict)
    return figure


def _draw_shares(axes: Axes, verdict: Verdict) -> None:
    for place, (name, share) in enumerate(verdict.shares.items()):
        if share is not None and (span := verdict.intervals[name]):
            errors = [[100 * (share - span[0])], [100 * (span[1] - share)]]
            axes.bar(place, 100 * share, 0.7, yerr=errors, color=_SHARE_COLORS[name], capsize=3)
            axes.text(place, 100 * span[1] + 2, f"{share:.0%}", ha="center", weight="bold")
    if verdict.shares["color"] is None:
        axes.text(1, 50, "nothing was learned", ha="center", color=GREY)
    axes.set_xticks(range(3), SHARE_NAMES.values())
    axes.set(xlim=(-0.6, 2.6), ylim=(0, 112), yticks=range(0, 101, 25))
    axes.set(title="What the label rests on", ylabel="share of what was learned (%)")


def _draw_curve(axes: Axes, verdict: Verdict) -> None:
    evidence = verdict.evidence
    scale = 1 if evidence["metric"] == "r2" else 100
    scores = {(row["network"], row["scramble"]): row for row in evidence["scores"]}
    fresh = in_order(s for _, s in scores if View.named(s).kind == "fresh")[::-1]
    views = [*fresh, "none"]

    def draw(keys: list[tuple[str, str]], places: list[float], label: str, **look: Any) -> None:
        found = [
            (place, scores[key]) for place, key in zip(places, keys, strict=True) if key in scores
        ]
        if found:
            values = scale * np.array([row["score"] for _, row in found])
            ends = scale * np.array([row["interval"] for _, row in found]).T
            xs = [place for place, _ in found]
            axes.errorbar(
                xs, values, abs(ends - values), label=label, capsize=2, elinewidth=0.8, **look
            )

    places, last = list(map(float, range(len(views)))), len(views) - 1
    keys = [*((PATCH_NET, view) for view in fresh), (SMALL_CONV.name, "none")]
    draw(keys, places, "convolutional", color=BLACK, marker="o")
    draw(
        [(SMALL_DENSE.name, "none")],
        [last + 0.2],
        "dense",
        color=VERMILION,
        marker="s",
        linestyle="",
    )
    label = "convolutional, fixed scramble"
    draw(
        [(SMALL_CONV.name, "full")],
        [last - 0.2],
        label,
        color=BLACK,
        marker="o",
        linestyle="",
        mfc="white",
    )
    own = dict.fromkeys(n for n, _ in scores if n not in BUILT_IN)
    for index, network in enumerate(own):
        look = {"color": _OWN_COLORS[index % len(_OWN_COLORS)], "marker": "D^vP"[index % 4]}
        draw(
            [(network, view) for view in views], places, shortened(network, 24).lstrip("_"), **look
        )
    axes.axhline(
        scale * evidence["baseline"], color=GREY, linewidth=0.8, linestyle=":", label="guessing"
    )
    axes.set_xticks(places, [*(str(View.named(view).level) for view in fresh), "whole"])
    unit = "" if scale == 1 else " (%)"
    axes.set(
        title="What each view is worth", xlabel="side of the patches seen, in any order (pixels)"
    )
    axes.set_ylabel(METRIC_NAMES[evidence["metric"]] + unit)
    axes.figure.legend(loc="outside lower center", ncols=4, fontsize=8)
