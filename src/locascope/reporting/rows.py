"""The rows of `results.csv`, which studies, probes and audits all write."""

from typing import NamedTuple

from locascope.support.text import metric_text

METRIC_TITLES = {
    "accuracy": "test accuracy (%)",
    "mse": "test mean squared error",
    "agreement": "agreement with the unscrambled prediction (%)",
    "r2": "test R²",
    "mean_average_precision": "test mean average precision (%)",
}


class Row(NamedTuple):
    """A line of `results.csv`."""

    task: str
    network: str
    family: str
    train_scramble: str
    test_scramble: str
    seed: int
    metric: str
    value: float
    source: str


class Point(NamedTuple):
    """A result over seeds. The deviation is the sample's, and None for one seed."""

    mean: float
    deviation: float | None
    seeds: int
    source: str


def metric_scale(metric: str) -> int:
    """Return the factor from a metric to the unit that its title names."""
    return 1 if metric in ("mse", "r2") else 100


def point_text(metric: str, point: Point) -> str:
    mean = metric_text(metric, point.mean).rstrip("%")
    if point.deviation is None:
        return mean
    return f"{mean} ± {metric_text(metric, point.deviation).rstrip('%')}"
