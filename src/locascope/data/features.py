"""Telling rows of features, such as embeddings, from signals."""

from dataclasses import replace
from typing import Any

import numpy as np

from locascope.data.decoding.decode import Converted, decode
from locascope.data.decoding.decoded import Decoded
from locascope.data.options import LoadOptions
from locascope.data.source import Source
from locascope.data.values import FeatureMap
from locascope.support.errors import InputError

_MAPPED, _TESTED = 2000, 300  # Rows.
_FEWEST, _LAGS, _SHUFFLES = 16, 4, 20
_ORDERED, _DIFFERENT = 4, 3  # In standard deviations of chance; in variances of chance.

_NOTE = (
    "Neighbouring columns are no more alike than any others, so each row is taken as features, "
    "such as an embedding. If they are signals, say --axes 1."
)


def with_features(source: Source, options: LoadOptions) -> Source:
    """Map it as features if the user says so, or if the order of its columns means nothing."""
    samples = [sample for sample in source.samples if not isinstance(sample.content, Exception)]
    some = [sample.content for sample in samples[:: len(samples) // _MAPPED + 1]]
    if not (options.are_features or (options.axes is None and _seem_features(some))):
        return source
    rows = [decode(content, 0, 1).values for content in some]
    if len({row.shape for row in rows}) != 1 or rows[0].shape[1:] != (1,):
        raise InputError("--axes 0 is for rows of equally many numbers. Leave it out.")
    return replace(
        source,
        samples=[s._replace(content=Converted(s.content, _in_floats)) for s in source.samples],
        value_map=FeatureMap.of_rows(np.stack(rows)[..., 0]),
        warnings=[*source.warnings, *([] if options.are_features else [_NOTE])],
    )


def _in_floats(found: Decoded) -> Decoded:
    """Bytes would be taken for levels."""
    return found._replace(values=found.values.astype(np.float32))


def _seem_features(contents: list[Any]) -> bool:
    contents = contents[:: len(contents) // _TESTED + 1]
    if not all(isinstance(x, np.ndarray) and x.dtype.kind == "f" for x in contents):
        return False
    if len({x.shape for x in contents}) != 1 or contents[0].shape[1:] != (1,):
        return False
    return _are_in_no_order(np.stack(contents)[..., 0])


def _are_in_no_order(rows: np.ndarray) -> bool:
    """Say whether the columns of (N, F) differ, and yet neighbours are as unlike as any two.

    The columns of white noise are all alike, and it stays a signal.
    """
    rows = rows[:, np.nan_to_num(np.ptp(rows, axis=0)) > 0].astype(float)
    if min(rows.shape) < _FEWEST or not np.isfinite(rows).all():
        return False
    mean, deviation = rows.mean(0), rows.std(0)
    scores = (rows - mean) / deviation
    by_mean = len(rows) * mean.var() / np.mean(deviation**2)
    by_deviation = 2 * len(rows) * np.log(deviation).var() / max(np.mean(scores**4) / 2 - 0.5, 1)
    if max(by_mean, by_deviation) < _DIFFERENT:
        return False
    # A wave or a pattern shows in the values, a burst in their sizes, and a profile in the means.
    views = [scores, np.abs(scores), np.stack([mean, np.log(deviation)])]
    views = [view - view.mean(1, keepdims=True) for view in views]
    views = [view / (np.linalg.norm(view, axis=1, keepdims=True) + 1e-12) for view in views]

    def likeness(order: np.ndarray) -> list[float]:
        """Return for each view how alike near columns are within a row, in the mean and in size."""
        found = []
        for view in (view[:, order] for view in views):
            lags = np.array(
                [(view[:, lag:] * view[:, :-lag]).sum(1) for lag in range(1, _LAGS + 1)]
            )
            found += [lags.mean(), np.sqrt(np.square(lags).mean())]
        return found

    random, width = np.random.default_rng(0), rows.shape[1]
    by_chance = np.array([likeness(random.permutation(width)) for _ in range(_SHUFFLES)])
    excess = (likeness(np.arange(width)) - by_chance.mean(0)) / (by_chance.std(0) + 1e-12)
    return bool(excess.max() < _ORDERED)
