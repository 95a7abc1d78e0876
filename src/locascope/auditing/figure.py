"""The skill that models and their task lose without each cue, as bars."""

from collections import Counter
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from locascope.reporting.style import COLORS
from locascope.support.text import shortened


def reliance_figure(entries: list[dict[str, Any]], words: dict[str, str]) -> Figure:
    """`entries` are as in `Audit.compared`."""
    figure = Figure((7, 0.9 + 0.5 * len(entries)))
    grid = figure.subplots(1, len(words), sharex=True, sharey=True)
    for axes, (cue, word) in zip(grid, words.items(), strict=True):
        for row, entry in enumerate(entries):
            if entry["reliance"][cue] is None:
                axes.text(2, row, "not measurable", va="center")
                continue
            share, (low, high) = (
                100 * entry["reliance"][cue],
                100 * np.array(entry["intervals"][cue]),
            )
            color = "#BBBBBB" if entry["kind"] == "task" else COLORS[row % len(COLORS)]
            axes.barh(row, share, 0.6, color=color)
            axes.plot([low, high], [row, row], color="black", linewidth=1)
            axes.text(high + 2, row, f"{share:.0f}", va="center")
        axes.set(title=f"without {word}", xlim=(0, 115), xticks=[0, 50, 100])
        axes.grid(visible=False)
    grid[0].set_yticks(range(len(entries)), _labels(entries))
    grid[0].set_ylim(len(entries) - 0.4, -0.6)
    grid[1].set_xlabel("lead over guessing lost (%)")
    return figure


def _labels(entries: list[dict[str, Any]]) -> list[str]:
    """Models of one name are told apart by their folders."""
    counts = Counter(entry.get("name") for entry in entries)
    return [
        "the task"
        if entry["kind"] == "task"
        else shortened(entry["name"], 34)
        + f"\n{shortened(entry['folder'], 34)}" * (counts[entry["name"]] > 1)
        + "\nby agreement" * (entry["metric"] == "agreement")
        for entry in entries
    ]
