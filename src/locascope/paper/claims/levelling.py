"""Whether a network was trained to the end, as its learning curves tell."""

from collections import defaultdict

import numpy as np

from locascope.paper.runs.results import Results

# The most that the last quarter of the epochs may gain on the one before.
MOST_POINTS, MOST_ERROR_SHARE = 1.0, 0.05


def late_gain(metric: str, curve: np.ndarray) -> float:
    """Return that gain for (epochs,) test results: in points, or as a share of the error."""
    if not (quarter := len(curve) // 4):
        return np.inf
    before, last = curve[-2 * quarter : -quarter].mean(), curve[-quarter:].mean()
    return float(100 * (last - before) if metric == "accuracy" else 1 - last / max(before, 1e-30))


def is_level(metric: str, curve: np.ndarray, losses: np.ndarray) -> bool:
    """A squared error that has not even halved is flat because learning has yet to begin."""
    if metric == "accuracy":
        return late_gain(metric, curve) <= MOST_POINTS
    return late_gain(metric, curve) <= MOST_ERROR_SHARE and losses[-1] < losses[0] / 2


def unfinished_in(results: Results) -> set[tuple[str, str]]:
    """Return the tasks and networks whose mean curve on `none` or on `full` has not levelled."""
    groups = defaultdict(list)
    for run in results.runs:
        if run.result and (entry := run.entry).scramble in ("none", "full"):
            curves = run.result["test_metric"], run.result["train_loss"]
            groups[entry.task, entry.network, entry.family].append(curves)
    return {
        (task, network)
        for (task, network, _), curves in groups.items()
        if not is_level(results.metrics[task], *np.mean(curves, 0))
    }
