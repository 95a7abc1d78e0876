"""Performance against scrambling: the paper's Figures 4 to 6."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from locascope.reporting.rows import METRIC_TITLES, Point, metric_scale
from locascope.reporting.style import GREY, looks_of, use_log_scale
from locascope.support.text import shortened
from locascope.views.view import KINDS, View

Points = Mapping[tuple[str, ...], Point]  # By network, family, train scramble, test scramble.

_LINES: dict[str, tuple[Any, str]] = {
    "solid": ("-", "trained on the\nsame scramble"),
    "dashed": ("--", "trained on none"),
    "symmetry": (":", "by symmetry,\nnot trained"),
}


def chains_of(scrambles: Sequence[str]) -> dict[str, list[str]]:
    """Return the scrambles along each panel's axis, by the panel's title."""
    views = list(map(View.named, scrambles))
    chains = {
        KINDS[kind].title: [
            v.name for v in views if v.kind in ("none", kind) or (v.kind == "full" and is_fixed)
        ]
        for kind, is_fixed in {view.kind: bool(view.family) for view in views}.items()
        if kind not in ("none", "full")
    }
    if not chains or ("full" in scrambles and not any(view.is_between for view in views)):
        chains = {"fixed scrambles": [v.name for v in views if v.keeps_everything], **chains}
    return chains


def curves_figure(
    points: Points,
    *,
    title: str,
    metric: str,
    networks: Sequence[str],
    families: Sequence[str],
    scrambles: Sequence[str],
    chance: float | None = None,
    as_it_is: bool = False,
) -> Figure:
    """With `as_it_is` nothing was trained, so each network has one plain line."""
    chains, looks = chains_of(scrambles), looks_of(networks)
    figure = Figure((2.9 + 2.7 * len(chains), 0.5 + 2.7 * len(families)))
    grid = figure.subplots(len(families), len(chains), sharey=True, squeeze=False)
    scale, drawn = metric_scale(metric), set()
    for row, family in zip(grid, families, strict=True):
        for axes, (name, chain) in zip(row, chains.items(), strict=True):
            for network in networks:
                solid = [points.get((network, family, s, s)) for s in chain]
                dashed = [points.get((network, family, "none", s)) for s in chain]
                inferred = any(point and point.source == "symmetry" for point in solid)
                for kind, line in (
                    ("dashed", dashed),
                    ("symmetry" if inferred else "solid", solid),
                ):
                    if any(line[1:]) or (line is solid and line[0] and not any(dashed[1:])):
                        _draw(axes, line, scale, "solid" if as_it_is else kind, looks[network])
                        drawn.add(kind)
            if chance is not None:
                axes.axhline(scale * chance, color=GREY, linewidth=0.7)
                axes.annotate(
                    "chance",
                    (0, scale * chance),
                    (3, 2),
                    ("axes fraction", "data"),
                    "offset points",
                    color=GREY,
                    size=8,
                )
            axes.set_xticks(
                range(len(chain)), chain, rotation=45 if len("".join(chain)) > 28 else 0
            )
            axes.set_xlim(-0.3, len(chain) - 0.7)
            axes.set_title(f"{name}, {family} family" if View.named(chain[-1]).family else name)
        row[0].set_ylabel(METRIC_TITLES[metric].replace(" unscrambled", "\nunscrambled"))
    if metric != "mse":
        grid[0, 0].set_ylim(
            bottom=-0.1 if metric == "r2" else 0, top=1.05 if metric == "r2" else None
        )
    elif all(point.mean > 0 for point in points.values()):
        use_log_scale(grid[0, 0])

    handles = [Line2D([], [], label=shortened(name, 24), **looks[name]) for name in networks]  # type: ignore[arg-type]
    for kind, (style, label) in _LINES.items():
        if kind in drawn and not as_it_is:
            handles.append(Line2D([], [], color=GREY, linestyle=style, label=label))
    labels = [str(handle.get_label()) for handle in handles]
    figure.legend(handles, labels, loc="outside right center")
    figure.suptitle(title)
    return figure


def _draw(
    axes: Axes, line: list[Point | None], scale: float, kind: str, look: dict[str, str]
) -> None:
    """A missing point leaves a gap, so that no line pretends to pass through it."""
    means = scale * np.array([point.mean if point else np.nan for point in line])
    spreads = scale * np.array([(point and point.deviation) or np.nan for point in line])
    faint = (
        {"markerfacecolor": "white", "linewidth": 1.1, "markersize": 3.5} if kind != "solid" else {}
    )
    axes.errorbar(
        range(len(line)),
        means,
        spreads if np.isfinite(spreads).any() else None,
        linestyle=_LINES[kind][0],
        elinewidth=0.8,
        capsize=2,
        **look | faint,  # type: ignore[arg-type]
    )
