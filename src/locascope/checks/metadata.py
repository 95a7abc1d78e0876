"""Whether the metadata of a file, without one of its values, tell its class."""

import numpy as np

from locascope.checks.finding import CLEAR, Context, Finding
from locascope.data.dataset import Dataset
from locascope.support.text import listed

_LEAST_GAP = 0.2  # Between the shares of a class and of the others that a fact points to.
_LEAST_ODDS = 2.5
_BINS, _MOST_CELLS = 12, 20_000_000


def check_metadata(context: Context) -> list[Finding]:
    dataset, count = context.dataset, len(context.classes)
    rows = np.random.default_rng(0).permutation(len(dataset))[: _MOST_CELLS // count]
    every = _facts(dataset)
    metadata = {name: kinds[rows] for name, kinds in every.items() if np.ptp(kinds[rows])}
    if len(metadata) > 1:
        metadata["all"] = np.unique(
            np.stack(list(metadata.values()), 1), axis=0, return_inverse=True
        )[1]
    labels, clusters = dataset.strata[rows], dataset.clusters[rows]
    if (
        np.bincount(np.unique(clusters * count + labels) % count).max() < 3
    ):  # Too few to leave one out.
        clusters = dataset.copies.sets[rows]
    scores, flags, gaps = {}, {}, {}
    for name, kinds in metadata.items():
        chances = _chances(kinds, labels, clusters, count)
        flags[name] = chances * (count - 1) >= _LEAST_ODDS * (1 - chances)
        gaps[name] = context.singled_out(rows, flags[name], len(metadata))
        right = np.bincount(labels, chances.argmax(1) == labels) / np.bincount(labels).clip(min=1)
        scores[name] = round(float(right[np.bincount(labels) > 0].mean()), 4)
    telling = sorted((n for n in gaps if gaps[n].max() >= _LEAST_GAP), key=lambda n: -gaps[n].sum())
    if not telling:
        text = f"The files' {listed(every, 8)} {'do not tell the class' if metadata else 'never vary'}."
        return [Finding(kind="metadata", outcome=CLEAR, text=text)]
    best, named = telling[0], [name for name in telling if name != "all"]
    named = named or sorted(metadata.keys() - {"all"}, key=lambda name: (-scores[name], name))[:2]
    text = (
        f"The files' {listed(named, 6)} can tell the class without a {context.modality.element} "
        f"being seen, for {{share}}. That alone gives {scores[best]:.0%} balanced accuracy, where "
        f"guessing gives {1 / len(np.unique(labels)):.0%}."
    )
    advice = (
        "Resizing and compression leave traces that a model can read. Take every class from every "
        "source, or test on a new one."
    )
    is_hit, classes = (
        flags[best][np.arange(len(rows)), labels],
        np.flatnonzero(gaps[best] >= _LEAST_GAP),
    )
    details = {"properties": named, "balanced_accuracy": scores}
    return [
        context.flagging(
            rows, is_hit, classes, text, kind="metadata", advice=advice, details=details
        )
    ]


def _facts(dataset: Dataset) -> dict[str, np.ndarray]:
    """Return (N,) numbers for each kind of fact, equal where the files are alike in it."""

    def named(field: str) -> np.ndarray:
        numbers: dict[object, int] = {}
        return np.array(
            [numbers.setdefault(getattr(f, field), len(numbers)) for f in dataset.metadata]
        )

    sizes = dataset.sizes
    steps = np.array(
        [np.prod(metadata.spacing) if metadata.spacing else 0 for metadata in dataset.metadata]
    )
    metadata = {
        "format": named("format"),
        "bit depth": named("bits"),
        "channels": named("channels"),
    }
    if dataset.axes == 1:
        lengths = sizes[:, 0] * np.where(steps > 0, steps, 1)
        return {"length": _binned(lengths), "sample rate": _binned(steps), **metadata}
    metadata = {
        "size": _binned(sizes.prod(1)),
        "aspect": _binned(sizes[:, -1] / sizes[:, 0]),
        **metadata,
    }
    metadata |= {"spacing": _binned(steps)} if steps.any() else {}
    return metadata | (
        {"colour mode": named("mode"), "JPEG tables": named("tables")} if dataset.axes == 2 else {}
    )


def _binned(values: np.ndarray) -> np.ndarray:
    """A common value is a kind of its own. The others go with their neighbours."""
    _, kinds, counts = np.unique(values, return_inverse=True, return_counts=True)
    edges = np.quantile(values, np.arange(1, _BINS) / _BINS)
    is_common = counts[kinds] >= max(len(values) / 100, 8)
    return np.where(is_common, _BINS + kinds, np.searchsorted(edges, values))


def _chances(kinds: np.ndarray, labels: np.ndarray, clusters: np.ndarray, count: int) -> np.ndarray:
    """Return (N, classes), each row from the samples of its kind that are not tied to it."""
    weights = len(labels) / count / np.bincount(labels)[labels]

    def sums(keys: np.ndarray) -> np.ndarray:
        cells = np.unique(keys, return_inverse=True)[1]
        found = np.bincount(cells * count + labels, weights, (cells.max() + 1) * count)
        return found.astype(np.float32).reshape(-1, count)[cells]

    others = sums(kinds) - sums(kinds * (clusters.max() + 1) + clusters) + 2 / count
    return others / others.sum(1, keepdims=True)
