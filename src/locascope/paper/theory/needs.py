"""From learning curves to the number of samples that a network needs."""

import math
import statistics
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

from locascope.paper.runs.results import Results
from locascope.paper.seeds import mean_and_half_width
from locascope.paper.theory.grammar import Grammar

LEARNED = 0.1  # The error, as a share of guessing's, at which a grammar counts as learned.

Curve = dict[int, float]  # That share, by the number of samples.
Case = tuple[Grammar, str, str]  # With a network and a scramble.


class Point(NamedTuple):
    """The test error and the training loss, each as a share of guessing's."""

    error: float
    loss: float


@dataclass(frozen=True)
class Need:
    """A geometric mean over seeds. If some seed never learned, it is only a lower bound."""

    samples: float
    factor: float  # The 95% interval reaches this many times as far either way.
    is_bound: bool

    def __str__(self) -> str:
        if self.is_bound:
            return f"over {_rounded(self.samples)}"
        low, high = self.samples / self.factor, self.samples * self.factor
        interval = f" ({_rounded(low)} to {_rounded(high)})" if self.factor > 1 else ""
        return _rounded(self.samples) + interval


def curves_in(results: Results) -> dict[Case, list[Curve]]:
    """Return a curve for each seed whose runs of that case have all finished."""
    found: dict[Case, dict[int, dict[int, Point | None]]] = defaultdict(lambda: defaultdict(dict))
    for run in results.runs:
        entry, settings = run.entry, run.entry.settings
        grammar = Grammar(settings["symbols"], settings["levels"])
        points = found[grammar, entry.network, entry.scramble][entry.seed]
        points[settings["samples"]] = _point_of(run.result, grammar) if run.result else None
    return {
        case: whole
        for case, by_seed in found.items()
        if (whole := [telling(points) for points in by_seed.values() if all(points.values())])
    }


def _point_of(result: dict[str, Any], grammar: Grammar) -> Point:
    error = (1 - result["value"]) / (1 - 1 / grammar.symbols)
    return Point(error, result["train_loss"][-1] / math.log(grammar.symbols))


def telling(points: Mapping[int, Any]) -> Curve:
    """Drop the largest counts that were not even fitted: those lack training, and not samples."""
    counts = sorted(points)
    while len(counts) > 1 and min(points[counts[-1]]) > LEARNED:
        counts.pop()
    return {count: points[count].error for count in counts}


def crossing(curve: Curve) -> float | None:
    """Return where the error falls to `LEARNED` for good, interpolated on a log scale.

    A curve that begins below it gives its first count, which is then an upper bound.
    """
    points = sorted(curve.items(), reverse=True)
    if points[0][1] > LEARNED:
        return None
    for (more, below), (fewer, above) in pairwise(points):
        if above > LEARNED:
            return fewer * (more / fewer) ** ((above - LEARNED) / (above - below))
    return points[-1][0]


def need_of(curves: list[Curve]) -> Need:
    crossings = list(map(crossing, curves))
    logs = [math.log(found or max(curve)) for found, curve in zip(crossings, curves, strict=True)]
    if None in crossings:
        return Need(math.exp(statistics.fmean(logs)), 1, is_bound=True)
    mean, reach = mean_and_half_width(logs)
    return Need(math.exp(mean), math.exp(reach), is_bound=False)


def _rounded(count: float) -> str:
    return f"{float(f'{count:.2g}'):,.0f}"
