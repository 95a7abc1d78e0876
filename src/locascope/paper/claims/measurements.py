"""The quantities that the claims are about, read from a study's results."""

import math
import statistics
from collections.abc import Iterator

from locascope.paper.claims.comparisons import Measurements, Quantity
from locascope.paper.filters.report import read_filters
from locascope.paper.runs.manifest import Entry
from locascope.paper.runs.results import Results
from locascope.paper.theory.toeplitz_report import records_of

_Reading = tuple[Quantity, int, float]  # With its seed.


def measurements_of(results: Results, family: str) -> Measurements:
    """Accuracies are in points. Errors, losses and growth are logarithms."""
    found: dict[Quantity, dict[int, float]] = {}
    for read in (_scores, _losses, _filters, _growth):
        for quantity, seed, value in read(results, family):
            found.setdefault(quantity, {})[seed] = value
    return found


def _scores(results: Results, family: str) -> Iterator[_Reading]:
    for row in results.rows:
        if row.family == family:
            where = row.task, row.network, row.train_scramble, row.test_scramble
            if row.metric == "accuracy":
                yield Quantity("accuracy", *where), row.seed, 100 * row.value
                chance = 1 / len(results.manifest.data["classes"])
                yield Quantity("above chance", *where), row.seed, 100 * (row.value - chance)
            else:
                yield Quantity("error", *where), row.seed, _log(row.value)


def _losses(results: Results, family: str) -> Iterator[_Reading]:
    for run in results.runs:
        if run.result and run.entry.family in (None, family):
            yield _reading("loss", run.entry, _log(statistics.fmean(run.result["train_loss"])))


def _filters(results: Results, family: str) -> Iterator[_Reading]:
    for layer in read_filters(results):
        if layer.entry.family in (None, family):
            yield _reading("initial orientation", layer.entry, layer.before["orientation"])
            yield _reading("orientation", layer.entry, layer.after["orientation"])
            yield _reading("distance", layer.entry, layer.after["distance"])


def _growth(results: Results, family: str) -> Iterator[_Reading]:
    for record in records_of(results):
        norms = [_log(norm) for norm in record["added_norm"]]
        for kind, earlier in (("growth", norms[0]), ("last growth", norms[-2])):
            yield Quantity(kind, "object", record["network"]), record["seed"], norms[-1] - earlier


def _reading(kind: str, entry: Entry, value: float) -> _Reading:
    quantity = Quantity(kind, entry.task, entry.network, entry.scramble, entry.scramble)
    return quantity, entry.seed, value


def _log(value: float) -> float:
    return math.log(max(value, 1e-30))
