"""Whether the test samples differ from the training samples, in their values or their classes."""

import numpy as np
import torch

from locascope.checks.context import Context, Fitted
from locascope.checks.findings import ClassShift, Finding, NoShift, NotTestable, ValueShift
from locascope.evaluation.statistics import ALARM_RATE, Estimate, area_under_curve, independence
from locascope.evaluation.uncertainty import interval
from locascope.learners.ridge import Design
from locascope.variables.association import independent_units

_MOST_SAMPLES, _LEAST_SAMPLES, _LEAST_GROUPS = 1000, 15, 5
_LEAST_AREA, _STANDARD_ERRORS = 0.75, 4  # The area is under the ROC curve.
_LEAST_MOVED = 0.2  # Of the samples, from one class to another.


def check_shift(context: Context) -> list[Finding]:
    if context.dataset.is_split_made:
        return [NotTestable(check="shift", lacks="test split")]
    of_classes = _class_shares(context)
    of_values = (
        _values(context, context.quick) if context.quick else NoShift(check="shift", area=None)
    )
    return [of_values, *of_classes] if of_values.is_found else of_classes or [of_values]


def _class_shares(context: Context) -> list[Finding]:
    dataset = context.dataset
    rows = np.flatnonzero(dataset.splits != "val")
    labels, is_test = dataset.strata[rows], dataset.splits[rows] == "test"
    counts = [np.bincount(labels[side], None, labels.max() + 1) for side in (~is_test, is_test)]
    train, test = (own / own.sum() for own in counts)
    keys = np.c_[independent_units(dataset)[rows], labels, is_test]
    alone, moved = np.unique(keys, axis=0, return_index=True)[1], np.abs(test - train).sum() / 2
    if moved < _LEAST_MOVED or independence(labels[alone], is_test[alone]) >= ALARM_RATE:
        return []
    most, random = np.argsort(-np.abs(test - train), kind="stable")[:3], np.random.default_rng(0)
    draws = np.abs(np.subtract(*(random.dirichlet(own + 0.01, 500) for own in counts))).sum(1) / 2
    return [
        ClassShift(
            check="shift",
            is_found=True,
            size=Estimate(round(float(moved), 4), interval(draws, moved)),
            classes=context.names(most),
            shares=[(train[label], test[label]) for label in most],
        )
    ]


def _values(context: Context, fitted: Fitted) -> Finding:
    dataset, places = context.dataset, np.arange(len(fitted.protocol))[:_MOST_SAMPLES]
    if context.extraction and not fitted.pipeline.backbone:
        # Filters would know the training samples that they were cut from.
        places = places[~np.isin(fitted.protocol.rows[places], context.extraction.examples)]
    rows, clusters = fitted.protocol.rows[places], fitted.protocol.clusters[places]
    labels, is_test = dataset.strata[rows], dataset.splits[rows] == "test"
    if min(len(np.unique(clusters[side])) for side in (is_test, ~is_test)) < _LEAST_GROUPS:
        # A test split of a hospital or two is shifted if it can be told at all.
        clusters = dataset.copies.sets[rows]
    counts = [len(np.unique(clusters[side])) for side in (is_test, ~is_test)]
    if min(is_test.sum(), (~is_test).sum()) < _LEAST_SAMPLES or min(counts) < _LEAST_GROUPS:
        return NotTestable(check="shift", lacks="samples")
    error = np.sqrt((1 / counts[0] + 1 / counts[1]) / 12)
    if (needed := max(_LEAST_AREA, 0.5 + _STANDARD_ERRORS * error)) >= 1:
        return NotTestable(check="shift", lacks="samples")
    # What the class alone says of the split is taken out, and left to the other test.
    expected = (np.bincount(labels, is_test) / np.bincount(labels).clip(min=1))[labels]
    targets = torch.tensor(is_test - expected, dtype=torch.float32)[:, None]
    ridge = Design.of(fitted.features[places]).ridge(0.1, torch.ones(len(rows)))
    outputs = ridge.held_out(targets, clusters)[:, 0].numpy()
    if (area := area_under_curve(outputs, is_test)) < needed:
        return NoShift(check="shift", area=float(needed))
    scored, scores = context.best or fitted, None
    if scored.protocol.is_split_given:
        tested = scored.protocol.tested
        within = scored.predictions(~tested).score().estimate
        across = scored.protocol.predictions(scored.result.outputs).score().estimate
        scores = within, across
    order = np.argsort(-outputs, kind="stable")
    pictures = context.strip("most unlike training", rows[order[is_test[order]]])
    pictures += context.strip("most unlike testing", rows[order[~is_test[order]]][::-1])
    half_width = 1.96 * error * 2 * np.sqrt(area * (1 - area))
    return ValueShift(
        check="shift",
        is_found=True,
        size=Estimate(
            round(area, 4), [round(area - half_width, 4), round(min(area + half_width, 1), 4)]
        ),
        cost=round(scores[0].value - scores[1].value, 4) if scores else None,
        rows=rows[is_test & (outputs > np.quantile(outputs[~is_test], 0.95))],
        pictures=pictures,
        measures=_differences(context, rows[:400], is_test[:400]),
        scores=scores,
    )


def _differences(context: Context, rows: np.ndarray, is_test: np.ndarray) -> list[tuple[str, bool]]:
    """Return the plain measures in which test samples differ most, and whether they are higher."""
    assert context.extraction and context.quick
    values = context.extraction.read(rows, context.quick.pipeline.shape).float()
    spread = values.flatten(1).std(1)
    measures = {
        "level": values.flatten(1).mean(1),
        "contrast": spread,
        "sharpness": values.diff().abs().flatten(1).mean(1) / (spread + 1e-6),
        "saturation": values.std(1, correction=0).flatten(1).mean(1),
        "size": torch.from_numpy(context.dataset.sizes[rows].prod(1)),
    }
    gaps = {name: area_under_curve(own.numpy(), is_test) - 0.5 for name, own in measures.items()}
    clear = sorted((name for name in gaps if abs(gaps[name]) >= 0.15), key=lambda n: -abs(gaps[n]))
    return [(name, gaps[name] > 0) for name in clear[:3]]
